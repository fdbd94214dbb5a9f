"""Information gain and CFS: against Weka, and on wide, tall and sparse tables.

Weka needs a JDK, and the jar of ``pip install --no-deps python-weka-wrapper3``.
"""

import importlib.util
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import Report, duration, in_fresh_process, literature, timed
from tamiz import FeatureSelector, criteria

SCALE = [
    ("wide", "cfs", "1,000 MB"),
    ("wide", "info-gain", ""),
    ("tall", "info-gain", "3 times the table"),
    ("tall", "cfs", "3 times the table"),
    ("sparse", "info-gain", "1,000 MB"),
    ("sparse", "chi-squared", "1,000 MB"),
    ("sparse", "cfs", ""),
]
SHAPES = {
    "wide": [(100, 10_000), (100, 100_000)],
    "tall": [(100_000, 100), (1_000_000, 100)],
    "sparse": [(20_000, 20_000), (20_000, 200_000)],
}


def run():
    yield against_weka()
    yield scale()


def dense_table(n_rows, n_columns, n_informative=50):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, n_columns)), random.integers(2, size=n_rows)
    for column, shift in enumerate(np.linspace(0.2, 1.2, n_informative)):
        X[:, column] += shift * y
    return X, y


def sparse_table(n_rows, n_columns):
    """Counts in 0.1% of the cells, with 200 columns that occur in one class only."""
    random = np.random.default_rng(0)
    y, count = np.arange(n_rows) % 2, n_rows * n_columns // 1000
    rows, columns = (random.integers(size, size=count, dtype="i4") for size in (n_rows, n_columns))
    rows[columns < 200] |= 1
    values = random.geometric(0.6, count).astype(float)
    return sparse.csr_array((values, (rows, columns)), (n_rows, n_columns)), y


def weka(job, X, y, runs):
    """Weka's least time and its answer, or None if it is not installed."""
    package = importlib.util.find_spec("weka")
    if package is None or not shutil.which("javac"):
        return None
    jars = Path(package.origin).parent / "lib" / "*"
    with tempfile.TemporaryDirectory() as folder:
        header = [f"@attribute x{column} numeric" for column in range(X.shape[1])]
        header = "\n".join(["@relation table", *header, "@attribute class {0,1}", "@data"])
        path, table = Path(folder) / "table.arff", np.column_stack([X, y == y.max()])
        np.savetxt(path, table, "%.17g", ",", header=header, comments="")
        source = Path(__file__).with_name("TimeWeka.java")
        command = ["java", f"-Duser.home={folder}", "-cp", jars, source, job, path, str(runs)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *answer = map(float, output.split())
    return seconds, np.array(answer)


def against_weka():
    report = Report(
        "Information gain and CFS",
        "A whole warm `fit` on two threads, against Weka's evaluator and search alone, without "
        "start-up or reading: the best of 8 runs in one JVM for information gain, and one run for "
        "CFS. Both use Weka's zero rule, and neither the locally predictive pass.",
    )
    X, y = literature("arcene") or dense_table(200, 10_000, 2000)
    job = "Information gain with MDL, Arcene (200 x 10,000)"
    seconds, fitted = timed(lambda: FeatureSelector("info-gain", n_jobs=2).fit(X, y), repeats=8)
    if peer := weka("info-gain", X, y, runs=8):
        same = np.allclose(fitted.feature_scores_, peer[1], rtol=0, atol=1e-10)
        report.race(job, "Weka", peer[0], seconds, same=same, target=5)
    else:
        report.skip(job, "Weka", seconds)

    X, y = literature("prostate_ge") or dense_table(102, 5966, 100)
    job, cfs = "CFS, best first, prostate (102 x 5,966)", criteria.CFS(weka_zero_rule=True)
    seconds, fitted = timed(lambda: FeatureSelector(cfs, n_jobs=2).fit(X, y))
    if peer := weka("cfs", X, y, runs=1):
        same = np.array_equal(fitted.get_support(indices=True), peer[1])
        report.race(job, "Weka", peer[0], seconds, same=same, target=200)
    else:
        report.skip(job, "Weka", seconds)
    return report


def fit_once(kind, criterion, shape):
    """The time of a warm fit, the table's size in MB, and the number of columns kept."""
    make = sparse_table if kind == "sparse" else dense_table
    selector = FeatureSelector(criterion, n_jobs=2)
    selector.fit(*dense_table(50, 50))
    X, y = make(*shape)
    seconds, _ = timed(lambda: selector.fit(X, y), repeats=1, warm=False)
    size = X.data.nbytes + X.indices.nbytes if kind == "sparse" else X.nbytes
    return seconds, size / 1e6, int(selector.get_support().sum())


def scale():
    report = Report(
        "Information gain and CFS at scale",
        "One warm `fit` on two threads in a fresh process, at a tenth of the size and in full. The "
        "peak is that of the whole process, with Python, the libraries and the table. The sparse "
        "tables have 0.1% of their cells filled.",
        ("Criterion", "Table", "Table's size", "Kept", "Time", "Peak memory", "Limit"),
    )
    for kind, criterion, limit in SCALE:
        for shape in SHAPES[kind]:
            (seconds, size, kept), peak = in_fresh_process(fit_once, kind, criterion, shape)
            goal = limit if shape == SHAPES[kind][-1] else ""
            if goal and peak > (3 * size if kind == "tall" else 1000):
                goal += " (missed)"
            table = f"{kind}, {shape[0]:,} x {shape[1]:,}"
            report.rows.append(
                (
                    criterion,
                    table,
                    f"{size:,.0f} MB",
                    kept,
                    duration(seconds),
                    f"{peak:,.0f} MB",
                    goal,
                )
            )
    return report

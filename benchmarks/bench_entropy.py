"""Information gain and CFS beside Weka.

Weka needs a JDK, and the jars that come with ``python-weka-wrapper3``.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.filter_tables import WIDE_TABLES, shifted
from benchmarks.harness import IF_GENERATED, Report, literature, timed
from benchmarks.machine import weka_jars
from tamiz import FeatureSelector, criteria


def weka(job, X, y, runs):
    """Weka's least time and its answer, or None if it is not installed."""
    if weka_jars() is None:
        return None
    jars = weka_jars() / "*"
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


def run():
    report = Report(
        "Information gain and CFS",
        "A whole warm `fit` on two threads, against Weka's evaluator and search alone, without "
        "start-up or reading: the best of 8 runs in one JVM for information gain, and one run for "
        "CFS. Both use Weka's zero rule, and neither the locally predictive pass." + IF_GENERATED,
    )
    for name, stand_in in WIDE_TABLES.items():
        X, y = literature(name) or stand_in()
        job = f"Information gain with MDL, {name.capitalize()} ({len(y):,} x {X.shape[1]:,})"
        seconds, fitted = timed(partial(FeatureSelector("info-gain", n_jobs=2).fit, X, y), 8)
        if peer := weka("info-gain", X, y, runs=8):
            same = np.allclose(fitted.feature_scores_, peer[1], rtol=0, atol=1e-10)
            report.race(job, "Weka", peer[0], seconds, same=same)
        else:
            report.skip(job, "Weka", seconds)

    X, y = literature("prostate_ge") or shifted(102, 5966, 100)
    job, cfs = "CFS, best first, prostate (102 x 5,966)", criteria.CFS(weka_zero_rule=True)
    seconds, fitted = timed(lambda: FeatureSelector(cfs, n_jobs=2).fit(X, y))
    if peer := weka("cfs", X, y, runs=1):
        same = np.array_equal(fitted.get_support(indices=True), peer[1])
        report.race(job, "Weka", peer[0], seconds, same=same)
    else:
        report.skip(job, "Weka", seconds)
    yield report

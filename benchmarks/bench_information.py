"""mRMR and JMI beside R's praznik; their growth on wide and sparse tables; the pair scan."""

from functools import partial

import numpy as np
from scipy import sparse

import tamiz
from benchmarks import praznik
from benchmarks.harness import Report, duration, in_fresh_process, timed

THREADS = 2
GROWTH_COLUMNS = ("Job", "Table", "Time", "Peak memory", "At a tenth", "Its peak memory")


def fit(criterion, count, X, y):
    return tamiz.FeatureSelector(criterion, n_features=count, n_jobs=THREADS).fit(X, y)


def order_of(selector):
    best = selector.result_.best_by_size
    subsets = [set(best[size].features) for size in sorted(best)]
    return [(new - old).pop() for old, new in zip([set(), *subsets], subsets, strict=False)]


def race():
    report = Report(
        "mRMR and JMI",
        "50 of 5,000 three-level columns, 5,000 rows, two classes. Two threads each, best of "
        "three. tamiz's time is the whole `fit`; praznik's is the selection alone, on ready "
        "factors. The answers are the greedy orders.",
    )
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (5000, 5000), dtype=np.int8)
    y = (X[:, :20].sum(axis=1) + rng.normal(size=5000) > 20).astype(int)
    has_peer = praznik.installed()
    for name, method in (("JMI", "JMI"), ("mRMR", "MRMR")):
        peer = has_peer and praznik.select(method, X, y, 50, threads=THREADS, repeats=3)
        for dtype in ("int8", "float64"):
            seconds, selector = timed(partial(fit, name.lower(), 50, X.astype(dtype), y))
            job = f"{name}, {dtype} array"
            if peer:
                same = order_of(selector) == peer[1]
                report.race(job, "praznik", peer[0], seconds, same=same, target=8)
            else:
                report.skip(job, "praznik", seconds)
    return report


def dense(n_rows, n_columns):
    """Noise, but for the first two columns, whose XOR is the class."""
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return X, X[:, 0] * X[:, 1] > 0


def word_counts(n_rows, n_columns):
    rng = np.random.default_rng(0)
    count = n_rows * n_columns // 1000
    cells = [rng.integers(0, size, count, dtype=np.int32) for size in (n_rows, n_columns)]
    X = sparse.csr_array((1.0 + rng.poisson(0.5, count), cells), shape=(n_rows, n_columns))
    return X, X[:, :500].sum(axis=1) > 0


def scan(X, y):
    pairs = tamiz.interactions(X, y, n_jobs=THREADS)
    return pairs.loc[0, ["first", "second"]].tolist()


def measure(work, make, n_rows, n_columns):
    work(*make(n_rows, 100))
    return timed(partial(work, *make(n_rows, n_columns)), repeats=1, warm=False)


def growth():
    report = Report(
        "mRMR, JMI and the pair scan at scale",
        "Two threads, each run in a fresh process. Peak memory is that of the whole process, with "
        "the libraries and the table. A tenth means a tenth of the columns, which is a hundredth "
        "of the pairs.",
        GROWTH_COLUMNS,
    )
    jobs = [
        ("mRMR, 50 columns", partial(fit, "mrmr", 50), dense, 100, 100_000),
        (
            "mRMR, 50 columns, sparse at 0.1%",
            partial(fit, "mrmr", 50),
            word_counts,
            20_000,
            200_000,
        ),
        ("JMI, 50 columns, sparse at 0.1%", partial(fit, "jmi", 50), word_counts, 20_000, 200_000),
        ("Pair scan", scan, dense, 200, 15_000),
    ]
    for job, work, make, n_rows, n_columns in jobs:
        row = [job, f"{n_rows:,} by {n_columns:,}"]
        for width in (n_columns, n_columns // 10):
            (seconds, answer), peak = in_fresh_process(measure, work, make, n_rows, width)
            row += [duration(seconds), f"{peak:,.0f} MB"]
            if work is scan and answer != [0, 1]:
                report.disagreements.append(job)
        report.rows.append(tuple(row))
    return report


def run():
    yield race()
    yield growth()

"""The filters on wide, tall and sparse tables: time and peak memory, in full and at a tenth."""

from functools import partial
from typing import Any, NamedTuple

from scipy import sparse

import tamiz
from benchmarks.filter_tables import madelon_like, shifted, words, xor
from benchmarks.harness import (
    Report,
    duration,
    in_fresh_process,
    peak_memory,
    timed,
)
from tamiz.criteria import Correlation, ReliefF

THREADS = 2
COLUMNS = ("Table", "Job", "Time", "At a tenth", "Peak memory", "At a tenth")


class Shape(NamedTuple):
    """A kind of table, in full and at a tenth."""

    name: str
    make: Any
    whole: tuple
    tenth: tuple


WIDE = Shape("", shifted, (100, 100_000), (100, 10_000))
NOISE = WIDE._replace(name="noise, ", make=partial(shifted, n_informative=0))
TALL = Shape("", shifted, (1_000_000, 100), (100_000, 100))
SPARSE = Shape("sparse, ", words, (20_000, 200_000), (20_000, 20_000))
NEIGHBOURS = Shape("", madelon_like, (50_000, 100), (5_000, 100))
PAIRS = Shape("", xor, (200, 15_000), (200, 1_500))


def fit(criterion, search, n_features, X, y):
    """Tells whether any column was kept."""
    selector = tamiz.FeatureSelector(criterion, search, n_features, n_jobs=THREADS, random_state=0)
    return bool(selector.fit(X, y).get_support().any())


def scan(X, y):
    """Tells whether the pair that makes the class came first."""
    return tamiz.interactions(X, y, n_jobs=THREADS).loc[0, ["first", "second"]].tolist() == [0, 1]


def selecting(criterion, n_features=None, search=None):
    return partial(fit, criterion, search, n_features)


JOBS = [
    (WIDE, "CFS", selecting("cfs")),
    (NOISE, "CFS", selecting("cfs")),
    (WIDE, "mRMR, 50 columns", selecting("mrmr", 50)),
    (WIDE, "Forward Mahalanobis, 20 columns", selecting("mahalanobis", 20, "sfs")),
    (WIDE, "Information gain", selecting("info-gain")),
    (TALL, "Information gain", selecting("info-gain")),
    (TALL, "CFS", selecting("cfs")),
    (SPARSE, "CFS", selecting("cfs")),
    (SPARSE, "Information gain", selecting("info-gain")),
    (SPARSE, "Chi-squared", selecting("chi-squared")),
    (SPARSE, "F", selecting("anova-f")),
    (SPARSE, "Spearman's correlation", selecting(Correlation("spearman"))),
    (SPARSE, "ReliefF, 20 columns", selecting("relieff", 20)),
    (SPARSE, "CFS, 50 columns", selecting("cfs", 50)),
    (SPARSE, "mRMR, 50 columns", selecting("mrmr", 50)),
    (SPARSE, "JMI, 50 columns", selecting("jmi", 50)),
    (NEIGHBOURS, "ReliefF, with its test", selecting("relieff")),
    (
        NEIGHBOURS,
        "ReliefF, `sample_size=1000`, 20 columns",
        selecting(ReliefF(sample_size=1000), 20),
    ),
    (PAIRS, "Pair scan", scan),
]


def measure(work, make, size):
    """The time of one run, its answer, and the table's memory in MB."""
    X, y = make(*size)
    n_bytes = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    return *timed(partial(work, X, y), repeats=1, warm=False), n_bytes / 1e6


def measure_growth(work, shape):
    """After a warm-up: the time and the peak at a tenth, and then `measure` of the whole."""
    measure(work, shape.make, (min(shape.tenth[0], 20_000), min(shape.tenth[1], 2000)))
    tenth = measure(work, shape.make, shape.tenth)[0], peak_memory()
    return *tenth, *measure(work, shape.make, shape.whole)


def run():
    report = Report(
        "The filters at scale",
        "One warm run on two threads, on generated data, in a process of its own. The peak is "
        "that of the whole process, with Python, the libraries and the table. A tenth is a tenth "
        "of the longer side. The sparse table has 0.1% of its cells filled.",
        COLUMNS,
    )
    for shape, job, work in JOBS:
        measures, peak = in_fresh_process(measure_growth, work, shape)
        tenth_seconds, tenth_peak, seconds, found, size = measures
        table = f"{shape.name}{shape.whole[0]:,} by {shape.whole[1]:,} ({size:,.0f} MB)"
        if not found:
            report.disagreements.append(f"{job}, {table}")
        times = duration(seconds), duration(tenth_seconds)
        report.rows.append((table, job, *times, f"{peak:,.0f} MB", f"{tenth_peak:,.0f} MB"))
    yield report

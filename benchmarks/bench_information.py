"""mRMR and JMI beside R's praznik."""

from functools import partial

import numpy as np

import tamiz
from benchmarks import praznik
from benchmarks.filter_tables import WIDE_TABLES
from benchmarks.harness import IF_GENERATED, Report, literature, timed

THREADS = 2


def fit(criterion, count, X, y):
    return tamiz.FeatureSelector(criterion, n_features=count, n_jobs=THREADS).fit(X, y)


def on_published_tables(has_peer):
    report = Report(
        "mRMR on Arcene and Madelon",
        "As above, with each column cut at its quintiles beforehand, for both sides. Columns can "
        "tie there, so the answer is the number that both choose." + IF_GENERATED,
    )
    for name, stand_in in WIDE_TABLES.items():
        X, y = literature(name) or stand_in()
        quintiles = np.quantile(X, [0.2, 0.4, 0.6, 0.8], axis=0)
        X = (quintiles[:, None] < X).sum(axis=0, dtype=np.int8)
        seconds, selector = timed(partial(fit, "mrmr", 50, X, y))
        job = f"{name.capitalize()} ({len(y):,} x {X.shape[1]:,})"
        if has_peer:
            peer_seconds, order = praznik.select("MRMR", X, y, 50, threads=THREADS, repeats=3)
            shared = f"{selector.get_support()[order].sum()} of 50"
            report.race(job, "praznik", peer_seconds, seconds, same=shared)
        else:
            report.skip(job, "praznik", seconds)
    return report


def run():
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
                same = list(selector.result_.entry_order) == peer[1]
                report.race(job, "praznik", peer[0], seconds, same=same)
            else:
                report.skip(job, "praznik", seconds)
    yield report
    yield on_published_tables(has_peer)

"""F for a given size, beside scikit-learn's `SelectKBest`."""

import warnings
from functools import partial

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from threadpoolctl import threadpool_limits

import tamiz
from benchmarks.filter_tables import shifted, words
from benchmarks.harness import Report, timed_in_turns


def best_50(selector, X, y):
    return set(selector.fit(X, y).get_support(indices=True))


def run():
    report = Report(
        "F for a given size",
        "The whole `fit` for the best 50 columns, on one thread: the least of five runs in turns. "
        "tamiz also checks the rows and looks for leaks, and puts off the p-values.",
    )
    ours = tamiz.FeatureSelector("anova-f", n_features=50, n_jobs=1)
    counts, topics = words(20_000, 200_000)
    tables = {
        "100 by 100,000": shifted(100, 100_000),
        "200,000 by 100": shifted(200_000, 100),
        "sparse by rows, 20,000 by 200,000": (counts, topics),
        "sparse by columns, 20,000 by 200,000": (counts.tocsc(), topics),
    }
    for kind, test in ("Classes", f_classif), ("Numbers", f_regression):
        for shape, (X, y) in tables.items():
            if test is f_regression:
                y = y + np.random.default_rng(1).normal(size=len(y))
            sides = (partial(best_50, own, X, y) for own in (SelectKBest(test, k=50), ours))
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                (peer_seconds, expected), (seconds, found) = timed_in_turns(*sides)
            job = f"{kind}, {shape}"
            report.race(job, "`SelectKBest`", peer_seconds, seconds, same=found == expected)
    yield report

"""A grouped, nested assessment against scikit-learn's, and a comparison with many classes."""

import math
import time
import warnings

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, f_classif
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

import tamiz
from benchmarks.harness import Report, duration, in_fresh_process, timed

N_ROWS, N_COLUMNS, SHORTLIST, SIZE, N_FOLDS = 80, 10_000, 200, 5, 5


def patients():
    """Two samples from each of 40 patients. Twenty columns differ by diagnosis."""
    rng = np.random.default_rng(0)
    groups = np.arange(N_ROWS) // 2
    y = groups % 2
    X = rng.normal(size=(N_ROWS // 2, N_COLUMNS))[groups] + rng.normal(size=(N_ROWS, N_COLUMNS))
    X[:, :20] += 1.2 * y[:, None]
    return X, y, groups


def whole_accuracy(folds):
    """Accuracy scaled to whole numbers, or rounding in the mean would decide between equals."""
    scale = math.lcm(*(len(test) for _, test in folds))
    return lambda model, X, y: round(scale * model.score(X, y))


def with_scikit_learn(X, y, groups):
    """Each outer fold's columns and held-out score."""
    splitter, model, folds = StratifiedGroupKFold(N_FOLDS), LinearDiscriminantAnalysis(), []
    for train, test in splitter.split(X, y, groups):
        rows, labels = X[train], y[train]
        best = SelectKBest(f_classif, k=SHORTLIST).fit(rows, labels).get_support(indices=True)
        inner = list(splitter.split(rows, labels, groups[train]))
        forward = SequentialFeatureSelector(
            model, n_features_to_select=SIZE, cv=inner, scoring=whole_accuracy(inner)
        )
        chosen = best[forward.fit(rows[:, best], labels).get_support()]
        score = model.fit(rows[:, chosen], labels).score(X[test][:, chosen], y[test])
        folds.append((tuple(f"x{column}" for column in chosen), score))
    return folds


def with_tamiz(X, y, groups):
    selector = tamiz.FeatureSelector(
        LinearDiscriminantAnalysis(), "sfs", SIZE, shortlist=SHORTLIST, random_state=0
    )
    folds = tamiz.assess(selector, X, y, groups=groups, cv=N_FOLDS).folds
    return list(zip(folds["selected"], folds["score"], strict=True))


def compare_seconds(n_classes, n_rows=10_000, n_columns=50):
    """The processor time of a default `compare`. Ten columns differ by class."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % n_classes
    X[:, :10] += rng.normal(size=(n_classes, 10))[y]
    started = time.process_time()
    with threadpool_limits(1):
        found = tamiz.compare(X, y, task="classification", random_state=0)
    return time.process_time() - started, found.table


def many_classes():
    report = Report(
        "Comparing with many classes",
        "The default `compare` on 10,000 rows by 50 columns, on one core, each in a new process "
        "with its kernels compiled already.",
        ("Classes", "Time", "Times that of 2 classes", "Peak memory"),
    )
    compare_seconds(2, 300, 12)
    runs = {count: in_fresh_process(compare_seconds, count) for count in (2, 200)}
    for count, ((seconds, _), peak) in runs.items():
        ratio = seconds / runs[2][0][0]
        report.rows.append((count, duration(seconds), f"{ratio:.2g}", f"{peak:,.0f} MB"))
    return report


def run():
    report = Report(
        "Nested assessment",
        f"{N_ROWS} rows in groups of two by {N_COLUMNS:,} columns: a shortlist of {SHORTLIST} by "
        f"F, then forward search with LDA to {SIZE}, with {N_FOLDS} grouped folds inside and "
        "outside, on one core. tamiz also selects on all rows, and scores all columns and each "
        "size; the peer does not. The answer is each fold's columns and score.",
    )
    data = patients()
    with threadpool_limits(1):
        seconds, ours = timed(lambda: with_tamiz(*data))
        peer_seconds, theirs = timed(lambda: with_scikit_learn(*data), repeats=1, warm=False)
    report.race(
        "Shortlist, then SFS with LDA", "scikit-learn", peer_seconds, seconds,
        same=ours == theirs,
    )  # fmt: skip
    yield report
    yield many_classes()

"""A grouped, nested assessment against the same pipeline in scikit-learn."""

import math

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, f_classif
from sklearn.model_selection import StratifiedGroupKFold

import tamiz
from benchmarks.harness import Report, timed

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


def run():
    report = Report(
        "Nested assessment",
        f"{N_ROWS} rows in groups of two by {N_COLUMNS:,} columns: a shortlist of {SHORTLIST} by "
        f"F, then forward search with LDA to {SIZE}, with {N_FOLDS} grouped folds inside and "
        "outside, on one core. tamiz also selects on all rows, and scores all columns and each "
        "size; the peer does not. The answer is each fold's columns and score.",
    )
    data = patients()
    seconds, ours = timed(lambda: with_tamiz(*data))
    peer_seconds, theirs = timed(lambda: with_scikit_learn(*data), repeats=1, warm=False)
    report.race(
        "Shortlist, then SFS with LDA", "scikit-learn", peer_seconds, seconds,
        same=ours == theirs, target=50,
    )  # fmt: skip
    yield report

"""Seeded problems, and the check that a kernel's scores are `cross_val_score`'s."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_validate

from tamiz.criteria import Wrapper
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.models.preparation import Preparation, behind
from tamiz.models.scoring import make_scoring
from tamiz.utils.parallel import Context

TWO_CLASSES = ("accuracy", "balanced_accuracy", "f1", "roc_auc", "neg_log_loss")
MORE_CLASSES = ("accuracy", "f1_macro", "f1_weighted", "roc_auc_ovr", "neg_log_loss")
NUMBERS = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error")


def numeric_problem(seed, n_classes=2, n_rows=60, n_columns=5):
    """Correlated columns of unlike scales. `n_classes=0` gives a numeric target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.5 * X[:, :1]
    signal = X @ rng.normal(size=n_columns) + rng.normal(size=n_rows)
    X = X * rng.uniform(0.5, 3, n_columns) + rng.normal(size=n_columns)
    if n_classes == 0:
        return X, signal
    shares = np.cumsum(rng.uniform(1, 1.6, n_classes))
    return X, np.digitize(signal, np.quantile(signal, shares[:-1] / shares[-1]))


def raw_problem(seed, n_classes=2, n_rows=90):
    """Columns 0 and 4 are whole numeric ones; then gaps, categories and a level of one row."""
    X, y = numeric_problem(seed, n_classes, n_rows, n_columns=6)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X, columns=["size", "gappy", "colour", "flag", "weight", "town"])
    frame["gappy"] = frame["gappy"].mask(rng.random(n_rows) < 0.2)
    colours = pd.qcut(X[:, 2], 4, labels=["red", "green", "blue", "grey"])
    frame["colour"] = pd.Series(colours).mask(rng.random(n_rows) < 0.1)
    frame["flag"] = X[:, 3] > np.median(X[:, 3])
    frame["town"] = ["Avila", *rng.choice(["Lugo", "Soria", "Teruel"], n_rows - 1)]
    return frame, np.array(list("abcdef"))[y] if n_classes else y


def bind(estimator, X, y, *, n_jobs=1, groups=None, sample_weight=None, **options):
    task = "classification" if is_classifier(estimator) else "regression"
    rows = {"groups": groups, "sample_weight": sample_weight}
    table = make_table(X, y, task=task, independent_rows=True, **rows)  # as the reference's folds
    return Wrapper(estimator, **options).bind(table, Context(n_jobs))


def is_fast(objective):
    return objective.notes[0].startswith("The fast path")


def assert_agrees(
    estimator, X, y, scorings, *, subset=(0, 2, 4), cv=3, tolerance=1e-9, declines=False, **data
):
    """Check `subset`, and every addition to it and removal from it, under each scoring.

    `data` may hold `groups` and `sample_weight`. With weights the reference is the plain path.
    Unless `declines`, the kernel must leave no fit to scikit-learn.
    """
    others = np.setdiff1d(np.arange(X.shape[1]), subset)
    members = np.array(subset if len(subset) > 1 else (), np.int64)
    subsets = [plus(subset, [column]) for column in others]
    subsets += [minus(subset, [column]) for column in members]
    subsets += [subset] if subset else []
    objectives = {name: bind(estimator, X, y, scoring=name, cv=cv, **data) for name in scorings}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        expected = [
            _reference(estimator, objectives, columns, cv, X, y, data) for columns in subsets
        ]
    for name, objective in objectives.items():
        assert is_fast(objective), objective.notes
        scores = [*objective.additions(subset, others), *objective.removals(subset, members)]
        scores += [objective.score(subset)] if subset else []
        close = {"rtol": tolerance, "atol": tolerance, "equal_nan": False, "err_msg": name}
        np.testing.assert_allclose(scores, [each[name].mean() for each in expected], **close)
        np.testing.assert_allclose(objective.fold_scores(subsets[-1]), expected[-1][name], **close)
        assert declines or len(objective.notes) == 1, objective.notes


def _reference(estimator, objectives, columns, cv, X, y, data):
    if data.get("sample_weight") is not None:
        return {
            name: bind(estimator, X, y, scoring=name, cv=cv, fast=False, **data).fold_scores(
                columns
            )
            for name in objectives
        }
    first = next(iter(objectives.values()))
    table = first.trainer.table
    # scikit-learn's F1 needs to be told the positive class when the labels are text.
    scorers = {
        name: make_scoring(name, table.target).scorer if name == "f1" else get_scorer(name)
        for name in objectives
    }
    # For groups, and for rows that look sorted or copied, a count gives other folds than sklearn's.
    has_own_folds = isinstance(cv, int) and (table.groups is not None or bool(table.rows.notes))
    scores = cross_validate(
        behind(Preparation(estimator, table).preparer(columns), estimator),
        table.original(columns),
        y,
        groups=None if has_own_folds else table.groups,
        cv=first.folds if has_own_folds else cv,
        scoring=scorers,
        error_score="raise",
    )
    return {name: scores[f"test_{name}"] for name in objectives}

"""The splits that a model makes inside its training rows, kept true to how the rows depend."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tamiz.data.rows import Fold, Rows
from tamiz.data.table import Table
from tamiz.models.tags import is_a, steps_of, wrapped
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError

_ONE_IN = 5
_USUAL_FOLDS = 5


def early_stopping_split(relations: Rows, rows: Ints, strata: Ints, seed: int) -> Fold:
    """Split some training rows into those to train on, and a fifth to stop early on."""
    train, held = relations.hold_out(rows, strata, _ONE_IN, np.random.default_rng(seed))
    if not len(held):
        raise InputError(
            "The model stops early on held-out rows, and there are too few rows or groups to "
            "hold any out. Turn its early stopping off."
        )
    return train, held


@contextmanager
def inner_folds(model: Any, table: Table, rows: Ints | None) -> Iterator[None]:
    """While `model` is fitted on these rows, its own `cv` lists folds that follow their relations.

    This is how `groups` reach a parameter search. None stands for rows of which nothing is known.
    """
    is_plain = table.rows.are_independent and not table.rows.is_sorted and table.groups is None
    parts = [] if rows is None or is_plain else list(_cross_validating(model))
    given = [part.cv for part in parts]
    for part in parts:
        part.cv = _folds(part, table, np.asarray(rows))
    yield
    for part, cv in zip(parts, given, strict=True):
        part.cv = cv


def _cross_validating(model: Any) -> Iterator[Any]:
    """The outermost parts that split the training rows by their parameter `cv`."""
    if isinstance(model, Pipeline):
        for step in steps_of(model):
            yield from _cross_validating(step)
    elif is_a(model, "TransformedTargetRegressor", "VotingClassifier", "VotingRegressor"):
        for inner in wrapped(model):
            yield from _cross_validating(inner)
    elif hasattr(model, "cv") and not is_a(model, "TargetEncoder"):  # which takes only a count
        yield model


def _folds(part: Any, table: Table, rows: Ints) -> Any:
    """The part's `cv` for these rows."""
    cv, inside = part.cv, table.rows.take(rows)
    if hasattr(cv, "get_n_splits"):
        ignores_groups = is_a(cv, "_UnsupportedGroupCVMixin", "TimeSeriesSplit", "PredefinedSplit")
        if inside.groups is None or ignores_groups:
            return cv
        return list(cv.split(rows[:, None], table.target.labels[rows], inside.groups))
    # To ridge regression None is leave-one-out, which the order of the rows does not change.
    is_loo = cv is None and inside.are_independent and is_a(part, "RidgeCV", "RidgeClassifierCV")
    # These need a prediction for every row, and folds that go forward in time skip the first.
    needs_all = is_a(part, "StackingClassifier", "StackingRegressor", "CalibratedClassifierCV")
    is_count = cv is None or isinstance(cv, Integral)
    if not is_count or is_loo or inside.n_units < 2 or (needs_all and inside.time is not None):
        return cv
    return inside.folds(min(cv or _USUAL_FOLDS, inside.n_units), table.target.strata[rows])

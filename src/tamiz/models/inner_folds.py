"""The splits that a model makes inside its training rows, kept true to how the rows depend."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tamiz.data.folds import Fold, make_folds
from tamiz.data.table import Table
from tamiz.models.tags import is_a, steps_of, wrapped
from tamiz.utils.arrays import Ints

_EARLY_STOPPING_FOLDS = 5


def early_stopping_rows(table: Table, rows: Ints | None, seed: int) -> Fold:
    """Some training rows (None is all) as the rows to train on, and a fifth to stop early on."""
    rows = np.arange(table.n_rows) if rows is None else rows
    train, held = make_folds(_EARLY_STOPPING_FOLDS, table.take_rows(rows), seed=seed)[-1]
    return rows[train], rows[held]


@contextmanager
def inner_folds(model: Any, table: Table, rows: Ints | None, seed: int) -> Iterator[None]:
    """While `model` is fitted on these rows, its own `cv` lists folds that keep groups whole."""
    parts = [] if rows is None or table.groups is None else list(_cross_validating(model))
    given = [part.cv for part in parts]
    if parts and rows is not None:
        inside = table.take_rows(rows)
        for part in parts:
            part.cv = make_folds(part.cv, inside, seed=seed)
    yield
    for part, cv in zip(parts, given, strict=True):
        part.cv = cv


def _cross_validating(model: Any) -> Iterator[Any]:
    """The outermost parts that split the training rows by their parameter `cv`."""
    if isinstance(model, Pipeline):
        for step in steps_of(model):
            yield from _cross_validating(step)
    elif is_a(model, "TransformedTargetRegressor", "_BaseVoting"):
        for inner in wrapped(model):
            yield from _cross_validating(inner)
    elif hasattr(model, "cv") and not is_a(model, "TargetEncoder"):  # which takes only a count
        is_count = isinstance(model.cv, Integral) or model.cv is None
        if is_count or hasattr(model.cv, "get_n_splits"):
            yield model

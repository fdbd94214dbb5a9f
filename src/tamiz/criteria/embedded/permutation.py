"""What a column is worth to any model: the fall in a held-out score when it is shuffled."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.training import Trainer
from tamiz.data.frames import is_frame
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context
from tamiz.support.errors import InputError

PERMUTATION = "falls in the score on held-out rows when a column is shuffled"

_ONE_IN = 3
# Few held-out rows are shuffled several times, to steady the estimate.
_MOST_SHUFFLES, _ENOUGH_ROWS = 10, 1_000


def permutation_scores(
    trainer: Trainer, columns: Ints, rows: Ints | None, context: Context
) -> tuple[Any, Floats]:
    """A model trained on two thirds of the rows (None is all), and its scores on the others.

    A fold's own test rows are never used: they would guide the elimination that they then judge.
    """
    table, rng = trainer.table, np.random.default_rng(context.seed)
    train, held = split_rows(table, np.arange(table.n_rows) if rows is None else rows, rng)
    model = trainer.fit(columns, train)
    n_shuffles = min(-(-_ENOUGH_ROWS // len(held)), _MOST_SHUFFLES)
    order = np.concatenate([rng.permutation(len(held)) for _ in range(n_shuffles)])
    X, y, weights = trainer.sample(table.original(columns), np.tile(held, n_shuffles))
    intact = trainer.scoring(model, X, y, weights)
    scores = np.empty(len(columns))
    for position in range(len(columns)):
        context.poll()
        scores[position] = intact - trainer.scoring(model, _mixed(X, position, order), y, weights)
    return model, scores


def split_rows(table: Table, rows: Ints, rng: np.random.Generator) -> Fold:
    """Hold out a third of each class's rows, or of its groups, always leaving one to train on."""
    units = np.arange(len(rows)) if table.groups is None else pd.factorize(table.groups[rows])[0]
    firsts = rows[np.unique(units, return_index=True)[1]]
    classes = table.target.values[firsts] * table.target.is_classification
    is_held = np.zeros(len(firsts), bool)
    for label in np.unique(classes):
        is_held[rng.permutation(np.flatnonzero(classes == label))[1::_ONE_IN]] = True
    if not is_held.any():
        raise InputError(
            "This model's columns are scored on held-out rows, and there are too few rows or "
            "groups to hold any out. Use a linear model, an SVM or trees."
        )
    return rows[~is_held[units]], rows[is_held[units]]


def _mixed(X: Any, position: int, order: Ints) -> Any:
    """A copy of `X`, of the same kind, in which one column's values come from other rows."""
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.isetitem(position, X.iloc[order, position].set_axis(X.index))
        return X
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[frame.columns[position]][order]).to_native()
    if sparse.issparse(X):
        parts = X[:, :position], X[:, [position]][order], X[:, position + 1 :]
        return sparse.hstack(parts, format="csr")
    X = X.copy()
    X[:, position] = X[order, position]
    return X

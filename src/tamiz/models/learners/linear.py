"""The penalised linear model. A column is worth the rise in the loss without it."""

from typing import Any

import numpy as np
from scipy import sparse

from tamiz.data.preprocessing import Encoding
from tamiz.data.standardise import scaled_sparse, standardise
from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.models.learners.base import Fit, Learner, Poll, Split, never_stop
from tamiz.models.learners.penalised import PenalisedModel, inverse_root
from tamiz.stats.projection import ROUNDING
from tamiz.utils.arrays import Floats, Ints, spans_of

_MOST_SWEPT, _MOST_DENSE_CELLS = 160, 1 << 21


class Linear(Learner):
    """On standardised numbers, and indicators of levels and of missing values."""

    def __init__(self, table: Table, loss: Loss, poll: Poll = never_stop) -> None:
        super().__init__(table, loss)
        self.name = loss.regression
        if table.is_sparse and table.n_rows * table.n_columns > _MOST_DENSE_CELLS:
            self._inputs: Any = sparse.csr_array(scaled_sparse(table))
            self._starts = np.arange(table.n_columns + 1)
            return
        blocks, widths = [], []
        for some in table.block_slices():
            poll()
            inputs, owners = encoded(table.block(some), table.n_levels[some], loss.weights)
            blocks.append(inputs)
            widths.append(np.bincount(owners))
        self._inputs = np.concatenate(blocks)
        self._starts = np.append(0, np.cumsum(np.concatenate(widths)))

    def train(
        self, columns: Ints, split: Split, n_rounds: int | None = None, poll: Poll = never_stop
    ) -> Fit:
        known, unknown, owners = self._inputs_of(columns, split)
        poll()
        model = PenalisedModel(known, self.loss.take(split.train), poll)
        model.tune()
        worth = _worth(model, known, owners, len(columns))
        return Fit(model.raw(unknown), worth, worth)

    def _inputs_of(self, columns: Ints, split: Split) -> tuple[Any, Any, Ints]:
        """Inputs by training rows and by test rows, and the place of each one's column."""
        inputs = self._inputs[spans_of(self._starts, columns)]
        owners = np.repeat(np.arange(len(columns)), np.diff(self._starts)[columns])
        if sparse.issparse(inputs):
            if len(owners) * len(split.train) > _MOST_DENSE_CELLS:
                return inputs[:, split.train], inputs[:, split.test], owners
            inputs = inputs.toarray()
        known, unknown = (inputs.take(rows, axis=1) for rows in (split.train, split.test))
        statistics, of_statistics = split.statistics_of(columns)
        if not len(statistics):
            return known, unknown, owners
        standardise(statistics, self.loss.weights[split.rows])
        of_known, of_unknown = np.hsplit(statistics, [len(split.train)])
        return (
            np.vstack([known, of_known]),
            np.vstack([unknown, of_unknown]),
            np.append(owners, of_statistics),
        )


def encoded(block: Floats, n_levels: Ints, weights: Floats) -> tuple[Floats, Ints]:
    """Standardised inputs for some columns, with an indicator of missing values, and their columns.

    Indicators of levels keep their own scale, so that a rare level is shrunk the most.
    """
    is_missing = np.isnan(block)
    if not (n_levels.max() > 2 or is_missing.any()):
        standardise(block, weights)
        return block, np.arange(len(block))
    encoding = Encoding.learn(block, n_levels, weights)
    incomplete = np.flatnonzero(is_missing.any(axis=1))
    inputs = np.concatenate([encoding.apply(block), is_missing[incomplete]])
    owners = np.concatenate([encoding.owners, incomplete])
    is_level = np.concatenate([n_levels[encoding.owners] > 2, np.zeros(len(incomplete), bool)])
    scaled = inputs[~is_level]
    standardise(scaled, weights)
    inputs[~is_level] = scaled
    inputs[is_level] *= 2
    order = np.argsort(owners, kind="stable")
    return inputs[order], owners[order]


def _worth(model: PenalisedModel, X: Any, owners: Ints, n_columns: int) -> Floats:
    """By column, Wald's estimate: of few enough inputs in a backward search, or else singly."""
    counts = np.bincount(owners, minlength=n_columns)[owners]
    if len(owners) > _MOST_SWEPT or sparse.issparse(X):
        spreads = np.full(len(owners), model.hessians.mean(axis=0).sum())
        if len(levels := np.flatnonzero(counts > 1)):  # whose indicators are not standardised
            spreads[levels] *= X[levels].var(axis=1)
        rises = np.square(model.slopes).sum(axis=0) * (spreads + model.penalty)
        return np.bincount(owners, rises, n_columns).astype(np.float64)
    curvatures = model.hessians.mean(axis=0)
    rooted = (X - (X @ curvatures / curvatures.sum())[:, None]) * np.sqrt(curvatures)
    gram = rooted @ rooted.T
    # Cholesky keeps the inverse positive definite for the sweeps, however alike the inputs are.
    ridge = max(model.penalty, ROUNDING * gram.trace())
    root = inverse_root(gram, ridge)
    inverse = root @ root.T
    luck = model.dispersion * len(model.hessians) * (1 - ridge * inverse.diagonal())
    rises, order = backward_rises(inverse, model.slopes.T.copy())
    # An input outranks all that went before it. Many inputs must also beat their luck (AIC).
    ranked = np.empty(len(rises))
    ranked[order] = np.maximum.accumulate(rises[order]) * (1 + 1e-9 * np.arange(len(order)))
    by_input = np.where(counts == 1, ranked, rises - 2 * luck * (1 - 1 / counts))
    return np.bincount(owners, by_input, n_columns).astype(np.float64)


def backward_rises(inverse: Floats, slopes: Floats) -> tuple[Floats, Ints]:
    """Drop the least useful input again and again, refitting exactly, which overwrites both.

    Returns each input's rise in the penalised deviance when it went, and the order in which they
    went. Of two inputs that replace each other, the second to go has the worth of both.
    """
    rises, order = np.empty(len(inverse)), np.empty(len(inverse), np.int64)
    gone = np.zeros(len(inverse))
    for step in range(len(inverse)):
        now = np.einsum("ij,ij->i", slopes, slopes) / np.maximum(inverse.diagonal(), 1e-300)
        order[step] = weakest = np.argmin(np.where(gone, np.inf, now))
        rises[weakest], gone[weakest] = now[weakest], 1
        column = inverse[weakest] / max(inverse[weakest, weakest], 1e-300)
        slopes -= column[:, None] * slopes[weakest]
        inverse -= column[:, None] * inverse[weakest]
    return rises, order

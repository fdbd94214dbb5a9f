"""Column scores for any model: the fall in its held-out score when a column is shuffled."""

import heapq
from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.frames import is_frame
from tamiz.engine.objective import Dropping
from tamiz.models.fit import Trainer
from tamiz.models.importances.in_turn import Turns
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context

_ONE_IN = 3
# Few held-out rows are shuffled several times, to steady the estimate.
_MOST_SHUFFLES, _ENOUGH_ROWS = 10, 1_000
# A bound on the scorings of one unit keeps the work of `merits` linear in the columns.
_MOST_SECOND_LOOKS = 3


class Permutation:
    """A model trained on two thirds of some rows (None is all), to be scored on the others.

    A fold's own test rows are never used: they would guide the elimination that they then judge.
    """

    def __init__(
        self, trainer: Trainer, columns: Ints, rows: Ints | None, context: Context
    ) -> None:
        table, rng = trainer.table, np.random.default_rng(context.seed)
        rows = np.arange(table.n_rows) if rows is None else rows
        train, held = table.rows.hold_out(rows, table.target.strata, _ONE_IN, rng)
        if not len(held):
            raise InputError(
                "This model's columns are scored on held-out rows, and there are too few rows or "
                "groups to hold any out. Use a linear model, an SVM or trees."
            )
        self.model = trainer.fit(columns, train)
        n_shuffles = min(-(-_ENOUGH_ROWS // len(held)), _MOST_SHUFFLES)
        self._order = np.concatenate([rng.permutation(len(held)) for _ in range(n_shuffles)])
        sample = trainer.sample(table.original(columns), np.tile(held, n_shuffles))
        self._X, self._y, self._weights = sample
        self._scoring, self._poll = trainer.scoring, context.poll
        self._intact = self._score(self._X)

    def scores(self) -> Floats:
        """For each column, the fall in the score when it alone is shuffled."""
        shuffled = (self._shuffled(self._X, [at]) for at in range(self._X.shape[1]))
        return self._intact - np.fromiter(map(self._score, shuffled), np.float64)

    def merits(self, scores: Floats, units: Ints, dropping: Dropping) -> Floats:
        """Shuffle the weakest unit, leave it so, and repeat. See `Turns`.

        A unit's last fall stands for its present one until it comes up as the weakest.
        """
        turns = Turns(units, dropping)
        falls = np.bincount(turns.numbers, scores) / turns.sizes
        queue = [(falls[unit], -unit, 0) for unit in np.flatnonzero(turns.is_left).tolist()]
        heapq.heapify(queue)
        X, score = self._X, self._intact
        while not turns.is_done:
            _, negated, n_looks = heapq.heappop(queue)
            unit = -negated
            without = self._shuffled(X, np.flatnonzero(turns.numbers == unit).tolist())
            lowered = self._score(without)
            falls[unit] = (score - lowered) / turns.sizes[unit]
            if queue and falls[unit] > queue[0][0] and n_looks < _MOST_SECOND_LOOKS:
                heapq.heappush(queue, (falls[unit], negated, n_looks + 1))
            else:
                turns.take(unit, falls[unit])
                X, score = without, lowered
        return turns.merits(falls)

    def _score(self, X: Any) -> float:
        self._poll()
        return self._scoring(self.model, X, self._y, self._weights)

    def _shuffled(self, X: Any, positions: Iterable[int]) -> Any:
        for position in positions:
            X = _mixed(X, position, self._order)
        return X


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

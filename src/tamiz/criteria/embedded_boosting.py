"""Embedded selection around histogram boosting, on rows that are binned once for all steps."""

from collections.abc import Callable
from typing import Self

import numpy as np

from tamiz.data.rows import Fold
from tamiz.models.fit import Trainer
from tamiz.models.incremental.base import Unsupported
from tamiz.models.incremental.boosting import BinnedFold, Boosting, write_outputs
from tamiz.models.incremental.metrics import SCORINGS, Truth
from tamiz.models.incremental.objective import TrainedFolds
from tamiz.models.incremental.registry import recognise
from tamiz.utils.arrays import Floats, Ints

_ALL_ROWS = -1


class BinnedBoosting:
    """Each column's share of the total gain in a ``HistGradientBoosting`` model, without refits.

    Threads may train different folds at once.
    """

    def __init__(self, trainer: Trainer, model: Boosting, poll: Callable[[], None]) -> None:
        self.trainer = trainer
        self.model = model
        self.poll = poll
        self._folds: dict[int, tuple[BinnedFold, Truth]] = {}

    @classmethod
    def of(cls, trainer: Trainer, poll: Callable[[], None]) -> Self | None:
        """The shortcut, where it gives scikit-learn's answer."""
        try:
            model, _ = recognise(trainer)
        except Unsupported:
            return None
        return cls(trainer, model, poll) if isinstance(model, Boosting) else None

    def scores(self, columns: Ints) -> Floats:
        """The columns' scores, from a training on all rows."""
        rows = np.arange(self.trainer.table.n_rows)
        binned, _ = self._binned((rows, rows[:0]), _ALL_ROWS)
        return _shares(binned.fit(columns, self.poll).gains)

    def in_fold(self, columns: Ints, fold: Fold, number: int) -> tuple[float, Floats]:
        """The held-out score and the columns' scores. `number` is the fold's, for a cache."""
        binned, truth = self._binned(fold, number)
        boosted = binned.fit(columns, self.poll)
        out = np.empty((1, len(truth.classes), len(truth.y)))
        write_outputs(boosted.raw, out[0])
        score = float(SCORINGS[self.trainer.scoring.name](out, truth)[0])
        if np.isnan(score):  # two classes tie, and scikit-learn's rounding decides
            [score] = self.trainer.held_out(columns, [fold])
        return score, _shares(boosted.gains)

    def _binned(self, fold: Fold, number: int) -> tuple[BinnedFold, Truth]:
        if number not in self._folds:
            table = self.trainer.table
            prepared = TrainedFolds(self.model, None, table, [fold])
            binned = self.model.bin(prepared.encode(0, table.block()))
            self._folds[number] = binned, prepared.truths[0]
        return self._folds[number]


def _shares(gains: Floats) -> Floats:
    return gains / (gains.sum() or 1)

"""The learners as the judge of a selection: chosen and tuned within a fold's training rows."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamiz.assessment.resampling import sample_of
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.models.learners.base import Fit, Learner, Split
from tamiz.models.learners.levels import level_statistics
from tamiz.models.learners.pair import make_learners
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.native_threads import one_blas_thread

_MOST_TUNING_ROWS, _MOST_TRAINING_ROWS = 8_000, 100_000
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 400, 60
_MOST_PREPARED_CELLS = 1 << 24
_MARGIN = 0.5  # the standard errors by which the trees must beat the simpler model


@dataclass(frozen=True, eq=False)
class Tuned:
    """A model by its name. `pace` is the boosting rounds over the root of the training rows, as
    more rows allow more. `errors` are on the rows of the `tests` that were held out to find that.
    """

    name: str
    pace: float = 0.0
    errors: Floats | None = None
    tests: tuple[Ints, ...] = ()


class DefaultModels:
    """The default method's pair of learners, on one table. Like that method, it needs no seed.

    Rows after the first `n_known` are only predicted: they set no scale and no bin.
    """

    def __init__(self, table: Table, n_known: int | None = None) -> None:
        self._table = table
        weights = table.row_weights
        if n_known is not None:
            weights = weights * (np.arange(table.n_rows) < n_known)
        self._loss = table.target.loss(weights)

    def choose(self, columns: Ints, train: Ints, name: str | None = None) -> Tuned:
        """The learner that does best on rows held out of the training rows, unless one is named."""
        linear = self._loss.regression
        if name == linear or not (folds := self.inner_folds(train)):
            return Tuned(linear)
        tuned = self.on_folds(columns, folds, name)
        best, *others = tuned.values()
        for other in others:
            gain, error = self.advantage(other, best)
            best = other if gain > _MARGIN * error else best
        return best

    def on_folds(
        self, columns: Ints, folds: list[Fold], name: str | None = None
    ) -> dict[str, Tuned]:
        """By name, each learner that can take the columns; or only the one named, if it can."""
        by_fold = [self._fits(columns, fold, name, None) for fold in folds]
        tuned = {}
        for learner in by_fold[0]:
            fits = [(fits[learner], *fold) for fits, fold in zip(by_fold, folds, strict=True)]
            pace = np.mean([fit.n_rounds / math.sqrt(len(train)) for fit, train, _ in fits])
            errors = [self._loss.take(test).errors(fit.raw) for fit, _, test in fits]
            tests = tuple(test for _, test in folds)
            tuned[learner] = Tuned(learner, float(pace), np.concatenate(errors), tests)
        return tuned

    def predict(self, tuned: Tuned, columns: Ints, fold: Fold) -> Floats:
        """Rows by outputs for the held-out rows: a number, or each class's probability."""
        if not len(columns):
            held_out = self._loss.take(fold[1])
            return held_out.predictions(held_out.repeated(self._loss.take(fold[0]).constant()))
        [fit] = self._fits(columns, fold, tuned.name, tuned.pace).values()
        return self._loss.take(fold[1]).predictions(fit.raw)

    def advantage(self, one: Tuned, other: Tuned) -> tuple[float, float]:
        """By what share `one` errs less on the same rows, and the standard error of that."""
        if one.errors is None or other.errors is None:
            return 0.0, 0.0
        table = self._table
        gain, error, _ = table.rows.held_out_mean(
            one.tests, other.errors - one.errors, table.target
        )
        unit = table.rows.held_out_mean(one.tests, other.errors, table.target)[0] or 1
        return gain / unit, error / unit

    @one_blas_thread()
    def _fits(
        self, columns: Ints, fold: Fold, name: str | None, pace: float | None
    ) -> dict[str, Fit]:
        """With no `pace`, the held-out rows stop the boosting, which then takes fewer rows."""
        (known, test), table = fold, self._table.select(columns)
        most = _MOST_TUNING_ROWS if pace is None else _MOST_TRAINING_ROWS
        train = sample_of(table, known, most)
        statistics = level_statistics(table, known, train, test)
        if (learners := self._prepared) is None:
            rows = np.append(train, test)
            learners = make_learners(table.take_rows(rows), loss=self._loss.take(rows))
            columns = np.arange(len(columns))
            train, test = np.split(np.arange(len(train) + len(test)), [len(train)])
        split = Split(train, test, {int(columns[at]): values for at, values in statistics.items()})
        able = [key for key, learner in learners.items() if len(columns) <= learner.most_columns]
        n_rounds = None if pace is None else math.ceil(pace * math.sqrt(len(train)))
        names = able if name is None else [name if name in able else able[0]]
        return {key: learners[key].train(columns, split, n_rounds) for key in names}

    @cached_property
    def _prepared(self) -> dict[str, Learner] | None:
        """Preparing sees no target, so it serves every fold; unless the table is too large."""
        table = self._table
        is_small = table.is_sparse or table.n_rows * table.n_columns <= _MOST_PREPARED_CELLS
        return make_learners(table, loss=self._loss) if is_small else None

    def inner_folds(self, train: Ints) -> list[Fold]:
        """As few folds of the training rows as hold out enough; none, if they cannot be split."""
        part, strata = self._table.rows.take(train), self._table.target.strata[train]
        count, folds = min(3 if len(train) < 3 * _ENOUGH_HELD_OUT else 4, part.n_units), []
        with suppress(InputError):
            folds = part.folds(count, strata, 0) if count > 1 else []
        enough: list[Fold] = []
        held = np.zeros(strata.max() + 1)
        for first, second in reversed(folds):  # of a series, the latest
            test = sample_of(self._table, train[second], _MOST_TUNING_ROWS)
            enough.append((train[first], test))
            held += np.bincount(strata[second], minlength=len(held))
            if held.sum() >= _ENOUGH_HELD_OUT and (
                len(held) == 1 or held.sum() - held.max() >= _ENOUGH_OF_A_CLASS
            ):
                break
        return enough

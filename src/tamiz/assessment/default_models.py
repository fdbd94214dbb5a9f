"""The models that judge a selection when the user names none, and the choice among them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from tamiz.assessment.penalised import DiscriminantPath, LinearPath, probabilities
from tamiz.assessment.resampling import sample_of
from tamiz.data.preprocessing import Encoding
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.models.boosting import BinnedTable, Settings, bin_table, boost
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError

IN_WORDS = {
    "boosting": "boosted trees",
    "logistic": "logistic regression",
    "ridge": "ridge regression",
    "lda": "a linear discriminant",
    "knn": "nearest neighbours",
}

_MOST_TUNING_ROWS, _MOST_TRAINING_ROWS = 8_000, 100_000
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 400, 60
_MOST_DENSE_CELLS, _MOST_BINNED_CELLS = 1 << 21, 1 << 25
_MOST_LOGISTIC_CLASSES, _MOST_BOOSTED_CLASSES = 10, 30
_LEAST_GAIN, _MOST_RISE = 1e-4, 2e-3
_MOST_ROUNDS, _MOST_TREES = 250, 500
_NEIGHBOURS, _MOST_NEIGHBOUR_INPUTS, _MOST_NEIGHBOUR_ROWS = (5, 10, 25), 30, 20_000


@dataclass(frozen=True, eq=False)
class Tuned:
    """A model with its one setting: the penalty, the boosting rounds or the neighbours.

    `errors` are the squared errors of its numbers or probabilities, on the `rows` that were held
    out to find the setting.
    """

    name: str
    setting: float = math.nan
    errors: Floats | None = None
    rows: Ints | None = None

    @property
    def error(self) -> float:
        return math.inf if self.errors is None else float(self.errors.sum())


class _Model(ABC):
    """Predictions are rows by outputs: a number in standard units, or each class's probability.

    Attributes
    ----------
    margin : float
        By how many standard errors it must beat the simpler models.
    """

    name: str
    margin = 0.0

    def __init__(self, table: Table, y: Any, seed: int) -> None:
        self.table, self.y, self.seed = table, y, seed
        self.n_classes = table.target.n_classes

    def suits(self, columns: Ints) -> bool:
        return True

    @abstractmethod
    def trials(self, columns: Ints, folds: list[Fold]) -> Iterator[tuple[float, Floats]]:
        """Settings from the smoothest on, each with its predictions for all the held-out rows."""

    @abstractmethod
    def predict(self, columns: Ints, fold: Fold, setting: float) -> Floats:
        """Predictions for the fold's held-out rows."""


class _Linear(_Model):
    def __init__(self, table: Table, y: Any, seed: int) -> None:
        super().__init__(table, y, seed)
        self._has_many_classes = self.n_classes > _MOST_LOGISTIC_CLASSES
        self.name = "lda" if self._has_many_classes else table.target.linear_model

    def trials(self, columns: Ints, folds: list[Fold]) -> Iterator[tuple[float, Floats]]:
        paths = [self._path(columns, fold) for fold in folds]
        n_rows = len(folds[0][0])
        strongest = math.ceil(math.log10(max(n_rows / 3, len(columns), 10)))
        for power in range(strongest, -3 if self.n_classes else -7, -1):
            yield 10.0**power, np.vstack([path.predict(10.0**power, X) for path, X in paths])

    def predict(self, columns: Ints, fold: Fold, setting: float) -> Floats:
        path, X = self._path(columns, fold)
        return path.predict(setting, X)

    def _path(self, columns: Ints, fold: Fold) -> tuple[LinearPath, Any]:
        known, unknown = _inputs(self.table, columns, fold)
        kind, train = DiscriminantPath if self._has_many_classes else LinearPath, fold[0]
        return kind(known, self.y[train], self.table.row_weights[train], self.n_classes), unknown


class _Trees(_Model):
    """The setting is the boosting rounds over the root of the training rows, as more allow more."""

    name, margin = "boosting", 0.5

    def suits(self, columns: Ints) -> bool:
        return self.n_classes <= _MOST_BOOSTED_CLASSES and self._can_bin(len(columns))

    def trials(self, columns: Ints, folds: list[Fold]) -> Iterator[tuple[float, Floats]]:
        fits = [self._boost(columns, fold, None) for fold in folds]
        rounds = np.mean(
            [
                n_iter / math.sqrt(len(train))
                for (n_iter, _), (train, _) in zip(fits, folds, strict=True)
            ]
        )
        yield float(rounds), np.vstack([predictions for _, predictions in fits])

    def predict(self, columns: Ints, fold: Fold, setting: float) -> Floats:
        return self._boost(columns, fold, math.ceil(setting * math.sqrt(len(fold[0]))))[1]

    def _boost(self, columns: Ints, fold: Fold, n_rounds: int | None) -> tuple[int, Floats]:
        """With no `n_rounds`, the held-out rows stop the boosting."""
        (train, test), n_rows = fold, min(self.table.n_rows, _MOST_TUNING_ROWS)
        has_many = self.n_classes > 2
        most = min(_MOST_ROUNDS, _MOST_TREES // (self.n_classes if has_many else 1))
        settings = Settings(
            learning_rate=0.25 if has_many else 0.15,
            max_iter=most if n_rounds is None else min(n_rounds, most),
            max_leaf_nodes=int(np.clip(n_rows // 60, 4, 16)),
            min_samples_leaf=int(np.clip(n_rows // 15, 1, 10)),
            l2_regularization=2.0,
            max_features=min(max(8 / len(columns), min(0.5, 5 / math.sqrt(len(columns)))), 1.0),
            n_iter_no_change=8,
            cat_l2=10.0,
            min_category_rows=float(np.clip(n_rows // 30, 1, 10)),
        )
        if self._can_bin(self.table.n_columns):
            binned = self._binned
        else:
            binned, columns = _binned(self.table.select(columns)), np.arange(len(columns))
        model = boost(
            binned, columns, self.y, self.table.weights, train, test, settings, seed=self.seed,
            n_classes=self.n_classes, stop_rows=test if n_rounds is None else None,
        )  # fmt: skip
        return model.n_iter, probabilities(model.raw.T) if self.n_classes else model.raw.T

    def _can_bin(self, n_columns: int) -> bool:
        return not self.table.is_sparse or self.table.n_rows * n_columns <= _MOST_BINNED_CELLS

    @cached_property
    def _binned(self) -> BinnedTable:
        """Bins do not see the target, so those of all rows serve every fold."""
        return _binned(self.table)


def _binned(table: Table) -> BinnedTable:
    return bin_table(table, max_bins=int(np.clip(table.n_rows // 8, 12, 64)))


class _Neighbours(_Model):
    name, margin = "knn", 2.0

    def suits(self, columns: Ints) -> bool:
        n_inputs = (self.table.n_levels[columns] - 1).clip(1).sum()
        return bool(
            n_inputs <= _MOST_NEIGHBOUR_INPUTS and self.table.n_rows <= _MOST_NEIGHBOUR_ROWS
        )

    def trials(self, columns: Ints, folds: list[Fold]) -> Iterator[tuple[float, Floats]]:
        nearest = [self._nearest(columns, fold, max(_NEIGHBOURS)) for fold in folds]
        for count in sorted(_NEIGHBOURS, reverse=True):
            yield count, np.vstack([self._vote(rows[:, :count]) for rows in nearest])

    def predict(self, columns: Ints, fold: Fold, setting: float) -> Floats:
        return self._vote(self._nearest(columns, fold, int(setting)))

    def _nearest(self, columns: Ints, fold: Fold, count: int) -> Ints:
        known, unknown = _inputs(self.table, columns, fold)
        algorithm = "kd_tree" if known.shape[1] <= 4 else "brute"
        index = NearestNeighbors(n_neighbors=min(count, len(known)), algorithm=algorithm).fit(known)
        return np.asarray(fold[0][index.kneighbors(unknown, return_distance=False)])

    def _vote(self, rows: Ints) -> Floats:
        weights, y = self.table.row_weights[rows], self.y[rows]
        weights = weights / weights.sum(axis=1, keepdims=True)
        if not self.n_classes:
            return np.asarray((weights * y).sum(axis=1, keepdims=True))
        cells = (np.arange(len(rows))[:, None] * self.n_classes + y).ravel()
        shares = np.bincount(cells, weights.ravel(), len(rows) * self.n_classes)
        # No class is ruled out, or one error would ruin the log loss.
        return (0.99 * shares + 0.01 / self.n_classes).reshape(len(rows), -1)


def _inputs(table: Table, columns: Ints, fold: Fold) -> tuple[Any, Any]:
    """The training rows and the held-out ones as numbers, scaled by the former.

    Numbers are standardised. Indicators, of levels and of missing values, keep their own scale, so
    that a rare one is shrunk the most.
    """
    train, test = fold
    if table.is_sparse and len(columns) * len(train) > _MOST_DENSE_CELLS:
        values = sparse.csr_array(table.sparse_block(columns))
        values.data = np.nan_to_num(values.data)
        largest = abs(values[train]).max(axis=0).toarray().ravel()
        values.data /= np.where(largest > 0, largest, np.inf)[values.indices]
        return values[train], values[test]
    block, n_levels = table.sample(np.concatenate(fold), columns), table.n_levels[columns]
    weights, is_level = table.row_weights[train], np.zeros(len(columns), bool)
    missing = np.isnan(block[table.has_missing[columns]])
    if len(missing) or (n_levels > 2).any():
        encoding = Encoding.learn(block[:, : len(train)], n_levels, weights)
        block, is_level = encoding.apply(block), n_levels[encoding.owners] > 2
    numbers = block[~is_level]
    numbers -= numbers[:, :1].copy()
    # In units of the training rows' range first, so that no square overflows or vanishes.
    numbers /= _or_infinite(np.abs(numbers[:, : len(train)]).max(axis=1, keepdims=True))
    shares = weights[:, None] / weights.sum()
    numbers -= numbers[:, : len(train)] @ shares
    numbers /= _or_infinite(np.sqrt(np.square(numbers[:, : len(train)]) @ shares))
    inputs = np.vstack([numbers, 2 * block[is_level], 2.0 * missing]).T
    return inputs[: len(train)], inputs[len(train) :]


def _or_infinite(scales: Floats) -> Floats:
    """Dividing by these turns what is constant in the training rows into zeros."""
    return np.where(scales > 0, scales, np.inf)


class DefaultModels:
    """A penalised linear model, boosted trees and nearest neighbours, on one table."""

    def __init__(self, table: Table, seed: int) -> None:
        self._table, self._seed, y = table, seed, table.target.values
        self._origin, self._unit = 0.0, 1.0
        if not table.target.is_classification:
            self._origin, self._unit = y.mean(), np.abs(y - y.mean()).mean() or 1.0
            y = (y - self._origin) / self._unit
        self._y = y
        models = [kind(table, y, seed) for kind in (_Linear, _Trees, _Neighbours)]
        self._models = {model.name: model for model in models}

    def choose(self, columns: Ints, train: Ints) -> Tuned:
        """The model and the setting that do best on rows held out of the training rows."""
        linear, *others = self._models.values()
        if not (folds := self._inner_folds(train)):
            return Tuned(linear.name, 1.0)
        best = self._tuned(linear, columns, folds)
        for model in others:
            if model.suits(columns):
                own = self._tuned(model, columns, folds)
                best = own if self.advantage(own, best) > model.margin else best
        return best

    def predict(self, tuned: Tuned, columns: Ints, fold: Fold) -> Floats:
        """Rows by outputs for the held-out rows: a number, or each class's probability."""
        train = sample_of(self._table, fold[0], _MOST_TRAINING_ROWS, self._seed)
        predictions = self._models[tuned.name].predict(columns, (train, fold[1]), tuned.setting)
        return predictions * self._unit + self._origin

    def advantage(self, one: Tuned, other: Tuned) -> float:
        """By how many standard errors `one` errs less, of two that were tuned on the same rows."""
        if one.errors is None or other.errors is None or one.rows is None:
            return 0.0
        units = np.unique(self._table.rows.units[one.rows], return_inverse=True)[1]
        gains = np.bincount(units, other.errors - one.errors)
        return float(gains.sum() / (gains.std() * math.sqrt(len(gains)) + np.finfo(float).eps))

    def _tuned(self, model: _Model, columns: Ints, folds: list[Fold]) -> Tuned:
        rows = np.concatenate([test for _, test in folds])
        best, y = Tuned(model.name, rows=rows), self._y[rows]
        first = 0.0
        for setting, predictions in model.trials(columns, folds):
            if model.n_classes:
                predictions[np.arange(len(rows)), y] -= 1
            else:
                predictions -= y[:, None]
            errors = np.square(predictions).sum(axis=1) * self._table.row_weights[rows]
            gain, first = 1 - errors.sum() / (best.error or 1), first or errors.sum()
            if gain > 0:
                best = replace(best, setting=setting, errors=errors)
            # Under the strongest penalties the error is level too, but it has yet to fall.
            if gain < (_LEAST_GAIN if best.error < 0.99 * first else -_MOST_RISE):
                break
        return best

    def _inner_folds(self, train: Ints) -> list[Fold]:
        """As few folds of the training rows as hold out enough; none, if they cannot be split."""
        rows = sample_of(self._table, train, _MOST_TUNING_ROWS, self._seed)
        part, strata = self._table.rows.take(rows), self._table.target.strata[rows]
        count, folds = min(3 if len(rows) < 3 * _ENOUGH_HELD_OUT else 4, part.n_units), []
        with suppress(InputError):
            folds = part.folds(count, strata, self._seed) if count > 1 else []
        enough: list[Fold] = []
        held = np.zeros(strata.max() + 1)
        for first, second in reversed(folds):  # of a series, the latest
            enough.append((rows[first], rows[second]))
            held += np.bincount(strata[second], minlength=len(held))
            if held.sum() >= _ENOUGH_HELD_OUT and (
                len(held) == 1 or held.sum() - held.max() >= _ENOUGH_OF_A_CLASS
            ):
                break
        return enough

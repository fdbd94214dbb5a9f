"""A fast model trained in each fold, on columns prepared as scikit-learn's pipeline would."""

from typing import Any

import numpy as np
from pandas.util import hash_array

from tamiz.criteria.models.encoding import MOST_LEVELS, Encoding
from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.scoring import positive_class
from tamiz.criteria.wrappers.fast import EncodedFold, FastModel, Trained
from tamiz.criteria.wrappers.scorings import Truth
from tamiz.data.table import ALL, Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context
from tamiz.support.memory import memory

_EPS = float(np.finfo(np.float64).eps)
_LEAST_CACHE_BYTES = 1 << 28
_MOST_TABLE_COPIES = 12


class TrainedFolds:
    """The first `n_kept` folds are trained once, on all columns: as many as memory should hold.

    Any other fold, such as most of leave-one-out's, is trained each time, on the columns in use.
    """

    def __init__(self, model: FastModel, scaler: Any, table: Table, folds: list[Fold]) -> None:
        self.model = model
        self.scaler = scaler
        self.table = table
        self.folds = folds
        self.n_outputs = max(table.target.n_classes, 1)
        self.most_test_rows = max(len(test) for _, test in folds)
        self.truths = [self._truth(train, test) for train, test in folds]
        self.n_kept = min(self._n_affordable(), len(folds))
        self._kept: list[Trained] = []

    def kept(self, context: Context) -> list[Trained]:
        if len(self._kept) < self.n_kept:
            block = self.table.block()
            self._kept = context.map(lambda fold: self.train(fold, block), range(self.n_kept))
        return self._kept

    def train(self, fold: int, block: Floats, columns: Ints | slice = ALL) -> Trained:
        """`block` is the table's for `columns`."""
        table, (rows, test_rows) = self.table, self.folds[fold]
        train, test = block.take(rows, axis=1), block.take(test_rows, axis=1)
        weights, starts = table.row_weights[rows], np.arange(len(block) + 1)
        if (table.nominal[columns] | table.has_gaps[columns]).any():
            encoding = Encoding.learn(train, table.n_levels[columns], weights)
            train, test, starts = encoding.apply(train), encoding.apply(test), encoding.starts
        if self.scaler is not None:
            _standardise(train, test, weights, self.scaler)
        y, classes = table.target.values[rows], self.truths[fold].classes
        if len(classes) < table.target.n_classes:
            y = np.searchsorted(classes, y)
        return self.model.train(EncodedFold(train, test, starts, y, weights, len(classes)))

    def patterns(self, subset: Ints, candidates: Ints, adding: bool, fold: int) -> Array:
        """By candidate and test row, a hash of the row's values in the subset after that move."""
        columns = np.concatenate([subset, candidates])
        block = self.table.block(columns).take(self.folds[fold][1], axis=1)
        hashes = hash_array(block.ravel()).reshape(block.shape)
        hashes *= hash_array(columns + 1)[:, None] | 1
        shared, own = hashes[: len(subset)].sum(axis=0), hashes[len(subset) :]
        return np.asarray(shared + own if adding else shared - own)

    def _truth(self, train: Ints, test: Ints) -> Truth:
        target = self.table.target
        classes, positive = np.zeros(1, np.int64), 0
        if target.is_classification:
            classes = np.flatnonzero(np.bincount(target.values[train]))
            positive = positive_class(target)
        weights = self.table.row_weights[test]
        return Truth(
            target.values[test], weights, self.model.output, classes, target.n_classes, positive
        )

    def _n_affordable(self) -> int:
        n_encoded = int(np.clip(self.table.n_levels - 1, 1, MOST_LEVELS).sum())
        n_train, n_test = max(len(train) for train, _ in self.folds), self.most_test_rows
        per_fold = 8 * (n_encoded + 2) * (n_train + n_test)
        per_fold += self.model.n_bytes(n_encoded, n_train, n_test, self.n_outputs)
        budget = max(_MOST_TABLE_COPIES * 8 * n_encoded * self.table.n_rows, _LEAST_CACHE_BYTES)
        return min(budget, memory() // 4) // per_fold

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": []}


def _standardise(train: Floats, test: Floats, weights: Floats, scaler: Any) -> None:
    """`StandardScaler`, in place. It leaves unscaled a column that is constant to rounding."""
    total = weights.sum()
    means = np.einsum("ij,j->i", train, weights) / total
    centred = train - means[:, None]
    drifts = np.einsum("ij,j->i", centred, weights) / total
    variances = np.einsum("ij,ij,j->i", centred, centred, weights) / total - drifts**2
    is_constant = variances <= total * _EPS * variances + (total * _EPS * means) ** 2
    scales = np.sqrt(np.where(is_constant, 1, variances))
    for values in (train, test):
        if scaler.with_mean:
            values -= means[:, None]
        if scaler.with_std:
            values /= scales[:, None]

"""Consistency: how well the patterns of a subset settle the class."""

from typing import ClassVar

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.criteria.filters.consistency.partitions import Partition, Partitioner
from tamiz.data.binning import bin_columns, bin_rule
from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.engine.objective import Objective, Sizing, Subset, minus
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context


class Consistency(Criterion):
    """The share of rows that are in the majority class of their pattern on the subset.

    With no `n_features`, the result is the smallest subset found that is as consistent as all the
    columns. A gap is a value of its own, which keeps the score monotone, so branch and bound takes
    it. The target must hold classes.

    Parameters
    ----------
    bins : int, optional
        As for `MRMR`. Finer bins make fewer columns look consistent.

    Examples
    --------
    >>> from tamiz import FeatureSelector
    >>> X = [[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    >>> y = [a ^ c for a, b, c in X]
    >>> FeatureSelector("consistency").fit(X, y).get_support(indices=True).tolist()
    [0, 2]
    """

    name: ClassVar[str] = "consistency"
    default_search: ClassVar[str] = "best-first"
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    def __init__(self, *, bins: int | None = None) -> None:
        self.bins = bins

    def _bind(self, table: Table, context: Context) -> Objective:
        binned = bin_columns(table, bin_rule(self.bins, table), context)
        classes, weights = table.target.values, table.row_weights
        partitioner = Partitioner(binned, classes, weights, context)
        return _MajorityShare(partitioner, np.asarray(np.bincount(classes, weights), float))


class _MajorityShare(Objective):
    monotone = True
    sizing: Sizing = "saturates"

    def __init__(self, partitioner: Partitioner, class_totals: Floats) -> None:
        self._partitioner = partitioner
        self._total = float(class_totals.sum())
        self.empty_score = float(class_totals.max() / self._total)

    def score(self, subset: Subset) -> float:
        return self._share(self._partition(subset))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        errors = self._partitioner.errors_with(self._partition(subset), np.array(candidates))
        return 1 - errors / self._total

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        staying = self._partition(minus(subset, candidates.tolist()))
        return self._without_each(staying, np.array(candidates))

    def _without_each(self, partition: Partition, columns: Ints) -> Floats:
        """Each half is left out beside all of the other: `d log d` splits, not `d` squared."""
        if len(columns) < 2 or len(partition.rows) == 0:
            return np.full(len(columns), self._share(partition))
        left, right = columns[: len(columns) // 2], columns[len(columns) // 2 :]
        of_left = self._without_each(self._partitioner.split(partition, right), left)
        of_right = self._without_each(self._partitioner.split(partition, left), right)
        return np.concatenate([of_left, of_right])

    def _partition(self, subset: Subset) -> Partition:
        return self._partitioner.split(self._partitioner.whole, np.array(subset, np.int64))

    def _share(self, partition: Partition) -> float:
        return 1 - self._partitioner.errors(partition) / self._total

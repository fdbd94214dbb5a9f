"""The rows grouped by their pattern on some columns, for the consistency criterion."""

from typing import NamedTuple

import numpy as np

from tamiz.criteria.filters.consistency.kernels import split_groups, weigh_majorities, weigh_stored
from tamiz.data.binned import Binned
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.memory import require_memory

_CELLS_PER_SLICE = 1 << 21


class Partition(NamedTuple):
    """Group `g` is ``rows[starts[g]:starts[g + 1]]``.

    A group of one class is left out: no further column can spoil it, so the work shrinks.
    """

    rows: Ints
    starts: Ints


class Partitioner:
    """Splits partitions by binned columns, and weighs the rows outside their group's majority."""

    def __init__(self, binned: Binned, classes: Ints, weights: Floats, context: Context) -> None:
        self._binned, self._classes, self._weights = binned, np.array(classes), weights
        self._context = context
        self._shape = int(binned.n_levels.max()), int(classes.max()) + 1
        require_memory(
            8 * context.n_threads * self._shape[0] * self._shape[1],
            "The table of a column's levels by the classes",
            "Merge rare levels or classes.",
        )
        self._constant = np.zeros((1, len(classes)), binned.codes.dtype)
        self.whole = Partition(np.arange(len(classes)), np.array([0, len(classes)]))

    def split(self, partition: Partition, columns: Ints) -> Partition:
        if not len(columns):
            return partition
        # Two buffers of each kind, to be read and written in turn.
        rows = np.empty((2, len(partition.rows)), np.int64)
        starts = np.zeros((2, len(partition.rows) + 2), np.int64)
        n_groups = len(partition.starts) - 1
        rows[0], starts[0, : n_groups + 1] = partition
        heads, links, side = np.full(self._shape[0], -1), np.empty_like(partition.rows), 0
        n_read = len(self._classes if self._binned.is_sparse else partition.rows)
        for part in slices(len(columns), _CELLS_PER_SLICE // (n_read + 1)):
            self._context.poll()
            codes, own = self._binned.dense(columns[part])
            side, n_groups = split_groups(
                codes, own, self._classes, rows, starts, side, n_groups, heads, links
            )
            if n_groups == 0:
                break
        return Partition(rows[side, : starts[side, n_groups]], starts[side, : n_groups + 1])

    def errors(self, partition: Partition) -> float:
        """The weight of the rows outside their group's majority."""
        return float(self._errors_dense(partition, self._constant, np.zeros(1, np.int64))[0])

    def errors_with(self, partition: Partition, candidates: Ints) -> Floats:
        """The `errors`, were the partition split by each candidate."""
        if not len(partition.rows) or not len(candidates):
            return np.zeros(len(candidates))
        if self._binned.is_sparse:
            return self.errors(partition) - self._saved_sparse(partition, candidates)
        return self._errors_dense(partition, self._binned.codes, candidates)

    def _errors_dense(self, partition: Partition, codes: Array, columns: Ints) -> Floats:
        errors = np.empty(len(columns))
        of_rows = self._classes[partition.rows], self._weights[partition.rows]

        def weigh(part: slice) -> None:
            weigh_majorities(
                codes, columns[part], *partition, *of_rows, *self._room(), errors[part]
            )

        self._context.map(
            weigh, slices(len(columns), _CELLS_PER_SLICE // (len(partition.rows) + 1))
        )
        return errors

    def _saved_sparse(self, partition: Partition, columns: Ints) -> Floats:
        sizes, codes = np.diff(partition.starts), self._binned.codes
        groups = np.repeat(np.arange(len(sizes)), sizes)
        group_of, totals = np.full(len(self._classes), -1), np.zeros((len(sizes), self._shape[1]))
        group_of[partition.rows] = groups
        np.add.at(totals, (groups, self._classes[partition.rows]), self._weights[partition.rows])
        saved = np.zeros(len(columns))

        def weigh(part: slice) -> None:
            own = codes[columns[part]]
            given = own.data, own.indices, own.indptr, group_of, totals
            weigh_stored(*given, self._classes, self._weights, *self._room(), saved[part])

        per_column = (codes.nnz // codes.shape[0] + 1) * self._shape[1]
        self._context.map(weigh, slices(len(columns), _CELLS_PER_SLICE // per_column))
        return saved

    def _room(self) -> tuple[Floats, Floats]:
        return np.zeros(self._shape), np.zeros(self._shape[0])

"""The rows grouped by their pattern on some columns, for the consistency criterion."""

from typing import NamedTuple

import numpy as np

from tamiz.data.binned import Binned
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.kernels import kernel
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
        for part in self._slices(columns, partition):
            self._context.poll()
            codes, own = self._binned.dense(columns[part])
            side, n_groups = _split(
                codes, own, self._classes, rows, starts, side, n_groups, heads, links
            )
            if n_groups == 0:
                break
        return Partition(rows[side, : starts[side, n_groups]], starts[side, : n_groups + 1])

    def errors(self, partition: Partition) -> float:
        """The weight of the rows outside their group's majority."""
        return float(self._errors(partition, self._constant, np.zeros(1, np.int64))[0])

    def errors_with(self, partition: Partition, candidates: Ints) -> Floats:
        """The `errors`, were the partition split by each candidate."""
        if not len(partition.rows) or not len(candidates):
            return np.zeros(len(candidates))

        def weigh(part: slice) -> Floats:
            return self._errors(partition, *self._binned.dense(candidates[part]))

        return np.concatenate(self._context.map(weigh, self._slices(candidates, partition)))

    def _errors(self, partition: Partition, codes: Array, columns: Ints) -> Floats:
        errors, room = np.empty(len(columns)), (np.zeros(self._shape), np.zeros(self._shape[0]))
        _weigh_errors(codes, columns, self._classes, self._weights, *partition, *room, errors)
        return errors

    def _slices(self, columns: Ints, partition: Partition) -> list[slice]:
        n_rows = len(self._classes) if self._binned.is_sparse else len(partition.rows)
        return slices(len(columns), _CELLS_PER_SLICE // max(n_rows, 1))


@kernel
def _split(
    codes: Array,
    columns: Ints,
    classes: Ints,
    rows: Ints,
    starts: Ints,
    side: int,
    n_groups: int,
    heads: Ints,
    links: Ints,
) -> tuple[int, int]:
    """Within a group, each level's rows are chained from `heads` through `links`, then listed."""
    for column in columns:
        old, new, own = rows[side], rows[1 - side], codes[column]
        n_new = filled = 0
        for group in range(n_groups):
            first, last = starts[side, group], starts[side, group + 1]
            for place in range(first, last):
                links[place], heads[own[old[place]]] = heads[own[old[place]]], place
            for place in range(first, last):
                level, label = own[old[place]], classes[old[place]]
                link, end, mixed = heads[level], filled, False
                while link >= 0:
                    new[end] = old[link]
                    mixed |= classes[old[link]] != label
                    link, end = links[link], end + 1
                heads[level] = -1
                if mixed:
                    n_new, filled = n_new + 1, end
                    starts[1 - side, n_new] = end
        side, n_groups = 1 - side, n_new
    return side, n_groups


@kernel
def _weigh_errors(
    codes: Array,
    columns: Ints,
    classes: Ints,
    weights: Floats,
    rows: Ints,
    starts: Ints,
    tally: Floats,
    majority: Floats,
    errors: Floats,
) -> None:
    for k in range(len(columns)):
        own, wrong = codes[columns[k]], 0.0
        for group in range(len(starts) - 1):
            size = right = 0.0
            for place in range(starts[group], starts[group + 1]):
                row = rows[place]
                level, label = own[row], classes[row]
                tally[level, label] += weights[row]
                majority[level] = max(majority[level], tally[level, label])
                size += weights[row]
            for place in range(starts[group], starts[group + 1]):
                level = own[rows[place]]
                right += majority[level]
                majority[level] = tally[level, classes[rows[place]]] = 0.0
            wrong += size - right
        errors[k] = max(wrong, 0.0)

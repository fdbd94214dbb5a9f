"""Consistency: how well the patterns of a subset settle the class.

Work space comes in blank (`heads` all -1, `tally` and `majority` all 0) and is left so.
"""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.data.binning import Binned, bin_columns, bin_rule
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Subset, minus
from tamiz.engine.tags import SUBSETS
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_CELLS_PER_SLICE = 1 << 21


@kernel
def split_groups(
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
    """Split each group of rows by the levels of some columns, and drop the groups of one class.

    Within a group, each level's rows are chained from `heads` through `links`, then listed.
    """
    for column in columns:
        old, new, levels = rows[side], rows[1 - side], codes[column]
        n_new = filled = 0
        for group in range(n_groups):
            first, last = starts[side, group], starts[side, group + 1]
            for place in range(first, last):
                links[place], heads[levels[old[place]]] = heads[levels[old[place]]], place
            for place in range(first, last):
                level, label = levels[old[place]], classes[old[place]]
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
def weigh_majorities(
    codes: Array,
    columns: Ints,
    rows: Ints,
    starts: Ints,
    classes: Ints,
    weights: Floats,
    tally: Floats,
    majority: Floats,
    errors: Floats,
) -> None:
    """The errors after a split by each column. `classes` and `weights` go with `rows`."""
    for k in range(len(columns)):
        levels, wrong = codes[columns[k]], 0.0
        for group in range(len(starts) - 1):
            size = right = 0.0
            for place in range(starts[group], starts[group + 1]):
                level, label = levels[rows[place]], classes[place]
                tally[level, label] += weights[place]
                majority[level] = max(majority[level], tally[level, label])
                size += weights[place]
            for place in range(starts[group], starts[group + 1]):
                level = levels[rows[place]]
                right += majority[level]
                majority[level] = tally[level, classes[place]] = 0.0
            wrong += size - right
        errors[k] = wrong


@kernel
def weigh_stored(
    levels: Array,
    rows: Array,
    ends: Array,
    group_of: Ints,
    totals: Floats,
    classes: Ints,
    weights: Floats,
    tally: Floats,
    majority: Floats,
    saved: Floats,
) -> None:
    """The errors that a split by each sparse column saves, in the groups that its entries touch.

    `group_of` is -1 for a row that is left out. `totals` is each group's weight in each class.
    Level 0 is never stored, so its row of `tally` adds up what leaves it.
    """
    heads, links = np.full(len(totals), -1), np.empty(len(rows), np.int64)
    for k in range(len(saved)):
        for entry in range(ends[k], ends[k + 1]):
            group = group_of[rows[entry]]
            if group >= 0:
                links[entry], heads[group] = heads[group], entry
        for entry in range(ends[k], ends[k + 1]):
            group = group_of[rows[entry]]
            if group < 0 or heads[group] < 0:
                continue
            link = heads[group]
            while link >= 0:
                level, label = levels[link], classes[rows[link]]
                tally[level, label] += weights[rows[link]]
                tally[0, label] += weights[rows[link]]
                majority[level] = max(majority[level], tally[level, label])
                link = links[link]
            before = after = 0.0
            for label in range(totals.shape[1]):
                before = max(before, totals[group, label])
                after = max(after, totals[group, label] - tally[0, label])
                tally[0, label] = 0.0
            link, heads[group] = heads[group], -1
            while link >= 0:
                after += majority[levels[link]]
                majority[levels[link]] = tally[levels[link], classes[rows[link]]] = 0.0
                link = links[link]
            saved[k] += after - before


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
            codes, places = self._binned.dense(columns[part])
            side, n_groups = split_groups(
                codes, places, self._classes, rows, starts, side, n_groups, heads, links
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
            stored = codes[columns[part]]
            given = stored.data, stored.indices, stored.indptr, group_of, totals
            weigh_stored(*given, self._classes, self._weights, *self._room(), saved[part])

        per_column = (codes.nnz // codes.shape[0] + 1) * self._shape[1]
        self._context.map(weigh, slices(len(columns), _CELLS_PER_SLICE // per_column))
        return saved

    def _room(self) -> tuple[Floats, Floats]:
        return np.zeros(self._shape), np.zeros(self._shape[0])


class Consistency(Criterion):
    """The share of rows that are in the majority class of their pattern on the subset.

    With no `n_features`, the result is the smallest subset found that is as consistent as all the
    columns. A missing value is a value of its own, which keeps the score monotone, so branch and
    bound takes it. The target must hold classes.

    Parameters
    ----------
    bins : int, optional
        As for `MRMR`. Finer bins make fewer columns look consistent.

    See Also
    --------
    JMI, ReliefF : Find interactions too, and bear noise better.

    References
    ----------
    Dash, M. and Liu, H. (2003). Consistency-based search in feature selection. Artificial
    Intelligence 151, 155-176.

    Examples
    --------
    >>> from tamiz import FeatureSelector
    >>> X = [[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    >>> y = [a ^ c for a, b, c in X]
    >>> FeatureSelector("consistency").fit(X, y).get_support(indices=True).tolist()
    [0, 2]
    """

    name: ClassVar[str] = "consistency"
    tags = replace(
        SUBSETS,
        tasks=("classification",),
        default_search="best-first",
        monotone=True,
        sizing="saturates",
    )

    def __init__(self, *, bins: int | None = None) -> None:
        self.bins = bins

    def _bind(self, table: Table, context: Context) -> Objective:
        binned = bin_columns(table, bin_rule(self.bins, table), context)
        classes, weights = table.target.values, table.row_weights
        partitioner = Partitioner(binned, classes, weights, context)
        return _MajorityShare(partitioner, np.asarray(np.bincount(classes, weights), float))


class _MajorityShare(Objective):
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

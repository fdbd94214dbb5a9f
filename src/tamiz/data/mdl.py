"""Supervised discretisation by the minimum description length rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from tamiz.data.mdl_kernels import count_classes, mark_bins
from tamiz.data.table import Table
from tamiz.data.validation import check_frequencies
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import check_choice
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices, slices_by_cost

_ENTRIES_PER_PIECE = 1 << 17
_COLUMNS_IN_TURN = 4

CutCost = Literal["rows", "candidates"]


@dataclass(frozen=True)
class SortedColumns:
    """Column ``j`` is the entries ``starts[j]:starts[j + 1]``, with its missing values last.

    An entry is one row, except that a sparse column's zeros are one heavy entry per class.
    """

    starts: Ints
    values: Floats
    classes: Ints
    weights: Floats


def pieces(table: Table) -> list[slice]:
    """All columns, in runs that take a few milliseconds each."""
    if not table.is_sparse:
        return slices(table.n_columns, _ENTRIES_PER_PIECE // table.n_rows)
    entries = table.n_stored + max(table.target.n_classes, 2)
    return slices_by_cost(entries, _ENTRIES_PER_PIECE)


def sorted_columns(table: Table, piece: slice) -> SortedColumns:
    """Sort one of the table's `pieces`."""
    if table.is_sparse:
        return _sorted_sparse(table, piece)
    block = table.block(piece)
    starts = np.arange(len(block) + 1) * table.n_rows
    if table.weights is None and table.target.n_classes == 2:
        return _sorted_by_merging(block, starts, table.target.values)
    order = block.argsort(axis=1)
    classes = table.target.values.take(order.ravel())
    weights = np.ones(order.size) if table.weights is None else table.weights.take(order.ravel())
    order += starts[:-1, None]
    return SortedColumns(starts, block.take(order.ravel()), classes, weights)


def _sorted_by_merging(block: Floats, starts: Ints, labels: Ints) -> SortedColumns:
    """Sorting the values of two classes apart is several times quicker than finding an order."""
    zeros, ones = (block.take(np.flatnonzero(labels == label), axis=1) for label in (0, 1))
    zeros.sort()
    ones.sort()
    classes = np.empty(block.shape, np.int64)
    _merge(zeros, ones, block, classes)
    return SortedColumns(starts, block.ravel(), classes.ravel(), np.ones(block.size))


@kernel
def _merge(zeros: Floats, ones: Floats, values: Floats, classes: Ints) -> None:
    """Several columns advance in turn and without branches, so that no step waits for the last."""
    last_zero, last_one = zeros.shape[1] - 1, ones.shape[1] - 1
    for first in range(0, len(values), _COLUMNS_IN_TURN):
        ones_taken = np.zeros(min(_COLUMNS_IN_TURN, len(values) - first), np.int64)
        for entry in range(values.shape[1]):
            for turn in range(len(ones_taken)):
                column, i, j = np.uint64(first + turn), entry - ones_taken[turn], ones_taken[turn]
                zero = zeros[column, np.uint64(min(i, last_zero))]
                one = ones[column, np.uint64(min(j, last_one))]
                label = (i > last_zero) | ((j <= last_one) & ((one < zero) | np.isnan(zero)))
                values[column, entry], classes[column, entry] = one if label else zero, label
                ones_taken[turn] = j + label


def _sorted_sparse(table: Table, piece: slice) -> SortedColumns:
    block, n_classes = table.sparse_block(piece), table.target.n_classes
    n_columns = block.shape[1]
    columns = np.repeat(np.arange(n_columns), np.diff(block.indptr))
    classes, weights = table.target.values[block.indices], table.row_weights[block.indices]

    def not_stored(row_weights: Floats | None) -> Floats:
        everywhere = np.bincount(table.target.values, row_weights, n_classes)
        stored = np.bincount(
            columns * n_classes + classes,
            None if row_weights is None else weights,
            n_columns * n_classes,
        )
        return np.asarray(everywhere - stored.reshape(n_columns, n_classes), np.float64)

    # Rows are counted apart from weights, whose difference may miss zero by rounding.
    zeros = np.nonzero(not_stored(None))
    columns, values, classes, weights = (
        np.concatenate([columns, zeros[0]]),
        np.concatenate([block.data, np.zeros(len(zeros[0]))]),
        np.concatenate([classes, zeros[1]]),
        np.concatenate([weights, not_stored(table.weights)[zeros].clip(0)]),
    )
    order = values.argsort()
    narrow = columns.astype(np.min_scalar_type(n_columns))  # which NumPy sorts in linear time
    order = order[narrow[order].argsort(kind="stable")]
    starts = np.concatenate([[0], np.bincount(columns).cumsum()])
    return SortedColumns(starts, values[order], classes[order], weights[order])


@dataclass(frozen=True)
class Bins:
    """The bins of all columns, end to end. Every column has a bin, and every bin has a row.

    A numeric column has its MDL intervals, and a nominal one a bin per level that occurs. A
    column's missing values are one more bin, its last.

    Attributes
    ----------
    sizes : ndarray
        Per column, the number of its bins.
    n_candidates : ndarray
        Per column, the number of places where it could have been cut; 0 if it is nominal.
    tops : ndarray
        Per bin, the cut above it: infinity for the highest, and NaN for the missing values.
    counts : ndarray
        Per bin, the weight of each class.
    """

    sizes: Ints
    n_candidates: Ints
    tops: Floats
    counts: Floats

    @cached_property
    def starts(self) -> Ints:
        """Column ``j`` has the bins ``starts[j]:starts[j + 1]``."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def is_missing(self) -> Bools:
        return np.isnan(self.tops)

    @cached_property
    def has_missing(self) -> Bools:
        return self.is_missing[self.starts[1:] - 1]

    def cut_points(self, column: int) -> Floats:
        tops = self.tops[self.starts[column] : self.starts[column + 1]]
        return tops[np.isfinite(tops)]

    def total(self, per_bin: Array) -> Array:
        """Sum over each column's bins."""
        return np.add.reduceat(per_bin, self.starts[:-1])

    def repeat(self, per_column: Array) -> Array:
        """Give each bin its column's value."""
        return np.repeat(per_column, self.sizes, axis=0)


def mdl_bins(table: Table, cut_cost: CutCost, context: Context) -> Bins:
    """Discretise every column of a table whose target holds classes."""
    check_choice("cut_cost", cut_cost, get_args(CutCost))
    if not table.nominal.all():
        check_frequencies(table, "any cut")
    n_classes = table.target.n_classes
    require_memory(
        8 * n_classes * (table.n_columns + int(table.n_levels.sum())),
        f"Counting {n_classes:,} classes in every column",
        "Merge rare classes, or give `task='regression'` for a quantity.",
    )
    whole = np.arange(table.n_rows + 1 if table.weights is None else 0)
    n_log_n = whole * np.log2(whole.clip(1))

    def discretise(piece: slice) -> tuple[Ints, Ints, Floats, Floats]:
        entries, nominal = sorted_columns(table, piece), table.nominal[piece].copy()
        opens = np.zeros(len(entries.values) + 1, bool)
        opens[-1] = True
        n_candidates = np.zeros(len(nominal), np.int64)
        mark_bins(
            entries.starts, entries.values, entries.classes, entries.weights, nominal,
            cut_cost == "rows", n_log_n, np.empty((3, n_classes)), opens, n_candidates,
        )  # fmt: skip
        edges = np.flatnonzero(opens)
        counts = np.empty((len(edges) - 1, n_classes))
        count_classes(edges, entries.classes, entries.weights, counts)
        first_bins = np.searchsorted(edges, entries.starts)
        return np.diff(first_bins), n_candidates, _tops(entries.values, edges, first_bins), counts

    if not table.n_columns:
        none = np.empty(0, np.int64)
        return Bins(none, none, np.empty(0), np.empty((0, n_classes)))
    parts = context.map(discretise, pieces(table))
    return Bins(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _tops(values: Floats, edges: Ints, first_bins: Ints) -> Floats:
    """The midpoint between each bin's highest value and the next bin's lowest."""
    highest, following = values[edges[1:] - 1], values.take(edges[1:], mode="clip")
    following[first_bins[1:] - 1] = np.nan
    middle = highest / 2 + following / 2
    # Between neighbouring floats the midpoint may round up, which would move a value across.
    tops = np.where(middle < following, middle, highest)
    tops[np.isnan(following) & ~np.isnan(highest)] = np.inf
    return tops

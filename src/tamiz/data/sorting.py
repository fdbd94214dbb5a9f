"""Columns in ascending order beside their rows' classes, alike for dense and sparse tables."""

from dataclasses import dataclass

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import slices, slices_by_cost
from tamiz.support.kernels import kernel

_ENTRIES_PER_PIECE = 1 << 17
_COLUMNS_IN_TURN = 4


@dataclass(frozen=True)
class SortedColumns:
    """Column ``j`` is the entries ``starts[j]:starts[j + 1]``, with its gaps last.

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
    entries = np.diff(table.matrix.indptr)[table.positions] + max(table.target.n_classes, 2)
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

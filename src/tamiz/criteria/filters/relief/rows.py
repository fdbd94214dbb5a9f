"""The rows of a table as ReliefF compares them: each number scaled to run from 0 to 1."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context
from tamiz.support.memory import require_memory

NUMERIC = -1.0


class Rows(NamedTuple):
    """Row `i` is ``values[starts[i]:starts[i + 1]]``. A nominal column keeps its codes.

    Attributes
    ----------
    is_complete : bool
        Whether the rows are dense and have no gap.
    columns : ndarray
        If sparse, the column of each value, ascending within a row.
    zeros : ndarray
        Per column, what a value that is not stored has become by scaling.
    nominal_gaps : ndarray
        Per column, the difference between a gap and anything if it is nominal; else `NUMERIC`.
    """

    is_sparse: bool
    is_complete: bool
    values: Floats
    starts: Ints
    columns: Ints
    zeros: Floats
    nominal_gaps: Floats


def scaled_rows(table: Table, context: Context) -> Rows:
    """`table` has no constant column."""
    low = np.where(table.nominal, 0, table.low)
    spans = np.where(table.nominal | (table.low == table.high), 1, table.high - table.low)
    # A zero outside the range is on no row, and only has to stay small.
    zeros = (-low / spans).clip(0, 1)
    nominal_gaps = np.where(table.nominal, 1 - 1 / np.maximum(table.n_levels, 1), NUMERIC)
    if table.is_sparse:
        matrix = table.sparse_block().tocsr()
        matrix.data = (matrix.data - low[matrix.indices]) / spans[matrix.indices]
        return _sparse_rows(matrix, zeros, nominal_gaps)

    require_memory(10 * table.n_rows * table.n_columns, "ReliefF's copy of the table")
    matrix = np.empty((table.n_rows, table.n_columns))

    def fill(piece: slice) -> None:
        block = table.block(piece)
        block -= low[piece, None]
        block /= spans[piece, None]
        matrix[:, piece] = block.T

    context.map(fill, table.block_slices())
    return _dense_rows(matrix, zeros, nominal_gaps, not table.has_gaps.any())


def as_matrix(rows: Rows) -> Any:
    """A dense or CSR view of the stored values."""
    shape = (len(rows.starts) - 1, len(rows.zeros))
    if rows.is_sparse:
        return sparse.csr_array((rows.values, rows.columns, rows.starts), shape)
    return rows.values.reshape(shape)


def keep_columns(rows: Rows, columns: Ints) -> Rows:
    matrix = as_matrix(rows)[:, columns]
    zeros, nominal_gaps = rows.zeros[columns], rows.nominal_gaps[columns]
    if rows.is_sparse:
        return _sparse_rows(matrix, zeros, nominal_gaps)
    return _dense_rows(matrix, zeros, nominal_gaps, rows.is_complete)


def append_column(rows: Rows, numbers: Floats) -> Rows:
    """`numbers` are from 0 to 1."""
    parts = [as_matrix(rows), numbers[:, None]]
    zeros, nominal_gaps = np.append(rows.zeros, 0), np.append(rows.nominal_gaps, NUMERIC)
    if rows.is_sparse:
        return _sparse_rows(sparse.hstack(parts, format="csr"), zeros, nominal_gaps)
    return _dense_rows(np.hstack(parts), zeros, nominal_gaps, rows.is_complete)


def mean_width(rows: Rows) -> int:
    """The number of values that a row stores, on average and at least 1."""
    return max(len(rows.values) // (len(rows.starts) - 1), 1)


def _sparse_rows(matrix: Any, zeros: Floats, nominal_gaps: Floats) -> Rows:
    matrix.sort_indices()
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return Rows(True, False, matrix.data, starts, columns, zeros, nominal_gaps)


def _dense_rows(matrix: Floats, zeros: Floats, nominal_gaps: Floats, is_complete: bool) -> Rows:
    starts = np.arange(len(matrix) + 1) * matrix.shape[1]
    return Rows(
        False, is_complete, matrix.ravel(), starts, np.empty(0, np.int64), zeros, nominal_gaps
    )

"""An order of the rows that their values set, so that their order in the file changes nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints

DIGITS = 9
"""Of a sum, those that the order of its terms cannot change."""


def in_order_of_values(table: Table, rows: Ints) -> Ints:
    """Some rows, by their time, their target and their columns."""
    keys = [_row_keys(table), *table.target.cells, table.rows.time]
    return rows[np.lexsort([key[rows] for key in keys if key is not None])]


def _row_keys(table: Table) -> Floats:
    """By row, a sum of its values, each column's with a factor that its mean sets."""
    keys, shares = np.zeros(table.n_rows), table.row_weights / table.row_weights.sum()
    for block, origins in unit_blocks(table):
        factors = np.sin(1000 * (block @ shares - origins).round(DIGITS))
        keys += factors @ block - factors @ origins
    return keys.round(DIGITS)


def unit_blocks(table: Table) -> Iterator[tuple[Any, Floats]]:
    """The columns over their ranges, in blocks, and where each starts. A missing value is 1 below.

    Only a sparse block starts elsewhere than at 0.
    """
    spans = np.where(table.high > table.low, table.high - table.low, 1)
    if table.is_sparse:
        block = sparse.csr_array(sparse.diags_array(1 / spans) @ table.sparse_block().T)
        origins, is_missing = np.nan_to_num(table.low / spans), np.isnan(block.data)
        block.data[is_missing] = origins.repeat(np.diff(block.indptr))[is_missing] - 1
        yield block, origins
        return
    for some in table.block_slices():
        block = table.block(some)
        block -= table.low[some, None]
        block /= spans[some, None]
        if table.has_missing[some].any():
            np.nan_to_num(block, copy=False, nan=-1)
        yield block, np.zeros(len(block))

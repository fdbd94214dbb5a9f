"""Columns made ready for correlating: gaps filled in, and numbers scaled to variance 1."""

from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats
from tamiz.support.context import Context
from tamiz.support.memory import require_memory


def standardised(table: Table, shares: Floats, context: Context) -> Any:
    """One row per column, with variance 1 or all zeros. Sparse ones are not centred."""
    if table.is_sparse:
        return _scaled_sparse(table, shares)
    require_memory(8 * table.n_columns * table.n_rows, "A standardised copy of the table")
    values = np.empty((table.n_columns, table.n_rows))

    def fill(piece: slice) -> None:
        values[piece] = standardise(table.block(piece), shares)

    context.map(fill, table.block_slices())
    return values


def standardise(block: Floats, shares: Floats) -> Floats:
    """Give each row mean 0 and variance 1, in place. The weights `shares` sum to 1."""
    gaps = np.isnan(block)
    # Starting from the lowest value keeps a constant exactly zero, and an offset harmless.
    block -= np.fmin.reduce(block, axis=1, keepdims=True)
    block[gaps] = 0
    block *= _inverse(block.max(axis=1, keepdims=True))
    known = np.einsum("ij,j", ~gaps, shares) if gaps.any() else np.ones(len(block))
    block -= (np.einsum("ij,j", block, shares) * _inverse(known))[:, None]
    block[gaps] = 0
    block *= _inverse(np.sqrt(np.einsum("ij,ij,j->i", block, block, shares)))[:, None]
    return block


def _scaled_sparse(table: Table, shares: Floats) -> Any:
    block = table.sparse_block()
    counts = np.diff(block.indptr)
    owners = np.repeat(np.arange(table.n_columns), counts)
    weights, gaps = shares[block.indices], np.isnan(block.data)

    def total(per_entry: Array) -> Floats:
        return np.bincount(owners, weights * per_entry, table.n_columns).astype(np.float64)

    # Only a column with no zero can sit far from zero, and shifting it costs no room.
    full = counts == table.n_rows
    values = block.data - np.where(full, table.low, 0)[owners]
    values *= _inverse(table.high - table.low)[owners]
    values[gaps] = 0
    zeros = np.where(full, 0, 1 - total(np.ones(1)))
    means = total(values) * _inverse(total(~gaps) + zeros)
    values[gaps] = means[owners[gaps]]
    variances = total((values - means[owners]) ** 2) + zeros * means**2
    block.data = values * _inverse(np.sqrt(variances))[owners]
    return block.T


def level_codes(table: Table, fills: bool, context: Context) -> list[Array]:
    """Nominal columns as 0, 1, ... with no level unused. A gap takes the commonest, or its own."""
    require_memory(4 * table.n_columns * table.n_rows, "A copy of the nominal columns")

    def codes(column: int) -> Array:
        values = table.block([column])[0]
        gaps = np.isnan(values)
        if fills:
            sizes = np.bincount(values[~gaps].astype(np.int64), table.row_weights[~gaps])
            values[gaps] = sizes.argmax()
        return np.unique(values, return_inverse=True)[1].astype(np.int32)

    return context.map(codes, range(table.n_columns))


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)

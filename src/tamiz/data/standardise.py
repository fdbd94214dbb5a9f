"""The one definition of weighted standardising. A block has one row per column."""

from typing import Any, NamedTuple

import numpy as np

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats

# Within this range of spans, no sum of squares overflows or vanishes.
_SAFE_SPANS = 1e-100, 1e100


class Scaling(NamedTuple):
    """Each column's mean and standard deviation. One that does not vary has a scale of 0."""

    centres: Floats
    scales: Floats


def standardise(block: Floats, weights: Floats) -> Scaling:
    """Give each row of a block mean 0 and variance 1, in place.

    A missing value takes the mean. A row that does not vary becomes exactly zero. The sums use
    `einsum`, which stays on the calling thread, so the number of threads changes no digit.
    """
    shares = weights / weights.sum()
    lows = block.min(axis=1)
    missing = np.isnan(block) if np.isnan(lows).any() else None
    if missing is not None:
        lows = np.nan_to_num(np.fmin.reduce(block, axis=1))
    # Subtracting one of the row's own values is exact for a constant, and for a large offset.
    block -= lows[:, None]
    if missing is not None:
        block[missing] = 0
    spans = block.max(axis=1)
    units = np.where((spans > 0) & (spans != spans.clip(*_SAFE_SPANS)), spans, 1)
    if (units != 1).any():
        block /= units[:, None]
    means = np.einsum("ij,j", block, shares)
    if missing is not None:
        means *= _inverse(np.einsum("ij,j", ~missing, shares))
    block -= means[:, None]
    if missing is not None:
        block[missing] = 0
    if (shares == shares[0]).all():
        spreads = np.sqrt(np.einsum("ij,ij->i", block, block) * shares[0])
    else:
        spreads = np.sqrt(np.einsum("ij,ij,j->i", block, block, shares))
    block *= _inverse(spreads)[:, None]
    return Scaling(lows + means * units, spreads * units)


def scaled_sparse(table: Table) -> Any:
    """A sparse table's columns as sparse rows of variance 1, or zeros. They are not centred."""
    block, shares = table.sparse_block(), table.row_weights / table.row_weights.sum()
    counts = np.diff(block.indptr)
    owners = np.repeat(np.arange(table.n_columns), counts)
    weights, missing = shares[block.indices], np.isnan(block.data)

    def total(per_entry: Array) -> Floats:
        return np.bincount(owners, weights * per_entry, table.n_columns).astype(np.float64)

    # Only a column with no zero can sit far from zero, and shifting it costs no room.
    full = counts == table.n_rows
    values = block.data - np.where(full, table.low, 0)[owners]
    values *= _inverse(table.high - table.low)[owners]
    values[missing] = 0
    zeros = np.where(full, 0, 1 - total(np.ones(1)))
    means = total(values) * _inverse(total(~missing) + zeros)
    values[missing] = means[owners[missing]]
    variances = total((values - means[owners]) ** 2) + zeros * means**2
    block.data = values * _inverse(np.sqrt(variances))[owners]
    return block.T


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)

"""The one definition of weighted standardising. A block has one row per column."""

from typing import Any, NamedTuple

import numpy as np

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats

# Outside this range, a sum of squares may have overflowed or vanished.
_LEAST_SPREAD, _MOST_SPREAD = 1e-100, 1e100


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
    # Subtracting one of the row's own values is exact for a constant, and for a large offset.
    origins = block[:, 0].copy()
    if (unknown := np.isnan(origins)).any():
        origins[unknown] = np.nan_to_num(np.fmin.reduce(block[unknown], axis=1))
    block -= origins[:, None]
    means = np.einsum("ij,j", block, shares)
    if np.isnan(means).any():
        missing = np.isnan(block)
        block[missing] = 0
        means = np.einsum("ij,j", block, shares) * _inverse(np.einsum("ij,j", ~missing, shares))
        np.copyto(block, means[:, None], where=missing)
    block -= means[:, None]
    spreads, units = _spreads(block, shares), np.ones(len(block))
    if (extreme := (spreads < _LEAST_SPREAD) | (spreads > _MOST_SPREAD)).any():
        peaks = np.abs(block[extreme]).max(axis=1)
        units[extreme] = np.where(peaks > 0, peaks, 1)
        block[extreme] /= units[extreme, None]
        spreads[extreme] = _spreads(block[extreme], shares)
    block *= _inverse(spreads)[:, None]
    return Scaling(origins + means, spreads * units)


def _spreads(centred: Floats, shares: Floats) -> Floats:
    if (shares == shares[0]).all():
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", centred, centred) * shares[0]))
    return np.asarray(np.sqrt(np.einsum("ij,ij,j->i", centred, centred, shares)))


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

"""How much less related rows tell than as many independent ones."""

import numpy as np
from scipy import fft, sparse

from tamiz.data.rows import Rows
from tamiz.data.targets.base import Target
from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Floats
from tamiz.utils.parallel import slices

# Autocorrelations at longer lags than this share of a series are mostly noise.
_LONGEST_LAG = 0.2
_CELLS_AT_ONCE = 1 << 17


def independent_counts(rows: Rows, target: Target) -> Floats:
    """For each class, or for all rows of a numeric target, as how many independent rows it counts.

    Weights count by Kish's formula. A group counts as one row if its rows share their target, and
    as all of them if they are no more alike than any rows. A series counts for less as its target
    persists.
    """
    strata, weights = target.strata, rows.row_weights
    values = strata == np.bincount(strata).argmax() if strata.any() else target.values
    centred = (values - np.average(values, weights=weights))[None]
    centred /= np.abs(centred).max() or 1
    totals, alone = (np.bincount(strata, by_row) for by_row in (weights, weights**2))
    together = sparse.csr_array((weights, (strata, rows.units))).power(2).sum(axis=1)
    likeness = 1.0 if rows.groups is None else _likeness(centred, rows)
    memory = _autocorrelations(centred, rows)[0]
    memory = memory[np.logical_and.accumulate(memory > 0)]
    squares = (alone + likeness * (together - alone)) * (1 + 2 * memory @ memory)
    return np.asarray(np.maximum(totals[totals > 0] ** 2 / squares[totals > 0], 1))


def design_effects(block: Floats, y: Floats, rows: Rows) -> Floats:
    """By row of `block`, the factor by which groups and time raise the variance of its correlation
    with an unrelated `y`: Moulton's (1986) for groups, and Bartlett's (1935) for a series."""
    weights = rows.row_weights
    target = (y - np.average(y, weights=weights))[None]
    self_pairs = (weights**2 / rows.counts).sum()
    n_mates = np.square(np.bincount(rows.units, weights)).sum() / self_pairs - 1
    effects, memory = np.ones(len(block)), _autocorrelations(target, rows)[0]
    for some in slices(len(block), _CELLS_AT_ONCE // rows.count):
        centred = block[some] - (block[some] @ weights / weights.sum())[:, None]
        if rows.n_units < rows.count:
            effects[some] += n_mates * _likeness(centred, rows) * _likeness(target, rows)
        effects[some] = np.maximum(effects[some], 1 + 2 * _autocorrelations(centred, rows) @ memory)
    return effects


def _likeness(centred: Floats, rows: Rows) -> Floats:
    """The correlation between two rows of one unit; 1 for a constant."""
    weights, squares = rows.row_weights, np.square(centred)
    members = sparse.csr_array((weights, (np.arange(rows.count), rows.units)))
    self_pairs = weights**2 / rows.counts
    n_pairs = np.square(members.sum(axis=0)).sum() - self_pairs.sum()
    products = np.square(centred @ members).sum(axis=1) - squares @ self_pairs
    variances = squares @ weights / weights.sum()
    return np.where(variances > 0, quotient(products, n_pairs * variances).clip(0, 1), 1)


def _autocorrelations(centred: Floats, rows: Rows) -> Floats:
    """From the first lag on; none, if the rows have no time."""
    if rows.time is None:
        return centred[:, :0]
    # A group's rows follow each other, whatever other groups were seen in between.
    order = np.lexsort((rows.time, *([] if rows.groups is None else [rows.units])))
    n_lags = int(_LONGEST_LAG * rows.count)
    length = fft.next_fast_len(rows.count + n_lags, real=True)
    sums = fft.irfft(np.abs(fft.rfft(centred[:, order], length)) ** 2, length)
    return quotient(sums[:, 1 : n_lags + 1], sums[:, :1])

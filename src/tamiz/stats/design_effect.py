"""How much less related rows tell than as many independent ones."""

import numpy as np
from scipy import fft, sparse

from tamiz.data.rows import Rows
from tamiz.data.target import Target
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import slices

# Autocorrelations at longer lags than this share of a series are mostly noise.
_LONGEST_LAG = 0.2
_CELLS_AT_ONCE = 1 << 18


def independent_counts(rows: Rows, target: Target) -> Floats:
    """For each class, or for all rows of a numeric target, as how many independent rows it counts.

    Weights count by Kish's formula. A group counts as one row if its rows share their target, and
    as all of them if they are no more alike than any rows. A series counts for less as its target
    persists.
    """
    strata = target.strata
    weights = rows.row_weights
    values = strata == np.bincount(strata).argmax() if strata.any() else target.values
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1
    totals, alone = (np.bincount(strata, own) for own in (weights, weights**2))
    together = sparse.csr_array((weights, (strata, rows.units))).power(2).sum(axis=1)
    likeness = 1.0 if rows.groups is None else _likeness(centred, rows.units)
    squares = (alone + likeness * (together - alone)) * _serial_effect(centred, centred, rows)
    return np.asarray(np.maximum(totals[totals > 0] ** 2 / squares[totals > 0], 1))


def design_effect(first: Floats, second: Floats, rows: Rows) -> float:
    """By what factor groups and time raise the variance of two unrelated variables' correlation.

    For groups it is Moulton's (1986) factor, and for a series Bartlett's (1935).
    """
    first, second = first - first.mean(), second - second.mean()
    sizes = np.bincount(rows.units)
    mates = sizes @ sizes / rows.count - 1
    grouped = 1 + mates * _likeness(first, rows.units) * _likeness(second, rows.units)
    return max(float(grouped), _serial_effect(first, second, rows))


def _likeness(centred: Floats, units: Ints) -> float:
    """The correlation between two rows of one unit."""
    sizes, squares = np.bincount(units), centred @ centred
    n_pairs = sizes @ (sizes - 1)
    if not (n_pairs and squares):
        return 1.0
    products = np.square(np.bincount(units, centred)).sum() - squares
    return float(np.clip(products / n_pairs / (squares / len(centred)), 0, 1))


def _serial_effect(first: Floats, second: Floats, rows: Rows) -> float:
    """One plus twice the products of the autocorrelations, up to the first that is not positive."""
    if rows.time is None or not (first.any() and second.any()):
        return 1.0
    # A group's rows follow each other, whatever other groups were seen in between.
    order = np.lexsort((rows.time, *([] if rows.groups is None else [rows.units])))
    spectra = np.abs(np.fft.rfft([first[order], second[order]], 2 * rows.count)) ** 2
    sums = np.fft.irfft(spectra)[:, : rows.count]
    products = sums.prod(axis=0) / sums[:, 0].prod()
    return 1 + 2 * float(products[1 : np.argmax(np.append(sums.min(axis=0), 0) <= 0)].sum())


def largest_design_effect(values: Floats, y: Floats, rows: Rows) -> float:
    """How many related rows tell as much as one independent row, about a column's link to `y`.

    That is the most by which the relations inflate the variance of any column's correlation with
    `y`: Moulton's factor for groups, and Bartlett's for a series. `values` and `y` are centred.
    """
    effects = [1.0]
    if rows.groups is not None:
        effects.append(_moulton(values, y, rows))
    if rows.time is not None:
        effects.append(_bartlett(values, y, np.argsort(rows.time, kind="stable")))
    return max(effects)


def _moulton(values: Floats, y: Floats, rows: Rows) -> float:
    weights = rows.row_weights
    members = sparse.csr_array((weights, (np.arange(rows.count), rows.units)))
    # The sums of the weights over each row paired with itself, and with its group's other rows.
    own = weights**2 / rows.counts
    pairs = np.square(members.sum(axis=0)).sum() - own.sum()
    if pairs <= 0:
        return 1.0

    def likeness(block: Floats) -> float:
        """The highest correlation, in any column, between two rows of one group."""
        squares = np.square(block)
        products = (np.square(block @ members).sum(axis=1) - squares @ own) / pairs
        variances = squares @ weights / weights.sum()
        return float((products / np.where(variances > 0, variances, 1)).max(initial=0).clip(0, 1))

    pieces = slices(len(values), _CELLS_AT_ONCE // rows.count)
    most = max((likeness(values[some]) for some in pieces), default=0.0)
    return float(1 + pairs / own.sum() * most * likeness(y[None]))


def _bartlett(values: Floats, y: Floats, order: Ints) -> float:
    n_lags = int(_LONGEST_LAG * len(y))
    length = fft.next_fast_len(len(y) + n_lags, real=True)

    def autocorrelations(block: Floats) -> Floats:
        sums = fft.irfft(np.abs(fft.rfft(block[:, order], length)) ** 2, length)
        return np.asarray(sums[:, 1 : n_lags + 1] / np.where(sums[:, :1] > 0, sums[:, :1], 1))

    of_target, pieces = autocorrelations(y[None])[0], slices(len(values), _CELLS_AT_ONCE // length)
    products = ((autocorrelations(values[some]) @ of_target).max() for some in pieces)
    return float(1 + 2 * max(products, default=0.0))

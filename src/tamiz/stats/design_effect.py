"""How much less related rows tell than as many independent ones."""

import numpy as np
from scipy import sparse

from tamiz.data.rows import Rows
from tamiz.data.target import Target
from tamiz.utils.arrays import Floats, Ints


def independent_counts(rows: Rows, target: Target) -> Floats:
    """For each class, or for all rows of a numeric target, as how many independent rows it counts.

    Weights count by Kish's formula. A group counts as one row if its rows share their target, and
    as all of them if they are no more alike than any rows. A series counts for less as its target
    persists.
    """
    strata = target.strata
    weights = np.ones(rows.count) if rows.weights is None else rows.weights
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

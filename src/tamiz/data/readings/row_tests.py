"""The tests by which the rows are read: intraclass correlation, balance and serial correlation.

Each takes several variables at once, one in each row of an array.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tamiz.utils.arrays import Bools, Floats, Ints, means_by

BY_CHANCE = 1e-4
"""The level of a test that changes how a table is read."""

_FAR_LAGS = (5, 8, 11)
_STRAY_CLASHES = 0.05  # of those that chance would give: a record entered twice spoils no design


class Correlation(NamedTuple):
    """By variable, an estimate, and the chance of one as high if the rows were unrelated."""

    size: Floats
    p_value: Floats

    def exceeds(self, least: float, level: float = BY_CHANCE) -> Bools:
        """Whether it is larger than `least`, and positive beyond chance."""
        return np.asarray((self.size > least) & (self.p_value < level))


def intraclass_correlation(values: Floats, codes: Ints) -> Correlation:
    """How alike the rows of one level are, by a one-way analysis of variance and its F test.

    It is negative where a design gives every level its share of high and low values.
    """
    sizes = np.bincount(codes)
    n_rows, n_levels = len(codes), np.count_nonzero(sizes)
    if not 1 < n_levels < n_rows:
        return Correlation(np.zeros(len(values)), np.full(len(values), 0.5))
    centred = values - values.mean(axis=1, keepdims=True)
    total, explained = np.vecdot(centred, centred), means_by(centred, codes) ** 2 @ sizes
    varies = total > 1e-20
    between = np.where(varies, explained / (n_levels - 1), 1)
    within = np.where(varies, (total - explained) / (n_rows - n_levels), 1).clip(1e-300)
    usual_size = (n_rows - sizes @ sizes / n_rows) / (n_levels - 1)
    return Correlation(
        (between - within) / (between + (usual_size - 1) * within),
        special.fdtrc(n_levels - 1, n_rows - n_levels, between / within),
    )


def lack_of_fit(values: Floats, codes: Ints) -> Correlation:
    """The share of the variance between numbered levels that no smooth curve would explain.

    It comes from the second differences of their means, which an F test sets against the variance
    within the levels. Successive ones overlap, so they count for half a degree of freedom each.
    """
    sizes, means = np.bincount(codes), means_by(values, codes)
    freedom = len(codes) - len(sizes)
    within = ((values - means[:, codes]) ** 2).sum(axis=1) / freedom
    bends = np.diff(means, 2) ** 2
    between = (bends / np.convolve(1 / sizes, [1, 4, 1], "valid")).mean(axis=1)
    return Correlation(
        bends.mean(axis=1) / 6 / means.var(axis=1).clip(1e-20),
        special.fdtrc(len(sizes) / 2 - 1, freedom, between / within.clip(1e-20)),
    )


def are_crossed(codes: Ints, occasions: Floats) -> Bools:
    """By variable: whether each level has at most one row for each of its values, by design.

    That is, hardly any two rows share both, where chance would give many (a Poisson test).
    `occasions` lie within a range of less than 1, as centred ranks do.
    """
    n_pairs = len(codes) * (len(codes) - 1) / 2
    expected = _tied_pairs(codes[None]) * _tied_pairs(occasions) / n_pairs
    clashes = _tied_pairs(codes + occasions)
    is_rare = special.pdtr(clashes, expected) < BY_CHANCE
    return np.asarray(is_rare & (clashes <= _STRAY_CLASHES * expected))


def _tied_pairs(values: Floats | Ints) -> Floats:
    """By variable, the number of pairs of rows that have the same value."""
    ordered, places = np.sort(values), np.arange(1, values.shape[1])
    firsts = np.maximum.accumulate(places * (ordered[:, 1:] != ordered[:, :-1]), axis=1)
    return np.asarray((places - firsts).sum(axis=1), np.float64)


def serial_correlation(values: Floats) -> Correlation:
    """How alike neighbours are: one less von Neumann's ratio, of successive differences to the
    variance."""
    return _ratio(np.diff(values) ** 2 / 2, values.var(axis=1), values.shape[1])


def local_serial_correlation(values: Floats, stretches: Ints) -> Correlation:
    """The same, against the differences a few rows apart in one stretch: a variance ratio test.

    A drift, such as a sort leaves, makes near and far rows alike, and so counts for nothing. Only
    changes are evidence, so a few long runs of one value prove nothing.
    """
    near, *far = (
        (values[:, lag:] - values[:, :-lag])[:, stretches[lag:] == stretches[:-lag]] ** 2
        for lag in (1, *_FAR_LAGS)
    )
    if not far[-1].size:
        return Correlation(np.zeros(len(values)), np.full(len(values), 0.5))
    n_changes = np.minimum(np.count_nonzero(near, axis=1), far[0].shape[1])
    return _ratio(near, np.hstack(far).mean(axis=1), n_changes)


def _ratio(squares: Floats, expected: Floats, count: int | Ints) -> Correlation:
    ratio = np.divide(
        squares.mean(axis=1), expected, out=np.ones(len(expected)), where=expected > 1e-20
    )
    return Correlation(1 - ratio, special.ndtr((ratio - 1) * np.sqrt(count)))

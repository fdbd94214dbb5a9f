"""The chance of a correlation as large, far into the tail, where many columns put the line."""

from typing import Any

import numpy as np
from scipy import sparse, special

from tamiz.support.arrays import Floats, Ints


def correlation_tail(
    shares: Floats, freedom: Floats | float, kurtosis: Floats, other_kurtosis: Floats
) -> Floats:
    """The F test of squared correlations; for spiky values, a gamma curve with their skew.

    One rare word in one row of a rare class gives a huge F. The sum of the products then has the
    skew ``s1 s2 / sqrt(n)`` under shuffling, and ``s**2 <= kurtosis - 1``, with equality for an
    indicator. Two normal sides have ``(kurtosis - 1) ** 2 = 4``, which F allows for already.
    """
    tails = special.betainc(freedom / 2, 0.5, 1 - shares)
    skews = ((kurtosis - 1) * (other_kurtosis - 1) - 4) / (freedom + 1)
    spiky = skews > 1e-6
    shape, reach = 4 / skews[spiky], np.sqrt(shares * (freedom + 1))[spiky]
    skewed = 2 * special.gammaincc(shape, shape + reach * np.sqrt(shape))
    tails[spiky] = np.maximum(tails[spiky], skewed)
    return np.asarray(tails)


def sandwich_tail(terms: Floats, probes: Floats, weights: Floats, freedom: float) -> Floats:
    """The t test of each probe's slope on its term, with errors whose size may differ by row."""
    sums = (terms * probes) @ weights
    errors = probes - (sums / (np.square(terms) @ weights))[:, None] * terms
    variances = np.square(terms * errors) @ weights * weights.sum() / freedom
    with np.errstate(divide="ignore"):
        return np.asarray(special.fdtrc(1, freedom, np.square(sums) / variances))


def kurtosis_of(rows: Any, weights: Floats) -> Floats:
    """Of each row, dense or sparse. Every row varies."""
    shares = weights / weights.sum()
    if sparse.issparse(rows):
        mean, second, third, fourth = (rows.power(k) @ shares for k in (1, 2, 3, 4))
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return np.asarray(central / np.square(second - mean**2))
    squares = np.square(rows - (rows @ shares)[:, None])
    return np.asarray(np.square(squares) @ shares / np.square(squares @ shares))


class Groups:
    """Rows of one group are alike, so they count for fewer independent ones."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        self._weights = weights
        self._members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
        self._mates = np.square(np.bincount(codes, weights)).sum() / weights.sum() - 1

    def independent_rows(self, first: Floats, second: Floats) -> Floats:
        """For the correlation of each pair of centred rows: the total over Moulton's factor."""
        if self._mates <= 0:
            return np.full(len(first), self._weights.sum())
        factors = 1 + self._mates * self._likeness(first) * self._likeness(second)
        return np.asarray(self._weights.sum() / factors)

    def _likeness(self, rows: Floats) -> Floats:
        """The correlation between two rows of one group."""
        ratios = np.square(self._members @ rows.T).sum(axis=0) / (np.square(rows) @ self._weights)
        return np.asarray(((ratios - 1) / self._mates).clip(0, 1))

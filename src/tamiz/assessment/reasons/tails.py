"""The chance of a correlation as large, far into the tail, where many columns put the line."""

import numpy as np
from scipy import special

from tamiz.support.arrays import Floats


def correlation_tail(
    shares: Floats, freedom: float, kurtosis: Floats, other_kurtosis: Floats
) -> Floats:
    """The F test of squared correlations; for spiky values, a gamma curve with their skew.

    One rare word in one row of a rare class gives a huge F. The sum of the products then has the
    skew ``s1 s2 / sqrt(n)`` under shuffling, and ``s**2 <= kurtosis - 1``, with equality for an
    indicator. Two normal sides have ``(kurtosis - 1) ** 2 = 4``, which F allows for already.
    """
    tails = special.betainc(freedom / 2, 0.5, 1 - shares)
    skews = ((kurtosis - 1) * (other_kurtosis - 1) - 4) / (freedom + 1)
    spiky = skews > 1e-6
    shape, reach = 4 / skews[spiky], np.sqrt(shares[spiky] * (freedom + 1))
    skewed = 2 * special.gammaincc(shape, shape + reach * np.sqrt(shape))
    tails[spiky] = np.maximum(tails[spiky], skewed)
    return np.asarray(tails)


def kurtosis_of(centred: Floats, weights: Floats) -> Floats:
    squares = np.square(centred)
    spread = np.maximum(np.square(squares @ weights), np.finfo(float).tiny)
    return np.asarray(weights.sum() * (np.square(squares) @ weights) / spread)

"""The chance of a correlation between two independent variables of any shape, far into the tail.

One variable is held fixed, and the other is drawn afresh for each row from its own distribution.
The tail of the sum of their products comes from a saddlepoint approximation (Barndorff-Nielsen
1986). Histograms stand in for both variables, so its cost does not grow with the rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.parallel import slices

_BINS_PER_SIDE = 10
_MOST_STEPS = 60
# A chance of the exponential of minus this is 0 to a float.
_VANISHING_RATE = 750
_TERMS_AT_A_TIME = 1 << 16
# Values crowd at a bound if this share of the rows, and this many, lie in the quarter nearest it.
_CROWD_SHARE, _CROWD_ROWS = 0.15, 8


@dataclass(frozen=True, eq=False)
class Histogram:
    """One row for each variable: its bins' means in standard units, and the rows in each bin."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, block: Any, counts: Floats) -> Self:
        """Of each row of a dense or CSR `block`, without its missing values."""
        owners = np.arange(block.shape[0])
        if sparse.issparse(block):
            stored = np.repeat(owners, np.diff(block.indptr))
            zeros = counts.sum() - np.bincount(stored, counts[block.indices], len(owners))
            means = block @ counts / counts.sum()
            ends = (end(axis=1).toarray().ravel() - means for end in (block.min, block.max))
            counts, owners = np.r_[counts[block.indices], zeros.clip(0)], np.r_[stored, owners]
            values = np.r_[block.data, np.zeros(len(means))] - means[owners]
        else:
            is_known = ~np.isnan(block)
            values, counts, owners = (
                np.where(is_known, block, 0),
                is_known * counts,
                owners[:, None],
            )
            values -= quotient(np.vecdot(values, counts), counts.sum(axis=1))[:, None]
            values *= is_known
            ends = (end(axis=1) for end in (values.min, values.max))
        # The bins are narrow near the mean, where a skewed variable has most of its rows.
        below, above = (quotient(_BINS_PER_SIDE**2, end)[owners] for end in ends)
        steps = np.sqrt(np.abs(values * np.where(values < 0, below, above)))
        width = 2 * _BINS_PER_SIDE + 1
        bins = (
            np.copysign(steps + 0.5, values).astype(np.int64).clip(-_BINS_PER_SIDE, _BINS_PER_SIDE)
        )
        bins = (bins + (owners * width + _BINS_PER_SIDE)).ravel()
        sizes, sums, squares = (
            np.bincount(bins, terms.ravel(), block.shape[0] * width).reshape(-1, width)
            for terms in (counts, counts * values, counts * values**2)
        )
        spread = np.sqrt(quotient(squares.sum(axis=1), sizes.sum(axis=1)))
        return cls(quotient(sums, sizes * spread[:, None]), sizes.astype(np.float64))

    @classmethod
    def of_indicator(cls, inside: Floats, outside: Floats) -> Self:
        odds = np.sqrt(quotient(inside, outside))
        return cls(np.c_[-odds, quotient(1.0, odds)], np.c_[outside, inside])

    def take(self, variables: Array) -> Self:
        return type(self)(self.values[variables], self.counts[variables])

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def variance(self) -> Floats:
        """The share of the variance that lies between the bins."""
        return quotient(np.vecdot(self.counts, self.values**2), self.total)

    @cached_property
    def skewness(self) -> Floats:
        cubes = np.vecdot(self.counts * self.values, self.values**2)
        return quotient(cubes, self.total * self.variance**1.5)

    @cached_property
    def excess_kurtosis(self) -> Floats:
        fourths = np.vecdot(self.counts, np.square(self.values**2))
        return quotient(fourths, self.total * self.variance**2) - 3

    @cached_property
    def bound(self) -> Floats:
        """The end at which the values crowd, as counts do at 0; infinite if there is none."""
        low, high = self.values.min(axis=1), self.values.max(axis=1)
        end = np.where(high < -low, high, low)
        crowd = np.vecdot(self.counts, self.values * end[:, None] > 0.75 * end[:, None] ** 2)
        return np.where(crowd >= np.maximum(_CROWD_SHARE * self.total, _CROWD_ROWS), end, np.inf)

    @property
    def step(self) -> Floats:
        """From the commonest value to the nearest other: 1 for counts, before they are scaled."""
        mode = np.take_along_axis(self.values, self.counts.argmax(axis=1)[:, None], 1)
        distances = np.abs(self.values - mode)
        return np.asarray(np.where(distances * self.counts > 0, distances, np.inf).min(axis=1))


def correlation_tail(correlations: Floats, fixed: Histogram, drawn: Histogram) -> Floats:
    """The chance of a correlation as far from 0, on either side, for each pair of variables."""
    p_values = np.empty(len(correlations))
    n_terms = fixed.values.shape[1] * drawn.values.shape[1]
    for some in slices(len(correlations), _TERMS_AT_A_TIME // n_terms):
        at = np.arange(some.start, some.stop)
        pair = fixed.take(at), drawn.take(at)
        p_values[some] = sum(_one_tail(side * correlations[some], *pair) for side in (1, -1))
    return np.minimum(p_values, 1)


def _one_tail(correlations: Floats, fixed: Histogram, drawn: Histogram) -> Floats:
    # Rounding must not put a perfect correlation beyond the greatest sum possible.
    observed = np.abs(correlations) * fixed.total * (1 - 1e-9)
    signed = np.sign(correlations)[:, None] * fixed.values
    products = drawn.values.T[:, :, None] * signed
    with np.errstate(divide="ignore"):
        log_shares = np.log(drawn.counts.T / drawn.total)[:, :, None]
    # What varies within the bins is taken as normal.
    unbinned = fixed.total * (1 - fixed.variance * drawn.variance).clip(0)

    def cumulants(at: Array, tilt: Floats) -> tuple[Floats, Floats, Floats]:
        """The cumulant generating function of the sum, and its first two derivatives."""
        own, counts, rest = products[:, at], fixed.counts[at], unbinned[at]
        exponents = log_shares[:, at] + tilt[:, None] * own
        peak = exponents.max(axis=0)
        chances = np.exp(exponents - peak)
        total = chances.sum(axis=0)
        mean = (chances * own).sum(axis=0) / total
        variance = (chances * (own - mean) ** 2).sum(axis=0) / total
        return (
            np.vecdot(counts, peak + np.log(total)) + rest * tilt**2 / 2,
            np.vecdot(counts, mean) + rest * tilt,
            np.vecdot(counts, variance) + rest + 1e-300,
        )

    tilts, rates, curvatures = np.abs(correlations), *np.zeros((2, len(observed)))
    low, high, at = np.zeros(len(tilts)), np.full(len(tilts), np.inf), np.arange(len(tilts))
    for _ in range(_MOST_STEPS):
        tilt = tilts[at]
        value, slope, curvatures[at] = cumulants(at, tilt)
        rates[at], short = tilt * observed[at] - value, observed[at] - slope
        low[at], high[at] = np.where(short > 0, (tilt, high[at]), (low[at], tilt))
        newton = np.minimum(tilt + short / np.maximum(curvatures[at], 1e-100), 3 * tilt)
        is_inside = (low[at] < newton) & (newton < high[at])
        goes_on = (short**2 > 1e-4 * curvatures[at]) & (rates[at] < _VANISHING_RATE)
        at, moved = at[goes_on], np.where(is_inside, newton, (low[at] + high[at]) / 2)[goes_on]
        tilts[at] = moved
        if not len(at):
            break
    # On a lattice, the observed sum has a chance of its own (Daniels 1987).
    span = fixed.step * drawn.step
    root = np.sqrt(2 * rates.clip(1e-12))
    standard = -np.expm1(-tilts * span) / span * np.sqrt(curvatures)
    tails = special.ndtr(-root - np.log(np.maximum(standard / root, 1e-300)) / root)
    # Chernoff's bound always holds, even at the end of the range, where the approximation fails.
    return np.asarray(np.minimum(tails, np.exp(-rates)))

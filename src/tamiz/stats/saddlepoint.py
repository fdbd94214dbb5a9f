"""The chance of a correlation between two independent variables of any shape, far into the tail.

One variable is held fixed, and the other is drawn afresh for each row from its own distribution.
The tail of the sum of their products comes from a saddlepoint approximation (Barndorff-Nielsen
1986). Histograms stand in for both variables, so its cost does not grow with the rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel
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
        n_variables, n_rows = block.shape
        sizes, sums, squares = bins = np.zeros((3, n_variables, 2 * _BINS_PER_SIDE + 1))
        if sparse.issparse(block):
            values, rows = block.data, block.indices.astype(np.int64)
            starts = row_starts = block.indptr.astype(np.int64)
        else:
            values, rows = block.ravel(), np.arange(n_rows)
            starts, row_starts = np.outer([n_rows, 0], np.arange(n_variables + 1))
        values, counts = (np.require(array, np.float64, ["C", "W"]) for array in (values, counts))
        total = float(counts.sum()) * sparse.issparse(block)
        _bin(values, counts, starts, rows, row_starts, total, bins)
        spread = np.sqrt(quotient(squares.sum(axis=1), sizes.sum(axis=1)))
        return cls(quotient(sums, sizes * spread[:, None]), sizes)

    @classmethod
    def of_indicator(cls, inside: Floats, outside: Floats) -> Self:
        odds = np.sqrt(quotient(inside, outside))
        return cls(np.c_[-odds, quotient(1.0, odds)], np.c_[outside, inside])

    def take(self, variables: Array) -> Self:
        return type(self)(self.values[variables], self.counts[variables])

    def compact(self) -> Self:
        """Without as many empty bins as all variables can spare."""
        order = np.argsort(self.counts == 0, axis=1, kind="stable")
        order = order[:, : np.count_nonzero(self.counts, axis=1).max(initial=1)]
        return type(self)(
            *(np.take_along_axis(field, order, 1) for field in (self.values, self.counts))
        )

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


@kernel(_nrt=False)
def _bin(
    values: Floats, counts: Floats, starts: Ints, rows: Ints, row_starts: Ints, total: float,
    bins: Floats,
) -> None:  # fmt: skip
    """Sum the counts, and the deviations and their squares, by variable and bin.

    The bins are narrow near the mean, where a skewed variable has most of its rows. What a
    variable's counts lack of `total` are zeros.
    """
    for variable in range(len(starts) - 1):
        first, end, shift = starts[variable], starts[variable + 1], row_starts[variable]
        stored, summed, low, high = 0.0, 0.0, np.inf, -np.inf
        for at in range(first, end):
            value, count = values[at], counts[rows[at - first + shift]]
            if value == value:
                stored, summed = stored + count, summed + count * value
                low, high = value if value < low else low, value if value > high else high
        zeros = total - stored if total - stored > 1e-9 * total else 0.0
        if zeros > 0:
            low, high = low if low < 0 else 0.0, high if high > 0 else 0.0
        mean = summed / (stored + zeros)
        for at in range(first, end + 1):
            value = (values[at] if at < end else 0.0) - mean
            count = counts[rows[at - first + shift]] if at < end else zeros
            if value == value and count > 0:
                share = value / ((low if value < 0 else high) - mean)
                step = int(_BINS_PER_SIDE * math.sqrt(share) + 0.5) if 0 < share <= 1 else 0
                place = _BINS_PER_SIDE + (-step if value < 0 else step)
                bins[0, variable, place] += count
                bins[1, variable, place] += count * value
                bins[2, variable, place] += count * value * value


def correlation_tail(correlations: Floats, fixed: Histogram, drawn: Histogram) -> Floats:
    """The chance of a correlation as far from 0, on either side, for each pair of variables."""
    p_values = np.empty(len(correlations))
    n_terms = fixed.values.shape[1] * drawn.values.shape[1]
    for some in slices(len(correlations), _TERMS_AT_A_TIME // n_terms):
        at = np.arange(some.start, some.stop)
        pair = fixed.take(at).compact(), drawn.take(at).compact()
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
        terms, counts, rest = products[:, at], fixed.counts[at], unbinned[at]
        exponents = log_shares[:, at] + tilt[:, None] * terms
        peak = exponents.max(axis=0)
        chances = np.exp(exponents - peak)
        total = chances.sum(axis=0)
        mean = (chances * terms).sum(axis=0) / total
        variance = (chances * (terms - mean) ** 2).sum(axis=0) / total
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

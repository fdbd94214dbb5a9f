"""Tests of one degree of freedom that hold where the t test does not, and their sum over a column.

A contrast sets a number, or one category against the rest, beside another. Its classical p-value
is raised to that of each check whose assumption is in doubt:

- ``SHAPE``: neither side is normal, so the tail comes from a saddlepoint approximation.
- ``VARIANCE``: the variances are unequal, so Welch's test or a sandwich variance is used.
- ``UNITS``, ``ORDER``: the rows of a unit, or neighbouring rows, are alike.

An assumption is in doubt where the contrast itself rejects it at 5%, or where more of a table's
contrasts do so than chance allows. One column seldom has the rows to show a fault that matters far
out in the tail; a fault that many columns share shows in their number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import comb
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from tamiz.stats.arithmetic import LEAST_UNEXPLAINED, quotient
from tamiz.stats.saddlepoint import Histogram, correlation_tail
from tamiz.utils.arrays import Array, Bools, Floats, Ints, as_dense

SHAPE, VARIANCE, UNITS, ORDER = range(4)
ALARM_LEVEL = 0.05
_BEYOND_CHANCE = 0.01
_LEAST_P = 1e-300
# The shapes matter if they change a tail by this share, at a z between these two.
_SHAPE_ERROR, _NEAR_Z, _FAR_Z = 0.1, 1.0, 6.0
# The best single contrast gets this share of the level, beside their sum.
_SHARE_OF_THE_BEST = 0.25


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Every field has one entry for each contrast, along its last axis.

    Attributes
    ----------
    columns : ndarray
        The column that it belongs to.
    shares : ndarray
        Its part of the column's degrees of freedom; 0 if it cannot be tested.
    overlaps : ndarray
        The mean eigenvalue, weighted by itself, of the correlations among the column's contrasts,
        where those of equal variances give 1.
    classical : ndarray
        The p-value of the t test.
    checked, alarms : ndarray
        For each check, its p-value, and whether this contrast puts its assumption in doubt.
    """

    columns: Ints
    shares: Floats
    overlaps: Floats
    classical: Floats
    checked: Floats
    alarms: Bools

    @classmethod
    def unchecked(cls, columns: Ints, shares: Floats, classical: Floats) -> "Contrasts":
        shape = (ORDER + 1, len(columns))
        overlaps = np.ones(len(columns))
        return cls(columns, shares, overlaps, classical, np.zeros(shape), np.zeros(shape, bool))


def pooled(pieces: Sequence[Contrasts], n_columns: int) -> tuple[Floats, Bools]:
    """Each column's p-value, NaN if it has no test, and whether a check has changed it."""
    if not pieces:
        return np.full(n_columns, np.nan), np.zeros(n_columns, bool)
    joined = [
        np.concatenate([getattr(piece, f.name) for piece in pieces], -1) for f in fields(Contrasts)
    ]
    found = Contrasts(*(values[..., joined[1] > 0] for values in joined))
    n_alarms = found.alarms.sum(axis=1, keepdims=True)
    is_common = special.bdtrc(n_alarms - 1, len(found.columns), ALARM_LEVEL) < _BEYOND_CHANCE
    checked = (found.checked * (found.alarms | is_common)).max(axis=0)
    each = np.maximum(found.classical, checked).clip(_LEAST_P, 1)

    def total(terms: Array) -> Floats:
        return np.asarray(np.bincount(found.columns, terms, n_columns), np.float64)

    count, freedom = total(np.ones(len(each))), total(found.shares)
    overlaps = quotient(total(found.overlaps), count).clip(1)
    squares = total(found.shares * special.ndtri(each / 2) ** 2)
    best = np.ones(n_columns)
    np.minimum.at(best, found.columns, each)
    summed = special.chdtrc(np.maximum(freedom / overlaps, 1), squares / overlaps)
    p_values = np.where(count > 1, np.minimum(summed, best * count / _SHARE_OF_THE_BEST), best)
    return np.where(count > 0, p_values, np.nan), total(checked > found.classical) > 0


def between_categories(column: int, levels: Ints, classes: Ints, counts: Floats) -> Contrasts:
    """Each level against the other levels, in each class against the other classes."""
    cells = sparse.coo_array((counts, (levels, classes))).toarray()
    cells = cells[cells.any(axis=1)][:, cells.any(axis=0)]
    total, margins = cells.sum(), (cells.sum(axis=1), cells.sum(axis=0))
    # Of two categories, one says it all.
    parts = [np.array([1.0, 0.0]) if len(sizes) == 2 else 1 - sizes / total for sizes in margins]
    shares = np.outer(parts[0], parts[1])
    at = np.nonzero(shares)
    one, two = margins[0][at[0]], margins[1][at[1]]
    correlations = (total * cells[at] - one * two) / np.sqrt(
        one * (total - one) * two * (total - two)
    )
    classical = special.chdtrc(1, total * correlations**2)
    found = Contrasts.unchecked(np.full(len(one), column), shares[at], classical)
    shapes = (Histogram.of_indicator(sizes, total - sizes) for sizes in np.sort([one, two], axis=0))
    _check_shape(found, correlations, *shapes)
    return found


def between_groups(columns: Ints, block: Any, codes: Ints, counts: Floats) -> Contrasts:
    """Each row of `block`, in each group of independent rows against all the other groups."""
    sums = _power_sums(block, sparse.csr_array((counts, codes, np.arange(len(codes) + 1))), 3)
    whole = sums.sum(axis=2, keepdims=True)
    shape, sizes, total = Histogram.of(block, counts), sums[0], whole[0]
    spread = np.sqrt(quotient(_centred(whole)[2].clip(0), total))
    inside, outside = (_Group.of(side, whole, spread, shape.bound) for side in (sums, whole - sums))

    is_pair = np.count_nonzero(sizes, axis=1)[:, None] == 2
    at = (sizes > 0) & (sizes < total) & (spread > 0) & (total > 2)
    at &= ~is_pair | (np.cumsum(sizes > 0, axis=1) == 1)
    owners, others = np.nonzero(at)[0], total - sizes
    correlations = (inside.mean * np.sqrt(quotient(sizes, others.clip(0))))[at]
    shares = np.where(is_pair, 1, quotient(others, total))[at]
    found = Contrasts.unchecked(
        columns[owners], shares, _t_test(correlations, total[owners, 0] - 2)
    )
    group = Histogram.of_indicator(sizes[at], others[at])
    _check_shape(found, correlations, shape.take(owners), group)
    _check_exact_fit(found, correlations, total[owners, 0] - 2)

    pair = [_Group(*(values[at] for values in side)) for side in (inside, outside)]
    # The variance of a yes or no follows from its mean.
    can_differ = (np.count_nonzero(shape.counts, axis=1) > 2)[owners]
    found.checked[VARIANCE] = can_differ * _welch_test(*pair)
    found.alarms[VARIANCE] = can_differ & (_variance_ratio_test(*pair) < ALARM_LEVEL)
    found.overlaps[:] = _overlap(quotient(inside.variance.clip(1), sizes), sizes)[owners]
    return found


class _Group(NamedTuple):
    """Some rows of a variable, in the standard units of all its rows."""

    size: Floats
    mean: Floats
    variance: Floats
    third_moment: Floats

    @classmethod
    def of(cls, sums: Floats, whole: Floats, spread: Floats, bounds: Floats) -> Self:
        """From the sums of powers in the group, and in all rows."""
        size, _, squares, cubes = _centred(sums)
        mean = quotient(quotient(sums[1], size) - quotient(whole[1], whole[0]), spread)
        variance = np.where(size > 1, quotient(squares.clip(0), (size - 1) * spread**2), 1)
        share = _without_effect(mean, bounds[:, None])
        third = quotient(cubes * size, ((size - 1) * (size - 2)).clip(0) * spread**3)
        return cls(size, mean, variance * share, third * share**1.5)


def _welch_test(one: _Group, two: _Group) -> Floats:
    """With Hall's (1992) correction where it is the more cautious.

    A skewed group that lacks its large values has both a low mean and a low variance. It
    hides its skewness too, so a group that seems the less skewed is moved halfway to their mean.
    """
    errors = np.array([group.variance / group.size for group in (one, two)]).clip(1e-100)
    error, sizes = errors.sum(axis=0), np.array([one.size, two.size])
    freedom = error**2 / (errors**2 / np.where(sizes > 1, sizes - 1, sizes.sum(axis=0))).sum(axis=0)
    t = (one.mean - two.mean) / np.sqrt(error)
    shapes = np.array(
        [group.third_moment / group.variance.clip(1e-4) ** 1.5 for group in (one, two)]
    )
    shared = np.average(shapes, axis=0, weights=sizes)
    shapes = np.where(shapes * np.sign(shared) < np.abs(shared), (shared + shapes) / 2, shapes)
    thirds = shapes * errors**1.5 / np.sqrt(sizes)
    return _t_tail(t**2 * _hall_factor(t, (thirds[0] - thirds[1]) / error**1.5), freedom)


def _hall_factor(t: Floats, skew: Floats) -> Floats:
    """The share of a squared t that is left in the heavy tail, given its numerator's skewness."""
    bend = (t * skew.clip(-1, 1) / 3).clip(max=0)
    return np.asarray(np.minimum(1 + bend + bend**2 / 3, 1) ** 2)


def _variance_ratio_test(one: _Group, two: _Group) -> Floats:
    freedom = np.array([one.size - 1, two.size - 1]).clip(1)
    squares = freedom * np.array([one.variance, two.variance])
    tails = special.betainc(*freedom / 2, quotient(squares[0], squares.sum(axis=0)))
    return np.asarray(2 * np.minimum(tails, 1 - tails))


def _overlap(errors: Floats, sizes: Floats) -> Floats:
    """Among the differences of the groups' means, of variances `errors`, from the mean of all.

    Their covariance is a diagonal plus a matrix of rank two, so it need not be formed.
    """
    shares = quotient(sizes, sizes.sum(axis=1, keepdims=True))
    pull = shares * errors - np.vecdot(shares**2, errors)[:, None] / 2
    scales = quotient((1 - shares) * (sizes > 0), errors - 2 * pull)
    off = 2 * np.vecdot(scales, pull**2) * scales.sum(axis=1) + 2 * np.vecdot(scales, pull) ** 2
    squares = off + np.vecdot(scales**2, errors * (errors - 4 * pull))
    return quotient(squares, np.count_nonzero(sizes, axis=1) - 1.0)


def along_line(
    columns: Ints,
    block: Any,
    target: Floats,
    counts: Floats,
    *,
    n_fitted: float | None = None,
    responds: bool = False,
    bounds: Floats | None = None,
) -> Contrasts:
    """The slope between each row of `block` and `target`, on independent rows.

    Both sides are centred here, unless they are the residuals of `n_fitted` coefficients. The
    column is the response if it `responds`, as to classes. `bounds` are the `shared_bounds`
    that the two had before they became residuals.
    """
    target = quotient(target, np.abs(target).max())
    moments = _power_sums(block, counts[:, None] * np.vander(target, 5, increasing=True), 4)
    moments = np.moveaxis(moments, 2, 1)
    total = moments[0, 0]
    if n_fitted is None:
        for _ in range(2):
            moments = _centred(moments, moments[:, 0]).swapaxes(0, 1)
    shape = Histogram.of(block, counts)
    other = Histogram.of(target[None], counts).take(np.zeros(len(total), np.int64))
    # Unequal variances give the response heavy tails. A flag or a count is better as the regressor.
    is_heavier = (shape.excess_kurtosis > other.excess_kurtosis) & np.isinf(shape.bound)
    moments = np.where(responds | is_heavier, moments.swapaxes(0, 1), moments)
    if bounds is None:
        bounds = shared_bounds(shape, other, responds)
    is_tested = (moments[2, 0] > 1e-20 * total) & (moments[0, 2] > 1e-20 * total)
    spreads = np.sqrt(quotient(np.array([moments[2, 0], moments[0, 2]]).clip(0), total))

    def mean(regressor: int, response: int) -> Floats:
        scale = total * spreads[0] ** regressor * spreads[1] ** response
        return quotient(moments[regressor, response], scale)

    slopes, freedom = mean(1, 1).clip(-1, 1), total - 1 - (1 if n_fitted is None else n_fitted)
    is_tested &= freedom > 0
    found = Contrasts.unchecked(columns, 1.0 * is_tested, _t_test(slopes, freedom))

    # A sandwich variance, over the classical one. The mean leverage gives its bias and its degrees
    # of freedom. The bias is corrected twice over, as in HC3 (MacKinnon and White 1985).
    leverage = quotient(mean(4, 0) + 1, total).clip(1e-300, 0.5)
    bias = ((1 - quotient(2, total)) / (1 - leverage)).clip(1)
    unexplained = np.maximum(1 - slopes**2, LEAST_UNEXPLAINED)
    meat = (mean(2, 2) - 2 * slopes * mean(3, 1) + slopes**2 * mean(4, 0)).clip(1e-100)
    inflation = bias * meat * _without_effect(slopes * mean(3, 0), bounds) / unexplained
    t_squared = slopes**2 * freedom / (unexplained * inflation * bias)
    # The skewness of the products is taken from their factors', which few rows show better.
    skew = mean(3, 0) * mean(0, 3) * np.sqrt(quotient(inflation.clip(1), total))
    t_squared *= _hall_factor(np.sign(slopes) * np.sqrt(t_squared.clip(0)), skew)
    found.checked[VARIANCE] = _t_tail(t_squared, np.minimum(1 / leverage - 1, freedom))
    precision = total / (mean(4, 0) - 1).clip(0.1)
    found.alarms[VARIANCE] = special.chdtrc(precision, precision * inflation) < ALARM_LEVEL
    # Residuals are not exchangeable: both sides may vary most in the same rows.
    scale = 1 if n_fitted is None else np.sqrt(inflation.clip(1))
    _check_shape(found, slopes * is_tested / scale, shape, other)
    _check_exact_fit(found, slopes, freedom)
    return found


def shared_bounds(columns: Histogram, target: Histogram, responds: bool) -> Floats:
    """The response's `Histogram.bound`, where the other side crowds at a bound too."""
    response, regressor = (columns, target) if responds else (target, columns)
    return np.where(np.isfinite(regressor.bound), response.bound, np.inf)


def sign_flip_p_values(terms: Floats) -> Floats:
    """Whether each row of independent `terms` has a mean of 0, whatever their variances.

    The t test stays on the safe side for terms that are symmetric (Efron 1969).
    """
    count = terms.shape[1]
    return _t_test(quotient(terms.sum(axis=1), np.sqrt(count * np.vecdot(terms, terms))), count - 1)


def _power_sums(block: Any, basis: Any, highest: int) -> Floats:
    """Each power of each row of `block`, times each column of `basis`, over the known values."""
    if sparse.issparse(block):
        sums = [as_dense(block.power(power) @ basis) for power in range(1, highest + 1)]
        return np.array([np.broadcast_to(basis.sum(axis=0), sums[0].shape), *sums])
    if sparse.issparse(basis) and basis.shape[1] <= 16:
        basis = basis.toarray()
    is_known = ~np.isnan(block)
    values, power = np.where(is_known, block, 0), is_known.astype(np.float64)
    sums = [power @ basis]
    for _ in range(highest):
        power *= values
        sums.append(power @ basis)
    return np.array(sums)


def _centred(moments: Floats, alone: Floats | None = None) -> Floats:
    """Sums of powers along the first axis, about the mean. If they are products with the powers
    of another variable, `alone` are those of this one."""
    alone = moments if alone is None else alone
    shift = -quotient(alone[1], alone[0])
    return np.array(
        [
            sum(comb(power, at) * shift ** (power - at) * moments[at] for at in range(power + 1))
            for power in range(len(moments))
        ]
    )


def _without_effect(shifts: Floats, bounds: Floats) -> Floats:
    """The share of a variance that would be left if a mean had not shifted away from a bound.

    The variance of counts and amounts grows with their mean. That is part of the effect, and
    taking it for noise would hide a word that occurs in one class only.
    """
    return np.asarray(1 / (1 - np.minimum(shifts / bounds, 0)))


def _check_shape(found: Contrasts, correlations: Floats, one: Histogram, two: Histogram) -> None:
    """The t test is exact if either side is normal, and else errs by the product of their flaws."""
    total = np.maximum(one.total, 1)
    z = np.minimum(np.abs(correlations) * np.sqrt(total), _FAR_Z)
    errors = np.abs(one.skewness * two.skewness) * z**3 / (6 * np.sqrt(total))
    errors += np.abs(one.excess_kurtosis * two.excess_kurtosis) * z**4 / (24 * total)
    found.alarms[SHAPE] = _is_far_from_normal(one) & _is_far_from_normal(two)
    matters = (errors > _SHAPE_ERROR) & (z > _NEAR_Z)
    # Drawing repeats an outlier that a shuffle has once, so the side with fewer is drawn.
    swaps = (one.excess_kurtosis < two.excess_kurtosis) & (two.values.shape[1] > 2)
    for at, fixed, drawn in ((matters & ~swaps, one, two), (matters & swaps, two, one)):
        fixed = fixed.take(at)
        fixed = Histogram(fixed.values, fixed.counts * (total[at] / fixed.total)[:, None])
        found.checked[SHAPE, at] = correlation_tail(correlations[at], fixed, drawn.take(at))


def _check_exact_fit(found: Contrasts, correlations: Floats, freedom: Floats) -> None:
    """A few ranks or categories can fit exactly by luck, as a coin can fall the same each time."""
    at = 1 - correlations**2 < LEAST_UNEXPLAINED
    found.checked[SHAPE, at] = np.maximum(found.checked[SHAPE, at], 0.5 ** freedom[at].clip(0))
    found.alarms[SHAPE] |= at


def _is_far_from_normal(shape: Histogram) -> Bools:
    """Jarque and Bera's test. It has no power on few rows, so two values never pass."""
    statistic = shape.total * (shape.skewness**2 / 6 + shape.excess_kurtosis**2 / 24)
    is_binary = np.count_nonzero(shape.counts, axis=1) <= 2
    return np.asarray((statistic > -2 * np.log(ALARM_LEVEL)) | is_binary)


def _t_test(correlations: Floats, freedom: Floats | float) -> Floats:
    unexplained = np.maximum(1 - correlations**2, LEAST_UNEXPLAINED)
    return _t_tail(correlations**2 * freedom / unexplained, freedom)


def _t_tail(t_squared: Floats, freedom: Floats | float) -> Floats:
    return np.asarray(2 * special.stdtr(np.maximum(freedom, 1e-3), -np.sqrt(t_squared.clip(0))))

"""How long a run of neighbouring rows must be, for the means of such runs to be independent.

A test that takes the runs as its units is the method of batch means (Schmeiser 1982).
"""

import numpy as np
from scipy import fft, optimize, special

from tamiz.utils.arrays import Bools, Floats, Ints, centred_ranks, means_by
from tamiz.utils.parallel import slices

_LEVEL = 0.05
# Runs leave out the covariance between one and the next. It may be this share of the variance.
_MOST_LEFT_OUT = 0.1
_FEWEST_STRETCHES, _STRETCHES_OF_A_TREND = 8, 12
# Successive steps between the means of a random walk's stretches correlate by 1/4 (Working 1960).
_INFLATION_BY_MEANS = 1 + 2 / 4
_CELLS_AT_ONCE = 1 << 18


def run_lengths(block: Floats, others: Floats, rises: Bools, strata: Ints, is_series: bool) -> Ints:
    """For each row of `block`, a power of two. `others` are the same series in another table.

    All are 1 unless the rows are known to be a series, or a test finds some neighbours alike.
    They may be alike in their values or in their spread. Differences between the `strata`, by
    which `block` was sorted, do not count. Nor does a step or a trend in the `others` that goes
    the way of the change to be tested, which `rises` or falls; but a burst that ends there does.
    """
    scores, lengths, wanderings = [], [], []
    for some in slices(len(block), _CELLS_AT_ONCE // block.shape[1]):
        ranks, other_ranks = centred_ranks(block[some]), centred_ranks(others[some])
        series = _with_spreads(ranks)
        series -= means_by(series, strata)[:, strata]
        needed = _needed_length(series).reshape(2, -1).max(axis=0)
        scores.append(_first_z_scores(series))
        wanderings.append(_wandering(series[: len(ranks)]))
        if not strata.any():  # else the other table may be sorted too, into strata of its own
            needed = needed.clip(_needed_length(_less_monotone_fit(other_ranks, rises[some])))
            scores.append(_first_z_scores(_with_spreads(other_ranks)))
            wanderings.append(_wandering(other_ranks))
        lengths.append(needed)
    wanders = _do_wander(np.concatenate(wanderings))
    if not (is_series or wanders or _are_correlated(np.concatenate(scores))):
        return np.ones(len(block), np.int64)
    needed = np.concatenate(lengths).clip(1)
    # A short series often hides its own memory, which the others then show.
    needed = needed.clip(np.median(needed))
    return np.asarray(2 ** np.ceil(np.log2(needed)), np.int64)


def _with_spreads(ranks: Floats) -> Floats:
    spreads = np.abs(ranks)
    return np.vstack([ranks, spreads - spreads.mean(axis=1, keepdims=True)])


def _first_z_scores(centred: Floats) -> Floats:
    """Of each series' autocorrelation at the lag 1, were its values independent."""
    return np.asarray(_autocorrelations(centred)[:, :1].ravel() * np.sqrt(centred.shape[1]))


def _less_monotone_fit(series: Floats, rises: Bools) -> Floats:
    """The residuals of each series from its isotonic regression."""
    fits = [
        optimize.isotonic_regression(values, increasing=is_rising).x
        for values, is_rising in zip(series, rises.tolist(), strict=True)
    ]
    return np.asarray(series - fits)


def _are_correlated(scores: Floats) -> bool:
    """Whether the z-scores of some autocorrelations are beyond chance: in sum, or the largest."""
    n_series, largest = np.count_nonzero(scores) or 1, scores.max(initial=0)
    of_sum = special.chdtrc(n_series, scores @ scores)
    return bool(min(of_sum, n_series * special.chdtrc(1, largest**2)) <= _LEVEL)


def _wandering(centred: Floats) -> Floats:
    """Nyblom and Mäkeläinen's (1983) statistic of each series that varies, for a level that walks.

    It shows a slow level under noise, in a series too short for its autocorrelations to do so.
    """
    squares = np.square(centred).sum(axis=1)
    varies = squares > 1e-12
    sums = np.square(centred[varies].cumsum(axis=1)).mean(axis=1)
    return np.asarray(sums / squares[varies])


def _do_wander(statistics: Floats) -> bool:
    """By their sum, as a gamma variable. By chance, each has the mean 1/6 and variance 1/45."""
    shape, scale = len(statistics) * 45 / 36, 6 / 45
    return bool(len(statistics) and special.gammaincc(shape, statistics.sum() / scale) <= _LEVEL)


def prediction_p_value(values: Floats, others: Floats, length: int, are_codes: bool) -> float:
    """Whether `others` lie within Student's prediction interval from the stretches of `values`.

    That shows a gross change where the runs of this `length` are too few for any test of ranks. A
    stretch is measured by its interquartile mean, or by its share of codes that no other has.
    """
    values, others = values[~np.isnan(values)], others[~np.isnan(others)]
    if len(values) < _FEWEST_STRETCHES or not len(others):
        return 1.0
    size = min(len(others), len(values) // _FEWEST_STRETCHES)
    stretches, of_others = _stretches(values, size), _stretches(others, size)
    if are_codes:
        is_first = np.diff(np.sort(stretches), prepend=-1) > 0
        n_holding = np.bincount(np.sort(stretches)[is_first].astype(np.int64))
        usual = (n_holding[stretches.astype(np.int64)] == 1).mean(axis=1)
        observed, deviation = np.isin(others, values, invert=True).mean(), 0.5
    else:
        usual, observed = _interquartile_means(stretches), _interquartile_means(of_others).mean()
        deviation = 2 * values.std()
    # Ties may make all stretches agree. `deviation` bounds the measure's for independent rows.
    spread = max(usual.std(ddof=1), deviation / np.sqrt(size))
    n_runs, n_other_runs = (max(len(rows) // max(length, size), 1) for rows in (values, others))
    error, distance = spread * np.sqrt(1 / n_runs + 1 / n_other_runs), abs(observed - usual.mean())
    return float(2 * special.stdtr(n_runs + 1, -distance / error)) if error else 1.0


def trend_p_value(values: Floats, others: Floats) -> float:
    """Whether a steady trend has carried `others` beyond the stretches of `values`.

    A trend makes the runs as long as the table, so no test of those can show it. This is Student's
    test that the steps from one stretch to the next have the mean 0, as they have even in a random
    walk. Of positive values it also tests the logarithms, whose steps are steady under growth.
    """
    tables = [rows[~np.isnan(rows)] for rows in (values, others)]
    size = sum(map(len, tables)) // _STRETCHES_OF_A_TREND
    if not (0 < size <= len(tables[0]) and len(tables[1])):
        return 1.0
    levels = [_interquartile_means(_stretches(rows, size)) for rows in tables]
    if levels[0].min() <= np.median(tables[1]) <= levels[0].max():
        return 1.0
    scales = [levels, list(map(np.log, levels))] if np.concatenate(levels).min() > 0 else [levels]
    steps = np.array([np.concatenate(list(map(np.diff, scale))) for scale in scales])
    errors = steps.std(axis=1, ddof=1) * np.sqrt(_INFLATION_BY_MEANS / steps.shape[1])
    statistic = (np.abs(steps.mean(axis=1)) / errors.clip(1e-300)).max()
    return min(2 * len(scales) * float(special.stdtr(steps.shape[1] - 1, -statistic)), 1.0)


def _stretches(values: Floats, size: int) -> Floats:
    return values[: len(values) // size * size].reshape(-1, size)


def _interquartile_means(block: Floats) -> Floats:
    count = block.shape[1]
    return np.asarray(np.sort(block)[:, count // 4 : count - count // 4].mean(axis=1))


def _autocorrelations(centred: Floats) -> Floats:
    """From the lag 1 on; 0 for a series that is constant, to rounding.

    The first is corrected for its bias in a short series, ``-(1 + 3 r) / n`` (Kendall 1954).
    """
    count = centred.shape[1]
    length = fft.next_fast_len(2 * count, real=True)
    sums = fft.irfft(np.abs(fft.rfft(centred, length)) ** 2, length)[:, :count]
    varies = sums[:, :1] > 1e-12
    correlations = sums[:, 1:] / np.where(varies, sums[:, :1], np.inf)
    correlations[:, :1] += varies * (1 + 3 * correlations[:, :1].clip(0)) / count
    return np.asarray(correlations)


def _needed_length(centred: Floats) -> Floats:
    """Runs of length ``m`` leave out ``2 sum(k r_k) / m`` of the variance ``1 + 2 sum(r_k)``.

    The sums stop where two successive correlations add up to nothing, as in Geyer (1992).
    """
    correlations = _autocorrelations(centred)
    pairs = correlations + np.pad(correlations[:, 1:], ((0, 0), (0, 1)))
    positive = correlations.clip(0) * np.logical_and.accumulate(pairs > 0, axis=1)
    left_out = 2 * positive @ np.arange(1, positive.shape[1] + 1)
    return np.asarray(left_out / (1 + 2 * positive.sum(axis=1)) / _MOST_LEFT_OUT)

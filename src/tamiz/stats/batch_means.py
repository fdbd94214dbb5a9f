"""How long a run of neighbouring rows must be, for the means of such runs to be independent.

A test that takes the runs as its units is the method of batch means (Schmeiser 1982).
"""

import numpy as np
from scipy import fft, special

from tamiz.utils.arrays import Floats, Ints, centred_ranks, means_by
from tamiz.utils.parallel import slices

_LEVEL = 0.05
# Runs leave out the covariance between one and the next. It may be this share of the variance.
_MOST_LEFT_OUT = 0.1
_FEWEST_STRETCHES = 8
_CELLS_AT_ONCE = 1 << 18


def run_lengths(block: Floats, strata: Ints, is_series: bool) -> Ints:
    """For each row of `block`, a power of two.

    All are 1 unless the rows are known to be a series, or a test finds some neighbours alike.
    They may be alike in their values or in their spread. Differences between the
    `strata`, by which the rows were sorted, do not count.
    """
    count = block.shape[1]
    firsts, lengths, wanderings = [], [], []
    for some in slices(len(block), _CELLS_AT_ONCE // count):
        ranks = centred_ranks(block[some])
        series = np.vstack([ranks, np.abs(ranks)])
        series -= means_by(series, strata)[:, strata]
        correlations = _autocorrelations(series)
        wanderings.append(_wandering(series[: len(ranks)]))
        firsts.append(correlations[:, :1].ravel())
        lengths.append(_needed_length(correlations).reshape(2, -1).max(axis=0))
    wanders = _do_wander(np.concatenate(wanderings))
    if not (is_series or wanders or _are_correlated(np.concatenate(firsts), count)):
        return np.ones(len(block), np.int64)
    needed = np.concatenate(lengths).clip(1)
    # A short series often hides its own memory, which the others then show.
    needed = needed.clip(np.median(needed))
    return np.asarray(2 ** np.ceil(np.log2(needed)), np.int64)


def _are_correlated(correlations: Floats, count: int) -> bool:
    """Whether the autocorrelations of some series are beyond chance: in sum, or the largest."""
    squares, n_series = count * correlations.clip(0) ** 2, np.count_nonzero(correlations) or 1
    of_sum = special.chdtrc(n_series, count * correlations @ correlations)
    return bool(min(of_sum, n_series * special.chdtrc(1, squares.max(initial=0))) <= _LEVEL)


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
    stretches, of_others = (
        rows[: len(rows) // size * size].reshape(-1, size) for rows in (values, others)
    )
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


def _interquartile_means(block: Floats) -> Floats:
    count = block.shape[1]
    return np.asarray(np.sort(block)[:, count // 4 : count - count // 4].mean(axis=1))


def _autocorrelations(centred: Floats) -> Floats:
    """From the lag 1 on; 0 for a series that is constant, to rounding."""
    count = centred.shape[1]
    length = fft.next_fast_len(2 * count, real=True)
    sums = fft.irfft(np.abs(fft.rfft(centred, length)) ** 2, length)[:, :count]
    return np.asarray(sums[:, 1:] / np.where(sums[:, :1] > 1e-12, sums[:, :1], np.inf))


def _needed_length(correlations: Floats) -> Floats:
    """Runs of length ``m`` leave out ``2 sum(k r_k) / m`` of the variance ``1 + 2 sum(r_k)``.

    The sums stop where two successive correlations add up to nothing, as in Geyer (1992).
    """
    pairs = correlations + np.pad(correlations[:, 1:], ((0, 0), (0, 1)))
    positive = correlations.clip(0) * np.logical_and.accumulate(pairs > 0, axis=1)
    left_out = 2 * positive @ np.arange(1, positive.shape[1] + 1)
    return np.asarray(left_out / (1 + 2 * positive.sum(axis=1)) / _MOST_LEFT_OUT)

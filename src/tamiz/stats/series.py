"""Take out of a series what its past predicts, so that its rows can be tested one by one."""

import numpy as np
from scipy import linalg

from tamiz.utils.arrays import Floats, Ints

_MOST_LAGS, _ROWS_PER_LAG = 14, 12
_MOST_OWN_LAGS, _ROWS_PER_OWN_LAG = 4, 20  # where each of many series has a filter of its own


def autoregression(series: Floats, places: Ints) -> Floats:
    """The weights of the last few values that predict the next best, their number chosen by AIC.

    `places` counts each row's predecessors in its own unit, where units follow one another.
    """
    most = min(_MOST_LAGS, len(series) // _ROWS_PER_LAG, int(np.median(places)))
    rows = np.flatnonzero(places >= most)
    if most == 0:
        return np.empty(0)
    lagged = series[rows[:, None] - np.r_[1 : most + 1, 0]]
    lagged -= lagged.mean(axis=0)
    gram = lagged.T @ lagged
    if not gram[-1, -1] > 0:
        return np.empty(0)
    # The ridge is for a series that its past gives exactly, such as a straight line.
    root = linalg.cholesky(gram + 1e-10 * gram.max() * np.eye(most + 1))
    unexplained = np.cumsum(root[::-1, -1] ** 2)[::-1]
    order = int(np.argmin(len(rows) * np.log(unexplained) + 2 * np.arange(most + 1)))
    return np.asarray(np.linalg.solve(root[:order, :order], root[:order, -1]))


def serial_errors(series: Floats, covariates: Floats, places: Ints) -> Floats:
    """A series less its fit to some others, by a step of Cochrane and Orcutt's (1949) method.

    A fit to the levels would let a few walks explain another by chance, and hide its memory.
    """
    if not len(covariates):
        return series
    filtered = innovations(np.vstack([series, covariates]), autoregression(series, places), places)
    filtered -= filtered.mean(axis=1, keepdims=True)
    slopes = linalg.lstsq(filtered[1:].T, filtered[0], cond=1e-9, lapack_driver="gelsy")[0]
    errors = series - slopes @ covariates
    return np.asarray(errors - errors.mean())


def innovations(block: Floats, weights: Floats, places: Ints) -> Floats:
    """Each row of `block` less the weighted sum of its last values, where it has that many."""
    filtered = block.copy()
    for lag, weight in enumerate(weights, 1):
        filtered[:, lag:] -= weight * block[:, :-lag]
    return filtered[:, places >= len(weights)]


def interpolated(block: Floats) -> Floats:
    """With a straight line through the missing values of each row that has a known one."""
    block, steps = block.copy(), np.arange(block.shape[1])
    is_known = ~np.isnan(block)
    for at in np.flatnonzero(is_known.any(axis=1) & ~is_known.all(axis=1)):
        block[at] = np.interp(steps, steps[is_known[at]], block[at, is_known[at]])
    return block


def whitened(block: Floats, places: Ints) -> tuple[Floats, Ints]:
    """What its own last few values do not predict of each row of `block`; and the positions that
    have so many. Two unrelated random walks are correlated, and their steps are not."""
    n_lags = int(np.clip(places.max() // _ROWS_PER_OWN_LAG, 1, _MOST_OWN_LAGS))
    later = np.flatnonzero(places >= n_lags)
    lagged = np.stack([block.take(later - lag, axis=1) for lag in range(n_lags + 1)], 1)
    lagged -= lagged.mean(axis=2, keepdims=True)
    moments = lagged @ lagged.transpose(0, 2, 1)
    slopes = np.linalg.pinv(moments[:, 1:, 1:], hermitian=True) @ moments[:, 1:, :1]
    return lagged[:, 0] - (slopes * lagged[:, 1:]).sum(axis=1), later

"""Sums of products of a fold's centred columns, without a full matrix where that would be large."""

import numpy as np

from tamiz.criteria.wrappers.fast import EncodedFold
from tamiz.data.table import ALL
from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel

_MOST_WHOLE_COLUMNS = 400
_MOST_WHOLE_FOLDS = 20


@kernel(fastmath={"reassoc"})
def centre(values: Floats, rows: Ints, bounds: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's deviations from its mean in each group, and those means.

    Group ``g`` is ``rows[bounds[g]:bounds[g + 1]]``; deviations and `weights` are in the order of
    `rows`. The means are measured from the column's first value, so a large offset costs no
    digits. A column that is constant in a group deviates by exactly zero.
    """
    deviations = np.empty((len(values), len(rows)))
    means = np.empty((len(bounds) - 1, len(values)))
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        members, shares = rows[start:stop], weights[start:stop]
        total = 0.0
        for share in shares:
            total += share
        for column in range(len(values)):
            source, part = values[column], deviations[column, start:stop]
            first = source[members[0]]
            for i in range(len(part)):
                part[i] = source[np.uint64(members[i])] - first
            mean = 0.0
            for i in range(len(part)):
                mean += shares[i] * part[i]
            mean /= total
            for i in range(len(part)):
                part[i] -= mean
            means[group, column] = _mean_from(source[0], first, mean)
    return deviations, means


@kernel(fastmath=False)
def _mean_from(origin: float, first: float, mean_from_first: float) -> float:
    """Compiled apart, as the order of these sums matters."""
    return (first - origin) + mean_from_first


def centre_all(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`centre` with all rows in one group."""
    n_rows = len(weights)
    deviations, means = centre(values, np.arange(n_rows), np.array([0, n_rows]), weights)
    return deviations, means[0]


def from_mean(fold: EncodedFold, means: Floats, columns: Ints | slice = ALL) -> Floats:
    """Some columns of the test rows, measured from means that `centre` gave."""
    test = fold.test[columns] - fold.train[columns, :1]
    test -= means[columns, None]
    return test


class Scatter:
    """The matrix ``deviations @ deviations.T + ridge * I``, read in parts.

    Attributes
    ----------
    blocks : ndarray
        The square block of each column's own encoded columns, flat, from ``block_starts[column]``.
    """

    def __init__(self, deviations: Floats, fold: EncodedFold, ridge: float = 0.0) -> None:
        self.deviations = deviations
        self._ridge = ridge
        n_encoded, n_rows = deviations.shape
        # The whole matrix pays where it is small and its fold is one of few, so likely to be kept.
        few_folds = fold.test.shape[1] * _MOST_WHOLE_FOLDS >= fold.train.shape[1]
        is_whole = few_folds and n_encoded <= min(n_rows, _MOST_WHOLE_COLUMNS)
        self._whole = deviations @ deviations.T if is_whole else None

        self.diagonal: Floats = np.vecdot(deviations, deviations) + ridge
        widths = np.diff(fold.starts)
        self.block_starts = np.cumsum(widths**2) - widths**2
        self.blocks = np.empty(widths @ widths)
        self.blocks[self.block_starts] = self.diagonal[fold.starts[:-1]]
        for column in np.flatnonzero(widths > 1):
            block = self.among(np.arange(fold.starts[column], fold.starts[column + 1])).ravel()
            self.blocks[self.block_starts[column] :][: len(block)] = block

    def among(self, columns: Ints) -> Floats:
        square: Floats
        if self._whole is not None:
            square = self._whole[columns].take(columns, axis=1)
        else:
            rows = self.deviations[columns]
            square = rows @ rows.T
        square.flat[:: len(columns) + 1] += self._ridge
        return square

    def between(self, many: Ints, few: Ints) -> Floats:
        """The part for two sets of encoded columns that have none in common."""
        part: Floats
        if self._whole is not None:
            part = self._whole[many].take(few, axis=1)
        elif (high := many.max() + 1) - (low := many.min()) <= 2 * len(many):
            # Multiplying a few needless rows is cheaper than copying the rest.
            part = (self.deviations[low:high] @ self.deviations[few].T)[many - low]
        else:
            part = self.deviations[many] @ self.deviations[few].T
        return part

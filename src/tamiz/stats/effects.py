"""The direction and size of each column's link with the target, with an interval."""

from typing import NamedTuple

import numpy as np
from scipy import fft, sparse, special

from tamiz.data.table import Table
from tamiz.stats.arithmetic import quotient
from tamiz.stats.column_tests import association_p_values, column_pieces, targets_and_covariates
from tamiz.stats.projection import residuals, squares, with_intercept
from tamiz.stats.related_rows import Innovations, Piece
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import Context

_MISSES = 0.05
_NEARLY_ONE = 1 - 1e-15


class Effects(NamedTuple):
    """Each field has one entry for each column; NaN or -1 where there is none.

    Attributes
    ----------
    correlation : ndarray
        Signed, and partial where there are covariates. A category counts as its indicator. In a
        series it is between what the target's past does not predict of the two sides.
    low, high : ndarray
        A 95% interval.
    level, label : ndarray
        The code of the column's level, and of the class, that it is for: the pair with the
        strongest correlation. The interval allows for that choice.
    """

    correlation: Floats
    low: Floats
    high: Floats
    level: Ints
    label: Ints


def measure_effects(table: Table, context: Context, *, ranks: bool = False) -> Effects:
    """With `ranks`, the numbers on either side are replaced by their ranks."""
    table = table.for_tests()
    targets, covariates = targets_and_covariates(table, ranks)
    labels = np.arange(len(targets)) + max(table.target.n_classes - len(targets), 0)
    sides = [_Correlations(table, target, covariates) for target in targets]
    numbers, codes = np.full((3, table.n_columns), np.nan), np.full((2, table.n_columns), -1)

    def fill(piece: Piece) -> None:
        columns = np.unique(piece.columns)
        found = np.stack([side.of(piece.values) for side in sides], axis=2)
        found = found.reshape(3, len(columns), -1)
        # Of two opposite correlations, the positive one is easier to read.
        best = np.nan_to_num(np.abs(found[0]) + 1e-12 * found[0]).argmax(axis=1)
        correlation, error, freedom = found[:, np.arange(len(columns)), best]
        reach = error * -special.stdtrit(freedom, _MISSES / 2 / found.shape[2])
        centre = np.arctanh(correlation.clip(-_NEARLY_ONE, _NEARLY_ONE))
        numbers[:, columns] = correlation, np.tanh(centre - reach), np.tanh(centre + reach)
        rows, classes = np.divmod(best, len(sides))
        levels = table.high[columns] if piece.levels is None else piece.levels[rows]
        codes[0, columns] = np.where(table.nominal[columns], levels, -1)
        codes[1, columns] = labels[classes] if table.target.response_labels else -1

    context.map(lambda make: fill(make()), column_pieces(table, ranks))
    correlation, low, high = numbers[0], numbers[1], numbers[2]
    # The test knows skewed and sparse tails better than Fisher's transformation does.
    may_be_zero = association_p_values(table, context, ranks=ranks) > _MISSES
    low = np.where(may_be_zero, np.minimum(low, 0), low)
    high = np.where(may_be_zero, np.maximum(high, 0), high)
    codes[:, np.isnan(correlation)] = -1
    return Effects(correlation, low, high, codes[0], codes[1])


class _Correlations:
    """With one target, given the covariates."""

    def __init__(self, table: Table, target: Floats, covariates: Floats) -> None:
        rows = table.rows
        self._target, self._weights, self._counts = target, table.row_weights, rows.counts
        self._basis = with_intercept(covariates, self._weights)
        self._series = self._members = None
        if 1 < rows.n_units < rows.count:
            self._members = sparse.csr_array(
                (np.ones(rows.count), (np.arange(rows.count), rows.units))
            )
        elif rows.time is not None:
            self._series = Innovations(rows, target, covariates)
            self._weights, self._counts = self._series.weights, self._series.counts

    def of(self, block: Floats) -> Floats:
        """For each row: the correlation, the error of its Fisher's z, and that error's freedom."""
        weights, is_known = self._weights, ~np.isnan(block)
        if self._series is None:
            target = (
                self._target[None] if is_known.all() else np.where(is_known, self._target, np.nan)
            )
            x, y = (residuals(side, self._basis, weights) for side in (block, target))
            size = is_known @ self._counts
        else:
            x, y = self._series.left(block), self._series.target[None]
            size = np.minimum(is_known.sum(axis=1), len(weights))
        x, y = (quotient(side, np.sqrt(squares(side, weights))[:, None]) for side in (x, y))
        correlation = ((x * y) @ weights).clip(-1, 1)
        # The variance of a correlation, whatever the distribution, from each row's influence on it.
        influence = weights * (x * y - correlation[:, None] * (x**2 + y**2) / 2)
        if self._members is None:
            variance = np.square(influence) @ (1 / self._counts)
        else:
            variance = np.square(influence @ self._members).sum(axis=1)
        freedom = size - 1.0 - len(self._basis)
        if self._members is not None:
            freedom = np.minimum(freedom, np.count_nonzero(is_known @ self._members, axis=1) - 2)
        freedom = freedom.clip(1)
        variance *= (1 + 2 / freedom) ** 2 / np.maximum(1 - correlation**2, 1e-12) ** 2
        if self._series is not None:  # Bartlett's formula, for the dependence that is left
            spectra = (np.square(fft.dct(side * np.sqrt(weights), norm="ortho")) for side in (x, y))
            variance = np.maximum(variance, np.vecdot(*spectra))
        error = np.sqrt(np.maximum(variance, 1 / np.maximum(size - 2 - len(self._basis), 1)))
        varies = x.any(axis=1) & y.any(axis=1)
        return np.array([np.where(varies, correlation, np.nan), error, freedom])

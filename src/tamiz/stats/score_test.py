"""The test that two residual terms are uncorrelated, for any kind of rows.

The statistic is their sum of products over its standard deviation. The variance is the larger of
two estimates. That of a shuffle is too small where a rare value meets a rare class, or rows are
related. The sandwich, from the products' squares, is too small where a rare value happens not to
meet the class. Their maximum holds the level far into the tail, where many tests need it.

Shah and Peters (2020). The hardness of conditional independence testing and the generalised
covariance measure. Annals of Statistics 48(3).
"""

import math

import numpy as np
from scipy import special

from tamiz.data.rows import Rows
from tamiz.stats.projection import orthonormal, squares
from tamiz.stats.series import whitened
from tamiz.utils.arrays import Array, Floats, Ints

_LEAST_UNFITTED = 1e-4


class ScoreTest:
    """Related rows are summed before they are squared: a group's, or a stretch of a series.

    Attributes
    ----------
    n_rows : float
        How many observed rows there are, counting frequencies.
    n_units : float
        How many independent sums there are. No statistic exceeds its root.
    are_independent : bool
    by_time : ndarray or None
        The rows in time order, if they are a series; a panel's, unit by unit.
    places : ndarray
        In that order, how many rows of its unit precede each.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.n_rows = float(rows.counts.sum())
        self.n_units = min(
            (len(np.unique(blocks)) for blocks in rows.partitions), default=self.n_rows
        )
        self.are_independent = rows.are_independent
        order, self.places = rows.sequence
        self.by_time = order if rows.time is not None and rows.n_units == rows.count else None

    @property
    def assumption(self) -> str:
        """What the test takes the rows to be, for a guarantee."""
        if self.by_time is not None:
            return "the series forgets its past once each value's last few are allowed for"
        return f"the {'rows' if self.are_independent else 'groups'} are independent"

    def whitened(self, terms: Array) -> Array:
        """In a series, what each term's past does not predict; else the terms as given."""
        if self.by_time is None:
            return terms
        steps, later = whitened(terms[:, self.by_time].astype(np.float64), self.places)
        by_row = np.zeros_like(terms)
        by_row[:, self.by_time[later]] = steps
        return by_row

    def whitened_basis(self, basis: Floats) -> Floats:
        """An orthonormal basis for what `whitened` makes of the terms in a basis, nearly."""
        if self.by_time is None:
            return basis
        earlier = np.empty_like(basis)
        earlier[:, self.by_time] = basis[:, np.r_[self.by_time[0], self.by_time[:-1]]]
        return orthonormal(np.concatenate([basis, earlier]))

    def restored(self, left: Floats, fitted: Floats) -> Floats:
        """The residuals of a fit on orthonormal terms, at the size of the errors that it hides.

        A fit bends towards the heaviest rows and groups, which matter most to a sandwich. So each
        gets its residuals from a fit without it (Bell and McCaffrey 2002). Plain rows, whose errors
        are of one size, need only half of that step.
        """
        if self.are_independent:
            unfitted = np.maximum(1 - squares(fitted.T) / self._rows.counts, _LEAST_UNFITTED)
            return np.asarray(left / (np.sqrt(unfitted) if self._rows.are_simple else unfitted))
        restored = left.copy()
        blocks = self._rows.partitions[0]
        for rows in np.split(np.argsort(blocks, kind="stable"), np.bincount(blocks).cumsum()[:-1]):
            axes, sizes, _ = np.linalg.svd(fitted[:, rows].T, full_matrices=False)
            gains = 1 / np.maximum(1 - sizes**2, _LEAST_UNFITTED) - 1
            restored[rows] += axes @ (gains * (left[rows] @ axes))
        return restored

    def z_scores(
        self, first: Array, second: Array, n_fitted: int | Ints, restored: Floats | None = None
    ) -> Floats:
        """For each pair of `whitened` terms, from which `n_fitted` others were regressed out.

        `second` may be a single term, for all of `first`. If it has been `restored`, the sandwich
        uses that.
        """
        products, left = first * second, np.maximum(1 - n_fitted / self.n_rows, 1e-9)
        sums = products.sum(axis=1, dtype=np.float64)
        shuffled = squares(first).astype(np.float64) * squares(second) / self.n_rows / left
        if restored is not None:
            products, left = first * restored, 1
        sandwich = self._rows.variances_of_sums(products)
        variances = np.maximum(shuffled, sandwich / left)
        return np.asarray(sums / np.sqrt(np.where(variances > 0, variances, np.inf)))


def log_p_values(z_scores: Floats) -> Floats:
    """The logarithms of two-sided p-values, which still rank where the p-values would be 0."""
    return np.asarray(special.log_ndtr(-np.abs(z_scores)) + math.log(2))


def log_chi_squared_tail(statistics: Floats, df: Array) -> Floats:
    """Likewise for sums of squared z-scores; in the far tail by Wilson and Hilferty's cube root."""
    df = np.maximum(df, 1)
    tails = special.chdtrc(df, statistics)
    far = (np.cbrt(statistics / df) - 1 + 2 / (9 * df)) * np.sqrt(9 * df / 2)
    return np.where(tails > 0, np.log(np.where(tails > 0, tails, 1)), special.log_ndtr(-far))


def too_few_units(test: ScoreTest, level: float) -> list[str]:
    """A warning if not even a perfect predictor could pass a `ScoreTest` at this level."""
    if special.chdtrc(1, max(test.n_units - 1, 0)) <= level:
        return []
    what = "rows" if test.are_independent else "independent groups or stretches of rows"
    return [f"{test.n_units:,.0f} {what} are too few for most tests at this level."]

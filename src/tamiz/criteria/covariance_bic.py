"""BIC and the extended BIC: how many rows count, the penalty, and the least-squares objective."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betainc, gammaln

from tamiz.criteria.covariance_matrices import Design, Scatters
from tamiz.criteria.covariance_objective import Quadratic
from tamiz.data.rows import Rows
from tamiz.data.standardise import standardise
from tamiz.data.table import Table, survey
from tamiz.engine.objective import QuadraticForm
from tamiz.stats.series import autoregression, innovations
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.parallel import Context, slices

# An exact fit leaves only rounding noise, whose logarithm must not choose among subsets.
_LEAST_UNEXPLAINED = 1e-12
_FEWEST_ROWS = 3.0
_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Penalty:
    """``q ln n + 2 gamma ln C(p, d)``, for `q` coefficients in `d` of `p` candidate columns.

    `d` leaves out the covariates, which are in every subset. It counts up to ``p / 2`` only: past
    that the binomial coefficient falls, and would reward a subset for taking more columns.
    """

    n: float
    gamma: float
    n_candidates: int
    n_covariates: int

    @classmethod
    def of(cls, table: Table, n: float, gamma: float | None) -> Self:
        """For a table whose rows count as `n`. With no `gamma`, the table's shape decides it."""
        n, n_candidates = max(n, min(_FEWEST_ROWS, table.rows.effective_size)), _candidates(table)
        gamma = automatic_gamma(n, n_candidates) if gamma is None else gamma
        return cls(n, gamma, n_candidates, int(table.is_covariate.sum()))

    def __call__(self, n_columns: Ints | int, n_coefficients: Ints | int) -> Floats:
        return np.asarray(n_coefficients * math.log(self.n) + self.for_choosing(n_columns))

    def for_choosing(self, n_columns: Ints | int) -> Floats:
        """The extended BIC's own part."""
        p = self.n_candidates
        d = np.minimum(np.maximum(n_columns - self.n_covariates, 0), p // 2)
        return np.asarray(2 * self.gamma * (gammaln(p + 1) - gammaln(p - d + 1) - gammaln(d + 1)))

    @property
    def notes(self) -> list[str]:
        note = (
            f"With {self.n_candidates:,} columns for {self.n:,.0f} rows, the score is the extended "
            f"BIC (gamma {self.gamma:.2g}), which also charges for the choice among the columns."
        )
        return [note] if self.gamma else []


def automatic_gamma(n: float, p: int) -> float:
    """0 while plain BIC would keep at most one of `p` columns of noise, and 1 from two on.

    A column stays if it shrinks the RSS by the factor ``n ** (-1 / n)``. For noise, beside all the
    other columns, that factor has a beta distribution.
    """
    if n <= p + 1:
        return 1.0
    expected = p * betainc((n - p - 1) / 2, 1 / 2, n ** (-1 / n))
    return float(np.clip(expected - 1, 0, 1))


def _candidates(table: Table) -> int:
    """The user's columns that vary, covariates aside, also where the view is a shortlist."""
    if table.n_columns == table.matrix.shape[1]:
        return int((~table.constant & ~table.is_covariate).sum())
    low, high, has_missing = survey(table.matrix)
    varies = (low < high) | (has_missing & ~np.isnan(low))
    if table.covariates is not None:
        varies[table.covariates.positions] = False
    return int(varies.sum())


def prewhitened(design: Design, y: Floats, rows: Rows) -> tuple[Design, Floats, Rows, float]:
    """A series less what the target's past predicts of each row (Cochrane and Orcutt 1949).

    Any two trends are correlated, and their changes are not. `y` is standardised, as is all that
    is returned. The last value is the share of the target's standard deviation that is left.
    """
    order, places = rows.sequence
    slopes = autoregression(y[order], places)
    rows, target = (
        rows.take(order[places >= len(slopes)]),
        innovations(y[None, order], slopes, places),
    )
    values = np.empty((len(design.values), rows.count))
    for some in slices(len(values), _CELLS_AT_ONCE // len(y)):
        values[some] = innovations(design.values[some, order], slopes, places)
    weights = rows.row_weights
    blank, left = standardise(values, weights).scales == 0, standardise(target, weights).scales[0]
    return replace(design, values=values, blank=blank), target[0], rows, float(left) or 1.0


class Penalised(Quadratic):
    """BIC by least squares, from R2 as the value. `log_variance` is the target's."""

    def __init__(
        self,
        design: Design,
        terms: Scatters,
        penalty: Penalty,
        log_variance: float,
        context: Context,
    ) -> None:
        super().__init__(design, terms, np.ones(1), np.zeros(1), context)
        self.penalty = penalty
        self.empty_score = -penalty.n * log_variance - math.log(penalty.n)
        self.notes = [*self.notes, *penalty.notes]

    def _scores(self, values: Array | float, n_columns: int, n_coefficients: Ints | int) -> Floats:
        fit = -self.penalty.n * np.log(np.maximum(1 - values, _LEAST_UNEXPLAINED))
        return np.asarray(self.empty_score + fit - self.penalty(n_columns, n_coefficients))

    def quadratic_form(self) -> QuadraticForm | None:
        form, n = super().quadratic_form(), self.penalty.n
        by_size = self.penalty.for_choosing(np.arange(len(self.starts)))
        return form and replace(
            form,
            inflation=n ** (1 / n),
            size_penalties=by_size / n if self.penalty.gamma else None,
            to_merit=lambda score, size: -math.exp((self.empty_score - score - by_size[size]) / n),
        )

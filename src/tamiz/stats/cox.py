"""Cox's score test of each column, and its hazard ratio. Both allow for the covariates."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.data.targets.cox_fit import CoxScores, fit_cox, inverse_of
from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.stats.association import Association, dense_numbers, midranks
from tamiz.stats.covariates import covariate_terms
from tamiz.stats.projection import with_intercept
from tamiz.stats.terms import indicators
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import Context, slices

_NEGLIGIBLE = 1e-9
_MOST_LEVELS = 200
_Z = float(special.ndtri(0.975))


def _loss_and_covariates(table: Table, ranks: bool) -> tuple[CoxLoss, Floats]:
    weights, covariates = table.row_weights, covariate_terms(table, True)
    covariates = midranks(covariates, weights) if ranks else covariates
    loss = table.target.loss(weights)
    assert isinstance(loss, CoxLoss)
    return loss, with_intercept(covariates, weights)[1:] * np.sqrt(weights.sum())


def score_association(table: Table, context: Context, ranks: bool) -> Association:
    """The score test, which for a category is the log-rank test. A missing number takes the mean.

    Of a statistic `s` on `n` rows, `explained` is ``s / (s + n)``.
    """
    table = table.for_tests()
    loss, covariates = _loss_and_covariates(table, ranks)
    sets = CoxScores(loss, fit_cox(covariates, loss)[0] @ covariates, corrects_ties=True)
    inverse = inverse_of(sets.information(covariates, covariates))
    statistics, freedom = np.zeros((2, table.n_columns))
    least = _NEGLIGIBLE * loss.n_events.sum()

    def numbers(columns: Ints) -> None:
        terms = np.array(dense_numbers(table, columns, ranks), np.float64)
        standardise(terms, loss.weights)
        shared = sets.information(terms, covariates)
        variances = sets.variances(terms) - np.vecdot(shared @ inverse, shared)
        freedom[columns] = variances > least
        statistics[columns] = np.square(sets.score(terms)) / np.maximum(variances, least)

    def levels(column: int) -> None:
        terms = indicators(table.block([column])[0], _MOST_LEVELS)[0]
        standardise(terms, loss.weights)
        shared = sets.information(terms, covariates)
        spreads, axes = np.linalg.eigh(sets.information(terms, terms) - shared @ inverse @ shared.T)
        is_real = spreads > least
        freedom[column] = is_real.sum()
        statistics[column] = np.square(sets.score(terms) @ axes[:, is_real]) @ (
            1 / spreads[is_real]
        )

    varies = table.low < table.high
    columns = np.flatnonzero(varies & (table.n_levels <= 2))
    context.map(numbers, [columns[at] for at in slices(len(columns), table.block_width)])
    context.map(levels, np.flatnonzero(varies & (table.n_levels > 2)).tolist())
    return _ScoreTests.of(statistics * (freedom > 0), freedom, float(loss.weights.sum()))


class _ScoreTests(Association):
    @classmethod
    def of(cls, statistics: Floats, freedom: Floats, n_rows: float) -> Association:
        ones = np.ones(len(freedom))
        return cls(statistics / (statistics + n_rows), n_rows * ones, freedom, ones, ones < 0)

    @property
    def _statistics(self) -> Floats:
        return np.asarray(self.n_rows * self.explained / (1 - self.explained))

    def f_statistics(self) -> Floats:
        return np.asarray(self._statistics / np.maximum(self.column_df, 1))

    def p_values(self) -> Floats:
        return np.asarray(special.chdtrc(np.maximum(self.column_df, 1), self._statistics))


class HazardRatio(NamedTuple):
    """For one unit more of a number, or for a level against the rest; and a 95% interval."""

    ratio: float
    low: float
    high: float


def hazard_ratios(table: Table, levels: Ints) -> list[HazardRatio | None]:
    """By column, from a fit on the rows where it is known. None where the ratio is infinite.

    `levels` are the codes that the nominal columns' ratios are for. With related rows or sampling
    weights the interval is the sandwich's.
    """
    table = table.for_tests()
    (whole, covariates), rows = _loss_and_covariates(table, False), table.rows
    found: list[HazardRatio | None] = []
    for column, level in enumerate(levels.tolist()):
        values = table.block([column])[0]
        known = np.flatnonzero(~np.isnan(values))
        values = values[known] == level if table.nominal[column] else values[known]
        loss, terms = whole.take(known), np.vstack([values, covariates[:, known]])
        scale = standardise(terms, loss.weights).scales[0] if loss.events.any() else 0
        coefficients, has_settled = fit_cox(terms, loss) if scale else (terms[:, 0], False)
        if not has_settled:
            found.append(None)
            continue
        sets = CoxScores(loss, coefficients @ terms)
        inverse = inverse_of(sets.information(terms, terms))[0]
        variance = inverse[0]
        if rows.n_units < rows.count or rows.are_sampled:
            influences = inverse @ sets.influences(terms) * loss.weights
            variance = np.square(np.bincount(rows.units[known], influences)).sum()
        logs = (coefficients[0] + _Z * np.sqrt(variance) * np.array([0, -1, 1])) / scale
        found.append(HazardRatio(*np.exp(logs.clip(-700, 700)).tolist()) if variance > 0 else None)
    return found

"""Test whether each column adds to a regression on all the others, where the rows are many.

A unit's test correlates what the other columns leave of it with what they leave of the target.
That is valid if either the target or the unit is linear in the other columns. For classes on
independent rows, the regression is one Newton step from a relaxed logistic lasso, which cannot
diverge.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from tamiz.data.table import Table
from tamiz.methods.knockoffs.weighted_tests import Hints, WeightedTests
from tamiz.models.lasso_path import Lasso, linearised, logistic_lasso
from tamiz.stats.projection import orthonormal, residuals, squares, unit_length
from tamiz.stats.responses import least_squares_responses
from tamiz.stats.score_test import ScoreTest
from tamiz.stats.series import autoregression, innovations, serial_errors
from tamiz.stats.shapes import TWIN
from tamiz.stats.terms import Terms
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import Context, slices

_RIDGE = 1e-12
# In standard deviations of a noise term's slope.
_LOGISTIC_PENALTY, _HINT_PENALTY, _COVARIATE_PENALTY = 2.0, 1.5, 0.01
_RELAXED_SHARE, _RELAXATIONS = 0.2, 2
# The binomial variances of the rows, summed, that a logistic test needs for each term.
_INFORMATION_PER_TERM = 0.75
_MULTINOMIAL_CYCLES = 3
_CELLS_PER_TILE = 1 << 16


class Problem(NamedTuple):
    """Least squares of `response` on `values` and an orthonormal `basis`, already weighted.

    One that `is_doubtful` stands for a logistic fit that nearly separates the classes.
    """

    values: Floats
    basis: Floats
    response: Floats
    is_doubtful: bool = False


def regression_tests(
    table: Table, terms: Terms, basis: Floats, test: ScoreTest, context: Context
) -> WeightedTests:
    """With more than two classes, each is tested against the rest.

    Near separation a few rows carry a logistic fit, and its tests pass too much noise. Then a unit
    must also pass the test by least squares, which weighs all rows.
    """

    unweighted = cache(partial(_Regression, terms.values, basis, terms, context))

    def tested(problem: Problem, with_hints: bool = table.rows.are_simple) -> WeightedTests:
        if test.by_time is not None:
            problem = _filtered(problem, test.by_time, test.places)
        if problem.values is terms.values:
            regression = unweighted()
        else:
            regression = _Regression(problem.values, problem.basis, terms, context)
        fit = regression.fit(problem.response)
        hints = regression.hints(fit, test.n_rows) if with_hints else None
        shares = regression.own_share * regression.is_testable
        return WeightedTests.of(
            terms, regression.z_scores(fit, test), shares, hints, test.are_independent
        )

    responses = least_squares_responses(table, terms.values, basis)
    linear = (Problem(*each.weighed(terms.values, basis), each.values) for each in responses)
    if not is_logistic(table):
        return WeightedTests.either(list(map(tested, linear)))
    found = [
        tested(plain).no_lower_than(tested(logistic, with_hints=False))
        if logistic.is_doubtful
        else tested(logistic)
        for plain, logistic in zip(
            linear, _logistic(terms, basis, table.target.responses, table, context), strict=True
        )
    ]
    return WeightedTests.either(found)


def is_logistic(table: Table) -> bool:
    """On related rows a logistic fit follows the flukes of groups, and its weights would too."""
    return table.target.is_classification and table.rows.are_independent


def _logistic(
    terms: Terms, basis: Floats, targets: Floats, table: Table, context: Context
) -> Iterator[Problem]:
    """By class, the least squares that approximates the log loss near a logistic lasso.

    The lasso is multinomial for more than two classes, and fitted one class at a time. Its terms
    are then fitted again with a slight penalty (Meinshausen 2007). One step from a shrunken fit
    leaves a curve unexplained, which is credited to noise that the lasso took in.
    """
    weights, roots = table.row_weights, np.sqrt(table.row_weights)
    predictors = np.concatenate([basis, unit_length(residuals(terms.values, basis))]) / roots
    shares, widths = targets @ weights / weights.sum(), [len(basis), len(terms.owners)]
    noise = np.sqrt(shares * (1 - shares) * weights.sum() / table.rows.effective_size)
    penalties = np.outer(noise, np.repeat([_COVARIATE_PENALTY, _LOGISTIC_PENALTY], widths))
    are_several = len(targets) > 1
    intercepts = np.log(shares) if are_several else special.logit(shares)
    fitted = np.outer(intercepts, np.pad(basis @ roots, (0, widths[1])))

    odds = np.exp(fitted @ predictors)

    def offsets(at: int) -> Floats | float:
        return -np.log(odds[:at].sum(axis=0) + odds[at + 1 :].sum(axis=0)) if are_several else 0.0

    def fit(used: Ints | slice, penalties: Floats) -> None:
        for at in list(range(len(targets))) * (_MULTINOMIAL_CYCLES if are_several else 1):
            fitted[at, used] = logistic_lasso(
                predictors[used], targets[at], weights, penalties[at, used],
                offsets=offsets(at), start=fitted[at, used], poll=context.poll,
            )  # fmt: skip
            odds[at] = np.exp((fitted[at] @ predictors).clip(-300, 300))

    fit(slice(None), penalties)
    is_used = np.asarray(fitted.any(axis=0))
    is_used[: len(basis)] = True
    for _ in range(_RELAXATIONS):
        # The better the fit, the less a noise term's slope varies, and the penalty follows that.
        chances = special.expit(
            [slopes @ predictors + offsets(at) for at, slopes in enumerate(fitted)]
        )
        left = (chances * (1 - chances)) @ weights / weights.sum() / (shares * (1 - shares))
        fit(np.flatnonzero(is_used), _RELAXED_SHARE * np.sqrt(left)[:, None] * penalties)
    for at, target in enumerate(targets):
        factors, response = linearised(fitted[at] @ predictors, offsets(at), target, weights)
        covariates, values = np.split(predictors * factors, [len(basis)])
        if are_several:
            # The effect tested is against the other classes, so it includes their mean effect.
            others = np.delete(shares, at) @ np.delete(fitted, at, axis=0) / (1 - shares[at])
            response -= factors * (others @ predictors)
        information = factors @ factors * table.rows.effective_size / weights.sum()
        is_doubtful = information < _INFORMATION_PER_TERM * len(predictors)
        yield Problem(values, orthonormal(covariates), response, is_doubtful)


def _filtered(problem: Problem, by_time: Ints, places: Ints) -> Problem:
    """The same slopes, on rows whose errors do not follow each other (Cochrane and Orcutt 1949)."""
    stacked = np.concatenate([problem.values, problem.basis, problem.response[None]])[:, by_time]
    memory = autoregression(serial_errors(stacked[-1], stacked[:-1], places), places)
    filtered, n_terms = np.zeros_like(stacked), len(problem.values)
    filtered[:, by_time[places >= len(memory)]] = innovations(stacked, memory, places)
    return Problem(filtered[:n_terms], orthonormal(filtered[n_terms:-1]), filtered[-1])


class _Fit(NamedTuple):
    """Of a response at length 1: its coordinates in the terms' span, its slope on each row of
    `_Regression.alone`, and its residuals."""

    coordinates: Floats
    slopes: Floats
    left: Floats


class _Regression:
    """Least squares on all terms, for any response.

    Attributes
    ----------
    alone : ndarray
        For each unit, orthonormal terms for what the other units leave of it.
    is_testable : ndarray
        By term, whether it is tested. If nothing is left of it, its row of `alone` is zeros.
    own_share : ndarray
        By term, the share of it that all other terms leave.
    """

    def __init__(self, values: Floats, basis: Floats, terms: Terms, context: Context) -> None:
        values = unit_length(residuals(values, basis))
        self.terms, self._basis, self._context = terms, basis, context
        context.poll()
        self._gram = values @ values.T
        context.poll()
        variances, axes = linalg.eigh(self._gram, driver="evd", check_finite=False)
        inverse = (axes / (np.maximum(variances, 0) + _RIDGE)) @ axes.T
        spans = variances > _RIDGE
        self._axes, self._lengths = axes[:, spans], np.sqrt(variances[spans])
        self.own_share, self._n_fitted = 1 / np.diag(inverse), len(self._basis) + int(spans.sum())
        context.poll()
        self._span = (self._axes / self._lengths).T @ values
        self.alone = (self._axes * self._lengths / (variances[spans] + _RIDGE)) @ self._span
        self._unshrunk = variances[spans] / (variances[spans] + _RIDGE)
        for unit in map(self.terms.of, np.flatnonzero(self.terms.widths > 1).tolist()):
            self.alone[unit] = _orthonormal_duals(self.alone[unit], inverse[unit, unit])
        single = terms.widths[terms.owners] == 1
        self.alone *= np.where(single, np.sqrt(self.own_share), 1)[:, None]
        # The ridge shortens a row only if the other terms span its term.
        self.is_testable = squares(self.alone) > 0.9
        self.alone[~self.is_testable] = 0
        self._merge_scales(np.flatnonzero(terms.kinds == TWIN))

    def fit(self, response: Floats) -> _Fit:
        response = unit_length(residuals(response[None], self._basis))[0]
        coordinates = self._span @ response
        left = response - (coordinates * self._unshrunk) @ self._span
        return _Fit(coordinates, self.alone @ response, left)

    def _merge_scales(self, twins: Ints) -> None:
        """Test a column that has two scales by their mean, which spends one degree of freedom."""
        twins = twins[self.is_testable[twins] & self.is_testable[twins - 1]]
        first, second = self.alone[twins - 1], self.alone[twins]
        self.alone[twins - 1], self.alone[twins] = (
            (first + second) / 2**0.5,
            (first - second) / 2**0.5,
        )
        self.is_testable[twins] = False

    def z_scores(self, fit: _Fit, test: ScoreTest) -> Floats:
        """By term, against the residuals of a regression without its unit."""
        terms, explained = self.terms, fit.slopes[:, None] * self.alone
        if len(terms) > len(terms.widths):
            explained = terms.total(explained)[terms.owners]
        restored = test.restored(fit.left, np.concatenate([self._basis, self._span]))

        def score(some: slice) -> Floats:
            rest, whole_rest = fit.left + explained[some], restored + explained[some]
            z_scores = test.z_scores(self.alone[some], rest, self._n_fitted - 1, whole_rest)
            return np.where(squares(rest) > 1e-14, z_scores, 0)

        tiles = slices(len(self.alone), _CELLS_PER_TILE // len(fit.left))
        return np.asarray(np.concatenate(self._context.map(score, tiles)) * self.is_testable)

    def hints(self, fit: _Fit, n_rows: float) -> Hints | None:
        """From a lasso on the other terms, for each term. None if the fit is perfect."""
        noise = math.sqrt(fit.left @ fit.left / max(n_rows - self._n_fitted, 1))
        if noise < 1e-7:
            return None
        # In the basis of the terms' span the lasso is the same, on as few rows as there are terms.
        root = np.ascontiguousarray(self._axes * self._lengths)
        lasso = Lasso(root, fit.coordinates, poll=self._context.poll)
        lasso.solve(_HINT_PENALTY * noise)
        slopes, active = root @ lasso.residuals, np.flatnonzero(lasso.coefficients)
        unexplained = squares(residuals(root, orthonormal(root[active])))
        for at in active[self.terms.widths[self.terms.owners[active]] == 1].tolist():
            other = lasso.without(slice(at, at + 1))
            slopes[at] = root[at] @ other.residuals
            unexplained[at] = self._unexplained(at, np.flatnonzero(other.coefficients))
        share = self.own_share
        shared_slopes = (slopes - np.sqrt(share) * fit.slopes) / noise
        return Hints(shared_slopes, np.maximum(unexplained - share, 0), share)

    def _unexplained(self, term: int, others: Ints) -> float:
        gram = self._gram[np.ix_(others, others)] + 1e-9 * np.eye(len(others))
        products = self._gram[term, others]
        return float(1 - products @ np.linalg.solve(gram, products))


def _orthonormal_duals(dual: Floats, inverse: Floats) -> Floats:
    """A unit's rows of `alone`: if all are testable, those nearest to its own terms.

    Then a rare level keeps a row of its own, in which the test's variance sees that it is rare.
    """
    sizes, axes = np.linalg.eigh(inverse)
    rows = (axes / np.sqrt(np.maximum(sizes, 1e-3))).T @ dual
    return np.asarray(axes @ rows if (squares(rows) > 0.9).all() else rows)

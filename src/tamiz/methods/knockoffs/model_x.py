"""Model-X knockoffs for a table with many columns for its rows.

Each column is modelled as a few common factors, plus a regression on the columns most correlated
with it, plus a residual. Knockoffs are drawn one after the other (Candès et al. 2018, algorithm 1)
by shuffling that residual, which keeps the shape of a skewed column or a category. No matrix of
columns by columns is ever held.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special
from sklearn.utils.extmath import randomized_svd

from tamiz.methods.knockoffs.kernels import draw_knockoffs, regress_on_neighbours
from tamiz.methods.knockoffs.weighted_tests import Hints, WeightedTests
from tamiz.models.lasso_path import Lasso
from tamiz.stats.projection import orthonormal, residuals, squares, unit_length
from tamiz.stats.responses import Response
from tamiz.stats.score_test import ScoreTest
from tamiz.stats.terms import Terms
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context, slices, slices_by_cost

_MOST_FACTORS, _MOST_NEIGHBOURS = 20, 12
_ROWS_PER_FACTOR, _ROWS_PER_NEIGHBOUR = 10, 10
_ABOVE_NOISE = 1.5
_CHANCE_NEIGHBOURS = 0.2
_CELLS_PER_TILE, _CELLS_PER_POLL = 1 << 22, 1 << 17
_ROWS_PER_CHANCE_ENTRY, _MOST_CHANCE_ENTRIES = 10, 50
# Roughly, of what a term shares with its neighbours. It bears on power only, not on the level.
_LEFT_BY_LASSO = 0.5


class KnockoffModel:
    """How each unit's terms depend on the others, given an orthonormal `basis` of covariates.

    It takes over the memory of `terms`.
    """

    def __init__(self, terms: Terms, basis: Floats, roots: Floats, context: Context) -> None:
        self.terms, self._basis, self._roots, self._context = terms, basis, roots, context
        tiles = slices(len(terms.owners), _CELLS_PER_POLL // len(roots))
        for some in tiles:
            terms.values[some] = unit_length(residuals(terms.values[some], basis))
        self._shared = orthonormal(np.concatenate([basis, _factors(terms.values)]))
        self._specific = np.empty_like(terms.values)
        for some in tiles:
            self._specific[some] = residuals(terms.values[some], self._shared)
        self._neighbours = _find_neighbours(
            replace(terms, values=self._specific), len(self._shared), context
        )
        self._pieces = slices(len(self._neighbours), _CELLS_PER_POLL // len(roots))

    def draw(self, random: np.random.Generator) -> Floats:
        """The terms, followed by a knockoff of each."""
        values, starts = self.terms.values, self.terms.starts
        both, n_shared = np.empty((2, *values.shape)), len(self._shared)
        basis = np.pad(self._shared, ((0, 2 * self._neighbours.shape[1] + 1), (0, 0)))
        for some in self._pieces:
            self._context.poll()
            rows = np.tile(np.arange(values.shape[1]), (some.stop - some.start, 1))
            draw_knockoffs(
                self._specific, starts[some.start :], self._neighbours[some],
                random.permuted(rows, axis=1, out=rows), self._roots, basis, n_shared, both[1],
            )  # fmt: skip
        both[0] = values
        both[1] -= self._specific
        both[1] += values
        return both.reshape(-1, values.shape[1])

    def contrasts(self, targets: list[Response], random: np.random.Generator) -> Floats:
        """By unit, the size of its lasso coefficients less that of its knockoff's, in one draw."""
        both = self.draw(random)
        # In a fixed order, a term would win every tie with a knockoff that equals it.
        priority, sizes = random.permutation(len(both)), np.zeros(len(both))
        for target in targets:
            sizes += self._lasso(both, target, priority).coefficients ** 2
        real, fake = (np.sqrt(self.terms.total(half)) for half in sizes.reshape(2, -1))
        return np.asarray(real - fake)

    def tests(self, targets: list[Response], test: ScoreTest) -> WeightedTests:
        """Each unit's residual against that of a lasso without it (Liu et al. 2022)."""
        terms, left = self.terms, self._specific.copy()
        basis = np.empty((self._neighbours.shape[1] + 1, left.shape[1]))
        for some in self._pieces:
            self._context.poll()
            starts = terms.starts[some.start :]
            regress_on_neighbours(self._specific, starts, self._neighbours[some], basis, left)
        own_share = squares(left)
        own_share[own_share < 1e-12] = 0
        left[own_share == 0] = 0
        n_fitted = len(self._shared) + (self._neighbours >= 0).sum(axis=1)[terms.owners]
        z_scores, slopes = np.empty((2, len(left)))

        def score(target: Response, rest: Floats, some: slice) -> None:
            rest = rest if target.factors is None else rest * target.factors
            z_scores[some] = test.z_scores(left[some], rest[None], n_fitted[some])
            noise = math.sqrt(rest @ rest / test.n_rows) or 1
            slopes[some] = (terms.values[some] @ rest - left[some] @ rest) / noise

        def score_without(target: Response, lasso: Lasso, unit: int) -> None:
            score(target, lasso.without(terms.of(unit)).residuals, terms.of(unit))

        found = []
        for target in targets:
            lasso = self._lasso(terms.values, target)
            tiles = slices(len(left), _CELLS_PER_POLL // left.shape[1])
            self._context.map(partial(score, target, lasso.residuals), tiles)
            active = np.unique(terms.owners[lasso.coefficients != 0]).tolist()
            self._context.map(partial(score_without, target, lasso), active)
            hints = Hints(slopes, _LEFT_BY_LASSO * (1 - own_share), own_share)
            found.append(WeightedTests.of(terms, z_scores, own_share, hints, pooled=False))
        return WeightedTests.either(found)

    def _lasso(self, predictors: Floats, target: Response, priority: Ints | None = None) -> Lasso:
        """The penalty lets in about one noise term for every ten rows, up to fifty."""
        n_terms, n_rows = predictors.shape
        by_chance = min(n_rows / _ROWS_PER_CHANCE_ENTRY, _MOST_CHANCE_ENTRIES)
        z_score = -special.ndtri(min(by_chance / n_terms, 0.2) / 2)
        lasso = Lasso(
            *target.regression(predictors, self._basis), priority=priority, poll=self._context.poll
        )
        lasso.solve_scaled(z_score / math.sqrt(n_rows), most_active=n_rows / 2)
        return lasso


def _factors(terms: Floats) -> Floats:
    """The principal components that stand clear of those of noise (Marchenko and Pastur)."""
    n_terms, n_rows = terms.shape
    if not (most := min(_MOST_FACTORS, n_rows // _ROWS_PER_FACTOR, n_terms // _ROWS_PER_FACTOR)):
        return terms[:0]
    _, sizes, factors = randomized_svd(terms, most, n_iter=3, random_state=0)
    variances = sizes**2
    noise = np.maximum(1 - (np.cumsum(variances) - variances) / n_terms, 1e-6)
    stands_clear = variances > _ABOVE_NOISE * noise * (1 + math.sqrt(n_terms / n_rows)) ** 2
    return np.asarray(factors[np.logical_and.accumulate(stands_clear)])


def _find_neighbours(terms: Terms, n_fitted: int, context: Context) -> Ints:
    """By unit, the terms of other units that are most correlated with it, if beyond chance."""
    values = unit_length(terms.values.astype(np.float32))
    n_terms, n_rows = values.shape
    count = min(max(n_rows // _ROWS_PER_NEIGHBOUR, 1), _MOST_NEIGHBOURS, n_terms)
    df = max(n_rows - n_fitted - 1, 1)
    least = math.sqrt(special.betainccinv(0.5, df / 2, _CHANCE_NEIGHBOURS / n_terms))

    def search(units: slice) -> Ints:
        starts = terms.starts[units.start : units.stop + 1]
        sizes = values[starts[0] : starts[-1]] @ values.T
        rows, others = np.divmod(np.flatnonzero(np.abs(sizes, out=sizes) > least), n_terms)
        found = np.full((units.stop - units.start, count), -1)
        ends = np.searchsorted(rows, starts - starts[0])
        for place in range(len(found)):
            span = slice(ends[place], ends[place + 1])
            near = others[span][np.argsort(-sizes[rows[span], others[span]], kind="stable")]
            near = near[terms.owners[near] != units.start + place]
            best = list(dict.fromkeys(near[: count * terms.widths[units.start + place]].tolist()))
            found[place, : len(best[:count])] = best[:count]
        return found

    tiles = slices_by_cost(terms.widths, max(_CELLS_PER_TILE // n_terms, 1))
    return np.concatenate(context.map(search, tiles))


def e_values(contrasts: Floats, rate: float) -> Floats:
    """By unit, an e-value from one draw: those of the null units add up to their number at most.

    The threshold is that of knockoff+ at `rate`, or the first that no knockoff passes (Ren and
    Barber 2024).
    """
    sizes = np.unique(np.abs(contrasts[contrasts != 0]))
    ordered = np.sort(contrasts)
    n_real = len(ordered) - np.searchsorted(ordered, sizes)
    n_fake = np.searchsorted(ordered, -sizes, side="right")
    stops = np.flatnonzero((1 + n_fake <= rate * n_real) | (n_fake == 0))
    if not len(stops):
        return np.zeros(len(contrasts))
    return np.asarray(len(contrasts) * (contrasts >= sizes[stops[0]]) / (1 + n_fake[stops[0]]))


def e_discoveries(values: Floats, rate: float) -> Bools:
    """Benjamini and Hochberg's procedure for e-values (Wang and Ramdas 2022)."""
    ordered = np.sort(values)[::-1]
    passes = ordered * np.arange(1, len(values) + 1) * rate >= len(values) * (1 - 1e-12)
    return np.asarray(values >= ordered[passes].min(initial=np.inf))

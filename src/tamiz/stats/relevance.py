"""Test each column for any tie to the target: alone, beside other columns, or through products.

A column is irrelevant if it is independent of the target and of the relevant columns. Any term
made from it is then uncorrelated with any *probe* made from those. So each test here is of one
term against one probe, and a column's p-value is Bonferroni's over all of its tests. The shares
of the level are fixed beforehand. Later probes are made from confirmed columns only, so that until
a false one is confirmed, no irrelevant column has had a part in them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product

import numpy as np

from tamiz.data.preprocessing import MOST_LEVELS
from tamiz.data.rows import Rows
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.column_tests import association_p_values, slope_p_values
from tamiz.stats.covariates import covariate_basis
from tamiz.stats.projection import orthonormal, residuals, squares, unit_length
from tamiz.stats.responses import responses_given
from tamiz.stats.score_test import ScoreTest, log_chi_squared_tail, log_p_values
from tamiz.stats.shapes import BEND, CORE, LEVEL, PRESENCE, TWIST, Shaped, rank_polynomials
from tamiz.stats.terms import Terms, gathered, regressors, require_terms, term_blocks
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.parallel import Context, slices

# The shares of a column's level. The two that are used twice are those given confirmed columns.
_TREND, _ALONE, _BESIDE, _WITH_CONFIRMED = 0.25, 0.2, 0.1, 0.075
_IN_PAIRS, _IN_WHOLE_PAIRS, _IN_PRODUCTS = 0.1, 0.05, {3: 0.03, 4: 0.01, 5: 0.01}
_TERM_SHARES = {CORE: 0.7, BEND: 0.2, TWIST: 0.1, PRESENCE: 0.25, LEVEL: 0.25}

# Products of two numbers: a few tenths of a second, and a few seconds.
_SMALL_SCAN, _LARGE_SCAN = 1e10, 1.5e11
_CELLS_PER_TILE, _MOST_TERMS_PER_TILE, _FEWEST_TERMS_PER_TILE = 1 << 21, 1024, 8
_ROWS_PER_FITTED_TERM, _MOST_FITTED_TERMS = 8, 150
_MOST_FITTED_CELLS, _FEWEST_FITTED_TERMS = 1 << 23, 16  # so many rows have power to spare
_MOST_DENSE_CELLS, _FEWEST_SCREENED = 1 << 26, 100
_MOST_MULTIPLIED = 8
_MOST_PRODUCT_CELLS = 2e7
_PROMISING, _MOST_POOLED_PRODUCTS, _ROWS_PER_POOLED_PRODUCT = math.log(1e-3), 64, 10
_MOST_WHOLE_PAIRS = 200
_UNCORRELATED = 3.0


@dataclass(frozen=True, eq=False)
class Probes:
    """Products of some terms and a target term, which are made a few at a time.

    Attributes
    ----------
    factors : ndarray
        By probe, the terms in its product: one column for each factor.
    targets : ndarray
    shares : ndarray
        By probe, its share of the level. They add up to at most 1.
    """

    factors: Ints
    targets: Array
    shares: Floats


class RelevanceTests:
    """The tests of one table. Each lowers `log_p_values`, so they may be cut short at any time.

    Attributes
    ----------
    log_p_values : ndarray
        By column, the natural logarithm of its p-value over the tests so far. It may exceed 0.
    n_paired : int
        How many columns were tried in every pair.
    """

    def __init__(self, table: Table, alpha: float, context: Context, n_columns: int) -> None:
        """The `table` may be a part of `n_columns`, whose every test counts against the level."""
        self.table, self.context, self.test = table, context, ScoreTest(table.rows)
        self._n_columns, self._log_level = n_columns, math.log(alpha / n_columns)
        self._roots = np.sqrt(table.row_weights)
        self._basis = covariate_basis(table, context)
        self.terms, self._shares, self._spreads = _column_terms(table, self._basis, context)
        self._is_leading = self._shares >= self.terms.highest(self._shares)[self.terms.owners]
        self.log_p_values = np.full(table.n_columns, np.inf)
        self.n_paired = table.n_columns
        self._products: list[Ints] = []
        precisions = table.target.working_responses(self._basis[:0], table.row_weights)[1]
        self._has_precisions = precisions is not None

    @property
    def is_confirmed(self) -> Bools:
        return self.log_p_values <= self._log_level

    def test_alone(self) -> None:
        """Each term against each term of the target, and a category's levels all together."""
        targets, shares = self._targets(self._basis, with_spread=True)
        z_scores = self._z_scores(np.arange(len(self._shares)), targets, self._basis)
        by_term = (log_p_values(z_scores) - np.log(shares)).min(axis=1) - np.log(self._shares)
        by_column = -self.terms.highest(-by_term)
        if self.test.are_independent:
            pooled, applies = self._pooled(z_scores)
            by_column = np.where(applies, np.minimum(by_column, pooled) + math.log(2), by_column)
        self.log_p_values = by_column - math.log(_ALONE)
        trends = self._trend_p_values()
        self.log_p_values = np.minimum(
            self.log_p_values, np.log(np.maximum(trends, 1e-300) / _TREND)
        )

    def test_given_confirmed(self) -> None:
        """Against what the confirmed columns leave unexplained, and its products with them."""
        if not self.is_confirmed.any() or self.is_confirmed.all():
            return
        fitted, confirmed = self._fitted(), self._confirmed_terms()
        tested, (targets, shares) = self._open_terms(), self._targets(fitted)
        z_scores = self._z_scores(tested, targets, fitted)
        self._record(tested, (log_p_values(z_scores) - np.log(shares)).min(axis=1), _BESIDE)

        targets = self._both_targets(fitted)
        most = max(int(_SMALL_SCAN / (len(tested) * targets.size)), _MOST_MULTIPLIED)
        leading = confirmed[self._is_leading[confirmed]][:_MOST_MULTIPLIED]
        singles, doubles = confirmed[:most, None], self._sets(leading, 2)
        for factors, share in ((singles, 0.75), (doubles, 0.25)):
            if len(factors):
                probes = Probes(factors, targets, self._shares_of(factors))
                self._scan(tested, probes, share * _WITH_CONFIRMED)

    def test_pairs(self) -> None:
        """Each term times each other term: all terms if that is quick, or else the leading ones."""
        if self.is_confirmed.all():
            return
        targets = self._both_targets(self._fitted())
        terms = np.arange(len(self._shares))
        if len(terms) ** 2 * targets.size > _SMALL_SCAN:
            terms = terms[self._is_leading]
        shares = self._shares / self._shares[terms].sum() * self.table.n_columns / self._n_columns
        if len(terms) > (most := max(int(math.sqrt(_LARGE_SCAN / targets.size)), 2)):
            terms = np.sort(self._strongest_first(terms)[:most])
            self.n_paired = len(np.unique(self.terms.owners[terms]))
        probes = Probes(terms[:, None], targets, shares[terms])
        tested = np.intersect1d(terms, self._open_terms())
        log_p, partners = self._scan(tested, probes, _IN_PAIRS)
        if self.test.are_independent:
            # Any pair would be valid to try. Most are spared, for the time that it takes.
            is_promising = log_p + np.log(probes.shares[partners] / len(targets)) < _PROMISING
            best = np.flatnonzero(is_promising)[np.argsort(log_p[is_promising])[:_MOST_WHOLE_PAIRS]]
            pairs = self.terms.owners[[tested[best], terms[partners[best]]]].T
            pairs = np.unique(pairs, axis=0)
            found = self.context.map(partial(self._test_whole_pair, targets), pairs)
            np.minimum.at(self.log_p_values, pairs[:, 0], found)

    def test_products(self) -> None:
        """Products of three to five leading terms, as far as there are few enough."""
        terms = np.flatnonzero(self._is_leading)
        for count, share in _IN_PRODUCTS.items():
            cells = math.comb(len(terms), count - 1) * self.table.n_rows
            cells *= max(self.table.target.n_classes - 1, 1)
            if (
                self.is_confirmed.all()
                or not count <= self.table.n_columns == self._n_columns
                or cells > _MOST_PRODUCT_CELLS / (count - 2)
            ):
                return
            factors, fitted = self._sets(terms, count - 1), self._fitted()
            targets = self._both_targets(fitted) if count == 3 else self._targets(fitted)[0]
            probes = Probes(factors, targets, self._shares_of(factors))
            self._scan(np.intersect1d(terms, self._open_terms()), probes, share)

    def _test_whole_pair(self, targets: Array, pair: Ints) -> float:
        """All products of two columns' terms together, as a chessboard needs."""
        one, other = (np.arange(*self.terms.starts[at : at + 2]) for at in pair)
        room = min(self.test.n_rows / _ROWS_PER_POOLED_PRODUCT, _MOST_POOLED_PRODUCTS)
        if not 1 < len(one) * len(other) <= room:
            return math.inf
        factors = np.array(list(product(one, other)))
        products = orthonormal(residuals(self._product(factors) * self._roots, self._basis))
        z_scores = np.array(
            [self.test.z_scores(products, target[None], len(self._basis)) for target in targets]
        )
        log_p = log_chi_squared_tail(squares(z_scores), np.array(len(products))).min()
        n_tests = len(targets) * (self._n_columns - 1)
        return float(log_p + math.log(n_tests / _IN_WHOLE_PAIRS))

    def _record(self, tested: Ints, log_p: Floats, share: float) -> None:
        weighted = log_p - np.log(share * self._shares[tested])
        np.minimum.at(self.log_p_values, self.terms.owners[tested], weighted)

    def _open_terms(self) -> Ints:
        return np.flatnonzero(~self.is_confirmed[self.terms.owners])

    def _strongest_first(self, terms: Ints) -> Ints:
        return terms[np.argsort(self.log_p_values[self.terms.owners[terms]], kind="stable")]

    def _confirmed_terms(self) -> Ints:
        return self._strongest_first(np.flatnonzero(self.is_confirmed[self.terms.owners]))

    def _sets(self, terms: Ints, count: int) -> Ints:
        """Every set of so many terms of different columns."""
        sets = np.array(list(combinations(np.sort(terms).tolist(), count)), np.int64).reshape(
            -1, count
        )
        return np.asarray(sets[np.diff(self.terms.owners[sets]).all(axis=1)])

    def _shares_of(self, factors: Ints) -> Floats:
        shares = self._shares[factors].prod(axis=1)
        return np.asarray(shares / shares.sum())

    def _fitted(self) -> Floats:
        """A basis of the covariates and the strongest confirmed columns, with their products."""
        n_rows = self.test.n_units if self.test.by_time is None else self.test.n_rows
        affordable = max(_MOST_FITTED_CELLS // self.table.n_rows, _FEWEST_FITTED_TERMS)
        room = min(int(n_rows // _ROWS_PER_FITTED_TERM), _MOST_FITTED_TERMS, affordable)
        confirmed = self._confirmed_terms()
        if not len(confirmed) or not room:
            return self._basis
        columns = np.array(list(dict.fromkeys(self.terms.owners[confirmed].tolist()))[:room])
        products = [
            factors
            for factors in self._products
            if self.is_confirmed[self.terms.owners[factors]].all()
        ]
        most_levels = min(affordable // 2, MOST_LEVELS)
        straight = regressors(self.table.select(columns), self.context, most_levels=most_levels)
        parts = [
            *straight.values * self._roots,
            *(self._product(factors[None])[0] * self._roots for factors in products[:room]),
            *self.terms.values[confirmed[:room]],
        ]
        return orthonormal(np.array([*self._basis, *parts[:room]]))

    def _targets(
        self, fitted: Floats, with_spread: bool = False, table: Table | None = None
    ) -> tuple[Array, Floats]:
        """What `fitted` leaves of the target, and the shares of those terms. Numbers are ranked."""
        table = table or self.table
        target, responses = table.target, responses_given(table, fitted / self._roots).copy()
        standardise(responses, table.row_weights)
        targets = residuals(responses * self._roots, fitted)
        shares = np.full(len(targets), 1 / len(targets))
        if target.is_plain and not target.is_classification:
            n_degrees = 2 if with_spread else 1
            ranked = rank_polynomials(targets / self._roots, self.table.rows)[0][:n_degrees]
            targets, shares = (
                residuals(ranked * self._roots, fitted),
                np.array([0.8, 0.2] if with_spread else [1]),
            )
        return unit_length(targets).astype(np.float32), shares

    def _both_targets(self, fitted: Floats) -> Array:
        """What `fitted` leaves of the target shows a weak product; all of it, a redundant one.

        But all of it would show a product with whatever sets the rows' precisions.
        """
        is_one = fitted is self._basis or self._has_precisions
        bases = [fitted] if is_one else [self._basis, fitted]
        return np.concatenate([self._targets(basis)[0] for basis in bases])

    def _tiles(self, count: int) -> list[slice]:
        step = _CELLS_PER_TILE // self.table.n_rows
        return slices(count, int(np.clip(step, _FEWEST_TERMS_PER_TILE, _MOST_TERMS_PER_TILE)))

    def _z_scores(self, tested: Ints, targets: Array, fitted: Floats) -> Floats:
        """Terms by targets."""
        test, targets = self.test, self._whitened(targets, fitted)

        def score(some: slice) -> Floats:
            terms = self._whitened(residuals(self.terms.values[tested[some]], fitted), fitted)
            return np.transpose(
                [test.z_scores(terms, target[None], len(fitted)) for target in targets]
            )

        return np.concatenate(self.context.map(score, self._tiles(len(tested))))

    def _whitened(self, terms: Array, fitted: Floats) -> Array:
        """A fit to a series leaves in both sides of a test some of the steps of what was fitted."""
        if self.test.by_time is None:
            return terms
        return residuals(self.test.whitened(terms), self.test.whitened_basis(fitted))

    def _trend_p_values(self) -> Floats:
        """By column, the filters' test. It has more power for rare values and for few groups."""
        table, roots = self.table.for_trend(), self._roots
        if table.covariates is None:
            # Ranks suit a skewed target, and plain values an effect that lies in a long tail.
            each = [
                association_p_values(table, self.context, ranks=ranks) for ranks in (True, False)
            ]
            return np.asarray(2 * np.min(each, axis=0))
        leading, targets = (
            np.flatnonzero(self._is_leading),
            self._targets(self._basis, table=table)[0],
        )
        values, covariates = self.terms.values[leading] / roots, self._basis / roots
        covariates = covariates[np.ptp(covariates, axis=1) > 1e-9]
        by_term = np.ones(len(self._shares))
        by_term[leading] = len(targets) * np.min(
            [
                slope_p_values(values, target / roots, table.rows, self.context, covariates)
                for target in targets
            ],
            axis=0,
        )
        return np.asarray(-self.terms.highest(-by_term) * self.terms.total(self._is_leading * 1.0))

    def _pooled(self, z_scores: Floats) -> tuple[Floats, Bools]:
        """Pearson's test of each category's levels, or of each column's trend, over all classes."""
        table, terms = self.table, self.terms
        if table.target.n_classes > 2:
            sizes = np.bincount(table.target.values, table.row_weights)
            by_term, target_df = z_scores**2 @ (1 - sizes / sizes.sum()), len(sizes) - 1
        else:
            by_term, target_df = z_scores[:, 0] ** 2, 1
        df = np.rint(terms.total(self._spreads)) * target_df
        return log_chi_squared_tail(terms.total(by_term * self._spreads), df), df > 1

    def _product(self, factors: Ints) -> Array:
        """For each row of `factors`, the product of those terms, without the weights' roots."""
        scale = (math.sqrt(self.test.n_rows) / self._roots).astype(np.float32)
        products = self.terms.values[factors[:, 0]] * scale
        for factor in factors.T[1:]:
            products *= self.terms.values[factor] * scale
        return np.asarray(products)

    def _scan(self, tested: Ints, probes: Probes, share: float) -> tuple[Floats, Ints]:
        """Test each term against its most correlated probe, which one matrix product finds.

        Gives each term's log p-value, allowing for all the probes, and the number of that probe.
        """
        log_p, partners = np.full(len(tested), np.inf), np.zeros(len(tested), np.int64)

        def scan(some: slice) -> None:
            tile = tested[some]
            terms = self._whitened(self.terms.values[tile], self._basis)
            for target in probes.targets:
                closest = self._closest(terms, self.terms.owners[tile], probes.factors, target)
                factors = probes.factors[closest]
                products = self.test.whitened(self._probes(factors, target))
                z_scores = self.test.z_scores(terms, products, len(self._basis))
                found = log_p_values(z_scores) - np.log(
                    probes.shares[closest] / len(probes.targets)
                )
                is_better = (found < log_p[some]) & self._may_test(tile, factors)
                log_p[some][is_better], partners[some][is_better] = (
                    found[is_better],
                    closest[is_better],
                )

        self.context.map(scan, self._tiles(len(tested)))
        self._record(tested, log_p, share)
        passed = np.flatnonzero(log_p - np.log(share * self._shares[tested]) <= self._log_level)
        for at in passed[np.argsort(log_p[passed], kind="stable")]:
            self._products.append(np.append(probes.factors[partners[at]], tested[at]))
        return log_p, partners

    def _may_test(self, tested: Ints, factors: Ints) -> Bools:
        """A probe must be of other columns; and a long one, of none that is tied to the term.

        `_probes` allows for such ties only in a product of two.
        """
        values, owners = self.terms.values, self.terms.owners
        allowed = (owners[factors] != owners[tested, None]).all(axis=1)
        for factor in factors.T if factors.shape[1] > 2 else ():
            correlations = np.einsum("ij,ij->i", values[tested], values[factor])
            allowed &= np.abs(correlations) * math.sqrt(self.test.n_rows) < _UNCORRELATED
        return np.asarray(allowed)

    def _closest(self, terms: Array, owners: Ints, factors: Ints, target: Array) -> Ints:
        """By term, the probe that it is most correlated with, among those of other columns."""
        highest, closest = np.full(len(terms), -1.0), np.zeros(len(terms), np.int64)
        for some in self._tiles(len(factors)):
            self.context.poll()
            probes = unit_length(self.test.whitened(self._probes(factors[some], target)))
            sizes = np.abs(terms @ probes.T)
            for factor in self.terms.owners[factors[some]].T:
                if factor.min() <= owners[-1] and owners[0] <= factor.max():
                    sizes[owners[:, None] == factor] = -1
            places = sizes.argmax(axis=1)
            found = sizes[np.arange(len(terms)), places]
            closest = np.where(found > highest, some.start + places, closest)
            highest = np.maximum(highest, found)
        return closest

    def _probes(self, factors: Ints, target: Array) -> Array:
        """Products of terms with the target, less what the pairs within them explain.

        Without that, two correlated noise columns times a relevant one would follow the target.
        """
        probes = self._product(factors) * target
        if factors.shape[1] == 2:
            one, other = self.terms.values[factors[:, 0]], self.terms.values[factors[:, 1]]
            scale = np.float32(self.test.n_rows / self.table.row_weights.sum())
            probes -= scale * np.einsum("ij,ij->i", one, other)[:, None] * target
            probes -= scale * ((one @ target)[:, None] * other + (other @ target)[:, None] * one)
        return np.asarray(probes)


def screen(table: Table, context: Context) -> tuple[Ints, Floats]:
    """The columns that get all the tests, and each column's log p-value before those.

    Terms are dense, so of a large sparse table only the strongest by the filters' test get them.
    """
    most = max(_MOST_DENSE_CELLS // (3 * table.n_rows), _FEWEST_SCREENED)
    if not table.is_sparse or table.n_columns <= most:
        return np.arange(table.n_columns), np.full(table.n_columns, np.inf)
    p_values = association_p_values(table.for_trend(), context)
    log_p = np.log(np.maximum(p_values, 1e-300) * 2 / _TREND)
    return np.sort(np.argsort(log_p, kind="stable")[:most]), log_p


def _column_terms(table: Table, basis: Floats, context: Context) -> tuple[Terms, Floats, Floats]:
    """The terms to test, each one's share of its column's level, and its weight in Pearson's sum.

    They are what the covariates' `basis` leaves, at length 1, times the roots of the weights.
    """
    weights, roots = table.row_weights, np.sqrt(table.row_weights)
    most = np.where(table.nominal, np.minimum(table.n_levels, MOST_LEVELS), 3) + table.has_missing
    require_terms(table, int(most.sum()), 8)

    def shape(block: Floats, rows: Rows) -> Shaped:
        return rank_polynomials(_adjusted(block, basis, weights), rows)

    def make_block(make: Callable[[], Terms]) -> Terms:
        terms = make()
        # Of two levels one says it all, and a degree that a number cannot have is all zeros.
        is_first = np.diff(terms.owners, prepend=-1) != 0
        is_needed = is_first | (terms.widths[terms.owners] > 2)
        if not table.nominal[terms.owners[0]]:
            is_needed = terms.values.any(axis=1) | (terms.kinds == CORE)
        terms = terms.take(is_needed)
        values = np.empty(terms.values.shape, np.float32)
        for some in slices(len(terms), _CELLS_PER_TILE // table.n_rows):
            values[some] = unit_length(residuals(terms.take(some).dense() * roots, basis))
        return replace(terms, values=values)

    makers = term_blocks(table, np.arange(table.n_columns), shape, MOST_LEVELS)
    terms = gathered(context.map(make_block, makers))
    shares = np.array([_TERM_SHARES[kind] for kind in terms.kinds])
    spreads = (np.diff(terms.owners, prepend=-1) != 0) * 1.0
    for column in np.flatnonzero(table.nominal & (terms.widths > 1)).tolist():
        sizes = np.bincount(np.nan_to_num(table.block([column])[0] + 1).astype(np.int64), weights)
        spreads[terms.of(column)] = 1 - np.sort(sizes)[::-1][: terms.widths[column]] / weights.sum()
    return terms, shares / terms.total(shares)[terms.owners], spreads


def _adjusted(block: Floats, basis: Floats, weights: Floats) -> Floats:
    """Numbers less their regression on the covariates, so that their ranks are free of those."""
    if len(basis) == 1 or not len(block):
        return block
    is_missing, roots = np.isnan(block), np.sqrt(weights)
    standardise(block, weights)
    # Rounding keeps ties, such as a batch's zeros, from being ranked by rounding error.
    return np.where(is_missing, np.nan, (residuals(block * roots, basis) / roots).round(9))

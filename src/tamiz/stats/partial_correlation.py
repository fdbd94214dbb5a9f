"""The test behind every reason: is a column correlated with a probe, given some other columns?"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from tamiz.data.rows import Rows
from tamiz.stats.column_tests import slope_p_values
from tamiz.stats.shapes import VALUE, Terms
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context, slices

ROUNDING = 1e-10
"""A share of a sum of squares that is no more than rounding noise."""

SAME = 1 - 1e-9
"""The squared correlation of a copy, but for rounding."""

ALPHA = 0.01
NOBODY = -1

_CELLS_AT_A_TIME = 1 << 19
_LEAST_LEVEL_ROWS = 5


class Baseline:
    """What a test allows for: a constant and some centred terms.

    What is tested comes as rows, dense or sparse.
    """

    def __init__(self, weights: Floats, terms: Terms | None = None) -> None:
        self.weights = weights
        constant = np.ones((1, len(weights)))
        self._rows = constant if terms is None else np.vstack([constant, terms.values])
        self._owners = np.concatenate([[-1], [] if terms is None else terms.owners])
        self._weighted = np.ascontiguousarray((self._rows * weights).T)
        self._gram = self._rows @ self._weighted
        self._is_used = np.ones(len(self._owners), bool)
        self._basis = self._orthonormal(self._is_used)

    @property
    def rank(self) -> int:
        return int(self._basis.shape[1])

    def without(self, column: int) -> "Baseline":
        rest = copy.copy(self)
        rest._is_used = self._owners != column
        rest._basis = self._orthonormal(rest._is_used)
        return rest

    def terms(self) -> Floats:
        """Its rows, without the constant."""
        return self._rows[self._is_used][1:]

    def coordinates(self, rows: Any) -> Floats:
        """The fit to each row, in an orthonormal basis."""
        return np.asarray(rows @ self._weighted @ self._basis)

    def residuals(self, rows: Floats) -> Floats:
        return np.asarray(rows - self.coordinates(rows) @ self._basis.T @ self._rows)

    def _orthonormal(self, used: Any) -> Floats:
        sizes, directions = np.linalg.eigh(self._gram * np.outer(used, used))
        real = sizes > ROUNDING * sizes[-1]
        return np.asarray(directions[:, real] / np.sqrt(sizes[real]))


def correlation_tail(
    shares: Floats, freedom: Floats | float, kurtosis: Floats, other_kurtosis: Floats
) -> Floats:
    """The F test of squared correlations; for spiky values, a gamma curve with their skew.

    One rare word in one row of a rare class gives a huge F. The sum of the products then has the
    skew ``s1 s2 / sqrt(n)`` under shuffling, and ``s**2 <= kurtosis - 1``, with equality for an
    indicator. Two normal sides have ``(kurtosis - 1) ** 2 = 4``, which F allows for already.
    """
    tails = special.betainc(freedom / 2, 0.5, 1 - shares)
    skews = ((kurtosis - 1) * (other_kurtosis - 1) - 4) / (freedom + 1)
    spiky = skews > 1e-6
    shape, reach = 4 / skews[spiky], np.sqrt(shares * (freedom + 1))[spiky]
    skewed = 2 * special.gammaincc(shape, shape + reach * np.sqrt(shape))
    tails[spiky] = np.maximum(tails[spiky], skewed)
    return np.asarray(tails)


def sandwich_tail(terms: Floats, probes: Floats, weights: Floats, freedom: float) -> Floats:
    """The t test of each probe's slope on its term, with errors whose size may differ by row."""
    sums = (terms * probes) @ weights
    errors = probes - (sums / (np.square(terms) @ weights))[:, None] * terms
    variances = np.square(terms * errors) @ weights * weights.sum() / freedom
    with np.errstate(divide="ignore"):
        return np.asarray(special.fdtrc(1, freedom, np.square(sums) / variances))


def related_tail(terms: Floats, probe: Floats, given: Floats, rows: Rows) -> Floats:
    """The test of a probe's slope on each term, for groups, a series or sampling weights.

    A probe that persists in time is tested by its changes if other terms are `given`. What those
    leave of a random walk looks stationary, so a filter fitted to it would remove too little.
    """
    if rows.time is not None and len(given):
        order, places = rows.sequence
        later, earlier = order[places > 0], order[np.flatnonzero(places > 0) - 1]
        changes = probe[later] - probe[earlier]
        if ROUNDING * (probe @ probe) < changes @ changes < probe @ probe:
            terms, given = (own[:, later] - own[:, earlier] for own in (terms, given))
            probe, rows = changes, rows.take(later)
    return slope_p_values(terms, probe, rows, Context(), given)


def kurtosis_of(rows: Any, weights: Floats) -> Floats:
    """Of each row, dense or sparse. Every row varies."""
    shares = weights / weights.sum()
    if sparse.issparse(rows):
        mean, second, third, fourth = (rows.power(k) @ shares for k in (1, 2, 3, 4))
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return np.asarray(central / np.square(second - mean**2))
    squares = np.square(rows - (rows @ shares)[:, None])
    return np.asarray(np.square(squares) @ shares / np.square(squares @ shares))


@dataclass(frozen=True, eq=False)
class Evidence:
    """By column: a corrected p-value, a squared correlation, and the best probe's owner."""

    p_values: Floats
    shares: Floats
    partners: Ints

    @classmethod
    def none(cls, n_columns: int) -> "Evidence":
        return cls(np.ones(n_columns), np.zeros(n_columns), np.full(n_columns, NOBODY))

    @property
    def holds(self) -> Bools:
        return self.p_values < ALPHA

    def learn(self, columns: Ints, p_values: Floats, shares: Floats, partners: Ints) -> None:
        """Keep each column's strongest evidence."""
        is_copy = (shares > SAME) & (p_values < ALPHA)  # whose tails may be the more cautious
        order = np.lexsort((-shares, p_values, ~is_copy, columns))
        best = order[np.diff(columns[order], prepend=-1) > 0]
        known = self.p_values[columns[best]]
        best = best[(p_values[best] < known) | (known == 1)]
        at = columns[best]
        self.p_values[at], self.shares[at] = p_values[best], shares[best]
        self.partners[at] = partners[best]


class Question:
    """A test of each column's terms against some probes, given a baseline.

    Probes are rows of numbers: the target, other columns, or their products with the target.
    `owners` are the columns that the probes were made of. Bonferroni's correction covers a
    column's terms, the probes, and `n_asked` columns.
    """

    _LARGEST_P_VALUE = 1.0

    def __init__(
        self, baseline: Baseline, probes: Floats, owners: Ints, n_asked: int, rows: Rows
    ) -> None:
        self._baseline, self._weights, self._rows = baseline, baseline.weights, rows
        self._are_related = rows.are_sampled or not rows.are_independent
        self._probes, self._owners, self._n_tests = probes, owners, float(n_asked) * len(probes)
        self._weighted = np.ascontiguousarray((probes * self._weights).T)
        self._fitted = baseline.coordinates(probes)
        self._squares = np.einsum("ij,ji->i", probes, self._weighted)
        self._spikes = np.full(len(probes), np.nan)
        self._freedom = float(self._weights.sum()) - baseline.rank - 1
        # Below this share even the plain F test fails, so the p-value is left at 1.
        least_tail = self._LARGEST_P_VALUE / max(self._n_tests, 1)
        self._least_share = special.betainccinv(0.5, self._freedom / 2, least_tail)

    def answer(self, terms: Terms, evidence: Evidence) -> None:
        if self._n_tests and self._freedom >= 1:
            n_terms = _n_terms(terms)
            for part in slices(len(terms), _CELLS_AT_A_TIME // len(self._probes)):
                some = terms.take(part)
                self._test(some, *self._products(some), n_terms[part], evidence)

    def _test(
        self, terms: Terms, sums: Floats, squares: Floats, n_terms: Ints, evidence: Evidence
    ) -> None:
        strengths = np.square(sums) / self._squares
        if self._owners[0] != NOBODY:
            strengths[terms.owners[:, None] == self._owners] = 0
        best = strengths.argmax(axis=1)
        shares = np.minimum(strengths[np.arange(len(best)), best] / squares, 1)
        p_values, hot = np.ones(len(best)), np.flatnonzero(shares > self._least_share)
        if len(hot):
            p_values[hot] = self._p_values(terms.take(hot), best[hot], shares[hot], n_terms[hot])
        evidence.learn(terms.owners, p_values, shares, self._owners[best])

    def _products(self, terms: Terms) -> tuple[Floats, Floats]:
        """What the baseline leaves of each term: times each probe, and times itself."""
        values = terms.values
        fitted, whole = self._baseline.coordinates(values), (values * values) @ self._weights
        squares = whole - np.einsum("ij,ij->i", fitted, fitted)
        squares[squares <= ROUNDING * whole] = np.inf
        return values @ self._weighted - fitted @ self._fitted.T, squares

    def _p_values(self, terms: Terms, best: Ints, shares: Floats, n_terms: Ints) -> Floats:
        """The largest of the tails. Those that need dense residuals wait for the cheap one."""
        new = np.unique(best[np.isnan(self._spikes[best])])
        self._spikes[new] = kurtosis_of(self._probes[new], self._weights)
        spikes, n_tests = self._spikes[best], n_terms * self._n_tests
        tails = correlation_tail(
            shares, self._freedom, kurtosis_of(terms.values, self._weights), spikes
        )
        if self._baseline.rank > 1 or self._are_related:
            left = np.flatnonzero(tails * n_tests < 1)
            for part in slices(len(left), _CELLS_AT_A_TIME // len(self._weights)):
                own = left[part]
                values = terms.take(own).dense()
                tails[own] = np.maximum(
                    tails[own], self._robust_tails(values, best[own], shares[own])
                )
        return np.asarray(np.minimum(tails * n_tests, 1))

    def _robust_tails(self, terms: Floats, best: Ints, shares: Floats) -> Floats:
        """The tails that allow for the baseline's fit, and for rows that are related."""
        weights, rest, probes = self._weights, self._baseline.residuals(terms), self._probes[best]
        spikes = kurtosis_of(rest, weights), kurtosis_of(probes, weights)
        tails = correlation_tail(shares, self._freedom, *spikes)
        if self._baseline.rank > 1:
            tails = np.maximum(tails, sandwich_tail(rest, probes, weights, self._freedom))
        for probe in np.unique(best) if self._are_related else ():
            own, given = best == probe, self._baseline.terms()
            related = related_tail(terms[own], self._probes[probe], given, self._rows)
            tails[own] = np.maximum(tails[own], related)
        return tails


class Alone(Question):
    """Against the target itself. It also measures the share of the target that is `explained`.

    Its p-values do not yet allow for the number of columns.
    """

    _LARGEST_P_VALUE = 0.1

    def __init__(self, baseline: Baseline, target: Floats, n_columns: int, rows: Rows) -> None:
        weights = baseline.weights
        super().__init__(baseline, target, np.full(len(target), NOBODY), 1, rows)
        self.explained = np.zeros(n_columns)
        # Satterthwaite's count of the target's dimensions: rare classes count for less.
        self._dimensions = self._squares.sum() ** 2 / np.square(target @ self._weighted).sum()
        spikes = np.average(kurtosis_of(target, weights), weights=self._squares)
        self._ample = max(_LEAST_LEVEL_ROWS, 2 * spikes)

    def answer(self, terms: Terms, evidence: Evidence) -> None:
        sums, squares = self._products(terms)
        are_levels = terms.kinds[0] != VALUE
        if self._freedom >= 1:
            # A nominal column gets a second test, of all its levels at once.
            self._test(terms, sums, squares, _n_terms(terms) * (1 + are_levels), evidence)
        told = np.square(sums).sum(axis=1) / self._squares.sum()
        if not are_levels:
            np.maximum.at(self.explained, terms.owners, told / squares)
            return
        sizes = terms.values @ self._weights
        np.add.at(self.explained, terms.owners, told / sizes)
        if not self._are_related:
            ample = sizes >= self._ample
            self._pool_levels(terms.owners[ample], (told / sizes)[ample], evidence)

    def _pool_levels(self, owners: Ints, shares: Floats, evidence: Evidence) -> None:
        """The analysis of variance, for an effect that is spread thinly over many levels."""
        columns, places, counts = np.unique(owners, return_inverse=True, return_counts=True)
        statistics = np.bincount(places, shares) * self._weights.sum() * self._dimensions
        tails = special.chdtrc(counts * self._dimensions, statistics)
        evidence.p_values[columns] = np.minimum(evidence.p_values[columns], 2 * tails)


def _n_terms(terms: Terms) -> Ints:
    """For each term, how many its column has."""
    _, places, counts = np.unique(terms.owners, return_inverse=True, return_counts=True)
    return counts[places]


def ask(blocks: Iterable[Terms], questions: Sequence[tuple[Question, Evidence]]) -> None:
    """Run each test on each block of terms, and record the outcomes in its `Evidence`."""
    for terms in blocks:
        for question, evidence in questions:
            question.answer(terms, evidence)

"""The one test behind every reason: does a column go with some probe, beside a baseline?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from tamiz.assessment.reasons.baseline import ROUNDING, Baseline
from tamiz.assessment.reasons.tails import Groups, correlation_tail, kurtosis_of, sandwich_tail
from tamiz.assessment.reasons.terms import LEVEL, Terms
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.context import slices

ALPHA = 0.01
NOBODY = -1

_CELLS_AT_A_TIME = 1 << 19
_LEAST_LEVEL_ROWS = 5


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
        order = np.lexsort((-shares, p_values, columns))
        best = order[np.diff(columns[order], prepend=-1) > 0]
        known = self.p_values[columns[best]]
        best = best[(p_values[best] < known) | (known == 1)]
        at = columns[best]
        self.p_values[at], self.shares[at] = p_values[best], shares[best]
        self.partners[at] = partners[best]


class Question:
    """Probes are rows of numbers: the target, other columns, or their products with the target.

    `owners` are the columns that the probes were made of. Bonferroni's correction covers a
    column's terms, the probes, and `n_asked` columns.
    """

    _LARGEST_P_VALUE = 1.0

    def __init__(
        self, baseline: Baseline, probes: Floats, owners: Ints, n_asked: int, groups: Groups | None
    ) -> None:
        self._baseline, self._weights, self._groups = baseline, baseline.weights, groups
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
        if self._baseline.rank > 1 or self._groups is not None:
            left = np.flatnonzero(tails * n_tests < 1)
            for part in slices(len(left), _CELLS_AT_A_TIME // len(self._weights)):
                own = left[part]
                rest = self._baseline.residuals(terms.take(own).dense())
                careful = self._careful_tails(rest, self._probes[best[own]], shares[own])
                tails[own] = np.maximum(tails[own], careful)
        return np.asarray(np.minimum(tails * n_tests, 1))

    def _careful_tails(self, terms: Floats, probes: Floats, shares: Floats) -> Floats:
        weights, freedom = self._weights, np.full(len(terms), self._freedom)
        if self._groups is not None:
            freedom += self._groups.independent_rows(terms, probes) - weights.sum()
        tails = correlation_tail(
            shares, freedom.clip(1), kurtosis_of(terms, weights), kurtosis_of(probes, weights)
        )
        if self._baseline.rank == 1:
            return tails
        return np.maximum(tails, sandwich_tail(terms, probes, weights, self._freedom))


class Alone(Question):
    """Against the target itself. It also measures the share of the target that is `explained`.

    Its p-values do not yet allow for the number of columns.
    """

    _LARGEST_P_VALUE = 0.1

    def __init__(
        self, weights: Floats, target: Floats, n_columns: int, groups: Groups | None
    ) -> None:
        super().__init__(Baseline(weights), target, np.full(len(target), NOBODY), 1, groups)
        self.explained = np.zeros(n_columns)
        # Satterthwaite's count of the target's dimensions: rare classes count for less.
        self._dimensions = self._squares.sum() ** 2 / np.square(target @ self._weighted).sum()
        spikes = np.average(kurtosis_of(target, weights), weights=self._squares)
        self._ample = max(_LEAST_LEVEL_ROWS, 2 * spikes)

    def answer(self, terms: Terms, evidence: Evidence) -> None:
        sums, squares = self._products(terms)
        are_levels = terms.kinds[0] == LEVEL
        if self._freedom >= 1:
            # A nominal column gets a second test, of all its levels at once.
            self._test(terms, sums, squares, _n_terms(terms) * (1 + are_levels), evidence)
        told = np.square(sums).sum(axis=1) / self._squares.sum()
        if not are_levels:
            np.maximum.at(self.explained, terms.owners, told / squares)
            return
        sizes = terms.values @ self._weights
        np.add.at(self.explained, terms.owners, told / sizes)
        if self._groups is None:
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
    for terms in blocks:
        for question, evidence in questions:
            question.answer(terms, evidence)

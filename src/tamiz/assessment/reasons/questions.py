"""The one test behind every reason: does a column go with some probe, beside a baseline?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from tamiz.assessment.reasons.baseline import ROUNDING, Baseline
from tamiz.assessment.reasons.tails import correlation_tail, kurtosis_of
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
    column's terms, the probes, and `n_asked` columns. `groups` has a row of weights per group.
    """

    def __init__(
        self, baseline: Baseline, probes: Floats, owners: Ints, n_asked: int, groups: Any
    ) -> None:
        self._baseline, self._weights, self._groups = baseline, baseline.weights, groups
        self._probes, self._owners, self._n_tests = probes, owners, n_asked * len(probes)
        self._weighted = np.ascontiguousarray((probes * self._weights).T)
        self._fitted = baseline.coordinates(probes)
        self._squares = np.einsum("ij,ji->i", probes, self._weighted)
        self._freedom = float(self._weights.sum()) - baseline.rank - 1

    def answer(self, terms: Terms, evidence: Evidence) -> None:
        if not self._n_tests or self._freedom < 1:
            return
        for part in slices(len(terms), max(8 * _CELLS_AT_A_TIME // len(self._probes), 1)):
            counts = np.bincount(terms.owners - terms.owners.min())
            some = terms if part == slice(0, len(terms)) else terms.take(part)
            self._answer(some, counts[some.owners - terms.owners.min()], evidence)

    def _answer(self, terms: Terms, n_terms: Ints, evidence: Evidence) -> None:
        sums, squares = self._products(terms)
        strengths = np.square(sums) / self._squares
        if self._owners[0] != NOBODY:
            strengths[terms.owners[:, None] == self._owners] = 0
        best = strengths.argmax(axis=1)
        shares = np.minimum(strengths[np.arange(len(best)), best] / squares, 1)
        # Below this share even the plain F test gives a corrected p-value of 1.
        least = 1 - special.betaincinv(self._freedom / 2, 0.5, 1 / self._n_tests)
        p_values, hot = np.ones(len(best)), np.flatnonzero(shares > least)
        tails = self._tails(terms.take(hot), best[hot], shares[hot])
        p_values[hot] = np.minimum(tails * n_terms[hot] * self._n_tests, 1)
        evidence.learn(terms.owners, p_values, shares, self._owners[best])

    def _products(self, terms: Terms) -> tuple[Floats, Floats]:
        """What the baseline leaves of each term: times each probe, and times itself."""
        values = terms.values
        fitted, whole = self._baseline.coordinates(values), (values * values) @ self._weights
        squares = whole - np.einsum("ij,ij->i", fitted, fitted)
        squares[squares <= ROUNDING * whole] = np.inf
        return values @ self._weighted - fitted @ self._fitted.T, squares

    def _tails(self, terms: Terms, best: Ints, shares: Floats) -> Floats:
        used, places = np.unique(best, return_inverse=True)
        spikes = kurtosis_of(self._probes[used], self._weights)[places]
        if self._baseline.rank == 1 and self._groups is None:
            return correlation_tail(shares, self._freedom, self._kurtosis(terms.values), spikes)
        tails = np.empty(len(terms))
        for part in slices(len(terms), _CELLS_AT_A_TIME // len(self._weights)):
            rest = self._baseline.residuals(terms.take(part).dense())
            own = kurtosis_of(rest, self._weights)
            plain = correlation_tail(shares[part], self._freedom, own, spikes[part])
            tails[part] = np.maximum(plain, self._sandwich(rest, self._probes[best[part]]))
        return tails

    def _kurtosis(self, values: Any) -> Floats:
        weights = self._weights / self._weights.sum()
        if not sparse.issparse(values):
            return kurtosis_of(values - (values @ weights)[:, None], weights)
        mean, second, third, fourth = (values.power(k) @ weights for k in (1, 2, 3, 4))
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return np.asarray(central / np.square(second - mean**2))

    def _sandwich(self, terms: Floats, probes: Floats) -> Floats:
        """The t test of each slope, with errors that may differ by row and agree within a group."""
        weights = self._weights
        sums = (terms * probes) @ weights
        pulls = terms * (probes - (sums / (np.square(terms) @ weights))[:, None] * terms)
        freedom, room = self._freedom, weights.sum() / self._freedom
        if self._groups is None:
            variances = np.square(pulls) @ weights
        else:
            count = self._groups.shape[0]
            variances = np.square(self._groups @ pulls.T).sum(axis=0)
            freedom = min(freedom, max(count - 2, 1))
            room *= count / max(count - 2, 1)
        with np.errstate(divide="ignore"):
            return np.asarray(special.fdtrc(1, freedom, np.square(sums) / (room * variances)))


class Alone(Question):
    """Against the target itself. It also measures the share of the target that is `explained`."""

    def __init__(
        self, weights: Floats, target: Floats, n_columns: int, n_asked: int, groups: Any
    ) -> None:
        super().__init__(Baseline(weights), target, np.full(len(target), NOBODY), n_asked, groups)
        self.explained, self._n_asked = np.zeros(n_columns), n_asked
        # Satterthwaite's count of the target's dimensions: rare classes count for less.
        self._dimensions = self._squares.sum() ** 2 / np.square(target @ self._weighted).sum()
        spikes = np.average(kurtosis_of(target, weights), weights=self._squares)
        self._ample = max(_LEAST_LEVEL_ROWS, 2 * spikes)

    def answer(self, terms: Terms, evidence: Evidence) -> None:
        super().answer(terms, evidence)
        sums, squares = self._products(terms)
        told = np.square(sums).sum(axis=1) / self._squares.sum()
        if terms.kinds[0] != LEVEL:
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
        pooled = np.bincount(places, shares, len(columns))
        statistics = pooled * self._weights.sum() * self._dimensions
        tails = special.chdtrc(counts * self._dimensions, statistics)
        p_values = np.minimum(2 * self._n_asked * tails, 1)
        evidence.learn(columns, p_values, pooled, np.full(len(columns), NOBODY))


def ask(blocks: Iterable[Terms], questions: Sequence[tuple[Question, Evidence]]) -> None:
    for terms in blocks:
        for question, evidence in questions:
            question.answer(terms, evidence)

"""The tests behind the reasons: is a column correlated with a probe, given some other columns?

One matrix product finds each term's closest probe. Those close enough to matter then get the
rankings' test of a slope.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tamiz.data.rows import Rows
from tamiz.stats import contrasts
from tamiz.stats.column_tests import slope_p_values
from tamiz.stats.projection import ROUNDING, Baseline
from tamiz.stats.saddlepoint import Histogram
from tamiz.stats.shapes import VALUE
from tamiz.stats.terms import Terms
from tamiz.utils.arrays import Bools, Floats, Ints, as_dense
from tamiz.utils.parallel import Context, slices

SAME = 1 - 1e-9
"""The squared correlation of a copy, but for rounding."""

ALPHA = 0.01
NOBODY = -1

_CELLS_AT_A_TIME = 1 << 19
_LEAST_LEVEL_ROWS = 5
_DECISIVE = 1e-8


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
        self._probes, self._owners, self._n_tests = probes, owners, float(n_asked) * len(probes)
        self._weighted = np.ascontiguousarray((probes * self._weights).T)
        self._fitted = baseline.coordinates(probes)
        self._squares = np.einsum("ij,ji->i", probes, self._weighted)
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
        n_tests, p_values = n_terms * self._n_tests, np.ones(len(best))
        hot = np.flatnonzero(shares > self._least_share)
        hot = hot[np.argsort(-shares[hot], kind="stable")]
        plain = special.betainc(self._freedom / 2, 0.5, 1 - shares[hot]) * n_tests[hot]
        # A column's strongest term comes first. The checks can only raise a plain p-value, so the
        # next term is spared them unless it could still do better, and that would matter.
        while len(hot):
            firsts = np.unique(terms.owners[hot], return_index=True)[1]
            tried = hot[firsts]
            checked = self._checked(terms, tried, best[tried]) * n_tests[tried]
            p_values[tried] = checked = np.maximum(checked, plain[firsts]).clip(max=1)
            reached = checked[np.searchsorted(terms.owners[tried], terms.owners[hot])]
            is_left = (plain < reached) & (reached > _DECISIVE)
            is_left[firsts] = False
            hot, plain = hot[is_left], plain[is_left]
        evidence.learn(terms.owners, p_values, shares, self._owners[best])

    def _products(self, terms: Terms) -> tuple[Floats, Floats]:
        """What the baseline leaves of each term: times each probe, and times itself."""
        values = terms.values
        fitted, whole = self._baseline.coordinates(values), (values * values) @ self._weights
        squares = whole - np.einsum("ij,ij->i", fitted, fitted)
        squares[squares <= ROUNDING * whole] = np.inf
        return values @ self._weighted - fitted @ self._fitted.T, squares

    def _checked(self, terms: Terms, tried: Ints, probes: Ints) -> Floats:
        """The p-values of some terms, each against the probe of a number."""
        p_values, step = np.empty(len(tried)), _CELLS_AT_A_TIME // len(self._weights)
        for probe in np.unique(probes).tolist():
            places = np.flatnonzero(probes == probe)
            for part in slices(len(places), step):
                some = places[part]
                p_values[some] = self._p_values(terms.values[tried[some]], self._probes[probe])
        return p_values

    def _p_values(self, terms: Any, probe: Floats) -> Floats:
        baseline, n_fitted = self._baseline, None
        if not self._rows.are_simple:
            return _on_related_rows(as_dense(terms), probe, baseline.terms, self._rows)
        if baseline.rank > 1:
            terms, n_fitted = baseline.residuals(as_dense(terms)), baseline.rank
        places = np.arange(terms.shape[0])
        found = contrasts.along_line(places, terms, probe, self._weights, n_fitted=n_fitted)
        # What a fit leaves of both sides tends to be large in the same rows.
        found.alarms[contrasts.VARIANCE] |= baseline.rank > 1
        return np.nan_to_num(contrasts.pooled([found], len(places))[0], nan=1)


def _on_related_rows(terms: Floats, probe: Floats, given: Floats, rows: Rows) -> Floats:
    """A probe that persists in time is tested by its changes if other terms are `given`. What those
    leave of a random walk looks stationary, so a filter fitted to it would remove too little.
    """
    if rows.time is not None and len(given):
        order, places = rows.sequence
        later, earlier = order[places > 0], order[np.flatnonzero(places > 0) - 1]
        changes = probe[later] - probe[earlier]
        if ROUNDING * (probe @ probe) < changes @ changes < probe @ probe:
            terms, given = (block[:, later] - block[:, earlier] for block in (terms, given))
            probe, rows = changes, rows.take(later)
    return slope_p_values(terms, probe, rows, Context(), given)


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
        spikes = 3 + np.average(
            Histogram.of(target, weights).excess_kurtosis, weights=self._squares
        )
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
        if self._rows.are_simple:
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

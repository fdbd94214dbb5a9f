"""The test behind every reason: is a column correlated with a probe, given some other columns?"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import slices

VALUE, CORE, BEND, PRESENCE, LEVEL = range(5)
"""The kinds of term: a number; the same cut off at its outer deciles (where they meet, whether it
differs from them); that one's distance from the median; whether a cell is a gap, or is stored in a
sparse table; whether it has some level."""

_DECILES, _QUARTILES = np.array([0.1, 0.5, 0.9]), np.array([0.25, 0.5, 0.75])
_CELLS_PER_BLOCK, _LEAST_COLUMNS, _MOST_SPARSE_COLUMNS = 1 << 17, 8, 4096

ROUNDING = 1e-10
"""A share of a sum of squares that is no more than rounding noise."""

ALPHA = 0.01
NOBODY = -1

_CELLS_AT_A_TIME = 1 << 19
_LEAST_LEVEL_ROWS = 5


@dataclass(frozen=True, eq=False)
class Terms:
    """`values` has one row per term, and is dense or CSR. `owners` are the terms' columns."""

    values: Any
    owners: Ints
    kinds: Ints

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, which: Ints | Bools | slice) -> "Terms":
        return Terms(self.values[which], self.owners[which], self.kinds[which])

    def dense(self) -> Floats:
        return np.asarray(self.values.toarray() if sparse.issparse(self.values) else self.values)


def terms_of(table: Table, columns: Ints, most_levels: int | None = None) -> Iterator[Terms]:
    """The terms of some columns that vary, in blocks. A column's terms are in one block."""
    nominal = table.nominal[columns]
    thin = ~nominal & _mostly_zero(table)[columns]
    step = max(_CELLS_PER_BLOCK // table.n_rows, _LEAST_COLUMNS)
    for part in slices(len(own := columns[~nominal & ~thin]), step):
        yield _of_numbers(table, own[part])
    for part in slices(len(own := columns[thin]), _MOST_SPARSE_COLUMNS):
        yield _of_stored(table, own[part])
    for part in slices(len(own := columns[nominal]), step):
        yield _of_levels(table, own[part], most_levels)


def standard_terms(
    table: Table, columns: Ints, kinds: tuple[int, ...], most: int, most_levels: int
) -> Terms:
    """The first `most` terms of some kinds that vary, dense, with mean 0 and variance 1.

    They come in the order of `columns`, but for the curved ones, which come after all others.
    """
    columns = columns[:most]
    blocks = list(terms_of(table, columns, most_levels))
    if not blocks:
        return Terms(np.empty((0, table.n_rows)), columns, columns)
    owners, own_kinds = (
        np.concatenate([getattr(b, f) for b in blocks]) for f in ("owners", "kinds")
    )
    place = np.zeros(table.n_columns, np.int64)
    place[columns] = np.arange(len(columns))
    order = np.lexsort((place[owners], np.isin(own_kinds, (CORE, BEND))))
    order = order[np.isin(own_kinds[order], kinds)][:most]
    wanted = np.split(np.isin(np.arange(len(owners)), order), np.cumsum([*map(len, blocks)])[:-1])
    values = np.vstack([block.take(own).dense() for block, own in zip(blocks, wanted, strict=True)])
    values = values[order.argsort().argsort()]
    return _standardised(Terms(values, owners[order], own_kinds[order]), table)


def quarter_terms(table: Table, columns: Ints) -> Terms:
    """Whether a number lies in each quarter of its column, likewise standardised."""
    columns = columns[~table.nominal[columns]]
    block = table.block(columns)
    quarters = (block > _quantiles(block, _QUARTILES, table.weights, True)).sum(axis=0)
    values = (quarters[:, None] == np.arange(4)[:, None]).reshape(-1, table.n_rows) * 1.0
    return _standardised(Terms(values, columns.repeat(4), np.full(len(values), LEVEL)), table)


def _standardised(terms: Terms, table: Table) -> Terms:
    terms = terms.take(np.ptp(terms.values, axis=1) > 0)
    shares = table.row_weights / table.row_weights.sum()
    values = terms.values - (terms.values @ shares)[:, None]
    return Terms(values / np.sqrt(np.square(values) @ shares)[:, None], terms.owners, terms.kinds)


def _mostly_zero(table: Table) -> Bools:
    if not table.is_sparse:
        return np.zeros(table.n_columns, bool)
    stored = np.diff(table.matrix.indptr)[table.positions]
    return np.asarray((2 * stored <= table.n_rows) & ~table.has_gaps)


def _of_numbers(table: Table, columns: Ints) -> Terms:
    block, has_gaps = table.block(columns), table.has_gaps[columns]
    gaps = np.isnan(block[has_gaps])
    low, median, high = _quantiles(block, _DECILES, table.weights, bool(has_gaps.any()))
    span = (table.high - table.low)[columns, None]
    span[span == 0] = 1
    values = np.empty((3 * len(columns) + len(gaps), table.n_rows))
    value, core, bend = values[: 3 * len(columns)].reshape(3, *block.shape)
    np.subtract(block, median, out=value)
    value /= span
    if len(gaps):
        np.nan_to_num(value, copy=False)
    np.minimum(np.maximum(value, (low - median) / span, out=core), (high - median) / span, out=core)
    flat = (low == high).ravel()
    core[flat] = value[flat] != 0
    np.abs(core, out=bend)
    values[3 * len(columns) :] = gaps
    kinds = np.repeat([VALUE, CORE, BEND, PRESENCE], [len(columns)] * 3 + [len(gaps)])
    return Terms(values, np.concatenate([columns, columns, columns, columns[has_gaps]]), kinds)


def _quantiles(block: Floats, shares: Floats, weights: Floats | None, has_gaps: bool) -> Floats:
    """Each row's first value at which the weight reaches each of the shares."""
    if weights is None:
        ordered = np.sort(block)
        known = (~np.isnan(block)).sum(axis=1) if has_gaps else np.full(len(block), block.shape[1])
        places = np.ceil(shares[:, None] * known).astype(np.int64) - 1
    else:
        order = np.argsort(block)
        ordered = np.take_along_axis(block, order, axis=1)
        below = (weights[order] * ~np.isnan(ordered)).cumsum(axis=1)
        places = np.array([(below < share * below[:, -1:]).sum(axis=1) for share in shares])
    return np.asarray(ordered[np.arange(len(block)), places][:, :, None])


def _of_stored(table: Table, columns: Ints) -> Terms:
    values = sparse.csr_array(table.sparse_block(columns).T)
    spans = (table.high - table.low)[columns]
    values.data = values.data / np.repeat(spans, np.diff(values.indptr))
    both = sparse.vstack([values, (values != 0).astype(np.float64)], format="csr")
    return Terms(both, np.tile(columns, 2), np.repeat([VALUE, PRESENCE], len(columns)))


def _of_levels(table: Table, columns: Ints, most: int | None) -> Terms:
    """The commonest levels first. A gap is a level."""
    widths = table.n_levels[columns] + 1
    codes = np.nan_to_num(table.block(columns) + 1).astype(np.int64)
    codes += (widths.cumsum() - widths)[:, None]
    rows = np.tile(np.arange(table.n_rows), len(columns))
    shape = int(widths.sum()), table.n_rows
    values = sparse.csr_array((np.ones(codes.size), (codes.ravel(), rows)), shape)
    sizes, places = values @ table.row_weights, np.repeat(np.arange(len(columns)), widths)
    order = np.lexsort((-sizes, places))
    ranks = np.arange(len(order)) - (widths.cumsum() - widths)[places]
    order = order[(sizes[order] > 0) & (ranks < (most or len(order)))]
    return Terms(values[order], columns[places[order]], np.full(len(order), LEVEL))


class Baseline:
    """A constant and some centred terms. What is tested comes as rows, dense or sparse."""

    def __init__(self, weights: Floats, terms: Terms | None = None) -> None:
        self.weights = weights
        constant = np.ones((1, len(weights)))
        self._rows = constant if terms is None else np.vstack([constant, terms.values])
        self._owners = np.concatenate([[-1], [] if terms is None else terms.owners])
        self._weighted = np.ascontiguousarray((self._rows * weights).T)
        self._gram = self._rows @ self._weighted
        self._basis = self._orthonormal(np.ones(len(self._owners), bool))

    @property
    def rank(self) -> int:
        return int(self._basis.shape[1])

    def without(self, column: int) -> "Baseline":
        rest = copy.copy(self)
        rest._basis = self._orthonormal(self._owners != column)
        return rest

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


def kurtosis_of(rows: Any, weights: Floats) -> Floats:
    """Of each row, dense or sparse. Every row varies."""
    shares = weights / weights.sum()
    if sparse.issparse(rows):
        mean, second, third, fourth = (rows.power(k) @ shares for k in (1, 2, 3, 4))
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return np.asarray(central / np.square(second - mean**2))
    squares = np.square(rows - (rows @ shares)[:, None])
    return np.asarray(np.square(squares) @ shares / np.square(squares @ shares))


class Groups:
    """Rows of one group are alike, so they count for fewer independent ones."""

    def __init__(self, codes: Ints, weights: Floats) -> None:
        self._weights = weights
        self._members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
        self._mates = np.square(np.bincount(codes, weights)).sum() / weights.sum() - 1

    def independent_rows(self, first: Floats, second: Floats) -> Floats:
        """For the correlation of each pair of centred rows: the total over Moulton's factor."""
        if self._mates <= 0:
            return np.full(len(first), self._weights.sum())
        factors = 1 + self._mates * self._likeness(first) * self._likeness(second)
        return np.asarray(self._weights.sum() / factors)

    def _likeness(self, rows: Floats) -> Floats:
        """The correlation between two rows of one group."""
        ratios = np.square(self._members @ rows.T).sum(axis=0) / (np.square(rows) @ self._weights)
        return np.asarray(((ratios - 1) / self._mates).clip(0, 1))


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

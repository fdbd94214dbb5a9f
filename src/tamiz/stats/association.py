"""The share of variance that each column has in common with the target, for F and correlation.

Write a number as itself, and classes or levels as indicators. The mean squared canonical
correlation of the two sides is then r squared for two numbers, the squared correlation ratio for
a number and a category, and Cramer's V squared for two categories.

Dense values come with one row per column. Every column has at least two values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse, special

from tamiz.data.table import Table
from tamiz.stats.arithmetic import LEAST_UNEXPLAINED, quotient
from tamiz.stats.power_sums import sums_and_squares
from tamiz.utils.arrays import Array, Bools, Floats, Ints, as_dense
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

Measures = tuple[Any, Any, Any, Any]
"""The first four fields of an `Association`, for one column or several."""

_MOST_DENSE_CLASSES = 16
# A sum of squares is trusted if centring leaves this share of it, far from overflow and underflow.
_LEAST_SHARE_LEFT, _TINY = 0.05, 1e-200

_SPARSE_COLUMNS_PER_PIECE = 8192
_SUMS_PER_PIECE = 1 << 20
_CELLS_PER_PIECE = 1 << 17
_NOMINAL_COLUMNS_PER_PIECE = 256


@dataclass(frozen=True, eq=False)
class Association:
    """Each field has one entry per column, and counts only the rows where it is known.

    Attributes
    ----------
    explained : ndarray
        The mean squared canonical correlation, from 0 to 1.
    n_rows : ndarray
        The total weight of those rows.
    column_df, target_df : ndarray
        The degrees of freedom of each side: 1 for a number, else the categories present less one.
    both_nominal : ndarray
        Whether a nominal column meets classes.
    """

    explained: Floats
    n_rows: Floats
    column_df: Floats
    target_df: Floats
    both_nominal: Bools

    def correlations(self) -> Floats:
        return np.where(self._testable(), np.sqrt(self.explained), 0.0)

    def f_statistics(self) -> Floats:
        """The analysis of variance; for two categories, its extension by Pillai's trace."""
        model_df, residual_df = self._degrees_of_freedom
        odds = self.explained / np.maximum(1 - self.explained, LEAST_UNEXPLAINED)
        return np.where(self._testable(), odds * residual_df / np.maximum(model_df, 1), 0.0)

    def p_values(self) -> Floats:
        """The F test; for two categories, Pearson's chi-squared test."""
        model_df, residual_df = self._degrees_of_freedom
        chi_squared = self.n_rows * self.explained * np.minimum(self.column_df, self.target_df)
        tails = np.ones(len(model_df))
        by_table, by_f = self._testable() & self.both_nominal, self._testable() & ~self.both_nominal
        tails[by_table] = special.chdtrc(model_df[by_table], chi_squared[by_table])
        tails[by_f] = special.fdtrc(model_df[by_f], residual_df[by_f], self.f_statistics()[by_f])
        return tails

    @cached_property
    def _degrees_of_freedom(self) -> tuple[Floats, Floats]:
        fewer = np.minimum(self.column_df, self.target_df)
        more = np.maximum(self.column_df, self.target_df)
        return fewer * more, fewer * (self.n_rows - 1 - more)

    def _testable(self) -> Bools:
        """Both sides vary, and there are too many rows for a perfect fit to be certain."""
        model_df, residual_df = self._degrees_of_freedom
        return (model_df > 0) & (residual_df > 0)


def midranks(block: Floats, weights: Floats) -> Floats:
    """The ranks within each row of `block`, up to a shift. A missing value stays missing."""
    order = np.argsort(block, axis=1)
    starts = np.arange(len(block) + 1) * block.shape[1]
    ranks = np.array(block, order="C")
    _rank(ranks.ravel(), (order + starts[:-1, None]).ravel(), weights[order].ravel(), starts, 0.0)
    return ranks


def sparse_midranks(columns: Any, weights: Floats) -> Any:
    """The ranks within each column of a CSC array, shifted so that the zeros stay zeros."""
    starts = columns.indptr.astype(np.int64)
    order = np.lexsort((columns.data, np.repeat(np.arange(columns.shape[1]), np.diff(starts))))
    ranks = columns.copy()
    _rank(ranks.data, order, weights[columns.indices[order]], starts, weights.sum())
    return ranks


@kernel
def _rank(values: Floats, order: Ints, weights: Floats, starts: Ints, total: float) -> None:
    """Rank in place. `weights` follow `order`; what a column lacks of `total` is its zeros."""
    for column in range(len(starts) - 1):
        first, end = starts[column], starts[column + 1]
        stored = negative = 0.0
        for place in range(first, end):
            stored += weights[place]
            if values[order[place]] < 0:
                negative += weights[place]
        half_of_zeros = max(total - stored, 0.0) / 2
        below = -negative
        while first < end and not np.isnan(values[order[first]]):
            value, last, tied = values[order[first]], first, 0.0
            while last < end and values[order[last]] == value:
                tied += weights[last]
                last += 1
            rank = below + tied / 2 + (half_of_zeros if value > 0 else -half_of_zeros)
            for place in range(first, last):
                values[order[place]] = rank
            below += tied
            first = last


class AgainstClasses:
    def __init__(self, classes: Ints, weights: Floats) -> None:
        self.classes, self.weights = classes, weights
        self.sizes = np.bincount(classes, weights)
        members = sparse.csr_array((weights, (np.arange(len(classes)), classes)))
        self.members = members.toarray() if len(self.sizes) <= _MOST_DENSE_CLASSES else members
        self.basis = self.members

    def split(self, sums: Floats) -> tuple[Floats, Floats, int]:
        """From the products with `basis`: the totals, the explained squares, and their freedom."""
        totals = sums @ np.ones(len(self.sizes))
        shifted = sums.T - self.sizes[:, None] / self.sizes.sum() * totals
        return totals, (1 / self.sizes) @ np.square(shifted), len(self.sizes) - 1

    def complete(self, values: Any, squares: Floats) -> Measures:
        """`values` may be sparse and off centre; `squares` are summed about their means."""
        between = _between(as_dense(values @ self.members), self.sizes)
        return between / squares, self.sizes.sum(), 1, len(self.sizes) - 1

    def with_missing(self, values: Floats) -> Measures:
        sizes = ~np.isnan(values) @ self.members
        values, squares = centred(values, self.weights)
        between = _between(values @ self.members, sizes)
        return between / squares, sizes.sum(axis=1), 1, np.count_nonzero(sizes, axis=1) - 1

    def nominal(self, codes: Floats) -> Measures:
        known = ~np.isnan(codes)
        levels, n_classes = codes[known].astype(np.int64), len(self.sizes)
        n_cells = (levels.max() + 1) * n_classes
        require_memory(32 * n_cells, "A table of levels by classes", "Leave out that column.")
        counts = np.bincount(levels * n_classes + self.classes[known], self.weights[known], n_cells)
        observed = counts.reshape(-1, n_classes)
        observed = observed[observed.any(axis=1)][:, observed.any(axis=0)]
        total, column_df, target_df = observed.sum(), observed.shape[0] - 1, observed.shape[1] - 1
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0) / total)
        chi_squared = ((observed - expected) ** 2 / expected).sum()
        return chi_squared / total / max(min(column_df, target_df), 1), total, column_df, target_df


class AgainstNumbers:
    def __init__(self, target: Floats, weights: Floats, ranks: bool) -> None:
        self.target, self.weights, self.ranks = target, weights, ranks
        values, squares = self._where_known(np.zeros((1, len(target))))
        self.direction = weights * values[0] / np.sqrt(squares[0])
        self.basis = np.c_[weights, self.direction]

    def split(self, sums: Floats) -> tuple[Floats, Floats, int]:
        """From the products with `basis`: the totals, the explained squares, and their freedom."""
        return sums[:, 0], sums[:, 1] ** 2, 1

    def complete(self, values: Any, squares: Floats) -> Measures:
        """`values` may be sparse and off centre; `squares` are summed about their means."""
        return (values @ self.direction) ** 2 / squares, self.weights.sum(), 1, 1

    def with_missing(self, values: Floats) -> Measures:
        n_rows = ~np.isnan(values) @ self.weights
        target, target_squares = self._where_known(values)
        values, squares = centred(values, self.weights)
        products = (values * target) @ self.weights
        return quotient(products**2 / squares, target_squares), n_rows, 1, target_squares > 0

    def nominal(self, codes: Floats) -> Measures:
        known = ~np.isnan(codes)
        target, squares = self._where_known(codes[None])
        levels, weights = codes[known].astype(np.int64), self.weights[known]
        sizes, sums = np.bincount(levels, weights), np.bincount(levels, weights * target[0, known])
        explained = quotient(_between(sums[None], sizes), squares)[0]
        return explained, weights.sum(), np.count_nonzero(sizes) - 1, squares[0] > 0

    def _where_known(self, values: Floats) -> tuple[Floats, Floats]:
        """For each column, the `centred` target on the rows where that column is known."""
        target = np.where(np.isnan(values), np.nan, self.target)
        if self.ranks:
            target = midranks(target, self.weights)
        # From 0 to 1: a target that is constant on those rows is then exactly zero.
        target -= np.nanmin(target, axis=1, keepdims=True)
        spans = np.nanmax(target, axis=1, keepdims=True)
        return centred(target / np.where(spans > 0, spans, 1), self.weights)


def centred(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row less its mean, with zeros for missing values, and its sum of squares."""
    known = ~np.isnan(values)
    means = np.where(known, values, 0) @ weights / (known @ weights)
    values = np.where(known, values - means[:, None], 0)
    return values, np.square(values) @ weights


def _between(sums: Array, sizes: Array) -> Floats:
    """The sum of squares between groups, from each group's sum and size."""
    mean = sums.sum(axis=1, keepdims=True) / sizes.sum(axis=-1, keepdims=True)
    between: Floats = quotient((sums - mean * sizes) ** 2, sizes).sum(axis=1)
    return between


def measure_association(table: Table, context: Context, ranks: bool) -> Association:
    """With `ranks`, the numbers on either side are replaced by their ranks."""
    scan = _Scan(table, ranks)
    varies = table.low < table.high
    # The codes of two levels are their own indicator, so they can go with the numbers.
    numeric = varies & (table.n_levels <= 2)
    complete = numeric & ~table.has_missing
    fields = np.zeros((4, table.n_columns))
    if not ranks and (done := scan.at_once(complete, fields, context)) is not None:
        complete &= ~done
    mostly_zero = _mostly_zero(table)
    dense_step = table.block_width
    routes = (
        (scan.sparse, complete & mostly_zero, _sparse_step(table)),
        (scan.dense, complete & ~mostly_zero, dense_step),
        (scan.with_missing, numeric & table.has_missing, dense_step),
        (scan.nominal, varies & ~numeric, min(dense_step, _NOMINAL_COLUMNS_PER_PIECE)),
    )

    def fill(job: tuple[Callable[[Ints], Measures], Ints]) -> None:
        measure, columns = job
        for field, values in zip(fields, measure(columns), strict=True):
            field[columns] = values

    for measure, mask, step in routes:
        columns = np.flatnonzero(mask)
        context.map(fill, [(measure, columns[piece]) for piece in slices(len(columns), step)])
    explained, n_rows, column_df, target_df = fields
    both_nominal = table.nominal & table.target.is_classification
    return Association(explained.clip(0, 1), n_rows, column_df, target_df, both_nominal)


def _mostly_zero(table: Table) -> Bools:
    """The sparse columns whose mean is within their spread, so that they need no centring."""
    if not table.is_sparse:
        return np.zeros(table.n_columns, bool)
    heaviest = np.concatenate([[0], np.sort(table.row_weights)[::-1].cumsum()])
    return np.asarray(heaviest[table.n_stored] <= heaviest[-1] / 2)


class _Scan:
    def __init__(self, table: Table, ranks: bool) -> None:
        self.table, self.ranks, self.weights = table, ranks, table.row_weights
        self.total = self.weights.sum()
        self.against = (
            AgainstClasses(table.target.values, self.weights)
            if table.target.is_classification
            else AgainstNumbers(table.target.values, self.weights, ranks)
        )

    def at_once(self, wanted: Bools, fields: Floats, context: Context) -> Bools | None:
        """Measure complete columns without copying them, and tell for which no digit was lost.

        None if that does not pay: for a few columns of the matrix, or many classes.
        """
        table, basis = self.table, self.against.basis
        if 2 * wanted.sum() < table.matrix.shape[1] or sparse.issparse(basis):
            return None
        centre = bool((wanted & ((table.low > 0) | (table.high < 0))).any())
        sums, squares = sums_and_squares(table.matrix, basis, table.weights, centre, context)
        with np.errstate(all="ignore"):
            totals, between, target_df = self.against.split(sums)
            within = squares - totals**2 / self.total
            is_exact = (
                (within > _LEAST_SHARE_LEFT * squares) & (within > _TINY) & (within < 1 / _TINY)
            )
            explained = (between / within)[table.positions]
        done: Bools = wanted & is_exact[table.positions]
        for field, values in zip(fields, (explained, self.total, 1, target_df), strict=True):
            np.copyto(field, values, where=done)
        return done

    def dense(self, columns: Ints) -> Measures:
        values = dense_numbers(self.table, columns, self.ranks)
        values -= (values @ self.weights / self.total)[:, None]
        return self.against.complete(values, np.square(values) @ self.weights)

    def sparse(self, columns: Ints) -> Measures:
        values = sparse_numbers(self.table, columns, self.ranks)
        squares = values.power(2) @ self.weights - (values @ self.weights) ** 2 / self.total
        return self.against.complete(values, squares)

    def with_missing(self, columns: Ints) -> Measures:
        return self.against.with_missing(dense_numbers(self.table, columns, self.ranks))

    def nominal(self, columns: Ints) -> Measures:
        each = [self.against.nominal(codes) for codes in self.table.block(columns)]
        explained, n_rows, column_df, target_df = np.array(each, np.float64).T
        return explained, n_rows, column_df, target_df


def dense_numbers(table: Table, columns: Ints, ranks: bool) -> Floats:
    """Ranks, or the values from 0 to 1, where no offset or scale can cost a digit."""
    values = table.block(columns)
    if ranks:
        return midranks(values, table.row_weights)
    values -= table.low[columns, None]
    values *= 1 / (table.high[columns] - table.low[columns])[:, None]
    return values


def sparse_numbers(table: Table, columns: Ints, ranks: bool) -> Any:
    """Like `dense_numbers`, as a CSR array in which the zeros stay zeros."""
    values = table.sparse_block(columns)
    if ranks:
        return sparse_midranks(values, table.row_weights).T
    spans = table.high[columns] - table.low[columns]
    values.data = values.data / np.repeat(spans, np.diff(values.indptr))
    return values.T


def number_pieces(
    table: Table, wanted: Bools, ranks: bool
) -> list[tuple[Ints, Callable[[Ints], Any]]]:
    """Some columns in pieces, each with the function that reads it, sparse where that is exact."""
    is_sparse = _mostly_zero(table) & ~table.has_missing
    routes = (
        (sparse_numbers, wanted & is_sparse, _sparse_step(table) // 8),
        (dense_numbers, wanted & ~is_sparse, _CELLS_PER_PIECE // table.n_rows),
    )
    return [
        (columns[some], partial(read, table, ranks=ranks))
        for read, mask, step in routes
        for columns in [np.flatnonzero(mask)]
        for some in slices(len(columns), step)
    ]


def _sparse_step(table: Table) -> int:
    return min(_SPARSE_COLUMNS_PER_PIECE, _SUMS_PER_PIECE // max(table.target.n_classes, 1))

"""Measure every column's `Association` with the target, each by the cheapest sound route."""

from collections.abc import Callable

import numpy as np

from tamiz.criteria.filters.association.measure import Association
from tamiz.criteria.filters.association.midranks import midranks, sparse_midranks
from tamiz.criteria.filters.association.sums import AgainstClasses, AgainstNumbers, Measures
from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.context import Context, slices

_SPARSE_COLUMNS_PER_PIECE = 8192
_SUMS_PER_PIECE = 1 << 20
_NOMINAL_COLUMNS_PER_PIECE = 256


def measure_association(table: Table, context: Context, ranks: bool) -> Association:
    """With `ranks`, the numbers on either side are replaced by their ranks."""
    scan = _Scan(table, ranks)
    varies = table.low < table.high
    # The codes of two levels are their own indicator, so they can go with the numbers.
    numeric = varies & (table.n_levels <= 2)
    complete = numeric & ~table.has_gaps
    mostly_zero = _mostly_zero(table)
    dense_step = table.block_slices()[0].stop
    sparse_step = min(_SPARSE_COLUMNS_PER_PIECE, _SUMS_PER_PIECE // max(table.target.n_classes, 1))
    routes = (
        (scan.sparse, complete & mostly_zero, sparse_step),
        (scan.dense, complete & ~mostly_zero, dense_step),
        (scan.with_gaps, numeric & table.has_gaps, dense_step),
        (scan.nominal, varies & ~numeric, min(dense_step, _NOMINAL_COLUMNS_PER_PIECE)),
    )
    fields = np.zeros((4, table.n_columns))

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
    mostly_zero: Bools = heaviest[np.diff(table.matrix.indptr)] <= heaviest[-1] / 2
    return mostly_zero[table.positions]


class _Scan:
    def __init__(self, table: Table, ranks: bool) -> None:
        self.table, self.ranks, self.weights = table, ranks, table.row_weights
        self.total = self.weights.sum()
        self.against = (
            AgainstClasses(table.target.values, self.weights)
            if table.target.is_classification
            else AgainstNumbers(table.target.values, self.weights, ranks)
        )

    def dense(self, columns: Ints) -> Measures:
        values = self._numbers(columns)
        values -= (values @ self.weights / self.total)[:, None]
        return self.against.complete(values, np.square(values) @ self.weights)

    def sparse(self, columns: Ints) -> Measures:
        values = self.table.sparse_block(columns)
        if self.ranks:
            values = sparse_midranks(values, self.weights)
        else:
            values.data = values.data / np.repeat(self._spans(columns), np.diff(values.indptr))
        values = values.T
        squares = values.power(2) @ self.weights - (values @ self.weights) ** 2 / self.total
        return self.against.complete(values, squares)

    def with_gaps(self, columns: Ints) -> Measures:
        return self.against.with_gaps(self._numbers(columns))

    def nominal(self, columns: Ints) -> Measures:
        each = [self.against.nominal(codes) for codes in self.table.block(columns)]
        explained, n_rows, column_df, target_df = np.array(each, np.float64).T
        return explained, n_rows, column_df, target_df

    def _numbers(self, columns: Ints) -> Floats:
        """Ranks, or the values from 0 to 1, where no offset or scale can cost a digit."""
        values = self.table.block(columns)
        if self.ranks:
            return midranks(values, self.weights)
        values -= self.table.low[columns, None]
        values *= 1 / self._spans(columns)[:, None]
        return values

    def _spans(self, columns: Ints) -> Floats:
        return self.table.high[columns] - self.table.low[columns]

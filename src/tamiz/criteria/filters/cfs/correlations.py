"""The absolute correlations that CFS uses for a numeric target (Hall 2000).

A nominal column is taken apart into one indicator per level, and their correlations are averaged
with the levels' shares as weights; between two nominal columns, with the pairs of levels' shares.
With two levels that is the correlation of the codes, so such a column counts as a number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.criteria.filters.cfs.standardising import level_codes, standardise, standardised
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices

_CELLS_PER_SLICE = 1 << 19
# A correlation below this is rounding.
_NO_CORRELATION = 1e-14


class Correlations:
    """The associations of CFS for a quantity. Unless `fills_levels`, a nominal gap is a level."""

    def __init__(self, table: Table, fills_levels: bool, context: Context) -> None:
        self._context = context
        self._shares = table.row_weights / table.row_weights.sum()
        self._split = table.nominal & ((table.n_levels > 2) | table.has_gaps) & ~table.constant
        # Where each column stands among those of its own kind.
        self._place = np.where(self._split, self._split.cumsum(), (~self._split).cumsum()) - 1
        numbers = table.select(~self._split)
        self._numbers = standardised(numbers, self._shares, context)
        self._levels = level_codes(table.select(self._split), fills_levels, context)
        cells = self._numbers.size / max(numbers.n_columns, 1)
        self._cells_per_column = int(cells) + 1
        target = standardise(table.target.values[None].copy(), self._shares)[0]
        self.relevance = self._with_number(target, np.arange(table.n_columns))
        filled = table.has_gaps & (~table.nominal | fills_levels)
        note = f"Gaps in {filled.sum():,} column(s) were filled with the mean or commonest level."
        self.notes = [note] if filled.any() else []

    def between(self, anchor: int, columns: Ints) -> Floats:
        if self._split[anchor]:
            return self._with_levels(self._levels[self._place[anchor]], columns)
        values = _dense(self._numbers[[self._place[anchor]]])[0]
        return self._with_number(values - (values * self._shares).sum(), columns)

    def _with_number(self, values: Floats, columns: Ints) -> Floats:
        """Against `values`, which have mean 0 and variance 1."""
        weighted = values * self._shares

        def of_numbers(block: Any) -> Floats:
            # einsum keeps to this thread, as BLAS would not.
            dense = isinstance(block, np.ndarray)
            sums: Floats = np.einsum("ij,j", block, weighted) if dense else block @ weighted
            return np.abs(sums)

        def of_levels(codes: Ints) -> float:
            level_weights = _level_weights(np.bincount(codes, self._shares))
            return float((level_weights * np.abs(np.bincount(codes, weighted))).sum())

        return self._each(columns, of_numbers, of_levels, self._cells_per_column)

    def _with_levels(self, codes: Ints, columns: Ints) -> Floats:
        shares = np.bincount(codes, self._shares)
        indicators = sparse.csr_array((self._shares, (np.arange(len(codes)), codes)))

        def of_numbers(block: Any) -> Floats:
            sums = _dense(block @ indicators)
            covariances = sums - sums.sum(axis=1, keepdims=True) * shares
            return np.asarray((np.abs(covariances) * _level_weights(shares)).sum(axis=1))

        def of_levels(other_codes: Ints) -> float:
            other_shares = np.bincount(other_codes, self._shares)
            if min(len(shares), len(other_shares)) == 1:
                return 0.0
            joint = sparse.csr_array((self._shares, (codes, other_codes))).tocoo()
            one, other = shares[joint.row], other_shares[joint.col]
            correlations = (joint.data - one * other) / np.sqrt(
                one * (1 - one) * other * (1 - other)
            )
            return float((joint.data * np.abs(correlations)).sum())

        return self._each(columns, of_numbers, of_levels, self._cells_per_column + len(shares))

    def _each(
        self,
        columns: Ints,
        of_numbers: Callable[[Any], Floats],
        of_levels: Callable[[Ints], float],
        cells: int,
    ) -> Floats:
        """Apply one function to blocks of numeric columns, and the other to each nominal one."""
        answers = np.empty(len(columns))
        split, places = self._split[columns], self._place[columns]
        numeric = places[~split]
        parts = self._context.map(
            lambda piece: of_numbers(self._numbers[numeric[piece]]),
            slices(len(numeric), _CELLS_PER_SLICE // cells),
        )
        answers[~split] = np.concatenate([np.empty(0), *parts])
        answers[split] = self._context.map(of_levels, (self._levels[at] for at in places[split]))
        return np.where(answers > _NO_CORRELATION, answers, 0.0)


def _dense(block: Any) -> Floats:
    return np.asarray(block.toarray() if sparse.issparse(block) else block)


def _level_weights(shares: Array) -> Floats:
    """Each level's share, over its indicator's standard deviation."""
    return np.sqrt(shares / (1 - shares)) if len(shares) > 1 else np.zeros(1)

"""Sums of a symmetric term over the pairs of a subset, each term computed when first needed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tamiz.engine.objective import Subset
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context
from tamiz.support.kernels import kernel

Terms = Callable[[int, Ints, Context], Floats]
"""The term between one column and each of some others."""

_STORED_TERMS = 1 << 24


class PairSums:
    """Keeps the latest *rows* (one column's terms with all others), and their sum over a subset."""

    def __init__(self, terms: Terms, n_columns: int, context: Context) -> None:
        self._terms, self._context = terms, context
        self._columns = np.arange(n_columns)
        # Pages that are never written cost no memory, so a short search pays for its rows only.
        self._rows = np.empty((min(max(_STORED_TERMS // n_columns, 1), n_columns), n_columns))
        self._slots = np.full(n_columns, -1)
        self._n_computed = 0
        self._summed: set[int] = set()
        self._sums = np.zeros(n_columns)
        self._n_subtracted = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return PairSums, (self._terms, len(self._columns), self._context)

    def within(self, subset: Ints) -> float:
        """The sum of the term over the pairs of a subset."""
        total = _stored_sum(self._rows, self._slots, subset)
        if total == total:  # not NaN
            return total
        lacking = self._slots[subset] < 0
        if len(self._rows) == len(self._columns):
            for column in subset[lacking]:
                self._row(column)
            return _stored_sum(self._rows, self._slots, subset)
        # On a wide table a whole row costs far more than the few terms that are wanted.
        stored, fresh = subset[~lacking], subset[lacking]
        total = _stored_sum(self._rows, self._slots, stored)
        total += self._rows[np.ix_(self._slots[stored], fresh)].sum()
        for k in range(1, len(fresh)):
            total += self._terms(fresh[k], fresh[:k], self._context).sum()
        return float(total)

    def towards(self, subset: Subset) -> Floats:
        """For every column, the sum of its terms with the other members of a subset."""
        wanted = set(subset)
        gone = self._summed - wanted
        # Subtraction leaves rounding behind, so start afresh once that costs no more than it has.
        if self._n_subtracted + len(gone) >= len(wanted):
            self._summed, self._sums, self._n_subtracted = set(), np.zeros_like(self._sums), 0
        for column in sorted(self._summed - wanted):
            self._sums -= self._row(column)
            self._summed.remove(column)
            self._n_subtracted += 1
        for column in sorted(wanted - self._summed):
            self._sums += self._row(column)
            self._summed.add(column)
        return self._sums

    def _row(self, column: int) -> Floats:
        if self._slots[column] < 0:
            others = self._columns != column
            terms = np.zeros(len(others))
            terms[others] = self._terms(column, self._columns[others], self._context)
            slot = self._n_computed % len(self._rows)
            self._slots[self._slots == slot] = -1
            self._rows[slot], self._slots[column] = terms, slot
            self._n_computed += 1
        row: Floats = self._rows[self._slots[column]]
        return row


@kernel
def _stored_sum(rows: Floats, slots: Ints, subset: Ints) -> float:
    """NaN if some pair is in no stored row."""
    total = 0.0
    for k in range(len(subset)):
        column, part = subset[k], 0.0
        for other in subset[:k]:
            if slots[column] >= 0:
                part += rows[slots[column], other]
            elif slots[other] >= 0:
                part += rows[slots[other], column]
            else:
                return np.nan
        total += part
    return total

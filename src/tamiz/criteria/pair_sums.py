"""Sums of a symmetric term over the pairs of a subset, as CFS, mRMR and JMI need them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

Terms = Callable[[int, Ints], Floats]
"""The term between one column and each of some others."""

_STORED_TERMS = 1 << 24
_NO_SLOT = 0


class PairSums:
    """Computes each term when it is first needed, and keeps a fixed number of them.

    It holds some rows of the matrix of terms, with 0 on the diagonal and NaN where a term is not
    yet known. When the rows run out, the one that was used longest ago is given up.
    """

    def __init__(self, terms: Terms, n_columns: int) -> None:
        self._terms = terms
        self._all = np.arange(n_columns)
        capacity = max(min(n_columns, _STORED_TERMS // max(n_columns, 1)), 1)
        # The system provides the memory of a row only once it is written.
        self._rows = np.empty((capacity + 1, n_columns))
        self._rows[_NO_SLOT] = np.nan
        self._slots = np.full(n_columns, _NO_SLOT)
        self._held: dict[int, None] = {}
        self._summed: set[int] = set()
        self._sums = np.zeros(n_columns)
        self._n_subtracted = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return PairSums, (self._terms, len(self._all))

    def of(self, anchor: int, columns: Ints | slice = slice(None)) -> Floats:
        """The terms between one column and others, to be read before the next call."""
        row = self._row(anchor)
        unknown = np.isnan(row[columns])
        if unknown.any():
            wanted = self._all[columns][unknown]
            row[wanted] = self._terms(anchor, wanted)
        return row[columns]

    def within(self, columns: Ints) -> float:
        """The sum over the pairs of some columns."""
        parts = np.empty(len(columns))
        total = _stored_sums(self._rows, self._slots, columns, parts)
        if total == total:  # not NaN
            return total
        for at in np.flatnonzero(np.isnan(parts)).tolist():
            parts[at] = self.of(int(columns[at]), columns[:at]).sum()
        return float(parts.sum())

    def towards(self, subset: Iterable[int]) -> Floats:
        """For every column, the sum of its terms with the other members of a subset.

        A search asks about similar subsets in turn, so the last answer is updated.
        """
        wanted = set(subset)
        # Subtraction leaves rounding behind, so start afresh once that costs no more than it has.
        if self._n_subtracted + len(self._summed - wanted) >= len(wanted):
            self._summed, self._sums, self._n_subtracted = set(), np.zeros_like(self._sums), 0
        for column in sorted(self._summed - wanted):
            self._sums -= self.of(column)
            self._summed.remove(column)
            self._n_subtracted += 1
        for column in sorted(wanted - self._summed):
            self._sums += self.of(column)
            self._summed.add(column)
        return self._sums

    def _row(self, anchor: int) -> Floats:
        if anchor in self._held:
            del self._held[anchor]
        else:
            self._admit(anchor)
        self._held[anchor] = None
        row: Floats = self._rows[self._slots[anchor]]
        return row

    def _admit(self, anchor: int) -> None:
        slot = len(self._held) + 1
        if slot == len(self._rows):
            oldest = next(iter(self._held))
            del self._held[oldest]
            slot, self._slots[oldest] = self._slots[oldest], _NO_SLOT
        others = np.fromiter(self._held, np.int64)
        row = self._rows[slot]
        row[:] = np.nan
        row[others] = self._rows[self._slots[others], anchor]
        row[anchor] = 0.0
        self._slots[anchor] = slot


@kernel
def _stored_sums(rows: Floats, slots: Ints, columns: Ints, parts: Floats) -> float:
    """Sum each column's terms with those before it into `parts`, and all of those."""
    total = 0.0
    for at in range(len(columns)):
        column, part = columns[at], 0.0
        for other in columns[:at]:
            term = rows[slots[column], other]
            part += rows[slots[other], column] if np.isnan(term) else term
        parts[at] = part
        total += part
    return total

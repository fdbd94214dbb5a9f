"""The pair terms of CFS, computed when first needed and kept within a fixed amount of memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tamiz.support.arrays import Floats, Ints

_MOST_CELLS = 1 << 24
_NO_SLOT = 0


class PairTerms:
    """Some rows of the symmetric matrix of `between`, with NaN where a term is not yet known.

    The diagonal is 1. When the rows run out, the one that was used longest ago is given up.
    """

    def __init__(self, between: Callable[[int, Ints], Floats], n_columns: int) -> None:
        self._between = between
        self._all = np.arange(n_columns)
        capacity = max(min(n_columns, _MOST_CELLS // max(n_columns, 1)), 1)
        # The system provides the memory of a row only once it is written.
        self._rows = np.empty((capacity + 1, n_columns))
        self._rows[_NO_SLOT] = np.nan
        self._slots = np.full(n_columns, _NO_SLOT)
        self._held: dict[int, None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PairTerms, (self._between, len(self._all))

    def of(self, anchor: int, columns: Ints | slice = slice(None)) -> Floats:
        """The terms between one column and others, to be read before the next call."""
        row = self._row(anchor)
        unknown = np.isnan(row[columns])
        if unknown.any():
            wanted = self._all[columns][unknown]
            row[wanted] = self._between(anchor, wanted)
        return row[columns]

    def total(self, columns: Ints) -> float:
        """The sum over all ordered pairs of some columns, each with itself too."""
        if len(columns) < len(self._rows):
            # Reading the terms in one go is what keeps a search over many small subsets quick.
            total = float(self._rows[self._slots[columns][:, None], columns].sum())
            if not np.isnan(total):
                return total
        return float(np.sum([self.of(anchor, columns).sum() for anchor in columns.tolist()]))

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
        row[anchor] = 1.0
        self._slots[anchor] = slot

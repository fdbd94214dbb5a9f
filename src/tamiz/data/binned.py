"""Columns reduced to a few levels each, as `tamiz.data.binning` makes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.support.arrays import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class Binned:
    """A level for each row of each column. Levels are labels: their order means nothing.

    Attributes
    ----------
    codes : ndarray or sparse CSR array
        One **row** per column, uint8 where that is enough. Level 0 holds a sparse column's zeros.
    n_levels : ndarray
        Per column. A level may have no row.
    has_gaps : ndarray
        The columns whose last level holds the gaps, beside at least one known value.
    """

    codes: Any
    n_levels: Ints
    has_gaps: Bools

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.codes))

    def column(self, column: int) -> Ints:
        """The level of each row."""
        if not self.is_sparse:
            return np.asarray(self.codes[column], np.int64)
        stored = slice(*self.codes.indptr[column : column + 2])
        levels = np.zeros(self.codes.shape[1], np.int64)
        levels[self.codes.indices[stored]] = self.codes.data[stored]
        return levels

    def dense(self, columns: Ints) -> tuple[Array, Ints]:
        """A dense array that holds these columns, and which of its rows they are."""
        if self.is_sparse:
            return self.codes[columns].toarray(), np.arange(len(columns))
        return self.codes, columns

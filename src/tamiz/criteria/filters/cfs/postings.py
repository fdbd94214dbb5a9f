"""Discretised columns as lists of rows, one list per bin, for dense and sparse tables alike."""

from dataclasses import dataclass

import numpy as np

from tamiz.data.mdl import Bins
from tamiz.data.sorting import pieces
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context
from tamiz.support.kernels import kernel


@dataclass(frozen=True)
class Postings:
    """Bin ``b`` holds ``rows[starts[b]:starts[b + 1]]``.

    Each column has one `unlisted` bin, which holds the remaining rows: its largest, or in a sparse
    table that of the zeros. So a column with one bin takes no room.
    """

    starts: Ints
    rows: Array
    unlisted: Ints

    def codes(self, first_bin: int, end_bin: int, column: int, n_rows: int) -> Array:
        """Each row's bin, counted from the column's first."""
        codes = np.full(n_rows, self.unlisted[column] - first_bin, np.uint32)
        starts = self.starts[first_bin : end_bin + 1]
        codes[self.rows[starts[0] : starts[-1]]] = np.arange(len(starts) - 1).repeat(
            np.diff(starts)
        )
        return codes


def make_postings(table: Table, bins: Bins, context: Context) -> Postings:
    if table.is_sparse:
        unlisted = bins.starts[:-1] + bins.total((bins.tops < 0).astype(np.int64))
    else:
        sizes = bins.counts.sum(axis=1) * ~bins.is_gap
        largest = np.flatnonzero(sizes == bins.repeat(np.maximum.reduceat(sizes, bins.starts[:-1])))
        unlisted = largest[np.searchsorted(largest, bins.starts[:-1])]
    divided = np.flatnonzero(bins.sizes > 1)
    view = table.select(divided)
    lengths = np.zeros(len(bins.tops), np.int64)

    def listed_rows(piece: slice) -> Array:
        columns = divided[piece]
        if view.is_sparse:
            block = view.sparse_block(piece)
            starts, values = block.indptr.astype(np.int64), block.data
        else:
            starts, values = np.arange(len(columns) + 1) * view.n_rows, view.block(piece).ravel()
        entries = np.empty(len(values), np.uint32)
        count = _list_entries(
            starts, values, columns, bins.starts, bins.tops, unlisted,
            np.empty(len(values), np.int64), lengths, entries,
        )  # fmt: skip
        rows = block.indices[entries[:count]] if view.is_sparse else entries[:count] % view.n_rows
        return np.asarray(rows, np.uint32)

    rows = np.concatenate([np.empty(0, np.uint32), *context.map(listed_rows, pieces(view))])
    return Postings(np.concatenate([[0], lengths.cumsum()]), rows, unlisted)


@kernel
def _list_entries(
    starts: Ints, values: Floats, columns: Ints, bin_starts: Ints, tops: Floats, unlisted: Ints,
    bin_of: Ints, lengths: Ints, entries: Array,
) -> int:  # fmt: skip
    """Counting sort of the listed `entries` by bin. Fills in `lengths`; returns their sum."""
    count = 0
    for position, column in enumerate(columns):
        first, end = bin_starts[column], bin_starts[column + 1]
        for entry in range(starts[position], starts[position + 1]):
            # A binary search without branches, which noise would mispredict. NaN goes last.
            found, width = first, end - first
            while width > 1:
                half = width // 2
                found += half * (not values[entry] <= tops[found + half - 1])
                width -= half
            bin_of[entry] = found
            lengths[found] += 1
        lengths[unlisted[column]] = 0
        # For the moment `lengths` holds where each bin's next entry goes.
        begin = count
        for found in range(first, end):
            lengths[found], count = count, count + lengths[found]
        for entry in range(starts[position], starts[position + 1]):
            found = bin_of[entry]
            if found != unlisted[column]:
                entries[lengths[found]] = entry
                lengths[found] += 1
        for found in range(first, end):
            lengths[found], begin = lengths[found] - begin, lengths[found]
    return count

"""Count and sum the contingency tables behind mutual information."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from tamiz.data.binning import Binned
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.parallel import Context, slices

STEPS_PER_CELL = 8

# Bits count a cell for 64 rows at once, but each cell apart, so they win on small tables only.
_MOST_PACKED_LEVELS = 16
_MOST_PACKED_CELLS = 160
_CELLS_PER_SLICE = 1 << 20
_NO_PLANES = np.empty((0, 0), np.uint64)

_MOST_TABULATED = 1 << 16
# A share of the total that may be no more than what rounding left of a subtraction.
_RESIDUE = 1e-11


@dataclass(frozen=True)
class Pivot:
    """A level for each row, each level's weight, and (if worth it) each level's rows as bits."""

    codes: Ints
    totals: Floats
    planes: Array


class JointCounts:
    """Counts by bits where rows have no weights and levels are few, else row by row.

    A *plane* has one bit per row, set where a column is at one level. Level 0 has no plane, as it
    has no stored entry in a sparse column: its counts are what the other levels leave over.
    """

    def __init__(self, binned: Binned, weights: Floats, weighted: bool, context: Context) -> None:
        self.binned, self.weights = binned, weights
        self._packs = not (weighted or binned.is_sparse)
        packed = self._packs & (binned.n_levels <= _MOST_PACKED_LEVELS)
        n_planes = np.where(packed, binned.n_levels - 1, 0)
        self._first_plane = np.where(packed, np.cumsum(n_planes) - n_planes, -1)
        self._planes = self._blank_planes(n_planes.sum())

        def pack(piece: slice) -> None:
            for level in range(1, n_planes[piece].max() + 1):
                columns = piece.start + np.flatnonzero(n_planes[piece] >= level)
                bits = np.packbits(binned.codes[columns] == level, axis=1, bitorder="little")
                planes = self._first_plane[columns] + level - 1
                self._planes.view(np.uint8)[planes, : bits.shape[1]] = bits

        if self._packs:
            context.map(pack, slices(len(n_planes), _CELLS_PER_SLICE // len(weights)))

    def _blank_planes(self, count: int) -> Array:
        return np.zeros((count, -(-len(self.weights) // 64)), np.uint64)

    def pivot(self, codes: Ints, n_levels: int) -> Pivot:
        packs = self._packs and n_levels <= _MOST_PACKED_CELLS
        planes = self._blank_planes(n_levels) if packs else _NO_PLANES
        totals = np.zeros(n_levels)
        _survey(codes, self.weights, totals, planes)
        return Pivot(codes, totals, planes)

    def steps(self, columns: Ints, n_pivot_levels: int) -> Ints:
        """About how many nanoseconds each column's table takes to count and to sum up."""
        n_rows, cells = len(self.weights), self.binned.n_levels[columns] * n_pivot_levels
        if self.binned.is_sparse:
            ends = self.binned.codes.indptr
            return np.asarray(3 * (ends[columns + 1] - ends[columns]) + STEPS_PER_CELL * cells)
        by_bits = (self._first_plane[columns] >= 0) & (cells - n_pivot_levels <= _MOST_PACKED_CELLS)
        return np.asarray(np.where(by_bits, cells * n_rows // 256, n_rows) + STEPS_PER_CELL * cells)

    def tables(self, columns: Ints, pivot: Pivot) -> tuple[Floats, Ints]:
        """The columns' tables (their levels by the pivot's), stacked; and where each starts."""
        starts = np.zeros(len(columns) + 1, np.int64)
        self.binned.n_levels[columns].cumsum(out=starts[1:])
        counts, codes = np.zeros((starts[-1], len(pivot.totals))), self.binned.codes
        if self.binned.is_sparse:
            stored = codes.data, codes.indices, codes.indptr
            _count_stored(*stored, columns, pivot.codes, self.weights, starts, counts)
        else:
            bits = self._planes, self._first_plane, pivot.planes
            _count_dense(codes, *bits, columns, pivot.codes, self.weights, starts, counts)
        _leave_over(pivot.totals, starts, counts)
        return counts, starts


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@kernel
def _survey(codes: Ints, weights: Floats, totals: Floats, planes: Array) -> None:
    for row in range(len(codes)):
        totals[codes[row]] += weights[row]
        if len(planes):
            planes[codes[row], row >> 6] |= np.uint64(1) << np.uint64(row & 63)


@kernel
def _count_dense(
    codes: Array,
    planes: Array,
    first_plane: Ints,
    pivot_planes: Array,
    columns: Ints,
    pivot: Ints,
    weights: Floats,
    starts: Ints,
    counts: Floats,
) -> None:
    for k in range(len(columns)):
        column, start, n_planes = columns[k], starts[k], starts[k + 1] - starts[k] - 1
        first = first_plane[column]
        if first >= 0 and 0 < n_planes * len(pivot_planes) <= _MOST_PACKED_CELLS:
            for plane in range(n_planes):
                at = np.uint64(first + plane)
                for other in range(len(pivot_planes)):
                    shared = 0
                    for word in range(planes.shape[1]):
                        shared += _popcount(planes[at, word] & pivot_planes[other, word])
                    counts[start + 1 + plane, other] = shared
        elif n_planes:
            for row in range(len(pivot)):
                counts[np.uint64(start + codes[column, row]), np.uint64(pivot[row])] += weights[row]


@kernel
def _count_stored(
    levels: Array,
    rows: Array,
    ends: Array,
    columns: Ints,
    pivot: Ints,
    weights: Floats,
    starts: Ints,
    counts: Floats,
) -> None:
    for k in range(len(columns)):
        for entry in range(ends[columns[k]], ends[columns[k] + 1]):
            counts[starts[k] + levels[entry], pivot[rows[entry]]] += weights[rows[entry]]


@kernel
def _leave_over(totals: Floats, starts: Ints, counts: Floats) -> None:
    for k in range(len(starts) - 1):
        for other in range(len(totals)):
            rest = totals[other]
            for level in range(starts[k] + 1, starts[k + 1]):
                rest -= counts[level, other]
            counts[starts[k], other] = max(rest, 0.0)


def tabulate_xlogx(total: float) -> Floats:
    """``x log2 x`` for the whole counts, which saves `remaining_bits` most of its logarithms."""
    counts = np.arange(int(min(total, _MOST_TABULATED)) + 1, dtype=np.float64)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


@kernel
def _xlogx(count: float, known: Floats) -> float:
    whole = np.int64(min(count, len(known) - 1.0))
    return known[np.uint64(whole)] if whole == count else count * np.log2(count)  # type: ignore[no-any-return]


@kernel
def remaining_bits(counts: Floats, starts: Ints, xlogx: Floats, bits: Floats) -> None:
    """Per table, its total times the entropy of the last axis given the first two."""
    for k in range(len(bits)):
        of_patterns = of_cells = 0.0
        for level in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            for other in range(counts.shape[1]):
                size = 0.0
                for label in range(counts.shape[2]):
                    size += counts[level, other, label]
                    of_cells += _xlogx(counts[level, other, label], xlogx)
                of_patterns += _xlogx(size, xlogx)
        bits[k] = of_patterns - of_cells


def spread_missing(
    counts: Floats, starts: Ints, has_missing: Bools, other_has_missing: bool
) -> None:
    """Share out the last level of the first axis and of the second, where that is "missing".

    A row that lacks one of the two values is shared by the frequencies of that column's known
    values. A row that lacks both is shared by the joint frequencies of the complete rows; or, if
    there is none, as if the columns were independent.
    """
    shares = np.empty((np.diff(starts).max(), counts.shape[1]))
    room = np.empty(len(shares)), np.empty(counts.shape[1])
    _spread(counts, starts, has_missing, other_has_missing, shares, *room)


@kernel
def _spread(
    counts: Floats,
    starts: Ints,
    has_missing: Bools,
    other_has_missing: bool,
    joint: Floats,
    margin: Floats,
    others: Floats,
) -> None:
    width = counts.shape[1] - other_has_missing
    for k in range(len(has_missing)):
        if not (has_missing[k] or other_has_missing):
            continue
        table = counts[starts[k] : starts[k + 1]]
        height = len(table) - has_missing[k]
        _known_shares(table, height, width, joint, margin, others)
        for level in range(height):
            for other in range(width):
                for label in range(counts.shape[2]):
                    if has_missing[k]:
                        table[level, other, label] += margin[level] * table[-1, other, label]
                    if other_has_missing:
                        table[level, other, label] += others[other] * table[level, -1, label]
                    if has_missing[k] and other_has_missing:
                        table[level, other, label] += joint[level, other] * table[-1, -1, label]
        table[height:] = 0.0
        table[:, width:] = 0.0


@kernel
def _known_shares(
    table: Floats, height: int, width: int, joint: Floats, margin: Floats, others: Floats
) -> None:
    margin[: len(table)] = 0.0
    others[:] = 0.0
    margin_known = others_known = both_known = 0.0
    for level in range(len(table)):
        for other in range(table.shape[1]):
            size = 0.0
            for label in range(table.shape[2]):
                size += table[level, other, label]
            joint[level, other] = size
            margin[level] += size
            others[other] += size
            margin_known += size * (level < height)
            others_known += size * (other < width)
            both_known += size * (level < height and other < width)
    for other in range(width):
        others[other] /= others_known
    overlap = both_known > _RESIDUE * margin_known
    for level in range(height):
        margin[level] /= margin_known
        for other in range(width):
            independent = margin[level] * others[other]
            joint[level, other] = joint[level, other] / both_known if overlap else independent

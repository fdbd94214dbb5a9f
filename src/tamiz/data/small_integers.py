"""Code columns of a few small whole numbers, such as genotypes, in one pass and with no sort."""

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Array, Bools, Ints
from tamiz.support.context import Context, slices
from tamiz.support.kernels import kernel

# A column's codes are noted as the bits of a 32-bit word, whose last bit means "not whole".
_STRAY = 31
_LARGEST = 127 - _STRAY
_CELLS_PER_SLICE = 1 << 21
_ROWS_PER_TILE = 64


def code_small_integers(
    table: Table, few: int, codes: Array, n_known: Ints, context: Context
) -> Bools:
    """Fill in `codes` and `n_known` for the columns of at most `few` such values, and mark them."""
    done = np.zeros(table.n_columns, bool)
    if not table.matrix.dtype.isnative:
        return done
    low, high = table.low, table.high
    small = (low > -_LARGEST) & (low < _LARGEST) & (high < low + _STRAY) & ~table.has_gaps
    columns = np.flatnonzero(small & (low % 1 == 0) & (high % 1 == 0))
    down, across = np.abs(table.matrix.strides)
    subtract_low = _code_by_rows if down > across else _code_by_columns

    def code(part: slice) -> None:
        own = columns[part]
        seen = np.zeros(len(own), np.uint32)
        subtract_low(table.matrix, table.positions[own], low[own].astype(np.int32), own, codes)
        _close_ranks(codes, own, seen)
        counts = np.bitwise_count(seen)
        done[own] = (seen >> _STRAY == 0) & (counts <= few)
        n_known[own] = np.where(done[own], counts, n_known[own])

    context.map(code, slices(len(columns), max(_CELLS_PER_SLICE // table.n_rows, 8)))
    return done


@kernel
def _code_by_columns(
    matrix: Array, positions: Ints, low: Array, columns: Ints, codes: Array
) -> None:
    for k in range(len(columns)):
        values, own, lowest = matrix[:, positions[k]], codes[columns[k]], low[k]
        for row in range(len(values)):
            whole = np.int32(values[row])
            own[row] = whole - lowest if whole == values[row] else _STRAY


@kernel
def _code_by_rows(matrix: Array, positions: Ints, low: Array, columns: Ints, codes: Array) -> None:
    """A few rows at a time become bytes, in the order of memory, and only those are transposed."""
    start = stop = positions[0]
    for position in positions:
        start, stop = min(start, position), max(stop, position)
    tile = np.empty((_ROWS_PER_TILE, stop + 1 - start), np.int8)
    for first in range(0, len(matrix), _ROWS_PER_TILE):
        for row in range(min(_ROWS_PER_TILE, len(matrix) - first)):
            values, small = matrix[first + row][start : stop + 1], tile[row]
            for at in range(len(values)):
                whole = np.int32(values[at])
                small[at] = whole if whole == values[at] else _LARGEST + _STRAY
        for k in range(len(columns)):
            own, lowest = codes[columns[k]][first : first + _ROWS_PER_TILE], low[k]
            place = np.uint64(positions[k] - start)
            for row in range(len(own)):
                own[row] = min(tile[row, place] - lowest, _STRAY)


@kernel
def _close_ranks(codes: Array, columns: Ints, seen: Array) -> None:
    """Note the codes that occur, and renumber them 0, 1, ... where some are skipped."""
    for k in range(len(columns)):
        own, bits = codes[columns[k]], np.uint32(0)
        for row in range(len(own)):
            bits = np.uint32(bits | np.uint32(1 << (own[row] & _STRAY)))
        seen[k] = bits
        if bits >> _STRAY == 0:
            for code in range(_STRAY - 1, 0, -1):
                if bits >> code and not (bits >> code) & 1:
                    for row in range(len(own)):
                        own[row] -= own[row] > code

"""Code columns of a few small whole numbers, such as genotypes, in one pass and with no sort."""

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Array, Bools, Ints
from tamiz.support.context import Context, slices
from tamiz.support.kernels import kernel

# A column's codes are noted as the bits of a 32-bit word, whose last bit means "not whole".
_STRAY = 31
_LARGEST = 100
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

    def code(part: slice) -> None:
        own = columns[part]
        seen = np.zeros(len(own), np.uint32)
        _subtract_low(table.matrix, table.positions[own], low[own].astype(np.int32), own, codes)
        _close_ranks(codes, own, seen)
        counts = np.bitwise_count(seen)
        done[own] = (seen >> _STRAY == 0) & (counts <= few)
        n_known[own] = np.where(done[own], counts, n_known[own])

    context.map(code, slices(len(columns), max(_CELLS_PER_SLICE // table.n_rows, 8)))
    return done


@kernel
def _subtract_low(matrix: Array, positions: Ints, low: Array, columns: Ints, codes: Array) -> None:
    n_rows = len(matrix)
    # A row-major matrix is read in tiles, so that each cache line is fetched once.
    tile = _ROWS_PER_TILE if abs(matrix.strides[0]) > abs(matrix.strides[1]) else n_rows
    for first in range(0, n_rows, tile):
        for k in range(len(columns)):
            values = matrix[first : first + tile, positions[k]]
            own, lowest = codes[columns[k], first : first + tile], low[k]
            for row in range(len(values)):
                whole = np.int32(values[row])
                own[row] = whole - lowest if whole == values[row] else _STRAY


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

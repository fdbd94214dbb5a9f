"""Equal-frequency bins. Unlike MDL's they never see the target, so they do not hide XOR."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.data.mdl import pieces
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import check_count
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

# A share of the total weight below which two cuts are equally near to a quantile.
_TIE = 1e-11

# A column's codes are noted as the bits of a 32-bit word, whose last bit means "not whole".
_STRAY = 31
_LARGEST = 127 - _STRAY
_INTEGER_CELLS_PER_SLICE = 1 << 21
_ROWS_PER_TILE = 64

_FEW_VALUES = 10
_ROWS_PER_CELL = 5
_CELLS_PER_SLICE = 1 << 18
_COLUMNS_PER_SLICE = 8
_UNWEIGHTED = np.empty(0)


@dataclass(frozen=True, eq=False)
class Binned:
    """A level for each row of each column. Levels are labels: their order means nothing.

    Attributes
    ----------
    codes : ndarray or sparse CSR array
        One **row** per column, uint8 where that is enough. Level 0 holds a sparse column's zeros.
    n_levels : ndarray
        Per column. A level may have no row.
    has_missing : ndarray
        The columns whose last level holds the missing values, beside at least one known value.
    """

    codes: Any
    n_levels: Ints
    has_missing: Bools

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


@dataclass(frozen=True)
class BinRule:
    """A column with at most `few` distinct values keeps them; any other gets up to `bins` bins.

    Each quantile ``k / bins`` is moved to the nearest place between two distinct values (the
    lower on a tie), so equal values share a bin, and a column that varies has at least two.
    """

    bins: int
    few: int

    def apply(
        self, values: Floats, ordered: Floats, weights: Floats, starts: Ints
    ) -> tuple[Array, Ints]:
        """The level of each value, and each column's number of levels of known values.

        Column `j` is ``values[starts[j]:starts[j + 1]]``. `ordered` holds the same values sorted
        within each column, NaN last; `weights` go with `ordered`, and are empty if all are 1.
        """
        codes, n_known = np.empty(len(values), np.int32), np.empty(len(starts) - 1, np.int64)
        room = np.empty((2, int(np.diff(starts).max())))
        _bin(values, ordered, weights, starts, self.bins, self.few, room, codes, n_known)
        return codes, n_known


@kernel
def _bin(
    values: Floats,
    ordered: Floats,
    weights: Floats,
    starts: Ints,
    bins: int,
    few: int,
    room: Floats,
    codes: Array,
    n_known: Ints,
) -> None:
    tops, below = room[0], room[1]
    for column in range(len(n_known)):
        start, stop = starts[column], starts[column + 1]
        count = _distinct(ordered[start:stop], weights[start:stop], tops, below)
        if count > few:
            count = _keep_quantiles(tops, below[:count], bins)
        n_known[column] = count
        of_column, levels = values[start:stop], codes[start:stop]
        for row in range(stop - start):
            levels[row] = count if np.isnan(of_column[row]) else 0
        for level in range(count - 1):
            top = tops[level]
            for row in range(stop - start):
                levels[row] += of_column[row] > top


@kernel
def _distinct(ordered: Floats, weights: Floats, tops: Floats, below: Floats) -> int:
    """Count the distinct values; list them in `tops`, and the weight up to each in `below`."""
    count, total, previous = 0, 0.0, np.nan
    for row in range(len(ordered)):
        value = ordered[row]
        weight = weights[row] if len(weights) else 1.0
        if weight > 0 and not np.isnan(value):
            count += value != previous
            total += weight
            tops[count - 1], below[count - 1], previous = value, total, value
    return count


@kernel
def _keep_quantiles(tops: Floats, below: Floats, bins: int) -> int:
    """Move the values that end a bin to the front of `tops`, and count the bins."""
    total = below[-1]
    n_cuts, place, last_cut = 0, 0, -1
    for k in range(1, bins):
        quantile = total * k / bins
        while place < len(below) - 2 and (below[place] + below[place + 1]) / 2 < (
            quantile - _TIE * total
        ):
            place += 1
        if place > last_cut:
            tops[n_cuts], last_cut = tops[place], place
            n_cuts += 1
    return n_cuts + 1


def code_small_integers(
    table: Table, few: int, codes: Array, n_known: Ints, context: Context
) -> Bools:
    """Fill in `codes` and `n_known` for the columns of at most `few` such values, and mark them."""
    done = np.zeros(table.n_columns, bool)
    if not table.matrix.dtype.isnative:
        return done
    low, high = table.low, table.high
    small = (low > -_LARGEST) & (low < _LARGEST) & (high < low + _STRAY) & ~table.has_missing
    columns = np.flatnonzero(small & (low % 1 == 0) & (high % 1 == 0))
    down, across = np.abs(table.matrix.strides)
    subtract_low = _code_by_rows if down > across else _code_by_columns

    def code(part: slice) -> None:
        some = columns[part]
        seen = np.zeros(len(some), np.uint32)
        subtract_low(table.matrix, table.positions[some], low[some].astype(np.int32), some, codes)
        _close_ranks(codes, some, seen)
        counts = np.bitwise_count(seen)
        done[some] = (seen >> _STRAY == 0) & (counts <= few)
        n_known[some] = np.where(done[some], counts, n_known[some])

    context.map(code, slices(len(columns), max(_INTEGER_CELLS_PER_SLICE // table.n_rows, 8)))
    return done


@kernel
def _code_by_columns(
    matrix: Array, positions: Ints, low: Array, columns: Ints, codes: Array
) -> None:
    for k in range(len(columns)):
        values, levels, lowest = matrix[:, positions[k]], codes[columns[k]], low[k]
        for row in range(len(values)):
            whole = np.int32(values[row])
            levels[row] = whole - lowest if whole == values[row] else _STRAY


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
            levels, lowest = codes[columns[k]][first : first + _ROWS_PER_TILE], low[k]
            place = np.uint64(positions[k] - start)
            for row in range(len(levels)):
                levels[row] = min(tile[row, place] - lowest, _STRAY)


@kernel
def _close_ranks(codes: Array, columns: Ints, seen: Array) -> None:
    """Note the codes that occur, and renumber them 0, 1, ... where some are skipped."""
    for k in range(len(columns)):
        levels, bits = codes[columns[k]], np.uint32(0)
        for row in range(len(levels)):
            bits = np.uint32(bits | np.uint32(1 << (levels[row] & _STRAY)))
        seen[k] = bits
        if bits >> _STRAY == 0:
            for code in range(_STRAY - 1, 0, -1):
                if bits >> code and not (bits >> code) & 1:
                    for row in range(len(levels)):
                        levels[row] -= levels[row] > code


def bin_rule(bins: int | None, table: Table) -> BinRule:
    """What a user means by `bins`. None is as many of 4, 6 and 8 as fill a three-way table."""
    if bins is not None:
        check_count("bins", bins, least=2)
        most = min(int(bins), table.n_rows)
        return BinRule(most, most)
    total = table.row_weights.sum()
    return BinRule(next((b for b in (8, 6) if _ROWS_PER_CELL * b**3 <= total), 4), _FEW_VALUES)


def bin_target(table: Table, rule: BinRule) -> Ints:
    """The class of each row, or the bin of its number."""
    if table.target.is_classification:
        return table.target.values
    codes, _ = _bin_block(np.array([table.target.values]), table.weights, rule)
    return codes.ravel().astype(np.int64)


def bin_columns(table: Table, rule: BinRule, context: Context) -> Binned:
    """Bin the numeric columns. A nominal one keeps its levels; missing values get one more."""
    n_known = np.where(table.nominal, np.nan_to_num(table.high, nan=-1) + 1, 0).astype(np.int64)
    dtype = np.dtype(np.uint8 if max(n_known.max(), rule.few) < 256 else np.int32)
    code = _code_sparse if table.is_sparse else _code_dense
    codes = code(table, rule, dtype, n_known, context)
    return Binned(codes, n_known + table.has_missing, table.has_missing & (n_known > 0))


def _code_dense(table: Table, rule: BinRule, dtype: Any, n_known: Ints, context: Context) -> Any:
    require_memory(dtype.itemsize * table.n_columns * table.n_rows, "The binned table")
    codes = np.empty((table.n_columns, table.n_rows), dtype)
    step = max(_CELLS_PER_SLICE // table.n_rows, _COLUMNS_PER_SLICE)

    def copy_labels(columns: Ints) -> None:
        block = table.block(columns)
        codes[columns] = np.where(np.isnan(block), n_known[columns, None], block)

    def cut(columns: Ints) -> None:
        codes[columns], n_known[columns] = _bin_block(table.block(columns), table.weights, rule)

    done = code_small_integers(table, rule.few, codes, n_known, context)
    for work, wanted in ((copy_labels, table.nominal), (cut, ~table.nominal)):
        columns = np.flatnonzero(wanted & ~done)
        context.map(work, (columns[part] for part in slices(len(columns), step)))
    return codes


def _bin_block(block: Floats, weights: Floats | None, rule: BinRule) -> tuple[Array, Ints]:
    if weights is None:
        ordered, weights = np.sort(block), _UNWEIGHTED
    else:
        order = np.argsort(block)
        ordered, weights = np.take_along_axis(block, order, axis=1), weights[order]
    starts = np.arange(len(block) + 1) * block.shape[1]
    codes, n_known = rule.apply(block.ravel(), ordered.ravel(), weights.ravel(), starts)
    return codes.reshape(block.shape), n_known


def _code_sparse(table: Table, rule: BinRule, dtype: Any, n_known: Ints, context: Context) -> Any:
    def code(part: slice) -> Any:
        block = table.sparse_block(part)
        owners = np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))
        levels, counts = _bin_stored(block, owners, table.row_weights, rule)
        nominal = table.nominal[part]
        n_known[part] = np.where(nominal, n_known[part], counts)
        labels = np.where(np.isnan(block.data), n_known[part][owners], block.data)
        levels = np.where(nominal[owners], labels, levels).astype(dtype)
        return sparse.csr_array((levels, block.indices, block.indptr), shape=block.shape[::-1])

    codes = sparse.vstack(context.map(code, pieces(table)), format="csr")
    codes.eliminate_zeros()
    return codes


def _bin_stored(block: Any, owners: Ints, weights: Floats, rule: BinRule) -> tuple[Array, Ints]:
    """Bin a sparse block, with one more entry in front of each column to stand for its zeros."""
    columns, fronts = np.arange(block.shape[1]), block.indptr[:-1]
    stored = weights[block.indices]
    unstored = weights.sum() - np.bincount(owners, stored, len(columns))
    has_zeros = np.diff(block.indptr) < len(weights)
    unstored = np.where(has_zeros, np.maximum(unstored, weights.min()), 0)
    values = np.insert(block.data, fronts, 0)
    order = np.lexsort((values, np.insert(owners, fronts, columns)))
    starts = block.indptr + np.arange(len(columns) + 1)
    levels, n_known = rule.apply(
        values, values[order], np.insert(stored, fronts, unstored)[order], starts
    )
    # The zeros' level changes places with level 0, so that they need not be stored.
    of_zeros, levels = levels[starts[:-1]][owners], np.delete(levels, starts[:-1])
    return np.where(levels == of_zeros, 0, np.where(levels == 0, of_zeros, levels)), n_known

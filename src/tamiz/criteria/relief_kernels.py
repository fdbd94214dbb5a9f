"""ReliefF's scaled rows, the quick distances that screen neighbours, and exact differences."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

NUMERIC = -1.0

# For loops that allocate nothing: counting references would cost more than a short pair.
uncounted = kernel(_nrt=False)
_FAR = 1 << 31
_ROUNDING = 1e-10  # of a sum over the columns, relative

# Eight numbers of 13 bits add up within 16, which halves the width of most of the arithmetic.
_BUNDLE = 8
_FINEST_UNIT = 8190
_TILE = 128
_GREATEST = (1 << 30) - 1
_MISSING = -1

_MOST_QUERIES = 32
_MOST_DISTANCES = 1 << 21
_MOST_DIFFERENCES = 1 << 30
_MOST_STORED_ROWS = 5000
_LEAST_STORED_WIDTH = 200


class ScaledRows(NamedTuple):
    """Row `i` is ``values[starts[i]:starts[i + 1]]``. A nominal column keeps its codes.

    Attributes
    ----------
    is_complete : bool
        Whether the rows are dense and have no missing value.
    columns : ndarray
        If sparse, the column of each value, ascending within a row.
    zeros : ndarray
        Per column, what a value that is not stored has become by scaling.
    missing_costs : ndarray
        Per column, what a missing value differs by if the column is nominal; else `NUMERIC`.
    """

    is_sparse: bool
    is_complete: bool
    values: Floats
    starts: Ints
    columns: Ints
    zeros: Floats
    missing_costs: Floats


def scaled_rows(table: Table, context: Context) -> ScaledRows:
    """The rows with each number scaled from 0 to 1. `table` has no constant column."""
    low = np.where(table.nominal, 0, table.low)
    spans = np.where(table.nominal | (table.low == table.high), 1, table.high - table.low)
    # A zero outside the range is on no row, and only has to stay small.
    zeros = (-low / spans).clip(0, 1)
    missing_costs = np.where(table.nominal, 1 - 1 / np.maximum(table.n_levels, 1), NUMERIC)
    if table.is_sparse:
        matrix = table.sparse_block().tocsr()
        matrix.data = (matrix.data - low[matrix.indices]) / spans[matrix.indices]
        return _sparse_rows(matrix, zeros, missing_costs)

    require_memory(10 * table.n_rows * table.n_columns, "ReliefF's copy of the table")
    matrix = np.empty((table.n_rows, table.n_columns))

    def fill(piece: slice) -> None:
        block = table.block(piece)
        block -= low[piece, None]
        block /= spans[piece, None]
        matrix[:, piece] = block.T

    context.map(fill, table.block_slices())
    return _dense_rows(matrix, zeros, missing_costs, not table.has_missing.any())


def as_matrix(rows: ScaledRows) -> Any:
    """A dense or CSR view of the stored values."""
    shape = (len(rows.starts) - 1, len(rows.zeros))
    if rows.is_sparse:
        return sparse.csr_array((rows.values, rows.columns, rows.starts), shape)
    return rows.values.reshape(shape)


def keep_columns(rows: ScaledRows, columns: Ints) -> ScaledRows:
    matrix = as_matrix(rows)[:, columns]
    zeros, missing_costs = rows.zeros[columns], rows.missing_costs[columns]
    if rows.is_sparse:
        return _sparse_rows(matrix, zeros, missing_costs)
    return _dense_rows(matrix, zeros, missing_costs, rows.is_complete)


def append_column(rows: ScaledRows, numbers: Floats) -> ScaledRows:
    """The rows with one more numeric column, whose `numbers` are from 0 to 1."""
    parts = [as_matrix(rows), numbers[:, None]]
    zeros, missing_costs = np.append(rows.zeros, 0), np.append(rows.missing_costs, NUMERIC)
    if rows.is_sparse:
        return _sparse_rows(sparse.hstack(parts, format="csr"), zeros, missing_costs)
    return _dense_rows(np.hstack(parts), zeros, missing_costs, rows.is_complete)


def mean_width(rows: ScaledRows) -> int:
    """The number of values that a row stores, on average and at least 1."""
    return max(len(rows.values) // (len(rows.starts) - 1), 1)


def _sparse_rows(matrix: Any, zeros: Floats, missing_costs: Floats) -> ScaledRows:
    matrix.sort_indices()
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return ScaledRows(True, False, matrix.data, starts, columns, zeros, missing_costs)


def _dense_rows(
    matrix: Floats, zeros: Floats, missing_costs: Floats, is_complete: bool
) -> ScaledRows:
    starts = np.arange(len(matrix) + 1) * matrix.shape[1]
    return ScaledRows(
        False, is_complete, matrix.ravel(), starts, np.empty(0, np.int64), zeros, missing_costs
    )


@kernel
def difference(a: float, b: float, missing_cost: float) -> float:
    """From 0 to 1. A missing number is taken to be as far away as it can be."""
    known = b if np.isnan(a) else a
    farthest = 1.0 if np.isnan(known) else max(known, 1 - known)
    if_missing = farthest if missing_cost == NUMERIC else missing_cost
    apart = abs(a - b)
    # Two different codes are at least 1 apart.
    return if_missing if np.isnan(apart) else min(apart, 1.0)


@uncounted
def _sparse_differences(
    rows: ScaledRows, row: int, other: int, share: float, sums: Floats
) -> float:
    """The distance of two sparse rows. Unless `share` is 0, add that much of it to `sums`."""
    i, j, total = rows.starts[row], rows.starts[other], 0.0
    i_end, j_end, past = rows.starts[row + 1], rows.starts[other + 1], len(rows.zeros)
    while i < i_end or j < j_end:
        left = rows.columns[i] if i < i_end else past
        right = rows.columns[j] if j < j_end else past
        column = min(left, right)
        a = rows.values[i] if left == column else rows.zeros[column]
        b = rows.values[j] if right == column else rows.zeros[column]
        i += left == column
        j += right == column
        apart = difference(a, b, rows.missing_costs[column])
        total += apart
        if share != 0:
            sums[column] += share * apart
    return total


@uncounted
def _distance(rows: ScaledRows, row: int, other: int) -> float:
    """Summed in column order, so that ties fall alike for dense and sparse rows, and for Weka."""
    if rows.is_sparse:
        return _sparse_differences(rows, row, other, 0.0, rows.zeros)
    a, b, total = rows.values[rows.starts[row] :], rows.values[rows.starts[other] :], 0.0
    for column in range(len(rows.zeros)):
        apart = abs(a[column] - b[column])
        if not apart <= 1:
            apart = difference(a[column], b[column], rows.missing_costs[column])
        total += apart
    return total


@kernel(_nrt=False, fastmath={"reassoc", "nnan"})
def _unordered_distance(rows: ScaledRows, row: int, other: int) -> float:
    """Of complete rows. Quicker than `_distance`, and equal to it but for rounding."""
    a, b, total = rows.values[rows.starts[row] :], rows.values[rows.starts[other] :], 0.0
    for column in range(len(rows.zeros)):
        total += min(abs(a[column] - b[column]), 1.0)
    return total


@kernel
def find_neighbours(
    rows: ScaledRows, queries: Ints, rough: Array, unit: float, slack: float,
    members: Ints, bounds: Ints, neighbours: Array,
) -> None:  # fmt: skip
    """Fill ``neighbours[query, c]``, which holds -1, from ``members[bounds[c]:bounds[c + 1]]``.

    ``rough[query, row]`` is less than `slack` away from `unit` times the distance.
    """
    held, close = np.empty(neighbours.shape[2]), np.empty_like(members)
    for query in range(len(queries)):
        row, near = queries[query], rough[query]
        for group in range(len(bounds) - 1):
            others, slots = members[bounds[group] : bounds[group + 1]], neighbours[query, group]
            # Only a tie for the last slot needs the rows that are surely in, or surely out.
            last, count = _last_of_nearest(near, others, row, 2 * slack, held, close)
            doubt = (last - 2 * slack, last + 2 * slack)
            if _fill_slots(rows, row, close[:count], near, unit, slack, doubt, slots, held):
                _fill_slots(rows, row, others, near, unit, slack, (-np.inf, np.inf), slots, held)


@uncounted
def _last_of_nearest(
    rough: Array, others: Ints, row: int, margin: float, nearest: Floats, close: Ints
) -> tuple[float, int]:
    """The greatest of the ``len(nearest)`` least rough distances; infinite if there are fewer.

    Also the length of `close`, a list in order that has every row up to `margin` beyond that.
    """
    nearest[:] = np.inf
    limit, count = _FAR, 0
    for other in others:
        if rough[np.uint64(other)] <= limit and other != row:
            close[count], count = other, count + 1
            # An insertion into the sorted list, without branches.
            moving = float(rough[other])
            for place in range(len(nearest)):
                nearest[place], moving = min(nearest[place], moving), max(nearest[place], moving)
            limit = int(min(nearest[-1] + margin, _FAR))
    return nearest[-1], count


@uncounted
def _fill_slots(
    rows: ScaledRows, row: int, others: Ints, rough: Array, unit: float, slack: float,
    doubt: tuple[float, float], slots: Array, held: Floats,
) -> bool:  # fmt: skip
    """A row takes the first of the farthest slots if it is strictly nearer.

    Only rows whose rough distance is within `doubt` are measured: nearer ones stay, and farther
    ones are skipped. Tells whether a row left out may be as near as one held.
    """
    held[:] = nearest_left_out = np.inf
    (sure, limit), farthest = doubt, 0
    for other in others:
        if rough[np.uint64(other)] > limit or other == row:
            continue
        if rough[other] < sure:
            distance = -1.0
        elif rows.is_complete and sure > -np.inf:
            distance = _unordered_distance(rows, row, other)
        else:
            distance = _distance(rows, row, other)
        nearest_left_out = min(nearest_left_out, max(distance, held[farthest]))
        if distance < held[farthest]:
            slots[farthest], held[farthest] = other, distance
            farthest = 0
            for slot in range(len(held)):
                if held[slot] > held[farthest]:
                    farthest = slot
            if held[farthest] == 0:
                return True
            limit = min(limit, held[farthest] * unit + slack)
    return bool(nearest_left_out <= held[farthest] * (1 + _ROUNDING) < np.inf)


@uncounted
def add_differences(
    rows: ScaledRows, queries: Ints, neighbours: Array, shares: Floats, sums: Floats
) -> None:
    """Add ``shares[query, c]`` of the mean difference to the rows ``neighbours[query, c]``."""
    values, starts, missing_costs = rows.values, rows.starts, rows.missing_costs
    for query in range(len(queries)):
        row = queries[query]
        for group in range(neighbours.shape[1]):
            count = 0
            while count < neighbours.shape[2] and neighbours[query, group, count] >= 0:
                count += 1
            share = shares[query, group] / count
            for slot in range(count):
                other = int(np.int64(neighbours[query, group, slot]))
                if rows.is_sparse:
                    _sparse_differences(rows, row, other, share, sums)
                    continue
                a, b = values[starts[row] :], values[starts[other] :]
                if rows.is_complete:
                    for column in range(len(sums)):
                        sums[column] += share * min(abs(a[column] - b[column]), 1.0)
                    continue
                for column in range(len(sums)):
                    sums[column] += share * difference(a[column], b[column], missing_costs[column])


@kernel
def distances_from_zero(rows: ScaledRows, lengths: Floats) -> None:
    """The distance of each sparse row from one that stores nothing."""
    for row in range(len(lengths)):
        lengths[row] = 0
        for place in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[place]
            zero, missing_cost = rows.zeros[column], rows.missing_costs[column]
            lengths[row] += difference(rows.values[place], zero, missing_cost)


@kernel
def correct_for_overlap(
    rows: ScaledRows, row: int, starts: Ints, others: Ints, values: Floats, distances: Floats
) -> None:
    """Turn distances by way of zero into direct ones. The three arrays are `rows` as CSC."""
    for place in range(rows.starts[row], rows.starts[row + 1]):
        a, column = rows.values[place], rows.columns[place]
        zero, missing_cost = rows.zeros[column], rows.missing_costs[column]
        to_zero = difference(a, zero, missing_cost)
        for entry in range(starts[column], starts[column + 1]):
            b = values[entry]
            distances[others[entry]] += (
                difference(a, b, missing_cost) - to_zero - difference(b, zero, missing_cost)
            )


class Screen(ABC):
    """`distances` are whole numbers, each less than `slack` from `unit` times the exact one."""

    unit: float
    slack: float

    def __init__(self, rows: ScaledRows) -> None:
        self.rows, self.n_rows = rows, len(rows.starts) - 1

    def pieces(self, n_queries: int) -> list[slice]:
        """The queries, in blocks whose `distances` take little time and memory."""
        per_row = min(_MOST_DISTANCES, _MOST_DIFFERENCES // mean_width(self.rows))
        return slices(n_queries, min(_MOST_QUERIES, per_row // self.n_rows))

    @abstractmethod
    def distances(self, queries: Ints) -> Array:
        """From each query to every row, as int32."""


def make_screen(rows: ScaledRows, n_queries: int, context: Context) -> Screen:
    if rows.is_sparse:
        return SparseScreen(rows)
    screen = DenseScreen(rows, context)
    few_long_rows = screen.n_rows <= _MOST_STORED_ROWS and mean_width(rows) >= _LEAST_STORED_WIDTH
    return StoredScreen(screen, context) if few_long_rows and n_queries == screen.n_rows else screen


class SparseScreen(Screen):
    """Two rows are as far apart as both are from zero, but for the columns that both store."""

    def __init__(self, rows: ScaledRows) -> None:
        super().__init__(rows)
        matrix = as_matrix(rows).tocsc()
        starts, others = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        self.by_column = (starts, others, matrix.data)
        self.lengths = np.empty(self.n_rows)
        distances_from_zero(rows, self.lengths)
        self.unit, self.slack = _GREATEST / (2 * self.lengths.max() + 1), 2.0

    def distances(self, queries: Ints) -> Array:
        rough = np.empty((len(queries), self.n_rows), np.int32)
        for query, row in enumerate(queries):
            distances = self.lengths + self.lengths[row]
            correct_for_overlap(self.rows, row, *self.by_column, distances)
            rough[query] = distances * self.unit
        return rough


class DenseScreen(Screen):
    """Numbers are rounded to 13 bits, and compared by ``|a - b| = a + b - 2 min(a, b)``."""

    def __init__(self, rows: ScaledRows, context: Context) -> None:
        super().__init__(rows)
        matrix = as_matrix(rows)
        # Even, so that a half is whole.
        self.unit = float(min(_FINEST_UNIT, _GREATEST // matrix.shape[1] // 2 * 2))
        numeric = np.flatnonzero(rows.missing_costs == NUMERIC)
        nominal = np.flatnonzero(rows.missing_costs != NUMERIC)
        self.codes = np.nan_to_num(matrix.T[nominal], nan=_MISSING).astype(np.int32, order="C")
        self.missing_costs = np.rint(rows.missing_costs[nominal] * self.unit).astype(np.int32)

        tiles = slices(self.n_rows, _TILE)
        n_padded = -(-len(numeric) // _BUNDLE) * _BUNDLE
        self.tiles = np.zeros((len(tiles), n_padded, _TILE), np.uint16)
        self.totals = np.empty(self.n_rows, np.int32)

        def fill(tile: int) -> float:
            part = tiles[tile]
            return _round(matrix[part], numeric, self.unit, self.tiles[tile], self.totals[part])

        self.slack = 2 * max(context.map(fill, range(len(tiles)))) + len(nominal) / 2 + 1

    def distances(self, queries: Ints, first_tile: int = 0) -> Array:
        queried = np.ascontiguousarray(self.tiles[queries // _TILE, :, queries % _TILE])
        tiles, totals = self.tiles[first_tile:], self.totals[first_tile * _TILE :]
        bundles = tiles.reshape(len(tiles), queried.shape[1] // _BUNDLE, _BUNDLE * _TILE)
        rough = np.empty((len(queries), len(totals)), np.int32)
        _compare_numbers(queried, self.totals[queries], bundles, totals, rough)
        if len(self.codes):
            _add_mismatches(queries, self.codes, self.missing_costs, int(self.unit), rough)
        return rough


class StoredScreen(Screen):
    """All distances of a dense screen, with each pair of tiles compared only once."""

    def __init__(self, screen: DenseScreen, context: Context) -> None:
        super().__init__(screen.rows)
        self.unit, self.slack = screen.unit, screen.slack
        self.stored = np.empty((self.n_rows, self.n_rows), np.int32)

        def fill(piece: slice) -> None:
            tile = piece.start // _TILE
            rough = screen.distances(np.arange(piece.start, piece.stop), tile)
            self.stored[piece, tile * _TILE :] = rough
            self.stored[tile * _TILE :, piece] = rough.T

        context.map(fill, self.pieces(self.n_rows))

    def distances(self, queries: Ints) -> Array:
        return self.stored[queries]


@kernel
def _round(matrix: Floats, columns: Ints, unit: float, tile: Array, totals: Array) -> float:
    """Round some rows into a tile, add each up, and give the greatest error of a row.

    A missing value differs from `v` by ``|v - 1/2| + 1/2``: it is a half, and adds another half.
    """
    greatest = 0.0
    for row in range(len(matrix)):
        total, error = 0, 0.0
        for place in range(len(columns)):
            value = matrix[row, columns[place]] * unit
            if np.isnan(value):
                value = unit / 2
                total += int(value)
            whole = int(value + 0.5)
            tile[place, row] = whole
            total += whole
            error += abs(value - whole)
        totals[row] = total
        greatest = max(greatest, error)
    return greatest


@kernel
def _compare_numbers(
    queried: Array, queried_totals: Array, tiles: Array, totals: Array, rough: Array
) -> None:
    # The inner loops have constant lengths, so that the compiler unrolls and vectorises them.
    minima = np.empty((len(queried), _TILE), np.int32)
    for tile in range(len(tiles)):
        minima[:] = 0
        for bundle in range(tiles.shape[1]):
            theirs, first = tiles[tile, bundle], bundle * _BUNDLE
            for query in range(len(queried)):
                mine = queried[query, first:]
                a = (mine[0], mine[1], mine[2], mine[3], mine[4], mine[5], mine[6], mine[7])
                for row in range(_TILE):
                    total = np.uint16(0)
                    for column in range(_BUNDLE):
                        total = np.uint16(total + min(a[column], theirs[column * _TILE + row]))
                    minima[query, row] += total
        their_totals = totals[tile * _TILE :]
        for query in range(len(queried)):
            out, my_total = rough[query, tile * _TILE :], queried_totals[query]
            for row in range(min(_TILE, len(out))):
                out[row] = my_total + their_totals[row] - 2 * minima[query, row]


@kernel
def _add_mismatches(
    queries: Ints, codes: Array, missing_costs: Array, unit: int, rough: Array
) -> None:
    """`rough` holds the distances to the last rows of `codes`."""
    for query in range(len(queries)):
        for column in range(len(codes)):
            mine, missing_cost = codes[column, queries[query]], missing_costs[column]
            if_same = np.int32(missing_cost if mine == _MISSING else 0)
            if_other = np.int32(missing_cost if mine == _MISSING else unit)
            others = codes[column, -rough.shape[1] :]
            for row in range(len(others)):
                theirs = others[row]
                cost = if_same if theirs == mine else if_other
                rough[query, row] += missing_cost if theirs == _MISSING else cost

"""Quick distances with a known error, which rule out all but a few rows as neighbours."""

from abc import ABC, abstractmethod

import numpy as np

from tamiz.criteria.filters.relief.kernels import correct_for_overlap, distances_from_zero
from tamiz.criteria.filters.relief.rows import NUMERIC, Rows, as_matrix, mean_width
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.kernels import kernel

# Eight numbers of 13 bits add up within 16, which halves the width of most of the arithmetic.
_BUNDLE = 8
_FINEST_UNIT = 8190
_TILE = 128
_GREATEST = (1 << 30) - 1
_GAP = -1

_MOST_QUERIES = 32
_MOST_DISTANCES = 1 << 21
_MOST_DIFFERENCES = 1 << 30
_MOST_STORED_ROWS = 5000
_LEAST_STORED_WIDTH = 200


class Screen(ABC):
    """`distances` are whole numbers, each less than `slack` from `unit` times the exact one."""

    unit: float
    slack: float

    def __init__(self, rows: Rows) -> None:
        self.rows, self.n_rows = rows, len(rows.starts) - 1

    def pieces(self, n_queries: int) -> list[slice]:
        """The queries, in blocks whose `distances` take little time and memory."""
        per_row = min(_MOST_DISTANCES, _MOST_DIFFERENCES // mean_width(self.rows))
        return slices(n_queries, min(_MOST_QUERIES, per_row // self.n_rows))

    @abstractmethod
    def distances(self, queries: Ints) -> Array:
        """From each query to every row, as int32."""


def make_screen(rows: Rows, n_queries: int, context: Context) -> Screen:
    if rows.is_sparse:
        return SparseScreen(rows)
    screen = DenseScreen(rows, context)
    few_long_rows = screen.n_rows <= _MOST_STORED_ROWS and mean_width(rows) >= _LEAST_STORED_WIDTH
    return StoredScreen(screen, context) if few_long_rows and n_queries == screen.n_rows else screen


class SparseScreen(Screen):
    """Two rows are as far apart as both are from zero, but for the columns that both store."""

    def __init__(self, rows: Rows) -> None:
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

    def __init__(self, rows: Rows, context: Context) -> None:
        super().__init__(rows)
        matrix = as_matrix(rows)
        # Even, so that a half is whole.
        self.unit = float(min(_FINEST_UNIT, _GREATEST // matrix.shape[1] // 2 * 2))
        numeric = np.flatnonzero(rows.nominal_gaps == NUMERIC)
        nominal = np.flatnonzero(rows.nominal_gaps != NUMERIC)
        self.codes = np.nan_to_num(matrix.T[nominal], nan=_GAP).astype(np.int32, order="C")
        self.gap_costs = np.rint(rows.nominal_gaps[nominal] * self.unit).astype(np.int32)

        tiles = slices(self.n_rows, _TILE)
        n_padded = -(-len(numeric) // _BUNDLE) * _BUNDLE
        self.tiles = np.zeros((len(tiles), n_padded, _TILE), np.uint16)
        self.totals = np.empty(self.n_rows, np.int32)

        def fill(tile: int) -> float:
            part = tiles[tile]
            return _round(matrix[part], numeric, self.unit, self.tiles[tile], self.totals[part])

        self.slack = 2 * max(context.map(fill, range(len(tiles)))) + len(nominal) / 2 + 1

    def distances(self, queries: Ints, first_tile: int = 0) -> Array:
        own = np.ascontiguousarray(self.tiles[queries // _TILE, :, queries % _TILE])
        tiles, totals = self.tiles[first_tile:], self.totals[first_tile * _TILE :]
        bundles = tiles.reshape(len(tiles), own.shape[1] // _BUNDLE, _BUNDLE * _TILE)
        rough = np.empty((len(queries), len(totals)), np.int32)
        _compare_numbers(own, self.totals[queries], bundles, totals, rough)
        if len(self.codes):
            _add_mismatches(queries, self.codes, self.gap_costs, int(self.unit), rough)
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

    A gap differs from `v` by ``|v - 1/2| + 1/2``: it is a half, with another half in the total.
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
    own: Array, own_totals: Array, tiles: Array, totals: Array, rough: Array
) -> None:
    # The inner loops have constant lengths, so that the compiler unrolls and vectorises them.
    minima = np.empty((len(own), _TILE), np.int32)
    for tile in range(len(tiles)):
        minima[:] = 0
        for bundle in range(tiles.shape[1]):
            theirs, first = tiles[tile, bundle], bundle * _BUNDLE
            for query in range(len(own)):
                mine = own[query, first:]
                a = (mine[0], mine[1], mine[2], mine[3], mine[4], mine[5], mine[6], mine[7])
                for row in range(_TILE):
                    total = np.uint16(0)
                    for column in range(_BUNDLE):
                        total = np.uint16(total + min(a[column], theirs[column * _TILE + row]))
                    minima[query, row] += total
        their_totals = totals[tile * _TILE :]
        for query in range(len(own)):
            out, my_total = rough[query, tile * _TILE :], own_totals[query]
            for row in range(min(_TILE, len(out))):
                out[row] = my_total + their_totals[row] - 2 * minima[query, row]


@kernel
def _add_mismatches(queries: Ints, codes: Array, gap_costs: Array, unit: int, rough: Array) -> None:
    """`rough` holds the distances to the last rows of `codes`."""
    for query in range(len(queries)):
        for column in range(len(codes)):
            mine, gap = codes[column, queries[query]], gap_costs[column]
            if_same = np.int32(gap if mine == _GAP else 0)
            if_other = np.int32(gap if mine == _GAP else unit)
            others = codes[column, -rough.shape[1] :]
            for row in range(len(others)):
                theirs = others[row]
                cost = if_same if theirs == mine else if_other
                rough[query, row] += gap if theirs == _GAP else cost

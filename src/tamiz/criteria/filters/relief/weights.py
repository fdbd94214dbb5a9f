"""ReliefF's weights: find each row's neighbours, and see how each column differs from them."""

from typing import NamedTuple

import numpy as np

from tamiz.criteria.filters.relief.kernels import add_differences, find_neighbours
from tamiz.criteria.filters.relief.rows import Rows, mean_width
from tamiz.criteria.filters.relief.screen import make_screen
from tamiz.data.target import Target
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.memory import require_memory

_DIFFERENCES_PER_PIECE = 1 << 22


class Pairs(NamedTuple):
    """Both ReliefF and RReliefF are a signed sum of mean differences from rows to neighbours.

    The mean from row ``queries[i]`` to the rows ``neighbours[i, j]``, where -1 marks an empty
    slot, counts ``shares[i, j]`` times.
    """

    queries: Ints
    neighbours: Array
    shares: Floats


def find_pairs(
    rows: Rows, queries: Ints, target: Target, n_neighbors: int, context: Context
) -> Pairs:
    if target.is_classification:
        neighbours = _nearest_in_each(target.values, rows, queries, n_neighbors, context)
        return Pairs(queries, neighbours, _class_shares(target.values, queries))
    one_class = np.zeros(len(target.values), np.int64)
    n_neighbors = min(n_neighbors, len(one_class) - 1)
    neighbours = _nearest_in_each(one_class, rows, queries, n_neighbors, context)
    shares = _numeric_shares(target.values, queries, neighbours[:, 0])
    return Pairs(queries, neighbours.reshape(len(queries), -1, 1), shares)


def column_weights(rows: Rows, pairs: Pairs, context: Context) -> Floats:
    def add_up(piece: slice) -> Floats:
        sums = np.zeros(len(rows.zeros))
        add_differences(
            rows, pairs.queries[piece], pairs.neighbours[piece], pairs.shares[piece], sums
        )
        return sums

    step = _DIFFERENCES_PER_PIECE // (pairs.neighbours[0].size * mean_width(rows))
    return sum(context.map(add_up, slices(len(pairs.queries), step)), np.zeros(len(rows.zeros)))


def _nearest_in_each(
    classes: Ints, rows: Rows, queries: Ints, n_neighbors: int, context: Context
) -> Array:
    sizes = np.bincount(classes)
    members, bounds = np.argsort(classes, kind="stable"), np.concatenate([[0], sizes.cumsum()])
    shape = (len(queries), len(sizes), min(n_neighbors, int(sizes.max())))
    way_out = "Lower its sample_size or n_neighbors."
    require_memory(shape[0] * shape[1] * (4 * shape[2] + 16), "ReliefF's neighbours", way_out)
    neighbours = np.full(shape, -1, np.int32)
    screen = make_screen(rows, len(queries), context)

    def find(piece: slice) -> None:
        rough = screen.distances(queries[piece])
        find_neighbours(
            rows, queries[piece], rough, screen.unit, screen.slack,
            members, bounds, neighbours[piece],
        )  # fmt: skip

    context.map(find, screen.pieces(len(queries)))
    return neighbours


def _class_shares(classes: Ints, queries: Ints) -> Floats:
    """Hits count against a column; the misses of class c for it, by P(c) / (1 - P(own class))."""
    sizes = np.bincount(classes)
    shares = sizes / (len(classes) - sizes[classes[queries], None]) / len(queries)
    shares[np.arange(len(queries)), classes[queries]] = -1 / len(queries)
    return np.asarray(shares, np.float64)


def _numeric_shares(target: Floats, queries: Ints, neighbours: Array) -> Floats:
    """P(the column differs | the target differs) - P(it differs | the target does not)."""
    apart = np.abs(target[neighbours] - target[queries, None]) / np.ptp(target)
    alike = 1 - apart
    shares: Floats = apart / (apart.sum() or 1) - alike / (alike.sum() or 1)
    return shares

"""ReliefF's weights: find each row's neighbours, and see how each column differs from them."""

import numpy as np

from tamiz.criteria.filters.relief_kernels import add_differences, find_neighbours
from tamiz.criteria.filters.relief_rows import Rows, mean_width
from tamiz.criteria.filters.relief_screen import make_screen
from tamiz.data.target import Target
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.memory import require_memory

_DIFFERENCES_PER_PIECE = 1 << 22


def neighbour_groups(target: Target) -> Ints:
    """Each row's class. With a numeric target, all rows compete as one."""
    return target.values if target.is_classification else np.zeros(len(target.values), np.int64)


def empty_neighbours(n_queries: int, target: Target, n_neighbors: int) -> Array:
    """Room for the neighbours of each query in each group; -1 marks an empty slot."""
    sizes = np.bincount(neighbour_groups(target))
    most = sizes.max() if target.is_classification else sizes[0] - 1
    shape = (n_queries, len(sizes), int(min(n_neighbors, most)))
    way_out = "Set sample_size, or lower n_neighbors."
    require_memory(n_queries * shape[1] * (4 * shape[2] + 16), "ReliefF's neighbours", way_out)
    return np.full(shape, -1, np.int32)


def nearest_neighbours(
    rows: Rows, queries: Ints, target: Target, n_neighbors: int, context: Context
) -> Array:
    neighbours = empty_neighbours(len(queries), target, n_neighbors)
    groups = neighbour_groups(target)
    members = np.argsort(groups, kind="stable")
    bounds = np.concatenate([[0], np.bincount(groups).cumsum()])
    screen = make_screen(rows, context)

    def find(piece: slice) -> None:
        rough = screen.distances(queries[piece])
        find_neighbours(
            rows, queries[piece], rough, screen.unit, screen.slack,
            members, bounds, neighbours[piece],
        )  # fmt: skip

    context.map(find, screen.pieces(len(queries)))
    return neighbours


def column_weights(
    rows: Rows, queries: Ints, neighbours: Array, target: Target, context: Context
) -> Floats:
    """Both ReliefF and RReliefF are a signed sum of the differences to the neighbours."""
    if target.is_classification:
        shares = _class_shares(target.values, queries)
    else:
        shares = _numeric_shares(target.values, queries, neighbours[:, 0])
        neighbours = neighbours.reshape(len(queries), -1, 1)

    def add_up(piece: slice) -> Floats:
        sums = np.zeros(len(rows.zeros))
        add_differences(rows, queries[piece], neighbours[piece], shares[piece], sums)
        return sums

    step = _DIFFERENCES_PER_PIECE // (neighbours[0].size * mean_width(rows))
    return sum(context.map(add_up, slices(len(queries), step)), np.zeros(len(rows.zeros)))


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

"""ReliefF's permutation test, which measures the distances only once.

A permutation test is valid for any statistic that treats the true and the shuffled targets alike.
This one is ReliefF made cheap: a bounded sample of rows, with neighbours by rough distance.
"""

import numpy as np

from tamiz.criteria.filters.permutation import permutation_p_values
from tamiz.criteria.filters.relief_rows import keep_columns, scaled_rows
from tamiz.criteria.filters.relief_screen import make_screen
from tamiz.criteria.filters.relief_weights import column_weights, empty_neighbours, neighbour_groups
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context
from tamiz.support.kernels import kernel

_MOST_QUERIES = 2000
_MOST_LISTED = 1 << 22
_LONGEST_LIST = 1 << 14
_SPARE = 3


def relief_p_values(table: Table, queries: Ints, n_neighbors: int, context: Context) -> Floats:
    return permutation_p_values(table, _Rescorer(table, queries, n_neighbors, context), context)


class _Rescorer:
    """Scores a shrinking set of columns, from a list of each query's nearest rows of any class."""

    def __init__(self, table: Table, queries: Ints, n_neighbors: int, context: Context) -> None:
        self.n_neighbors, self.context = n_neighbors, context
        self.rows, self.columns = scaled_rows(table, context), np.arange(table.n_columns)
        rarest = np.bincount(neighbour_groups(table.target)).min()
        length = min(_SPARE * n_neighbors * table.n_rows // rarest, _LONGEST_LIST)
        length = min(max(length, n_neighbors), table.n_rows - 1)
        count = min(len(queries), _MOST_QUERIES, _MOST_LISTED // length or 1)
        self.queries = np.sort(
            np.random.default_rng([context.seed, 1]).permutation(queries)[:count]
        )
        screen = make_screen(self.rows, context)

        def list_nearest(piece: slice) -> Array:
            # The row's number breaks ties, alike on every processor.
            keys = screen.distances(self.queries[piece]) * np.int64(table.n_rows)
            keys += np.arange(table.n_rows)
            keys[np.arange(len(keys)), self.queries[piece]] = np.iinfo(np.int64).max
            keys.partition(length, axis=1)
            return (np.sort(keys[:, :length]) % table.n_rows).astype(np.int32)

        self.nearest = np.concatenate(context.map(list_nearest, screen.pieces(count)))

    def __call__(self, table: Table, columns: Ints) -> Floats:
        if len(columns) < 0.8 * len(self.columns):
            self.rows = keep_columns(self.rows, np.searchsorted(self.columns, columns))
            self.columns = columns
        groups = neighbour_groups(table.target)
        neighbours = empty_neighbours(len(self.queries), table.target, self.n_neighbors)
        _first_of_each(self.nearest, groups.astype(np.int32), neighbours)
        weights = column_weights(self.rows, self.queries, neighbours, table.target, self.context)
        return weights[np.searchsorted(self.columns, columns)]


@kernel
def _first_of_each(nearest: Array, groups: Array, neighbours: Array) -> None:
    _, n_groups, n_slots = neighbours.shape
    counts = np.empty(n_groups, np.int64)
    for query in range(len(nearest)):
        counts[:] = 0
        n_empty = n_groups * n_slots
        for row in nearest[query]:
            group = groups[row]
            if counts[group] < n_slots:
                neighbours[query, group, counts[group]] = row
                counts[group] += 1
                n_empty -= 1
                if n_empty == 0:
                    break

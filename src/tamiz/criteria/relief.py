"""ReliefF (Kononenko 1994) and RReliefF (Robnik-Sikonja and Kononenko 1997).

Shuffling the target would test whether *no* column tells anything. Beside useful columns, the
misses lie farther away than the hits in every column, and noise would pass that test. So a column
is weighed on neighbours that were found without it. If it is noise, it is independent of them,
and every order of its rows is equally likely.
"""

from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from tamiz.criteria.base import ColumnScores, RankingCriterion
from tamiz.criteria.relief_kernels import (
    ScaledRows,
    add_differences,
    append_column,
    find_neighbours,
    keep_columns,
    make_screen,
    mean_width,
    scaled_rows,
)
from tamiz.data.table import Table
from tamiz.data.target import Quantity, Target
from tamiz.engine.objective import Decision
from tamiz.engine.tags import RANKING
from tamiz.stats.permutation import permutation_p_values
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import check_count
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_DIFFERENCES_PER_PIECE = 1 << 22

_MOST_ROWS = 10_000
_MOST_QUERIES = 1000
_MOST_FOLDS = 10
_JITTER = 0.1
_WORTH_A_COPY = 0.8

# What is left where hits and misses cancel. Its sign must not decide whether a column is kept.
_ROUNDING = 1e-15


class Pairs(NamedTuple):
    """Both ReliefF and RReliefF are a signed sum of mean differences from rows to neighbours.

    The mean from row ``queries[i]`` to the rows ``neighbours[i, j]``, where -1 marks an empty
    slot, counts ``shares[i, j]`` times.
    """

    queries: Ints
    neighbours: Array
    shares: Floats


def find_pairs(
    rows: ScaledRows, queries: Ints, target: Target, n_neighbors: int, context: Context
) -> Pairs:
    if target.is_classification:
        neighbours = _nearest_in_each(target.values, rows, queries, n_neighbors, context)
        return Pairs(queries, neighbours, _class_shares(target.values, queries))
    one_class = np.zeros(len(target.values), np.int64)
    n_neighbors = min(n_neighbors, len(one_class) - 1)
    neighbours = _nearest_in_each(one_class, rows, queries, n_neighbors, context)
    shares = _numeric_shares(target.values, queries, neighbours[:, 0])
    return Pairs(queries, neighbours.reshape(len(queries), -1, 1), shares)


def column_weights(rows: ScaledRows, pairs: Pairs, context: Context) -> Floats:
    def add_up(piece: slice) -> Floats:
        sums = np.zeros(len(rows.zeros))
        add_differences(
            rows, pairs.queries[piece], pairs.neighbours[piece], pairs.shares[piece], sums
        )
        return sums

    step = _DIFFERENCES_PER_PIECE // (pairs.neighbours[0].size * mean_width(rows))
    return sum(context.map(add_up, slices(len(pairs.queries), step)), np.zeros(len(rows.zeros)))


def _nearest_in_each(
    classes: Ints, rows: ScaledRows, queries: Ints, n_neighbors: int, context: Context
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


def relief_p_values(
    table: Table,
    scores: Floats,
    n_queries: int,
    n_neighbors: int,
    context: Context,
    decide: Decision | None,
) -> Floats:
    random = np.random.default_rng([context.seed, 1])
    table = _independent_sample(table, random)
    p_values, varies = np.ones(table.n_columns), ~table.constant
    if not varies.any() or np.ptp(table.target.values) == 0:
        return p_values
    table = table.select(varies)
    # Without a tie-breaker, few or coarse columns would give all rows the same few neighbours.
    rows = append_column(scaled_rows(table, context), _JITTER * random.random(table.n_rows))
    queries = np.sort(random.permutation(table.n_rows)[: min(n_queries, _MOST_QUERIES)])

    # Columns are left out a fold at a time. The best go to different folds, as they may interact.
    by_score, folds = np.argsort(-scores[varies], kind="stable"), []
    for first in range(min(table.n_columns, _MOST_FOLDS)):
        columns = np.sort(by_score[first::_MOST_FOLDS])
        others = keep_columns(rows, np.delete(np.arange(table.n_columns + 1), columns))
        pairs = find_pairs(others, queries, table.target, n_neighbors, context)
        folds.append(_Fold(columns, keep_columns(rows, columns), pairs))

    def score(shuffled: Table, columns: Ints) -> Floats:
        weights, wanted = np.zeros(table.n_columns), np.zeros(table.n_columns, bool)
        wanted[columns] = True
        for fold in folds:
            if fold.narrow(wanted):
                weights[fold.columns] = fold.weigh(shuffled.target.values, context)
        return weights[columns]

    def decide_varying(own: Floats) -> Bools:
        assert decide is not None
        p_values[varies] = own
        return decide(p_values)[varies]

    # With the rows' numbers as the target, each shuffle says where every row has gone.
    numbers = np.arange(table.n_rows)
    numbered = replace(table, target=Quantity(numbers, np.empty(0), numbers))
    p_values[varies] = permutation_p_values(numbered, score, context, decide and decide_varying)
    return p_values


def _independent_sample(table: Table, random: np.random.Generator) -> Table:
    """A bounded number of rows; and where each group has one label, one row of each group."""
    rows = random.permutation(table.n_rows)
    if table.rows.has_one_label_per_unit(table.target):
        rows = rows[~pd.Index(table.rows.units[rows]).duplicated()]
    rows = np.sort(rows[:_MOST_ROWS])
    return table if len(rows) == table.n_rows else table.take_rows(rows)


class _Fold:
    """Some columns, and the neighbours that all other columns give."""

    def __init__(self, columns: Ints, rows: ScaledRows, pairs: Pairs) -> None:
        self.columns, self.rows, self.pairs = columns, rows, pairs

    def narrow(self, wanted: Bools) -> bool:
        """Drop, now and then, the columns whose test has ended. Tells whether any is left."""
        left = np.flatnonzero(wanted[self.columns])
        if 0 < len(left) < _WORTH_A_COPY * len(self.columns):
            self.columns, self.rows = self.columns[left], keep_columns(self.rows, left)
        return len(left) > 0

    def weigh(self, order: Ints, context: Context) -> Floats:
        queries, neighbours, shares = self.pairs
        moved = np.append(order, -1).astype(np.int32).take(neighbours)  # an empty slot stays empty
        return column_weights(self.rows, Pairs(order[queries], moved, shares), context)


class ReliefF(RankingCriterion):
    """How well a column tells near rows of different classes apart; it sees interactions.

    The score, from -1 to 1, is the column's mean difference between a row and its nearest rows of
    the other classes, less that to the nearest of its own. A numeric target gets RReliefF. Row
    weights are refused: a repeated row would be its own nearest neighbour.

    Parameters
    ----------
    n_neighbors : int, default=10
        How many neighbours each row has in each class, or in all for a numeric target.
    sample_size : int, optional
        Average over this many random rows instead of all. Their neighbours are still sought among
        all rows, so the time grows with the rows instead of with their square.

    Examples
    --------
    Two columns that are useless alone decide the class together.

    >>> import numpy as np
    >>> from tamiz import FeatureSelector
    >>> from tamiz.criteria import ReliefF
    >>> X = np.random.default_rng(0).normal(size=(300, 8))
    >>> y = X[:, 2] * X[:, 5] > 0
    >>> FeatureSelector(ReliefF(), n_features=2).fit(X, y).get_support(indices=True)
    array([2, 5])
    """

    name: ClassVar[str] = "relieff"
    tags = replace(RANKING, takes_weights=False)

    def __init__(self, n_neighbors: int = 10, sample_size: int | None = None) -> None:
        self.n_neighbors = n_neighbors
        self.sample_size = sample_size

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        check_count("n_neighbors", self.n_neighbors)
        queries = self._queries(table.n_rows, context.seed)
        scores, n_neighbors = np.zeros(table.n_columns), int(self.n_neighbors)
        if not table.constant.all():
            rows = scaled_rows(table.select(~table.constant), context)
            pairs = find_pairs(rows, queries, table.target, n_neighbors, context)
            scores[~table.constant] = column_weights(rows, pairs, context)
        scores[np.abs(scores) < _ROUNDING] = 0
        test = partial(relief_p_values, table, scores, len(queries), n_neighbors, context)
        return ColumnScores(scores, test)

    def _queries(self, n_rows: int, seed: int) -> Ints:
        """The rows to average over."""
        if self.sample_size is None:
            return np.arange(n_rows)
        check_count("sample_size", self.sample_size)
        return np.sort(np.random.default_rng(seed).permutation(n_rows)[: self.sample_size])

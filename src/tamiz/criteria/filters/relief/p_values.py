"""ReliefF's permutation test, which shuffles the columns and keeps the neighbours.

Shuffling the target would test whether *no* column tells anything. Beside useful columns, the
misses lie farther away than the hits in every column, and noise would pass that test. So a column
is weighed on neighbours that were found without it. If it is noise, it is independent of them,
and every order of its rows is equally likely.
"""

import numpy as np
import pandas as pd

from tamiz.criteria.filters.permutation import permutation_p_values
from tamiz.criteria.filters.relief.rows import Rows, append_column, keep_columns, scaled_rows
from tamiz.criteria.filters.relief.weights import Pairs, column_weights, find_pairs
from tamiz.criteria.filters.shuffling import has_one_label_per_group
from tamiz.data.table import Table
from tamiz.data.target import Target
from tamiz.engine.significance import Decision
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.context import Context

_MOST_ROWS = 10_000
_MOST_QUERIES = 1000
_MOST_FOLDS = 10
_JITTER = 0.1
_WORTH_A_COPY = 0.8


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
    numbered = table.with_target(Target("regression", numbers, np.empty(0), numbers))
    p_values[varies] = permutation_p_values(numbered, score, context, decide and decide_varying)
    return p_values


def _independent_sample(table: Table, random: np.random.Generator) -> Table:
    """A bounded number of rows; and where each group has one label, one row of each group."""
    rows = random.permutation(table.n_rows)
    if table.groups is not None and has_one_label_per_group(table):
        rows = rows[~pd.Index(table.groups[rows]).duplicated()]
    rows = np.sort(rows[:_MOST_ROWS])
    return table if len(rows) == table.n_rows else table.take_rows(rows)


class _Fold:
    """Some columns, and the neighbours that all other columns give."""

    def __init__(self, columns: Ints, rows: Rows, pairs: Pairs) -> None:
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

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
from tamiz.data.table import Table, survey
from tamiz.data.targets.base import Target
from tamiz.data.targets.plain import Quantity
from tamiz.engine.objective import Decision
from tamiz.engine.tags import RANKING
from tamiz.stats.column_tests import dependence_p_values
from tamiz.stats.permutation import pooled_p_values
from tamiz.stats.series import interpolated, whitened
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import check_count
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_DIFFERENCES_PER_PIECE = 1 << 22

_MOST_ROWS = 10_000
_MOST_QUERIES = 1000
_MOST_FOLDS = 10
_JITTER = 0.1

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
    way_out = "Lower its `sample_size` or `n_neighbors`."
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
    """Each column's p-value, from shuffling it among fixed neighbours.

    On related rows the shuffles see only what varies within subjects, or what is new in a series.
    So each column is then also tested alone, and Bonferroni's method joins the two.
    """

    def passes(p_value: float) -> bool:
        return decide is None or bool(decide(np.r_[p_value, np.ones(table.n_columns - 1)])[0])

    table, random = table.for_tests(), np.random.default_rng([context.seed, 1])
    sample = _exchangeable_sample(table, random)
    p_values, varies = np.ones(table.n_columns), ~sample.constant
    if varies.any() and np.ptp(sample.target.values) > 0:
        sample = sample.select(varies)
        folds = _folds(sample, scores[varies], n_queries, n_neighbors, random, context)
        # With the rows' numbers as the target, no unit has one label, so rows move within units.
        numbers = np.arange(sample.n_rows)
        numbered = Quantity(numbers, np.empty(0), numbers)
        p_values[varies] = pooled_p_values(
            partial(_weigh, folds, context), sample.rows, numbered, context, passes
        )
    if table.rows.are_independent:
        return p_values
    return np.asarray(2 * np.minimum(p_values, dependence_p_values(table, context))).clip(max=1)


def _exchangeable_sample(table: Table, random: np.random.Generator) -> Table:
    """A bounded number of rows: one of each unit that has one label, or a series' innovations."""
    has_one_label = table.rows.has_one_label_per_unit(table.target)
    if table.rows.time is not None and not has_one_label:
        table = _innovations(table)
    rows = random.permutation(table.n_rows)
    if has_one_label:
        rows = rows[~pd.Index(table.rows.units[rows]).duplicated()]
    rows = np.sort(rows[:_MOST_ROWS])
    table = table if len(rows) == table.n_rows else table.take_rows(rows)
    return replace(table, rows=replace(table.rows, time=None))


def _innovations(table: Table) -> Table:
    """What its own past does not predict of each number. A nominal column becomes constant."""
    order, places = (part[-_MOST_ROWS:] for part in table.rows.sequence)
    target, places = table.target, np.minimum(places, np.arange(len(places)))
    values = np.vstack([table.sample(order), target.values[order] * (not target.is_classification)])
    values[:-1][table.nominal] = 0
    values, kept = whitened(np.nan_to_num(interpolated(values)), places)
    new = Quantity(values[-1], np.empty(0), values[-1])
    matrix = values[:-1].T
    low, high, has_missing = survey(matrix)
    return replace(
        table, matrix=matrix, source=matrix, positions=np.arange(table.n_columns), low=low,
        high=high, has_missing=has_missing, rows=table.rows.take(order[kept]),
        target=target.take(order[kept]) if target.is_classification else new,
    )  # fmt: skip


class _Fold(NamedTuple):
    """Some columns, their values, and the neighbours that all other columns give."""

    columns: Ints
    rows: ScaledRows
    pairs: Pairs


def _folds(
    table: Table,
    scores: Floats,
    n_queries: int,
    n_neighbors: int,
    random: np.random.Generator,
    context: Context,
) -> list[_Fold]:
    # Without a tie-breaker, few or coarse columns would give all rows the same few neighbours.
    rows = append_column(scaled_rows(table, context), _JITTER * random.random(table.n_rows))
    queries = np.sort(random.permutation(table.n_rows)[: min(n_queries, _MOST_QUERIES)])
    # The best columns go to different folds, as they may interact.
    by_score, folds = np.argsort(-scores, kind="stable"), []
    for first in range(min(table.n_columns, _MOST_FOLDS)):
        columns = np.sort(by_score[first::_MOST_FOLDS])
        others = keep_columns(rows, np.delete(np.arange(table.n_columns + 1), columns))
        pairs = find_pairs(others, queries, table.target, n_neighbors, context)
        folds.append(_Fold(columns, keep_columns(rows, columns), pairs))
    return folds


def _weigh(folds: list[_Fold], context: Context, order: Ints) -> Floats:
    """Each column's weight when its rows stand in this order, and the neighbours stay."""
    weights = np.empty(sum(len(fold.columns) for fold in folds))
    moves = np.append(order, -1).astype(np.int32)  # an empty slot stays empty
    for columns, rows, (queries, neighbours, shares) in folds:
        moved = Pairs(order[queries], moves.take(neighbours), shares)
        weights[columns] = column_weights(rows, moved, context)
    return weights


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

    See Also
    --------
    AnovaF, InfoGain : Quicker filters, which score each column alone.

    References
    ----------
    Kononenko, I. (1994). Estimating attributes: analysis and extensions of RELIEF. European
    Conference on Machine Learning, 171-182.

    Robnik-Sikonja, M. and Kononenko, I. (1997). An adaptation of Relief for attribute estimation
    in regression. International Conference on Machine Learning, 296-304.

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

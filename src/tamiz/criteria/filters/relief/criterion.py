"""ReliefF (Kononenko 1994) and RReliefF (Robnik-Sikonja and Kononenko 1997)."""

from functools import partial
from typing import ClassVar

import numpy as np

from tamiz.criteria.filters.relief.p_values import relief_p_values
from tamiz.criteria.filters.relief.rows import scaled_rows
from tamiz.criteria.filters.relief.weights import column_weights, find_pairs
from tamiz.criteria.ranking import ColumnScores, RankingCriterion
from tamiz.data.table import Table
from tamiz.support.arrays import Ints
from tamiz.support.context import Context
from tamiz.support.errors import check_count

# What is left where hits and misses cancel. Its sign must not decide whether a column is kept.
_ROUNDING = 1e-15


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
    takes_weights: ClassVar[bool] = False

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

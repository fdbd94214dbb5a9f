"""Pearson's and Spearman's correlation with the target."""

from typing import ClassVar, Literal

from tamiz.criteria.filters.association.measure import Association
from tamiz.criteria.filters.association.ranking import rank_by
from tamiz.criteria.ranking import ColumnScores, RankingCriterion
from tamiz.data.table import Table
from tamiz.support.context import Context
from tamiz.support.errors import check_choice


class Correlation(RankingCriterion):
    """The absolute correlation of a column with the target, from 0 to 1.

    Between a number and a category it is the correlation ratio, and between two categories
    Cramer's V. For a category of two values, both equal the absolute correlation with its
    indicator. Each column uses the rows where it is known.

    Parameters
    ----------
    method : {"pearson", "spearman"}, default="pearson"
        Spearman's replaces numbers by their ranks, so it finds any steady rise or fall, and
        resists outliers.

    Examples
    --------
    >>> import tamiz
    >>> from tamiz.criteria import Correlation
    >>> X, y = [[1.0], [2.0], [3.0], [4.0], [50.0]], [9.5, 7.5, 5.5, 3.5, 1.5]
    >>> round(tamiz.score(Correlation(), X, y, [0]), 3)
    0.743
    >>> round(tamiz.score(Correlation("spearman"), X, y, [0]), 3)
    1.0
    """

    name: ClassVar[str] = "correlation"

    def __init__(self, method: Literal["pearson", "spearman"] = "pearson") -> None:
        self.method = method

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        check_choice("method", self.method, ("pearson", "spearman"))
        return rank_by(Association.correlations, table, context, ranks=self.method == "spearman")

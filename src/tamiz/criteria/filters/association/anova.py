"""The F statistic of an analysis of variance."""

from typing import ClassVar

from tamiz.criteria.filters.association.measure import Association
from tamiz.criteria.filters.association.ranking import rank_by
from tamiz.criteria.ranking import ColumnScores, RankingCriterion
from tamiz.data.table import Table
from tamiz.support.context import Context


class AnovaF(RankingCriterion):
    """The F statistic: the variance that a column and the target share, over the rest.

    A numeric column is compared between the classes, or fitted to a numeric target by a straight
    line. A numeric target is compared between the levels of a nominal column. A nominal column
    against classes gets the F of Pillai's trace. Each column uses the rows where it is known.

    Examples
    --------
    >>> import tamiz
    >>> from tamiz.criteria import AnovaF
    >>> X = [[1.0], [2.0], [3.0], [5.0], [6.0], [7.0]]
    >>> round(tamiz.score(AnovaF(), X, ["a", "a", "a", "b", "b", "b"], [0]), 3)
    24.0
    """

    name: ClassVar[str] = "anova-f"

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        return rank_by(Association.f_statistics, table, context)

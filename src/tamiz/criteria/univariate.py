"""The F statistic and the correlation of each column with the target."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import ClassVar, Literal

import numpy as np

from tamiz.criteria.base import ColumnScores, RankingCriterion
from tamiz.data.table import Table
from tamiz.data.validation import check_frequencies
from tamiz.engine.objective import Decision
from tamiz.engine.tags import ANY_TARGET, RANKING
from tamiz.stats.association import Association, measure_association
from tamiz.stats.column_tests import association_p_values, is_quick_to_test
from tamiz.stats.cox import score_association
from tamiz.stats.partial import partial_association
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import check_choice
from tamiz.utils.parallel import Context

Statistic = Callable[[Association], Floats]

_ADJUSTING = replace(RANKING, tasks=ANY_TARGET, covariates="adjusts")
_MEASURES = {"survival": score_association}
# Of ordered classes, the trend's share of the level. A difference of any shape has the rest.
_TREND_SHARE = 0.9


def rank_by(
    statistic: Statistic, table: Table, context: Context, *, ranks: bool = False
) -> ColumnScores:
    """With `ranks`, the numbers on either side are replaced by their ranks."""
    check_frequencies(table, "a test")
    is_plain = table.covariates is None and table.target.is_plain
    measure = measure_association if is_plain else partial_association
    found = _MEASURES.get(table.target.task, measure)(table.for_trend(), context, ranks)
    test = partial(_p_values, table, context, ranks, found)
    return ColumnScores(
        statistic(found), test, exact_p_values=True, defers_test=not is_quick_to_test(table)
    )


def _p_values(
    table: Table, context: Context, ranks: bool, found: Association, _: Decision | None
) -> Floats:
    p_values = association_p_values(table.for_trend(), context, ranks=ranks, found=found)
    if table.target.task in _MEASURES:  # the classical test, raised where it is too bold
        return np.maximum(p_values, found.p_values())
    if table.target.trend is None:
        return p_values
    unordered = association_p_values(table, context, ranks=ranks)
    return np.minimum(p_values / _TREND_SHARE, unordered / (1 - _TREND_SHARE)).clip(max=1)


class AnovaF(RankingCriterion):
    """The F statistic: the variance that a column and the target share, over the rest.

    A numeric column is compared between the classes, or fitted to a numeric target by a straight
    line. A numeric target is compared between the levels of a nominal column. A nominal column
    against classes gets the F of Pillai's trace. Each column uses the rows where it is known.
    With `adjust_for` it is the partial F, of what the covariates leave unexplained. For survival
    it is Cox's score statistic over its degrees of freedom, and for ordered classes the trend's F.

    The p-value is the F test's on normal data with equal variances. It is raised where skewed or
    sparse columns, unequal variances, sampling weights, subjects or time make that test too bold.

    See Also
    --------
    Correlation : The same test, with a score from 0 to 1.
    InfoGain : Finds a link of any shape with the classes.

    References
    ----------
    Welch, B. L. (1947). The generalization of "Student's" problem when several different
    population variances are involved. Biometrika 34, 28-35.

    Daniels, H. E. (1987). Tail probability approximations. International Statistical Review 55,
    37-48.

    Examples
    --------
    >>> import tamiz
    >>> from tamiz.criteria import AnovaF
    >>> X = [[1.0], [2.0], [3.0], [5.0], [6.0], [7.0]]
    >>> round(tamiz.score(AnovaF(), X, ["a", "a", "a", "b", "b", "b"], [0]), 3)
    24.0
    """

    name: ClassVar[str] = "anova-f"
    tags = _ADJUSTING

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        return rank_by(methodcaller("f_statistics"), table, context)


class Correlation(RankingCriterion):
    """The absolute correlation of a column with the target, from 0 to 1.

    Between a number and a category it is the correlation ratio, and between two categories
    Cramer's V. For a category of two values, both equal the absolute correlation with its
    indicator. Each column uses the rows where it is known. With `adjust_for` it is the partial
    correlation. The p-values are those of `AnovaF`, on the ranks for Spearman's.

    Parameters
    ----------
    method : {"pearson", "spearman"}, default="pearson"
        Spearman's replaces numbers by their ranks, so it finds any steady rise or fall, and
        resists outliers.

    See Also
    --------
    AnovaF : Also counts the rows and the levels that a correlation rests on.
    ReliefF : Finds columns that tell only together.

    References
    ----------
    Spearman, C. (1904). The proof and measurement of association between two things. American
    Journal of Psychology 15, 72-101.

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
    tags = _ADJUSTING

    def __init__(self, method: Literal["pearson", "spearman"] = "pearson") -> None:
        self.method = method

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        check_choice("method", self.method, ("pearson", "spearman"))
        return rank_by(Association.correlations, table, context, ranks=self.method == "spearman")

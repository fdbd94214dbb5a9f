"""The F statistic and the correlation of each column with the target."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal

import numpy as np

from tamiz.criteria.base import ColumnScores, RankingCriterion
from tamiz.data.table import Table
from tamiz.data.validation import check_frequencies
from tamiz.engine.objective import Decision
from tamiz.stats.association import Association, measure_association
from tamiz.stats.corrections import adjusted
from tamiz.stats.permutation import grouped_p_values
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import check_choice, warn
from tamiz.utils.parallel import Context

Statistic = Callable[[Association], Floats]

# Where the formula holds, all three shuffles give a discovery in at most one table in 8,000.
_TRIALS, _RATE = 3, 0.05
_SPEARMAN = "Spearman's correlation"


def rank_by(
    statistic: Statistic, table: Table, context: Context, *, ranks: bool = False
) -> ColumnScores:
    """With `ranks`, the numbers on either side are replaced by their ranks."""
    check_frequencies(table, "a test")
    found = measure_association(table, context, ranks)
    test = _Test(table, found, ranks, context)
    exact = table.rows.are_independent
    return ColumnScores(statistic(found), test, exact_p_values=exact, by_significance=True)


@dataclass(frozen=True, eq=False)
class _Test:
    table: Table
    found: Association
    ranks: bool
    context: Context

    def __call__(self, decide: Decision | None) -> Floats:
        if not self.table.rows.are_independent:
            return grouped_p_values(self.table, self._rescore, self.context, decide)
        p_values = self.found.p_values()
        if decide is not None:
            self._check_formula(int(decide(p_values).sum()))
        return p_values

    def _rescore(self, table: Table, columns: Ints) -> Floats:
        return measure_association(table.select(columns), self.context, self.ranks).f_statistics()

    def _check_formula(self, n_significant: int) -> None:
        """Where both sides are far from normal, the formula finds columns in a shuffled target."""
        if not n_significant or (table := self.table.written_out()).weights is not None:
            return
        counts = []
        for shuffled in islice(table.shuffles(np.random.default_rng(0)), _TRIALS):
            p_values = measure_association(shuffled, self.context, self.ranks).p_values()
            counts.append(int((adjusted(p_values, "bh") <= _RATE).sum()))
            if counts[-1] <= _RATE * n_significant:
                return
        classes = table.target.is_classification
        instead = "'chi-squared'" if classes else "'relieff'" if self.ranks else _SPEARMAN
        warn(
            f"The p-values are too small on this table, which has rare or extreme values: "
            f"{n_significant:,} column(s) are significant, but so are about {np.mean(counts):,.0f} "
            f"when the target is shuffled. Use {instead}, or give `n_features`."
        )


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

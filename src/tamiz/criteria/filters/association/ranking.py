"""What F and correlation share: the ranking, and p-values from a formula where one holds."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tamiz.criteria.filters.association.measure import Association
from tamiz.criteria.filters.association.scan import measure_association
from tamiz.criteria.filters.permutation import grouped_p_values
from tamiz.criteria.filters.shuffling import as_repeated_rows, has_related_rows, shuffles
from tamiz.criteria.ranking import ColumnScores
from tamiz.data.frequencies import check_frequencies
from tamiz.data.table import Table
from tamiz.engine.significance import Decision, adjusted
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context
from tamiz.support.errors import warn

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
    exact = not has_related_rows(table)
    return ColumnScores(statistic(found), test, exact_p_values=exact, by_significance=True)


@dataclass(frozen=True, eq=False)
class _Test:
    table: Table
    found: Association
    ranks: bool
    context: Context

    def __call__(self, decide: Decision | None) -> Floats:
        if has_related_rows(self.table):
            return grouped_p_values(self.table, self._rescore, self.context, decide)
        p_values = self.found.p_values()
        if decide is not None:
            self._check_formula(int(decide(p_values).sum()))
        return p_values

    def _rescore(self, table: Table, columns: Ints) -> Floats:
        return measure_association(table.select(columns), self.context, self.ranks).f_statistics()

    def _check_formula(self, n_significant: int) -> None:
        """Where both sides are far from normal, the formula finds columns in a shuffled target."""
        if not n_significant or (table := as_repeated_rows(self.table)).weights is not None:
            return
        counts = []
        for shuffled in islice(shuffles(table, np.random.default_rng(0)), _TRIALS):
            p_values = measure_association(shuffled, self.context, self.ranks).p_values()
            counts.append(int((adjusted(p_values, "bh") <= _RATE).sum()))
            if counts[-1] <= _RATE * n_significant:
                return
        classes = table.target.is_classification
        instead = "'chi-squared'" if classes else "'relieff'" if self.ranks else _SPEARMAN
        warn(
            f"The p-values are too small on this table, which has rare or extreme values: "
            f"{n_significant:,} column(s) are significant, but so are about {np.mean(counts):,.0f} "
            f"when the target is shuffled. Use {instead}, or give n_features (-k)."
        )

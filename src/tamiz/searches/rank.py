"""Score each column once, and keep the best."""

from dataclasses import replace
from typing import cast

import numpy as np

from tamiz.engine.archive import Trace
from tamiz.engine.context import FitContext
from tamiz.engine.evaluator import nan_warnings
from tamiz.engine.objective import Objective, Ranking
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import Tags
from tamiz.engine.ties import descending
from tamiz.searches.base import BaseSearch
from tamiz.stats.corrections import CORRECTIONS, adjusted
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import InputError, check_choice, check_number

DEFAULT_ALPHA = 0.05
_SIZES_ALWAYS_SHOWN = 100


class Rank(BaseSearch):
    """Score each column once, and keep the best ones, or those that pass a test.

    With neither a size nor a test, it keeps the scores above zero; for F, correlation and
    chi-squared, the columns significant at a false discovery rate of 0.05. A size or a range
    overrules a test that passes too many or too few.

    Parameters
    ----------
    threshold : float, optional
        Keep the scores above this.
    alpha : float, optional
        Keep the columns whose corrected p-value is at most this.
    correction : {"bh", "holm", None}
        Benjamini and Hochberg's false discovery rate, Holm's family-wise error rate, or none.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("anova-f", searches.Rank(threshold=500))
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    name = "rank"

    def __init__(
        self,
        threshold: float | None = None,
        alpha: float | None = None,
        correction: str | None = "bh",
    ) -> None:
        self.threshold = threshold
        self.alpha = alpha
        self.correction = correction

    def check_criterion(self, criterion: str, tags: Tags) -> None:
        if not tags.scores_columns:
            raise InputError(
                f"The search 'rank' needs a score per column, and {criterion!r} scores subsets. "
                "Use the search 'sfs', or a ranking criterion such as 'info-gain' or 'correlation'."
            )

    def select(
        self, objective: Objective, tags: Tags, space: SearchSpace, context: FitContext
    ) -> Outcome:
        ranking = cast(Ranking, objective)
        scores = ranking.feature_scores(space.everything)
        passing = np.zeros(space.n_columns, bool)
        with context.until_stopped():  # a permutation test may take long
            passing[space.unit_of[self._passes(ranking, space, scores)]] = True
        order = space.units[descending(space.unit_means(scores)[space.units])]
        order = order[np.argsort(~passing[order], kind="stable")]
        n_passing = int(passing[order].sum())
        if space.can_complete(len(space.keep), space.cost(space.keep), order[:n_passing]):
            chosen = space.fill(order[:n_passing], space.max_size)
        else:
            chosen = space.fill(order, space.min_size)
        order = np.concatenate([chosen, order[~np.isin(order, chosen)]])
        return replace(
            _ranked(space, order, len(chosen), scores),
            p_values=ranking.test() if tags.has_p_values else None,
            stop_reason=context.stop_reason,
        )

    def _passes(self, objective: Ranking, space: SearchSpace, scores: Floats) -> Bools:
        alpha = self.alpha
        if self.threshold is None and alpha is None:
            if space.sized or not objective.by_significance:
                return scores > 0
            alpha = DEFAULT_ALPHA
        passes = ~np.isnan(scores) if self.threshold is None else scores > self.threshold
        if alpha is None:
            return passes

        def significant(p_values: Floats) -> Bools:
            return adjusted(p_values, self.correction) <= alpha

        p_values = objective.p_values(significant)
        if p_values is None:
            raise InputError("This criterion has no p-values. Use `threshold` instead of `alpha`.")
        return passes & significant(p_values)

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        if self.threshold is not None:
            check_number("threshold", self.threshold, low=-np.inf)
        if self.alpha is not None:
            check_number("alpha", self.alpha, high=1)
        check_choice("correction", self.correction, CORRECTIONS)


def _ranked(space: SearchSpace, order: Ints, n_chosen: int, scores: Floats) -> Outcome:
    """The outcome of keeping the first units of a ranking, with its leading parts as the sizes."""
    order = order[: max(n_chosen, _SIZES_ALWAYS_SHOWN)]
    columns = np.array([*space.keep, *space.columns(order)], np.int64)
    costs = space.cost(space.keep) + np.cumsum(space.unit_costs[order])
    sizes = np.cumsum([len(space.keep), *space.unit_sizes[order[costs <= space.cost_limit]]])
    totals = np.concatenate([[0], np.cumsum(scores[columns])])[sizes]
    trace = Trace(space.keep)
    trace.rank(columns.tolist(), sizes[: n_chosen + 1].tolist(), totals[1:].tolist(), len(scores))
    shown = sizes[sizes <= space.max_size].tolist()
    return Outcome(
        space.subset(order[:n_chosen]),
        float(totals[n_chosen]),
        size_scores=dict(zip(shown, totals.tolist(), strict=False)),
        size_columns={size: columns[:size] for size in shown},
        feature_scores=scores,
        n_evaluations=len(scores),
        trace=trace,
        warnings=nan_warnings(int(np.isnan(scores).sum())),
    )

"""Score each column once, and keep the best."""

from dataclasses import replace
from typing import cast

import numpy as np

from tamiz.engine.archive import Trace
from tamiz.engine.context import FitContext
from tamiz.engine.evaluator import nan_warnings
from tamiz.engine.objective import Dropping, Objective, Ranking
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import Tags
from tamiz.engine.ties import beats, descending
from tamiz.searches.base import BaseSearch
from tamiz.stats.corrections import CORRECTIONS, adjusted
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import InputError, check_choice, check_number

DEFAULT_ALPHA = 0.05
_SIZES_ALWAYS_SHOWN = 100
_IN_TURN = (
    "A column was kept over one with a higher score. Each score assumes that all other columns "
    "stay, so the columns were ranked by their worth once the weaker ones have gone."
)


class Rank(BaseSearch):
    """Score each column once, and keep the best ones, or those that pass a test.

    With neither a size nor a test, it keeps a filter's columns that are significant at a false
    discovery rate of 0.05, and an embedded model's scores above zero. A size or a range overrules
    a test that passes too many or too few.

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
                f"The search 'rank' needs a score per column, and {criterion!r} has none. "
                "Use the search 'sfs', or a ranking criterion such as 'info-gain' or 'correlation'."
            )

    def select(
        self, objective: Objective, tags: Tags, space: SearchSpace, context: FitContext
    ) -> Outcome:
        ranking = cast(Ranking, objective)
        dropping = Dropping(space.n_columns, space.keep, space.unit_of if space.groups else None)
        scores, merits = ranking.scores_and_merits(np.arange(space.n_columns), dropping)
        passing = np.zeros(space.n_columns, bool)
        with context.until_stopped():  # a permutation test may take long
            passing[space.unit_of[self._passes(ranking, tags, space, merits)]] = True
        order = space.units[descending(space.unit_means(merits)[space.units])]
        order = order[np.argsort(~passing[order], kind="stable")]
        n_passing = int(passing[order].sum())
        if space.can_complete(len(space.keep), space.cost(space.keep), order[:n_passing]):
            chosen = space.fill(order[:n_passing], space.max_size)
        else:
            chosen = space.fill(order, space.min_size)
        order = np.concatenate([chosen, order[~np.isin(order, chosen)]])
        is_plain = merits is scores or np.array_equal(merits, scores)
        return replace(
            _ranked(space, order, len(chosen), scores),
            p_values=ranking.test() if tags.has_p_values else None,
            stop_reason=context.stop_reason,
            notes=() if is_plain or _agree(scores, space, chosen) else (_IN_TURN,),
        )

    def _passes(self, objective: Ranking, tags: Tags, space: SearchSpace, scores: Floats) -> Bools:
        alpha = self.alpha
        if self.threshold is None and alpha is None:
            if space.sized or not tags.has_p_values:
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


def _agree(scores: Floats, space: SearchSpace, chosen: Ints) -> bool:
    """Whether no unit that was left out scores higher than a chosen one."""
    means, others = space.unit_means(scores), np.setdiff1d(space.units, chosen)
    return not beats(means[others].max(initial=-np.inf), means[chosen].min(initial=np.inf))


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

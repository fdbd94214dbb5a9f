"""Score each column once, and keep the best."""

import numpy as np

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Ranking, Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending
from tamiz.searches.base import Search
from tamiz.stats.corrections import CORRECTIONS, adjusted
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import InputError, check_choice, check_number

DEFAULT_ALPHA = 0.05
_SIZES_ALWAYS_SHOWN = 100


class Rank(Search):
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

    _name = "rank"

    def __init__(
        self,
        threshold: float | None = None,
        alpha: float | None = None,
        correction: str | None = "bh",
    ) -> None:
        self.threshold = threshold
        self.alpha = alpha
        self.correction = correction

    def run(self, evaluator: Evaluator, space: SearchSpace) -> Subset:
        objective = evaluator.objective
        assert isinstance(objective, Ranking)
        scores = objective.feature_scores(space.everything)
        evaluator.feature_scores = scores
        evaluator.promise[:] = merits = unit_means(space, scores)
        evaluator.ledger.record(scores)
        passing = np.zeros(space.n_columns, bool)
        passing[space.unit_of[self._passes(objective, space, scores)]] = True
        order = space.units[descending(merits[space.units])]
        order = order[np.argsort(~passing[order], kind="stable")]
        n_passing = int(passing[order].sum())
        if space.can_complete(len(space.keep), space.cost(space.keep), order[:n_passing]):
            chosen = space.fill(order[:n_passing], space.max_size)
        else:
            chosen = space.fill(order, space.min_size)
        _record(evaluator, np.concatenate([chosen, order[~np.isin(order, chosen)]]), chosen, scores)
        return space.subset(chosen)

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

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        if self.threshold is not None:
            check_number("threshold", self.threshold, low=-np.inf)
        if self.alpha is not None:
            check_number("alpha", self.alpha, high=1)
        check_choice("correction", self.correction, CORRECTIONS)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return range(space.max_size + 1)


def unit_means(space: SearchSpace, scores: Floats) -> Floats:
    """By column: the mean score of the unit that goes by it."""
    totals = np.bincount(space.unit_of, scores, space.n_columns)
    return np.asarray(totals / np.maximum(space.unit_sizes, 1), np.float64)


def _record(evaluator: Evaluator, order: Ints, chosen: Ints, scores: Floats) -> None:
    """Archive the leading parts of a ranking, and trace those up to the chosen one."""
    space = evaluator.space
    order = order[: max(len(chosen), _SIZES_ALWAYS_SHOWN)]
    columns = np.array([*space.keep, *space.columns(order)], np.int64)
    costs = space.cost(space.keep) + np.cumsum(space.unit_costs[order])
    sizes = np.cumsum([len(space.keep), *space.unit_sizes[order[costs <= space.cost_limit]]])
    totals = np.concatenate([[0], np.cumsum(scores[columns])])[sizes]
    evaluator.archive.put_nested(columns, sizes, totals)
    ends = sizes[: len(chosen) + 1].tolist()
    evaluator.moves.rank(columns.tolist(), ends, totals[1:].tolist(), space.n_columns)

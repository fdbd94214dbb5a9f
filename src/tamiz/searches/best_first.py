"""Best-first search."""

from dataclasses import replace

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace
from tamiz.searches import steps
from tamiz.searches.base import Search
from tamiz.searches.limits import check_backward, check_countable
from tamiz.searches.open_list import OpenList
from tamiz.support.errors import check_choice, check_count

MOST_SUBSETS_WITHOUT_PATIENCE = 10**7


class BestFirst(Search):
    """Expand the best subset not yet expanded, even if it is worse than the best so far.

    Parameters
    ----------
    direction : {"forward", "backward", "both"}
        ``"both"`` starts like ``"forward"``, and may also remove columns.
    patience : int or None
        Stop after this many expansions in a row without improvement. None covers the whole space.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.BestFirst(patience=10))
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    _name = "best-first"

    def __init__(
        self, direction: str = "forward", patience: int | None = 5, *, min_gain: float | None = None
    ) -> None:
        self.direction = direction
        self.patience = patience
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.direction != "backward"
        current: Scored | None = steps.start(evaluator, space, forward)
        open_list, closed = OpenList(evaluator), set()
        frontier = current  # where a greedy search would go next
        n_stale = 0
        while current is not None:
            closed.add(subset := current.subset)
            n_improvements = evaluator.improvements.n_steps
            onward = steps.moves(space, subset, forward)
            back = space.inside(subset) if self.direction == "both" else onward[:0]
            best_child = open_list.add(subset, onward, forward)
            open_list.add(subset, back, not forward)
            if frontier and (len(subset) - len(frontier.subset)) * (1 if forward else -1) >= 0:
                frontier = best_child
            if evaluator.improvements.n_steps > n_improvements:
                n_stale = 0
            elif len(onward) or len(back):
                n_stale += 1
            if self.patience is None or n_stale < self.patience:
                current = open_list.pop(closed)
            elif space.sized or (frontier and not space.allows(frontier.subset)):
                current = frontier  # patience is spent, but the limits must still be reached
            else:
                current = None
            if current is not None:
                evaluator.moved(current)
        evaluator.proven = self.patience is None and not self.min_gain

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        check_choice("direction", self.direction, ("forward", "backward", "both"))
        steps.check_min_gain(self.min_gain)
        if self.direction == "backward":
            check_backward(space, has_budget)
        if self.patience is not None:
            check_count("patience", self.patience)
        elif not has_budget:
            passed = self._sizes_shown(space)
            whole = replace(space, min_size=max(passed[0], len(space.keep)), max_size=passed[-1])
            check_countable(whole, MOST_SUBSETS_WITHOUT_PATIENCE, "Best first with patience=None")

    def _sizes_shown(self, space: SearchSpace) -> range:
        return steps.sizes_passed(space, self.direction != "backward")

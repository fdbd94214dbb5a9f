"""Plus l, take away r."""

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace
from tamiz.searches import steps
from tamiz.searches.base import Search
from tamiz.searches.limits import check_backward
from tamiz.support.errors import InputError, check_count


class PlusMinus(Search):
    """Take some steps forward and some back, again and again.

    Parameters
    ----------
    add, remove : int
        The steps of each kind in a round. With more removals, the search starts from all columns.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("mahalanobis", searches.PlusMinus(3, 1), n_features=4)
    >>> selector.fit_transform(*load_wine(return_X_y=True)).shape
    (178, 4)
    """

    _name = "plus-l-minus-r"

    def __init__(self, add: int = 2, remove: int = 1, *, min_gain: float | None = None) -> None:
        self.add = add
        self.remove = remove
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.add > self.remove
        n_on, n_back = max(self.add, self.remove), min(self.add, self.remove)
        current = steps.start(evaluator, space, forward)
        round_starts = set()
        while len(steps.moves(space, current.subset, forward)):
            # Where costs or groups cut a round short, it can come back to its start.
            is_repeat = current.subset in round_starts
            round_starts.add(current.subset)
            before, n_taken = current, 0
            while n_taken < n_on:
                units = steps.beyond(space, current.subset, forward, 0 if is_repeat else n_back)
                if (found := steps.best_step(evaluator, current.subset, units, forward)) is None:
                    break
                evaluator.moved(current := found)
                n_taken += 1
            for _ in range(0 if is_repeat else min(n_back, n_taken - 1)):
                units = (space.inside if forward else space.outside)(current.subset)
                current = steps.best_step(evaluator, current.subset, units, not forward) or current
                evaluator.moved(current)
            if steps.ends_here(evaluator, before, current):
                break
            steps.report_progress(evaluator, current.subset, forward)

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        check_count("add", self.add, least=0)
        check_count("remove", self.remove, least=0)
        steps.check_min_gain(self.min_gain)
        if self.add == self.remove:
            raise InputError(
                f"add and remove must differ, or the size stays put; both are {self.add}."
            )
        if self.remove > self.add:
            check_backward(space, has_budget)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return steps.sizes_passed(space, self.add > self.remove)

"""Sequential searches: plain, generalised, floating, and plus l take away r."""

import math

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats
from tamiz.searches.base import Search, check_backward, check_step
from tamiz.searches.steps import (
    best_long_step,
    best_step,
    beyond,
    check_min_gain,
    ends_here,
    moves,
    report_progress,
    sizes_passed,
    start,
)
from tamiz.utils.errors import InputError, check_choice, check_count


class Sequential(Search):
    """Add, or remove, the column that leaves the score highest, again and again.

    Parameters
    ----------
    direction : {"forward", "backward"}, default="forward"
        Start from no column and add, or from all and remove.
    floating : bool, default=False
        After each step, step back as often as that beats the best subset known of its size.
    step : int, default=1
        Move the best set of this many columns at a time (generalised search).
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    See Also
    --------
    PlusMinus : Steps back a fixed number of times.
    BestFirst : May go back to any subset that it has scored.
    BranchAndBound : Proves the optimum of a monotone criterion.

    References
    ----------
    Whitney (1971). A direct method of nonparametric measurement selection.

    Pudil, Novovicova and Kittler (1994). Floating search methods in feature selection.

    Somol, Pudil, Novovicova and Paclik (1999). Adaptive floating search methods in feature
    selection.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> search = searches.Sequential(floating=True)
    >>> FeatureSelector("mahalanobis", search, 3).fit(*load_wine(return_X_y=True)).result_.search
    'sffs'
    """

    def __init__(
        self,
        direction: str = "forward",
        floating: bool = False,
        step: int = 1,
        min_gain: float | None = None,
    ) -> None:
        self.direction = direction
        self.floating = floating
        self.step = step
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.direction == "forward"
        if not self.floating and evaluator.tags.sizing != "saturates":
            evaluator.evaluations.stop_caching()
        current = start(evaluator, space, forward)
        known = {len(current.subset): current}
        while following := self._step(evaluator, space, current):
            if ends_here(evaluator, current, following):
                break
            current = following
            if self.floating and not _is_record(known, current):
                # Somol's correction: never go on from worse than the best known of this size.
                current = known[len(current.subset)]
            evaluator.moved(current)
            while self.floating and (back := _step_back(evaluator, space, current, forward)):
                # Each step back raises a record, and there are only so many: the search ends.
                if not _is_record(known, back):
                    break
                evaluator.moved(current := back)
            report_progress(evaluator, current.subset, forward)

    def _step(self, evaluator: Evaluator, space: SearchSpace, current: Scored) -> Scored | None:
        """The best next subset. A floating search may go past the last size allowed."""
        forward = self.direction == "forward"
        found = best_long_step(evaluator, space, current.subset, forward, self.step)
        if found is not None or not (self.floating and space.sized):
            return found
        units = beyond(space, current.subset, forward, overshoot(space, forward))
        return best_step(evaluator, current.subset, units, forward)

    @property
    def name(self) -> str:
        return f"s{str(self.direction)[:1]}{'f' if self.floating else ''}s"

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        check_choice("floating", self.floating, (False, True))
        check_count("step", self.step)
        check_min_gain(self.min_gain)
        if self.direction == "backward":
            check_backward(space, has_budget)
        room = space.max_size if self.direction == "forward" else space.n_columns - space.min_size
        if not has_budget:
            check_step(math.comb(len(space.units), min(self.step, room)), self.step)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return sizes_passed(space, self.direction == "forward")


def overshoot(space: SearchSpace, forward: bool) -> int:
    """How far a floating search goes past the last size, to float back to it."""
    return min(max((space.max_size if forward else space.min_size) // 2, 3), 15)


def _is_record(known: dict[int, Scored], found: Scored) -> bool:
    """Whether a subset beats the best known of its size. If so, it takes that place."""
    size = len(found.subset)
    if size in known and not beats(found.score, known[size].score):
        return False
    known[size] = found
    return True


def _step_back(
    evaluator: Evaluator, space: SearchSpace, current: Scored, forward: bool
) -> Scored | None:
    """The best subset that one move against the search's direction gives."""
    subset = current.subset
    units = space.inside(subset) if forward else space.outside(subset)
    return best_step(evaluator, subset, units, not forward) if len(units) > 1 else None


class PlusMinus(Search):
    """Take some steps forward and some back, again and again.

    Parameters
    ----------
    add, remove : int, default=2 and 1
        The steps of each kind in a round. With more removals, the search starts from all columns.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    See Also
    --------
    Sequential : With ``floating=True``, steps back for as long as that helps.

    References
    ----------
    Stearns (1976). On selecting features for pattern classifiers.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("mahalanobis", searches.PlusMinus(3, 1), n_features=4)
    >>> selector.fit_transform(*load_wine(return_X_y=True)).shape
    (178, 4)
    """

    name = "plus-l-minus-r"

    def __init__(self, add: int = 2, remove: int = 1, *, min_gain: float | None = None) -> None:
        self.add = add
        self.remove = remove
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.add > self.remove
        n_on, n_back = max(self.add, self.remove), min(self.add, self.remove)
        current = start(evaluator, space, forward)
        round_starts = set()
        while len(moves(space, current.subset, forward)):
            # Where costs or groups cut a round short, it can come back to its start.
            is_repeat = current.subset in round_starts
            round_starts.add(current.subset)
            before, n_taken = current, 0
            while n_taken < n_on:
                units = beyond(space, current.subset, forward, 0 if is_repeat else n_back)
                if (found := best_step(evaluator, current.subset, units, forward)) is None:
                    break
                evaluator.moved(current := found)
                n_taken += 1
            for _ in range(0 if is_repeat else min(n_back, n_taken - 1)):
                units = (space.inside if forward else space.outside)(current.subset)
                current = best_step(evaluator, current.subset, units, not forward) or current
                evaluator.moved(current)
            if ends_here(evaluator, before, current):
                break
            report_progress(evaluator, current.subset, forward)

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        check_count("add", self.add, least=0)
        check_count("remove", self.remove, least=0)
        check_min_gain(self.min_gain)
        if self.add == self.remove:
            raise InputError(
                f"`add` and `remove` must differ, or the size stays put; both are {self.add}."
            )
        if self.remove > self.add:
            check_backward(space, has_budget)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return sizes_passed(space, self.add > self.remove)

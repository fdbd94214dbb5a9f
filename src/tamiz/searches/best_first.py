"""Best-first search."""

import heapq
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import count
from typing import Protocol, runtime_checkable

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import slack
from tamiz.searches.base import Search, check_backward, check_countable
from tamiz.searches.steps import best_of, check_min_gain, moves, sizes_passed, start
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import check_choice, check_count

_HELD = 1000

MOST_SUBSETS_WITHOUT_PATIENCE = 10**7


@runtime_checkable
class HasInertColumns(Protocol):
    """An objective with columns that all lower any subset's score, each by as much as the next."""

    is_inert: Bools


class OpenList:
    """Best first; then smaller first; then older first.

    Few of an expansion's thousands of children are ever wanted, so only its best one is queued,
    and makes room for the next when it goes.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._heap: list[tuple[float, int, int, Scored, Iterator[Scored]]] = []
        self._ages = count()

    def add(self, parent: Subset, units: Ints, forward: bool) -> Scored | None:
        """Score the children of a subset, and return the best."""
        if not len(units):
            return None
        scores = self._evaluator.neighbours(parent, units, forward)
        return self._queue(self._children(parent, units, scores, forward), next(self._ages))

    def pop(self, closed: Container[Subset]) -> Scored | None:
        while self._heap:
            *_, age, best, siblings = heapq.heappop(self._heap)
            self._queue(siblings, age)
            if best.subset not in closed:
                return best
        return None

    def _queue(self, children: Iterator[Scored], age: int) -> Scored | None:
        if child := next(children, None):
            worth = self._evaluator.archive.worth(child.score, len(child.subset))
            # Rounded, so that tied scores compare equal.
            key = np.inf if np.isnan(worth) else -float(f"{round(worth, 12):.11e}")
            heapq.heappush(self._heap, (key, len(child.subset), age, child, children))
        return child

    def _children(
        self, parent: Subset, units: Ints, scores: Floats, forward: bool
    ) -> Iterator[Scored]:
        evaluator = self._evaluator
        while True:
            # The children that are not held take one bit each, and are scored again if wanted.
            units, scores, rest = _split(evaluator.space, units, scores)
            while len(units):
                at, child = best_of(evaluator, parent, units, scores, forward)
                yield child
                units, scores = np.delete(units, at), np.delete(scores, at)
            if rest is None:
                return
            units = np.flatnonzero(np.unpackbits(rest))
            scores = evaluator.neighbours(parent, units, forward)


def _split(space: SearchSpace, units: Ints, scores: Floats) -> tuple[Ints, Floats, Array | None]:
    """The leading units with their scores, and the others, if any, as bits."""
    if len(units) <= 2 * _HELD or space.groups:  # with groups, sizes break ties
        return units, scores, None
    last = -float(np.partition(-scores, _HELD)[_HELD])
    if np.isnan(last):
        return units, scores, None
    held = scores > last + slack(last)
    held[np.flatnonzero(~held & (scores >= last - slack(last)))[:_HELD]] = True
    rest = np.zeros(space.n_columns, bool)
    rest[units[~held]] = True
    return units[held], scores[held], np.packbits(rest)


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

    See Also
    --------
    Sequential : Never goes back to an earlier subset's other children.

    References
    ----------
    Kohavi and John (1997). Wrappers for feature subset selection.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.BestFirst(patience=10))
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    name = "best-first"

    def __init__(
        self, direction: str = "forward", patience: int | None = 5, *, min_gain: float | None = None
    ) -> None:
        self.direction = direction
        self.patience = patience
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.direction != "backward"
        current: Scored | None = start(evaluator, space, forward)
        open_list, closed = OpenList(evaluator), set()
        frontier = current  # where a greedy search would go next
        n_stale, pool = 0, self._pool(evaluator, space)
        while current is not None:
            closed.add(subset := current.subset)
            n_improvements = evaluator.n_improvements
            if pool is None:
                onward = moves(space, subset, forward)
            else:
                onward = pool[~np.isin(pool, subset, kind="table")] if subset else pool
            back = space.inside(subset) if self.direction == "both" else onward[:0]
            best_child = open_list.add(subset, onward, forward)
            open_list.add(subset, back, not forward)
            if frontier and (len(subset) - len(frontier.subset)) * (1 if forward else -1) >= 0:
                frontier = best_child
            if evaluator.n_improvements > n_improvements:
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
        if self.patience is None and not self.min_gain:
            evaluator.prove()

    def _pool(self, evaluator: Evaluator, space: SearchSpace) -> Ints | None:
        """The columns worth adding, if those are far from all.

        Adding an inert column only uses up patience, and a tie goes to the earliest. So the first
        thousand stand for the rest, which on a table of word counts are nearly all the columns.
        """
        objective, is_patient = evaluator.objective, self.patience is None or self.patience > _HELD
        is_free = space.is_plain and not space.sized and self.direction == "forward"
        if not (isinstance(objective, HasInertColumns) and is_free) or is_patient:
            return None
        surplus = np.flatnonzero(objective.is_inert[space.units])[_HELD:]
        return np.delete(space.units, surplus) if len(surplus) else None

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        check_choice("direction", self.direction, ("forward", "backward", "both"))
        check_min_gain(self.min_gain)
        if self.direction == "backward":
            check_backward(space, has_budget)
        if self.patience is not None:
            check_count("patience", self.patience)
        elif not has_budget:
            passed = self._sizes_shown(space)
            whole = replace(space, min_size=max(passed[0], len(space.keep)), max_size=passed[-1])
            check_countable(whole, MOST_SUBSETS_WITHOUT_PATIENCE, "Best first with patience=None")

    def _sizes_shown(self, space: SearchSpace) -> range:
        return sizes_passed(space, self.direction != "backward")

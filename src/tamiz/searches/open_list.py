"""The subsets that best-first search has scored and not yet expanded."""

import heapq
from collections.abc import Container, Iterator
from itertools import count

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import slack
from tamiz.searches import steps
from tamiz.support.arrays import Array, Floats, Ints

_HELD = 1000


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
                at, child = steps.best_of(evaluator, parent, units, scores, forward)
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

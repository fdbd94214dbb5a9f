"""The records of a search: the best subset of each size, and the path taken."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats
from tamiz.utils.arrays import Array, Ints

KEPT_AT_EACH_END = 5000

TRACE_FIELDS = ["step", "move", "added", "removed", "size", "score", "n_evaluations"]
_Step = tuple[int, str, Subset, Subset, int, float, int]


class Scored(NamedTuple):
    subset: Subset
    score: float


class Archive:
    """The best subset of each size. Of tied ones the first stays; with `sorts_ties`, the lowest.

    Every entry keeps all limits but perhaps the size. A long nested series is kept as views of one
    array of columns, which takes no memory per column.
    """

    def __init__(self, space: SearchSpace, min_gain: float = 0.0, sorts_ties: bool = False) -> None:
        self.space = space
        self.min_gain = min_gain
        self.sorts_ties = sorts_ties
        self.scores: dict[int, float] = {}
        self.columns: dict[int, Sequence[int] | Ints] = {}
        self.best_size: int | None = None

    def __getitem__(self, size: int) -> Scored:
        return Scored(tuple(sorted(map(int, self.columns[size]))), self.scores[size])

    @property
    def best(self) -> Scored | None:
        """The best subset within all limits."""
        return None if self.best_size is None else self[self.best_size]

    def worth(self, score: float, size: int) -> float:
        """A score, less the `min_gain` that each column has to earn."""
        return score - self.min_gain * size

    def prefers(self, first: Scored, second: Scored) -> bool:
        """Whether `first` is worth more, or as much with fewer columns."""
        return self._prefers(first.score, len(first.subset), second.score, len(second.subset))

    def _prefers(self, score: float, size: int, other_score: float, other_size: int) -> bool:
        ours, theirs = self.worth(score, size), self.worth(other_score, other_size)
        if math.isnan(ours):
            return False
        return beats(ours, theirs) or (size < other_size and not beats(theirs, ours))

    def wants(self, size: int, score: float) -> bool:
        """Whether a subset of this size and score might be kept."""
        known = self.scores.get(size, math.nan)
        if self.sorts_ties:
            return not math.isnan(score) and not beats(known, score)
        return beats(score, known)

    def offer(self, subset: Subset, score: float) -> bool:
        """Keep a subset if it is the best of its size. Tell whether it is the best of all."""
        size = len(subset)
        if not self.wants(size, score):
            return False
        if not beats(score, self.scores.get(size, math.nan)) and subset >= self[size].subset:
            return False
        if self.space.cost(subset) > self.space.cost_limit or not self.space.is_whole(subset):
            return False
        return self.put(subset, score)

    def put(self, columns: Sequence[int] | Ints, score: float) -> bool:
        """Like `offer`, without its checks, for columns in any order."""
        size, best = len(columns), self.best_size
        self.columns[size], self.scores[size] = columns, score
        if not self.space.min_size <= size <= self.space.max_size:
            return False
        if best is None or self._prefers(score, size, self.scores[best], best):
            self.best_size = size
        return self.best_size == size


class Trace:
    """The first and the last steps, each as its difference from the one before."""

    def __init__(self, start: Subset = ()) -> None:
        self.n_steps = 0
        self.entered = dict.fromkeys(start)
        self._current = set(start)
        self._first: list[_Step] = []
        self._last: deque[_Step] = deque(maxlen=KEPT_AT_EACH_END)
        self._ranking: tuple[list[int], list[int], list[float], int] | None = None

    def go_to(self, subset: Subset, score: float, n_evaluations: int) -> None:
        now = set(subset)
        self.change(now - self._current, self._current - now, score, n_evaluations)

    def change(
        self, added: Iterable[int], removed: Iterable[int], score: float, n_evaluations: int
    ) -> None:
        added, removed = tuple(sorted(added)), tuple(sorted(removed))
        self._current.update(added)
        self._current.difference_update(removed)
        self.entered.update(dict.fromkeys(added))
        self.n_steps += 1
        move = "swap" if added and removed else "add" if added else "remove" if removed else "start"
        step = (self.n_steps, move, added, removed, len(self._current), score, n_evaluations)
        (self._first if len(self._first) < KEPT_AT_EACH_END else self._last).append(step)

    def rank(
        self, columns: list[int], ends: list[int], scores: list[float], n_evaluations: int
    ) -> None:
        """A whole trace of additions: step `i` adds the ascending ``columns[ends[i]:ends[i + 1]]``.

        A ranking's steps would take as long to write out as its scores, so `frame` does that.
        """
        self._ranking = columns, ends, scores, n_evaluations
        self.entered.update(dict.fromkeys(columns[: ends[-1]]))
        self.n_steps = len(ends) - 1

    def _steps(self) -> list[_Step]:
        if self._ranking is None:
            return [*self._first, *self._last]
        columns, ends, scores, n_evaluations = self._ranking
        return [
            (at + 1, "add", tuple(columns[start:end]), (), end, scores[at], n_evaluations)
            for at, (start, end) in enumerate(pairwise(ends))
            if not KEPT_AT_EACH_END <= at < self.n_steps - KEPT_AT_EACH_END
        ]

    def frame(self, names: Array) -> pd.DataFrame:
        """One row per step, with columns by their names."""
        if not self.n_steps:
            return pd.DataFrame(columns=TRACE_FIELDS)
        step, move, added, removed, *numbers = zip(*self._steps(), strict=True)
        named = (
            np.fromiter((subset and tuple(map(names.item, subset)) for subset in subsets), object)
            for subsets in (added, removed)
        )
        fields = np.array(step), move, *named, *map(np.array, numbers)
        return pd.DataFrame(dict(zip(TRACE_FIELDS, fields, strict=True)))

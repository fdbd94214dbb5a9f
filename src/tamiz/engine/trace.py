"""The path of a search, in bounded memory."""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from tamiz.engine.objective import Subset
from tamiz.support.arrays import Array

KEPT_AT_EACH_END = 5000

_FIELDS = ("step", "move", "added", "removed", "size", "score", "n_evaluations")
_Step = tuple[int, str, Subset, Subset, int, float, int]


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
            return pd.DataFrame(columns=list(_FIELDS))
        step, move, added, removed, *numbers = zip(*self._steps(), strict=True)
        named = (
            np.fromiter((own and tuple(map(names.item, own)) for own in subsets), object)
            for subsets in (added, removed)
        )
        fields = np.array(step), move, *named, *map(np.array, numbers)
        return pd.DataFrame(dict(zip(_FIELDS, fields, strict=True)))

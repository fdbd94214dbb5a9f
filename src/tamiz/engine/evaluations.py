"""Count evaluations: each comes from the cache or the checkpoint, or charged to the budget."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tamiz.engine.budget import Budget, Stop
from tamiz.engine.cache import ScoreCache
from tamiz.engine.checkpoint import Checkpoint
from tamiz.utils.arrays import Array, Floats, Ints

Compute = Callable[[Ints], Floats | Iterator[float]]


class Evaluations:
    """Counts evaluations. Those replayed from a checkpoint count, but spend no budget.

    `reserve` tells how many evaluations to hold back for completing a stopped search.
    """

    def __init__(
        self, budget: Budget, checkpoint: Checkpoint | None, reserve: Callable[[], int] = int
    ) -> None:
        self.budget = budget
        self.checkpoint = checkpoint
        self._cache: ScoreCache | None = ScoreCache()
        self.n_evaluations = self.n_nan = 0
        self.n_in_batch = 0  # scores of a slow batch that have come, but are not yet counted
        self._reserve = reserve

    def stop_caching(self) -> None:
        """Save the time and memory, for a search that meets no subset twice."""
        self._cache = None

    def allowance(self) -> float:
        """How many evaluations may be made now. Stops the search if that is none."""
        self.budget.poll()
        allowed = self.budget.evaluations_left - self._reserve()
        if allowed <= 0:
            raise Stop("max_evaluations")
        return allowed

    def spend(self, count: int) -> None:
        self.n_evaluations += count
        self.budget.evaluations_left -= count
        self.budget.has_result = True

    def resume_at(self, count: int) -> None:
        """Take up the count of an earlier run, which spends no budget."""
        self.n_evaluations = count

    def settle(
        self, keys: Array, scores: Floats, compute: Compute, seen: Callable[[], None]
    ) -> None:
        """Fill in the score of each distinct key; `compute` gives those at some positions.

        `seen` is called when there are new scores, also when the search is stopped half-way.
        """
        known = np.zeros(len(keys), bool)
        if self._cache is not None:
            self._cache.look_up(keys, scores, known)
        if self.checkpoint is not None and self.checkpoint.resumed:
            before = known.copy()
            self.checkpoint.scores.look_up(keys, scores, known)
            self.n_evaluations += int((replayed := known & ~before).sum())
            self._keep(keys[replayed], scores[replayed])
        missing = np.flatnonzero(~known)
        self.budget.has_result |= len(missing) < len(keys)
        while len(keys):
            # Known scores are seen with the new ones: seen first, they would win every tie.
            try:
                if not len(missing):
                    self.budget.poll()
                    return
                now, missing = np.split(missing, [int(min(len(missing), self.allowance()))])
                self._receive(compute(now), now, keys, scores)
            finally:
                seen()
            if not len(missing):
                return

    def remember(self, name: str, compute: Callable[[], Any], count: int = 1) -> Any:
        """A JSON value that costs `count` evaluations, unless the checkpoint has it."""
        if self.checkpoint is not None and name in self.checkpoint.values:
            self.n_evaluations += count
            return self.checkpoint.values[name]
        if self.allowance() < count:
            raise Stop("max_evaluations")
        value = compute()
        self.spend(count)
        if self.checkpoint is not None:
            self.checkpoint.log_value(name, value)
        return value

    def _receive(
        self, answers: Floats | Iterator[float], wanted: Ints, keys: Array, scores: Floats
    ) -> None:
        if isinstance(answers, np.ndarray):
            scores[wanted] = answers
            self._pay(keys if len(wanted) == len(keys) else keys[wanted], scores[wanted])
            return
        received = paid = 0
        try:
            for answer in answers:
                scores[wanted[received]] = answer
                received += 1
                self.budget.has_result = True
                if self.checkpoint is not None:  # a kill must not lose a slow model's scores
                    self._pay(keys[wanted[paid:received]], scores[wanted[paid:received]])
                    paid = received
                self.n_in_batch = received - paid
                if received < len(wanted):
                    self.budget.poll()
        finally:
            self.n_in_batch = 0
            if paid < received:
                self._pay(keys[wanted[paid:received]], scores[wanted[paid:received]])
            getattr(answers, "close", lambda: None)()

    def _pay(self, keys: Array, scores: Floats) -> None:
        self.spend(len(keys))
        self._keep(keys, scores)
        if self.checkpoint is not None:
            self.checkpoint.log_scores(keys, scores)

    def _keep(self, keys: Array, scores: Floats) -> None:
        self.n_nan += int(np.count_nonzero(np.isnan(scores)))
        if self._cache is not None:
            self._cache.store(keys, scores)

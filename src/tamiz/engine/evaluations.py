"""Get each score from the cache, from the checkpoint, or else at the budget's expense."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tamiz.engine.budget import Budget, Stop
from tamiz.engine.cache import ScoreCache, StepCache
from tamiz.engine.checkpoint import TRAINING_TOLERANCE, Checkpoint
from tamiz.utils.arrays import Array, Bools, Floats, Ints

Compute = Callable[[Ints], Floats | Iterator[float]]


class Evaluations:
    """Counts evaluations. Those replayed from a checkpoint count, but spend no budget.

    A few replayed scores are computed again, off the budget, to find a stale checkpoint: some of
    the first batch, one of the 4th, the 16th and so on, and one of the last. Of the values in
    `remember`, the first is; and of another release's, whose rules may differ later on, also the
    4th, the 16th and so on, and the last.

    `reserve` tells how many evaluations to hold back for completing a stopped search.
    """

    def __init__(
        self, budget: Budget, checkpoint: Checkpoint | None, reserve: Callable[[], int] = int
    ) -> None:
        self.budget = budget
        self.checkpoint = checkpoint
        self._cache: ScoreCache | None = ScoreCache()
        self.steps: StepCache | None = StepCache()
        self.n_evaluations = self.n_nan = 0
        self.n_in_batch = 0  # scores of a slow batch that have come, but are not yet counted
        self._reserve = reserve
        self._n_replays, self._next_verified = 0, 1
        self._unverified: tuple[Compute, Ints, Floats] | None = None

    def stop_caching(self) -> None:
        """Save the time and memory, for a search that meets no subset twice."""
        self._cache = self.steps = None

    def allowance(self) -> float:
        """How many evaluations may be made now. Stops the search if that is none."""
        self.budget.poll()
        allowed = self.budget.evaluations_left - self._reserve()
        if allowed <= 0:
            raise Stop("max_evaluations")
        return allowed

    def spend(self, count: int) -> None:
        """Charge evaluations that have been made."""
        self.n_evaluations += count
        self.budget.evaluations_left -= count
        self.budget.has_result = True

    def resume_at(self, count: int) -> None:
        """Take up the count of an earlier run, which spends no budget."""
        self.n_evaluations = count

    def fill(
        self,
        keys: Array,
        scores: Floats,
        known: Bools,
        compute: Compute,
        seen: Callable[[], None],
        cached: bool = True,
    ) -> None:
        """Fill in the scores not yet `known` of distinct keys; `compute` gives some, by position.

        `seen` is called when there are new scores, also when the search is stopped half-way.
        They are `cached` unless the caller keeps them.
        """
        if self._cache is not None:
            self._cache.look_up(keys, scores, known)
        if self.checkpoint is not None and self.checkpoint.resumed:
            before = known.copy()
            self.checkpoint.scores.look_up(keys, scores, known)
            if len(replayed := np.flatnonzero(known & ~before)):
                self._verify_some(compute, replayed, scores)
                self.n_evaluations += len(replayed)
                self._keep(keys[replayed], scores[replayed], cached)
        missing = np.flatnonzero(~known)
        if len(missing):
            self.verify_last()
        self.budget.has_result |= len(missing) < len(keys)
        while len(keys):
            # Known scores are seen with the new ones: seen first, they would win every tie.
            try:
                if not len(missing):
                    self.budget.poll()
                    return
                now, missing = np.split(missing, [int(min(len(missing), self.allowance()))])
                self._receive(compute(now), now, keys, scores, cached)
            finally:
                seen()
            if not len(missing):
                return

    def remember(self, name: str, compute: Callable[[], Any], count: int = 1) -> Any:
        """A JSON value that costs `count` evaluations, unless the checkpoint has it."""
        if (checkpoint := self.checkpoint) is not None and name in checkpoint.values:
            is_due = self._count_replay() or name == next(reversed(checkpoint.values))
            if self._n_replays == 1 or (is_due and checkpoint.is_from_other_release):
                with self.budget.paused():
                    checkpoint.verify(checkpoint.values[name], compute, TRAINING_TOLERANCE)
            self.n_evaluations += count
            return checkpoint.values[name]
        if self.allowance() < count:
            raise Stop("max_evaluations")
        value = compute()
        self.spend(count)
        if self.checkpoint is not None:
            self.checkpoint.log_value(name, value)
        return value

    def verify_last(self) -> None:
        """Verify the last batch replayed, before anything is added to the file or returned."""
        if self.checkpoint is None or self._unverified is None:
            return
        (compute, positions, stored), self._unverified = self._unverified, None
        with self.budget.paused():
            self.checkpoint.verify(stored.tolist(), lambda: list(map(float, compute(positions))))

    def _verify_some(self, compute: Compute, replayed: Ints, scores: Floats) -> None:
        is_due, stored = self._count_replay(), np.nan_to_num(scores[replayed], nan=-np.inf)
        chosen = [int(stored.argmax())]
        if self._n_replays == 1:  # two criteria may share their best score, as a perfect one
            chosen += [int(stored.argmin()), -1]
        positions = np.unique(replayed[chosen])
        self._unverified = compute, positions, scores[positions]
        if is_due:
            self.verify_last()

    def _count_replay(self) -> bool:
        """Count a batch or a value from the checkpoint, and tell if it is the 1st, 4th, 16th..."""
        self._n_replays += 1
        if is_due := self._n_replays == self._next_verified:
            self._next_verified *= 4
        return is_due

    def _receive(
        self,
        answers: Floats | Iterator[float],
        wanted: Ints,
        keys: Array,
        scores: Floats,
        cached: bool,
    ) -> None:
        """Copy the criterion's answers into `scores`, and pay for them, as they come."""
        pay = partial(self._pay, cached=cached)
        if isinstance(answers, np.ndarray):
            scores[wanted] = answers
            pay(keys if len(wanted) == len(keys) else keys[wanted], scores[wanted])
            return
        received = paid = 0
        try:
            for answer in answers:
                scores[wanted[received]] = answer
                received += 1
                self.budget.has_result = True
                if self.checkpoint is not None:  # a kill must not lose a slow model's scores
                    pay(keys[wanted[paid:received]], scores[wanted[paid:received]])
                    paid = received
                self.n_in_batch = received - paid
                if received < len(wanted):
                    self.budget.poll()
        finally:
            self.n_in_batch = 0
            if paid < received:
                pay(keys[wanted[paid:received]], scores[wanted[paid:received]])
            getattr(answers, "close", lambda: None)()

    def _pay(self, keys: Array, scores: Floats, cached: bool) -> None:
        self.spend(len(keys))
        self._keep(keys, scores, cached)
        if self.checkpoint is not None:
            self.checkpoint.log_scores(keys, scores)

    def _keep(self, keys: Array, scores: Floats, cached: bool) -> None:
        self.n_nan += int(np.count_nonzero(np.isnan(scores)))
        if cached and self._cache is not None:
            self._cache.store(keys, scores)

"""Fit and score a model in many folds and on many subsets, here or on workers."""

import math
import time
import traceback
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sklearn.utils.parallel import Parallel, delayed

from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.training import Trainer
from tamiz.engine.objective import Subset
from tamiz.support.cluster import cluster_for, count_workers
from tamiz.support.context import Context
from tamiz.support.errors import InputError
from tamiz.support.listening import Heard, listening, repeat

Fit = tuple[Subset, int]
"""A subset, and the number of a fold."""

# Long enough to pay for sending a batch, and short enough for a time limit.
_SECONDS_PER_BATCH = 0.25
# Cancelling tasks ends their processes, and new ones take about this long to start.
_SECONDS_TO_RESTART = 3.0


class ModelFailure(Exception):
    """A model's error as text (its summary and its traceback), since not every error pickles."""

    def __str__(self) -> str:
        return str(self.args[-1])


Outcome = float | ModelFailure


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs beside its fits, as one argument that is the same in every task."""

    trainer: Trainer
    folds: list[Fold]

    def run(self, fit: Fit) -> Outcome:
        subset, fold = fit
        try:
            return self.trainer.quickest(subset).held_out(subset, [self.folds[fold]])[0]
        except InputError:
            raise
        except Exception as error:  # a model may fail with any kind of error
            summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
            return ModelFailure(summary, "".join(traceback.format_exception(error)))


def _run_batch(workload: Workload, fits: Sequence[Fit]) -> tuple[list[Outcome], float, Heard]:
    """A worker would print a warning at every fit, where the user's own filters may not reach."""
    start = time.perf_counter()
    with listening() as heard:
        outcomes = [workload.run(fit) for fit in fits]
    return outcomes, time.perf_counter() - start, list(dict.fromkeys(heard))


class Refitter:
    """Streams the outcomes of fits in order, in batches sized by how long the last one took."""

    def __init__(self, workload: Workload, context: Context) -> None:
        self.workload = workload
        self.context = context
        self._seconds_per_fit = math.inf
        self._was_cancelled = False

    def outcomes(self, fits: Sequence[Fit]) -> Generator[Outcome]:
        n_workers = count_workers(self.context.n_jobs)
        is_untimed = self._seconds_per_fit == math.inf
        is_brief = is_untimed or len(fits) * self._seconds_per_fit < _SECONDS_TO_RESTART
        stays_here = n_workers == 1 or len(fits) == 1 or (self._was_cancelled and is_brief)
        if stays_here and cluster_for(self.context.n_jobs) is None:
            for fit in fits:
                self.context.poll()
                yield self.workload.run(fit)
            return
        answers, n_left = self._answers(self._batches(fits, n_workers), n_workers), len(fits)
        try:
            for outcomes, seconds, heard in answers:
                repeat(heard)
                self._seconds_per_fit = max(seconds / len(outcomes), 1e-4)
                n_left -= len(outcomes)
                if n_left == 0:
                    # Let joblib finish, or a reader that stops here would have its workers ended.
                    next(answers, None)
                yield from outcomes
                if n_left:
                    self.context.poll()
        finally:
            self._was_cancelled = n_left > 0
            # Either an error or `close` cancels the tasks that are left, but `close` also warns.
            with suppress(CancelledError):
                answers.throw(CancelledError())

    def _batches(self, fits: Sequence[Fit], n_workers: int) -> Iterator[Sequence[Fit]]:
        """They shrink towards the end, so that the workers finish together."""
        start = 0
        while start < len(fits):
            most = int(_SECONDS_PER_BATCH / self._seconds_per_fit)
            size = max(min(most, (len(fits) - start) // (2 * n_workers)), 1)
            yield fits[start : start + size]
            start += size

    def _answers(
        self, batches: Iterator[Sequence[Fit]], n_workers: int
    ) -> Generator[tuple[list[Outcome], float, Heard]]:
        if (cluster := cluster_for(self.context.n_jobs)) is not None:
            calls = ((self.workload, batch) for batch in batches)
            yield from cluster.map(_run_batch, calls, self.context.poll)
            return
        tasks = (delayed(_run_batch)(self.workload, batch) for batch in batches)
        try:
            stream = Parallel(self.context.n_jobs, batch_size=1, return_as="generator")
        except ValueError:  # this backend answers only once all of its tasks have ended
            stream = None
        if stream is not None:
            yield from stream(tasks)
            return
        with Parallel(self.context.n_jobs, batch_size=1) as parallel:
            while wave := list(islice(tasks, n_workers)):
                yield from parallel(wave)

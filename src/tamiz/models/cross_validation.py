"""Cross-validate a model on many subsets by refitting it, here or on workers."""

import math
import time
import traceback
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from tamiz.data.rows import Fold
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.ties import beats
from tamiz.models.fit import Trainer, model_name
from tamiz.models.scoring import constant_score
from tamiz.utils.arrays import Floats
from tamiz.utils.capture import Captured, capture_warnings, warn_again
from tamiz.utils.cluster import cluster_for, count_workers
from tamiz.utils.errors import InputError, listing, warn
from tamiz.utils.parallel import Context

Fit = tuple[Subset, int]
"""A subset, and the number of a fold."""

# Long enough to pay for sending a batch, and short enough for a time limit.
_SECONDS_PER_BATCH = 0.25
# Cancelling tasks ends their processes, and new ones take about this long to start.
_SECONDS_TO_RESTART = 3.0

_FITS_PER_ROUND = 1 << 14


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


def _run_batch(workload: Workload, fits: Sequence[Fit]) -> tuple[list[Outcome], float, Captured]:
    """Run fits on a worker, and return their warnings for the user's filters to handle."""
    start = time.perf_counter()
    with capture_warnings() as captured:
        outcomes = [workload.run(fit) for fit in fits]
    return outcomes, time.perf_counter() - start, list(dict.fromkeys(captured))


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
            for outcomes, seconds, captured in answers:
                warn_again(captured)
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
        """The fits in batches, which shrink towards the end so that the workers finish together."""
        start = 0
        while start < len(fits):
            most = int(_SECONDS_PER_BATCH / self._seconds_per_fit)
            size = max(min(most, (len(fits) - start) // (2 * n_workers)), 1)
            yield fits[start : start + size]
            start += size

    def _answers(
        self, batches: Iterator[Sequence[Fit]], n_workers: int
    ) -> Generator[tuple[list[Outcome], float, Captured]]:
        if (cluster := cluster_for(self.context.n_jobs)) is not None:
            calls = ((self.workload, batch) for batch in batches)
            yield from cluster.map(_run_batch, calls, self.context.poll)
            return
        tasks = (delayed(_run_batch)(self.workload, batch) for batch in batches)
        if get_active_backend()[0].supports_return_generator:
            yield from Parallel(self.context.n_jobs, batch_size=1, return_as="generator")(tasks)
            return
        with Parallel(self.context.n_jobs, batch_size=1) as parallel:
            while wave := list(islice(tasks, n_workers)):
                yield from parallel(wave)


class PlainObjective(Objective):
    """The cross-validated score of a model that is refitted for every subset.

    `strict` is whether a failing model is an error, and `path` is the note on which path ran.
    """

    def __init__(
        self, trainer: Trainer, folds: list[Fold], context: Context, strict: bool, path: str
    ) -> None:
        self.trainer = trainer
        self.folds = folds
        self.context = context
        self.strict = strict
        self.notes = [path]
        self.empty_score = constant_score(trainer.scoring, trainer.table, folds)
        self._refitter = Refitter(Workload(trainer, folds), context)
        self._best_by_size: dict[int, tuple[Subset, Floats]] = {}
        self._has_failed = False

    def score(self, subset: Subset) -> float:
        return float(self.fold_scores(subset).mean())

    def fold_scores(self, subset: Subset) -> Floats:
        kept, scores = self._best_by_size.get(len(subset), (None, np.empty(0)))
        return (scores if kept == subset else self._fresh_fold_scores(subset)).copy()

    def offer(self, subset: Subset, scores: Floats) -> None:
        """Keep the folds' scores of the best subset of each size, which the result asks for."""
        best = self._best_by_size.get(len(subset))
        if best is None or beats(scores.sum() / len(scores), best[1].sum() / len(scores)):
            self._best_by_size[len(subset)] = subset, scores

    def score_each(self, subsets: Iterable[Subset]) -> Iterator[float]:
        # A round is a list, since joblib reads its tasks from another thread.
        waiting = iter(subsets)
        while some := list(islice(waiting, _FITS_PER_ROUND // len(self.folds) + 1)):
            with closing(self._each_fold_scores(some)) as stream:
                yield from (float(scores.mean()) for scores in stream)

    def fit_model(self, subset: Subset) -> Any:
        with self.trainer.naming_failures(subset):
            return self.trainer.fit(subset)

    def refit(self, fits: Sequence[Fit]) -> Generator[float]:
        """The held-out score of each fit."""
        with closing(self._refitter.outcomes(fits)) as outcomes:
            for (subset, _), outcome in zip(fits, outcomes, strict=True):
                yield self._fail(subset, outcome) if isinstance(outcome, ModelFailure) else outcome

    def _fresh_fold_scores(self, subset: Subset) -> Floats:
        [scores] = self._each_fold_scores([subset])
        return scores

    def _each_fold_scores(self, subsets: Sequence[Subset]) -> Generator[Floats]:
        n_folds = len(self.folds)
        fits = [(subset, fold) for subset in subsets for fold in range(n_folds)]
        with closing(self.refit(fits)) as stream:
            for subset in subsets:
                scores = np.fromiter(stream, float, n_folds)
                self.offer(subset, scores)
                yield scores

    def _fail(self, subset: Subset, failure: ModelFailure) -> float:
        if self.trainer.table.constant[list(subset)].all():  # forced, or padding for a size
            return self.empty_score
        names = listing(self.trainer.table.names[list(subset)], most=10)
        cause = failure.args[0].rstrip(".")
        fact = f"{model_name(self.trainer.estimator)} failed on the columns {names} ({cause})."
        if self.strict:
            raise InputError(
                f"{fact} Change the model, or pass over such subsets with `error_score=numpy.nan`."
            ) from failure
        if not self._has_failed:
            warn(f"{fact} This subset, and any other that fails, scores NaN.")
        self._has_failed = True
        return np.nan

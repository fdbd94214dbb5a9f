"""The plain path: scikit-learn fits the model on every subset in every fold."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.scoring import constant_score
from tamiz.criteria.models.training import Trainer, model_name
from tamiz.criteria.wrappers.refitting import Fit, ModelFailure, Refitter, Workload
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.ties import beats
from tamiz.support.arrays import Floats
from tamiz.support.context import Context
from tamiz.support.errors import InputError, listing, warn

_FITS_PER_ROUND = 1 << 14


class PlainObjective(Objective):
    """`strict` is whether a failing model is an error, and `path` is the note on which path ran."""

    cross_validated = True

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
                f"{fact} Change the model, or pass over such subsets with "
                "Wrapper(error_score=numpy.nan) (--criterion-param error_score=nan)."
            ) from failure
        if not self._has_failed:
            warn(f"{fact} This subset, and any other that fails, scores NaN.")
        self._has_failed = True
        return np.nan

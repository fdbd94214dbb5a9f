"""The fast path: a kernel predicts for all the candidates of a step, fold by fold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import call

import numpy as np

from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.training import Trainer, model_name
from tamiz.criteria.wrappers.fast import Trained
from tamiz.criteria.wrappers.plain import PlainObjective
from tamiz.criteria.wrappers.registry import recognise
from tamiz.criteria.wrappers.scorings import SCORINGS
from tamiz.criteria.wrappers.trained_folds import TrainedFolds
from tamiz.engine.objective import Subset, minus, plus
from tamiz.engine.ties import first_best
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context, slices

_PREDICTIONS_AT_ONCE = 1 << 21
_SECONDS_TO_FIRST_SCORES, _FEWEST_FIRST_SCORES = 0.5, 32


class FastObjective(PlainObjective):
    """Raises `Unsupported` where no kernel applies. A fit that the kernel declines is refitted."""

    def __init__(self, trainer: Trainer, folds: list[Fold], context: Context, strict: bool) -> None:
        model, scaler = recognise(trainer)
        name = model_name(trainer.estimator)
        self._path = f"The fast path ran: a compiled kernel reproduces {name} without refitting it."
        super().__init__(trainer, folds, context, strict, self._path)
        self._trained = TrainedFolds(model, scaler, trainer.table, folds)
        self._scorer = SCORINGS[trainer.scoring.name]
        self._ranks_rows = "roc_auc" in trainer.scoring.name and model.output != "probability"
        self._n_declined = 0

    def score(self, subset: Subset) -> float:
        return float(self._fresh_fold_scores(subset).mean())

    def _fresh_fold_scores(self, subset: Subset) -> Floats:
        scores: Floats = self._step(subset[:-1], np.array(subset[-1:], np.int64), adding=True)[0]
        return scores

    def score_each(self, subsets: Iterable[Subset]) -> Iterator[float]:
        return (self.score(subset) for subset in subsets)

    def additions(self, subset: Subset, candidates: Ints) -> Floats | Iterator[float]:
        return self._moves(subset, candidates, adding=True)

    def removals(self, subset: Subset, candidates: Ints) -> Floats | Iterator[float]:
        return self._moves(subset, candidates, adding=False)

    def _moves(self, subset: Subset, candidates: Ints, adding: bool) -> Floats | Iterator[float]:
        candidates = np.array(candidates, np.int64)
        pieces = slices(len(candidates), self._n_at_once(subset))
        means = (self._step(subset, candidates[piece], adding).mean(axis=1) for piece in pieces)
        if len(pieces) == 1:
            whole: Floats = next(means)
            return whole
        return (score for some in means for score in some.tolist())

    def _n_at_once(self, subset: Subset) -> int:
        """As many candidates as memory allows; fewer at first, so a time limit finds a subset."""
        most = _PREDICTIONS_AT_ONCE // (self._trained.n_outputs * self._trained.most_test_rows)
        if subset or not (kept := self._trained.kept(self.context)):
            return most
        seconds = len(self.folds) * kept[0].seconds(np.empty(0, np.int64))
        return min(most, max(int(_SECONDS_TO_FIRST_SCORES / seconds), _FEWEST_FIRST_SCORES))

    def _step(self, subset: Subset, candidates: Ints, adding: bool) -> Floats:
        """The scores by candidate and fold."""
        scores = np.empty((len(candidates), len(self.folds)))
        columns, move = np.array(subset, np.int64), plus if adding else minus
        for folds, models, members, moves in self._groups(columns, candidates):
            truths = self._trained.truths[folds]
            outs = [np.empty((len(moves), len(truth.classes), len(truth.y))) for truth in truths]
            pairs = zip(models, outs, strict=True)
            jobs = [job for model, out in pairs for job in model.jobs(members, moves, adding, out)]
            self.context.map(call, jobs)
            with np.errstate(all="ignore"):  # a declined candidate's predictions are anything
                for fold, (out, truth) in enumerate(zip(outs, truths, strict=True), folds.start):
                    if self._ranks_rows:
                        patterns = self._trained.patterns(columns, candidates, adding, fold)
                        truth = replace(truth, patterns=patterns)
                    # The second term is NaN unless all of a candidate's predictions are finite.
                    scores[:, fold] = self._scorer(out, truth) + 0 * out.sum(axis=(1, 2))
        if (declined := np.isnan(scores)).any():
            fits = [
                (move(subset, [candidates[slot]]), fold) for slot, fold in np.argwhere(declined)
            ]
            scores[declined] = list(self.refit(fits))
            self._note_declined(len(fits))
        best = first_best(scores.sum(axis=1) / len(self.folds))
        self.offer(move(subset, [candidates[best]]), scores[best].copy())
        return scores

    def _groups(
        self, subset: Ints, candidates: Ints
    ) -> Iterator[tuple[slice, list[Trained], Ints, Ints]]:
        """A fold for each thread: their models, and the columns as those number them."""
        trained, n_threads = self._trained, self.context.n_threads
        kept = trained.kept(self.context)
        for folds in slices(len(kept), n_threads):
            yield folds, kept[folds], subset, candidates
        if len(kept) == len(self.folds):
            return
        columns = np.union1d(subset, candidates)
        block = trained.table.block(columns)
        members, moves = np.searchsorted(columns, subset), np.searchsorted(columns, candidates)
        for first in range(len(kept), len(self.folds), n_threads):
            some = range(first, min(first + n_threads, len(self.folds)))
            models = self.context.map(lambda fold: trained.train(fold, block, columns), some)
            yield slice(some.start, some.stop), models, members, moves

    def _note_declined(self, count: int) -> None:
        self._n_declined += count
        self.notes = [
            self._path,
            f"{self._n_declined:,} fit(s) took the plain path, because they were singular or "
            "turned on rounding.",
        ]

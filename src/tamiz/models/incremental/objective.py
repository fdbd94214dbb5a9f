"""The wrapper's fast path: a kernel predicts for all the candidates of a step, fold by fold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import call
from typing import Any

import numpy as np
from pandas.util import hash_array

from tamiz.data.preprocessing import MOST_LEVELS, Encoding
from tamiz.data.rows import Fold
from tamiz.data.table import ALL, Table
from tamiz.engine.objective import Subset, minus, plus
from tamiz.engine.ties import beats, first_best
from tamiz.models.cross_validation import ModelFailure, PlainObjective
from tamiz.models.fit import Trainer, model_name
from tamiz.models.incremental.base import EncodedFold, FastModel, Trained
from tamiz.models.incremental.metrics import SCORINGS, Truth
from tamiz.models.incremental.registry import recognise
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.memory import memory
from tamiz.utils.parallel import Context, slices

_EPS = float(np.finfo(np.float64).eps)
_LEAST_CACHE_BYTES = 1 << 28
_MOST_TABLE_COPIES = 12

_PREDICTIONS_AT_ONCE = 1 << 21
_SECONDS_TO_FIRST_SCORES, _FEWEST_FIRST_SCORES = 0.5, 32


class TrainedFolds:
    """A fast model trained on each fold, and the folds' test targets.

    The first `n_kept` folds, as many as memory should hold, are trained once, on all columns.
    Any other fold, such as most of leave-one-out's, is trained each time, on the columns in use.
    """

    def __init__(self, model: FastModel, scaler: Any, table: Table, folds: list[Fold]) -> None:
        self.model = model
        self.scaler = scaler
        self.table = table
        self.folds = folds
        self.n_outputs = max(table.target.n_classes, 1)
        self.most_test_rows = max(len(test) for _, test in folds)
        self.truths = [Truth.of(table, fold, model.output) for fold in folds]
        self.n_kept = min(self._n_affordable(), len(folds))
        self._kept: list[Trained] = []

    def kept(self, context: Context) -> list[Trained]:
        if len(self._kept) < self.n_kept:
            block = self.table.block()
            self._kept = context.map(lambda fold: self.train(fold, block), range(self.n_kept))
        return self._kept

    def train(self, fold: int, block: Floats, columns: Ints | slice = ALL) -> Trained:
        return self.model.train(self.encode(fold, block, columns))

    def encode(self, fold: int, block: Floats, columns: Ints | slice = ALL) -> EncodedFold:
        """One fold as the estimator would see it. `block` is the table's for `columns`."""
        table, (rows, test_rows) = self.table, self.folds[fold]
        train, test = block.take(rows, axis=1), block.take(test_rows, axis=1)
        weights, starts = table.row_weights[rows], np.arange(len(block) + 1)
        categories = np.zeros(len(block), bool)
        if self.model.categories is not None:
            categories = self.model.categories[columns]
        elif (table.nominal[columns] | table.has_missing[columns]).any():
            encoding = Encoding.learn(train, table.n_levels[columns], weights)
            train, test, starts = encoding.apply(train), encoding.apply(test), encoding.starts
        if self.scaler is not None:
            _standardise(train, test, weights, self.scaler)
        y, classes = table.target.values[rows], self.truths[fold].classes
        if len(classes) < table.target.n_classes:
            y = np.searchsorted(classes, y)
        return EncodedFold(train, test, starts, y, weights, len(classes), categories)

    def patterns(self, subset: Ints, candidates: Ints, adding: bool, fold: int) -> Array:
        """By candidate and test row, a hash of the row's values in the subset after that move."""
        columns = np.concatenate([subset, candidates])
        block = self.table.block(columns).take(self.folds[fold][1], axis=1)
        hashes = hash_array(block.ravel()).reshape(block.shape)
        hashes *= hash_array(columns + 1)[:, None] | 1
        shared, of_candidates = hashes[: len(subset)].sum(axis=0), hashes[len(subset) :]
        return np.asarray(shared + of_candidates if adding else shared - of_candidates)

    def _n_affordable(self) -> int:
        n_encoded = int(np.clip(self.table.n_levels - 1, 1, MOST_LEVELS).sum())
        n_train, n_test = max(len(train) for train, _ in self.folds), self.most_test_rows
        per_fold = 8 * (n_encoded + 2) * (n_train + n_test)
        per_fold += self.model.n_bytes(n_encoded, n_train, n_test, self.n_outputs)
        budget = max(_MOST_TABLE_COPIES * 8 * n_encoded * self.table.n_rows, _LEAST_CACHE_BYTES)
        return min(budget, memory() // 4) // per_fold

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": []}


def _standardise(train: Floats, test: Floats, weights: Floats, scaler: Any) -> None:
    """`StandardScaler`, in place. It leaves unscaled a column that is constant to rounding."""
    total = weights.sum()
    means = np.einsum("ij,j->i", train, weights) / total
    centred = train - means[:, None]
    drifts = np.einsum("ij,j->i", centred, weights) / total
    variances = np.einsum("ij,ij,j->i", centred, centred, weights) / total - drifts**2
    is_constant = variances <= total * _EPS * variances + (total * _EPS * means) ** 2
    scales = np.sqrt(np.where(is_constant, 1, variances))
    for values in (train, test):
        if scaler.with_mean:
            values -= means[:, None]
        if scaler.with_std:
            values /= scales[:, None]


class FastObjective(PlainObjective):
    """Cross-validated scores from a fast model. scikit-learn refits what the model declines.

    Making one raises `Unsupported` where no fast model applies.
    """

    def __init__(self, trainer: Trainer, folds: list[Fold], context: Context, strict: bool) -> None:
        model, scaler = recognise(trainer)
        name = model_name(trainer.estimator)
        self._path = f"The fast path ran: a compiled kernel reproduces {name} without refitting it."
        super().__init__(trainer, folds, context, strict, self._path)
        self._trained = TrainedFolds(model, scaler, trainer.table, folds)
        self._scorer = SCORINGS[trainer.scoring.name]
        may_round_ties = model.output != "probability" and not model.has_exact_ties
        self._ranks_rows = "roc_auc" in trainer.scoring.name and may_round_ties
        is_standardised = scaler is not None and scaler.with_mean and scaler.with_std
        self._confirms = model.solver_may_fall_short(is_standardised)
        self._solved: dict[Subset, Floats] = {}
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
        if self._confirms:
            self._confirm(scores, lambda slot: move(subset, [candidates[slot]]))
        best = first_best(scores.sum(axis=1) / len(self.folds))
        self.offer(move(subset, [candidates[best]]), scores[best].copy())
        return scores

    def _confirm(self, scores: Floats, subset_of: Callable[[int], Subset]) -> None:
        """Rescore, with scikit-learn's solver, each candidate that would be the best of its size.

        On badly scaled columns that solver stops far from the optimum, and whether it will cannot
        be told beforehand. A search must not settle on a score that the user's model does not earn.
        """
        confirmed = set()
        while (slot := first_best(scores.mean(axis=1))) not in confirmed:
            confirmed.add(slot)
            subset = subset_of(slot)
            if subset not in self._solved:
                best = self._best_by_size.get(len(subset))
                if best is not None and beats(best[1].mean(), scores[slot].mean()):
                    return
                self._solved[subset] = self._solve(subset)
            scores[slot] = self._solved[subset]

    def _solve(self, subset: Subset) -> Floats:
        """The plain path's scores by fold, in this process: workers take longer to start."""
        scores = np.empty(len(self.folds))
        for fold in range(len(self.folds)):
            self.context.poll()
            outcome = self._refitter.workload.run((subset, fold))
            if isinstance(outcome, ModelFailure):
                outcome = self._fail(subset, outcome)
            scores[fold] = outcome
        return scores

    def _groups(
        self, subset: Ints, candidates: Ints
    ) -> Iterator[tuple[slice, list[Trained], Ints, Ints]]:
        """The folds, one to a thread: their slice, models, and the columns in their numbering."""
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

"""An embedded criterion on one table: one training gives every column's score."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from tamiz.criteria.embedded.estimates import estimate_for
from tamiz.criteria.embedded.gram import GramSVM
from tamiz.criteria.embedded.permutation import PERMUTATION, permutation_scores
from tamiz.criteria.embedded.trained import Trained, predictor_of
from tamiz.criteria.models.folds import Fold, make_folds
from tamiz.criteria.models.scoring import require_defined
from tamiz.criteria.models.training import Trainer, model_name
from tamiz.engine.objective import Retraining, Subset
from tamiz.engine.ties import beats
from tamiz.support.arrays import Floats, Ints
from tamiz.support.cluster import cluster_for
from tamiz.support.context import Context
from tamiz.support.errors import InputError
from tamiz.support.listening import Heard, listening, repeat

# Above this many columns a step takes shortcuts, whose models are not fit to hand to the user.
_MANY_COLUMNS = 100


class _Training(NamedTuple):
    """One training on all rows. `model` is None where it is unfit to hand to the user."""

    subset: Subset
    model: Any
    scores: Floats


class EmbeddedObjective(Retraining):
    def __init__(self, trainer: Trainer, cv: Any, context: Context) -> None:
        self.trainer = trainer
        self.cv = cv
        self.context = context
        self.estimate = estimate_for(predictor_of(trainer.estimator))
        how = self.estimate.name if self.estimate else PERMUTATION
        self.notes = [f"The columns' scores are {how} ({model_name(trainer.estimator)})."]
        # The trainings likely to be asked for again: the latest, and the one whose size has done
        # best in the folds. Keeping every step's model could take far more memory than the table.
        self._last = self._favourite = _Training((), None, np.empty(0))
        self._best_held_out = -np.inf

    def feature_scores(self, subset: Subset) -> Floats:
        if training := self._recalled(subset):
            return training.scores.copy()
        columns = np.array(subset, np.int64)
        if self._gram and self._gram.suits(columns):
            with self.trainer.naming_failures(columns):
                model, scores = None, self._gram.scores(columns)
        else:
            trainer = self._trainer_for(columns)
            model, scores = _train(trainer, columns, None, self.context)
            # A permutation's model has not seen the held-out rows.
            model = model if trainer is self.trainer and self.estimate else None
        self._last = _Training(subset, model, scores)
        return scores.copy()

    def fit_model(self, subset: Subset) -> Any:
        training = self._recalled(subset)
        if training and training.model is not None:
            return training.model
        with self.trainer.naming_failures(subset):
            return self.trainer.fit(np.array(subset, np.int64))

    @property
    def n_folds(self) -> int:
        return len(self._folds)

    def train_folds(self, subsets: Sequence[Subset]) -> list[tuple[float, Floats]]:
        answers = self._in_folds(subsets)
        held_out = float(np.mean([score for score, _ in answers]))
        if np.isnan(held_out):
            raise InputError(
                f"The scoring {self.trainer.scoring.name!r} gave NaN in a fold, so it cannot "
                "choose a size. Change scoring= (--scoring) or cv= (--cv), or give n_features (-k)."
            )
        if not beats(self._best_held_out, held_out):
            self._favourite, self._best_held_out = self._last, held_out
        return answers

    def _recalled(self, subset: Subset) -> _Training | None:
        return next((kept for kept in (self._last, self._favourite) if kept.subset == subset), None)

    def _in_folds(self, subsets: Sequence[Subset]) -> list[tuple[float, Floats]]:
        columns = [np.array(subset, np.int64) for subset in subsets]
        gram, folds = self._gram, self._folds
        if gram and all(map(gram.suits, columns)):
            numbers = range(len(folds))
            with self.trainer.naming_failures(columns[0]):
                return self.context.map(lambda k: gram.in_fold(columns[k], folds[k], k), numbers)
        tasks = (
            (self.trainer.quickest(each), each, fold, self.context)
            for each, fold in zip(columns, folds, strict=True)
        )
        if (cluster := cluster_for(self.context.n_jobs)) is not None:
            answers = list(cluster.map(_in_fold, tasks, self.context.poll))
        else:
            # Processes, not threads: libsvm and liblinear keep one random generator per process.
            answers = Parallel(self.context.n_jobs)(delayed(_in_fold)(*task) for task in tasks)
        repeat(list(dict.fromkeys(warning for *_, heard in answers for warning in heard)))
        return [(held_out, scores) for held_out, scores, _ in answers]

    @cached_property
    def _folds(self) -> list[Fold]:
        trainer = self.trainer
        folds = make_folds(self.cv, trainer.table, trainer.estimator, seed=self.context.seed)
        require_defined(trainer.scoring, trainer.table.target, folds)
        return folds

    @cached_property
    def _gram(self) -> GramSVM | None:
        return GramSVM.of(self.trainer, _MANY_COLUMNS)

    def _trainer_for(self, columns: Ints) -> Trainer:
        return self.trainer.quickest(columns) if len(columns) > _MANY_COLUMNS else self.trainer


def _in_fold(
    trainer: Trainer, columns: Ints, fold: Fold, context: Context
) -> tuple[float, Floats, Heard]:
    context.poll()
    with listening() as heard, trainer.naming_failures(columns):
        model, scores = _train(trainer, columns, fold[0], context)
        return trainer.score(model, columns, fold[1]), scores, heard


def _train(
    trainer: Trainer, columns: Ints, rows: Ints | None, context: Context
) -> tuple[Any, Floats]:
    """One training on some rows or on all: the model, and the columns' scores."""
    estimate, table = estimate_for(predictor_of(trainer.estimator)), trainer.table
    with trainer.naming_failures(columns):
        if estimate is None:
            model, scores = permutation_scores(trainer, columns, rows, context)
        else:
            X, y, weights = trainer.sample(table.original(columns), rows)
            model = trainer.fit_to(columns, X, y, weights)
            scores = estimate.scores(Trained(model, X, y, weights), context)
    return model, np.where(table.constant[columns], 0.0, scores)

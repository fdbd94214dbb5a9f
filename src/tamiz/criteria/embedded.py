"""The embedded criterion: each column's worth is read from one trained model."""

import math
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from tamiz.criteria.base import Criterion
from tamiz.criteria.embedded_boosting import BinnedBoosting
from tamiz.data.folds import HoldsFolds, check_cv, make_folds
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.engine.objective import Dropping, Objective, Retraining, Subset
from tamiz.engine.tags import ANY_TARGET, Tags
from tamiz.engine.ties import beats
from tamiz.models.elimination.base import Declined
from tamiz.models.elimination.fast import FastElimination, can_update
from tamiz.models.fit import Trainer, model_name
from tamiz.models.importances.permutation import Permutation
from tamiz.models.importances.registry import PERMUTATION, estimate_for
from tamiz.models.importances.trained import Trained, predictor_of
from tamiz.models.importances.wald import wald_merits
from tamiz.models.scoring import require_defined, scorable_folds, scoring_for
from tamiz.models.tags import HoldsModel
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import Captured, capture_warnings, warn_again
from tamiz.utils.cluster import cluster_for
from tamiz.utils.errors import InputError
from tamiz.utils.native_threads import one_blas_thread
from tamiz.utils.parallel import Context

# Above this many columns a step trains on an array, and its model is not fit to hand to the user.
_MANY_COLUMNS = 100
# The updates reach the optimum. A solver whose scores are further from it than this share does not.
_MOST_DISAGREEMENT = 0.25
_ONE_COLUMN = Dropping()
_UPDATED = "The model was updated from each step to the next, in place of being refitted."


class _Training(NamedTuple):
    """One fit's scores. `model` is None if it cannot serve as the selector's `estimator_`."""

    columns: Ints
    model: Any
    scores: Floats
    merits: Floats


class EmbeddedObjective(Retraining):
    def __init__(self, trainer: Trainer, cv: Any, context: Context) -> None:
        self.trainer = trainer
        self.cv = cv
        self.context = context
        self.estimate = estimate_for(predictor_of(trainer.estimator), trainer.table)
        how = self.estimate.name if self.estimate else PERMUTATION
        self.notes = [f"The columns' scores are {how} ({model_name(trainer.estimator)})."]
        # The trainings likely to be asked for again: the latest, and the one whose size has done
        # best in the folds. Keeping every step's model could take far more memory than the table.
        nothing = np.empty(0)
        self._last = self._favourite = _Training(np.arange(0), None, nothing, nothing)
        self._best_held_out = -np.inf
        self._first_scores: Floats | None = None
        # By fold, with None for all rows: the model that is being updated, if there can be one.
        self._fast: dict[int | None, FastElimination | None] = {}

    def feature_scores(self, subset: Subset) -> Floats:
        columns = np.array(subset, np.int64)
        return (self._recalled(columns) or self._refit(columns, _ONE_COLUMN)).scores.copy()

    def scores_and_merits(self, columns: Ints, dropping: Dropping) -> tuple[Floats, Floats]:
        # The first and the last training, which the user sees, are by the estimator's own solver.
        is_between = dropping.count and len(columns) < self.trainer.table.n_columns
        if is_between and (scores := self._updated(None, columns, dropping)) is not None:
            self._last = _Training(columns, None, scores, scores)
            return scores, scores
        training = self._refit(columns, dropping)
        return training.scores.copy(), training.merits.copy()

    def fit_model(self, subset: Subset) -> Any:
        columns = np.array(subset, np.int64)
        training = self._recalled(columns)
        if training and training.model is not None:
            return training.model
        with self.trainer.naming_failures(subset):
            return self.trainer.fit(columns)

    @property
    def n_folds(self) -> int:
        return len(self._folds)

    def train_folds(
        self, subsets: Sequence[Subset | Ints], dropping: Dropping | None = None
    ) -> list[tuple[float, Floats]]:
        columns, dropping = (
            [np.asarray(subset, np.int64) for subset in subsets],
            dropping or _ONE_COLUMN,
        )
        answers = {}
        for fold, subset in enumerate(columns):
            if (scores := self._updated(fold, subset, dropping)) is not None:
                fast = self._fast[fold]
                if fast is not None and not math.isnan(score := fast.held_out()):
                    answers[fold] = score, scores
        if rest := {fold: subset for fold, subset in enumerate(columns) if fold not in answers}:
            answers.update(zip(rest, self._refit_folds(rest, dropping), strict=True))
        held_out = sum(score for score, _ in answers.values()) / len(answers)
        if math.isnan(held_out):
            raise InputError(
                f"The scoring {self.trainer.scoring.name!r} gave NaN in a fold, so it cannot "
                "choose a size. Change `scoring` or `cv`, or give `n_features`."
            )
        if not beats(self._best_held_out, held_out):
            self._favourite, self._best_held_out = self._last, held_out
        return [answers[fold] for fold in range(len(columns))]

    def _recalled(self, columns: Ints) -> _Training | None:
        kept = self._last, self._favourite
        return next(
            (training for training in kept if np.array_equal(training.columns, columns)), None
        )

    def _refit(self, columns: Ints, dropping: Dropping) -> _Training:
        """One training on all rows."""
        trainer = self.trainer.quickest(columns) if len(columns) > _MANY_COLUMNS else self.trainer
        if self._binned:
            scores = self._binned.scores(columns)
            training = _Training(columns, None, scores, scores)
        else:
            training = _train(trainer, columns, None, dropping, self.context)
        # A permutation's model has not seen the held-out rows.
        is_final = trainer is self.trainer and self.estimate
        self._last = training if is_final else training._replace(model=None)
        if len(columns) == trainer.table.n_columns:
            self._first_scores = training.scores
        return self._last

    def _refit_folds(
        self, by_fold: dict[int, Ints], dropping: Dropping
    ) -> list[tuple[float, Floats]]:
        if binned := self._binned:
            folds = self._folds
            return self.context.map(lambda k: binned.in_fold(by_fold[k], folds[k], k), by_fold)
        tasks = (
            (self.trainer.quickest(columns), columns, self._folds[fold], dropping, self.context)
            for fold, columns in by_fold.items()
        )
        if (cluster := cluster_for(self.context.n_jobs)) is not None:
            answers = list(cluster.map(_in_fold, tasks, self.context.poll))
        else:
            # Processes, not threads: libsvm and liblinear keep one random generator per process.
            answers = Parallel(self.context.n_jobs)(delayed(_in_fold)(*task) for task in tasks)
        warn_again(list(dict.fromkeys(warning for *_, captured in answers for warning in captured)))
        return [(held_out, merits) for held_out, merits, _ in answers]

    def _updated(self, fold: int | None, columns: Ints, dropping: Dropping) -> Floats | None:
        """The scores from an update of these rows' last model; None if it must be refitted."""
        if fold not in self._fast:
            self._fast[fold] = self._start_updates(fold, dropping)
        if (fast := self._fast[fold]) is not None and (fast.drops_several or dropping.is_single):
            with suppress(Declined):
                return fast.scores(columns)
            self._fast[fold] = None
        return None

    def _start_updates(self, fold: int | None, dropping: Dropping) -> FastElimination | None:
        if not can_update(self.trainer, dropping, 0 if fold is None else self.n_folds):
            return None
        if fold is not None:
            if None not in self._fast:
                self._fast[None] = self._start_updates(None, dropping)
            is_trusted = _UPDATED in self.notes
            return FastElimination.of(self.trainer, self._folds[fold]) if is_trusted else None
        everything = np.arange(self.trainer.table.n_columns)
        refitted = self._first_scores
        if refitted is None:
            refitted = self._refit(everything, _ONE_COLUMN).scores
        with suppress(Declined):
            fast = FastElimination(self.trainer, None)
            error = np.linalg.norm(fast.scores(everything) - refitted)
            if error <= _MOST_DISAGREEMENT * np.linalg.norm(refitted):
                self.notes = [*self.notes, _UPDATED]
                return fast
        return None

    @cached_property
    def _binned(self) -> BinnedBoosting | None:
        return BinnedBoosting.of(self.trainer, self.context.poll)

    @cached_property
    def _folds(self) -> list[Fold]:
        trainer = self.trainer
        folds = make_folds(self.cv, trainer.table, trainer.estimator, seed=self.context.seed)
        require_defined(trainer.scoring, trainer.table.target, folds)
        return folds


def _in_fold(
    trainer: Trainer, columns: Ints, fold: Fold, dropping: Dropping, context: Context
) -> tuple[float, Floats, Captured]:
    context.poll()
    with capture_warnings() as captured, trainer.naming_failures(columns):
        training = _train(trainer, columns, fold[0], dropping, context)
        return trainer.score(training.model, columns, fold[1]), training.merits, captured


def _train(
    trainer: Trainer, columns: Ints, rows: Ints | None, dropping: Dropping, context: Context
) -> _Training:
    """One training on some rows, or on all."""
    table = trainer.table
    estimate = estimate_for(predictor_of(trainer.estimator), table)
    units = columns if dropping.units is None else dropping.units[columns]
    is_linear = estimate is not None and estimate.cost
    with trainer.naming_failures(columns), one_blas_thread() if is_linear else nullcontext():
        if estimate is None:
            permutation = Permutation(trainer, columns, rows, context)
            model, scores = permutation.model, permutation.scores()
            merits = scores if dropping.is_single else permutation.merits(scores, units, dropping)
        else:
            model = trainer.fit(columns, rows)
            trained = Trained(model, *trainer.sample(table.original(columns), rows))
            merits = scores = estimate.scores(trained, context)
            if estimate.cost and not dropping.is_single:
                merits = wald_merits(estimate.cost, trained, units, dropping, context)
    scores, merits = np.where(table.constant[columns], 0.0, [scores, merits])
    return _Training(columns, model, scores, merits)


class Embedded(HoldsFolds, HoldsModel, Criterion):
    """The rise in a trained model's cost when a column goes, estimated without retraining.

    The estimate suits the model: squared weights for a linear SVM, the change in the kernel
    objective for other SVMs, Wald's estimate for least squares and logistic regression,
    total gain for trees and boosted trees, and permutation on held-out rows for any other model.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier, a regressor, or a pipeline that ends in one. It is copied, never changed.
    scoring : str, scorer or None
        For choosing a size, and for permutation. None is as in `Wrapper`.
    cv : int, splitter or iterable
        The folds in which ``"eliminate"`` chooses a size, when it is not given one.

    See Also
    --------
    Wrapper : Retrains the model for every candidate subset.
    tamiz.searches.Eliminate : The default search.

    References
    ----------
    Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer classification using
    support vector machines. Machine Learning 46.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from tamiz import FeatureSelector, criteria, datasets
    >>> X, y = datasets.make_xor(200, n_noise=6)
    >>> selector = FeatureSelector(criteria.Embedded(SVC()), n_features=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['first', 'second']
    """

    name: ClassVar[str] = "embedded"
    tags = Tags(
        ANY_TARGET,
        covariates="forces",
        keeps_copies=True,
        trains_models=True,
        default_search="eliminate",
        scores_columns=True,
        retrains=True,
    )

    def __init__(self, estimator: Any, scoring: Any = None, cv: Any = 5) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv

    def _bind(self, table: Table, context: Context) -> Objective:
        check_cv(self.cv)
        cv, folds = self.cv, list[Fold]()
        if self.scoring is None and table.target.default_scoring(table.weights).startswith("roc"):
            # Folds that cannot be made matter only if a size is to be chosen, and fail then.
            with suppress(InputError), capture_warnings():
                made = make_folds(cv, table, self.estimator, seed=context.seed)
                folds = scorable_folds(None, table, made)
                if len(folds) < len(made) and table.rows.given is None:
                    cv = folds
        scoring = scoring_for(self.scoring, self.estimator, table, folds)
        trainer = Trainer(self.estimator, table, scoring, context.seed)
        return EmbeddedObjective(trainer, cv, context)

"""The embedded criterion: each column's worth is read from one trained model.

The machine is the same, but one matrix product replaces libsvm's loops over the columns, and the
columns are standardised once for all steps.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.parallel import Parallel, delayed

from tamiz.criteria.base import Criterion
from tamiz.criteria.importances import (
    PERMUTATION,
    Trained,
    estimate_for,
    multipliers,
    permutation_scores,
    predictor_of,
    variances,
)
from tamiz.data.folds import HoldsFolds, check_cv, make_folds
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Retraining, Subset
from tamiz.engine.tags import Tags
from tamiz.engine.ties import beats
from tamiz.models.fit import Trainer, model_name
from tamiz.models.scoring import require_defined
from tamiz.models.tags import HoldsModel, steps_of
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import Captured, capture_warnings, warn_again
from tamiz.utils.cluster import cluster_for
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context

_ALL_ROWS = -1

# Above this many columns a step takes shortcuts, whose models are not fit to hand to the user.
_MANY_COLUMNS = 100


class GramSVM:
    """Gives what `squared_weights` gives for ``SVC(kernel="linear")``, alone or behind a scaler."""

    def __init__(self, trainer: Trainer, least_columns: int) -> None:
        *self.scalers, machine = steps_of(trainer.estimator)
        self.parameters = machine.get_params() | {"kernel": "precomputed"}
        self.trainer = trainer
        self.least_columns = least_columns
        self.values = trainer.table.block()
        self._moments: dict[int, Floats] = {}

    @classmethod
    def of(cls, trainer: Trainer, many_columns: int) -> Self | None:
        """The shortcut for subsets of more than `many_columns`, where it gives the same answer."""
        table, steps = trainer.table, steps_of(trainer.estimator)
        least_columns = max(many_columns, table.n_rows) + 1
        applies = (
            [type(step) for step in steps] in ([SVC], [StandardScaler, SVC])
            and steps[-1].kernel == "linear"
            and steps[-1].probability is not True
            and trainer.scoring.standard is not None
            and table.n_columns >= least_columns
            and not (table.is_sparse or table.has_gaps.any() or (table.n_levels > 2).any())
        )
        return cls(trainer, least_columns) if applies else None

    def suits(self, columns: Ints) -> bool:
        return len(columns) >= self.least_columns

    def scores(self, columns: Ints) -> Floats:
        return self._train(columns, np.arange(self.values.shape[1]), _ALL_ROWS)[2]

    def in_fold(self, columns: Ints, fold: Fold, number: int) -> tuple[float, Floats]:
        """The held-out score and the columns' scores. `number` is the fold's, for a cache."""
        train, test = fold
        machine, products, scores = self._train(columns, train, number)
        return self.trainer.scoring(machine, *self.trainer.sample(products, test)), scores

    def _train(self, columns: Ints, rows: Ints, number: int) -> tuple[Any, Floats, Floats]:
        """The machine, all rows' inner products with the training rows, and the scores."""
        is_first = number not in self._moments
        if is_first:
            self._moments[number] = self._standardisation(rows)
        means, scales, spreads = self._moments[number][:, columns]
        inputs = self.values[columns]
        if self.scalers:
            inputs -= means[:, None]
            inputs /= scales[:, None]
        products = (inputs.T @ inputs)[:, rows]
        with config_context(skip_parameter_validation=not is_first):
            machine = SVC(**self.parameters).fit(*self.trainer.sample(products, rows))
        signed = multipliers(machine)
        per_row = np.zeros((inputs.shape[1], len(signed)))
        np.add.at(per_row, rows[machine.support_], signed.T)
        return machine, products, np.square(inputs @ per_row).sum(axis=1) * spreads

    def _standardisation(self, rows: Ints) -> Floats:
        """Per column: what the scaler subtracts and divides by, and the variance after that."""
        table = self.trainer.table
        X, weights = self.values[:, rows].T, table.row_weights[rows]
        means, scales = np.zeros(table.n_columns), np.ones(table.n_columns)
        for scaler in self.scalers:
            fitted = StandardScaler().fit(X, sample_weight=weights)
            means = fitted.mean_ if scaler.with_mean else means
            scales = fitted.scale_ if scaler.with_std else scales
        return np.array([means, scales, variances(X, weights) / scales**2 * ~table.constant])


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
                "choose a size. Change `scoring` or `cv`, or give `n_features`."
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
        warn_again(list(dict.fromkeys(warning for *_, captured in answers for warning in captured)))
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
) -> tuple[float, Floats, Captured]:
    context.poll()
    with capture_warnings() as captured, trainer.naming_failures(columns):
        model, scores = _train(trainer, columns, fold[0], context)
        return trainer.score(model, columns, fold[1]), scores, captured


def _train(
    trainer: Trainer, columns: Ints, rows: Ints | None, context: Context
) -> tuple[Any, Floats]:
    """One training on some rows or on all: the model, and the columns' scores."""
    estimate, table = estimate_for(predictor_of(trainer.estimator)), trainer.table
    with trainer.naming_failures(columns):
        if estimate is None:
            model, scores = permutation_scores(trainer, columns, rows, context)
        else:
            model = trainer.fit(columns, rows)
            X, y, weights = trainer.sample(table.original(columns), rows)
            scores = estimate.scores(Trained(model, X, y, weights), context)
    return model, np.where(table.constant[columns], 0.0, scores)


class Embedded(HoldsFolds, HoldsModel, Criterion):
    """The rise in a trained model's cost when a column goes, estimated without retraining.

    The estimate suits the model: squared weights for a linear SVM, the change in the kernel
    objective for other SVMs, Wald's estimate for least squares and logistic regression,
    importances for trees, and permutation on held-out rows for any other model.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier, a regressor, or a pipeline that ends in one. It is copied, never changed.
    scoring : str, scorer or None
        For choosing a size, and for permutation. None is accuracy, or R2 for a numeric target.
    cv : int, splitter or iterable
        The folds in which ``"eliminate"`` chooses a size, when it is not given one.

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
        trainer = Trainer(self.estimator, table, self.scoring, context.seed)
        return EmbeddedObjective(trainer, self.cv, context)

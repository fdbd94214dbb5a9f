"""The judge: train a model on some columns and rows, and score it on held-out rows."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tamiz.assessment.default_models import IN_WORDS, DefaultModels, Tuned
from tamiz.data.frames import take_rows
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.models.fit import Trainer, model_name
from tamiz.models.registry import named_model
from tamiz.models.scoring import class_shares, constant_score, make_scoring
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.capture import one_line
from tamiz.utils.errors import InputError

CONSTANT = "constant"


@dataclass(frozen=True, eq=False)
class Verdict:
    """A held-out score, the model that got it, and its predictions if asked for.

    Those are rows by outputs: a number, or each class's share.
    """

    score: float
    tuned: Tuned
    predictions: Array | None = None

    @property
    def model(self) -> str:
        return self.tuned.name


def candidate_models(model: Any, table: Table, seed: int) -> dict[str, Any]:
    """The user's model by its name; nothing, if they gave none."""
    if isinstance(model, str):
        return {model: named_model(model, table.target.task, seed)}
    return {} if model is None else {model_name(model): model}


class Judge:
    """Trains and scores on one table. The covariates join every set of columns, even an empty one.

    `models` is from `candidate_models`. With none, the training rows choose a default model.
    """

    def __init__(self, models: dict[str, Any], table: Table, scoring: Any, seed: int) -> None:
        self.table, self.seed, self._models = table, seed, models
        self.scoring = make_scoring(scoring, table.target, table.weights)
        self.covariates = np.flatnonzero(table.is_covariate)
        self._defaults = DefaultModels(table, seed)
        self._trainers = {
            name: Trainer(own, table, self.scoring, seed) for name, own in models.items()
        }

    def on(self, table: Table) -> Self:
        return type(self)(self._models, table, self.scoring, self.seed)

    def describe(self, verdicts: Iterable[Verdict]) -> str:
        """The user's model, or the default ones that gave these verdicts, in words."""
        if self._models:
            return next(iter(self._models))
        counts = Counter(verdict.model for verdict in verdicts if verdict.model != CONSTANT)
        names = [IN_WORDS[name] for name, _ in counts.most_common()]
        return " or ".join(names) or "a constant prediction"

    def choose(self, columns: Ints, train: Ints) -> Tuned:
        """The model for these columns, by the training rows alone."""
        columns = np.union1d(columns, self.covariates)
        if not len(columns):
            return Tuned(CONSTANT)
        return (
            Tuned(next(iter(self._models)))
            if self._models
            else self._defaults.choose(columns, train)
        )

    def verdict(
        self, columns: Ints, fold: Fold, tuned: Tuned | None = None, *, predict: bool = False
    ) -> Verdict:
        """With no column, the prediction is constant. A model that fails is an `InputError`."""
        columns = np.union1d(columns, self.covariates).astype(np.int64)
        if not len(columns):
            return Verdict(constant_score(self.scoring, self.table, [fold]), Tuned(CONSTANT))
        if tuned is None or tuned.name == CONSTANT:
            tuned = self.choose(columns, fold[0])
        try:
            model, X = (self._fit_given if self._models else self._fit_default)(
                tuned, columns, fold
            )
            weights, test = self.table.weights, fold[1]
            labels = self.table.target.labels[test]
            score = self.scoring(model, X, labels, None if weights is None else weights[test])
            predictions = self._predict(model, X) if predict else None
        except InputError:
            raise
        except Exception as error:  # a model may fail with any kind of error
            raise InputError(
                f"The model {tuned.name} failed on {len(columns):,} column(s) ({one_line(error)}). "
                "Choose another with `model`."
            ) from error
        if not math.isfinite(score):
            raise InputError(
                f"The scoring {self.scoring.name!r} gave {score} in a fold. Use fewer folds with "
                "`cv`, or another `scoring`."
            )
        return Verdict(score, tuned, predictions)

    def _fit_given(self, tuned: Tuned, columns: Ints, fold: Fold) -> tuple[Any, Any]:
        """A trained model, and the held-out rows as it takes them."""
        trainer = self._trainers[tuned.name]
        return trainer.fit(columns, fold[0]), take_rows(self.table.original(columns), fold[1])

    def _fit_default(self, tuned: Tuned, columns: Ints, fold: Fold) -> tuple[Any, Any]:
        target, predictions = self.table.target, self._defaults.predict(tuned, columns, fold)
        # scikit-learn's own scorers only hand the rows on, and a user's may read them.
        X = fold[1] if self.scoring.standard else take_rows(self.table.original(columns), fold[1])
        if target.is_classification:
            return _PredictedClasses(X, predictions, target.classes), X
        return _PredictedNumbers(X, predictions), X

    def _predict(self, model: Any, X: Any) -> Array:
        target = self.table.target
        if target.is_classification:
            return class_shares(model, X, target.classes).astype(np.float32)
        return np.asarray(model.predict(X), np.float64).reshape(-1, 1)


class _Predicted(BaseEstimator):  # type: ignore[misc]
    """A default model's predictions for the held-out rows, as the estimator that a scorer needs."""

    def __init__(self, X: Any, predictions: Floats, classes_: Array | None = None) -> None:
        self.X, self.predictions, self.classes_ = X, predictions, classes_

    def _for(self, X: Any) -> Floats:
        if X is not self.X:
            raise InputError(
                "This `scoring` predicts other rows than the held-out ones, which the default "
                "models cannot do. Give a `model`."
            )
        return self.predictions


class _PredictedNumbers(RegressorMixin, _Predicted):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._for(X)[:, 0]


class _PredictedClasses(ClassifierMixin, _Predicted):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        return np.asarray(np.asarray(self.classes_)[self._for(X).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Floats:
        return self._for(X)

"""The model that says what some columns are worth on held-out rows."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamiz.assessment.messages import one_line
from tamiz.criteria.models.folds import Fold, make_folds
from tamiz.criteria.models.named import named_model
from tamiz.criteria.models.scoring import constant_score, make_scoring
from tamiz.criteria.models.training import Trainer, model_name
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.errors import InputError
from tamiz.support.listening import listening

_CHOICE_FOLDS, _MOST_CHOICE_ROWS = 3, 1500
CONSTANT = "constant"


@dataclass(frozen=True, eq=False)
class Verdict:
    """A held-out score, the name of the model that got it, and its predictions if asked for."""

    score: float
    model: str
    predictions: Floats | None = None


def candidate_models(model: Any, table: Table, seed: int) -> dict[str, Any]:
    """By name, the model given; or a linear model and one that can follow any shape."""
    if model is not None and not isinstance(model, str):
        return {model_name(model): model}
    linear = "logistic" if table.target.is_classification else "ridge"
    names = [linear, "knn" if table.weights is None else "forest"] if model is None else [model]
    models = {name: named_model(name, table.target.task, seed) for name in names}
    if table.is_sparse and model is None:
        for own in models.values():
            own.set_params(standardscaler__with_mean=False)
    return models


class Judge:
    """Trains and scores on one table. Among several models, the training rows alone choose."""

    def __init__(self, models: dict[str, Any], table: Table, scoring: Any, seed: int) -> None:
        self.table, self.seed = table, seed
        self.scoring = make_scoring(scoring, table.target)
        self._models, self._given_scoring = models, scoring
        self._trainers = {name: Trainer(own, table, scoring, seed) for name, own in models.items()}

    @property
    def description(self) -> str:
        names = " or ".join(self._models)
        return names if len(self._models) == 1 else f"{names}, as each fold's training rows chose"

    def on(self, table: Table) -> "Judge":
        return Judge(self._models, table, self._given_scoring, self.seed)

    def verdict(
        self, columns: Ints, fold: Fold, model: str | None = None, *, predict: bool = False
    ) -> Verdict:
        """With no column, the prediction is constant. A model that fails is an `InputError`."""
        if not len(columns):
            return Verdict(constant_score(self.scoring, self.table, [fold]), CONSTANT)
        train, test = fold
        name = model if model in self._trainers else self.choose(columns, train)
        trainer, X = self._trainers[name], self.table.original(columns)
        try:
            fitted = trainer.fit_to(columns, *trainer.sample(X, train))
            held_out = trainer.sample(X, test)
            score = trainer.scoring(fitted, *held_out)
            predictions = self._predict(fitted, held_out[0]) if predict else None
        except InputError:
            raise
        except Exception as error:  # a model may fail with any kind of error
            raise InputError(
                f"The model {name} failed on {len(columns):,} column(s) ({one_line(error)}). "
                "Choose another with model= (--model)."
            ) from error
        if not math.isfinite(score):
            raise InputError(
                f"The scoring {self.scoring.name!r} gave {score} in a fold. Use fewer folds with "
                "cv= (--cv), or another scoring= (--scoring)."
            )
        return Verdict(score, name, predictions)

    def choose(self, columns: Ints, train: Ints) -> str:
        """The model that cross-validates best in the training rows; the first, if in doubt."""
        best, best_score = next(iter(self._trainers)), -math.inf
        if len(self._trainers) == 1:
            return best
        rows = np.random.default_rng(self.seed).permutation(train)[:_MOST_CHOICE_ROWS]
        # The rows may be too few to split again, or for one of the models.
        with listening(), suppress(ValueError):
            inner = make_folds(_CHOICE_FOLDS, self.table.select(columns[:1]).take_rows(rows))
            folds = [(rows[first], rows[second]) for first, second in inner]
            for name, trainer in self._trainers.items():
                if (score := float(np.mean(trainer.held_out(columns, folds)))) > best_score:
                    best, best_score = name, score
        return best

    def _predict(self, model: Any, X: Any) -> Floats:
        """One row for each row of `X`: a number, or each class's share."""
        target = self.table.target
        if not target.is_classification:
            return np.asarray(model.predict(X), np.float64).reshape(-1, 1)
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            return np.asarray(model.predict_proba(X) @ (model.classes_[:, None] == target.classes))
        return np.asarray(np.asarray(model.predict(X))[:, None] == target.classes, np.float64)

"""The judge: train a model on some columns and rows, and score it on held-out rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tamiz.assessment.default_models import DefaultModels, Tuned
from tamiz.data.frames import take_rows
from tamiz.data.rows import Fold
from tamiz.data.table import ALL, Table
from tamiz.models.fit import Trainer, model_name
from tamiz.models.learners.pair import held_out_score
from tamiz.models.registry import model_for
from tamiz.models.scoring import constant_score, make_scoring, predictions_of
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.capture import one_line
from tamiz.utils.errors import InputError

CONSTANT = "constant"

Scorer = Callable[[Ints | slice], float]
"""A trained model's score on some of the held-out rows, by their places among those."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """A held-out score, the model that got it, and its predictions if asked for.

    Those are rows by outputs: a number, or each class's share. `beside` are `Target.scores_beside`.
    """

    score: float
    tuned: Tuned
    beside: dict[str, float] = field(default_factory=dict)
    predictions: Array | None = None

    @property
    def model(self) -> str:
        return self.tuned.name


def candidate_models(model: Any, table: Table, seed: int) -> dict[str, Any]:
    """The user's model by its name; nothing, if they gave none."""
    if isinstance(model, str):
        return {model: model_for(model, table.target, seed)}
    return {} if model is None else {model_name(model): model}


class Judge:
    """Trains and scores on one table. The covariates join every set of columns, even an empty one.

    `models` is from `candidate_models`. With none, the training rows choose a default model.
    Rows after the first `n_known` are the user's test rows, which are scored as a table apart.
    """

    def __init__(
        self,
        models: dict[str, Any],
        table: Table,
        scoring: Any,
        seed: int,
        n_known: int | None = None,
    ) -> None:
        self.scoring = make_scoring(scoring, table.target, table.weights)
        self.seed, self._models, self._n_known = seed, models, n_known
        if not (models or self.scoring.is_targets):
            table = replace(table, target=table.target.for_scoring(self.scoring.name))
        self.table = table
        self.covariates = np.flatnonzero(table.is_covariate)
        self._defaults = DefaultModels(table, n_known)
        self._trainers = {
            name: Trainer(model, table, self.scoring, seed) for name, model in models.items()
        }

    def on(self, table: Table) -> Self:
        return type(self)(self._models, table, self.scoring, self.seed, self._n_known)

    def describe(self, verdicts: Iterable[Verdict]) -> str:
        """The user's model, or the default ones that gave these verdicts, in words."""
        if self._models:
            return next(iter(self._models))
        counts = Counter(verdict.model for verdict in verdicts if verdict.model != CONSTANT)
        names = [name for name, _ in counts.most_common()]
        return " or ".join(names) or "a constant prediction"

    def choose(self, columns: Ints, train: Ints, learner: str | None = None) -> Tuned:
        """The model for these columns, by the training rows alone, which may have a `learner`."""
        columns = np.union1d(columns, self.covariates).astype(np.int64)
        if not len(columns):
            return Tuned(CONSTANT)
        if self._models:
            return Tuned(next(iter(self._models)))
        return self._defaults.choose(columns, train, learner)

    def verdict(
        self, columns: Ints, fold: Fold, tuned: Tuned | None = None, *, predict: bool = False
    ) -> Verdict:
        """With no column, the prediction is constant. A model that fails is an `InputError`."""
        return self.verdict_and_scorer(columns, fold, tuned, predict=predict)[0]

    def verdict_and_scorer(
        self, columns: Ints, fold: Fold, tuned: Tuned | None = None, *, predict: bool = False
    ) -> tuple[Verdict, Scorer]:
        """The verdict, and the means to score its model on a part of the held-out rows."""
        columns = np.union1d(columns, self.covariates).astype(np.int64)
        (train, test), scoring, table = fold, self.scoring, self.table
        if not (len(columns) or scoring.is_targets):

            def of_constant(part: Ints | slice) -> float:
                return constant_score(scoring, table, [(train, test[part])])

            return Verdict(of_constant(ALL), Tuned(CONSTANT)), of_constant
        if tuned is None or tuned.name == CONSTANT or not len(columns):
            tuned = self.choose(columns, train)
        try:
            scorer, predictions = (self._by_given if self._models else self._by_default)(
                tuned, columns, fold
            )
            score = scorer(ALL)
        except InputError:
            raise
        except Exception as error:  # a model may fail with any kind of error
            raise InputError(
                f"The model {tuned.name} failed on {len(columns):,} column(s) ({one_line(error)}). "
                "Choose another with `model`."
            ) from error
        if not math.isfinite(score):
            raise InputError(
                f"The scoring {scoring.name!r} gave {score} in a fold. Use fewer folds with "
                "`cv`, or another `scoring`."
            )
        among = table.rows.reference(test) if self._n_known is None else test
        beside = table.target.scores_beside(predictions, test, table.row_weights, among)
        return Verdict(score, tuned, beside, predictions if predict else None), scorer

    def _by_given(self, tuned: Tuned, columns: Ints, fold: Fold) -> tuple[Scorer, Floats]:
        """The scorer and the predictions of the user's model."""
        (train, test), target, trainer = fold, self.table.target, self._trainers[tuned.name]
        model, X = trainer.fit(columns, train), self.table.original(columns)

        def scorer(part: Ints | slice) -> float:
            return self.scoring(model, *trainer.sample(X, test[part]))

        return scorer, predictions_of(model, take_rows(X, test), target)

    def _by_default(self, tuned: Tuned, columns: Ints, fold: Fold) -> tuple[Scorer, Floats]:
        table, predictions = self.table, self._defaults.predict(tuned, columns, fold)

        def scorer(part: Ints | slice) -> float:
            test = fold[1][part]
            if self.scoring.is_targets and self._n_known is not None:
                return table.target.score(predictions[part], test, table.row_weights, test)
            return held_out_score(table, self.scoring, predictions[part], columns, test)

        return scorer, predictions

"""Run an elimination's trainings by updates, on all rows and in each fold, where a model allows."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tamiz.data.preprocessing import Encoding
from tamiz.data.rows import Fold
from tamiz.engine.objective import Dropping
from tamiz.models.elimination.base import Declined, Inputs, ShrinkingModel
from tamiz.models.elimination.logistic import ShrinkingLogistic
from tamiz.models.elimination.ridge import ShrinkingRidge
from tamiz.models.elimination.svm import MOST_ROWS, ShrinkingSVM
from tamiz.models.fit import Trainer
from tamiz.models.incremental.base import Output
from tamiz.models.incremental.metrics import NEED_PROBABILITIES, SCORINGS, Truth
from tamiz.models.tags import parts_of, steps_of, unfitted
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.memory import memory

_MODELS: dict[type, type[ShrinkingModel]] = {
    SVC: ShrinkingSVM,
    Ridge: ShrinkingRidge,
    RidgeClassifier: ShrinkingRidge,
    LogisticRegression: ShrinkingLogistic,
}
# Refitting a few columns takes no time to speak of, and is the user's own solver to the last digit.
FEWEST_COLUMNS = 40
_COPIES_OF_THE_TABLE = 3
_AS_TWO_CLASSES = np.array([[0.0], [1.0]])


class FastElimination:
    """One model on all rows or in one fold, whose columns only ever get fewer."""

    def __init__(self, trainer: Trainer, fold: Fold | None) -> None:
        table, target = trainer.table, trainer.table.target
        *scalers, estimator = steps_of(trainer.estimator)
        train, test = fold or (np.arange(table.n_rows), np.arange(0))
        y, weights = target.values[train], table.row_weights[train]
        if target.is_classification and len(np.unique(y)) < target.n_classes:
            raise Declined
        block = table.block()
        if table.has_missing.any() or table.nominal.any():
            block = Encoding.learn(block[:, train], table.n_levels, weights).apply(block)
        rows = block.take(train, axis=1)
        means, scales = np.average(rows, axis=1, weights=weights)[:, None], np.ones((len(rows), 1))
        if scalers and scalers[0].with_std:
            scales = unfitted(scalers[0]).fit(rows.T, sample_weight=weights).scale_[:, None]
        rows = (rows - means) / scales
        rows[table.constant] = 0.0
        inputs = Inputs(rows, (block[:, test] - means) / scales, y, weights, target.n_classes)
        self._model = _MODELS[type(estimator)](estimator, inputs)
        self.drops_several = self._model.drops_several
        self._is_left, self._n_left = np.ones(table.n_columns, bool), table.n_columns
        self._scorer = SCORINGS.get(trainer.scoring.standard or "")
        output: Output = "decision" if target.is_classification else "value"
        self._truth = Truth.of(table, (train, test), output)

    @classmethod
    def of(cls, trainer: Trainer, fold: Fold | None) -> Self | None:
        """None if the model's parameters or these rows do not allow it."""
        try:
            return cls(trainer, fold)
        except Declined:
            return None

    def scores(self, columns: Ints) -> Floats:
        """Train on some of the last call's columns, and give their scores."""
        is_left = np.zeros(len(self._is_left), bool)
        is_left[columns] = True
        gone = (is_left != self._is_left).nonzero()[0]
        if len(gone) + len(columns) != self._n_left:  # a column has come back
            raise Declined
        self._is_left, self._n_left = is_left, len(columns)
        return self._model.shrink(gone, columns)

    def held_out(self) -> float:
        """The last training's score on the fold's test rows; NaN where rounding would decide."""
        outputs = self._model.outputs()
        if self._truth.n_classes == 2:
            outputs = outputs * _AS_TWO_CLASSES
        assert self._scorer is not None
        return float(self._scorer(outputs[None], self._truth)[0])


def can_update(trainer: Trainer, dropping: Dropping, n_folds: int) -> bool:
    """Whether the model, the table and (with folds) the scoring suit a `FastElimination`."""
    table, (*front, estimator) = trainer.table, steps_of(trainer.estimator)
    kind, scoring = _MODELS.get(type(estimator)), trainer.scoring.standard
    if kind is None or [type(step) for step in front] not in ([], [StandardScaler]):
        return False
    can_score = scoring in SCORINGS and (
        kind.has_probabilities or scoring not in NEED_PROBABILITIES
    )
    n_products = min(table.n_rows, MOST_ROWS) ** 2
    n_bytes = 8 * (_COPIES_OF_THE_TABLE * table.n_rows * table.n_columns + n_products)
    return (
        all(map(_is_exact_class, parts_of(trainer.estimator)))
        and getattr(estimator, "class_weight", None) is None
        and (kind.drops_several or dropping.is_single)
        and (can_score or not n_folds)
        and table.target.is_plain
        and table.n_columns >= FEWEST_COLUMNS
        and n_bytes * (1 + n_folds) < memory() // 4
        and not (table.is_sparse or (table.n_levels > 2).any())
    )


def _is_exact_class(part: Any) -> bool:
    """Whether a part is of a known class. A subclass is not, since it may change the fit."""
    return type(part) in (Pipeline, StandardScaler, *_MODELS)

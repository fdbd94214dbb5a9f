"""Predictions for some held-out rows, as the estimator that a scikit-learn scorer needs."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError


def as_estimator(X: Any, predictions: Floats, classes: Array) -> Any:
    """`predictions` are rows by outputs: numbers, or the probability of each of the `classes`."""
    return (_PredictedClasses if len(classes) else _PredictedNumbers)(X, predictions, classes)


class _Predicted(BaseEstimator):  # type: ignore[misc]
    def __init__(self, X: Any, predictions: Floats, classes_: Array) -> None:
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
        predictions = self._for(X)
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions


class _PredictedClasses(ClassifierMixin, _Predicted):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self._for(X).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Floats:
        return self._for(X)

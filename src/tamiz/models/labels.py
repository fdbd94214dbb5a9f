"""Train a classifier that takes only the classes 0, 1, ... on any labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from tamiz.models.tags import given_the_labels, search_grids, unfitted
from tamiz.utils.arrays import Array
from tamiz.utils.errors import unknown


def recode_class_weights(model: Any, classes: Array, all_classes: Array) -> None:
    """Key an unfitted model's `class_weight` by the codes of `classes`, which it is trained on."""

    def recoded(weights: Any) -> Any:
        if not isinstance(weights, dict):
            return weights
        for label in weights.keys() - set(all_classes.tolist()):
            raise unknown("class in the model's `class_weight`:", label, all_classes.tolist())
        labels = enumerate(classes.tolist())
        return {code: weights[label] for code, label in labels if label in weights}

    for part in given_the_labels(model):
        if isinstance(weights := getattr(part, "class_weight", None), dict):
            part.set_params(class_weight=recoded(weights))
        for grid in search_grids(part):
            for path in grid:
                if path.rpartition("__")[2] == "class_weight":
                    grid[path] = list(map(recoded, grid[path]))


class CodedLabels(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that is trained on the labels' codes, and predicts the labels.

    Parameters
    ----------
    estimator : classifier

    Attributes
    ----------
    estimator_ : classifier
        The fitted model, whose class ``k`` is ``classes_[k]``.
    classes_ : ndarray
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def around(cls, fitted: Any, classes: Array) -> Self:
        """For a model that has been fitted to the codes of `classes`."""
        model = cls(fitted)
        model.estimator_, model.classes_ = fitted, classes
        return model

    def fit(self, X: Any, y: Any, **keywords: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator_ = unfitted(self.estimator).fit(X, codes, **keywords)
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[np.ravel(self.estimator_.predict(X))]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self.estimator_.decision_function(X)

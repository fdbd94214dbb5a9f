"""Elimination around ridge regression: its cost is quadratic, so each step is an exact update."""

from typing import Any

import numpy as np

from tamiz.models.elimination.base import Declined, Inputs, ShrinkingModel
from tamiz.models.importances.quadratic import make_quadratic
from tamiz.utils.arrays import Floats, Ints


class ShrinkingRidge(ShrinkingModel):
    """`Ridge`, or `RidgeClassifier`, whose targets are -1 and 1."""

    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        is_direct = estimator.solver in ("auto", "cholesky", "svd") and not estimator.positive
        if not (is_direct and estimator.fit_intercept and np.ndim(estimator.alpha) == 0):
            raise Declined
        inputs.require_penalty(estimator.alpha)
        weights, n_classes, self._test = inputs.weights, inputs.n_classes, inputs.test
        targets = inputs.y[:, None]
        if n_classes:
            targets = np.where(targets == np.arange(n_classes == 2, n_classes), 1.0, -1.0)
        self._means = np.average(targets, axis=0, weights=weights)
        roots = np.sqrt(weights)[:, None]
        targets = (targets - self._means) * roots
        total = weights.sum() if n_classes else np.square(targets).sum() or weights.sum()
        width = len(inputs.train)
        self._cost = make_quadratic(
            inputs.train.T * roots, estimator.alpha, np.arange(width), width, 1 / total
        )
        self._cost.start(self._cost.fitted(targets))

    def shrink(self, gone: Ints, columns: Ints) -> Floats:
        for column in gone.tolist():
            self._cost.remove(column)
        return self._cost.rises()[columns]

    def outputs(self) -> Floats:
        return np.asarray(self._cost.weights @ self._test + self._means[:, None])

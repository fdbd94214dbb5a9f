"""A trained model seen from its last step: what that step read, and from which columns."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from tamiz.criteria.embedded.tracing import is_traceable, trace
from tamiz.criteria.models.abilities import steps_of
from tamiz.support.arrays import Array, Floats, Ints


def predictor_of(estimator: Any) -> Any:
    """The step that predicts; None if an earlier step mixes columns, or may do so."""
    *front, last = steps_of(estimator)
    if not all(map(is_traceable, front)):
        return None
    return predictor_of(last.regressor) if _transforms_target(last) else last


class Trained:
    """A fitted model for which `predictor_of` finds a predictor, with its training rows.

    Attributes
    ----------
    owners : ndarray
        For each of the predictor's `inputs`, the column of `X` that it comes from.
    y, weights : ndarray
        As the predictor got them; ones for no weights.
    """

    def __init__(self, model: Any, X: Any, y: Array, weights: Floats | None) -> None:
        *front, last = steps_of(model)
        while _transforms_target(last):
            y = np.ravel(last.transformer_.transform(y.reshape(-1, 1)))
            *more, last = steps_of(last.regressor_)
            front += more
        self.predictor = last
        self.y = y
        self.weights: Floats = np.ones(len(y)) if weights is None else weights
        self.n_columns: int = X.shape[1]
        self.owners: Ints = trace(front, self.n_columns)
        self._front, self._X = front, X

    @cached_property
    def inputs(self) -> Any:
        """What the predictor was trained on: a float64 array, or a sparse one."""
        X = self._X
        for step in self._front:
            X = step.transform(X)
        if sparse.issparse(X):
            return sparse.csc_array(X, dtype=np.float64)
        return np.asarray(X, np.float64)

    @property
    def coefficients(self) -> Floats:
        """A linear predictor's weights, with one row per class, pair of classes or target."""
        return np.atleast_2d(dense(self.predictor.coef_))

    def per_column(self, per_input: Floats) -> Floats:
        return np.bincount(self.owners, per_input, self.n_columns).astype(np.float64)


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def variances(inputs: Any, weights: Floats) -> Floats:
    """The weighted variance of each column of a dense or sparse matrix."""
    if sparse.issparse(inputs):
        return np.asarray(mean_variance_axis(inputs, axis=0, weights=weights)[1])
    shares = weights / weights.sum()
    deviations = inputs - shares @ inputs
    return np.asarray(shares @ np.square(deviations, out=deviations))


def _transforms_target(step: Any) -> bool:
    return type(step).__name__ == "TransformedTargetRegressor"

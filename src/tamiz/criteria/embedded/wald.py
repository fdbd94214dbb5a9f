"""The second-order estimate of what a column is worth to a linear model.

With the cost's curvature `H` at the trained weights `w`, forcing the weights `g` of one column to
zero while the others adapt raises the cost by ``w_g' [inv(H)_gg]^-1 w_g``. That is exact for least
squares and ridge regression. Weights that are zero stay zero, and so a lasso's score exactly 0.
"""

from inspect import signature
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight

from tamiz.criteria.embedded.trained import Trained, dense, variances
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context

# Added to the unit diagonal of H, so that a column that others can replace scores next to nothing.
# With no more rows than weights all columns are such, and need more to stay apart from ties.
_RIDGE, _WIDE_RIDGE = 1e-8, 1e-4
# Beyond these sizes H is taken to be diagonal.
_LARGEST_INVERSE, _MOST_DENSE_CELLS = 2_000, 50_000_000
# From scikit-learn 1.7 on, logistic regression balances the classes' weights and not their rows.
_BALANCES_WEIGHTS = "sample_weight" in signature(compute_class_weight).parameters


def least_squares_rises(trained: Trained, _: Context) -> Floats:
    """The rise in the penalised squared error, as a share of the target's sum of squares."""
    model, weights = trained.predictor, _row_weights(trained)
    penalty = _squares_penalty(model, weights.sum())
    rises = sum(_rises(trained, row, weights, penalty) for row in trained.coefficients)
    # A ridge classifier's targets are -1 and 1.
    spread = 1.0 if is_classifier(model) else variances(trained.y[:, None], weights)[0]
    return np.asarray(rises / (weights.sum() * (spread or 1.0)))


def logistic_rises(trained: Trained, _: Context) -> Floats:
    """Wald's statistic, with the penalty's curvature; for more than two classes, their sum."""
    model, weights, coefficients = trained.predictor, _row_weights(trained), trained.coefficients
    logits = trained.inputs @ coefficients.T + model.intercept_
    if len(coefficients) == 1:
        logits = np.column_stack([logits, np.zeros(len(logits))])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True)).T
    curvatures = weights * np.maximum(chances * (1 - chances), np.finfo(float).eps)
    penalty = _logistic_penalty(model)
    rises = (_rises(trained, row, curvatures[k], penalty) for k, row in enumerate(coefficients))
    return sum(rises, np.zeros(trained.n_columns))


def _row_weights(trained: Trained) -> Floats:
    """What each row counted for in training, with its class's weight."""
    model, weights = trained.predictor, trained.weights
    by_class = getattr(model, "class_weight", None)
    if by_class is None:
        return weights
    if by_class == "balanced" and isinstance(model, LogisticRegression) and _BALANCES_WEIGHTS:
        codes = np.unique(trained.y, return_inverse=True)[1]
        totals = np.bincount(codes, weights)
        return np.asarray(weights * (totals.mean() / totals)[codes])
    return np.asarray(weights * compute_sample_weight(by_class, trained.y))


def _fitted(model: Any, name: str) -> float:
    """A parameter, as cross-validation chose it if it did."""
    value = getattr(model, f"{name}_") if hasattr(model, f"{name}_") else getattr(model, name)
    values = np.ravel(value)
    return float(values[0] or 0)


def _squares_penalty(model: Any, total_weight: float) -> float:
    """What multiplies the squared weights, beside the sum of squared errors."""
    if any(kind.__name__.startswith("Ridge") for kind in type(model).__mro__):
        return _fitted(model, "alpha")
    if "l1_ratio" in model.get_params(deep=False):
        return total_weight * _fitted(model, "alpha") * (1 - _fitted(model, "l1_ratio"))
    return 0.0


def _logistic_penalty(model: Any) -> float:
    # Before scikit-learn 1.8 `penalty` names the kind; from then on `l1_ratio` does.
    kind = getattr(model, "penalty", "elasticnet")
    if kind in (None, "l1"):
        return 0.0
    # From 1.10 on `alpha` takes the place of `1 / C`.
    has_alpha = hasattr(model, "alpha_") or getattr(model, "C", None) == "deprecated"
    strength = _fitted(model, "alpha") if has_alpha else 1 / _fitted(model, "C")
    return strength * (1.0 if kind == "l2" else 1 - _fitted(model, "l1_ratio"))


def _rises(trained: Trained, coefficients: Floats, curvatures: Floats, penalty: float) -> Floats:
    """The formula, for ``H = Z' diag(curvatures) Z + penalty I`` over the inputs `Z` in use."""
    used = np.flatnonzero(coefficients)
    if not len(used):
        return np.zeros(trained.n_columns)
    inputs, owners, weights = trained.inputs[:, used], trained.owners[used], coefficients[used]
    too_sparse = sparse.issparse(inputs) and inputs.shape[0] * len(used) > _MOST_DENSE_CELLS
    if too_sparse or min(inputs.shape) > _LARGEST_INVERSE:
        diagonal = variances(inputs, curvatures) * curvatures.sum() + penalty
        return np.bincount(owners, weights**2 * diagonal, trained.n_columns).astype(np.float64)
    design = dense(inputs)
    if trained.predictor.fit_intercept:  # centring lets the intercept adapt
        design = design - np.average(design, axis=0, weights=curvatures)
    inverse = _Inverse(design * np.sqrt(curvatures)[:, None], penalty)
    weights = weights * inverse.scales
    rises = np.bincount(owners, weights**2 / inverse.diagonal(), trained.n_columns)
    for column in np.flatnonzero(np.bincount(owners) > 1):
        own = np.flatnonzero(owners == column)
        rises[column] = weights[own] @ np.linalg.solve(inverse.block(own), weights[own])
    return rises.astype(np.float64)


class _Inverse:
    """``inv(A'A + penalty I)``, for weights multiplied by `scales`.

    It is ``F'F`` for a tall `A`. For a wide one it is ``I - F'F`` (Woodbury's identity), so that
    no matrix has both sides as long as the number of columns.
    """

    def __init__(self, design: Floats, penalty: float) -> None:
        n_rows, width = design.shape
        squares = np.einsum("ij,ij->j", design, design)
        squares[squares == 0] = np.finfo(float).tiny ** 0.5
        self.is_wide = width >= n_rows
        ridge = np.maximum(penalty, (_WIDE_RIDGE if self.is_wide else _RIDGE) * squares)
        self.scales = np.sqrt(ridge if self.is_wide else squares + ridge)
        scaled = design / self.scales
        if self.is_wide:
            matrix, right = scaled @ scaled.T + np.eye(n_rows), scaled
        else:
            matrix, right = scaled.T @ scaled + np.diag(ridge / self.scales**2), np.eye(width)
        self.factor = linalg.solve_triangular(np.linalg.cholesky(matrix), right, lower=True)

    def diagonal(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->j", self.factor, self.factor)
        return 1 - squares if self.is_wide else squares

    def block(self, places: Ints) -> Floats:
        product: Floats = self.factor[:, places].T @ self.factor[:, places]
        return np.eye(len(places)) - product if self.is_wide else product

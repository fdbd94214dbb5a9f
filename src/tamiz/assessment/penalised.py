"""Linear models with an L2 penalty, for many quick fits along a path of penalties."""

from typing import Any

import numpy as np
from scipy import optimize, sparse

from tamiz.stats.principal_axes import principal_axes
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.native_threads import blas_pools, one_thread

_MOST_ROTATED, _MOST_ITERATIONS = 600, 100
_ROUNDING = 1e-12


class LinearPath:
    """Ridge regression, or logistic regression if there are `n_classes`, on fixed training rows.

    A penalty multiplies half the squared slopes, beside the sum of the rows' losses. So it is
    scikit-learn's ``alpha`` for `Ridge`, and ``1 / C`` for `LogisticRegression`. Each fit starts
    from the last. `X` is rows by inputs, dense or sparse.
    """

    def __init__(self, X: Any, y: Array, weights: Floats, n_classes: int) -> None:
        self._y, self._weights, self._n_classes = y, weights, n_classes
        self._means = np.asarray(weights @ X) / weights.sum()
        self._basis: Floats | None = None
        if sparse.issparse(X) or min(X.shape) > _MOST_ROTATED:
            self._X, self._shift = X, self._means
            self._spreads = (weights @ (X * X) - weights.sum() * self._means**2).clip(0)
        else:
            # The penalty is the same in any rotation, and along the principal axes a solver needs
            # few steps.
            rooted = (X - self._means) * np.sqrt(weights)[:, None]
            self._spreads, self._basis = principal_axes(rooted, least_scale=1)
            self._X, self._shift = (X - self._means) @ self._basis, np.zeros(len(self._spreads))
        if n_classes:
            totals = np.bincount(y, weights, n_classes) + _ROUNDING
            logits = np.log(totals / totals.sum())
            intercepts = logits[1:] - logits[0] if n_classes == 2 else logits
            self._curvature = float(1 - np.square(np.exp(logits)).sum()) / n_classes + 1e-6
        else:
            intercepts, self._curvature = np.array([np.average(y, weights=weights)]), 1.0
        self._fitted = np.vstack([intercepts, np.zeros((len(self._spreads), len(intercepts)))])

    def predict(self, penalty: float, X: Any) -> Floats:
        """Fit, and give rows by outputs for `X`: a number, or each class's probability."""
        if self._n_classes or self._basis is None:
            self._minimise(penalty)
        else:
            self._fitted[1:, 0] = (self._weights * self._y) @ self._X / (self._spreads + penalty)
        raw = self._raw(self._fitted[0], self._fitted[1:], X)
        return probabilities(raw) if self._n_classes else raw

    def _raw(self, intercepts: Floats, slopes: Floats, X: Any) -> Floats:
        slopes = slopes if self._basis is None else self._basis @ slopes
        return np.asarray(X @ slopes + (intercepts - self._means @ slopes))

    def _minimise(self, penalty: float) -> None:
        """L-BFGS, on coefficients scaled so that the loss curves about equally along each."""
        weights, total = self._weights[:, None], self._weights.sum()
        spreads = np.append(total, self._spreads) * self._curvature
        spreads[1:] += penalty
        scales = np.sqrt(total / spreads)[:, None]

        def objective(scaled: Floats) -> tuple[float, Floats]:
            fitted = scaled.reshape(self._fitted.shape) * scales
            slopes = fitted[1:]
            losses, errors = self._losses(self._X @ slopes + (fitted[0] - self._shift @ slopes))
            errors *= weights
            sums = errors.sum(axis=0)
            gradient = self._X.T @ errors - np.outer(self._shift, sums) + penalty * slopes
            value = self._weights @ losses + penalty * np.square(slopes).sum() / 2
            return value / total, (np.vstack([sums, gradient]) * scales).ravel() / total

        with one_thread(blas_pools()):
            found = optimize.minimize(
                objective, (self._fitted / scales).ravel(), jac=True, method="L-BFGS-B",
                options={"maxiter": _MOST_ITERATIONS, "gtol": 1e-4, "ftol": 1e-7},
            )  # fmt: skip
        self._fitted = found.x.reshape(self._fitted.shape) * scales

    def _losses(self, raw: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its derivative by each output."""
        if not self._n_classes:
            errors = raw - self._y[:, None]
            return np.square(errors[:, 0]) / 2, errors
        errors, own = probabilities(raw), (np.arange(len(raw)), self._y)
        losses = -np.log(errors[own] + np.finfo(float).tiny)
        errors[own] -= 1
        return losses, errors[:, 1:] if self._n_classes == 2 else errors


class DiscriminantPath(LinearPath):
    """Linear discriminant analysis, with the penalty added to the scatter within the classes.

    It needs no iterations, so it stays quick with hundreds of classes.
    """

    def predict(self, penalty: float, X: Any) -> Floats:
        if self._basis is None:
            return super().predict(penalty, X)
        weights, count = self._weights, self._n_classes
        members = sparse.csr_array(
            (weights, (self._y, np.arange(len(weights)))), (count, len(weights))
        )
        totals = members.sum(axis=1) + _ROUNDING
        centres = members @ self._X / totals[:, None]
        scatter = np.diag(self._spreads * (1 + 1e-9) + penalty) - (centres.T * totals) @ centres
        slopes = np.linalg.solve(scatter / weights.sum(), centres.T)
        intercepts = np.log(totals) - np.einsum("ij,ji->i", centres, slopes) / 2
        return probabilities(self._raw(intercepts, slopes, X))


def probabilities(raw: Floats) -> Floats:
    """Rows by classes, from a logit for each class or from one column of log odds."""
    if raw.shape[1] == 1:
        odds = np.exp(raw.clip(-700, 700))
        return np.asarray(np.hstack([np.ones_like(odds), odds]) / (1 + odds))
    shares = np.exp(raw - raw.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares)

"""A lasso or elastic-net penalty on any loss, whose strength cross-validation chooses.

scikit-learn's `LogisticRegressionCV` needs its slow stochastic solver for these penalties. Here
each Newton step is a weighted least-squares problem for its coordinate descent, as in glmnet.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import enet_path
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tamiz.data.rows import Fold
from tamiz.data.targets.losses import Loss, usual_loss
from tamiz.utils.arrays import Floats, Ints

_LEAST_CURVATURE = 1e-5
_MOST_NEWTON_STEPS, _MOST_SWEEPS = 100, 100_000
_SMALLEST_SHARE = 1e-3
# The path ends once so many weaker penalties in a row have done no better on the held-out rows.
_PATIENCE = 4


class ElasticNetPath:
    """A model whose penalty is chosen along a cross-validated path."""

    def __init__(
        self, l1_ratio: float = 1.0, n_alphas: int = 25, cv: Any = 5, tol: float = 1e-3
    ) -> None:
        self.l1_ratio = l1_ratio
        self.n_alphas = n_alphas
        self.cv = cv
        self.tol = tol

    def _fit_path(self, X: Floats, loss: Loss, folds: Iterable[Fold]) -> "_Solution":
        """Set `alpha_`, and return the solution there.

        A fold's loss is what its held-out rows add to that of its training rows. That has a meaning
        for a partial likelihood too (Verweij and van Houwelingen 1993).
        """
        if not 0 < self.l1_ratio <= 1:
            raise ValueError(f"`l1_ratio` must be above 0 and at most 1, not {self.l1_ratio!r}.")
        whole = _Solution(self, X, loss)
        alphas = whole.largest_alpha() * np.geomspace(1, _SMALLEST_SHARE, self.n_alphas)
        in_folds = [
            (_Solution(self, X[train], loss.take(train)), np.concatenate([train, test]))
            for train, test in folds
        ]
        losses: list[float] = []
        for alpha in alphas:
            losses.append(0.0)
            for solution, rows in in_folds:
                solution.solve(alpha)
                losses[-1] += _total(loss.take(rows), solution.raw_of(X)[:, rows])
                losses[-1] -= _total(solution.loss, solution.raw)
            if len(losses) - np.argmin(losses) > _PATIENCE:
                break
        chosen = int(np.argmin(losses))
        for alpha in alphas[1 : chosen + 1]:
            whole.solve(alpha)
        self.alpha_ = float(alphas[chosen])
        return whole


class LogisticElasticNetCV(ElasticNetPath, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Penalised logistic regression, multinomial for more than two classes.

    It minimises the mean log loss plus ``alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)``, for
    the `alpha` with the least held-out log loss. Standardise the columns first.

    Parameters
    ----------
    l1_ratio : float, default=1.0
        Above 0, and at most 1, which is the lasso.
    n_alphas : int, default=25
        The penalties to try, from the least that keeps no column down to a thousandth of that.
    cv : int, splitter or iterable, default=5
        A count gives stratified folds.
    tol : float, default=1e-3
        Newton's method stops when a step moves the logits by less, as a weighted mean square root.

    Attributes
    ----------
    alpha_ : float
    coef_, intercept_, classes_ : ndarray
        As in `sklearn.linear_model.LogisticRegression`.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via
    coordinate descent. Journal of Statistical Software 33(1).
    """

    fit_intercept = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        loss = usual_loss(codes, weights, len(self.classes_))
        solution = self._fit_path(X, loss, self._folds(X, codes))
        self.coef_, self.intercept_ = solution.coefficients, solution.intercepts
        return self

    def decision_function(self, X: Any) -> Any:
        check_is_fitted(self)
        logits = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return logits[:, 0] if len(self.coef_) == 1 else logits

    def predict_proba(self, X: Any) -> Any:
        logits = self.decision_function(X)
        return softmax(
            np.column_stack([0 * logits, logits]) if logits.ndim == 1 else logits, axis=1
        )

    def predict(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def _folds(self, X: Floats, codes: Ints) -> Any:
        if isinstance(self.cv, int):  # no more folds than the rarest class can fill
            return StratifiedKFold(np.clip(np.bincount(codes).min(), 2, self.cv)).split(X, codes)
        return check_cv(self.cv, codes, classifier=True).split(X, codes)


def _total(loss: Loss, raw: Floats) -> float:
    return float(loss.by_row(raw) @ loss.weights)


class _Solution:
    """On one set of rows. It moves from each penalty to the next, and `raw` are its predictions."""

    def __init__(self, model: ElasticNetPath, X: Floats, loss: Loss) -> None:
        self.X, self.loss, self.l1_ratio, self.tol = X, loss, model.l1_ratio, model.tol
        self.intercepts = loss.constant()
        self.coefficients: Floats = np.zeros((len(self.intercepts), X.shape[1]))
        self.raw, self._total = self.raw_of(X), loss.weights.sum()

    def raw_of(self, X: Floats) -> Floats:
        return np.asarray(self.coefficients @ X.T + self.intercepts[:, None])

    def largest_alpha(self) -> float:
        slopes = self.loss.derivatives(self.raw)[0] @ self.X / self._total
        return max(float(np.abs(slopes).max()) / self.l1_ratio, 1e-12)

    def solve(self, alpha: float) -> None:
        for _ in range(_MOST_NEWTON_STEPS):
            moves = [self._step(output, alpha) for output in range(len(self.raw))]
            if max(moves) < self.tol:
                break

    def _step(self, output: int, alpha: float) -> float:
        """Newton's step for one output. Returns how far its predictions moved."""
        gradients, hessians = (part[output] for part in self.loss.derivatives(self.raw))
        floors = np.maximum(_LEAST_CURVATURE * self.loss.weights, np.finfo(float).tiny)
        hessians, coefficients = np.maximum(hessians, floors), self.coefficients[output]
        working, weights = self.raw[output] - gradients / hessians, hessians / self._total
        # A zero weight whose gradient is within the penalty stays zero in this step.
        slopes = np.abs(gradients @ self.X) / self._total
        used = np.flatnonzero((coefficients != 0) | (slopes > alpha * self.l1_ratio))
        inputs = self.X[:, used]
        centres, centre = weights @ inputs / weights.sum(), weights @ working / weights.sum()
        if len(used):
            roots = np.sqrt(len(weights) * weights)
            coefficients[used] = enet_path(
                np.asfortranarray((inputs - centres) * roots[:, None]),
                (working - centre) * roots,
                l1_ratio=self.l1_ratio,
                alphas=[alpha],
                coef_init=coefficients[used],
                precompute=False,
                check_input=False,
                tol=self.tol / 10,
                max_iter=_MOST_SWEEPS,
            )[1][:, 0]
        self.intercepts[output] = centre - centres @ coefficients[used]
        moved = inputs @ coefficients[used] + self.intercepts[output] - self.raw[output]
        self.raw[output] += moved
        return float(np.sqrt(weights @ moved**2))

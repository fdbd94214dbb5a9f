"""Logistic regression with a lasso or elastic-net penalty whose strength cross-validation chooses.

scikit-learn's `LogisticRegressionCV` needs its slow stochastic solver for these penalties. Here
each Newton step is a weighted least-squares problem for its coordinate descent, as in glmnet.
"""

from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import enet_path
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tamiz.utils.arrays import Floats, Ints

_LEAST_CURVATURE = 1e-5
_MOST_NEWTON_STEPS, _MOST_SWEEPS = 100, 100_000
SMALLEST_SHARE = 1e-3
# The path ends once so many weaker penalties in a row have done no better on the held-out rows.
PATIENCE = 4


class ElasticNetSettings:
    """The parameters of a model whose penalty is chosen along a cross-validated path."""

    def __init__(
        self, l1_ratio: float = 1.0, n_alphas: int = 25, cv: Any = 5, tol: float = 1e-3
    ) -> None:
        self.l1_ratio = l1_ratio
        self.n_alphas = n_alphas
        self.cv = cv
        self.tol = tol

    def _check_l1_ratio(self) -> None:
        if not 0 < self.l1_ratio <= 1:
            raise ValueError(f"`l1_ratio` must be above 0 and at most 1, not {self.l1_ratio!r}.")


class LogisticElasticNetCV(ElasticNetSettings, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
        self._check_l1_ratio()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        whole = _Path(self, X, codes, weights)
        alphas = whole.largest_alpha() * np.geomspace(1, SMALLEST_SHARE, self.n_alphas)
        folds = [
            (_Path(self, X[train], codes[train], weights[train]), X[test], test)
            for train, test in self._folds(X, codes)
        ]
        losses: list[float] = []
        for alpha in alphas:
            loss = 0.0
            for path, held, test in folds:
                path.solve(alpha)
                loss -= weights[test] @ path.log_shares(held)[np.arange(len(test)), codes[test]]
            losses.append(loss)
            if len(losses) - np.argmin(losses) > PATIENCE:
                break
        chosen = int(np.argmin(losses))
        for alpha in alphas[1 : chosen + 1]:
            whole.solve(alpha)
        self.alpha_ = float(alphas[chosen])
        self.coef_, self.intercept_ = whole.coefficients, whole.intercepts
        return self

    def decision_function(self, X: Any) -> Any:
        check_is_fitted(self)
        logits = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return logits[:, 0] if len(self.coef_) == 1 else logits

    def predict_proba(self, X: Any) -> Any:
        logits = self.decision_function(X)
        return np.exp(_log_shares(logits.reshape(len(logits), -1)))

    def predict(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def _folds(self, X: Floats, codes: Ints) -> Any:
        if isinstance(self.cv, int):  # no more folds than the rarest class can fill
            return StratifiedKFold(np.clip(np.bincount(codes).min(), 2, self.cv)).split(X, codes)
        return check_cv(self.cv, codes, classifier=True).split(X, codes)


class _Path:
    """One set of rows' solution, which moves from each penalty to the next."""

    def __init__(
        self, model: LogisticElasticNetCV, X: Floats, codes: Ints, weights: Floats
    ) -> None:
        n_classes = len(model.classes_)
        self.X, self.shares = X, weights / weights.sum()
        self.l1_ratio, self.tol = model.l1_ratio, model.tol
        self.first = 1 if n_classes == 2 else 0
        indicators = codes[:, None] == np.arange(n_classes)
        self.targets = indicators[:, self.first :].astype(np.float64)
        priors = np.log(np.maximum(self.shares @ indicators, _LEAST_CURVATURE))
        self.intercepts: Floats = priors[self.first :] - self.first * priors[0]
        self.coefficients: Floats = np.zeros((n_classes - self.first, X.shape[1]))

    def largest_alpha(self) -> float:
        residuals = (self.targets - self.shares @ self.targets) * self.shares[:, None]
        return max(float(np.abs(residuals.T @ self.X).max()) / self.l1_ratio, 1e-12)

    def log_shares(self, X: Floats) -> Floats:
        return _log_shares(X @ self.coefficients.T + self.intercepts)

    def solve(self, alpha: float) -> None:
        logits = self.X @ self.coefficients.T + self.intercepts
        for _ in range(_MOST_NEWTON_STEPS):
            moves = [self._step(k, logits, alpha) for k in range(len(self.coefficients))]
            if max(moves) < self.tol:
                break

    def _step(self, k: int, logits: Floats, alpha: float) -> float:
        """Newton's step for one class. It updates `logits`, and says how far they moved."""
        chances = np.exp(_log_shares(logits)[:, self.first + k])
        curvatures = np.maximum(chances * (1 - chances), _LEAST_CURVATURE)
        self.intercepts[k], moved = newton_step(
            self.X, self.shares, logits[:, k], self.targets[:, k] - chances, curvatures,
            self.coefficients[k], alpha, self.l1_ratio, self.tol,
        )  # fmt: skip
        logits[:, k] += moved
        return float(np.sqrt((self.shares * curvatures) @ moved**2))


def newton_step(
    X: Floats,
    shares: Floats,
    raw: Floats,
    residuals: Floats,
    curvatures: Floats,
    coefficients: Floats,
    alpha: float,
    l1_ratio: float,
    tol: float,
) -> tuple[float, Floats]:
    """Move the `coefficients` to the penalised minimum of a loss's quadratic approximation at the
    `raw` predictions. Returns the intercept, and by how much those move."""
    working, weights = raw + residuals / curvatures, shares * curvatures
    # A zero weight whose gradient is within the penalty stays zero in this step.
    slopes = np.abs((shares * residuals) @ X)
    used = np.flatnonzero((coefficients != 0) | (slopes > alpha * l1_ratio))
    inputs = X[:, used]
    centres, centre = weights @ inputs / weights.sum(), weights @ working / weights.sum()
    if len(used):
        roots = np.sqrt(len(weights) * weights)
        coefficients[used] = enet_path(
            np.asfortranarray((inputs - centres) * roots[:, None]),
            (working - centre) * roots,
            l1_ratio=l1_ratio,
            alphas=[alpha],
            coef_init=coefficients[used],
            precompute=False,
            check_input=False,
            tol=tol / 10,
            max_iter=_MOST_SWEEPS,
        )[1][:, 0]
    intercept = float(centre - centres @ coefficients[used])
    return intercept, inputs @ coefficients[used] + intercept - raw


def _log_shares(logits: Floats) -> Floats:
    """Each class's log probability. A single column of logits is for the second of two classes."""
    if logits.shape[1] == 1:
        return np.asarray(-np.logaddexp(0, logits * [1, -1]))
    return np.asarray(log_softmax(logits, axis=1))

"""Penalised Cox regression, as estimators that take the structured `y` of scikit-survival."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from tamiz.data.risk_sets import CoxLoss
from tamiz.models.lasso import PATIENCE, SMALLEST_SHARE, ElasticNetSettings, newton_step
from tamiz.models.learners.penalised import PenalisedModel
from tamiz.utils.arrays import Array, Floats

_MOST_NEWTON_STEPS, _LEAST_CURVATURE = 100, 1e-5


class CoxModel(BaseEstimator):  # type: ignore[misc]
    """`predict` gives the log of each row's hazard ratio. Standardise the columns first."""

    coef_: Floats

    def _checked(self, X: Any, y: Array, sample_weight: Any) -> tuple[Floats, CoxLoss]:
        X = validate_data(self, X, dtype=np.float64)
        if len(getattr(getattr(y, "dtype", None), "names", None) or ()) != 2:
            raise ValueError("y must be a structured array of the event and the time.")
        events, times = (y[name] for name in y.dtype.names or ())
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        return X, CoxLoss(times.astype(np.float64), weights, events.astype(bool))

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_)


class CoxRidge(CoxModel):
    """With an L2 penalty, whose strength an approximate leave-one-out loss chooses."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, loss = self._checked(X, y, sample_weight)
        model = PenalisedModel(np.ascontiguousarray(X.T), loss)
        model.tune()
        self.coef_ = model.slopes[0]
        return self


class CoxElasticNetCV(ElasticNetSettings, CoxModel):
    """With a lasso or elastic-net penalty, whose strength cross-validation chooses.

    The parameters are those of `LogisticElasticNetCV`. The folds' loss is Verweij's and van
    Houwelingen's: what the held-out rows add to the partial likelihood of the others.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_l1_ratio()
        X, loss = self._checked(X, y, sample_weight)
        total = loss.weights.sum()
        slopes = loss.derivatives(np.zeros((1, len(X))))[0][0] @ X / total
        largest = max(float(np.abs(slopes).max()) / self.l1_ratio, 1e-12)
        alphas = largest * np.geomspace(1, SMALLEST_SHARE, self.n_alphas)
        paths = [(X[rows], loss.take(rows), np.zeros(X.shape[1])) for rows in self._trains(X, loss)]
        losses: list[float] = []
        for alpha in alphas:
            losses.append(0.0)
            for inputs, part, coefficients in paths:
                self._solve(inputs, part, coefficients, alpha)
                losses[-1] += loss.mean((X @ coefficients)[None]) * total
                losses[-1] -= part.mean((inputs @ coefficients)[None]) * part.weights.sum()
            if len(losses) - np.argmin(losses) > PATIENCE:
                break
        chosen, self.coef_ = int(np.argmin(losses)), np.zeros(X.shape[1])
        for alpha in alphas[1 : chosen + 1]:
            self._solve(X, loss, self.coef_, alpha)
        self.alpha_ = float(alphas[chosen])
        return self

    def _trains(self, X: Floats, loss: CoxLoss) -> list[Array]:
        cv, strata = self.cv, loss.events
        if isinstance(cv, int):
            strata = strata * (np.bincount(strata, minlength=2).min() >= cv)
            cv = StratifiedKFold(min(cv, len(X)), shuffle=True, random_state=0)
        return [train for train, _ in check_cv(cv).split(X, strata)]

    def _solve(self, X: Floats, loss: CoxLoss, coefficients: Floats, alpha: float) -> None:
        """From the `coefficients`, and into them."""
        shares = loss.weights / loss.weights.sum()
        for _ in range(_MOST_NEWTON_STEPS):
            raw = X @ coefficients
            expected = loss.expected_events(raw[None])
            curvatures = np.maximum(expected, _LEAST_CURVATURE)
            _, moved = newton_step(
                X, shares, raw, loss.events - expected, curvatures, coefficients,
                alpha, self.l1_ratio, self.tol,
            )  # fmt: skip
            if np.sqrt((shares * curvatures) @ moved**2) < self.tol:
                break

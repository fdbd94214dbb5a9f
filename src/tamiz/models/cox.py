"""Penalised Cox regression, as estimators that take the structured `y` of scikit-survival."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.models.lasso import ElasticNetPath
from tamiz.models.learners.penalised import PenalisedModel
from tamiz.utils.arrays import Array, Floats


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


class CoxElasticNetCV(ElasticNetPath, CoxModel):
    """With a lasso or elastic-net penalty. The parameters are those of `LogisticElasticNetCV`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, loss = self._checked(X, y, sample_weight)
        cv, strata = self.cv, loss.events
        if isinstance(cv, int):
            strata = strata * (np.bincount(strata, minlength=2).min() >= cv)
            cv = StratifiedKFold(min(cv, len(X)), shuffle=True, random_state=0)
        self.coef_ = self._fit_path(X, loss, check_cv(cv).split(X, strata)).coefficients[0]
        return self

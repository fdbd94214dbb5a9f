"""`LinearRegression` and `Ridge`."""

from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import Fold, Trained, require
from tamiz.criteria.wrappers.linear.equations import Equations
from tamiz.criteria.wrappers.linear.factoring import Factor
from tamiz.criteria.wrappers.linear.parameters import number
from tamiz.criteria.wrappers.linear.predicting import predict_linear
from tamiz.criteria.wrappers.linear.scatter import Scatter, centre_all, from_mean
from tamiz.criteria.wrappers.linear.stepping import Step, SteppingModel
from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats

# `LinearRegression` drops singular values below this share of the largest; before scikit-learn 1.9,
# only far smaller ones.
_TOL = 1e-6
_MOST_INFLATION = 1e9


class LeastSquares(SteppingModel):
    """Among collinear columns, the solution of least norm."""

    output = "value"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, fit_intercept=(True, False), positive=(False,), tol=(_TOL,))
        self.has_intercept = bool(estimator.fit_intercept)

    def train(self, fold: Fold) -> Trained:
        return _Regression(fold, self.has_intercept, None)


class Ridge(SteppingModel):
    output = "value"

    def __init__(self, estimator: Any, table: Table) -> None:
        solvers = ("auto", "cholesky", "svd")
        require(estimator, fit_intercept=(True, False), positive=(False,), solver=solvers)
        self.has_intercept = bool(estimator.fit_intercept)
        self.alpha = number(estimator, "alpha")

    def train(self, fold: Fold) -> Trained:
        return _Regression(fold, self.has_intercept, self.alpha)


class _Regression(Equations):
    def __init__(self, fold: Fold, has_intercept: bool, alpha: float | None) -> None:
        super().__init__(fold)
        self._is_ridge = alpha is not None
        train, y, self._test, self._intercept = fold.train, fold.y, fold.test, 0.0
        if has_intercept:
            train, means = centre_all(fold.train, fold.weights)
            (y,), (mean,) = centre_all(fold.y[None], fold.weights)
            self._test, self._intercept = from_mean(fold, means), fold.y[0] + mean
        self.targets = (train @ (y * fold.weights))[None]
        if (fold.weights != 1).any():
            train = train * np.sqrt(fold.weights)
        self.scatter = Scatter(train, fold, alpha or 0.0)

    def predict(self, base: Factor, step: Step, out: Floats) -> Bools:
        solved = self.solutions(base, step)
        # The mean comes last, so that a large one rounds the prediction only once.
        predict_linear(solved.shared, solved.own, np.zeros((len(out), 1)), step, self._test, out)
        out += self._intercept
        sound = solved.inflations < _MOST_INFLATION
        if self._is_ridge:
            sound &= solved.ranks == self.sizes(step)
        else:
            # The two traces bound the ratio of the extreme eigenvalues.
            ratios = solved.traces * step.totals(self.scatter.diagonal)
            sound &= (solved.ranks > 0) & (ratios * _TOL**2 < 1)
        return ~sound

"""`LinearRegression`, `Ridge` and `RidgeClassifier`."""

from functools import cache
from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.models.incremental.base import EncodedFold, Output, Trained, require
from tamiz.models.incremental.linalg import Factor, Scatter, Solutions, centre_all, from_mean
from tamiz.models.incremental.linear import (
    Equations,
    Step,
    SteppingModel,
    level_ties,
    number,
    predict_linear,
)
from tamiz.utils.arrays import Bools, Floats, Ints

_TOL = 1e-6
_MOST_INFLATION, _MOST_RATIO = 1e9, 1e12


class LeastSquares(SteppingModel):
    output = "value"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, fit_intercept=(True, False), positive=(False,), tol=(_TOL,))
        self.has_intercept = bool(estimator.fit_intercept)
        self.applies_tol = _applies_tol()

    def train(self, fold: EncodedFold) -> Trained:
        return _LeastNorm(fold, self)


@cache
def _applies_tol() -> bool:
    """Versions differ: are singular values dropped below `tol`, or only those of rounding?"""
    from sklearn.linear_model import LinearRegression

    model = LinearRegression(fit_intercept=False).fit(np.diag([1, _TOL / 2]), [0, 1])
    return bool(model.rank_ == 1)


class Ridge(SteppingModel):
    output: Output = "value"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, solver=("auto", "cholesky", "svd"), class_weight=(None,))
        require(estimator, fit_intercept=(True, False), positive=(False,))
        self.has_intercept = bool(estimator.fit_intercept)
        self.alpha = number(estimator, "alpha")

    def train(self, fold: EncodedFold) -> Trained:
        return _Regression(fold, fold.y[None], self.has_intercept, self.alpha)


class RidgeClassifier(Ridge):
    """A ridge regression for each class but the first, of its indicator less the first's."""

    output = "decision"

    def train(self, fold: EncodedFold) -> Trained:
        indicators = np.eye(fold.n_outputs).take(fold.y, axis=1)
        return _Regression(fold, indicators[1:] - indicators[0], self.has_intercept, self.alpha)


class _Regression(Equations):
    """Of each row of `responses` on the columns."""

    def __init__(
        self, fold: EncodedFold, responses: Floats, has_intercept: bool, alpha: float
    ) -> None:
        super().__init__(fold)
        train, self.test, self._intercepts = fold.train, fold.test, np.zeros((len(responses), 1))
        if has_intercept:
            train, means = centre_all(fold.train, fold.weights)
            self.test = from_mean(fold, means)
            firsts, (responses, means) = responses[:, :1], centre_all(responses, fold.weights)
            self._intercepts = firsts + means[:, None]
        self.targets = (responses * fold.weights) @ train.T
        if (fold.weights != 1).any():
            train = train * np.sqrt(fold.weights)
        self.scatter = Scatter(train, fold, alpha)

    def predict(self, base: Factor, step: Step, out: Floats) -> Bools:
        solved, n_responses = self.solutions(base, step), len(self.targets)
        zeros = np.zeros((len(out), n_responses))
        predict_linear(solved.shared, solved.added, zeros, step, self.test, out)
        # The intercept comes last, so that a large one rounds the prediction only once.
        out[:, -n_responses:] += self._intercepts
        sound = (solved.inflations < _MOST_INFLATION) & self.same_rank(base, step, solved)
        if self.fold.n_outputs > 1:
            level_ties(out)
        return ~sound

    def same_rank(self, base: Factor, step: Step, solved: Solutions) -> Bools:
        """The candidates for which scikit-learn is sure to find the rank that the kernel found."""
        sizes = self.sizes(step)
        full: Bools = solved.ranks == sizes
        if sizes.max() > len(self.fold.y):
            # With more columns than rows it solves in the rows' products, where scales matter.
            ratios = solved.traces * step.totals(self.scatter.diagonal)
            full &= (sizes <= len(self.fold.y)) | (ratios < _MOST_RATIO)
        return full


class _LeastNorm(_Regression):
    """Least squares, with the shortest solution where columns are collinear."""

    def __init__(self, fold: EncodedFold, model: LeastSquares) -> None:
        super().__init__(fold, fold.y[None], model.has_intercept, 0.0)
        self._applies_tol = model.applies_tol

    def same_rank(self, base: Factor, step: Step, solved: Solutions) -> Bools:
        # The two traces bound the ratio of the extreme eigenvalues.
        ratios = solved.traces * step.totals(self.scatter.diagonal)
        same: Bools = (solved.ranks > 0) & (ratios * _TOL**2 < 1)
        if not self._applies_tol:
            # The scatter cannot tell collinear from nearly so, but the rows can.
            nullities = self.sizes(step) - solved.ranks
            if not self._is_exact(base, step.subset):
                same &= nullities == 0
            newly_collinear = same & (nullities > len(step.subset) - len(base.root))
            for candidate in np.flatnonzero(newly_collinear).tolist():
                columns = np.append(step.subset, step.moved[step.part(candidate)])
                same[candidate] = self._is_exact(self.solve(columns), columns)
        return same

    def _is_exact(self, base: Factor | None, columns: Ints) -> bool:
        """Whether the columns' collinearities hold on the training rows, but for rounding."""
        if base is None or len(base.null) == 0:
            return base is not None
        rows = self.scatter.deviations[columns]
        rounding = max(rows.shape) * np.finfo(np.float64).eps
        return bool(np.linalg.norm(base.null @ rows) <= rounding * np.linalg.norm(rows))

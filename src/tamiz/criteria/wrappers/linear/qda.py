"""`QuadraticDiscriminantAnalysis` with its default solver."""

from functools import cache
from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import Declining, EncodedFold, Trained, require
from tamiz.criteria.wrappers.linear.factoring import factor
from tamiz.criteria.wrappers.linear.gaussian import Gaussian
from tamiz.criteria.wrappers.linear.parameters import fold_priors, given_priors, number
from tamiz.criteria.wrappers.linear.predicting import level_ties
from tamiz.criteria.wrappers.linear.scatter import Scatter, centre, from_mean
from tamiz.criteria.wrappers.linear.stepping import Step, Stepping, SteppingModel
from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats, Ints

_MOST_INFLATION = 1e8


class QuadraticDiscriminant(SteppingModel):
    output = "decision"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, solver=("svd",), shrinkage=(None,), covariance_estimator=(None,))
        self.priors = given_priors(estimator, table)
        self.ridge = number(estimator, "reg_param", high=1)
        self.tol = number(estimator, "tol")
        self.lost_rows = _lost_rows()

    def train(self, fold: EncodedFold) -> Trained:
        priors = fold_priors(self.priors, fold)
        if priors is None or np.bincount(fold.y).min() < 2:
            return Declining()
        return _Gaussians(fold, priors, self)


@cache
def _lost_rows() -> int:
    """Versions differ: is a class's scatter divided by its rows, or by one less?"""
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    variance = (
        QuadraticDiscriminantAnalysis().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).scalings_[0][0]
    )
    return round(2 - 2 / float(variance))


class _Gaussians(Stepping[list[Gaussian]]):
    def __init__(self, fold: EncodedFold, priors: Floats, model: QuadraticDiscriminant) -> None:
        super().__init__(fold)
        rows, bounds = fold.by_class()
        self._fewest_rows = int(np.diff(bounds).min())
        self._log_priors = np.log(priors)
        # scikit-learn objects to an eigenvalue up to `tol`. None is below the ridge.
        self._tol = model.tol if model.ridge <= model.tol else 0.0
        self._scatters, self._means = [], []
        for members in np.split(rows, bounds[1:-1]):
            count = len(members)
            deviations, means = centre(fold.train, members, np.array([0, count]), np.ones(count))
            deviations *= np.sqrt((1 - model.ridge) / (count - model.lost_rows))
            self._scatters.append(Scatter(deviations, fold, model.ridge))
            self._means.append(means[0])

    def seconds(self, subset: Ints) -> float:
        size, n_test = self.size(subset), int(self.fold.test.shape[1])
        products = len(self.fold.y) / 4 + (size + n_test) * self.fold.n_outputs
        return 1e-6 + 2e-10 * (size + 10) * products * self.mean_width

    def solve(self, subset: Ints) -> list[Gaussian] | None:
        gaussians = []
        for scatter, means in zip(self._scatters, self._means, strict=True):
            base = factor(scatter, subset, self._fewest_rows)
            if base is None or len(base.root) < len(subset):
                return None
            gaussians.append(Gaussian(base, from_mean(self.fold, means, subset)))
        return gaussians

    def predict(self, base: list[Gaussian], step: Step, out: Floats) -> Bools:
        sound = self.sizes(step) <= self._fewest_rows
        for k, gaussian in enumerate(base):
            scatter = self._scatters[k]
            if step.adding:
                test = from_mean(self.fold, self._means[k], step.moved)
                deviances, traces, inflations = gaussian.add(step, scatter, test)
            else:
                deviances, traces, inflations = gaussian.remove(step)
            out[:, k] = self._log_priors[k] - deviances / 2
            sound &= (traces * self._tol < 1) & (inflations < _MOST_INFLATION)
        level_ties(out)
        return ~sound

"""`LinearDiscriminantAnalysis` with its default solver.

That solver scales each column to unit variance within the classes and takes the pseudo-inverse
there. It drops singular values below `tol`: those of the scaled rows, and then, relative to the
largest, those of the whitened class means. Exact zeros are reproduced, and the rest declined.
"""

from functools import cache
from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import Declining, EncodedFold, Trained, require
from tamiz.criteria.wrappers.linear.equations import Equations
from tamiz.criteria.wrappers.linear.factoring import Factor
from tamiz.criteria.wrappers.linear.parameters import fold_priors, given_priors
from tamiz.criteria.wrappers.linear.predicting import level_ties, predict_linear
from tamiz.criteria.wrappers.linear.scatter import Scatter, centre, from_mean
from tamiz.criteria.wrappers.linear.stepping import Step, SteppingModel
from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.kernels import kernel

_TOL = 1e-4
_LEAST_SQUARED_DISTANCE = 1e-20
_ROUNDING = 1e-14


class LinearDiscriminant(SteppingModel):
    output = "decision"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, solver=("svd",), shrinkage=(None,), covariance_estimator=(None,))
        require(estimator, tol=(_TOL,), n_components=(None, 1))
        self.priors = given_priors(estimator, table)
        self.lost_per_class = _lost_per_class()

    def train(self, fold: EncodedFold) -> Trained:
        priors = fold_priors(self.priors, fold)
        if priors is None or len(fold.y) == fold.n_outputs:
            return Declining()
        return _Discriminant(fold, priors, len(fold.y) - self.lost_per_class * fold.n_outputs)


@cache
def _lost_per_class() -> int:
    """Versions differ: is the pooled scatter divided by the rows, or by those less the classes?"""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    # The scatter and the distance between the means are both 4, so the slope is the divisor.
    divisor = LinearDiscriminantAnalysis().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).coef_[0, 0]
    return round(float(4 - divisor) / 2)


class _Discriminant(Equations):
    """The log odds of class k against class 0 are ``w'(x - m0) - w'b / 2 + log(pk / p0)``.

    Here ``b = mk - m0``, and ``w`` is the pseudo-inverse of the pooled covariance times ``b``.
    """

    # Far below the square of `tol`, but enough for a derived column printed with six digits.
    of_terms = 1e-9

    def __init__(self, fold: EncodedFold, priors: Floats, divisor: int) -> None:
        super().__init__(fold)
        deviations, means = centre(fold.train, *fold.by_class(), np.ones(len(fold.y)))
        lengths = np.sqrt(np.vecdot(deviations, deviations))
        # scikit-learn ignores a column without variance if its own class means come out exact, and
        # else scales their rounding errors up to unit variance.
        is_exact = (means % 1 == 0).all(axis=0) & (fold.train[:, 0] % 1 == 0)
        self._is_noise = ((lengths == 0) & ~is_exact).astype(np.int64)
        lengths[lengths == 0] = 1.0
        deviations *= (1 / lengths)[:, None]
        self.scatter = Scatter(deviations, fold)
        scales = np.sqrt(divisor) / lengths
        self.targets = (means[1:] - means[0]) * scales
        self.test = from_mean(fold, means[0])
        self.test *= scales[:, None]
        self._prior_odds = np.log(priors[1:] / priors[0])
        # This takes the vectors b to the class means about their centre, weighted by the priors.
        self._centring = np.sqrt(priors)[:, None] * (np.eye(len(priors)) - priors)[:, 1:]

    def predict(self, base: Factor, step: Step, out: Floats) -> Bools:
        solved = self.solutions(base, step)
        intercepts = self._prior_odds - solved.explained.diagonal(axis1=1, axis2=2) / 2
        predict_linear(solved.shared, solved.own, intercepts, step, self.test, out)
        sound: Bools = (solved.inflations * _TOL**2 < 1) & (step.totals(self._is_noise) == 0)
        sound &= _keeps_all(self._centring @ solved.explained @ self._centring.T, solved.ranks)
        level_ties(out)
        return ~sound


@kernel
def _keeps_all(between: Floats, ranks: Ints) -> Bools:
    """Whether each dimension that the class means span is clearly above `tol`.

    `between`, which is overwritten, holds each candidate's inner products of the whitened means.
    Its eigenvalues are judged by the pivots of a Cholesky factoring, with a margin.
    """
    n_classes = between.shape[1]
    kept = np.empty(len(ranks), np.bool_)
    for candidate in range(len(ranks)):
        products, trace = between[candidate], 0.0
        for k in range(n_classes):
            trace += products[k, k]
        kept[candidate] = ranks[candidate] > 0 and trace > _LEAST_SQUARED_DISTANCE
        for _ in range(min(ranks[candidate], n_classes - 1)):
            top = 0
            for k in range(n_classes):
                if products[k, k] > products[top, top]:
                    top = k
            pivot = products[top, top]
            if pivot <= trace * _ROUNDING:
                break
            kept[candidate] &= pivot > trace * n_classes * _TOL**2
            for k in range(n_classes):
                if k != top:
                    times = products[k, top] / pivot
                    for other in range(n_classes):
                        products[k, other] -= times * products[top, other]
            products[top, top] = 0.0
    return kept

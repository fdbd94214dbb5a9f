"""`LogisticRegression` with an L2 penalty, solved to the optimum that its solvers approach.

The subset is fitted by Newton's method. Each candidate starts from that solution and its inverse
Hessian, so that its first step is Newton's, and goes on by the cheaper steps of BFGS.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from tamiz.criteria.wrappers.fast import EncodedFold, Trained, Unsupported, require
from tamiz.criteria.wrappers.linear.newton import Loss, fit_additions, fit_removals, minimise
from tamiz.criteria.wrappers.linear.parameters import number
from tamiz.criteria.wrappers.linear.predicting import level_ties, predict_linear
from tamiz.criteria.wrappers.linear.scatter import centre_all, from_mean
from tamiz.criteria.wrappers.linear.stepping import SMALL_SIDE, Step, Stepping, SteppingModel
from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats, Ints

_MOST_HESSIANS, _MOST_STEPS = 30, 60
# All but liblinear, which penalises the intercept too.
_SOLVERS = (
    "auto", "lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga",
)  # fmt: skip


class Logistic(SteppingModel):
    output = "decision"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, solver=_SOLVERS, dual=("deprecated", False))
        require(estimator, penalty=("deprecated", "l2"), l1_ratio=(0, None))
        require(estimator, multi_class=("deprecated", "auto"), fit_intercept=(True,))
        require(estimator, class_weight=(None, "balanced"))
        # To stop sooner than by default is a way to regularise, which the optimum would ignore.
        number(estimator, "tol", high=1e-4)
        number(estimator, "max_iter", low=100)
        if getattr(estimator, "C", "deprecated") == "deprecated":  # from scikit-learn 1.10 on
            self.strength = number(estimator, "alpha", low=1e-300)
        else:
            require(estimator, alpha=(1.0,))
            self.strength = 1 / number(estimator, "C", low=1e-300)
        self.is_balanced = estimator.class_weight is not None
        if self.is_balanced and table.weights is not None:
            raise Unsupported("no kernel joins class_weight='balanced' with sample_weight")

    def train(self, fold: EncodedFold) -> Trained:
        weights = fold.weights
        if self.is_balanced:
            weights = len(fold.y) / fold.n_outputs / np.bincount(fold.y)[fold.y]
        return _LogOdds(fold, weights, self.strength)


class _Optimum(NamedTuple):
    """A fit. `design` starts with a row of ones, and `coefficients` has a row for each of its."""

    design: Floats
    coefficients: Floats
    chances: Floats
    inverse: Floats


class _LogOdds(Stepping[_Optimum]):
    """The coefficients give the log odds of each later class against the first."""

    def __init__(self, fold: EncodedFold, weights: Floats, strength: float) -> None:
        super().__init__(fold)
        self._train, means = centre_all(fold.train, weights)
        self._test = from_mean(fold, means)
        n_classes = fold.n_outputs
        # With more than two classes scikit-learn penalises a vector for each, and they sum to zero.
        penalty = np.eye(n_classes - 1) - (1 / n_classes if n_classes > 2 else 0)
        outcomes = (fold.y == np.arange(1, n_classes)[:, None]).astype(np.float64)
        self._loss = Loss(outcomes, weights, strength * penalty)
        totals = np.bincount(fold.y, weights)
        self._prior_odds = np.log(totals[1:] / totals[0])

    def seconds(self, subset: Ints) -> float:
        n_odds, size = len(self._prior_odds), self.size(subset)
        return 5e-6 + 4e-9 * n_odds * (size + 10) * (len(self.fold.y) + n_odds * size)

    def solve(self, subset: Ints) -> _Optimum | None:
        coefficients = np.zeros((len(subset) + 1, len(self._prior_odds)))
        coefficients[0] = self._prior_odds
        if coefficients.size > SMALL_SIDE:
            return None
        design = np.vstack([np.ones(len(self.fold.y)), self._train[subset]])
        chances = np.empty_like(self._loss.outcomes)
        # As many cheap steps between two Hessians as cost about the same as one.
        n_steps = 6 + coefficients.size // 8
        done = minimise(self._loss, design, coefficients, np.empty((0, 0)), chances, 0)
        for _ in range(_MOST_HESSIANS):
            inverse = self._inverse_hessian(design, chances)
            if inverse is None:
                break
            if done:
                return _Optimum(design, coefficients, chances, inverse)
            done = minimise(self._loss, design, coefficients, inverse, chances, n_steps)
        return None

    def predict(self, base: _Optimum, step: Step, out: Floats) -> Bools:
        fitted = np.repeat(base.coefficients[None], len(out), axis=0)
        own = np.zeros((len(step.moved) if step.adding else 0, len(self._prior_odds)))
        if step.adding:
            done = fit_additions(
                self._loss,
                base.design,
                base.chances,
                base.inverse,
                self._train,
                step.moved,
                step.bounds,
                fitted,
                own,
                _MOST_STEPS,
            )
        else:
            places = step.places + 1
            done = fit_removals(
                self._loss, base.design, base.inverse, places, step.bounds, fitted, _MOST_STEPS
            )
        for candidate in np.flatnonzero(~done).tolist():
            part = step.part(candidate)
            done[candidate] = self._refit(step, step.moved[part], fitted[candidate], own[part])
        shared = fitted[:, 1:].transpose(0, 2, 1).copy()
        predict_linear(shared, own.T.copy(), fitted[:, 0].copy(), step, self._test, out)
        level_ties(out)
        return ~done

    def _refit(self, step: Step, moved: Ints, shared: Floats, own: Floats) -> bool:
        """Fit afresh a candidate that changes the model too much for the subset's Hessian."""
        kept = np.flatnonzero(~np.isin(step.subset, moved))
        optimum = self.solve(np.concatenate([step.subset[kept], moved[: len(own)]]))
        if optimum is not None:
            shared[:] = 0.0
            shared[np.append(0, kept + 1)], own[:] = np.split(optimum.coefficients, [len(kept) + 1])
        return optimum is not None

    def _inverse_hessian(self, design: Floats, chances: Floats) -> Floats | None:
        size, n_odds = len(design), len(chances)
        hessian = np.empty((size, n_odds, size, n_odds))
        for k in range(n_odds):
            for other in range(k + 1):
                curvature = self._loss.weights * chances[k] * ((k == other) - chances[other])
                scaled = design * np.sqrt(np.abs(curvature))
                block = scaled @ scaled.T if k == other else -(scaled @ scaled.T)
                block.flat[size + 1 :: size + 1] += self._loss.penalty[k, other]
                hessian[:, k, :, other] = hessian[:, other, :, k] = block
        lower, failed = lapack.dpotrf(hessian.reshape(size * n_odds, -1).T, lower=1, overwrite_a=1)
        if failed:
            return None
        root, _ = lapack.dtrtri(lower, lower=1, overwrite_c=1)
        inverse: Floats = root.T @ root
        return inverse

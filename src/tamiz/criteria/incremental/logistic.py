"""`LogisticRegression` with an L2 penalty, updated a column at a time.

A `design` has one row per column, the first all ones. `coefficients` has a row for each of those
and an entry for each class but the first; the inverse Hessian is in the order of its entries.
`chances` are the probabilities of those classes on the training rows.

The subset is fitted by Newton's method. Each candidate starts from that solution and its inverse
Hessian, so that its first step is Newton's, and goes on by the cheaper steps of BFGS.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from tamiz.criteria.incremental.base import EncodedFold, Trained, Unsupported, require
from tamiz.criteria.incremental.linalg import SMALL_SIDE, centre_all, from_mean
from tamiz.criteria.incremental.linear import (
    Step,
    Stepping,
    SteppingModel,
    level_ties,
    number,
    predict_linear,
)
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.jit import kernel

_ANY_ORDER = {"reassoc", "contract"}

# Newton's decrement per unit of weight. It is about the squared error of the log odds, which must
# be too small to break a tie between scores.
_CONVERGED = 1e-24
_TAYLOR = np.array([1 / math.factorial(degree) for degree in range(16, -1, -1)])

_MOST_HESSIANS, _MOST_STEPS = 30, 60
# All but liblinear, which penalises the intercept too.
_SOLVERS = (
    "auto", "lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga",
)  # fmt: skip


class Loss(NamedTuple):
    """Weighted log loss of `outcomes`, plus ``c' penalty c / 2`` for each column's row ``c``."""

    outcomes: Floats
    weights: Floats
    penalty: Floats


@kernel
def fit_additions(
    loss: Loss,
    design: Floats,
    chances: Floats,
    inverse: Floats,
    train: Floats,
    moved: Ints,
    bounds: Ints,
    shared: Floats,
    own: Floats,
    n_steps: int,
) -> Bools:
    """Fit each candidate, from `shared` and into it and `own`. Returns which converged."""
    (size, n_rows), n_odds = design.shape, len(chances)
    widest = 0
    for candidate in range(len(shared)):
        widest = max(widest, bounds[candidate + 1] - bounds[candidate])
    wider, scratch = np.empty((size + widest, n_rows)), np.empty_like(chances)
    _copy(wider, design)
    done = np.empty(len(shared), np.bool_)
    for candidate in range(len(shared)):
        first, width = bounds[candidate], bounds[candidate + 1] - bounds[candidate]
        coefficients = np.zeros((size + width, n_odds))
        grown = np.zeros((coefficients.size, coefficients.size))
        _copy(coefficients, shared[candidate])
        _copy(grown, inverse)
        for i in range(width):
            _copy(wider[size + i :], train[moved[first + i] : moved[first + i] + 1])
            _border(loss, wider[: size + i + 1], chances, grown, scratch)
        columns = wider[: size + width]
        done[candidate] = minimise(loss, columns, coefficients, grown, scratch, n_steps)
        _copy(shared[candidate], coefficients[:size])
        _copy(own[first:], coefficients[size:])
    return done


@kernel
def fit_removals(
    loss: Loss,
    design: Floats,
    inverse: Floats,
    places: Ints,
    bounds: Ints,
    shared: Floats,
    n_steps: int,
) -> Bools:
    """Fit each candidate, from `shared` and into it. Returns which converged.

    A removed coefficient stays in place at zero, held by a row of zeros in the inverse Hessian.
    """
    n_odds = shared.shape[2]
    shrunk, scratch = np.empty_like(inverse), np.empty_like(loss.outcomes)
    done = np.empty(len(shared), np.bool_)
    for candidate in range(len(shared)):
        flat = shared[candidate].reshape(-1)
        _copy(shrunk, inverse)
        for place in places[bounds[candidate] : bounds[candidate + 1]]:
            for entry in range(place * n_odds, (place + 1) * n_odds):
                row = shrunk[entry].copy()
                _add(flat, -flat[entry] / row[entry], row)
                for i in range(len(row)):
                    _add(shrunk[i], -row[i] / row[entry], row)
                    shrunk[i, entry] = 0.0
                shrunk[entry, :] = flat[entry] = 0.0
        done[candidate] = minimise(loss, design, shared[candidate], shrunk, scratch, n_steps)
    return done


@kernel
def minimise(
    loss: Loss, design: Floats, coefficients: Floats, inverse: Floats, chances: Floats, n_steps: int
) -> bool:
    """Improve `coefficients` and `inverse` in place, and set `chances`. True once converged."""
    flat = coefficients.reshape(-1)
    enough = _CONVERGED * float(loss.weights.sum())
    odds, change, work = np.empty_like(chances), np.empty_like(chances), np.empty_like(chances)
    step, gradient = np.empty_like(coefficients), np.empty_like(coefficients)
    direction, slopes = step.reshape(-1), gradient.reshape(-1)
    rise, image = np.empty_like(flat), np.empty_like(flat)
    _combine(coefficients, design, odds)
    _gradient(loss, design, coefficients, odds, chances, work, gradient)
    for _ in range(n_steps):
        for i in range(len(flat)):
            direction[i], rise[i] = -_dot(inverse[i], slopes), -slopes[i]
        decrement = _dot(direction, rise)
        if not decrement > enough:
            _add(flat, 1.0, direction)
            return decrement > -enough
        _combine(step, design, change)
        shifts = change.reshape(-1)
        reach = np.sqrt(_dot(shifts, shifts) / len(shifts))
        # The loss is convex, so it fell if it still falls at the end of the step. A short step may
        # overshoot a little, as the loss is near a parabola there.
        length, taken = 1.0, 0.0
        while True:
            _add(flat, length - taken, direction)
            _add(odds.reshape(-1), length - taken, shifts)
            _gradient(loss, design, coefficients, odds, chances, work, gradient)
            slope, taken = _dot(direction, slopes), length
            if slope <= decrement / 2 / max(1.0, length * reach):
                break
            length *= min(max(decrement / (decrement + slope), 0.1), 0.7)
            if not length > 1e-10:
                return False
        _add(rise, 1.0, slopes)
        _update(inverse, direction, length, rise, image)
    return False


@kernel
def _update(inverse: Floats, direction: Floats, length: float, rise: Floats, image: Floats) -> None:
    """The BFGS update, for a step over which the gradient rose by `rise`."""
    curvature = _dot(direction, rise)
    if curvature > 0:
        for i in range(len(rise)):
            image[i] = _dot(inverse[i], rise) / curvature
        _add(image, -(length + _dot(image, rise)) / curvature / 2, direction)
        for i in range(len(rise)):
            row, along, across = inverse[i], direction[i], image[i]
            for j in range(len(rise)):
                row[j] -= along * image[j] + across * direction[j]


@kernel
def _border(loss: Loss, design: Floats, chances: Floats, inverse: Floats, work: Floats) -> None:
    """Extend the inverse Hessian, zero so far there, to the design's last row."""
    n_odds, column = len(chances), design[-1]
    hessian = np.empty((len(design), n_odds))
    products = hessian.reshape(-1)
    residual = np.empty_like(products)
    for k in range(n_odds):
        for other in range(n_odds):
            same = 1.0 if other == k else 0.0
            for i in range(len(column)):
                curvature = chances[k, i] * (same - chances[other, i])
                work[other, i] = loss.weights[i] * curvature * column[i]
        _project(design, work, hessian)
        _add(hessian[-1], 1.0, loss.penalty[k])
        for i in range(len(products)):
            residual[i] = -_dot(products, inverse[i])
        residual[len(products) - n_odds + k] = 1.0
        left = _dot(residual, products)
        for i in range(len(products)):
            _add(inverse[i], residual[i] / left if left > 0 else np.nan, residual)


@kernel
def _gradient(
    loss: Loss,
    design: Floats,
    coefficients: Floats,
    odds: Floats,
    chances: Floats,
    work: Floats,
    gradient: Floats,
) -> None:
    _softmax(odds, chances)
    for k in range(len(odds)):
        for i in range(odds.shape[1]):
            work[k, i] = loss.weights[i] * (chances[k, i] - loss.outcomes[k, i])
    _project(design, work, gradient)
    for row in range(1, len(design)):
        for k in range(len(odds)):
            gradient[row, k] += _dot(loss.penalty[k], coefficients[row])


@kernel
def _softmax(odds: Floats, chances: Floats) -> None:
    n_odds, n_rows = odds.shape
    if n_odds == 1:
        for i in range(n_rows):
            lesser = _exp(-abs(odds[0, i]))
            chances[0, i] = (lesser if odds[0, i] < 0 else 1.0) / (1 + lesser)
        return
    tops, totals = np.zeros(n_rows), np.empty(n_rows)
    for k in range(n_odds):
        for i in range(n_rows):
            tops[i] = max(tops[i], odds[k, i])
    for i in range(n_rows):
        totals[i] = _exp(-tops[i])
    for k in range(n_odds):
        for i in range(n_rows):
            chance = chances[k, i] = _exp(odds[k, i] - tops[i])
            totals[i] += chance
    for k in range(n_odds):
        for i in range(n_rows):
            chances[k, i] /= totals[i]


@kernel(fastmath={"contract"}, forceinline=True)
def _exp(x: float) -> float:
    """For ``x <= 0``, to 14 digits or to 1e-21. Unlike the C library's, it vectorises."""
    x = (-50.0 if x < -50 else x) / 64
    power = 0.0
    for term in range(len(_TAYLOR)):
        power = power * x + _TAYLOR[term]
    for _ in range(6):
        power *= power
    return power


@kernel
def _combine(coefficients: Floats, design: Floats, out: Floats) -> None:
    if len(out) == 1:
        np.dot(coefficients.reshape(-1), design, out[0])
    else:
        np.dot(coefficients.T, design, out)


@kernel
def _project(design: Floats, values: Floats, out: Floats) -> None:
    if len(values) == 1:
        np.dot(design, values[0], out.reshape(-1))
    else:
        np.dot(design, values.T, out)


@kernel(fastmath=_ANY_ORDER)
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel(fastmath=_ANY_ORDER)
def _add(total: Floats, times: float, part: Floats) -> None:
    for i in range(len(part)):
        total[i] += times * part[i]


@kernel
def _copy(corner: Floats, source: Floats) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            corner[i, j] = source[i, j]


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

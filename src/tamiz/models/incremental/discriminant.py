"""Linear and quadratic discriminant analysis, updated a column at a time.

Its deviance is ``x' C^-1 x + log det C``, for a covariance ``C`` and ``x`` measured from the mean.
Added columns bring ``e' S^-1 e + log det S``, where ``e`` is what the subset leaves unexplained of
them and ``S`` is the covariance of that. Removed columns bring ``-e' S^-1 e + log det S``, where
``e`` is their part of ``C^-1 x`` and ``S`` their block of ``C^-1``.

That solver scales each column to unit variance within the classes and takes the pseudo-inverse
there. It drops singular values below `tol`: those of the scaled rows, and then, relative to the
largest, those of the whitened class means. Exact zeros are reproduced, and the rest declined.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tamiz.data.table import Table
from tamiz.models.incremental.base import Declining, EncodedFold, Trained, require
from tamiz.models.incremental.linalg import Factor, Scatter, centre, factor, from_mean
from tamiz.models.incremental.linear import (
    Equations,
    Step,
    Stepping,
    SteppingModel,
    fold_priors,
    given_priors,
    level_ties,
    number,
    predict_linear,
    product,
)
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.jit import kernel

_TOL = 1e-4
_LEAST_SQUARED_DISTANCE = 1e-20
_ROUNDING = 1e-14

_MOST_INFLATION = 1e8


class Densities(NamedTuple):
    """By candidate: the deviance of each test row, the trace of ``C^-1``, and the inflation."""

    deviances: Floats
    traces: Floats
    inflations: Floats


class Gaussian:
    """The density on a subset whose covariance has full rank."""

    def __init__(self, base: Factor, test: Floats) -> None:
        self._base = base
        self._whitened = product(base.root, test)
        self._deviances = np.square(self._whitened).sum(axis=0) + base.log_determinant
        self._trace = np.square(base.root).sum()

    def add(self, step: Step, scatter: Scatter, test: Floats) -> Densities:
        """`test` has the step's moved columns."""
        loadings = scatter.between(step.moved, step.subset) @ self._base.root.T
        errors = test - product(loadings, self._whitened)
        starts = scatter.block_starts[step.candidates]
        slopes = -loadings @ self._base.root
        return self._move(step, errors, loadings, slopes, scatter.blocks, starts)

    def remove(self, step: Step) -> Densities:
        loadings = np.ascontiguousarray(self._base.root.T[step.places])
        errors = product(loadings, self._whitened)
        slopes = loadings @ self._base.root
        return self._move(step, errors, loadings, slopes, np.empty(0), np.empty(0, np.int64))

    def _move(
        self,
        step: Step,
        errors: Floats,
        loadings: Floats,
        slopes: Floats,
        blocks: Floats,
        block_starts: Ints,
    ) -> Densities:
        count, base = len(step.candidates), self._base
        deviances = np.tile(self._deviances, (count, 1))
        out = Densities(deviances, np.full(count, self._trace), np.full(count, base.inflation))
        _eliminate(errors, loadings, slopes, base.variances, blocks, block_starts, step.bounds, out)
        return out


@kernel(fastmath={"contract"})
def _eliminate(
    errors: Floats,
    loadings: Floats,
    slopes: Floats,
    variances: Floats,
    blocks: Floats,
    block_starts: Ints,
    bounds: Ints,
    out: Densities,
) -> None:
    """Add each candidate's part to `out`, by Gaussian elimination on its ``S``.

    With `blocks` it is added, and ``S`` is its block less the products of its `loadings`. Without,
    it is removed, and ``S`` is those products. ``e`` is `errors`, which is overwritten; it comes
    from the subset's columns by `slopes`. A singular ``S`` gives an infinite inflation.
    """
    adding = len(blocks) > 0
    sign, size = (1.0 if adding else -1.0), len(variances)
    for candidate in range(len(bounds) - 1):
        first, width = bounds[candidate], bounds[candidate + 1] - bounds[candidate]
        block = blocks[block_starts[candidate] if adding else 0 :]
        # Each row is one of S, then the weights in e of the subset's columns and the added ones.
        rows = np.zeros((width, 2 * width + size))
        for i in range(width):
            for j in range(i, width):
                total = block[i * width + j] if adding else 0.0
                for column in range(size):
                    total -= sign * loadings[first + i, column] * loadings[first + j, column]
                rows[i, j] = total
            for column in range(size):
                rows[i, width + column] = slopes[first + i, column]
            rows[i, width + size + i] = adding

        for i in range(width):
            pivot, error = rows[i, i], errors[first + i]
            log_pivot, times = np.log(pivot), sign / pivot
            for row in range(len(error)):
                out.deviances[candidate, row] += times * error[row] * error[row] + log_pivot
            length = terms = 0.0
            for column in range(size + (i + 1 if adding else 0)):
                square = rows[i, width + column] ** 2
                added = column - size
                length += square
                terms += square * (variances[column] if added < 0 else block[added * width + added])
            out.traces[candidate] += times * length
            if not pivot > 0:
                out.inflations[candidate] = np.inf
            elif adding:
                out.inflations[candidate] += terms / pivot
            for later in range(i + 1, width):
                times = rows[i, later] / pivot
                for j in range(later, rows.shape[1]):
                    rows[later, j] -= times * rows[i, j]
                for row in range(len(error)):
                    errors[first + later, row] -= times * error[row]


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
        predict_linear(solved.shared, solved.added, intercepts, step, self.test, out)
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

"""Elimination around logistic regression, by Newton's method from the last step's solution.

With more columns than rows the weights are a combination of the rows, so the problem is solved in
a square root of the rows' inner products, whose size does not depend on the columns.
"""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import expit

from tamiz.models.elimination.base import Declined, Gram, Inputs, ShrinkingModel
from tamiz.models.importances.wald import logistic_penalty
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.native_threads import one_blas_thread

_EPS = float(np.finfo(np.float64).eps)
_MOST_UNKNOWNS, _MOST_STEPS = 1_500, 200
# These are changes in a logit: to stop at, and beyond which an earlier Hessian no longer serves.
_TOLERANCE, _FAR = 1e-6, 0.5
_LEAST_PROGRESS = 0.3


class ShrinkingLogistic(ShrinkingModel):
    """`LogisticRegression` with an L2 penalty, at its optimum; multinomial beyond two classes."""

    has_probabilities = True

    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        n_classes, (width, n_rows) = inputs.n_classes, inputs.train.shape
        is_l2 = getattr(estimator, "penalty", "deprecated") in ("l2", "deprecated")
        is_usual = estimator.solver != "liblinear" and estimator.fit_intercept
        if not (is_l2 and is_usual and not estimator.l1_ratio):
            raise Declined
        self._targets = 1.0 * (inputs.y == np.arange(n_classes == 2, n_classes)[:, None])
        if len(self._targets) * min(width, n_rows) > _MOST_UNKNOWNS:
            raise Declined
        self._inputs, self._penalty = inputs, logistic_penalty(estimator, inputs.weights.sum())
        inputs.require_penalty(self._penalty)
        self._gram = Gram(inputs.train, np.arange(width)) if width >= n_rows else None
        # A row for each output: the weights of `_columns`, and then the intercept.
        self._columns, self._solution = np.arange(width), np.zeros((len(self._targets), width + 1))
        self._multipliers = np.zeros(self._targets.shape)
        self._inverse: Floats | None = None

    def shrink(self, gone: Ints, columns: Ints) -> Floats:
        with one_blas_thread():
            if self._gram is not None and len(columns) >= len(self._inputs.y):
                self._gram.shrink(gone, columns)
                scores = self._train_wide(self._gram, columns)
            else:
                scores = self._train_tall(gone, columns)
        self._columns = columns
        return scores

    def outputs(self) -> Floats:
        test = self._inputs.test[self._columns]
        return np.asarray(self._solution[:, :-1] @ test + self._solution[:, -1:])

    def _train_wide(self, gram: Gram, columns: Ints) -> Floats:
        factor, pivots, rank, _ = lapack.dpstrf(gram.matrix)
        design = np.ones((rank + 1, len(pivots)))
        design[:-1, pivots - 1] = np.triu(factor[:rank])
        start = self._multipliers @ design.T
        start[:, -1] = self._solution[:, -1]
        solution, chances = self._solve(design, start, None)
        # At the optimum, the weights are the inputs times these.
        self._multipliers = (self._targets - chances) * self._inputs.weights / self._penalty
        weights = gram.of(columns, gram.block @ self._multipliers.T).T
        self._solution = np.concatenate([weights, solution[:, -1:]], axis=1)
        scores = np.zeros(len(columns))
        for slopes, curvatures in zip(weights, self._curvatures(chances), strict=True):
            scores += (
                self._penalty
                * slopes**2
                / (1 - gram.of(columns, self._leverages(gram, curvatures)))
            )
        return scores

    def _leverages(self, gram: Gram, curvatures: Floats) -> Floats:
        """By stored column: one less the penalty times its variance, which Wald divides by."""
        roots = np.sqrt(curvatures)
        matrix = gram.matrix * roots * roots[:, None]
        matrix.flat[:: len(roots) + 1] += self._penalty
        whitening = lapack.dtrtri(_cholesky(matrix), lower=True, overwrite_c=True)[0]
        intercept = whitening @ roots
        whitened = blas.dtrmm(1.0, whitening * roots, gram.block.T, lower=True)
        along = intercept @ whitened  # the part that the intercept takes
        squares = np.einsum("ij,ij->j", whitened, whitened)
        return np.asarray(squares - along**2 / (intercept @ intercept))

    def _train_tall(self, gone: Ints, columns: Ints) -> Floats:
        design = np.empty((len(columns) + 1, len(self._inputs.y)))
        np.take(self._inputs.train, columns, axis=0, out=design[:-1], mode="clip")
        design[-1] = 1.0
        start, inverse = self._solution, self._inverse
        places = np.searchsorted(self._columns, gone)
        if inverse is not None:  # the quadratic model gives the next start, and the next inverse
            for place in places.tolist():
                shares = inverse[place] / inverse[place, place]
                start, inverse = (
                    start - start[0, place] * shares,
                    inverse - np.outer(inverse[place], shares),
                )
        stay = np.ones(start.shape[1], bool)
        stay[places] = False
        inverse = None if inverse is None else inverse[stay][:, stay]
        self._solution, chances = self._solve(design, start[:, stay], inverse)
        scores = np.zeros(len(columns))
        for slopes, curvatures in zip(self._solution, self._curvatures(chances), strict=True):
            inverse = _inverse(self._hessian(design, curvatures))
            scores += (slopes**2 / inverse.diagonal())[:-1]
        self._inverse = inverse if len(chances) == 1 else None
        return scores

    def _solve(
        self, design: Floats, solution: Floats, inverse: Floats | None
    ) -> tuple[Floats, Floats]:
        """The optimum and its fitted probabilities. `inverse` is of a Hessian near by, if known."""
        penalties = np.full(len(design), self._penalty)
        penalties[-1] = 0.0
        logits, factor, last = solution @ design, None, np.inf
        for _ in range(_MOST_STEPS):
            chances = _chances(logits)
            residuals = (self._targets - chances) * self._inputs.weights
            slope = (residuals @ design.T - penalties * solution).ravel()
            if is_fresh := inverse is None and factor is None:
                factor = _cholesky(self._whole_hessian(design, chances))
            step = inverse @ slope if factor is None else lapack.dpotrs(factor, slope, True)[0]
            step = step.reshape(solution.shape)
            change = step @ design
            size = float(np.abs(change).max())
            if size > _FAR and not is_fresh:
                inverse = factor = None
                continue
            if size > _FAR:  # this much of Newton's step is sure to lower the cost
                share = np.log1p(size) / size
                step, change = share * step, share * change
            solution, logits = solution + step, logits + change
            if size < _TOLERANCE:
                return solution, _chances(logits)
            if size > min(_FAR, _LEAST_PROGRESS * last):
                inverse = factor = None
            last = size
        raise Declined

    def _curvatures(self, chances: Floats) -> Floats:
        return self._inputs.weights * np.maximum(chances * (1 - chances), _EPS)

    def _hessian(self, design: Floats, curvatures: Floats) -> Floats:
        weighted = design * np.sqrt(curvatures)
        hessian: Floats = weighted @ weighted.T
        hessian.flat[: -1 : len(design) + 1] += self._penalty
        return hessian

    def _whole_hessian(self, design: Floats, chances: Floats) -> Floats:
        blocks = [self._hessian(design, curvatures) for curvatures in self._curvatures(chances)]
        if len(blocks) == 1:
            return blocks[0]
        width, roots = len(design), np.sqrt(self._inputs.weights)
        stacked = (design * (chances * roots)[:, None]).reshape(-1, len(roots))
        hessian: Floats = -(stacked @ stacked.T)
        for k, block in enumerate(blocks):
            hessian[k * width : (k + 1) * width, k * width : (k + 1) * width] = block
        # Adding one number to all intercepts changes nothing, so their sum is held still.
        hessian[width - 1 :: width, width - 1 :: width] += 1.0
        return hessian


def _chances(logits: Floats) -> Floats:
    if len(logits) == 1:
        return np.asarray(expit(logits))
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _cholesky(matrix: Floats) -> Floats:
    """The lower factor, in the place of a symmetric matrix."""
    factor, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise Declined
    return np.asarray(factor)


def _inverse(matrix: Floats) -> Floats:
    root = lapack.dtrtri(_cholesky(matrix), lower=True, overwrite_c=True)[0]
    return np.asarray(root.T @ root)

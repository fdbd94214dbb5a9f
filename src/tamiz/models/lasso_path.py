"""The lasso along falling penalties, by coordinate descent with warm starts and a working set.

A predictor is a row of its matrix. There is no intercept: centre the data, or add a row whose
penalty factor is 0.

Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via
coordinate descent. Journal of Statistical Software 33(1).
"""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import expit

from tamiz.models.lasso_kernels import descend
from tamiz.utils.arrays import Floats, Ints

_CELLS_PER_POLL = 1 << 26
_MOST_SWEEPS, _MOST_NEWTON_STEPS, _MOST_PENALTIES = 20_000, 25, 60
_FEWEST_ENTERING = 32
_SETTLED = 0.97
_LEAST_CURVATURE = 1e-6
_NEWTON_TOLERANCE = 1e-4


class Lasso:
    """The minimum of ``|y - b X|^2 / 2 + penalty * sum(factors * |b|)``, as the penalty changes.

    Parameters
    ----------
    predictors : ndarray
        C-contiguous, with one row for each predictor.
    target : ndarray
    factors : ndarray, optional
        By predictor, its share of the penalty. By default 1.
    priority : ndarray, optional
        By predictor, when it is visited. Of two equal predictors the earlier gets the weight.
    tolerance : float
        A step that explains less than this share of the residuals' mean square is negligible.
    poll : callable
        Called often, and may raise.

    Attributes
    ----------
    coefficients, residuals : ndarray
    penalty : float
        The last one solved for; at first, the least that keeps every penalised coefficient at 0.
    """

    def __init__(
        self,
        predictors: Floats,
        target: Floats,
        factors: Floats | None = None,
        *,
        priority: Ints | None = None,
        tolerance: float = 1e-4,
        poll: Callable[[], None] = lambda: None,
    ) -> None:
        self.predictors, self.residuals = predictors, np.array(target, np.float64)
        self.factors = np.ones(len(predictors)) if factors is None else factors
        self.coefficients = np.zeros(len(predictors))
        self._squares = np.einsum("ij,ij->i", predictors, predictors)
        self._priority, self._tolerance, self._poll = priority, tolerance, poll
        self._slopes = np.abs(predictors @ self.residuals)
        penalised = self.factors > 0
        self.penalty = float((self._slopes[penalised] / self.factors[penalised]).max(initial=0))

    def start_at(self, coefficients: Floats) -> None:
        """Let the next `solve` start from these coefficients."""
        self.residuals -= (coefficients - self.coefficients) @ self.predictors
        self.coefficients = coefficients.copy()
        self._slopes = np.abs(self.predictors @ self.residuals)

    def solve(self, penalty: float) -> None:
        """Descend on the predictors that violate the optimality conditions, until none does."""
        self.penalty, penalties = penalty, penalty * self.factors
        is_working, is_first = self.coefficients != 0, True
        while True:
            excess = np.where(is_working | (self._squares == 0), 0, self._slopes - penalties)
            entering = np.flatnonzero(excess > 0)
            if not len(entering) and not is_first:
                return
            if len(entering) > (most := max(int(is_working.sum()), _FEWEST_ENTERING)):
                entering = entering[np.argsort(-excess[entering], kind="stable")[:most]]
            is_working[entering], is_first = True, False
            self._descend(np.flatnonzero(is_working), penalties)
            self._slopes = np.abs(self.predictors @ self.residuals)

    def solve_scaled(self, ratio: float, most_active: float = np.inf) -> None:
        """Lower the penalty until it is `ratio` times the residuals' length (Sun and Zhang 2012).

        It ends sooner once more than `most_active` coefficients are nonzero.
        """
        least = self.penalty * 1e-4
        for _ in range(_MOST_PENALTIES):
            wanted = max(ratio * float(np.linalg.norm(self.residuals)), least)
            if (
                wanted >= _SETTLED * self.penalty
                or np.count_nonzero(self.coefficients) > most_active
            ):
                return
            self.solve(max(wanted, 0.7 * self.penalty))

    def without(self, left_out: slice) -> Self:
        """The solution at the same penalty with some predictors left out."""
        if not self.coefficients[left_out].any():
            return self
        other = copy.copy(self)
        other.residuals = self.residuals + self.coefficients[left_out] @ self.predictors[left_out]
        other.coefficients, other._squares = self.coefficients.copy(), self._squares.copy()
        other.coefficients[left_out] = other._squares[left_out] = 0
        other.solve(self.penalty)
        return other

    def _descend(self, working: Ints, penalties: Floats) -> None:
        if self._priority is not None:
            working = working[np.argsort(self._priority[working])]
        n_rows = len(self.residuals)
        tolerance = self._tolerance * float(self.residuals @ self.residuals) / n_rows
        sweeps = int(np.clip(_CELLS_PER_POLL // (len(working) * n_rows + 1), 2, _MOST_SWEEPS))
        state = self._squares, penalties, self.coefficients, self.residuals
        for _ in range(_MOST_SWEEPS // sweeps):
            self._poll()
            if descend(self.predictors, working, *state, tolerance, sweeps):
                return


def logistic_lasso(
    predictors: Floats,
    is_positive: Floats,
    weights: Floats,
    penalties: Floats,
    *,
    offsets: Floats | float = 0.0,
    start: Floats | None = None,
    poll: Callable[[], None] = lambda: None,
) -> Floats:
    """The `b` that minimises the weighted sum of log losses plus ``sum(penalties * |b|)``.

    The logits are ``b X + offsets``. Each Newton step is a lasso on weighted squares, and is halved
    until the loss falls.
    """

    def loss(coefficients: Floats) -> float:
        logits = coefficients @ predictors + offsets
        losses = np.logaddexp(0, logits) - is_positive * logits
        return float(weights @ losses + penalties @ np.abs(coefficients))

    coefficients = np.zeros(len(predictors)) if start is None else start
    current = loss(coefficients)
    for _ in range(_MOST_NEWTON_STEPS):
        roots, response = linearised(coefficients @ predictors, offsets, is_positive, weights)
        lasso = Lasso(predictors * roots, response, penalties, poll=poll)
        lasso.start_at(coefficients)
        lasso.solve(1.0)
        step = lasso.coefficients - coefficients
        while (lower := loss(coefficients + step)) > current and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients, gain, current = coefficients + step, current - lower, lower
        if gain < _NEWTON_TOLERANCE * current / np.sqrt(len(weights)):
            break
    return coefficients


def linearised(
    fit: Floats, offsets: Floats | float, is_positive: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The log loss near ``fit + offsets`` as least squares: each row's factor, and the response."""
    chances = expit(fit + offsets)
    curvatures = np.maximum(chances * (1 - chances), _LEAST_CURVATURE)
    roots = np.sqrt(weights * curvatures)
    return roots, roots * (fit + (is_positive - chances) / curvatures)

"""A linear model with an L2 penalty on any loss, whose penalty the training rows choose."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from tamiz.data.targets.losses import Loss
from tamiz.models.learners.base import Poll, never_stop
from tamiz.models.learners.quasi_newton import minimise
from tamiz.stats.principal_axes import NOISE
from tamiz.utils.arrays import Floats
from tamiz.utils.native_threads import one_blas_thread

_MOST_ROTATED, _MOST_INVERTED = 600, 200  # inputs or rows, for one output
_MOST_MATCHES, _MATCHED = 5, 0.95
_MOST_PENALTIES, _PENALTY_STEP = 16, 5
_WEAKEST = 300  # the noise over the signal that the first penalty suits, where the rows are more
_CLEAR_RISE = 5  # the useless slopes whose cost in the leave-one-out loss ends the path
_TOLERANCE = 3e-5  # of a constant's loss


def inverse_root(gram: Floats, ridge: float) -> Floats:
    """The triangle that, times its transpose, is the inverse of a Gram matrix with a ridge."""
    factor = linalg.lapack.dpotrf(gram + ridge * np.eye(len(gram)))[0]
    return np.asarray(linalg.lapack.dtrtri(factor)[0])


class PenalisedModel:
    """On fixed training rows. `X` is inputs by rows, dense or sparse.

    A penalty multiplies half the squared slopes, beside the sum of the rows' losses. So it is
    scikit-learn's ``alpha`` for `Ridge`, and ``1 / C`` for `LogisticRegression`. Each fit starts
    from the last.
    """

    def __init__(self, X: Any, loss: Loss, poll: Poll = never_stop) -> None:
        self._loss, self._poll = loss, poll
        weights, constant = loss.weights, loss.constant()
        self._total = float(weights.sum())
        most = _MOST_ROTATED * len(constant) ** (1 / 3)  # since all outputs share the rotation
        self._is_rotated = not sparse.issparse(X) and min(X.shape) <= most
        self._is_exact = self._is_rotated and loss.is_quadratic
        self._X, self._origin = X, np.zeros(X.shape[0])
        if self._is_rotated:
            self._origin = X @ weights / self._total
            self._rotate(X - self._origin[:, None], np.sqrt(weights))
        self._squares, self.penalty = self._X * self._X, 1.0
        self._move_to(np.column_stack([constant, np.zeros((len(constant), self._X.shape[0]))]))
        self._constant_loss = loss.mean(self._raw)
        self._measure_curvature()

    def _rotate(self, centred: Floats, roots: Floats) -> None:
        """The penalty is the same in any rotation, and along the principal axes a solver needs few
        steps. The axes of a wide table are never formed, since they are as large as it is."""
        rooted, is_wide = centred * roots, len(centred) > len(roots)
        spreads, axes = linalg.eigh(
            rooted.T @ rooted if is_wide else rooted @ rooted.T, driver="evd", check_finite=False
        )
        is_real = spreads > NOISE * max(spreads[-1], 1)
        axes, lengths = axes[:, is_real].T, np.sqrt(spreads[is_real])[:, None]
        self._X = axes * lengths / roots if is_wide else axes @ centred
        self._way_back = (axes / lengths, rooted.T) if is_wide else (axes,)

    @property
    def slopes(self) -> Floats:
        """Outputs by inputs."""
        slopes = self._fitted[:, 1:]
        for step in self._way_back if self._is_rotated else ():
            slopes = slopes @ step
        return slopes

    def raw(self, X: Any) -> Floats:
        slopes = self.slopes
        return np.asarray(slopes @ X + (self._fitted[:, 0] - slopes @ self._origin)[:, None])

    def tune(self) -> None:
        """Lower the penalty until the leave-one-out loss rises or settles; keep the best fit."""
        with one_blas_thread():
            fitted, self.penalty = self._best_on_path()
        self._move_to(fitted)

    def _best_on_path(self) -> tuple[Floats, float]:
        spreads, curvature = self._spreads.mean(axis=0), self._curvatures.mean()
        penalty = float(max(spreads.sum(), curvature)) * min(_WEAKEST / self._total, 1)
        unfelt = spreads.min(initial=np.inf)
        slope_cost = self._constant_loss / len(self._loss.weights)
        least = last = self._left_out_loss(1 / self._curvatures)
        best = self._fitted, penalty * _PENALTY_STEP**2
        for _ in range(_MOST_PENALTIES):
            self.fit(penalty)
            loss = self._left_out_loss(self._reach())
            if loss < least:
                least, best = loss, (self._fitted, penalty)
            has_settled = penalty < unfelt and abs(last - loss) < slope_cost / 2
            if has_settled or (loss > least + _CLEAR_RISE * slope_cost and not self._is_exact):
                break
            last, penalty = loss, penalty / _PENALTY_STEP
        return best

    def _left_out_loss(self, reach: Floats) -> float:
        """The loss of each row under a fit without it, by one Newton step from the fit with it.

        For the squared error that is exact (Rahnama Rad and Maleki 2020).
        """
        return self._loss.mean(self._raw + self._gradients * reach)

    def _reach(self) -> Floats:
        """By output and row, how far its gradient moves its own prediction, in a fit without it."""
        if not self._is_rotated:
            return self._reach_in_the_limit()
        if self._is_exact or len(self.hessians) > 1 or not 0 < len(self._X) <= _MOST_INVERTED:
            return self._reach_at_even_curvature()
        inputs = self._X - self._centres.T
        rooted = inputs * np.sqrt(self.hessians)
        whitened = inverse_root(rooted @ rooted.T, self.penalty).T @ inputs
        reach = np.einsum("ij,ij->j", whitened, whitened) + 1 / self._curvatures
        return np.asarray(reach / np.maximum(1 - self.hessians * reach, NOISE))

    def _reach_at_even_curvature(self) -> Floats:
        """As if each output curved alike in all rows, which keeps the axes uncorrelated.

        That curvature is the one with the same degrees of freedom, the sum of the leverages. It is
        below the mean where a few rows hold it all, as a rare class's do.
        """
        weights, even = self._loss.weights, self._curvatures / self._total
        spreads = self._squares @ weights
        for _ in range(_MOST_MATCHES):
            reach = 1 / (even * spreads + self.penalty) @ self._squares + 1 / (even * self._total)
            unfitted = np.maximum(1 - even * weights * reach, NOISE)
            reach /= unfitted
            felt = (self.hessians / (1 + self.hessians * reach)).sum(axis=1) / (unfitted @ weights)
            if (felt > _MATCHED * even[:, 0]).all():
                break
            even = felt[:, None] + NOISE
        return np.asarray(reach)

    def _reach_in_the_limit(self) -> Floats:
        """Of large tables, whose inputs are taken as uncorrelated (Marchenko and Pastur)."""
        spreads, count, odds = self._spreads, len(self._loss.weights), np.inf
        for _ in range(10):
            shares = spreads / (self.penalty + spreads / (1 + odds))
            odds = shares.sum(axis=1, keepdims=True) / count
        return np.asarray(odds * count / self._curvatures)

    def fit(self, penalty: float, tolerance: float = _TOLERANCE) -> None:
        """To within a share of a constant's loss."""
        self.penalty = penalty
        if self._is_exact:
            self._move_to(self._fitted - self._over_curvature(self._gradient()))
            return
        tolerance *= self._constant_loss * self._total
        minimise(self._move_to, self._fitted, self._gradient(), self._over_curvature, tolerance)
        self._measure_curvature()

    @property
    def dispersion(self) -> float:
        """Pearson's estimate of the scale of the noise, for a loss that has one."""
        if not self._loss.has_dispersion:
            return 1.0
        return float((np.square(self._gradients) / np.maximum(self.hessians, 1e-300)).mean())

    def _move_to(self, fitted: Floats) -> Floats:
        """Take these intercepts and slopes, and give the `_gradient` there."""
        self._poll()
        self._fitted, self._raw = fitted, fitted[:, 1:] @ self._X
        self._raw += fitted[:, :1]
        self._gradients, self.hessians = self._loss.derivatives(self._raw)
        sums = self._gradients.sum(axis=1, keepdims=True)
        self._gradient_of_loss = np.concatenate([sums, self._gradients @ self._X.T], axis=1)
        return self._gradient()

    def _gradient(self) -> Floats:
        """Of the loss and the penalty."""
        gradient = self._gradient_of_loss.copy()
        gradient[:, 1:] += self.penalty * self._fitted[:, 1:]
        return gradient

    def _measure_curvature(self) -> None:
        """Each output's in all, and the inputs' means and sums of squares when weighted by it.

        The curvature of a rare class lies in a few rows, far from the mean of all.
        """
        self._curvatures = self.hessians.sum(axis=1, keepdims=True) + NOISE * self._total
        self._centres = self.hessians @ self._X.T / self._curvatures
        squares = self.hessians @ self._squares.T
        self._spreads = (squares - self._curvatures * self._centres**2).clip(0)

    def _over_curvature(self, gradient: Floats) -> Floats:
        """Times the inverse of the Hessian, with the centred inputs taken as uncorrelated."""
        of_slopes = gradient[:, 1:] - gradient[:, :1] * self._centres
        of_slopes /= self._spreads + self.penalty
        shifts = np.vecdot(of_slopes, self._centres)[:, None]
        return np.concatenate([gradient[:, :1] / self._curvatures - shifts, of_slopes], axis=1)

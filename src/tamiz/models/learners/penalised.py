"""A linear model with an L2 penalty on any loss, whose penalty the training rows choose."""

from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from tamiz.data.losses import Loss
from tamiz.models.learners.base import Poll, never_stop
from tamiz.stats.principal_axes import NOISE
from tamiz.utils.arrays import Floats
from tamiz.utils.native_threads import blas_pools, one_thread

_MOST_ROTATED, _MOST_INVERTED = 600, 200
_MOST_PENALTIES, _PENALTY_STEP = 16, 5
_CLEAR_RISE = 5  # the useless slopes whose cost in the leave-one-out loss ends the path
_TOLERANCE = 3e-5  # of a constant's loss
_MOST_ITERATIONS = 100
_LEAST_LEFT = 0.1  # of 1 less a leverage, which that shortcut can overstate


class PenalisedModel:
    """On fixed training rows. `X` is inputs by rows, dense or sparse.

    A penalty multiplies half the squared slopes, beside the sum of the rows' losses. So it is
    scikit-learn's ``alpha`` for `Ridge`, and ``1 / C`` for `LogisticRegression`. Each fit starts
    from the last.
    """

    def __init__(self, X: Any, loss: Loss, poll: Poll = never_stop) -> None:
        self._loss, self._poll = loss, poll
        weights = loss.weights
        self._total = float(weights.sum())
        self._means = np.asarray(X @ weights) / self._total
        self._is_rotated = not sparse.issparse(X) and min(X.shape) <= _MOST_ROTATED
        self._is_exact = self._is_rotated and loss.is_quadratic
        if self._is_rotated:
            self._rotate(X - self._means[:, None], np.sqrt(weights))
        else:
            self._X, self._shift = X, self._means
            self._spreads = ((X * X) @ weights - self._total * self._means**2).clip(0)
        constant = loss.constant()
        self._fitted = np.column_stack([constant, np.zeros((len(constant), len(self._spreads)))])
        self._differentiate()
        self.penalty, self._constant_loss = 1.0, loss.mean(self._raw)

    def _rotate(self, centred: Floats, roots: Floats) -> None:
        """The penalty is the same in any rotation, and along the principal axes a solver needs few
        steps. The axes of a wide table are never formed, since they are as large as it is."""
        rooted, is_wide = centred * roots, len(centred) > len(roots)
        spreads, axes = linalg.eigh(
            rooted.T @ rooted if is_wide else rooted @ rooted.T, driver="evd", check_finite=False
        )
        is_real = spreads > NOISE * max(spreads[-1], 1)
        self._spreads, axes = spreads[is_real], axes[:, is_real].T
        self._shift, lengths = np.zeros(len(axes)), np.sqrt(self._spreads)[:, None]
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
        return np.asarray(slopes @ X + (self._fitted[:, 0] - slopes @ self._means)[:, None])

    def tune(self) -> None:
        """Lower the penalty until the leave-one-out loss rises or settles; keep the best fit."""
        penalty = float(self._curvature.mean() * max(self._spreads.sum(), self._total))
        unfelt = self._curvature.mean() * self._spreads.min(initial=np.inf)
        slope_cost = self._constant_loss / len(self._loss.weights)
        least = last = self._left_out_loss(1 / self._curvature.mean() / self._total)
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
        self._fitted, self.penalty = best
        self._differentiate()

    def _left_out_loss(self, reach: Floats | float) -> float:
        """The loss of each row under a fit without it, by one Newton step from the fit with it.

        For the squared error that is exact (Rahnama Rad and Maleki 2020).
        """
        return self._loss.mean(self._raw + self._gradients * reach)

    def _reach(self) -> Floats | float:
        """By row, how far its gradient moves its own prediction, in a fit to the other rows."""
        curvatures, count = self.hessians.mean(axis=0), len(self._loss.weights)
        spreads = self._curvature.mean() * self._spreads
        if not self._is_rotated:
            # The limit for large tables, whose inputs are taken as uncorrelated.
            odds = spreads.sum() / self.penalty / count
            for _ in range(10):
                odds = (spreads / (self.penalty + spreads / (1 + odds))).sum() / count
            return float(odds / curvatures.mean())
        if self._loss.has_separate_outputs and not self._is_exact:
            return self._reach_by_output()
        if self._is_exact or len(spreads) > _MOST_INVERTED:
            curvatures = self._curvature.mean() * self._loss.weights
            reach = 1 / (spreads + self.penalty) @ np.square(self._X)
        else:
            inputs = self._X - (self._X @ curvatures / max(curvatures.sum(), NOISE))[:, None]
            gram = (inputs * curvatures) @ inputs.T + self.penalty * np.eye(len(inputs))
            reach = np.einsum("ij,ij->j", inputs, np.linalg.inv(gram) @ inputs)
        reach += 1 / max(curvatures.sum(), NOISE)  # the intercept's
        return np.asarray(reach / np.maximum(1 - curvatures * reach, NOISE))

    def _reach_by_output(self) -> Floats:
        """A rare label's curvature lies in a few rows of its own, which a mean over the outputs
        would hide. To be quick, the axes are taken as uncorrelated under each one's curvature."""
        hessians, squares = self.hessians, np.square(self._X)
        totals = np.maximum(hessians.sum(axis=1, keepdims=True), NOISE)
        means = hessians @ self._X.T / totals
        inverses = 1 / ((hessians @ squares.T - totals * means**2).clip(0) + self.penalty)
        reach = inverses @ squares - 2 * (inverses * means) @ self._X
        reach += np.vecdot(inverses, means**2)[:, None] + 1 / totals
        return np.asarray(reach / np.maximum(1 - hessians * reach, _LEAST_LEFT))

    def fit(self, penalty: float, tolerance: float = _TOLERANCE) -> None:
        """By L-BFGS, on coefficients scaled so that the loss curves about equally along each."""
        self.penalty = penalty
        curvatures = np.outer(self._curvature, np.append(self._total, self._spreads))
        curvatures[:, 1:] += penalty
        if self._is_exact:
            self._fitted = self._fitted - self._gradient(self._fitted, self._gradients) / curvatures
        else:
            # The loss of a constant is the unit, so that the tolerance is a share of it.
            unit = self._constant_loss * self._total or 1
            scales = np.sqrt(unit / curvatures)

            def objective(scaled: Floats) -> tuple[float, Floats]:
                self._poll()
                fitted = scaled.reshape(scales.shape) * scales
                raw = self._raw_on_training(fitted)
                value = (
                    self._loss.mean(raw) * self._total
                    + penalty * np.square(fitted[:, 1:]).sum() / 2
                )
                gradient = self._gradient(fitted, self._loss.derivatives(raw)[0])
                return value / unit, (gradient * scales).ravel() / unit

            with one_thread(blas_pools()):
                found = optimize.minimize(
                    objective, (self._fitted / scales).ravel(), jac=True, method="L-BFGS-B",
                    options={"maxiter": _MOST_ITERATIONS, "gtol": 0, "ftol": tolerance},
                )  # fmt: skip
            self._fitted = found.x.reshape(scales.shape) * scales
        self._differentiate()

    @property
    def dispersion(self) -> float:
        """Pearson's estimate of the scale of the noise, for a loss that has one."""
        if not self._loss.has_dispersion:
            return 1.0
        return float((np.square(self._gradients) / np.maximum(self.hessians, 1e-300)).mean())

    def _raw_on_training(self, fitted: Floats) -> Floats:
        slopes = fitted[:, 1:]
        return np.asarray(slopes @ self._X + (fitted[:, 0] - slopes @ self._shift)[:, None])

    def _gradient(self, fitted: Floats, by_row: Floats) -> Floats:
        sums = by_row.sum(axis=1)
        slopes = by_row @ self._X.T - np.outer(sums, self._shift) + self.penalty * fitted[:, 1:]
        return np.column_stack([sums, slopes])

    def _differentiate(self) -> None:
        self._raw = self._raw_on_training(self._fitted)
        self._gradients, self.hessians = self._loss.derivatives(self._raw)
        self._curvature = self.hessians.sum(axis=1) / self._total + 1e-12

"""The Bhattacharyya distance as a function of a projection, and the climb up its gradient."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from tamiz.support.arrays import Floats

_STEPS_PER_ROUND, _MOST_ROUNDS = 100, 10
# Under a ridge, J is known to about eight digits. A round that gains less has only wandered,
# unless it ends on far flatter ground.
_ROUNDING = 1e-7


class Distance:
    """``J(W)``: the criterion on the columns ``x @ W``, from class means and covariances.

    For a pair of classes with ``d = W'(m1 - m2)``, ``C = W' S W`` and ``A = (C1 + C2) / 2``::

        J = d' A^-1 d / 8 + ln det A / 2 - (ln det C1 + ln det C2) / 4

    It depends only on the space that the columns of ``W`` span.
    """

    def __init__(self, means: Floats, covariances: Floats) -> None:
        self.means, self.covariances = means, covariances
        self.first, self.second = np.triu_indices(len(means), 1)

    def with_gradient(self, directions: Floats) -> tuple[float, Floats]:
        first, second, n_others = self.first, self.second, len(self.means) - 1
        products = self.covariances @ directions
        own, centres = directions.T @ products, self.means @ directions
        pooled, apart = (own[first] + own[second]) / 2, centres[first] - centres[second]
        inverses = np.linalg.inv(pooled)
        slopes = np.einsum("pij,pj->pi", inverses, apart)
        value = (
            np.sum(apart * slopes) / 8
            + np.linalg.slogdet(pooled)[1].sum() / 2
            - np.linalg.slogdet(own)[1].sum() * n_others / 4
        )
        # The derivatives by each class's projected covariance and mean, then the chain rule.
        by_pooled = inverses / 2 - slopes[:, :, None] * slopes[:, None, :] / 8
        by_own, by_centre = -np.linalg.inv(own) * n_others / 4, np.zeros_like(centres)
        for member, sign in ((first, 1), (second, -1)):
            np.add.at(by_own, member, by_pooled / 2)
            np.add.at(by_centre, member, sign * slopes / 4)
        return float(value), 2 * (products @ by_own).sum(axis=0) + self.means.T @ by_centre

    def climb(self, start: Floats, poll: Callable[[], None]) -> Floats:
        """An orthonormal basis of a local maximum, or of the point where the steps ran out."""

        def downhill(flat: Floats) -> tuple[float, Floats]:
            poll()
            # A long step can bring the directions so near each other that J has no digits left.
            orthonormal, factor = np.linalg.qr(flat.reshape(start.shape))
            value, gradient = self.with_gradient(orthonormal)
            return -value, -(gradient @ np.linalg.pinv(factor).T).ravel()

        options = {"maxiter": _STEPS_PER_ROUND, "ftol": 1e-14, "gtol": 1e-9}
        basis = np.linalg.qr(start)[0]
        for _ in range(_MOST_ROUNDS):
            height, slope = downhill(basis.ravel())
            end = minimize(downhill, basis.ravel(), jac=True, method="L-BFGS-B", options=options)
            is_flatter = np.abs(end.jac).max() < np.abs(slope).max() / 10
            if end.fun > height - _ROUNDING * abs(height) and not is_flatter:
                break
            # Nothing in J keeps the directions apart, so each round starts from a fresh basis.
            basis = np.linalg.qr(end.x.reshape(start.shape))[0]
            if end.nit < _STEPS_PER_ROUND:
                break
        return np.asarray(basis)

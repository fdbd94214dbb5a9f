"""The projection that maximises the Bhattacharyya distance between the classes."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from tamiz.criteria.covariance_matrices import LEAST_EIGENVALUE, RIDGE
from tamiz.engine.budget import Budget
from tamiz.extraction.base import Projection, Sample
from tamiz.extraction.linear import Moments, between, fisher_directions, leading
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import listing

_STEPS_PER_ROUND, _MOST_ROUNDS = 100, 10
# Under a ridge, J is known to about eight digits. A round that gains less has only wandered,
# unless it ends on far flatter ground.
_LEAST_RISE = 1e-7

# A count, not a time limit, so that the result is the same on every machine.
MOST_EVALUATIONS = 20_000_000
# An exact search forms all covariances, which a wide table is spared.
NEVER_WIDE = 256
_ROUNDING = 1e-10
_TIE_BREAK = 0.01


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
        projected, centres = directions.T @ products, self.means @ directions
        pooled, apart = (projected[first] + projected[second]) / 2, centres[first] - centres[second]
        inverses = np.linalg.inv(pooled)
        slopes = np.einsum("pij,pj->pi", inverses, apart)
        value = (
            np.sum(apart * slopes) / 8
            + np.linalg.slogdet(pooled)[1].sum() / 2
            - np.linalg.slogdet(projected)[1].sum() * n_others / 4
        )
        # The derivatives by each class's projected covariance and mean, then the chain rule.
        by_pooled = inverses / 2 - slopes[:, :, None] * slopes[:, None, :] / 8
        by_projected, by_centre = -np.linalg.inv(projected) * n_others / 4, np.zeros_like(centres)
        for member, sign in ((first, 1), (second, -1)):
            np.add.at(by_projected, member, by_pooled / 2)
            np.add.at(by_centre, member, sign * slopes / 4)
        return float(value), 2 * (products @ by_projected).sum(axis=0) + self.means.T @ by_centre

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
            if end.fun > height - _LEAST_RISE * abs(height) and not is_flatter:
                break
            # Nothing in J keeps the directions apart, so each round starts from a fresh basis.
            basis = np.linalg.qr(end.x.reshape(start.shape))[0]
            if end.nit < _STEPS_PER_ROUND:
                break
        return np.asarray(basis)


def bhattacharyya(sample: Sample, n_components: int) -> Projection:
    """Climb from Fisher's directions and from the best subset, and keep the highest point met."""
    moments = Moments.of(sample, n_components)
    # The climb is in coordinates where all rows have unit covariance, so that it is well scaled.
    spreads = np.sqrt(moments.variances)
    to_inputs, from_inputs = moments.axes / spreads, (moments.axes * spreads).T
    distance = Distance(moments.means / spreads, _whitened_covariances(moments, sample.notes))

    n_fisher = min(n_components, len(moments.sizes) - 1)
    fisher, shrinkage = fisher_directions(moments, n_fisher)
    starts = [
        to_inputs @ _completed(fisher * spreads[:, None], distance.covariances, n_components),
        _best_subset(sample, n_components),
    ]
    ends = [distance.climb(from_inputs @ start, sample.poll) for start in starts]
    if shrinkage:
        # Where no class has any spread, J has a peak too narrow to reach from shrunk directions.
        apart = between(distance.means, moments.sizes)
        unshrunk = leading(apart, n_fisher, distance.covariances.mean(axis=0))[1]
        start = _completed(unshrunk, distance.covariances, n_components)
        ends.insert(0, distance.climb(start, sample.poll))
    # The starts compete too, by the reported J, so the promise rests on nothing about the climb.
    candidates = [to_inputs @ _ordered(end, distance, moments) for end in ends] + starts
    scores = np.array([sample.distance(sample.values @ each) for each in candidates])
    return Projection(candidates[int(np.argmax(scores >= scores.max() * (1 - _ROUNDING)))])


def _whitened_covariances(moments: Moments, notes: list[str]) -> Floats:
    covariances = moments.scatters / (moments.sizes - 1)[:, None, None]
    if min(np.linalg.eigvalsh(covariance)[0] for covariance in covariances) < LEAST_EIGENVALUE:
        covariances += RIDGE * np.eye(len(moments.variances))
        notes.append(
            f"A class has no spread in some direction, so a ridge of {RIDGE:g} bounds J, and such "
            "directions draw the projection. It may fit only these rows: select columns first."
        )
    return np.asarray(covariances / np.sqrt(np.outer(moments.variances, moments.variances)))


def _completed(fisher: Floats, covariances: Floats, count: int) -> Floats:
    """Fisher's directions, then those across them in which the classes' spreads differ most."""
    if fisher.shape[1] == count:
        return fisher
    across = np.linalg.qr(fisher, mode="complete")[0][:, fisher.shape[1] :]
    differences = across.T @ (covariances - covariances.mean(axis=0)) @ across
    extra = leading((differences @ differences).sum(axis=0), count - fisher.shape[1])[1]
    return np.hstack([fisher, across @ extra])


class _Within(Budget):
    """The subset search's own limit, which also ends it when the extraction must end."""

    def __init__(self, outer_poll: Callable[[], None]) -> None:
        super().__init__(max_evaluations=MOST_EVALUATIONS)
        self._outer_poll = outer_poll

    def poll(self) -> None:
        self._outer_poll()

    def lift(self) -> None:
        super().lift()
        self._outer_poll = lambda: None


def _best_subset(sample: Sample, size: int) -> Floats:
    """The best subset of the inputs that the selector finds, as a projection."""
    n_rows, width = sample.values.shape
    search = "sffs" if width > max(n_rows, NEVER_WIDE) else None
    selector, budget = FeatureSelector("bhattacharyya", search, size), _Within(sample.poll)
    result = selector.fit_table(sample.table(sample.values), budget).result_
    chosen = result.best.features
    how = (
        "the best subset of that size (proven)"
        if result.proven_optimal or size == 1
        else f"the best subset of that size that {result.search} found (not proven the best of all)"
    )
    sample.notes.append(
        f"J is at least Fisher's, and at least the {result.best.score:.6g} of "
        f"{listing(sample.names[column] for column in chosen)}: {how}."
    )
    directions = np.zeros((width, size))
    directions[chosen, range(size)] = 1
    return directions


def _ordered(basis: Floats, distance: Distance, moments: Moments) -> Floats:
    """One definite basis of the same space, whichever the climb ended in.

    The components are uncorrelated, with variance 1. Those in which the classes' means and spreads
    differ most come first. Where the classes are points, all differ as much, and the variance of
    the inputs decides.
    """
    projected = basis.T @ distance.covariances @ basis
    differences = projected - projected.mean(axis=0)
    contrast = between(distance.means @ basis, moments.sizes)
    contrast += (differences @ differences).mean(axis=0) / 2
    contrast += _TIE_BREAK * (basis.T * moments.variances / moments.variances.max()) @ basis
    return basis @ leading(contrast, basis.shape[1])[1]

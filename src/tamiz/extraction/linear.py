"""Principal components, and Fisher's discriminant directions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from tamiz.criteria.covariance_matrices import LEAST_EIGENVALUE, RIDGE
from tamiz.extraction.base import Projection, Sample
from tamiz.stats.principal_axes import NOISE, principal_axes
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError
from tamiz.utils.memory import require_memory

_SELECT_FIRST = "Select columns first, or use the method 'pca'."

_MOST_FOR_A_COVARIANCE = 2000


@dataclass(frozen=True, eq=False)
class Moments:
    """The classes on `axes`: orthonormal columns, one for each dimension in which the rows vary.

    Any other direction is constant on these rows, so nothing is lost, and a table of `n` rows
    needs `n` by `n` matrices however wide it is.

    Attributes
    ----------
    variances : ndarray
        Of all rows, along each axis. The axes are uncorrelated.
    sizes, means, scatters : ndarray
        Per class: its total weight, its mean, and its sums of squares and products about that.
    """

    axes: Floats
    variances: Floats
    sizes: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def of(cls, sample: Sample, n_components: int) -> Self:
        sizes = sample.class_weights
        require_memory(
            8 * (4 * len(sizes) + 4) * min(sample.values.shape) ** 2,
            f"The covariances of {len(sizes):,} classes",
            _SELECT_FIRST,
        )
        squares, axes = principal_axes(_weighted(sample))
        variances = squares / sample.weights.sum()
        if len(variances) < n_components:
            raise InputError(
                f"`n_components` asks for {n_components}, but the rows vary in only "
                f"{len(variances)} dimension(s). Ask for fewer."
            )
        means = np.empty((len(sizes), len(variances)))
        scatters = np.empty((len(sizes), len(variances), len(variances)))
        for code, size in enumerate(sizes):
            sample.poll()
            rows = np.flatnonzero(sample.classes == code)
            points, weights = axes.T @ sample.values.T.take(rows, axis=1), sample.weights[rows]
            means[code] = points @ weights / size
            points -= means[code, :, None]
            points *= np.sqrt(weights)
            scatters[code] = points @ points.T
        return cls(axes, variances, sizes, means, scatters)

    @property
    def within(self) -> Floats:
        """The pooled covariance within the classes."""
        return np.asarray(self.scatters.sum(axis=0) / self.sizes.sum())


def _weighted(sample: Sample) -> Floats:
    """Rows whose plain sums of squares and products are the sample's weighted ones."""
    return sample.values * np.sqrt(sample.weights)[:, None] if sample.is_weighted else sample.values


def leading(matrix: Floats, count: int, against: Floats | None = None) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, with eigenvectors of length 1 in `against`'s metric."""
    values, vectors = linalg.eigh(
        matrix, against, subset_by_index=(len(matrix) - count, len(matrix) - 1)
    )
    return values[::-1], vectors[:, ::-1]


def between(means: Floats, sizes: Floats) -> Floats:
    """The covariance of the class means."""
    shares = sizes / sizes.sum()
    apart = means - shares @ means
    return np.asarray(apart.T * shares @ apart)


def pca(sample: Sample, n_components: int) -> Projection:
    """The orthogonal directions of most variance."""
    rows, width = _weighted(sample), sample.values.shape[1]
    if width <= min(len(rows), _MOST_FOR_A_COVARIANCE):
        scatter = rows.T @ rows
        variances, directions = leading(scatter, n_components)
        shares = variances / np.trace(scatter)
    else:
        from sklearn.decomposition import PCA

        # Both are exact; left to itself, PCA would take a randomised solver for a wide table.
        solver = "arpack" if 10 * n_components < min(rows.shape) else "full"
        # PCA centres its rows, which must not move weighted ones: with their negatives, it cannot.
        rows = np.vstack([rows, -rows]) if sample.is_weighted else rows
        model = PCA(n_components, svd_solver=solver, random_state=0).fit(rows)
        shares, directions = model.explained_variance_ratio_, model.components_.T
    sample.notes.append(f"The components hold {shares.sum():.1%} of the standardised variance.")
    return Projection(directions * (shares > NOISE))


def fisher(sample: Sample, n_components: int) -> Projection:
    """The directions of most variance between the classes, for a unit of variance within them."""
    moments = Moments.of(sample, n_components)
    directions, shrinkage = fisher_directions(moments, n_components)
    if shrinkage:
        sample.notes.append(
            "The covariance within the classes is singular, so it was shrunk toward equal, "
            f"uncorrelated variances by a share of {shrinkage:.3g}."
        )
    return Projection(moments.axes @ directions)


def fisher_directions(moments: Moments, count: int) -> tuple[Floats, float]:
    """The directions on the moments' axes, and the shrinkage that they needed.

    scikit-learn's discriminant takes no weights, and drops every direction in which the classes
    have no spread: the very ones that separate them best.
    """
    within, shrinkage = moments.within, 0.0
    spreads = np.sqrt(moments.variances)
    if np.linalg.eigvalsh(within / np.outer(spreads, spreads))[0] < LEAST_EIGENVALUE:
        within, shrinkage = _shrunk(within, moments.sizes.sum(), len(moments.axes))
    return leading(between(moments.means, moments.sizes), count, within)[1], shrinkage


def _shrunk(covariance: Floats, n_rows: float, width: int) -> tuple[Floats, float]:
    """Chen's (2010) oracle approximating shrinkage, for a covariance of `width` inputs."""
    trace, squares = np.trace(covariance), np.sum(covariance**2)
    if trace < RIDGE:
        return np.eye(len(covariance)), 1.0
    excess = (n_rows + 1) * (squares - trace**2 / width)
    share = float((squares + trace**2) / max(excess, squares + trace**2))
    return (1 - share) * covariance + share * trace / width * np.eye(len(covariance)), share

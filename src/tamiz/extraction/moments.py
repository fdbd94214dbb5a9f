"""Class means and covariances, in no more dimensions than the rows span."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from tamiz.extraction.sample import Sample
from tamiz.support.arrays import Floats
from tamiz.support.errors import InputError
from tamiz.support.memory import require_memory

# Below this share of the largest variance, a direction is rounding noise.
NOISE = 1e-12
_SELECT_FIRST = "Select columns first, or use the method 'pca'."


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
        variances, axes = _principal_axes(sample)
        if len(variances) < n_components:
            raise InputError(
                f"n_components (-k) asks for {n_components}, but the rows vary in only "
                f"{len(variances)} dimension(s). Ask for fewer."
            )
        means = np.empty((len(sizes), len(variances)))
        scatters = np.empty((len(sizes), len(variances), len(variances)))
        for code, size in enumerate(sizes):
            sample.poll()
            own = sample.classes == code
            points, weights = sample.values[own] @ axes, sample.weights[own]
            means[code] = weights @ points / size
            points -= means[code]
            points *= np.sqrt(weights)[:, None]
            scatters[code] = points.T @ points
        return cls(axes, variances, sizes, means, scatters)

    @property
    def within(self) -> Floats:
        """The pooled covariance within the classes."""
        return np.asarray(self.scatters.sum(axis=0) / self.sizes.sum())


def _principal_axes(sample: Sample) -> tuple[Floats, Floats]:
    rows = sample.values * np.sqrt(sample.weights / sample.weights.sum())[:, None]
    is_wide = rows.shape[1] > rows.shape[0]
    variances, vectors = linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows, driver="evd")
    real = variances > NOISE * variances[-1]
    variances, vectors = variances[real], vectors[:, real]
    return variances, rows.T @ (vectors / np.sqrt(variances)) if is_wide else vectors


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

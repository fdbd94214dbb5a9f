"""Principal components and Fisher's directions in the space of a Gaussian kernel.

Nystroem's map gives each row coordinates in the span of some landmarks. With every row a landmark
that is exact. The coordinates are summed block by block, so they are never all in memory.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from tamiz.extraction.base import KernelProjection, Sample, row_blocks
from tamiz.extraction.linear import between, leading
from tamiz.stats.principal_axes import NOISE
from tamiz.utils.arrays import Floats

MOST_LANDMARKS = 1000
# Added to the sums of squares within the classes, like `alpha` in kernel ridge regression.
_RIDGE = 1.0


def kernel_pca(sample: Sample, n_components: int, gamma: float) -> KernelProjection:
    if len(sample.values) <= MOST_LANDMARKS and not sample.is_weighted:
        return _exact_pca(sample.values, n_components, gamma)
    mapped = _Mapped.of(sample, gamma)
    variances, directions = leading(mapped.covariance, n_components)
    return mapped.projection(directions * (variances > NOISE))


def kernel_fisher(sample: Sample, n_components: int, gamma: float) -> KernelProjection:
    mapped = _Mapped.of(sample, gamma)
    apart = between(mapped.class_means, sample.class_weights)
    ridge = _RIDGE / sample.weights.sum() * np.eye(len(apart))
    ratios, directions = leading(apart, n_components, mapped.covariance - apart + ridge)
    return mapped.projection(directions * (ratios > NOISE))


def _exact_pca(values: Floats, n_components: int, gamma: float) -> KernelProjection:
    from sklearn.decomposition import KernelPCA

    similarities = rbf_kernel(values, gamma=gamma)
    model = KernelPCA(n_components, kernel="precomputed", random_state=0).fit(similarities)
    real = model.eigenvalues_ > NOISE * len(values)
    directions = model.eigenvectors_ * real / np.sqrt(np.where(real, model.eigenvalues_, 1))
    return KernelProjection(directions, similarities.mean(axis=0), values, gamma)


@dataclass(frozen=True, eq=False)
class _Mapped:
    """The moments of the rows under a fitted `Nystroem`. `means` are the kernel's own."""

    nystroem: Any
    means: Floats
    class_means: Floats
    covariance: Floats

    @classmethod
    def of(cls, sample: Sample, gamma: float) -> Self:
        from sklearn.kernel_approximation import Nystroem

        chosen = _landmarks(sample)
        nystroem = Nystroem(gamma=gamma, n_components=len(chosen), random_state=0).fit(chosen)
        landmarks, mapping = nystroem.components_, nystroem.normalization_.T
        sizes = sample.class_weights
        sums, squares = np.zeros((len(sizes), len(chosen))), np.zeros((len(chosen), len(chosen)))
        for rows in row_blocks(len(sample.values), len(chosen)):
            sample.poll()
            similarities = rbf_kernel(sample.values[rows], landmarks, gamma=gamma)
            weights = sample.weights[rows]
            sums += (
                (sample.classes[rows] == np.arange(len(sizes))[:, None]) * weights @ similarities
            )
            points = similarities @ mapping
            points *= np.sqrt(weights)[:, None]
            squares += points.T @ points
        means = sums.sum(axis=0) / sizes.sum()
        covariance = squares / sizes.sum() - np.outer(means @ mapping, means @ mapping)
        return cls(nystroem, means, sums / sizes[:, None] @ mapping, covariance)

    def projection(self, directions: Floats) -> KernelProjection:
        fitted = self.nystroem
        return KernelProjection(
            fitted.normalization_.T @ directions, self.means, fitted.components_, fitted.gamma
        )


def _landmarks(sample: Sample) -> Floats:
    n_rows = len(sample.values)
    if n_rows <= MOST_LANDMARKS:
        return sample.values
    sample.notes.append(
        f"The kernel is approximated from {MOST_LANDMARKS:,} of the {n_rows:,} rows (Nystroem)."
    )
    shares = sample.weights / sample.weights.sum()
    rows = np.random.default_rng(sample.seed).choice(n_rows, MOST_LANDMARKS, False, shares)
    return sample.values[rows]

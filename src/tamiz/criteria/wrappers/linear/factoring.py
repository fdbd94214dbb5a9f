"""The pseudo-inverse of a subset's scatter matrix, from which the candidates' follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from tamiz.criteria.wrappers.linear.scatter import Scatter
from tamiz.criteria.wrappers.linear.stepping import SMALL_SIDE
from tamiz.support.arrays import Floats, Ints

# A column is collinear with others when what they leave unexplained is within both these shares:
# of its own variance, and of the summed variances of the terms that cancel.
OF_COLUMN = 1e-9
OF_TERMS = 1e-12


@dataclass(frozen=True, eq=False)
class Factor:
    """A factored scatter matrix ``G``.

    Attributes
    ----------
    root : ndarray
        Of shape (rank, columns). ``root.T @ root`` is the pseudo-inverse of ``G``.
    null : ndarray
        The orthogonal projector on the null space of ``G``; without rows if there is none.
    variances : ndarray
        The diagonal of ``G``.
    inflation : float
        The summed variance inflation factors of the independent columns. It bounds one over the
        least eigenvalue of their correlations, and so the growth of rounding errors.
    dropped : float
        The largest share of its terms' variance that a collinearity leaves unexplained.
    """

    root: Floats
    null: Floats
    variances: Floats
    inflation: float
    log_determinant: float = -np.inf
    dropped: float = 0.0

    @cached_property
    def inverse(self) -> Floats:
        return self.root.T @ self.root


def factor(
    scatter: Scatter, subset: Ints, n_rows: int, of_terms: float = OF_TERMS
) -> Factor | None:
    """Factor by pivoted Cholesky. None if the rank is in doubt, or the subset is far too wide."""
    size = len(subset)
    if size > max(n_rows, SMALL_SIDE):
        return None
    variances = scatter.diagonal[subset]
    if not variances.any():
        return Factor(np.empty((0, size)), np.eye(size), variances, 0.0, -np.inf if size else 0.0)
    scales = np.sqrt(np.where(variances > 0, variances, 1.0))
    correlations = scatter.among(subset) / scales / scales[:, None]
    packed, pivots, rank, _ = lapack.dpstrf(correlations.T, tol=OF_COLUMN, lower=1, overwrite_a=1)
    if rank == 0:  # the squares overflowed
        return None
    lower = np.tril(packed[:, :rank])
    inverse, _ = lapack.dtrtri(lower[:rank], lower=1)
    free, bound = pivots[:rank] - 1, pivots[rank:] - 1
    root = np.zeros((rank, size))
    root[:, free] = inverse / scales[free]
    inflation = float(np.square(inverse).sum())
    if rank == size:
        log_determinant = 2 * np.log(lower.diagonal() * scales[free]).sum()
        return Factor(root, np.empty((0, size)), variances, inflation, log_determinant)

    slopes = lower[rank:] @ inverse
    unexplained = (variances[bound] > 0) - np.vecdot(lower[rank:], lower[rank:])
    dropped = float((unexplained / (1 + np.vecdot(slopes, slopes))).max())
    if dropped > of_terms:
        return None
    null = _null_projector(slopes * scales[bound, None] / scales[free], free, bound)
    return Factor(root - root @ null, null, variances, inflation, dropped=dropped)


def _null_projector(slopes: Floats, free: Ints, bound: Ints) -> Floats:
    """For ``x[bound] = slopes @ x[free]``, from the thinner of the null space and the range."""
    size = len(free) + len(bound)
    by_null = len(bound) <= len(free)
    own, other, links = (bound, free, -slopes.T) if by_null else (free, bound, slopes)
    span = np.empty((size, len(own)))
    span[own], span[other] = np.eye(len(own)), links
    basis = np.linalg.qr(span)[0]
    projector: Floats = basis @ basis.T
    return projector if by_null else np.eye(size) - projector

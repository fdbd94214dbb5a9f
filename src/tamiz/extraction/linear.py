"""Principal components, and Fisher's discriminant directions."""

import numpy as np

from tamiz.criteria.covariance.terms import LEAST_EIGENVALUE, RIDGE
from tamiz.extraction.moments import NOISE, Moments, between, leading
from tamiz.extraction.sample import Projection, Sample
from tamiz.support.arrays import Floats

_MOST_FOR_A_COVARIANCE = 2000


def pca(sample: Sample, n_components: int) -> Projection:
    """The orthogonal directions of most variance."""
    from sklearn.decomposition import PCA

    rows = sample.values
    if sample.is_weighted:
        # PCA takes no weights. These rows have mean 0 and, but for a factor, the same covariance.
        rows = rows * np.sqrt(sample.weights)[:, None]
        rows = np.vstack([rows, -rows])
    # All three are exact; left to itself, PCA would take a randomised solver for a wide table.
    if rows.shape[1] <= min(len(sample.values), _MOST_FOR_A_COVARIANCE):
        solver = "covariance_eigh"
    else:
        solver = "arpack" if 10 * n_components < min(sample.values.shape) else "full"
    model = PCA(n_components, svd_solver=solver, random_state=0).fit(rows)
    shares = model.explained_variance_ratio_
    sample.notes.append(f"The components hold {shares.sum():.1%} of the standardised variance.")
    return Projection(model.components_.T * (shares > NOISE))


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

"""Predictions from coefficients.

These loops stand in for BLAS, which may round the rows at the edge of a block differently: equal
test rows must get equal predictions, or ROC AUC would rank them.
"""

import numpy as np

from tamiz.criteria.wrappers.linear.stepping import Step
from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel

_TIED = 1e-10


def predict_linear(
    shared: Floats, own: Floats, intercepts: Floats, step: Step, test: Floats, out: Floats
) -> None:
    """Fill `out` from coefficients laid out as in `Solutions`.

    A classifier has none for its first class, whose output is zero: the others are log odds.
    """
    _predict_linear(shared, own, intercepts, test[step.subset], test, step.moved, step.bounds, out)


@kernel
def _predict_linear(
    shared: Floats,
    own: Floats,
    intercepts: Floats,
    subset_test: Floats,
    test: Floats,
    moved: Ints,
    bounds: Ints,
    out: Floats,
) -> None:
    skipped = out.shape[1] - shared.shape[1]
    for candidate in range(len(out)):
        out[candidate, 0, :] = 0.0
        for target in range(shared.shape[1]):
            values = out[candidate, skipped + target]
            values[:] = intercepts[candidate, target]
            _accumulate(values, shared[candidate, target], subset_test)
            for i in range(bounds[candidate], min(bounds[candidate + 1], own.shape[1])):
                _accumulate(values, own[target, i : i + 1], test[moved[i] :])


@kernel
def product(left: Floats, right: Floats) -> Floats:
    """``left @ right``."""
    out = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        _accumulate(out[row], left[row], right)
    return out


@kernel(fastmath=False)
def _accumulate(total: Floats, times: Floats, rows: Floats) -> None:
    """Add ``times @ rows``, four rows to a pass over `total`."""
    in_fours = len(times) - len(times) % 4
    for j in range(0, in_fours, 4):
        a, b, c, d = times[j], times[j + 1], times[j + 2], times[j + 3]
        for i in range(len(total)):
            total[i] += (
                a * rows[j, i] + b * rows[j + 1, i] + c * rows[j + 2, i] + d * rows[j + 3, i]
            )
    for j in range(in_fours, len(times)):
        a = times[j]
        for i in range(len(total)):
            total[i] += a * rows[j, i]


@kernel
def level_ties(decisions: Floats) -> None:
    """Make a row's best classes tie exactly where rounding may have parted them.

    A scoring that needs the predicted class then leaves that fit to scikit-learn.
    """
    n_candidates, n_classes, n_test = decisions.shape
    best = np.empty(n_test)
    for candidate in range(n_candidates):
        best[:] = -np.inf
        for k in range(n_classes):
            for i in range(n_test):
                best[i] = max(best[i], decisions[candidate, k, i])
        for k in range(n_classes):
            for i in range(n_test):
                value = decisions[candidate, k, i]
                decisions[candidate, k, i] = best[i] if best[i] - value <= _TIED else value

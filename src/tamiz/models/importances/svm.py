"""Column scores for support vector machines (Guyon et al. 2002)."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.models.importances.trained import Trained, dense, variances
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

KERNELS = ("rbf", "poly", "sigmoid")
_RBF, _POLY = KERNELS.index("rbf"), KERNELS.index("poly")
_TERMS_PER_SLICE = 1 << 22


def squared_weights(trained: Trained, _: Context) -> Floats:
    """A linear machine's squared weights, as they would be on standardised inputs."""
    squares = np.square(trained.coefficients).sum(axis=0)
    inputs = trained.inputs
    if not sparse.issparse(inputs):  # to XGBoost's linear booster a missing value is zero
        inputs = np.nan_to_num(inputs)
    return trained.per_column(squares * variances(inputs, trained.weights))


def kernel_changes(trained: Trained, context: Context) -> Floats:
    """``(a'Ka - a'K(-j)a) / 2`` for signed multipliers `a`, and the kernel without column `j`."""
    machine, owners = trained.predictor, trained.owners
    require_memory(16 * len(machine.support_) * len(owners), "The support vectors")
    order = np.argsort(owners, kind="stable")
    vectors = np.ascontiguousarray(dense(machine.support_vectors_)[:, order])
    starts = np.searchsorted(owners[order], np.arange(trained.n_columns + 1))
    signed = np.ascontiguousarray(_multipliers(machine).T)
    shape = KERNELS.index(machine.kernel)
    settings = np.array([_gamma(trained), machine.coef0, machine.degree], np.float64)
    parts = context.map(
        lambda rows: _changes(vectors, signed, starts, shape, settings, rows.start, rows.stop),
        slices(len(vectors), _TERMS_PER_SLICE // max(vectors.size, 1)),
    )
    return sum(parts, np.zeros(trained.n_columns))


def _multipliers(machine: Any) -> Floats:
    """The signed multipliers of all support vectors, with one row per pair of classes."""
    packed = dense(machine.dual_coef_)
    if len(packed) == 1:
        return packed
    # libsvm keeps, for a vector of one class, a row for each of the other classes in order.
    classes = np.repeat(np.arange(len(packed) + 1), machine.n_support_)
    return np.array(
        [
            (classes == first) * packed[second - 1] + (classes == second) * packed[first]
            for first, second in combinations(range(len(packed) + 1), 2)
        ]
    )


def _gamma(trained: Trained) -> float:
    """The value that scikit-learn's ``"scale"`` and ``"auto"`` stood for in training."""
    gamma, width = trained.predictor.gamma, len(trained.owners)
    if gamma != "scale":
        return 1 / width if gamma == "auto" else float(gamma)
    inputs = trained.inputs
    is_sparse = sparse.issparse(inputs)
    variance = inputs.power(2).mean() - inputs.mean() ** 2 if is_sparse else inputs.var()
    return 1 / float(width * variance) if variance else 1.0


@kernel
def _changes(
    vectors: Floats,
    signed: Floats,
    starts: Ints,
    shape: int,
    settings: Floats,
    start: int,
    stop: int,
) -> Floats:
    """The terms of `kernel_changes` for the pairs whose later vector is in a range.

    Each kernel is a function of a sum over inputs, from which a column's part is taken out.
    """
    changes = np.zeros(len(starts) - 1)
    parts = np.empty(len(changes))
    for later in range(start, stop):
        for earlier in range(later + 1):
            product = 0.0
            for pair in range(signed.shape[1]):
                product += signed[later, pair] * signed[earlier, pair]
            if earlier == later:
                product /= 2
            whole = 0.0
            for column in range(len(parts)):
                part = 0.0
                for place in range(starts[column], starts[column + 1]):
                    one, other = vectors[later, place], vectors[earlier, place]
                    part += (one - other) ** 2 if shape == _RBF else one * other
                parts[column] = part
                whole += part
            with_all = _similarity(whole, shape, settings)
            for column in range(len(parts)):
                if parts[column] != 0:
                    without = _similarity(whole - parts[column], shape, settings)
                    changes[column] += product * (with_all - without)
    return changes


@kernel(inline="always")
def _similarity(total: float, shape: int, settings: Floats) -> float:
    gamma, offset, degree = settings[0], settings[1], int(settings[2])
    if shape == _RBF:
        return float(np.exp(-gamma * total))
    if shape == _POLY:
        return float((gamma * total + offset) ** degree)
    return float(np.tanh(gamma * total + offset))

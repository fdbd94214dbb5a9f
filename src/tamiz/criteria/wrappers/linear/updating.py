"""Solutions of least norm to ``G w = b`` as columns come and go (Greville 1960).

``G`` is a scatter matrix and there are several right sides ``b``, the `targets`. A category's
indicators move one after the other. A column that is collinear with the rest changes the null
space instead of the rank, which matters for test rows that break the collinearity.
"""

from typing import NamedTuple

import numpy as np

from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel

_ANY_ORDER = {"reassoc", "contract"}

# Less is only rounding: a column's share of the variance of a collinearity's terms, and the square
# of its entry in a null vector of length one.
_LEAST_SHARE = 1e-15
_LEAST_ENTRY = 1e-24


class Solutions(NamedTuple):
    """What the kernels write, by candidate.

    Attributes
    ----------
    shared : ndarray
        Of shape (candidates, targets, subset): ``w`` for the subset's columns.
    own : ndarray
        Of shape (targets, moved columns): ``w`` for the added columns.
    explained : ndarray
        Of shape (candidates, targets, targets): ``b' w``.
    inflations, dropped : ndarray
        As in `Factor`; they start as the subset's.
    traces : ndarray
        Of the pseudo-inverse. It bounds one over the least eigenvalue of ``G`` that is not zero.
    """

    shared: Floats
    own: Floats
    explained: Floats
    ranks: Ints
    inflations: Floats
    dropped: Floats
    traces: Floats


@kernel(fastmath=_ANY_ORDER)
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel(fastmath=_ANY_ORDER)
def _add(total: Floats, times: float, part: Floats) -> None:
    for i in range(len(part)):
        total[i] += times * part[i]


@kernel(fastmath=_ANY_ORDER)
def _terms(direction: Floats, variances: Floats) -> float:
    """The summed variances of the terms of a combination of columns."""
    total = 0.0
    for i in range(len(direction)):
        total += direction[i] * direction[i] * variances[i]
    return total


@kernel
def solve_additions(
    root: Floats,
    variances: Floats,
    targets: Floats,
    between: Floats,
    blocks: Floats,
    block_starts: Ints,
    own_targets: Floats,
    bounds: Ints,
    of_column: float,
    of_terms: float,
    out: Solutions,
) -> None:
    """Grow a `Factor`'s root by each candidate."""
    size, n_targets = len(variances), len(targets)
    work = np.empty((0, 0))
    for candidate in range(len(bounds) - 1):
        first, width = bounds[candidate], bounds[candidate + 1] - bounds[candidate]
        block = blocks[block_starts[candidate] :]
        rank = len(root)
        if work.shape[1] != size + width:
            work = np.empty((rank + width + 2 + 2 * n_targets, size + width))
        work[:] = 0.0
        products, spreads = work[-1], work[-2]
        sides, solved = work[rank + width :], work[rank + width + n_targets :]
        for row in range(rank):
            _add(work[row], 1.0, root[row])
        _add(spreads, 1.0, variances)

        for i in range(width):
            for j in range(size):
                products[j] = between[first + i, j]
            for j in range(i + 1):
                products[size + j] = block[i * width + j]
            variance = spreads[size + i] = products[size + i]
            # The new column less its regression on the others, and the variance that is left.
            residual, left = work[rank], variance
            residual[size + i] = 1.0
            for row in range(rank):
                along = _dot(work[row], products)
                left -= along * along
                _add(residual, -along, work[row])
            terms = _terms(residual, spreads)
            if left > min(of_column * variance, of_terms * terms):
                scale = 1 / np.sqrt(left)
                out.inflations[candidate] += terms / left
                rank += 1
            else:
                scale, length = 0.0, _dot(residual, residual)
                if left > 0:
                    out.dropped[candidate] = max(out.dropped[candidate], left / terms)
                for row in range(rank):
                    _add(work[row], -_dot(work[row], residual) / length, residual)
            for j in range(size + width):
                residual[j] *= scale

        for target in range(n_targets):
            _add(sides[target], 1.0, targets[target])
            for i in range(width):
                sides[target, size + i] = own_targets[target, first + i]
            for row in range(rank):
                _add(solved[target], _dot(work[row], sides[target]), work[row])
            for i in range(width):
                out.own[target, first + i] = solved[target, size + i]
            for j in range(size):
                out.shared[candidate, target, j] = solved[target, j]
        for row in range(rank):
            out.traces[candidate] += _dot(work[row], work[row])
        out.ranks[candidate] = rank
        _explain(sides, solved, out.explained[candidate])


@kernel
def solve_removals(
    inverse: Floats,
    null: Floats,
    variances: Floats,
    targets: Floats,
    places: Ints,
    bounds: Ints,
    out: Solutions,
) -> None:
    """Shrink the pseudo-inverse ``A`` by each candidate. `out` starts as the subset's solution.

    Without column ``j`` it is ``E A E'``, where ``E = I - v e_j' / v_j``, and ``v`` is the null
    vector nearest to ``e_j`` or, if all are orthogonal to that, ``A e_j``. A column has no
    part in a collinearity where its share of the terms' variance is not well above the one dropped.
    """
    size = len(variances)
    for candidate in range(len(bounds) - 1):
        gone = places[bounds[candidate] : bounds[candidate + 1]]
        solved = out.shared[candidate]
        least_share = max(10 * out.dropped[candidate], _LEAST_SHARE)
        work = np.zeros((2 * len(gone) + 1, size))
        rows, nulls, diagonal = work, work[len(gone) :], work[-1]
        for j in range(size):
            diagonal[j] = inverse[j, j]
        for i in range(len(gone)):
            _add(rows[i], 1.0, inverse[gone[i]])
            if len(null):
                _add(nulls[i], 1.0, null[gone[i]])

        for i in range(len(gone)):
            column, row, v = gone[i], rows[i], nulls[i]
            # A projector's diagonal is its row's squared length, which is far less noisy.
            entry = _dot(v, v)
            v[column] = entry
            has_part = entry * entry * variances[column] > least_share * _terms(v, variances)
            if variances[column] == 0 or (has_part and entry > _LEAST_ENTRY):
                for later in range(i + 1, len(gone)):
                    _add(nulls[later], -nulls[later, column] / entry, v)
            else:
                v = row
                out.ranks[candidate] -= 1
            pivot = v[column]
            for target in range(len(targets)):
                _add(solved[target], -_dot(v, targets[target]) / pivot, row)
                _add(solved[target], -solved[target, column] / pivot, v)
                solved[target, column] = 0.0
            for later in range(i + 1, len(gone)):
                _add(rows[later], -v[gone[later]] / pivot, row)
                _add(rows[later], -rows[later, column] / pivot, v)
            for j in range(size):
                diagonal[j] += v[j] / pivot * (v[j] / pivot * row[column] - 2 * row[j])
            out.inflations[candidate] = max(out.inflations[candidate], _dot(diagonal, variances))

        for j in range(size):
            out.traces[candidate] += diagonal[j]
        _explain(targets, solved, out.explained[candidate])


@kernel
def _explain(targets: Floats, solved: Floats, explained: Floats) -> None:
    for first in range(len(explained)):
        for second in range(len(explained)):
            explained[first, second] = _dot(targets[first], solved[second])

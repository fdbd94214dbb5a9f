"""Scatter matrices and their pseudo-inverses, updated as columns come and go.

``G`` is a scatter matrix and there are several right sides ``b``, the `targets`. A category's
indicators move one after the other. A column that is collinear with the rest changes the null
space instead of the rank, which matters for test rows that break the collinearity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tamiz.data.table import ALL
from tamiz.models.incremental.base import EncodedFold
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

# A square matrix of this many rows is small, whatever the size of the table.
SMALL_SIDE = 1000
_MOST_WHOLE_COLUMNS = 400
_MOST_WHOLE_FOLDS = 20

_ANY_ORDER = {"reassoc", "contract"}

# Less is only rounding: a column's share of the variance of a collinearity's terms, and the square
# of its entry in a null vector of length one.
_LEAST_SHARE = 1e-15
_LEAST_ENTRY = 1e-24

# A column is collinear with others when what they leave unexplained is within both these shares:
# of its own variance, and of the summed variances of the terms that cancel.
OF_COLUMN = 1e-9
OF_TERMS = 1e-12


@kernel(fastmath={"reassoc"})
def centre(values: Floats, rows: Ints, bounds: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's deviations from its mean in each group, and those means.

    Group ``g`` is ``rows[bounds[g]:bounds[g + 1]]``; deviations and `weights` are in the order of
    `rows`. The means are measured from the column's first value, so a large offset costs no
    digits. A column that is constant in a group deviates by exactly zero.
    """
    deviations = np.empty((len(values), len(rows)))
    means = np.empty((len(bounds) - 1, len(values)))
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        members, shares = rows[start:stop], weights[start:stop]
        total = 0.0
        for share in shares:
            total += share
        for column in range(len(values)):
            source, part = values[column], deviations[column, start:stop]
            first = source[members[0]]
            for i in range(len(part)):
                part[i] = source[np.uint64(members[i])] - first
            mean = 0.0
            for i in range(len(part)):
                mean += shares[i] * part[i]
            mean /= total
            for i in range(len(part)):
                part[i] -= mean
            means[group, column] = _mean_from(source[0], first, mean)
    return deviations, means


@kernel(fastmath=False)
def _mean_from(origin: float, first: float, mean_from_first: float) -> float:
    """Compiled apart, as the order of these sums matters."""
    return (first - origin) + mean_from_first


def centre_all(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`centre` with all rows in one group."""
    n_rows = len(weights)
    deviations, means = centre(values, np.arange(n_rows), np.array([0, n_rows]), weights)
    return deviations, means[0]


def from_mean(fold: EncodedFold, means: Floats, columns: Ints | slice = ALL) -> Floats:
    """Some columns of the test rows, measured from means that `centre` gave."""
    test = fold.test[columns] - fold.train[columns, :1]
    test -= means[columns, None]
    return test


class Scatter:
    """The matrix ``deviations @ deviations.T + ridge * I``, read in parts.

    Attributes
    ----------
    blocks : ndarray
        The square block of each column's own encoded columns, flat, from ``block_starts[column]``.
    """

    def __init__(self, deviations: Floats, fold: EncodedFold, ridge: float = 0.0) -> None:
        self.deviations = deviations
        self._ridge = ridge
        n_encoded, n_rows = deviations.shape
        # The whole matrix pays where it is small and its fold is one of few, so likely to be kept.
        few_folds = fold.test.shape[1] * _MOST_WHOLE_FOLDS >= fold.train.shape[1]
        is_whole = few_folds and n_encoded <= min(n_rows, _MOST_WHOLE_COLUMNS)
        self._whole = deviations @ deviations.T if is_whole else None

        self.diagonal: Floats = np.vecdot(deviations, deviations) + ridge
        widths = np.diff(fold.starts)
        self.block_starts = np.cumsum(widths**2) - widths**2
        self.blocks = np.empty(widths @ widths)
        self.blocks[self.block_starts] = self.diagonal[fold.starts[:-1]]
        for column in np.flatnonzero(widths > 1):
            block = self.among(np.arange(fold.starts[column], fold.starts[column + 1])).ravel()
            self.blocks[self.block_starts[column] :][: len(block)] = block

    def among(self, columns: Ints) -> Floats:
        square: Floats
        if self._whole is not None:
            square = self._whole[columns].take(columns, axis=1)
        else:
            rows = self.deviations[columns]
            square = rows @ rows.T
        square.flat[:: len(columns) + 1] += self._ridge
        return square

    def between(self, many: Ints, few: Ints) -> Floats:
        """The part for two sets of encoded columns that have none in common."""
        part: Floats
        if self._whole is not None:
            part = self._whole[many].take(few, axis=1)
        elif (high := many.max() + 1) - (low := many.min()) <= 2 * len(many):
            # Multiplying a few needless rows is cheaper than copying the rest.
            part = (self.deviations[low:high] @ self.deviations[few].T)[many - low]
        else:
            part = self.deviations[many] @ self.deviations[few].T
        return part


class Solutions(NamedTuple):
    """What the kernels write, by candidate.

    Attributes
    ----------
    shared : ndarray
        Of shape (candidates, targets, subset): ``w`` for the subset's columns.
    added : ndarray
        Of shape (targets, moved columns): ``w`` for the added columns.
    explained : ndarray
        Of shape (candidates, targets, targets): ``b' w``.
    inflations, dropped : ndarray
        As in `Factor`; they start as the subset's.
    traces : ndarray
        Of the pseudo-inverse. It bounds one over the least eigenvalue of ``G`` that is not zero.
    """

    shared: Floats
    added: Floats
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
    added_targets: Floats,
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
                sides[target, size + i] = added_targets[target, first + i]
            for row in range(rank):
                _add(solved[target], _dot(work[row], sides[target]), work[row])
            for i in range(width):
                out.added[target, first + i] = solved[target, size + i]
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
    thinner, other, links = (bound, free, -slopes.T) if by_null else (free, bound, slopes)
    span = np.empty((size, len(thinner)))
    span[thinner], span[other] = np.eye(len(thinner)), links
    basis = np.linalg.qr(span)[0]
    projector: Floats = basis @ basis.T
    return projector if by_null else np.eye(size) - projector

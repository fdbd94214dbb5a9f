"""One class's normal density at the test rows, as columns come and go.

Its deviance is ``x' C^-1 x + log det C``, for a covariance ``C`` and ``x`` measured from the mean.
Added columns bring ``e' S^-1 e + log det S``, where ``e`` is what the subset leaves unexplained of
them and ``S`` is the covariance of that. Removed columns bring ``-e' S^-1 e + log det S``, where
``e`` is their part of ``C^-1 x`` and ``S`` their block of ``C^-1``.
"""

from typing import NamedTuple

import numpy as np

from tamiz.criteria.wrappers.linear.factoring import Factor
from tamiz.criteria.wrappers.linear.predicting import product
from tamiz.criteria.wrappers.linear.scatter import Scatter
from tamiz.criteria.wrappers.linear.stepping import Step
from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel


class Densities(NamedTuple):
    """By candidate: the deviance of each test row, the trace of ``C^-1``, and the inflation."""

    deviances: Floats
    traces: Floats
    inflations: Floats


class Gaussian:
    """The density on a subset whose covariance has full rank."""

    def __init__(self, base: Factor, test: Floats) -> None:
        self._base = base
        self._whitened = product(base.root, test)
        self._deviances = np.square(self._whitened).sum(axis=0) + base.log_determinant
        self._trace = np.square(base.root).sum()

    def add(self, step: Step, scatter: Scatter, test: Floats) -> Densities:
        """`test` has the step's moved columns."""
        loadings = scatter.between(step.moved, step.subset) @ self._base.root.T
        errors = test - product(loadings, self._whitened)
        starts = scatter.block_starts[step.candidates]
        slopes = -loadings @ self._base.root
        return self._move(step, errors, loadings, slopes, scatter.blocks, starts)

    def remove(self, step: Step) -> Densities:
        loadings = np.ascontiguousarray(self._base.root.T[step.places])
        errors = product(loadings, self._whitened)
        slopes = loadings @ self._base.root
        return self._move(step, errors, loadings, slopes, np.empty(0), np.empty(0, np.int64))

    def _move(
        self,
        step: Step,
        errors: Floats,
        loadings: Floats,
        slopes: Floats,
        blocks: Floats,
        block_starts: Ints,
    ) -> Densities:
        count, base = len(step.candidates), self._base
        deviances = np.tile(self._deviances, (count, 1))
        out = Densities(deviances, np.full(count, self._trace), np.full(count, base.inflation))
        _eliminate(errors, loadings, slopes, base.variances, blocks, block_starts, step.bounds, out)
        return out


@kernel(fastmath={"contract"})
def _eliminate(
    errors: Floats,
    loadings: Floats,
    slopes: Floats,
    variances: Floats,
    blocks: Floats,
    block_starts: Ints,
    bounds: Ints,
    out: Densities,
) -> None:
    """Add each candidate's part to `out`, by Gaussian elimination on its ``S``.

    With `blocks` it is added, and ``S`` is its block less the products of its `loadings`. Without,
    it is removed, and ``S`` is those products. ``e`` is `errors`, which is overwritten; it comes
    from the subset's columns by `slopes`. A singular ``S`` gives an infinite inflation.
    """
    adding = len(blocks) > 0
    sign, size = (1.0 if adding else -1.0), len(variances)
    for candidate in range(len(bounds) - 1):
        first, width = bounds[candidate], bounds[candidate + 1] - bounds[candidate]
        block = blocks[block_starts[candidate] if adding else 0 :]
        # Each row is one of S, then the weights in e of the subset's columns and the added ones.
        rows = np.zeros((width, 2 * width + size))
        for i in range(width):
            for j in range(i, width):
                total = block[i * width + j] if adding else 0.0
                for column in range(size):
                    total -= sign * loadings[first + i, column] * loadings[first + j, column]
                rows[i, j] = total
            for column in range(size):
                rows[i, width + column] = slopes[first + i, column]
            rows[i, width + size + i] = adding

        for i in range(width):
            pivot, error = rows[i, i], errors[first + i]
            log_pivot, times = np.log(pivot), sign / pivot
            for row in range(len(error)):
                out.deviances[candidate, row] += times * error[row] * error[row] + log_pivot
            length = terms = 0.0
            for column in range(size + (i + 1 if adding else 0)):
                square = rows[i, width + column] ** 2
                own = column - size
                length += square
                terms += square * (variances[column] if own < 0 else block[own * width + own])
            out.traces[candidate] += times * length
            if not pivot > 0:
                out.inflations[candidate] = np.inf
            elif adding:
                out.inflations[candidate] += terms / pivot
            for later in range(i + 1, width):
                times = rows[i, later] / pivot
                for j in range(later, rows.shape[1]):
                    rows[later, j] -= times * rows[i, j]
                for row in range(len(error)):
                    errors[first + later, row] -= times * error[row]

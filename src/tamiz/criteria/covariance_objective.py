"""A sum of quadratic forms and log-determinants, with all of a step's moves scored at once."""

import math

import numpy as np
from scipy.linalg import lapack

from tamiz.criteria.covariance_matrices import RIDGE, Design, Scatters
from tamiz.engine.objective import Objective, QuadraticForm, Subset
from tamiz.utils.arrays import Array, Floats, Ints, spans_of
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_MOST_WALKED_CELLS = 60_000_000
_LARGEST_BY_KERNEL = 128
_CELLS_AT_ONCE = 1 << 22


@kernel
def value_of(squares: Floats, vectors: Floats, quadratic: Floats, determinant: Floats) -> float:
    """``sum_m w_m b' A^-1 b + v_m ln det A``. Overwrites the matrices and the vectors."""
    total, width = 0.0, vectors.shape[1]
    for term in range(len(squares)):
        for pivot in range(width):
            variance, known = squares[term, pivot, pivot], vectors[term, pivot]
            total += quadratic[term] * (known * known) / variance
            if determinant[term]:
                total += determinant[term] * math.log(variance)
            for row in range(pivot + 1, width):
                slope = squares[term, pivot, row] / variance
                vectors[term, row] -= slope * known
                # Unsigned positions need no test for a negative one, so the loop is vectorised.
                for column in range(np.uint64(row), np.uint64(width)):
                    squares[term, row, column] -= slope * squares[term, pivot, column]
    return total


def total_value(
    squares: Floats, vectors: Floats, quadratic: Floats, determinant: Floats, context: Context
) -> float:
    """`value_of`, by LAPACK where the matrices are large."""
    if vectors.shape[1] <= _LARGEST_BY_KERNEL:
        return value_of(squares, vectors, quadratic, determinant)
    return _solve(squares, vectors, quadratic, determinant, context)[0]


def _solve(
    squares: Floats, vectors: Floats, quadratic: Floats, determinant: Floats, context: Context
) -> tuple[float, Floats]:
    """The value and ``A^-1 b``. Leaves the upper Cholesky factors in `squares`."""
    value, slopes = 0.0, np.empty_like(vectors)
    for term, (square, vector) in enumerate(zip(squares, vectors, strict=True)):
        context.poll()
        factor = lapack.dpotrf(square)[0]
        slopes[term] = lapack.dpotrs(factor, vector)[0]
        value += quadratic[term] * (vector @ slopes[term])
        value += determinant[term] * 2 * np.log(factor.diagonal()).sum()
        square[:] = factor
    return value, slopes


@kernel
def extend(factor: Floats, count: int, pivot: int) -> None:
    """Turn row `count`, a row of the matrix, into the next row of its Cholesky factor."""
    row = factor[count]
    for earlier in range(count):
        slope = factor[earlier, pivot]
        for column in range(len(row)):
            row[column] -= slope * factor[earlier, column]
    scale = 1 / math.sqrt(row[pivot])
    for column in range(len(row)):
        row[column] *= scale


def gains(variances: Floats, residuals: Floats, quadratic: Floats, determinant: Floats) -> Floats:
    """What single pivots add to the value, from their entries in each term."""
    total = quadratic @ (residuals**2 / variances)
    return total + determinant @ np.log(variances) if determinant.any() else total


class Quadratic(Objective):
    """The value of `QuadraticForm`. A step forward extends one Cholesky factor; a step back reads
    every removal off one inverse."""

    empty_score = 0.0

    def __init__(
        self,
        design: Design,
        terms: Scatters,
        quadratic: Floats,
        determinant: Floats,
        context: Context,
    ) -> None:
        self.terms, self.quadratic, self.determinant = terms, quadratic, determinant
        self.context = context
        self.starts, self.widths = design.starts, np.diff(design.starts)
        self.notes = list(design.notes)
        if terms.is_regularised:
            self.notes.append(
                f"The covariances are singular, so they were regularised: a ridge of {RIDGE:g} was "
                "added to the standardised variances. Scores and proofs are of that matrix."
            )
        # Rows of the Cholesky factor of [A b] over all coefficients, for the pivots so far.
        self._pivots: list[int] = []
        self._factor = np.empty((terms.n_terms, 0, terms.width + 1))

    def score(self, subset: Subset) -> float:
        chosen = self._coefficients(subset)
        return float(self._scores(self._value(chosen), len(subset), len(chosen)))

    def _value(self, chosen: Ints) -> float:
        squares, vectors = self.terms.square(chosen), self.terms.vectors.take(chosen, axis=1)
        return total_value(squares, vectors, self.quadratic, self.determinant, self.context)

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        factor = self._factor_for(self._coefficients(subset).tolist())
        rows, solved = factor[:, :, :-1], factor[:, :, -1]
        pivots = rows[:, np.arange(len(self._pivots)), self._pivots]
        value = self.quadratic @ (solved**2).sum(1) + self.determinant @ np.log(pivots**2).sum(1)
        variances = self.terms.diagonals - np.einsum("mkp,mkp->mp", rows, rows)
        residuals = self.terms.vectors - (solved[:, None] @ rows)[:, 0]
        first = self.starts[candidates]
        change = gains(variances[:, first], residuals[:, first], self.quadratic, self.determinant)
        for at in np.flatnonzero(self.widths[candidates] > 1):
            span = self._coefficients((candidates[at],))
            block = self.terms.square(span) - rows[:, :, span].transpose(0, 2, 1) @ rows[:, :, span]
            change[at] = value_of(block, residuals.take(span, 1), self.quadratic, self.determinant)
        widths = len(self._pivots) + self.widths[candidates]
        return self._scores(value + change, len(subset) + 1, widths)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        chosen = self._coefficients(subset)
        inverses = self.terms.square(chosen)
        value, slopes = _solve(
            inverses, self.terms.vectors[:, chosen], self.quadratic, self.determinant, self.context
        )
        for square in inverses:
            self.context.poll()
            square[:] = lapack.dpotri(square)[0]
        first = np.searchsorted(chosen, self.starts[candidates])
        # Removing a pivot multiplies the determinant by its entry of the inverse.
        weights = self.quadratic, -self.determinant
        change = gains(inverses[:, first, first], slopes[:, first], *weights)
        for at in np.flatnonzero(self.widths[candidates] > 1):
            span = slice(first[at], first[at] + self.widths[candidates[at]])
            change[at] = value_of(inverses[:, span, span].copy(), slopes[:, span].copy(), *weights)
        return self._scores(value - change, len(subset) - 1, len(chosen) - self.widths[candidates])

    def quadratic_form(self) -> QuadraticForm | None:
        terms = self.terms
        if terms.n_terms * terms.width**2 > _MOST_WALKED_CELLS:
            return None
        matrices = np.concatenate([terms.square(), terms.vectors[:, :, None]], axis=2)
        return QuadraticForm(
            matrices,
            self.starts,
            self.quadratic,
            self.determinant,
            terms.least_eigenvalue(self.context),
            to_score=lambda value, size, width: float(self._scores(value, size, width)),
            value_of_all=lambda: self._value(np.arange(terms.width)),
        )

    def _scores(self, values: Array | float, n_columns: int, n_coefficients: Ints | int) -> Floats:
        """The scores of subsets with these values."""
        return np.asarray(values)

    def _coefficients(self, subset: Subset) -> Ints:
        columns = np.array(subset, np.int64)
        return columns if self.terms.width == len(self.widths) else spans_of(self.starts, columns)

    def _factor_for(self, chosen: list[int]) -> Floats:
        """Keep the leading pivots that are still wanted, and add the others."""
        wanted = set(chosen)
        kept = next((at for at, pivot in enumerate(self._pivots) if pivot not in wanted), None)
        self._pivots = self._pivots[:kept]
        if len(chosen) > self._factor.shape[1]:
            shape = self.terms.n_terms, min(2 * len(chosen), self.terms.width), self.terms.width + 1
            require_memory(8 * math.prod(shape), f"A search for {len(chosen):,} columns")
            old, self._factor = self._factor, np.empty(shape)
            self._factor[:, : old.shape[1]] = old
        new = np.array(sorted(wanted.difference(self._pivots)), np.int64)
        fresh = self._factor[:, len(self._pivots) : len(chosen)]
        for some in slices(len(new), _CELLS_AT_ONCE // self.terms.vectors.size):
            fresh[:, some, :-1] = self.terms.rows(new[some])
        fresh[:, :, -1] = self.terms.vectors[:, new]
        for pivot in new.tolist():
            self.context.poll()
            for factor in self._factor:
                extend(factor, len(self._pivots), pivot)
            self._pivots.append(pivot)
        return self._factor[:, : len(chosen)]

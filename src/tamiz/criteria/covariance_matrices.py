"""The design matrix of a covariance criterion, and its matrices, regularised once if singular."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tamiz.data.preprocessing import Encoding
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import listing
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

RIDGE = 1e-8
LEAST_EIGENVALUE = 1e-10
_ALWAYS_FORMED = 256
_LARGEST_DECOMPOSED = 500
_PRODUCTS_PER_SLICE = 1 << 29


@dataclass(frozen=True)
class Design:
    """`values` has one row per coefficient; column ``j`` has those from ``starts[j]`` on.

    A `blank` coefficient does not vary, and is all zeros.
    """

    values: Floats
    starts: Ints
    blank: Bools
    notes: list[str]


def make_design(table: Table, context: Context) -> Design:
    """The standardised columns, with an indicator for every level of a category but the first."""
    pieces, weights = table.block_slices(), table.row_weights
    widths, encodings = np.ones(table.n_columns, np.int64), {}
    for columns in pieces:
        if (most := int(table.n_levels[columns].max())) > 2:
            encodings[columns.start] = encoding = Encoding.learn(
                table.block(columns), table.n_levels[columns], keep_missing=True, most_levels=most
            )
            widths[columns] = np.diff(encoding.starts)
    starts = np.concatenate([[0], np.cumsum(widths)])
    require_memory(16 * starts[-1] * table.n_rows, "A dense copy of the table, for covariances,")
    values = np.empty((starts[-1], table.n_rows)) if encodings else table.block()
    blank = np.empty(starts[-1], bool)

    def prepare(columns: slice) -> None:
        span = slice(starts[columns.start], starts[columns.stop])
        if encodings:
            block, encoding = table.block(columns), encodings.get(columns.start)
            values[span] = block if encoding is None else encoding.apply(block)
        blank[span] = standardise(values[span], weights).scales == 0

    context.map(prepare, pieces)
    filled = listing(table.names[table.has_missing])
    notes = [f"Missing values were filled with the column's mean in {filled}."] if filled else []
    return Design(values, starts, blank, notes)


class Scatters:
    """Matrix ``m`` is ``sum_g mixing[m, g] * parts[g] @ parts[g].T``, and goes with ``vectors[m]``.

    A wide table's matrices are singular for certain, so they need not be formed to be tested:
    their rows are computed from the parts when they are asked for. `variances` are the matrices'
    diagonals, where the caller knows them.
    """

    def __init__(
        self,
        parts: Sequence[Floats],
        mixing: Floats,
        vectors: Floats,
        blank: Bools,
        context: Context,
        variances: Floats | None = None,
    ) -> None:
        self.vectors, self._mixing, self._parts = vectors, mixing, list(parts)
        self.n_terms, self.width = vectors.shape
        # A coefficient that does not vary gets a variance of 1, so that it adds exactly nothing.
        self._extra = blank.astype(np.float64)
        self._formed: Floats | None = None
        most_rank = int(((mixing > 0) @ [part.shape[1] - 1 for part in parts]).min())
        self.is_regularised = most_rank < int(np.count_nonzero(~blank))
        if not self.is_regularised or self.width <= _ALWAYS_FORMED:
            self._form(context)
            self.is_regularised = self.is_regularised or not self._exceeds(
                LEAST_EIGENVALUE, context
            )
        if self.is_regularised:
            self._extra += RIDGE * ~blank
        if variances is None:
            variances = mixing @ np.array([np.einsum("ij,ij->i", part, part) for part in parts])
        self.diagonals: Floats = variances + self._extra

    def rows(self, coefficients: Ints) -> Floats:
        """Some whole rows of every matrix."""
        if self._formed is not None:
            rows = self._formed.take(coefficients, axis=1)
        else:
            rows = self._mix([part[coefficients] @ part.T for part in self._parts])
        rows[:, np.arange(len(coefficients)), coefficients] += self._extra[coefficients]
        return rows

    def square(self, coefficients: Ints | None = None) -> Floats:
        """Every matrix, or its part for some coefficients, as a fresh array."""
        chosen = np.arange(self.width) if coefficients is None else coefficients
        count = len(chosen)
        if count > _ALWAYS_FORMED:
            self._require(count)
        if self._formed is not None:
            square = self._formed[:, chosen[:, None], chosen].copy()
        else:
            square = self._mix([rows @ rows.T for rows in (part[chosen] for part in self._parts)])
        square.reshape(self.n_terms, -1)[:, :: count + 1] += self._extra[chosen]
        return square

    def least_eigenvalue(self, context: Context) -> float:
        """For a large matrix, a lower bound: its eigenvalues would outlast a time limit."""
        if self.is_regularised:
            return RIDGE
        if self.width <= _LARGEST_DECOMPOSED:
            return float(np.linalg.eigvalsh(self.square()).min())
        bounds = (bound for bound in (1e-2, 1e-6) if self._exceeds(bound, context))
        return next(bounds, LEAST_EIGENVALUE)

    def _exceeds(self, bound: float, context: Context) -> bool:
        """Whether all eigenvalues lie above a bound: each shifted matrix has a Cholesky factor."""
        for matrix in self.square():
            context.poll()
            matrix.flat[:: self.width + 1] -= bound
            if lapack.dpotrf(matrix.T, overwrite_a=True)[1]:
                return False
        return True

    def _form(self, context: Context) -> None:
        self._require(self.width)
        scatters = np.zeros((len(self._parts), self.width, self.width))
        for scatter, part in zip(scatters, self._parts, strict=True):
            for rows in slices(part.shape[1], max(_PRODUCTS_PER_SLICE // self.width**2, 256)):
                context.poll()
                scatter += part[:, rows] @ part[:, rows].T
        self._formed, self._parts = self._mix(scatters), []

    def _mix(self, scatters: Sequence[Floats] | Floats) -> Floats:
        return np.tensordot(self._mixing, np.asarray(scatters), 1)

    def _require(self, count: int) -> None:
        n_matrices = 2 * self.n_terms + self._mixing.shape[1]
        require_memory(8 * n_matrices * count**2, f"The covariances of {count:,} columns")

"""The sums and sums of squares of many columns, in one pass over the user's own matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from tamiz.utils.arrays import Array, Floats, spread_over
from tamiz.utils.parallel import Context, slices

_CELLS_PER_TILE, _LONGEST_SIDE = 1 << 15, 1 << 11
_ROWS_FOR_THE_CENTRE = 8


def sums_and_squares(
    matrix: Any, basis: Floats, weights: Floats | None, centre: bool, context: Context
) -> tuple[Floats, Floats]:
    """Each column's products with the columns of `basis`, and its weighted sum of squares.

    With `centre`, a dense column is first moved to about its mean. Overflow and missing values are
    left to show in the answer.
    """
    if sparse.issparse(matrix):
        with np.errstate(over="ignore", under="ignore"):
            parts = np.square(matrix.data), matrix.indices, matrix.indptr
        squares = sparse.csr_array(parts, matrix.shape[::-1])
        # SciPy is quicker with one vector at a time than with a few at once.
        products = np.array([matrix.T @ np.ascontiguousarray(axis) for axis in basis.T]).T
        return products, squares @ (np.ones(len(basis)) if weights is None else weights)
    n_rows, n_columns = matrix.shape
    # A tile is long in the direction in which the memory runs, and fits the processor's cache.
    if abs(matrix.strides[0]) > abs(matrix.strides[1]):
        width = min(n_columns, _LONGEST_SIDE)
    else:
        width = _CELLS_PER_TILE // min(n_rows, _CELLS_PER_TILE // 4)
    sums, squares = np.zeros((basis.shape[1], n_columns)), np.zeros(n_columns)
    spread, row_slices = (
        spread_over(n_rows, _ROWS_FOR_THE_CENTRE),
        slices(n_rows, _CELLS_PER_TILE // width),
    )

    @np.errstate(all="ignore")
    def add(columns: slice) -> None:
        strip: Array = matrix[:, columns]
        means = strip[spread].mean(axis=0, dtype=np.float64) if centre else None
        for rows in row_slices:
            tile = np.asarray(strip[rows], np.float64) if means is None else strip[rows] - means
            sums[:, columns] += basis[rows].T @ tile
            if weights is None:
                squares[columns] += np.einsum("ij,ij->j", tile, tile)
            else:
                squares[columns] += weights[rows] @ np.square(tile)

    context.map(add, slices(n_columns, width))
    return sums.T, squares

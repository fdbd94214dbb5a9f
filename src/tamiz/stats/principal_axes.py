"""The axes along which some rows vary, from the smaller of their two Gram matrices."""

import numpy as np
from scipy import linalg

from tamiz.utils.arrays import Floats

# Below this share of the largest variance, a direction is rounding noise.
NOISE = 1e-12


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The sum of squares along each axis in which centred `rows` vary, and the axes as columns."""
    is_wide = rows.shape[1] > len(rows)
    squares, axes = linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows, driver="evd")
    real = squares > NOISE * squares[-1]
    squares, axes = squares[real], axes[:, real]
    return squares, rows.T @ (axes / np.sqrt(squares)) if is_wide else axes

"""Division for statistics, in which a constant column or an exact fit must do no harm."""

import numpy as np
from numpy.typing import ArrayLike

from tamiz.utils.arrays import Floats

# Below this, the unexplained share is rounding noise, and F would be erratic or infinite.
LEAST_UNEXPLAINED = 1e-10


def quotient(above: ArrayLike, below: ArrayLike) -> Floats:
    """`above` over `below`, and 0 where `below` is 0. A missing value above stays missing."""
    return np.asarray(np.divide(above, np.where(np.equal(below, 0), np.inf, below)))

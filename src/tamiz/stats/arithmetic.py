"""Division for statistics in which an empty group or a constant column counts as 0."""

import numpy as np
from numpy.typing import ArrayLike

from tamiz.utils.arrays import Floats


def quotient(above: ArrayLike, below: ArrayLike) -> Floats:
    """`above` over `below`, and 0 where `below` is 0. A missing value above stays missing."""
    return np.asarray(np.divide(above, np.where(np.equal(below, 0), np.inf, below)))

"""Short names for array types, and arithmetic on positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def spans_of(starts: Ints, items: Ints) -> Ints:
    """The positions from ``starts[item]`` up to ``starts[item + 1]``, for each item in turn."""
    widths = starts[items + 1] - starts[items]
    shifts = starts[items] - (np.cumsum(widths) - widths)
    return np.asarray(np.repeat(shifts, widths) + np.arange(widths.sum()))

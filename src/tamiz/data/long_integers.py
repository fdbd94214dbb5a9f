"""Whole numbers so long that floats cannot tell them from their neighbours."""

from typing import Any

import numpy as np
import pandas as pd

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import slices

EXACT_INTEGERS = 2**53
"""Past this size, floats skip whole numbers."""
# A few times in nanoseconds may fall together, and are a quantity all the same.
_NEARLY_ALL = 0.9
_CELLS_PER_BLOCK = 1 << 18


def are_long(values: Any, axis: int | None = None) -> Any:
    """Whether an array has such values, in all or along an axis."""
    low, high = (end.reduce(values, axis, initial=0) for end in (np.fmin, np.fmax))
    return (high >= EXACT_INTEGERS) | (low <= -EXACT_INTEGERS)


def long_columns(frame: pd.DataFrame, *types: type) -> Ints:
    """The positions of the columns with such values, among those of some NumPy types."""
    positions = np.flatnonzero(frame.dtypes.isin(list(map(np.dtype, types))))
    is_long = np.zeros(len(positions), bool)
    for some in slices(len(positions), _CELLS_PER_BLOCK // max(len(frame), 1)):
        is_long[some] = are_long(frame.iloc[:, positions[some]].to_numpy(), axis=0)
    return positions[is_long]


def are_merged(numbers: pd.Series, floats: Floats | None = None) -> bool:
    """Whether `floats` make many of them one. They are then codes: no measure is so fine."""
    floats = numbers.to_numpy(np.float64) if floats is None else floats
    return bool(are_long(floats)) and pd.Series(floats).nunique() < _NEARLY_ALL * numbers.nunique()

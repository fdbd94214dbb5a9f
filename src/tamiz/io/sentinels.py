"""Notice a code such as -999 that stands for a missing value among a column's numbers."""

import re

import numpy as np
import pandas as pd

from tamiz.utils.arrays import Bools, Floats
from tamiz.utils.errors import listing, warn
from tamiz.utils.parallel import slices

_CODE = re.compile(r"-[0-9]+|-?(9{2,}[0-9]?|8{2,}|7{2,}|9+\.9+|32767|65535|2147483647|1e\+[2-9]\d)")
_CELLS_PER_BLOCK = 1 << 18
# Of a taller table, only so many runs of rows are looked at.
_RUNS, _ROWS_PER_RUN = 256, 256


def warn_of_sentinels(frame: pd.DataFrame) -> None:
    """A code repeats, and lies farther from the other values than they do from each other."""
    if len(frame) > _RUNS * _ROWS_PER_RUN:
        starts = np.linspace(0, len(frame) - _ROWS_PER_RUN, _RUNS, dtype=np.intp)
        frame = frame.take(np.add.outer(starts, np.arange(_ROWS_PER_RUN)).ravel())
    numbers = frame.select_dtypes([np.floating, np.integer], exclude="timedelta")
    far: dict[float, list[str]] = {}
    extremes = []
    for some in slices(numbers.shape[1], _CELLS_PER_BLOCK // len(frame)):
        values, names = numbers.iloc[:, some].to_numpy(np.float64), numbers.columns[some]
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            extremes.append(pd.Series(extreme, names))
            finite = np.unique(extreme[np.isfinite(extreme)])
            whole_or_nines = finite[(finite % 1 == 0) | (abs(finite) > 9.8)]
            codes = [own for own in whole_or_nines if _CODE.fullmatch(_written(own))]
            suspect = np.flatnonzero(np.isin(extreme, codes))
            for at in suspect[_is_far(values[:, suspect], extreme[suspect])] if codes else ():
                far.setdefault(extreme[at], []).append(names[at])
    for code, columns in far.items():
        also = pd.concat(extremes)
        others = listing(also.index[also == code].unique().difference(columns, sort=False))
        warn(
            f"The value {_written(code)} repeats far outside the other values of "
            f"{listing(columns)}{others and f', and also occurs in {others}'}. It is read as a "
            f"number. If it marks a missing value, use `na='{_written(code)}'`."
        )


def _written(number: float) -> str:
    return f"{number:.15g}"


def _is_far(values: Floats, extreme: Floats) -> Bools:
    is_code = values == extreme
    others = np.where(is_code, np.nan, values)
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    with np.errstate(invalid="ignore", over="ignore"):
        distance = np.fmax(low - extreme, extreme - high)
        # Among few values the range says little: 3, 4 and -1 may be three ratings.
        is_far = (distance > high - low) & (high > low) & (distance > 5)
    return np.asarray(is_far & (is_code.sum(axis=0) > 1))

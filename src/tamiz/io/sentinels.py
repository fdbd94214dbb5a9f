"""Notice codes such as -999, or 77 and 99, that stand for missing values among numbers."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from tamiz.utils.arrays import Bools, Floats
from tamiz.utils.errors import listing, warn
from tamiz.utils.parallel import slices

_CODE = re.compile(
    r"-[0-9]+|-?(9+[5-9]|9{2,}[0-9]|8{2,}|7{2,}|6{2,}|9+\.9+|32767|65535|2147483647|1e\+[2-9]\d)"
)
_CELLS_PER_BLOCK = 1 << 18
# Of a taller table, only so many runs of rows are looked at.
_RUNS, _ROWS_PER_RUN = 256, 256
_MOST_CODES_PER_END = 4
# Among few values the range says little: 3, 4 and -1 may be three ratings.
_LEAST_GAP = 5


def warn_of_sentinels(frame: pd.DataFrame) -> None:
    """Codes repeat, and lie farther from the other values than those do from each other."""
    if len(frame) > _RUNS * _ROWS_PER_RUN:
        starts = np.linspace(0, len(frame) - _ROWS_PER_RUN, _RUNS, dtype=np.intp)
        frame = frame.take(np.add.outer(starts, np.arange(_ROWS_PER_RUN)).ravel())
    numbers = frame.select_dtypes([np.floating, np.integer], exclude="timedelta")
    far: dict[str, list[float]] = {}
    for names, values in _blocks(numbers):
        for at in np.flatnonzero(_may_have_codes(values)):
            if found := _far_codes(values[:, at]):
                far[names[at]] = found
    if not far:
        return
    codes = sorted({code for found in far.values() for code in found})
    others = listing(
        name
        for names, values in _blocks(numbers)
        for name, column in zip(names, values.T, strict=True)
        if np.isin(column, [code for code in codes if code not in far.get(name, ())]).any()
    )
    words = list(map(_written, codes))
    if len(words) == 1:
        subject, way_out = (
            f"value {words[0]} repeats",
            f"it marks a missing value, use `na={words[0]!r}`",
        )
    else:
        subject = f"values {', '.join(words[:-1])} and {words[-1]} repeat"
        way_out = f"they mark missing values, use `na={words}`"
    warn(
        f"The {subject} far outside the other values of {listing(far)}. Such codes are read as "
        f"numbers. If {way_out}{others and f', which would also empty cells in {others}'}."
    )


def _blocks(numbers: pd.DataFrame) -> Iterator[tuple[pd.Index, Floats]]:
    for some in slices(numbers.shape[1], _CELLS_PER_BLOCK // len(numbers)):
        yield numbers.columns[some], numbers.iloc[:, some].to_numpy(np.float64, na_value=np.nan)


def _written(number: float) -> str:
    return f"{number:.15g}"


def _is_code(number: float) -> bool:
    return bool(_CODE.fullmatch(_written(number)))


def _may_have_codes(values: Floats) -> Bools:
    """A quick test for wide tables: a code at one end, a repeat near one, and a wide gap."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    finite = np.unique(ends[np.isfinite(ends)])
    codes = list(filter(_is_code, finite[(finite % 1 == 0) | (abs(finite) > 9.8)]))
    with np.errstate(invalid="ignore", over="ignore"):
        spans = ends[1] - ends[0]
        suspect: Bools = np.isin(ends, codes).any(axis=0) & (spans > _LEAST_GAP)
        rising, falling = (
            np.diff(np.sort(sign * values[:, suspect], axis=0), axis=0) for sign in (1, -1)
        )
    repeats = (np.fmin(rising, falling)[:_MOST_CODES_PER_END] == 0).any(axis=0)
    least = np.maximum(spans[suspect] / (2 * _MOST_CODES_PER_END + 1), _LEAST_GAP)
    suspect[suspect] = repeats & (np.fmax.reduce(rising, initial=0) > least)
    return suspect


def _far_codes(column: Floats) -> list[float]:
    """The most codes that can be taken from the two ends, so that a wide gap parts off the rest."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    n_low, n_high = _n_leading_codes(values), _n_leading_codes(values[::-1])
    for low, high in sorted(product(range(n_low + 1), range(n_high + 1)), key=sum, reverse=True):
        stop = len(values) - high
        if stop - low < 2:
            continue
        first, last = values[low], values[stop - 1]
        gap = max(last - first, _LEAST_GAP)
        below = not low or (first - values[low - 1] > gap and counts[:low].max() > 1)
        above = not high or (values[stop] - last > gap and counts[stop:].max() > 1)
        if below and above:
            return [*values[:low], *values[stop:]]
    return []


def _n_leading_codes(values: Floats) -> int:
    return [*map(_is_code, values[:_MOST_CODES_PER_END]), False].index(False)

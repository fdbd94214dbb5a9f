"""Dates as people write them. The order of day and month is never guessed."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.io.cells import Cells
from tamiz.utils.errors import InputError, warn

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d(?::?\d\d)?)?"
# Each shape of date, with its format (or two: day first, month first) once marks are spaces.
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ["%Y %m %d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d %m %Y"],
    r"\d\d?[-/]\d\d?[-/]\d{4}": ["%d %m %Y", "%m %d %Y"],
    r"\d\d?[-/]\d\d?[-/]\d\d": ["%d %m %y", "%m %d %y"],
    r"\d\d\.\d\d\.\d\d": ["%d %m %y"],
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}": ["%d %b %Y"],
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d\d": ["%d %b %y"],
    rf"{_MONTH}\.? \d\d?,? \d{{4}}": ["%b %d %Y"],
    rf"{_MONTH}[- ]\d{{4}}": ["%b %Y"],
    r"(?:19|20)\d\d-(?:0\d|1[0-2])": ["%Y %m"],
}
_DATE = re.compile(
    "(?:" + "|".join(f"({shape})" for shape in _SHAPES) + rf")(?:(?:t|,? )(?P<time>{_TIME}))?",
    re.IGNORECASE | re.ASCII,
)
_FORMATS = list(_SHAPES.values())


def parse_dates(texts: Any, date_format: str) -> NDArray[np.datetime64]:
    """Moments in UTC, with NaT for text that does not fit the format."""
    # pandas would read these two words as the present moment, whatever the format.
    texts = [None if text in ("now", "today") else text for text in texts]
    try:
        moments = pd.to_datetime(
            pd.Index(texts, dtype=object), format=date_format, errors="coerce", utc=True
        )
    except (ValueError, re.error) as error:
        raise InputError(
            f"{date_format!r} is not a date format. Write one such as '%d/%m/%Y'."
        ) from error
    return np.asarray(moments.tz_localize(None), dtype="datetime64[us]")


def read_dates(cells: Cells, date_format: str | None) -> NDArray[Any] | None:
    """The column as dates, or None if it holds something else."""
    stated = None
    if date_format and not np.isnat(parse_dates(cells.probe(), date_format)).all():
        stated = parse_dates(cells.distinct, date_format)
    readings = [] if stated is None else [stated]
    if any(map(_DATE.fullmatch, cells.probe())):
        readings += _readings(cells.distinct)
    if not readings:
        return None
    best = min(readings, key=lambda reading: int(np.isnat(reading).sum()))
    if np.isnat(best).any():
        cells.report_strays(~np.isnat(best), "dates", "`date_format` if it is a date")
        return None
    if best is stated:
        return cells.spread(best, "NaT")
    for other in readings:
        if not np.isnat(other).any() and (other != best).any():
            raise InputError(
                f"Column {cells.name!r} is ambiguous: {cells.cite(int(np.argmax(other != best)))}. "
                "Say whether the day or the month comes first with `date_format`, such as "
                "'%d/%m/%Y' or '%m/%d/%Y', or use `nominal` if these are not dates."
            )
    if not re.search(r"\d{4}", cells.distinct[0]):
        warn(
            f"Column {cells.name!r} has two-digit years, taken as 1969 to 2068: {cells.cite(0)}, "
            f"read as {best[0].astype('datetime64[D]')}. Confirm or correct it with `date_format`."
        )
    return cells.spread(best, "NaT")


def _readings(texts: list[str]) -> list[NDArray[np.datetime64]]:
    """The texts as moments: once with the day first, once with the month first."""
    iso = parse_dates(texts, "ISO8601")
    if not np.isnat(iso).any():
        return [iso]
    found = pd.Series(texts, dtype=object).str.extract(f"^{_DATE.pattern}$", flags=_DATE.flags)
    day_first, month_first = np.full((2, len(texts)), "NaT", dtype="datetime64[us]")
    for shape, formats in enumerate(_FORMATS):
        written = found.iloc[:, shape].dropna()
        spaced = [" ".join(re.findall(r"\d+|(?<![a-z])[a-z]{3}", day.lower())) for day in written]
        day_first[written.index] = parse_dates(spaced, formats[0])
        month_first[written.index] = parse_dates(spaced, formats[-1])
    codes, times = pd.factorize(found["time"].fillna("0:00"))
    clock = parse_dates([f"2000-01-01 {time}" for time in times], "mixed")
    since_midnight = (clock - np.datetime64("2000-01-01"))[codes]
    return [day_first + since_midnight, month_first + since_midnight]

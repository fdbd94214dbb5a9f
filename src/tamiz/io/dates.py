"""Dates as people write them. The order of day and month is never guessed."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.io.cells import Cells
from tamiz.io.strays import Strays
from tamiz.utils.errors import InputError, warn

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? "
# Without colons, a time must follow ISO 8601's T: 20240325 0001 may be an order number.
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?|(?<=t)\d{4}(?:\d\d(?:\.\d+)?)?"
_TIME = rf"(?:{_CLOCK}) ?(?:[ap]m|z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
# Each shape of date, with its format (or two: day first, month first) once marks are spaces.
_SHAPES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": ["%Y %m %d"],
    r"(?:19|20)\d{6}(?=[t ]\d)": ["%Y%m%d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d %m %Y"],
    r"\d\d?[-/]\d\d?[-/]\d{4}": ["%d %m %Y", "%m %d %Y"],
    r"\d\d?[-/]\d\d?[-/]\d\d": ["%d %m %y", "%m %d %y"],
    r"\d\d\.\d\d\.\d\d": ["%d %m %y"],
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}": ["%d %b %Y"],
    rf"\d\d{_MONTH}(?:19|20)\d\d": ["%d %b %Y"],
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d\d": ["%d %b %y"],
    rf"{_MONTH}\.? \d\d?,? \d{{4}}": ["%b %d %Y"],
    rf"{_MONTH}[- ]\d{{4}}": ["%b %Y"],
    r"(?:19|20)\d\d-(?:0\d|1[0-2])": ["%Y %m"],
}
_DAY = "|".join(f"({shape})" for shape in _SHAPES)
_DATE = re.compile(
    rf"(?:{_WEEKDAY})?(?:{_DAY})(?:(?:[t:]|,? )(?P<time>{_TIME}))?", re.IGNORECASE | re.ASCII
)
_FORMATS = list(_SHAPES.values())
_DURATION = re.compile(r"(-?)([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")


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


def read_dates(
    cells: Cells, date_format: str | None, day_first: bool | None = None
) -> tuple[NDArray[Any], bool | None] | Strays | None:
    """The column as dates, and whether the day comes first; None if it holds something else.

    `day_first` settles the order where the cells do not.
    """
    stated = None
    if date_format and not np.isnat(parse_dates(cells.probe(), date_format)).all():
        stated = parse_dates(cells.distinct, date_format)
    by_order = _readings(cells.distinct) if any(map(_DATE.fullmatch, cells.probe())) else []
    readings = by_order if stated is None else [stated, *by_order]
    if not readings:
        return None
    best = min(readings, key=lambda reading: int(np.isnat(reading).sum()))
    if np.isnat(best).any():
        return Strays(cells, ~np.isnat(best), "dates")
    if best is stated:
        return cells.spread(best, "NaT"), None
    is_known = day_first is not None
    if len(by_order) == 2 and (by_order[0] != by_order[1]).any():
        fits = [not np.isnat(reading).any() for reading in by_order]
        day_first = day_first if all(fits) else fits[0]
        best = by_order[day_first is False]
        if day_first is None:
            differs = int(np.argmax(by_order[0] != by_order[1]))
            raise InputError(
                f"Column {cells.name!r} is ambiguous: {cells.cite(differs)}. "
                "Say whether the day or the month comes first with `date_format`, such as "
                "'%d/%m/%Y' or '%m/%d/%Y', or use `nominal` if these are not dates."
            )
    if not is_known and not re.search(r"\d{4}", cells.distinct[0]):
        warn(
            f"Column {cells.name!r} has two-digit years, taken as 1969 to 2068: {cells.cite(0)}, "
            f"read as {best[0].astype('datetime64[D]')}. Confirm or correct it with `date_format`."
        )
    return cells.spread(best, "NaT"), day_first


def read_durations(cells: Cells) -> NDArray[Any] | Strays | None:
    """Cells such as ``26:30:00`` as durations. With one colon, 8:30 may be hours or minutes."""
    if not all(map(_DURATION.fullmatch, cells.probe())):
        return None
    parts = pd.Series(cells.distinct, dtype=object).str.extract(f"^{_DURATION.pattern}$")
    seconds = parts.iloc[:, 1:].astype(float).to_numpy() @ [3600, 60, 1]
    if np.isnan(seconds).any():
        return Strays(cells, ~np.isnan(seconds), "durations")
    seconds[(parts[0] == "-").to_numpy()] *= -1
    return cells.spread((1e6 * seconds).round().astype("timedelta64[us]"), "NaT")


def clock(seconds: float) -> str:
    """A duration as `read_durations` reads it."""
    minutes, rest = divmod(round(abs(seconds), 6), 60)
    last = f"{rest:09.6f}".rstrip("0").removesuffix(".")
    return f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{last}"


def as_clock(durations: pd.Series) -> pd.Series:
    return durations.dt.total_seconds().astype(float).map(clock, "ignore")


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
    moments = parse_dates([f"2000-01-01 {_with_colons(time)}" for time in times], "mixed")
    since_midnight = (moments - np.datetime64("2000-01-01"))[codes]
    return [day_first + since_midnight, month_first + since_midnight]


def _with_colons(time: str) -> str:
    compact = re.match(r"(\d\d)(\d\d)(\d\d)?", time)
    return ":".join(compact.groups("00")) + time[compact.end() :] if compact else time

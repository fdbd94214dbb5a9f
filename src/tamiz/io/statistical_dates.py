"""Stata, SAS and SPSS store a date as a count, whose unit only its display format tells.

pyreadstat can convert them, but it knows few of Stata's formats, and drops the days of a duration.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa


class _Calendar(NamedTuple):
    formats: str
    origin: str | None
    """None for a duration."""
    unit: str
    units_per_count: float = 1


_STATA_WEEKS = _Calendar("%-?tw.*", "1960", "Y", 1 / 52)
_WIDTH = r"[0-9]*\.?[0-9]*"
_CALENDARS = {
    "Stata": [
        _Calendar("%-?tc.*", "1960", "us", 1000),
        _Calendar("%-?t?d.*", "1960", "D"),
        _STATA_WEEKS,
        _Calendar("%-?tm.*", "1960", "M"),
        _Calendar("%-?tq.*", "1960", "M", 3),
        _Calendar("%-?th.*", "1960", "M", 6),
        _Calendar("%-?ty.*", "0000", "Y"),
    ],
    "SAS": [
        _Calendar(
            "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*"
            "|([BE]|IS)8601(D[NTXZ]|LX)",
            "1960", "us", 1e6,
        ),
        _Calendar(
            "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]"
            "|YEAR|QTRR?|MONTH|MONNAME|WEEK(DAY|[UVW])|DOWNAME|(JUL)?DAY|JULIAN|NENGO|MINGUO"
            "|NLDATE[A-Z]*|([BE]|IS)8601DA",
            "1960", "D",
        ),
        _Calendar("TIME(AMPM)?|HHMM|MMSS|HOUR|TOD|([BE]|IS)8601TM", None, "us", 1e6),
    ],
    "SPSS": [
        _Calendar("DATETIME|YMDHMS", "1582-10-14", "us", 1e6),
        _Calendar("[AEJS]?DATE|QYR|MOYR|WKYR", "1582-10-14", "D", 1 / 86_400),
        _Calendar("[DM]?TIME", None, "us", 1e6),
    ],
}  # fmt: skip
_UNITS_PER_YEAR = {"Y": 1, "M": 12, "D": 365.25, "us": 365.25 * 86_400e6}
_LAST_YEAR = 9999


def as_dates(column: pa.Array, program: str, display_format: str | None) -> pa.Array | None:
    """The column as dates, moments or durations; None if it is not shown as one or cannot be."""
    for calendar in _CALENDARS[program]:
        if re.fullmatch(f"(?:{calendar.formats}){_WIDTH}", display_format or ""):
            return None if pa.types.is_large_string(column.type) else _converted(column, calendar)
    return None


def _converted(column: pa.Array, calendar: _Calendar) -> pa.Array | None:
    counts = column.to_numpy(zero_copy_only=False).astype(np.float64)
    units = counts * calendar.units_per_count
    years = units / _UNITS_PER_YEAR[calendar.unit] + int((calendar.origin or "1960")[:4])
    if ((years < 1) | (years >= _LAST_YEAR + 1)).any():
        return None
    # The inner rounding undoes the error of a factor such as 1/52.
    elapsed = np.floor(units.round(0 if calendar.unit == "us" else 6)).astype(
        f"m8[{calendar.unit}]"
    )
    if calendar.origin is None:
        return pa.array(elapsed)
    moments = np.datetime64(calendar.origin) + elapsed
    if calendar is _STATA_WEEKS:  # Every year has 52, and the first starts on 1 January.
        moments = moments + (7 * (counts % 52)).astype("m8[D]")
    return pa.array(moments if calendar.unit == "us" else moments.astype("M8[D]"))

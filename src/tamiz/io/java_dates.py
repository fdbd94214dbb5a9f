"""Dates in a pattern of Java's SimpleDateFormat, which ARFF files use."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.io.dates import parse_dates

_PART = re.compile(r"'[^']*'|([a-zA-Z])\1*|.", re.DOTALL)
_NUMERIC = {"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_OFFSET = r"(?:GMT|UTC)?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
_ZONE = r"(?:GMT|UTC)?[-+]\d\d?:?(?:\d\d)?|[A-Za-z]+"
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_YEARS_BACK = 80


def unsupported_field(pattern: str) -> str | None:
    fields = (part for part in _PART.finditer(pattern) if part[1])
    return next((part[0] for part in fields if part[1] not in (*_NUMERIC, *"SEazZX")), None)


def parse_java_dates(texts: Sequence[str | None], pattern: str) -> NDArray[np.datetime64]:
    """Moments in UTC, with NaT for text that does not fit the pattern."""
    fields, shape = _shape(pattern)
    found = pd.Series(texts, dtype=object).str.extract(f"^{shape}$", flags=re.ASCII)
    words, codes = pd.Series("", found.index, dtype=object), ""
    shift = np.zeros(len(found), "timedelta64[us]")
    is_short = np.zeros(len(found), bool)
    now = pd.Timestamp.now()
    for field, (_, written) in zip(fields, found.astype(object).items(), strict=True):
        letter = field[0]
        if letter == "S":  # a count of milliseconds, not a fraction
            shift += pd.to_timedelta(written.astype(float).clip(upper=1e12), "ms").to_numpy(
                "m8[us]"
            )
        elif letter in "zZX":
            shift -= pd.to_timedelta(written.map(_minutes_east).astype(float), "m").to_numpy(
                "m8[us]"
            )
        elif letter != "E":
            code = "%p" if letter == "a" else _NUMERIC[letter]
            if field.startswith("MMM"):
                written, code = written.map(lambda name: name[:3], "ignore"), "%b"
            elif field in ("y", "yy"):
                is_short = written.map(len, "ignore").eq(2).to_numpy()
                start = now.year - _YEARS_BACK
                years = (written[is_short].astype(int) - start) % 100 + start
                written = written.mask(is_short, years.astype(str).astype(object))
            words, codes = words + " " + written, f"{codes} {code}"
    moments = pd.Series(parse_dates(words.where(words.notna(), None), codes))
    # Java puts a two-digit year within 80 years before today and 20 after.
    is_early = is_short & (moments < now - pd.DateOffset(years=_YEARS_BACK))
    moments[is_early] += pd.DateOffset(years=100)
    return np.asarray(moments.to_numpy("datetime64[us]") + shift)


def _shape(pattern: str) -> tuple[list[str], str]:
    """The pattern's fields, and a regular expression with a group for each."""
    parts = list(_PART.finditer(pattern))
    shape = ""
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        if not part[1]:
            shape += re.escape(part[0].strip("'") or "'")
        elif part[1] in "zZX":
            shape += f"({_ZONE})"
        elif part[1] in "Ea" or part[0].startswith("MMM"):
            shape += "([A-Za-z]+)"
        elif following and following[1] in (*_NUMERIC, "S") and not following[0].startswith("MMM"):
            shape += rf"(\d{{{len(part[0])}}})"  # Only adjacent numbers have a fixed length.
        else:
            shape += r"(\d+)"
    return [part[0] for part in parts if part[1]], shape if any(p[1] for p in parts) else "(?!)"


def _minutes_east(zone: object) -> float:
    if offset := re.fullmatch(_OFFSET, str(zone)):
        minutes = 60 * int(offset["hours"]) + int(offset["minutes"] or 0)
        return -minutes if offset["sign"] == "-" else minutes
    return 60 * _ZONE_HOURS.get(str(zone).upper(), np.nan)

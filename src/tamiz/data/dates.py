"""Recognise the columns that hold a time: by their type, their values or their name."""

import re

import numpy as np
import pandas as pd

from tamiz.data.frames import to_pandas
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats

_UNIX_TIMES = (3e8, 4e9), (3e11, 4e12)
_YEAR_MONTH_DAY = 19000100, 21001232
_ISO_DATE = re.compile(r"\d{4}-[01]\d(-[0-3]\d([ T].*)?)?")
_ROWS_FOR_THE_TYPE = 30
_CALENDAR_WORDS = {"date", "datetime", "timestamp", "year", "yr"}
_TIME_WORDS = _CALENDAR_WORDS | {
    *("time", "t", "hour", "day", "week", "month", "quarter", "period"),
    *("age", "visit", "wave", "session", "occasion", "trial", "round", "cycle"),
}


def name_words(name: object) -> set[str]:
    """The words of a column's name in lower case, as in ``visitDate`` or ``visit_date``."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(name))}


def has_time_name(name: object) -> bool:
    """Whether a name speaks of a time or of an occasion, such as ``weeks`` or ``visit_no``."""
    return any(word.removesuffix("s") in _TIME_WORDS for word in name_words(name))


def holds_date(table: Table, column: int) -> bool:
    """Whether a column has dates: typed, ISO text, Unix times, or numbers like 20240131."""
    if table.has_missing[column]:
        return False
    if table.nominal[column]:
        return all(_ISO_DATE.fullmatch(str(own)) for own in table.levels[column])
    low, high = table.low[column], table.high[column]
    if any(least < low and high < most for least, most in _UNIX_TIMES):
        return True
    if _YEAR_MONTH_DAY[0] < low and high < _YEAR_MONTH_DAY[1]:
        values = table.block([column])[0]
        return bool(((values % 100 <= 31) & (values % 10_000 < 1300)).all())
    head = _given(table, column).iloc[:_ROWS_FOR_THE_TYPE]
    if table.identifier[column]:
        return all(_ISO_DATE.fullmatch(str(own)) for own in head)
    return pd.api.types.infer_dtype(head) in ("date", "datetime", "datetime64", "period")


def is_calendar(table: Table, column: int) -> bool:
    """Whether a column's name says that its numbers are dates, or that it counts time steps."""
    name = table.names[column]
    if table.nominal[column] or table.identifier[column] or table.has_missing[column]:
        return False
    is_counter = table.role[column] == "identifier"
    return has_time_name(name) if is_counter else str(name).lower() in _CALENDAR_WORDS


def times_of(table: Table, column: int) -> Floats:
    """Numbers in the order of a column's dates. Text in the ISO form sorts by time."""
    if table.identifier[column]:
        codes = pd.factorize(_given(table, column).astype(str), sort=True)[0]
        return np.asarray(codes, np.float64)
    return np.asarray(table.block([column])[0])


def _given(table: Table, column: int) -> pd.Series:
    return to_pandas(table.original([column])).iloc[:, 0]

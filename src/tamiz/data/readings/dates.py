"""Recognise the columns that hold a time: by their type, their values or their name."""

import re

import numpy as np
import pandas as pd

from tamiz.data.frames import to_pandas
from tamiz.data.probe import at_the_ends
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats

_UNIX_TIMES = (3e8, 4e9), (3e11, 4e12)
_YEAR_MONTH_DAY = 19000100, 21001232
_ISO_DATE = re.compile(r"\d{4}-[01]\d(-[0-3]\d([ T].*)?)?")
_YEARS = 1800, 2100
_LEAST_SECONDS = 1e6  # Typed dates are seconds since 1970.
_ROWS_FOR_THE_TYPE, _MOST_SUSPECTS, _MOST_CLOCKS = 30, 60, 6
_CALENDAR_WORDS = {"date", "datetime", "timestamp", "year", "yr"}
_PERIOD_WORDS = {"time", "t", "hour", "day", "week", "month", "quarter", "period"}
_OCCASION_WORDS = {"age", "visit", "wave", "session", "occasion", "trial", "round", "cycle"}
_TIME_WORDS = _CALENDAR_WORDS | _PERIOD_WORDS | _OCCASION_WORDS


def name_words(name: object) -> set[str]:
    """The words of a column's name in lower case, as in ``visitDate`` or ``visit_date``."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(name))}


def has_time_name(name: object) -> bool:
    """Whether a name speaks of a time or of an occasion, such as ``weeks`` or ``visit_no``."""
    return _says(name, _TIME_WORDS)


def _says(name: object, words: set[str]) -> bool:
    return any(word.removesuffix("s") in words for word in name_words(name))


def holds_date(table: Table, column: int) -> bool:
    """Whether a column has dates: typed, ISO text, Unix times, or numbers like 20240131."""
    if table.has_missing[column]:
        return False
    if table.nominal[column]:
        return all(_ISO_DATE.fullmatch(str(label)) for label in table.levels[column])
    low, high = table.low[column], table.high[column]
    if any(least < low and high < most for least, most in _UNIX_TIMES):
        return True
    if _YEAR_MONTH_DAY[0] < low and high < _YEAR_MONTH_DAY[1]:
        values = table.block([column])[0]
        return bool(((values % 100 <= 31) & (values % 10_000 < 1300)).all())
    head = _given(table, column).iloc[:_ROWS_FOR_THE_TYPE]
    if table.identifier[column]:
        return all(_ISO_DATE.fullmatch(str(label)) for label in head)
    return pd.api.types.infer_dtype(head) in ("date", "datetime", "datetime64", "period")


def calendar_columns(table: Table) -> list[int]:
    """The few columns that hold dates or years, by their values or their name."""
    if table.is_sparse:
        return []
    is_free = (table.is_candidate | (table.role == "identifier")) & ~table.has_missing
    is_large = (table.high > _LEAST_SECONDS) | (table.low < -_LEAST_SECONDS)
    suspects = np.flatnonzero(is_free & (is_large | table.nominal | table.identifier))
    dates = [at for at in at_the_ends(suspects, _MOST_SUSPECTS).tolist() if holds_date(table, at)]
    years = [
        at
        for at in _named(table, is_free, _CALENDAR_WORDS)
        if str(table.names[at]).lower() in _CALENDAR_WORDS or _YEARS[0] <= table.low[at] < _YEARS[1]
    ]
    is_year = is_free & (table.low >= _YEARS[0]) & (table.high <= _YEARS[1]) & ~table.nominal
    unnamed = np.flatnonzero(is_year & (table.low == np.floor(table.low))).tolist()
    return list(dict.fromkeys([*dates, *years, *unnamed]))[:_MOST_CLOCKS]


def period_columns(table: Table) -> list[int]:
    """The few columns of whole numbers that are named like ``week`` or ``period``."""
    is_counter = table.is_candidate & ~table.has_missing & (table.high == np.floor(table.high))
    return _named(table, is_counter, _PERIOD_WORDS)[:_MOST_CLOCKS]


def step_counters(table: Table) -> list[int]:
    """The columns of serial numbers that are named as a time."""
    return _named(table, table.role == "identifier", _TIME_WORDS)


def _named(table: Table, is_free: Bools, words: set[str]) -> list[int]:
    numbers = np.flatnonzero(is_free & ~table.nominal & ~table.identifier & table.has_names)
    columns = at_the_ends(numbers, _MOST_SUSPECTS).tolist()
    return [column for column in columns if _says(table.names[column], words)]


def times_of(table: Table, column: int) -> Floats:
    """Numbers in the order of a column's dates. Text in the ISO form sorts by time."""
    if table.identifier[column]:
        codes = pd.factorize(_given(table, column).astype(str), sort=True)[0]
        return np.asarray(codes, np.float64)
    return np.asarray(table.block([column])[0])


def _given(table: Table, column: int) -> pd.Series:
    given = table.block([column]).T if table.is_sparse else table.original([column])
    return to_pandas(given).iloc[:, 0]

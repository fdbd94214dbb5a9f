"""Find the columns that only number the rows."""

import math

import numpy as np
import pandas as pd

from tamiz.data.long_integers import are_long
from tamiz.data.readings.dates import name_words
from tamiz.data.table import Table
from tamiz.utils.arrays import Array

_FEWEST_ROWS = 20
# The share of the rows that must have a serial number.
_NEARLY_ALL = 0.9
_MOST_COUNTERS, _MOST_SUSPECTS = 3, 20
# A measurement with this many expected ties has none in about one table in 160,000.
_EXPECTED_TIES = 12
ID_WORDS = {"id", "uid", "serial"}
_RANK_WORDS = {"rank", "ranking", "position", "place"}


def serial_numbers(table: Table) -> list[int]:
    """The columns of whole numbers that differ on every row, where no measurement would."""
    n_rows, spans = table.n_rows, table.high - table.low + 1
    if n_rows < _FEWEST_ROWS or table.is_sparse or table.is_candidate.sum() < 2:
        return []
    fewest_known = np.where(table.has_missing, _NEARLY_ALL * n_rows, n_rows)
    suspects = np.flatnonzero(may_be_whole(table) & (spans >= fewest_known))
    for count in (_FEWEST_ROWS, min(n_rows, _FEWEST_ROWS**2)):
        head = np.sort(table.sample(np.arange(count), suspects))
        suspects = suspects[~((np.diff(head) < 1) | (head > np.floor(head))[:, 1:]).any(axis=1)]
    named, counting = [], []
    for column in suspects.tolist():
        words, span = name_words(table.names[column]), spans[column]
        is_dense = span <= n_rows or n_rows**2 / (2 * span) > _EXPECTED_TIES + math.log(len(spans))
        if words & _RANK_WORDS or not (words & ID_WORDS or is_dense or span <= 2 * n_rows):
            continue
        values = table.block([column])[0]
        values = values[~np.isnan(values)]
        if (
            len(values) < fewest_known[column]
            or (values % 1).any()
            or not pd.Index(values).is_unique
        ):
            continue
        if words & ID_WORDS:
            named.append(column)
        elif is_dense or (np.diff(values) > 0).all():
            counting.append(column)
    # Many such columns are ranks, made of measurements.
    return named + counting if len(counting) <= _MOST_COUNTERS else named


def row_labels(table: Table) -> list[int]:
    """The few columns of whole numbers, such as codes or times, that differ on every row."""
    if table.is_sparse:
        return []
    is_wide = table.high - table.low + 1 >= table.n_rows
    suspects = np.flatnonzero(may_be_whole(table) & ~table.has_missing & is_wide)
    if len(suspects) > _MOST_SUSPECTS:
        return []
    found = [at for at in suspects.tolist() if pd.Index(table.block([at])[0]).is_unique]
    return found if len(found) <= _MOST_COUNTERS else []


def may_be_whole(table: Table) -> Array:
    """The numeric candidates whose least and greatest values are whole numbers."""
    is_whole = (table.low == np.floor(table.low)) & (table.high == np.floor(table.high))
    return np.asarray(is_whole & table.is_candidate & ~table.nominal)


def rounded_integers(table: Table) -> list[int]:
    """The columns of long whole numbers that came as floats, and have lost their last digits.

    Most of their values are then neighbouring floats.
    """
    found = []
    for column in np.flatnonzero(are_long(np.array([table.low, table.high]), axis=0)).tolist():
        values = np.unique(table.block([column])[0])
        is_adjacent = np.diff(values) == abs(np.spacing(values[:-1]))
        found += [column] * bool(2 * is_adjacent.sum() > len(is_adjacent))
    return found

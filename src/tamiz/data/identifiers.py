"""Find the columns that number the rows, or that name subjects with several rows each."""

import math
import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints, centred_ranks, means_by, spread_over

_FEWEST_ROWS = 20
_MOST_COUNTERS = 3
# A measurement with this many expected ties has none in about one table in 160,000.
_EXPECTED_TIES = 12
_ID_WORDS = {"id", "uid", "serial"}
_RANK_WORDS = {"rank", "ranking", "position", "place"}
_SUBJECT_NAME = re.compile(
    "(patient|subject|participant|person|individual|respondent|donor|customer|client|user|student"
    "|child|speaker|animal|mouse|rat)(id|no|nr|num|number|code|name)?|id"
)
_FEWEST_SUBJECTS = 10
_FEWEST_ROWS_PER_SUBJECT = 1.3
_MOST_SUSPECTS, _MOST_WITNESSES, _MOST_ROWS = 20, 24, 10_000
_LARGEST_SUBJECT = 0.15  # of the rows
_BY_CHANCE = 1e-4


def serial_numbers(table: Table) -> list[int]:
    """The columns of whole numbers that differ on every row, where no measurement would."""
    n_rows, spans = table.n_rows, table.high - table.low + 1
    if n_rows < _FEWEST_ROWS or table.is_sparse or table.is_candidate.sum() < 2:
        return []
    suspects = np.flatnonzero(_may_be_whole(table) & (spans >= n_rows))
    head = np.sort(table.sample(np.arange(_FEWEST_ROWS), suspects))
    suspects = suspects[((np.diff(head) >= 1) & (head[:, 1:] % 1 == 0)).all(axis=1)]
    named, counting = [], []
    for column in suspects.tolist():
        words, span = _words(table, column), spans[column]
        is_dense = span == n_rows or n_rows**2 / (2 * span) > _EXPECTED_TIES + math.log(len(spans))
        if words & _RANK_WORDS or not (words & _ID_WORDS or is_dense or span <= 2 * n_rows):
            continue
        values = table.block([column])[0]
        if (values % 1).any() or not pd.Index(values).is_unique:
            continue
        if words & _ID_WORDS:
            named.append(column)
        elif is_dense or (np.diff(values) > 0).all():
            counting.append(column)
    # Many such columns are ranks, made of measurements.
    return named + counting if len(counting) <= _MOST_COUNTERS else named


def subject_columns(table: Table) -> list[int]:
    """The columns whose levels are subjects, the one with the fewest levels first.

    Rows of one subject are alike in the target and in most columns. Rows that share a real
    predictor's level, such as a postcode, are alike only in part of the target.
    """
    if table.n_rows < _FEWEST_ROWS or table.is_sparse:
        return []
    spans = table.high - table.low + 1
    could = (table.nominal | _may_be_whole(table)) & table.is_candidate & ~table.has_gaps
    suspects = np.flatnonzero(could & (spans >= _FEWEST_SUBJECTS))
    if not len(suspects):
        return []
    is_named = np.array([_has_subject_name(name) for name in table.names[suspects]])
    order = np.lexsort((~table.nominal[suspects], ~is_named))[:_MOST_SUSPECTS]
    rows = spread_over(table.n_rows, _MOST_ROWS, n_runs=20)
    target = centred_ranks(table.target.values[None, rows].astype(np.float64))
    witnesses = np.flatnonzero(table.is_candidate)
    witnesses = witnesses[spread_over(len(witnesses), _MOST_WITNESSES)]
    ranks = cache(lambda: centred_ranks(table.sample(rows, witnesses)))
    found: dict[int, int] = {}
    for column, has_name in zip(suspects[order].tolist(), is_named[order], strict=True):
        if found and not has_name and is_named[np.searchsorted(suspects, [*found])].any():
            break
        codes, levels = pd.factorize(table.sample(rows, [column])[0], sort=True)
        n_repeats = (len(rows) - len(levels)) * table.n_rows / len(rows)
        repeats = n_repeats >= (_FEWEST_ROWS_PER_SUBJECT - 1) * len(levels)
        if len(levels) < _FEWEST_SUBJECTS or not repeats or (levels % 1).any():
            continue
        is_number = not table.nominal[column]
        if has_name or _holds_subjects(codes, is_number, target, ranks, witnesses != column):
            found[column] = len(levels)
    return sorted(found, key=found.__getitem__)


def _holds_subjects(
    codes: Ints, is_number: bool, target: Floats, ranks: Callable[[], Floats], others: Array
) -> bool:
    """`target` and `ranks` are centred ranks, and `others` leaves the column out of the latter."""
    if np.bincount(codes).max() > _LARGEST_SUBJECT * len(codes):
        return False
    [share], [is_rough] = _clustering(target, codes)
    if share > 0.99 and codes.max() + 1 >= 2 * _FEWEST_SUBJECTS and (is_rough or not is_number):
        return True
    if share == 0 or not others.any():
        return False
    shares, are_rough = _clustering(ranks()[others], codes)
    # A column that follows a number smoothly is merely correlated with it.
    alike = (shares > 0.5) & (are_rough | (not is_number))
    # Columns that never vary within a level may just describe it, as coordinates do a postcode.
    return bool(alike.mean() > 0.5 and (alike & (shares < 0.999)).sum() >= 2)


def _clustering(ranks: Floats, codes: Ints) -> tuple[Floats, Array]:
    """For each row of `ranks`: the share of its variance that lies between the levels (0 unless
    beyond chance), and whether neighbouring levels have unrelated means."""
    counts, means = np.bincount(codes), means_by(ranks, codes)
    total, between = (ranks**2).sum(axis=1), means**2 @ counts
    freedom = len(counts) - 1, len(codes) - len(counts)
    with np.errstate(all="ignore"):
        within = np.maximum(total - between, 0) / freedom[1]
        is_real = special.fdtrc(*freedom, between / freedom[0] / within) < _BY_CHANCE
        shares = np.where(is_real, 1 - within / (total / (len(codes) - 1)), 0.0)
    return shares, (np.diff(means) ** 2).mean(axis=1) > means.var(axis=1)


def _may_be_whole(table: Table) -> Array:
    is_whole = (table.low == np.floor(table.low)) & (table.high == np.floor(table.high))
    return np.asarray(is_whole & table.is_candidate & ~table.nominal & ~table.has_gaps)


def _words(table: Table, column: int) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(table.names[column]))}


def _has_subject_name(name: object) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(re.sub(r"[\W_]", "", str(name).lower())))

"""Tell whether the order of the rows means nothing, is a sort, or is time.

In a sorted table the values drift along the rows, and around that drift each row is on its own.
In a series they wander: a row is like its neighbours, beyond any steady drift.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize import isotonic_regression

from tamiz.data.frames import to_pandas
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints, centred_ranks, means_by, spread_over

Order = Literal["random", "sorted", "neighbours", "series"]

_FEWEST_ROWS = 30
_MOST_ROWS, _N_RUNS = 2000, 20
_FEW_COLUMNS, _MOST_COLUMNS = 16, 300
_N_BLOCKS, _FAR_LAG = 5, 8
_BY_CHANCE = 1e-4
# The share of a column's variance, and of the target's, between blocks of rows that upsets folds.
_COLUMN_DRIFT, _TARGET_DRIFT = 0.4, 0.02
_LEAST_CORRELATION, _LEAST_VARIANCE_RATIO = 0.2, 1.5
_WALK_VARIANCE_RATIO, _WALK_CORRELATION = 2.5, 0.85
_UNIX_TIMES = (3e8, 4e9), (3e11, 4e12)


@dataclass(frozen=True)
class _Pattern:
    """How each of some columns moves along the rows.

    Attributes
    ----------
    drift : ndarray
        The share of its variance between five blocks of rows; 0 unless beyond chance.
    is_key : ndarray
        It drifts, and nearly always moves one way, as a key of a sort does.
    wanders : ndarray
        Around the best rising or falling curve, it is correlated with its last value.
    follows : ndarray
        It wanders, and is nearer to its last value than to one a few rows back.
    persists : ndarray
        It follows so closely that it could be a random walk.
    """

    drift: Floats
    is_key: Bools
    wanders: Bools
    follows: Bools
    persists: Bools


def row_order(table: Table, rows: Ints) -> tuple[Order, list[int]]:
    """The order of some rows, and for a series the columns of dates that are in that order."""
    if len(rows) < _FEWEST_ROWS:
        return "random", []
    rows = rows[spread_over(len(rows), _MOST_ROWS, _N_RUNS)]
    candidates, strata = np.flatnonzero(table.is_candidate), table.target.strata[rows]
    ordered = candidates[:0] if table.is_sparse else _monotone(table, rows, candidates)
    dates = [column for column in ordered.tolist() if _is_date(table, column, rows)]
    target = _pattern(_target_values(table, rows), np.zeros_like(strata))
    is_suspect = bool(dates) or target.drift.any() or target.wanders.any()
    others = candidates[~np.isin(candidates, dates)]
    seen = others[spread_over(len(others), _MOST_COLUMNS if is_suspect else _FEW_COLUMNS)]
    seen = np.union1d(seen, np.setdiff1d(ordered, dates)[:_FEW_COLUMNS])
    columns = _pattern(table.sample(rows, seen), strata)
    has_key = columns.is_key.any() or target.is_key.any()
    if dates:
        both_wander = (target.wanders | (target.drift > 0)).any() and columns.wanders.any()
        if target.follows.any() or columns.follows.any() or both_wander:
            return "series", dates
    if target.persists.any() and columns.persists.any():
        return "series", []
    # In a sorted table a column may wander with the key, but it does not follow.
    alike = columns.follows if has_key else columns.wanders
    most_are_alike = target.wanders.any() and 4 * alike.sum() >= max(3 * len(seen), 1)
    if most_are_alike or (target.follows.any() and columns.follows.any() and not has_key):
        return "neighbours", []
    # Shuffled folds would let a model look up its neighbours in whatever wanders.
    drifts = (columns.drift > _COLUMN_DRIFT) & ~columns.wanders
    target_drifts = not strata.any() and target.drift[0] > _TARGET_DRIFT
    is_sorted = has_key or dates or drifts.any() or (target_drifts and not columns.wanders.any())
    return "sorted" if is_sorted else "random", []


def _target_values(table: Table, rows: Ints) -> Floats:
    """One row: the numbers, or the commonest class against the rest, unless sorted by class."""
    target = table.target
    values = target.values[rows]
    if not target.is_classification:
        return np.asarray(values[None], np.float64)
    is_sorted = _is_by_class(values)
    return np.asarray((values[None] == np.bincount(values).argmax()) * float(not is_sorted))


def _is_by_class(codes: Ints) -> bool:
    """Whether each class is one run of rows; among many classes, about two runs."""
    n_classes = int(codes.max()) + 1
    return int(np.count_nonzero(np.diff(codes))) < (2 * n_classes if n_classes > 4 else n_classes)


def _monotone(table: Table, rows: Ints, columns: Ints) -> Ints:
    """The columns that vary, and never fall or never rise. A few rows rule out nearly all."""
    values = table.sample(rows[spread_over(len(rows), _N_BLOCKS)], columns).T
    columns = columns[~((values[1:] > values[:-1]).any(0) & (values[1:] < values[:-1]).any(0))]
    for some in (rows[spread_over(len(rows), _FEW_COLUMNS)], rows):
        steps = np.diff(table.sample(some, columns))
        columns = columns[(steps > 0).any(axis=1) != (steps < 0).any(axis=1)]
    return columns


def _is_date(table: Table, column: int, rows: Ints) -> bool:
    """Dates, or numbers in the range of Unix times, with enough different values to be a clock."""
    if table.nominal[column] or table.has_gaps[column]:
        return False
    if len(np.unique(table.sample(rows, [column]))) < 2 * _N_BLOCKS:
        return False
    if any(low < table.low[column] and table.high[column] < high for low, high in _UNIX_TIMES):
        return True
    kind = pd.api.types.infer_dtype(to_pandas(table.original([column])).iloc[:_FEWEST_ROWS, 0])
    return kind in ("date", "datetime", "datetime64", "period")


def _pattern(values: Floats, strata: Ints) -> _Pattern:
    """Of each row of `values`, by its ranks. Stratified folds undo a difference between strata."""
    count = values.shape[1]
    ranks = centred_ranks(values)
    sizes = np.bincount(strata)
    by_stratum = np.argsort(strata, kind="stable")
    places = np.empty(count, np.int64)
    places[by_stratum] = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    within = ranks - means_by(ranks, strata)[:, strata]
    blocks = places * _N_BLOCKS // sizes[strata]
    total = (within**2).sum(axis=1)
    between = means_by(within, blocks) ** 2 @ np.bincount(blocks)
    drift = np.divide(between, total, out=np.zeros(len(total)), where=total > 1e-12).clip(0, 1)
    drift[special.betaincc((_N_BLOCKS - 1) / 2, (count - _N_BLOCKS) / 2, drift) > _BY_CHANCE] = 0

    steps = np.diff(ranks)
    rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    one_way = 10 * np.minimum(rises, falls) <= np.maximum(rises, falls)
    # Where the rows are sorted by class, the step from one class to the next is no wandering.
    rest = np.array([_around_trend(own) for own in (within if _is_by_class(strata) else ranks)])
    rest = rest.reshape(ranks.shape)
    near, far = (((rest[:, lag:] - rest[:, :-lag]) ** 2).mean(axis=1) for lag in (1, _FAR_LAG))
    least = max(_LEAST_CORRELATION, 4 / np.sqrt(count))
    wanders = (near < 2 * (1 - least) * rest.var(axis=1)) & (near > 1e-12) & ~one_way
    follows = wanders & (far > _LEAST_VARIANCE_RATIO * near)
    is_key = one_way & (drift > np.where(rises + falls > _FEWEST_ROWS, 0, _COLUMN_DRIFT))
    is_close = (steps**2).mean(axis=1) < 2 * (1 - _WALK_CORRELATION) * ranks.var(axis=1)
    persists = wanders & is_close & (far > _WALK_VARIANCE_RATIO * near)
    return _Pattern(drift, is_key, wanders, follows, persists)


def _around_trend(values: Floats) -> Floats:
    """The values less the monotone curve that fits them best."""
    rises = values @ np.linspace(-1, 1, len(values)) >= 0
    return np.asarray(values - isotonic_regression(values, increasing=bool(rises)).x)

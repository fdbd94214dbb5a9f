"""Find exact copies, and warn of columns and classes that would flatter a selection."""

import math

import numpy as np
import pandas as pd
from scipy.special import gammaln

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import listing, warn
from tamiz.utils.parallel import slices

_HASHED_ROWS = 32
_CELLS_AT_A_TIME = 1 << 20

# A column is called a leak only if chance would do as much in under one table in 10,000.
_LOG_CHANCE = math.log(1e-4)
_LEAKING_CORRELATION = 0.9999
_SAMPLED_ROWS = 32
_SAMPLED_COLUMNS_PER_PIECE = 2048
_FEWEST_COUNTED = 20


def copy_sets(table: Table) -> list[Ints]:
    """The sets of two or more columns with the same type and values."""
    marks = _sparse_marks(table) if table.is_sparse else _dense_marks(table)
    suspects = np.flatnonzero(pd.Index(marks).duplicated(keep=False) & ~table.constant)
    sets: dict[int, list[list[int]]] = {}
    for column in suspects.tolist():
        alike = sets.setdefault(int(marks[column]), [])
        same = next((found for found in alike if _equal(table, found[0], column)), None)
        if same is None:
            alike.append([column])
        else:
            same.append(column)
    return [np.array(found) for alike in sets.values() for found in alike if len(found) > 1]


def _equal(table: Table, one: int, two: int) -> bool:
    if table.nominal[one] != table.nominal[two]:
        return False
    if not table.is_sparse:
        first, second = table.block([one, two])
        return np.array_equal(first, second, equal_nan=True)
    matrix = table.matrix
    left, right = (slice(*matrix.indptr[at : at + 2]) for at in table.positions[[one, two]])
    same_rows = np.array_equal(matrix.indices[left], matrix.indices[right])
    return same_rows and np.array_equal(matrix.data[left], matrix.data[right], equal_nan=True)


def _dense_marks(table: Table) -> Array:
    """A hash of a few rows tells most columns apart; only the rest are hashed whole."""
    rows = np.unique(np.linspace(0, table.n_rows - 1, _HASHED_ROWS).astype(int))
    sample = table.matrix[rows][:, table.positions].T.astype(np.float64)
    marks = _mixed(sample, rows).sum(axis=1)
    suspects = np.flatnonzero(pd.Index(marks).duplicated(keep=False) & ~table.constant)
    for some in slices(len(suspects), max(_CELLS_AT_A_TIME // table.n_rows, 8)):
        marks[suspects[some]] = _mixed(table.block(suspects[some]), np.arange(table.n_rows)).sum(1)
    return np.asarray(marks)


def _sparse_marks(table: Table) -> Array:
    matrix = table.matrix
    running = np.concatenate([np.zeros(1, np.uint64), _mixed(matrix.data, matrix.indices).cumsum()])
    return np.take(np.diff(running[matrix.indptr]), table.positions)


def _mixed(values: Floats, rows: Array) -> Array:
    """One scrambled word per cell, from its value and its row."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)  # one NaN, one zero
    bits += rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0xBF58476D1CE4E5B9)
    return bits


def diagnose(table: Table) -> list[str]:
    """Warn of what would flatter a selection. Return the warnings that belong at its head."""
    alerts = []
    target = table.target
    if target.is_classification:
        lone = np.bincount(target.values, table.row_weights) <= 1
        if lone.any() and not lone.all():
            warn(f"Class {listing(target.classes[lone])} has only one row.")
        elif target.n_classes == table.n_rows > 2:
            warn(
                "The target is different on every row, like an identifier, so the selection means "
                "nothing. Check which column is the target, `y`."
            )
    if leaks := listing(table.names[_leaks(table)]):
        alerts.append(
            f"Column {leaks} gives the target away, which is a likely leak. If it will not be "
            "known when you predict, `drop` it."
        )
    if counters := listing(table.names[_counters(table)]):
        warn(f"Column {counters} looks like a row counter. If it is one, `drop` it.")

    for alert in alerts:
        warn(alert)
    return alerts


def _counters(table: Table) -> list[int]:
    """Whole numbers that rise on every row with few holes, or that are 1 to n in any order."""
    n_rows, spans = table.n_rows, table.high - table.low + 1
    if n_rows < _FEWEST_COUNTED or table.is_sparse:
        return []
    fits = (n_rows <= spans) & (spans <= 2 * n_rows) & (spans % 1 == 0)
    suspects = np.flatnonzero(fits & ~table.nominal & ~table.has_gaps)
    rising = (np.diff(_sample(table.select(suspects), np.arange(_FEWEST_COUNTED))) > 0).all(axis=1)
    found = []
    for column in suspects[rising | (spans[suspects] == n_rows)]:
        values = table.block([column])[0]
        steps = np.diff(np.sort(values) if spans[column] == n_rows else values)
        if ((steps >= 1) & (steps % 1 == 0)).all():
            found.append(int(column))
    return found


def _leaks(table: Table) -> list[int]:
    """Nearly every column fails on a few rows; the others are tested on all."""
    y = table.target.values
    picks = np.unique(np.linspace(0, table.n_rows - 1, _SAMPLED_ROWS).astype(int))
    rows = np.argsort(y, kind="stable")[picks]
    sample = _sample(table, rows)
    suspect = (sample != sample[:, :1]).any(axis=1) & ~table.constant & ~table.nominal
    for some in slices(table.n_columns, _SAMPLED_COLUMNS_PER_PIECE):
        left = some.start + np.flatnonzero(suspect[some])
        suspect[left] = _gives_away(table, sample[left], y[rows], 0.99)
    suspects = np.flatnonzero(suspect)
    found = [
        int(column)
        for some in slices(len(suspects), 8)
        for column in suspects[some][
            _gives_away(table, table.block(suspects[some]), y, _LEAKING_CORRELATION, whole=True)
        ]
    ]
    if table.target.is_classification:
        found += [at for at in np.flatnonzero(table.nominal).tolist() if _names_class(table, at)]
    return sorted(found)


def _sample(table: Table, rows: Array) -> Floats:
    sample = table.matrix[rows]
    dense = sample.toarray() if table.is_sparse else sample
    is_whole = np.array_equal(table.positions, np.arange(dense.shape[1]))
    return np.asarray((dense if is_whole else dense.take(table.positions, axis=1)).T, np.float64)


def _gives_away(
    table: Table, block: Floats, y: Array, least_correlation: float, whole: bool = False
) -> Bools:
    """For each row of `block`: no two classes overlap, or it runs in a line with the target."""
    known = ~np.isnan(block)
    plausible = known.sum(axis=1, dtype=np.int32) > len(y) / 2
    if not table.target.is_classification:
        x = np.nan_to_num(block - np.fmax.reduce(block, axis=1)[:, None])
        x, t = (_centred(values * known, known) for values in (x, y - y[0]))
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = (x * t).sum(1) / np.sqrt((x**2).sum(1) * (t**2).sum(1))
        return np.asarray(plausible & (np.abs(correlations) > least_correlation) & (len(y) >= 10))
    order = np.argsort(y, kind="stable")
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    orderings = gammaln(len(y) + 1) - gammaln(counts + 1).sum() - gammaln(len(counts) + 1)
    if whole and math.log(table.n_columns) - orderings > _LOG_CHANCE:
        return np.zeros(len(block), bool)
    by_class = [block.T[rows] for rows in np.split(order, starts[1:])]
    lows, highs = (
        np.sort([end.reduce(own) for own in by_class], 0).T for end in (np.fmin, np.fmax)
    )
    apart = highs[:, :-1] < lows[:, 1:]
    return np.asarray(plausible & (apart if whole else apart | np.isnan(lows[:, 1:])).all(axis=1))


def _centred(values: Floats, known: Bools) -> Floats:
    """Scaled too, so that no square overflows or vanishes."""
    values = values / np.abs(values).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    means = values.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.asarray((values - means) * known)


def _names_class(table: Table, column: int) -> bool:
    """Whether each level, and the gap, occurs in one class only."""
    y = table.target.values
    codes = np.nan_to_num(table.block([column])[0] + 1).astype(np.int64)
    class_of = np.zeros(table.n_levels[column] + 1, np.int64)
    class_of[codes] = y
    if (class_of[codes] != y).any():
        return False
    shares = np.bincount(y) / len(y)
    repeats = len(y) - len(np.unique(codes))
    return math.log(table.n_columns) + repeats * math.log(shares.max()) < _LOG_CHANCE

"""Find the columns that repeat another exactly."""

import numpy as np
import pandas as pd

from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import slices

_SAMPLED_ROWS = 32
_CELLS_AT_A_TIME = 1 << 20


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
    rows = np.unique(np.linspace(0, table.n_rows - 1, _SAMPLED_ROWS).astype(int))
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

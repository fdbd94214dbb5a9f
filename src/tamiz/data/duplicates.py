"""Find the columns that repeat another exactly, and the rows that are copies of one record."""

import numpy as np
import pandas as pd
from scipy import special

from tamiz.data.identifiers import row_labels
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints, spread_over
from tamiz.utils.parallel import slices

_HASHED_ROWS = 32
_CELLS_AT_A_TIME = 1 << 20
# Fewer copies than this share of the rows, or of a class's rows, move no score by its noise.
_LEAST_SHARE, _LEAST_SHARE_OF_A_CLASS = 0.02, 0.1
_FIRST_COLUMNS, _MOST_COLUMNS_LEFT_OUT = (1, 16, 256), 32
_FEWEST_COPIES, _LARGE_SET = 4, 10
_CHANCE_LEVEL = 0.01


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


def row_copies(table: Table) -> Ints | None:
    """By row, a number that its copies share; None if hardly any row is a copy.

    Rows that agree by nature are no copies. Where they do, as among a few yes/no columns, there
    are also rows that agree in all columns but one. A copy may have a code or a time of its own.
    """
    columns = np.setdiff1d(np.flatnonzero(table.is_candidate), row_labels(table), True)
    if not len(columns):
        return None
    marks = _target_marks(table)
    # A few columns, or one random sum of each sparse row, settle most tables.
    if not table.is_sparse:
        numeric = columns[~table.nominal[columns]]
        for count in (count for count in _FIRST_COLUMNS if count < len(numeric)):
            some = numeric[spread_over(len(numeric), count)]
            if not _repeat_often(table, marks + _row_marks(table, some)):
                return None
    elif not table.has_missing.any():
        factors = np.zeros(table.matrix.shape[1])
        factors[table.positions[columns]] = np.random.default_rng(0).random(len(columns))
        sums = _mixed(table.matrix @ factors, np.array([0]))
        if not _repeat_often(table, marks + sums):
            return None
    marks = marks + _row_marks(table, columns)
    sets = pd.factorize(marks)[0]
    sizes = np.bincount(sets)
    if sizes.max() == 1:
        return None
    # A set far larger than the others is a common pattern, such as a row of zeros.
    is_copied = (sizes > 1) & (sizes <= max(_LARGE_SET, 3 * np.median(sizes[sizes > 1])))
    if not _are_many(table, pd.Index(sets).duplicated() & is_copied[sets]):
        return None
    firsts = np.unique(sets, return_index=True)[1]
    if _agree_by_nature(table, columns, firsts, marks[firsts], sizes > 1):
        return None
    return np.where(is_copied[sets], sets, len(sizes) + np.arange(table.n_rows))


def shared_rows(table: Table, n_first: int, has_copies: bool) -> int:
    """How many rows after the first so many repeat one of those; 0 if nature could explain it.

    It cannot if the first rows have copies, or if half of the columns tell them all apart. Else a
    binomial test decides, against the upper limit of the share of them that repeat each other.
    """
    marks = _target_marks(table)
    columns = np.setdiff1d(np.flatnonzero(table.is_candidate), row_labels(table), True)
    halves = [_row_marks(table, columns[start::2]) for start in (0, 1)]
    first, second = np.split(marks + halves[0] + halves[1], [n_first])
    n_shared = int(np.isin(second, first).sum())
    if not n_shared or has_copies or any(pd.Index(half[:n_first]).is_unique for half in halves):
        return n_shared
    # Repeats come in pairs, so they are half as much evidence.
    n_pairs = pd.Index(first).duplicated(keep=False).sum() / 2
    usual = special.betaincinv(n_pairs + 1, n_first / 2 - n_pairs + 1, 1 - _CHANCE_LEVEL)
    return n_shared if special.bdtrc(n_shared - 1, len(second), usual) <= _CHANCE_LEVEL else 0


def _repeat_often(table: Table, marks: Array) -> bool:
    # A sort is several times as quick as a hash table, and most tables have no repeat to locate.
    ordered = np.sort(marks)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEWEST_COPIES:
        return False
    return _are_many(table, pd.Index(marks).duplicated())


def _are_many(table: Table, is_repeat: Array) -> bool:
    strata = table.target.strata
    repeats = np.bincount(strata, is_repeat)
    in_a_class = (repeats >= _LEAST_SHARE_OF_A_CLASS * np.bincount(strata)) & (
        repeats >= _FEWEST_COPIES
    )
    return bool(
        repeats.sum() >= max(_LEAST_SHARE * table.n_rows, _FEWEST_COPIES) or in_a_class.any()
    )


def _agree_by_nature(
    table: Table, columns: Ints, firsts: Ints, marks: Array, is_repeated: Array
) -> bool:
    """Whether the columns have too few values to tell the rows apart, or most of the repeated rows
    have a near twin, which differs in just one value."""
    target = _target_marks(table)[firsts]
    has_twin = pd.Index(marks - target).duplicated(keep=False)
    n_patterns = float(len(pd.unique(target)))
    for column in columns[spread_over(len(columns), _MOST_COLUMNS_LEFT_OUT)]:
        of_column = _row_marks(table, np.array([column]))[firsts]
        has_twin |= pd.Index(marks - of_column).duplicated(keep=False)
        n_patterns *= len(pd.unique(of_column))
    is_crowded = (
        len(columns) <= _MOST_COLUMNS_LEFT_OUT
        and table.n_rows**2 / 2 / n_patterns >= is_repeated.sum()
    )
    return bool(is_crowded or has_twin[is_repeated].mean() > 0.5)


def _target_marks(table: Table) -> Array:
    cells = table.target.cells
    return np.asarray(_mixed(cells, -1 - np.arange(len(cells))[:, None]).sum(axis=0))


def _row_marks(table: Table, columns: Ints) -> Array:
    """By row, the sum of its cells' hashes in some columns, so that a column can be taken out."""
    marks = np.zeros(table.n_rows, np.uint64)
    if table.is_sparse:
        cells = table.sparse_block(columns).tocoo()
        np.add.at(marks, cells.row, _mixed(cells.data, columns[cells.col]))
        return marks
    for some in slices(len(columns), max(_CELLS_AT_A_TIME // table.n_rows, 8)):
        marks += _mixed(table.block(columns[some]), columns[some, None]).sum(axis=0)
    return marks

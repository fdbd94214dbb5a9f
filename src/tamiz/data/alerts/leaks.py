"""Find the columns that give the target away, as no honest predictor does.

Nearly every column is cleared on a few sampled rows, and only the others are read in full.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tamiz.data.probe import random_rows
from tamiz.data.table import Table
from tamiz.data.targets.plain import DOMINANT_SHARE
from tamiz.utils.arrays import Array, Bools, Floats, Ints, spread_over
from tamiz.utils.parallel import slices

# A column is called a leak only if chance would do as much in under one table in 10,000.
_LOG_CHANCE = math.log(1e-4)
_LEAKING_CORRELATION = 0.9999
_SAMPLED_ROWS, _SAMPLED_ROWS_PER_CLASS, _MOST_CLASSES = 32, 24, 8
# So many rows of each class, of which so many may stray from its value. Each breaks two ties.
_STAGES = (8, 1), (_SAMPLED_ROWS_PER_CLASS, 3)
_SAMPLED_COLUMNS_PER_PIECE, _COLUMNS_PER_PIECE = 2048, 8
_LEAST_PURITY = 0.98
# A less pure value counts if, as a rule, it errs on so few of all rows and of the class's number.
_MOST_ERRORS, _MOST_ERRORS_PER_CASE = 0.01, 0.2
# The share of a class that a value must mark: being filled; an amount's being other than zero, or a
# value of a rare class; or any other.
_LEAST_FILLED, _MOST, _NEARLY_ALL = 0.2, 0.5, 0.98


@dataclass(frozen=True)
class LeakingValue:
    """The rows where `column` has `value` (any other, if negated) are nearly all of one class.

    `value` is NaN for a missing one, `code` is the class, and `purity` its share of those rows.
    """

    column: int
    value: float
    is_negated: bool
    code: int
    purity: float


def leaking_columns(table: Table, suspects: Ints) -> list[int]:
    """The columns that tell every row's class, or that run in a line with a numeric target.

    Of the numeric ones, only the `suspects` are examined.
    """
    y = table.target.values
    rows = random_rows(np.arange(table.n_rows), _SAMPLED_ROWS)
    rows = np.union1d(rows, [y.argmin(), y.argmax()])
    sample = table.sample(rows, suspects)
    is_left = (sample != sample[:, :1]).any(axis=1)
    for some in slices(len(suspects), _SAMPLED_COLUMNS_PER_PIECE):
        is_left[some] &= _gives_away(table, sample[some], y[rows], 0.99)
    suspects = suspects[is_left]
    found = [
        int(column)
        for some in slices(len(suspects), _COLUMNS_PER_PIECE)
        for column in suspects[some][
            _gives_away(table, table.block(suspects[some]), y, _LEAKING_CORRELATION, whole=True)
        ]
    ]
    if table.target.is_classification:
        nominal = np.flatnonzero(table.nominal & table.is_candidate).tolist()
        found += [column for column in nominal if _names_class(table, column)]
    return sorted(found)


def leaking_values(table: Table) -> list[LeakingValue]:
    """By column, a value that marks much of one class and hardly any other row.

    Among classes of like sizes that is ordinary, as feathers mark birds. There it counts only if
    the column is filled for that class alone; or, of two classes, if the value marks all of one,
    or an amount is zero but in one.
    """
    if not table.target.is_classification:
        return []
    codes = table.target.values
    shares = np.bincount(codes, table.weights) / table.row_weights.sum()
    classes = np.argsort(-shares, kind="stable")[:_MOST_CLASSES].tolist()
    least = np.full(len(shares), _NEARLY_ALL if len(shares) == 2 else np.inf)
    if shares.max() > DOMINANT_SHARE:
        least[shares < shares.max()] = _MOST
    by_class = [np.flatnonzero(codes == code) for code in classes]
    by_class = [rows[spread_over(len(rows), _SAMPLED_ROWS_PER_CLASS)] for rows in by_class]
    rows = np.concatenate(by_class)
    with_missing = np.flatnonzero(table.is_candidate & table.has_missing)
    with_ties = _with_ties(table, by_class, least.min()) if least.min() <= 1 else with_missing[:0]
    amounts = _amounts(table, rows) if len(shares) == 2 else with_missing[:0]
    # The columns to search; the value that stands for nothing, if any; and by class, the coverage.
    searches = (
        (with_missing, np.nan, np.full(len(shares), _LEAST_FILLED)),
        (with_ties, None, least),
        (amounts, 0.0, np.full(len(shares), _MOST)),
    )
    found: dict[int, LeakingValue] = {}
    for columns, blank, coverages in searches:
        for some in slices(len(columns), _SAMPLED_COLUMNS_PER_PIECE):
            piece = columns[some]
            sample = table.sample(rows, piece)
            for code in (code for code in classes[::-1] if np.isfinite(coverages[code])):
                in_class, coverage = codes[rows] == code, coverages[code]
                filled = [(np.full(len(piece), blank), True)]
                for values, is_negated in _common(sample, in_class) if blank is None else filled:
                    at = _may_mark(_has_value(sample, values) != is_negated, in_class, coverage)
                    leaks = _confirmed(table, piece[at], values[at], is_negated, code, coverage)
                    for leak in leaks:
                        found.setdefault(leak.column, leak)
    return [found[column] for column in sorted(found)]


def _amounts(table: Table, rows: Ints) -> Ints:
    """The columns that start or end at zero and, unlike a flag, have other values in some rows."""
    may_be = table.is_candidate & ~table.nominal & ((table.low == 0) | (table.high == 0))
    if table.is_sparse:
        may_be &= table.n_stored >= _MOST * np.bincount(table.target.values).min()
    columns = np.flatnonzero(may_be)
    sizes = np.abs(table.sample(rows, columns))
    largest = np.fmax.reduce(sizes, axis=1, keepdims=True)
    return np.asarray(columns[((sizes > 0) & (sizes < largest)).any(axis=1)])


def _with_ties(table: Table, by_class: list[Ints], coverage: float) -> Ints:
    """The columns in which a value may fill so much of a class, to judge by some of its rows."""
    columns = np.flatnonzero(table.is_candidate)
    if table.is_sparse:
        least = _MOST**2 * min(map(len, by_class))
        stored = np.diff(table.matrix[np.concatenate(by_class)].tocsc().indptr)
        return np.asarray(columns[stored[table.positions[columns]] >= least])
    for n_rows, n_strays in _STAGES if coverage >= _NEARLY_ALL else _STAGES[1:]:
        samples = [table.sample(rows[spread_over(len(rows), n_rows)], columns) for rows in by_class]
        has_ties = table.has_missing[columns]
        for sample in samples:
            n_ties = (sample.T[1:] == sample.T[:-1]).sum(axis=0, dtype=np.uint8)
            has_ties |= n_ties >= max((sample.shape[1] - 1) * coverage**2 - 2 * n_strays, 1)
        columns = columns[has_ties]
    # A value that leads in every class marks none.
    usual = [np.sort(sample[has_ties])[:, sample.shape[1] // 2] for sample in samples]
    return columns if coverage < _NEARLY_ALL else columns[usual[0] != usual[1]]


def _common(sample: Floats, in_class: Bools) -> list[tuple[Floats, bool]]:
    """By column, values that may be common in the class; and, negated, one common outside it.

    A value that fills much of a sorted sample stands at one of its quartiles.
    """
    inside, outside = np.sort(sample[:, in_class]), np.sort(sample[:, ~in_class])
    quartiles = [(inside[:, quarter * inside.shape[1] // 4], False) for quarter in (1, 2, 3)]
    return [*quartiles, (outside[:, outside.shape[1] // 2], True)]


def _may_mark(marked: Bools, in_class: Bools, coverage: float) -> Bools:
    """Whether a column's marked rows are mostly of the class, with room for a sample's luck."""
    hits, misses = marked[:, in_class].sum(axis=1), marked[:, ~in_class].sum(axis=1)
    return np.asarray((hits >= max(coverage**2 * in_class.sum() - 1, 1)) & (misses <= 2))


def _confirmed(
    table: Table, columns: Ints, values: Floats, is_negated: bool, code: int, coverage: float
) -> Iterator[LeakingValue]:
    """Those suspects that hold on all rows, beyond chance."""
    if not len(columns):
        return
    counts, in_class = table.rows.counts, table.target.values == code
    share = counts[in_class].sum() / counts.sum()
    for some in slices(len(columns), max((1 << 18) // table.n_rows, _COLUMNS_PER_PIECE)):
        marked = _has_value(table.block(columns[some]), values[some]) != is_negated
        hits, misses = marked @ (counts * in_class), marked @ (counts * ~in_class)
        purity = hits / (hits + misses)
        # A dominant class fills nearly any set of rows, so the others must be rarer than usual.
        is_pure = 1 - purity <= (1 - _LEAST_PURITY) * min(2 * (1 - share), 1)
        ways = gammaln(hits + misses + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        log_chance = ways + hits * math.log(share) + misses * math.log1p(-share)
        size = share * counts.sum()
        errors = misses + size - hits
        is_exact = errors <= min(_MOST_ERRORS * counts.sum(), _MOST_ERRORS_PER_CASE * size)
        holds = (is_pure | is_exact) & (hits >= coverage * size)
        for at in np.flatnonzero(holds & (log_chance + math.log(table.n_columns) < _LOG_CHANCE)):
            column, value = int(columns[some][at]), float(values[some][at])
            yield LeakingValue(column, value, is_negated, code, float(purity[at]))


def _has_value(block: Floats, values: Floats) -> Bools:
    """Where each row of `block` has its own value. NaN equals NaN."""
    return np.asarray((block == values[:, None]) | (np.isnan(block) & np.isnan(values)[:, None]))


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
        np.sort([end.reduce(values) for values in by_class], 0).T for end in (np.fmin, np.fmax)
    )
    apart = highs[:, :-1] < lows[:, 1:]
    return np.asarray(plausible & (apart if whole else apart | np.isnan(lows[:, 1:])).all(axis=1))


def _centred(values: Floats, known: Bools) -> Floats:
    """Scaled too, so that no square overflows or vanishes."""
    values = values / np.abs(values).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    means = values.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.asarray((values - means) * known)


def _names_class(table: Table, column: int) -> bool:
    """Whether each level, and the missing value, occurs in one class only."""
    y = table.target.values
    codes = np.nan_to_num(table.block([column])[0] + 1).astype(np.int64)
    class_of = np.zeros(table.n_levels[column] + 1, np.int64)
    class_of[codes] = y
    if (class_of[codes] != y).any():
        return False
    shares = np.bincount(y) / len(y)
    repeats = len(y) - len(np.unique(codes))
    return math.log(table.n_columns) + repeats * math.log(shares.max()) < _LOG_CHANCE

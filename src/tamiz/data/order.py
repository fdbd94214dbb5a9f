"""Tell whether the order of the rows means nothing, is a sort, or is time.

In a sorted table the values drift along the rows, and around that drift each row is on its own.
In a series they wander: a row is like its neighbours, beyond any steady drift.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special
from scipy.optimize import isotonic_regression

from tamiz.data.dates import holds_date, is_calendar, times_of
from tamiz.data.frames import holds_dates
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
# Steps that add up are about uncorrelated with the next, and those around a curve correlated -0.5.
_STEP_CORRELATIONS, _RELATED_STEPS = (-0.25, 0.8), (0.1, 0.3)
_MOST_LABELS, _ROWS_PER_KEY_VALUE = 8, 20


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
    accumulates : ndarray
        Each value is the last one plus a fresh step, however strong the trend. So is a sort's key.
    restarts : ndarray
        It moves one way in many steps, as the last of several keys does.
    in_runs : ndarray
        Each of its values fills one run of rows, as a category's do that the rows are grouped by.
    step_sizes : ndarray
        The ranks of the sizes of its steps, as a vector of length 1.
    """

    drift: Floats
    is_key: Bools
    wanders: Bools
    follows: Bools
    persists: Bools
    accumulates: Bools
    restarts: Bools
    in_runs: Bools
    step_sizes: Floats


def row_order(table: Table, rows: Ints) -> tuple[Order, list[int]]:
    """The order of some rows, and for a series the columns of dates that are in that order."""
    if len(rows) < _FEWEST_ROWS:
        return "random", []
    rows = rows[spread_over(len(rows), _MOST_ROWS, _N_RUNS)]
    candidates, strata = np.flatnonzero(table.is_candidate), table.target.strata[rows]
    ordered = candidates[:0] if table.is_sparse else _monotone(table, rows, candidates)
    labels = np.flatnonzero(table.role == "identifier")[:_MOST_LABELS]
    dates = [at for at in [*ordered.tolist(), *labels.tolist()] if _is_clock(table, at, rows)]
    target = _pattern(_target_values(table, rows), np.zeros_like(strata))
    is_suspect = bool(dates) or target.drift.any() or target.wanders.any()
    others = candidates[~np.isin(candidates, dates)]
    seen = others[spread_over(len(others), _MOST_COLUMNS if is_suspect else _FEW_COLUMNS)]
    seen = np.union1d(seen, np.setdiff1d(ordered, dates)[:_FEW_COLUMNS])
    columns = _pattern(table.sample(rows, seen), strata)
    has_key = columns.is_key.any() or target.is_key.any()
    has_fine_key = has_key and (columns.restarts.any() or target.restarts.any())
    target_moves = bool((target.wanders | (target.drift > 0)).any())
    if dates:
        # A few columns, such as ages, may drift with a date that independent rows are sorted by.
        trends = (columns.drift > _COLUMN_DRIFT) & ~columns.is_key
        moves = columns.wanders.any() or 2 * trends.sum() > len(seen)
        if target.follows.any() or columns.follows.any() or (target_moves and moves):
            return "series", dates
    if (target.persists.any() and columns.persists.any()) or _accumulate_apart(target, columns):
        return "series", dates
    # In a sorted table a column may wander with the key, but it does not follow.
    alike = columns.follows if has_key else columns.wanders
    most_are_alike = target.wanders.any() and 4 * alike.sum() >= max(3 * len(seen), 1)
    if most_are_alike or (target.follows.any() and columns.follows.any() and not has_fine_key):
        return "neighbours", []
    # A sort by an unseen key moves everything one way. A walk turns, even under much noise.
    n_turning = columns.wanders.sum() + target.wanders.sum()
    most_move = 2 * (columns.wanders | (columns.drift > 0)).sum() > len(seen)
    if target_moves and most_move and n_turning >= 2 and not (has_key or columns.in_runs.any()):
        return "neighbours", []
    # Shuffled folds would let a model look up its neighbours in whatever wanders.
    drifts = (columns.drift > _COLUMN_DRIFT) & ~columns.wanders
    target_drifts = not strata.any() and target.drift[0] > _TARGET_DRIFT
    is_sorted = has_key or dates or drifts.any() or (target_drifts and not columns.wanders.any())
    return "sorted" if is_sorted else "random", []


def unordered_dates(table: Table, rows: Ints) -> list[int]:
    """A column of dates along which some rows are plainly a series, though they stand otherwise."""
    if len(rows) < _FEWEST_ROWS or not table.has_names:
        return []
    is_dated = holds_dates(table.source)[table.positions] & table.is_candidate
    for column in np.flatnonzero(is_dated | table.identifier)[:_MOST_LABELS].tolist():
        if not holds_date(table, column):
            continue
        # Rows of one date are put in a random order, so that a sort of the file cannot show.
        mixed = np.random.default_rng(0).permutation(rows)
        by_date = mixed[np.argsort(times_of(table, column)[mixed], kind="stable")]
        by_date = by_date[spread_over(len(rows), _MOST_ROWS, _N_RUNS)]
        no_strata = np.zeros(len(by_date), np.int64)
        target = _pattern(_target_values(table, by_date), no_strata)
        if not (target.follows | target.accumulates).any():
            continue
        others = np.flatnonzero(table.is_candidate & ~is_dated)
        seen = others[spread_over(len(others), _MOST_COLUMNS)]
        columns = _pattern(table.sample(by_date, seen), no_strata)
        if (target.follows.any() and columns.follows.any()) or _accumulate_apart(target, columns):
            return [column]
    return []


def _accumulate_apart(target: _Pattern, columns: _Pattern) -> bool:
    """Whether the target and a column each add up steps of their own.

    The columns that a sort puts in order take their large steps together.
    """
    most = np.clip(2 / np.sqrt(target.step_sizes.shape[1]), *_RELATED_STEPS)
    is_apart = columns.step_sizes @ target.step_sizes[0] < most
    return bool(target.accumulates.any() and (columns.accumulates & is_apart).any())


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


def _is_clock(table: Table, column: int, rows: Ints) -> bool:
    """Whether a column has enough different dates, in order. A name counts if each row has one."""
    is_dated = holds_date(table, column)
    if not is_dated and not is_calendar(table, column):
        return False
    steps = np.diff(times_of(table, column)[rows])
    is_ordered = (steps >= 0).all() or (steps <= 0).all()
    return bool(
        is_ordered and np.count_nonzero(steps) >= (2 * _N_BLOCKS - 1 if is_dated else len(steps))
    )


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
    restarts = one_way & (_ROWS_PER_KEY_VALUE * (rises + falls) > count)
    n_changes = rises + falls
    in_runs = (n_changes > 0) & (4 * n_changes < count)
    in_runs[in_runs] = np.count_nonzero(np.diff(np.sort(ranks[in_runs])), 1) == n_changes[in_runs]
    accumulates, step_sizes = np.zeros(len(values), bool), np.zeros(steps.shape)
    if (at := is_close & (2 * (rises + falls) > count)).any():
        accumulates[at], step_sizes[at] = _fresh_steps(np.diff(values[at]))
    return _Pattern(
        drift, is_key, wanders, follows, persists, accumulates, restarts, in_runs, step_sizes
    )


def _fresh_steps(steps: Floats) -> tuple[Bools, Floats]:
    """Whether each row's steps vary and do not undo each other; and the ranks of their sizes."""
    ranks, sizes = (centred_ranks(own) for own in (steps, np.abs(steps)))
    for own in (ranks, sizes):
        own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12)
    correlations = np.vecdot(ranks[:, 1:], ranks[:, :-1])
    least, most = _STEP_CORRELATIONS
    least = max(least, 3 / np.sqrt(steps.shape[1]) - 0.5)
    # The steps of a counter or a rank are all about the same.
    typical = np.quantile(np.nan_to_num(np.abs(steps)), [0.25, 0.75], axis=1)
    return (least < correlations) & (correlations < most) & (typical[1] > 1.1 * typical[0]), sizes


def _around_trend(values: Floats) -> Floats:
    """The values less the monotone curve that fits them best."""
    rises = values @ np.linspace(-1, 1, len(values)) >= 0
    return np.asarray(values - isotonic_regression(values, increasing=bool(rises)).x)

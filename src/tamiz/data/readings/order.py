"""Tell whether the order of the rows means nothing, is a sort, or is time.

In a sorted table the values drift along the rows, and around that drift each row is on its own.
In a series they wander: a row is more like the last one than like one a few rows back.
"""

import numpy as np

from tamiz.data.alerts.follow_up import is_follow_up
from tamiz.data.probe import random_rows, responses, some_columns
from tamiz.data.readings.dates import (
    calendar_columns,
    holds_date,
    period_columns,
    step_counters,
    times_of,
)
from tamiz.data.readings.reading import Reading
from tamiz.data.readings.row_tests import (
    BY_CHANCE,
    Correlation,
    intraclass_correlation,
    local_serial_correlation,
    serial_correlation,
)
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints, centred_ranks, means_by, spread_over

_FEWEST_ROWS, _FEWEST_DATES = 30, 10
_MOST_ROWS, _N_RUNS = 2000, 20
_N_BLOCKS, _ROWS_FOR_A_DRIFT = 5, 200
# The intraclass correlations, in five blocks of rows, of a column and a target that upset folds.
_COLUMN_DRIFT, _TARGET_DRIFT = 0.4, 0.02
# The local serial correlations of something that wanders, and of something like a random walk.
_WANDERS, _WALKS = 0.3, 0.7
_HINT = 0.05  # the level of a test that needs another to bear it out
_NEAR_THE_KEY = 0.95  # the rank correlation of a column that a sort all but puts in order too


def is_sorted(table: Table, rows: Ints) -> bool:
    """Whether folds that follow the file would differ, beyond what stratifying them mends."""
    if len(rows) < _FEWEST_ROWS:
        return False
    strata = table.target.strata
    some = rows[spread_over(len(rows), _MOST_ROWS)]
    if _drift(centred_ranks(responses(table, some)), strata[some]).exceeds(_TARGET_DRIFT).any():
        return True
    some = rows[spread_over(len(rows), _ROWS_FOR_A_DRIFT)]
    ranks = centred_ranks(table.sample(some, some_columns(table)))
    return bool(_drift(ranks, strata[some]).exceeds(_COLUMN_DRIFT).any())


def along_dates(table: Table, rows: Ints, only_in_order: bool) -> tuple[Reading | None, list[int]]:
    """The series along a column of dates; else the dates along which the target merely drifts."""
    if len(rows) < _FEWEST_ROWS:
        return None, []
    clocks = [*calendar_columns(table), *step_counters(table), *period_columns(table)]
    clocks = [column for column in clocks if not is_follow_up(table, column)]
    times = {column: times_of(table, column)[rows] for column in clocks}
    in_order = [column for column, values in times.items() if _is_monotone(values)]
    # A year that rows share may be one of birth, or of a model: at most a second reading.
    dates = [
        column
        for column, values in times.items()
        if holds_date(table, column) or (column in in_order and np.diff(values).all())
    ]
    ordered_dates = [column for column in dates if column in in_order]
    drifting = []
    for column in in_order if ordered_dates or only_in_order else dict.fromkeys(dates + in_order):
        is_series, drifts = _along(table, rows, times[column], column in in_order)
        if is_series and column in dates:
            return Reading("series", times=tuple(ordered_dates or [column])), []
        drifting += [column] if drifts else []
    return None, drifting


def along_file(table: Table, rows: Ints) -> Reading | None:
    """A series, or alike neighbours, if continuous columns wander as the target does."""
    if len(rows) < _FEWEST_ROWS:
        return None
    places = spread_over(len(rows), _MOST_ROWS, _N_RUNS)
    rows, runs = rows[places], places - np.arange(len(places))
    target = responses(table, rows)
    drifts = _drift(centred_ranks(target), np.zeros_like(rows)).exceeds(_TARGET_DRIFT)
    if not drifts.any() and not _wandering(target, runs).exceeds(_WANDERS).any():
        return None
    columns = table.sample(rows, some_columns(table))
    stretches = runs + _runs_of(columns[_is_sorted_factor(columns)])
    is_free, is_free_column = np.split(~_follow_a_key(np.vstack([target, columns])), [len(target)])
    target, columns = target[is_free], columns[is_free_column]
    in_target = _wandering(target, stretches)
    in_columns = _wandering(_continuous(columns, table.target.strata[rows]), stretches)
    walks = bool((in_target.exceeds(_WALKS) & _is_continuous(target)).any())
    if in_columns.exceeds(_WALKS).any() and (walks or drifts[is_free].any()):
        return Reading("series" if walks else "neighbours")
    both_wander = in_target.exceeds(_WANDERS).any() and in_columns.exceeds(_WANDERS).any()
    return Reading("neighbours") if both_wander else None


def _along(table: Table, rows: Ints, times: Floats, is_in_order: bool) -> tuple[bool, bool]:
    """Whether the means of each date's rows are a series; and whether the target at least drifts.

    Dates that the file is not ordered by may be birthdays, so a column must wander along them too.
    """
    dates, codes = np.unique(times, return_inverse=True)
    if len(dates) < _FEWEST_DATES:
        return False, False
    places = spread_over(len(dates), _MOST_ROWS, _N_RUNS)
    some = random_rows(np.flatnonzero(np.isin(codes, places)), 10 * _MOST_ROWS)
    present, codes = np.unique(np.searchsorted(places, codes[some]), return_inverse=True)
    runs = places[present] - present
    target = responses(table, rows[some])
    blocks = codes * _N_BLOCKS // len(present)
    drifts = any(intraclass_correlation(centred_ranks(target), blocks).exceeds(_TARGET_DRIFT))
    target = means_by(target, codes)
    columns = table.sample(rows[some], some_columns(table))
    if not is_in_order:
        columns = means_by(_continuous(columns, np.zeros_like(some)), codes)
        wander = (_wandering(means, runs).exceeds(_WANDERS).any() for means in (target, columns))
        return all(wander), drifts
    of_target, of_columns = (
        serial_correlation(_less_line(_around_trend(means))).p_value
        for means in (target, means_by(_scaled(columns), codes))
    )
    # One column may follow the clock by itself, as the time that a survey took does.
    most_hint = (of_target < _HINT).any() and (of_columns < _HINT).mean() > 0.5
    is_borne_out = (of_columns < BY_CHANCE).any() and (drifts or most_hint)
    return bool((of_target < BY_CHANCE).any() or is_borne_out), drifts


def _drift(ranks: Floats, strata: Ints) -> Correlation:
    """The intraclass correlation in a few blocks of each stratum's rows."""
    sizes = np.bincount(strata)
    places = np.empty(len(strata), np.int64)
    places[np.argsort(strata, kind="stable")] = np.arange(len(strata))
    blocks = (places - (np.cumsum(sizes) - sizes)[strata]) * _N_BLOCKS // sizes[strata]
    return intraclass_correlation(ranks - means_by(ranks, strata)[:, strata], blocks)


def _wandering(values: Floats, stretches: Ints) -> Correlation:
    return local_serial_correlation(_around_trend(values), stretches)


def _around_trend(values: Floats) -> Floats:
    """The ranks; and where a trend is most of those, the ranks of what it leaves."""
    ranks = centred_ranks(values)
    trends = 2 * _less_line(ranks).var(axis=1) < ranks.var(axis=1)
    ranks[trends] = centred_ranks(_less_line(_scaled(values[trends])).round(9))
    return ranks


def _less_line(values: Floats) -> Floats:
    line = np.linspace(-1, 1, values.shape[1])
    return np.asarray(values - np.outer(values @ line / (line @ line), line))


def _scaled(values: Floats) -> Floats:
    """From -1 to 1, so that no sum overflows. A missing value is the one before it."""
    scaled = values / np.fmax.reduce(np.abs(values), axis=1, keepdims=True).clip(1e-300)
    last_known = np.maximum.accumulate(~np.isnan(values) * np.arange(values.shape[1]), axis=1)
    return np.asarray(np.nan_to_num(np.take_along_axis(scaled, last_known, 1)))


def _continuous(columns: Floats, strata: Ints) -> Floats:
    """The continuous columns, less their strata's means."""
    columns = _scaled(columns[_is_continuous(columns)])
    return np.asarray(columns - means_by(columns, strata)[:, strata])


def _is_continuous(values: Floats) -> Bools:
    """Whether a variable has many values, and steps that vary, as a factor's or a rank's do not."""
    n_values = (np.diff(np.sort(values)) > 0).sum(axis=1) + 1
    steps = np.diff(_scaled(values))
    varies = (steps[:, 1:] != 0) & (np.abs(np.diff(steps)) > 1e-12)
    return np.asarray((n_values > _FEWEST_ROWS / 2) & (varies.mean(axis=1) > 0.5))


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _follow_a_key(values: Floats) -> Bools:
    """Whether a variable is a key that the rows are sorted by, or all but follows one.

    A key never takes a small step back, though it may restart. The gaps in a sorted sample are
    exponential, so two in a row differ by half their sum on average: steady growth is more regular.
    """
    steps = np.diff(_scaled(values))
    gaps = np.abs(steps)
    is_small = gaps <= np.quantile(gaps, 0.9, axis=1, keepdims=True)
    is_one_way = ((steps > 0) & is_small).any(axis=1) != ((steps < 0) & is_small).any(axis=1)
    sums = gaps[:, 1:] + gaps[:, :-1]
    irregularity = np.divide(np.abs(np.diff(gaps)), sums, out=np.ones(sums.shape), where=sums > 0)
    is_key = (is_one_way & (irregularity.mean(axis=1) > 1 / 3)) | ((gaps > 0).sum(axis=1) <= 2)
    if not is_key.any():
        return np.asarray(is_key)
    ranks = centred_ranks(values)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-12)
    return np.asarray(is_key | (np.abs(ranks @ ranks[is_key].T) > _NEAR_THE_KEY).any(axis=1))


def _is_sorted_factor(values: Floats) -> Bools:
    """Whether each of a few values fills one run of rows."""
    n_runs, n_values = (
        np.count_nonzero(np.diff(rows), axis=1) + 1 for rows in (values, np.sort(values))
    )
    return np.asarray((n_runs == n_values) & (_FEWEST_DATES * n_runs <= values.shape[1]))


def _runs_of(factors: Floats) -> Ints:
    """By row, the number of its run of rows that agree in all factors."""
    return np.asarray(np.diff(factors, prepend=factors[:, :1]).any(axis=0).cumsum())

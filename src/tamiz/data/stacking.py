"""Two tables as one, whose target is the table that a row is from; and how its rows are related."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.distribution import N_BINS, label_text
from tamiz.data.duplicates import row_copies
from tamiz.data.frames import as_source, column_names, holds_dates, take_columns, with_usual_types
from tamiz.data.readings.dates import has_time_name, holds_date, times_of
from tamiz.data.readings.units import has_subject_name
from tamiz.data.table import Table, find_columns
from tamiz.data.validation import code_columns, make_table
from tamiz.utils.arrays import Array, Bools, Floats, Ints, as_dense, centred_ranks, spread_over
from tamiz.utils.errors import InputError, listing
from tamiz.utils.memory import require_memory

_COLUMNS_FOR_A_TARGET = 16


@dataclass(frozen=True, eq=False)
class Stack:
    """The old rows, and then the new ones.

    Attributes
    ----------
    table : Table
        The columns to compare. Its `rows` know the groups and the copies.
    is_dated : ndarray
        Which of those columns hold dates.
    order : ndarray or None
        The rows of each table in turn, by time or as they stand; None if their order tells nothing.
    is_series : bool
        Whether that order is of a column of times.
    is_key : ndarray
        The columns by which the longer table is sorted.
    notes : list of str
        Which columns are left out, and why.
    """

    table: Table
    is_dated: Bools
    order: Ints | None
    is_series: bool
    is_key: Bools
    notes: list[str]


def stack(
    old: Any, new: Any, groups: Any, time: Any, nominal: Any, independent_rows: bool
) -> Stack:
    """The arguments are those of `tamiz.drift`."""
    (old, new), names, has_names, notes = _shared_columns(old, new)
    group_columns, time_columns = (
        _one_column(given, names, has_names, option)
        for given, option in ((groups, "groups"), (time, "time"))
    )
    declared = [*find_columns(nominal, names, has_names, "nominal"), *group_columns]
    frame, is_identifier, is_dated = _joined(old, new, names, declared)
    is_new = np.arange(len(frame)) >= old.shape[0]
    table = make_table(frame, is_new, independent_rows=True)
    alone = _read_alone(table, frame[~is_new], independent_rows)
    is_identifier |= alone.role == "identifier"

    subjects = np.flatnonzero(alone.role == "subject")
    group_columns += subjects[np.argsort(table.n_levels[subjects], kind="stable")].tolist()
    group_columns += [] if independent_rows else _few_subjects(table, is_new)
    clocks = _clocks(table, is_new, is_dated)
    of_panel = () if alone.rows.panel is None else alone.rows.reading.times
    is_left_out = np.zeros(len(names), bool)
    for what, columns in (
        ("the groups", group_columns),
        ("the time", [*time_columns, *clocks, *of_panel]),
        ("identifiers", np.flatnonzero(is_identifier).tolist()),
    ):
        if found := [column for column in dict.fromkeys(columns) if not is_left_out[column]]:
            notes.append(f"Not compared, as {what}: {listing(names[found])}.")
            is_left_out[found] = True
    if is_left_out.all():
        raise InputError(f"No column is left to compare. {' '.join(notes)}")

    compared = table.select(np.flatnonzero(~is_left_out))
    rows = table.rows
    if group_columns:
        units = np.unique(table.block(group_columns[:1])[0], return_inverse=True, equal_nan=False)
        rows = replace(rows, groups=units[1])
    if alone.rows.copies is not None and (copies := row_copies(table)) is not None:
        rows = replace(rows, copies=2 * copies + is_new)
    order, is_key = None, np.zeros(compared.n_columns, bool)
    if clock := time_columns or ([] if independent_rows else clocks):
        # The rows of one time are mixed, so that what they share shows between neighbours.
        mixed = np.random.default_rng(0).permutation(len(frame))
        order = np.lexsort((mixed, _times(table, clock[0]), is_new))
    elif not (group_columns or independent_rows):
        order, is_key = np.arange(len(frame)), _sort_keys(compared, is_new)
    return Stack(
        replace(compared, rows=rows), is_dated[~is_left_out], order, bool(clock), is_key, notes
    )


def in_the_longer(is_new: Bools) -> Bools:
    """The rows of the table that has more; of the old one, if they have equally many."""
    return is_new if 2 * is_new.sum() > len(is_new) else ~is_new


def _shared_columns(old: Any, new: Any) -> tuple[list[Any], Array, bool, list[str]]:
    """Both tables with the same columns; the names; whether those were given; and notes."""
    tables = [with_usual_types(as_source(table)) for table in (old, new)]
    given = [column_names(table) for table in tables]
    for table, names, which in zip(tables, given, ("old", "new"), strict=True):
        if not table.shape[0]:
            raise InputError(f"The {which} table has no rows.")
        if names is not None and (repeated := pd.Index(names, dtype=object).duplicated()).any():
            raise InputError(
                f"The {which} table repeats the column name {names[repeated.argmax()]!r}. Rename "
                "one."
            )
    old_names, new_names = given
    if old_names is None or new_names is None:
        widths = [table.shape[1] for table in tables]
        if widths[0] != widths[1]:
            raise InputError(
                f"The old table has {widths[0]:,} columns, and the new one {widths[1]:,}. Without "
                "names they are matched by position, so give both the same."
            )
        names = old_names or new_names or [f"x{column}" for column in range(widths[0])]
        return tables, np.fromiter(names, object), bool(old_names or new_names), []
    places = [{name: at for at, name in enumerate(names)} for names in (old_names, new_names)]
    if not (shared := [name for name in old_names if name in places[1]]):
        raise InputError(
            f"The tables share no column. The old one has {listing(old_names)}, and the new one "
            f"{listing(new_names)}."
        )
    notes = [
        f"Only in the {which} table: {alone}."
        for which, here, there in (("old", *places), ("new", *places[::-1]))
        if (alone := listing(name for name in here if name not in there))
    ]
    tables = [
        take_columns(table, np.array([place[name] for name in shared]))
        for table, place in zip(tables, places, strict=True)
    ]
    return tables, np.fromiter(shared, object), True, notes


def _one_column(given: Any, names: Array, has_names: bool, option: str) -> list[int]:
    if np.ndim(given):
        raise InputError(f"`{option}` must name one column that both tables have.")
    return find_columns(given, names, has_names, f"`{option}`")


def _joined(old: Any, new: Any, names: Array, declared: list[int]) -> tuple[Any, Bools, Bools]:
    """One frame of numbers and categories; and which columns are identifiers, and which dates."""
    require_memory(24 * (old.shape[0] + new.shape[0]) * len(names), "Comparing these tables")
    old, new = (as_dense(table) if hasattr(table, "toarray") else table for table in (old, new))
    first = code_columns(old, names, set(declared))
    second = code_columns(new, names, set(np.flatnonzero(first.nominal).tolist()))
    holds = [
        np.select(
            [coded.nominal | coded.identifier, holds_dates(table)], ["labels", "dates"], "numbers"
        )
        for coded, table in ((first, old), (second, new))
    ]
    is_empty = np.isnan(first.matrix).all(axis=0) | np.isnan(second.matrix).all(axis=0)
    for column in np.flatnonzero((holds[0] != holds[1]) & ~is_empty & ~first.identifier).tolist():
        raise InputError(
            f"Column {names[column]!r} holds {holds[0][column]} in the old table, and "
            f"{holds[1][column]} in the new one. Give it one type in both, or name it in `nominal`."
        )
    matrix = np.vstack([first.matrix, second.matrix], dtype=np.float64)
    matrix[:, first.identifier] = 0
    frame = pd.DataFrame(matrix)
    for column in np.flatnonzero((first.nominal | second.nominal) & ~first.identifier).tolist():
        texts = [list(map(label_text, coded.levels[column] or ())) for coded in (first, second)]
        levels = pd.Index(sorted({*texts[0], *texts[1]}), dtype=object)
        codes = [
            np.append(levels.get_indexer(labels), -1)[np.nan_to_num(part, nan=-1).astype(np.int64)]
            for labels, part in zip(texts, np.split(matrix[:, column], [len(old)]), strict=True)
        ]
        frame[column] = pd.Categorical.from_codes(np.concatenate(codes), levels)
    columns = pd.Index(names, dtype=object, tupleize_cols=False)
    return frame.set_axis(columns, axis=1), first.identifier, holds[0] == "dates"


def _read_alone(table: Table, old: pd.DataFrame, independent_rows: bool) -> Table:
    """The old table as `fit` would read it, for a target that goes with its columns.

    That is their first principal component. The table that a row is from would not do: it makes
    subjects of any labels that have changed.
    """
    columns = np.flatnonzero(table.is_candidate)
    columns = columns[spread_over(len(columns), _COLUMNS_FOR_A_TARGET)]
    target = np.arange(len(old), dtype=np.float64)
    if len(columns) and (ranks := centred_ranks(table.block(columns)[:, : len(old)])).any():
        target = np.linalg.eigh(ranks @ ranks.T)[1][:, -1] @ ranks
    if len(old) < 2:
        return table
    return make_table(old, target, task="regression", independent_rows=independent_rows)


def _few_subjects(table: Table, is_new: Bools) -> list[int]:
    """Subjects too few for one table to show: their column is named so, and its labels are new."""
    found = []
    for column in np.flatnonzero(table.nominal & table.is_candidate).tolist():
        if has_subject_name(table, column):
            codes = table.block([column])[0]
            found += [column] * (not np.isin(codes[is_new], codes[~is_new]).any())
    return found


def _clocks(table: Table, is_new: Bools, is_dated: Bools) -> list[int]:
    """The columns of time, those in order first.

    Dates are a time if they are in order, or if the new ones lie beyond the old. A number that is
    merely named as a time must be both, since it may be a duration in other units.
    """
    is_named = np.array([table.has_names and has_time_name(name) for name in table.names])
    in_order, others = [], []
    for column in np.flatnonzero((table.low < table.high) & ~table.has_missing).tolist():
        is_date = is_dated[column] or (table.nominal[column] and holds_date(table, column))
        if not (is_date or (is_named[column] and not table.nominal[column])):
            continue
        old, new = np.split(times_of(table, column), [np.argmax(is_new)])
        is_beyond = not old.min() < np.median(new) < old.max()
        is_ordered = bool(_is_monotone(old[None])[0]) and len(old) > 2
        if is_ordered and (is_date or is_beyond):
            in_order.append(column)
        elif is_date and is_beyond:
            others.append(column)
    return [*in_order, *others]


def _times(table: Table, column: int) -> Floats:
    if table.has_missing[column] or (table.nominal[column] and not holds_date(table, column)):
        raise InputError(
            f"`time` must have a date or a number in every row, and {table.names[column]!r} has "
            f"{'missing values' if table.has_missing[column] else 'labels'}."
        )
    return times_of(table, column)


def _sort_keys(table: Table, is_new: Bools) -> Bools:
    """The columns that are in order, or have a run for each of a few values, in the longer table.

    A key has values of the same range in the other table, where a running total goes on.
    """
    is_longer, is_key = in_the_longer(is_new), np.zeros(table.n_columns, bool)
    for some in table.block_slices():
        block = table.block(some)
        values, others = block[:, is_longer], block[:, ~is_longer]
        n_runs, n_values = (
            np.count_nonzero(np.diff(rows), axis=1) + 1 for rows in (values, np.sort(values))
        )
        most_runs = min(N_BINS, values.shape[1] // 2)
        is_in_runs = (n_runs == n_values) & (n_runs > 1) & (n_runs <= most_runs)
        low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
        is_within = ((low <= others) & (others <= high)).mean(axis=1) > 0.5
        is_key[some] = (_is_monotone(values) | is_in_runs) & is_within
    return is_key


def _is_monotone(block: Floats) -> Bools:
    steps = np.diff(block)
    return np.asarray((steps > 0).any(axis=1) != (steps < 0).any(axis=1))

"""Work out how a table's rows depend on each other, and say so in one line for each finding."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tamiz.data.dates import times_of
from tamiz.data.duplicates import row_copies
from tamiz.data.identifiers import serial_numbers
from tamiz.data.order import row_order, unordered_dates
from tamiz.data.subject_levels import find_subjects, group_numbers
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import check_choice, counted, listing

_OVERRULE = "If the rows are independent, set `independent_rows=True`."
# Subjects that join hardly more rows than the copies do are those copies.
_FEWER_UNITS = 0.9


def with_weight_type(table: Table, weight_type: str | None) -> Table:
    """Read the weights as frequencies if they plainly are, and else as sampling weights."""
    check_choice("weight_type", weight_type, (None, "frequency", "sampling"))
    weights = table.weights
    if weights is None or weight_type == "frequency":
        return table
    if weight_type is None and not (weights % 1).any() and weights.min() == 1:
        return table
    scaled = weights / weights.max()  # first, so that no sum overflows
    rows = replace(table.rows, weights=scaled / scaled.mean(), are_sampled=True)
    note = (
        f"The weights are read as sampling weights: their scale changes nothing, and the "
        f"{table.n_rows:,} rows count as {rows.effective_size:,.0f}. If they count repeated rows, "
        "set `weight_type='frequency'`."
    )
    return _noting(replace(table, rows=rows), *([] if weight_type else [note]))


def with_dependence(table: Table, independent: bool) -> Table:
    """Set aside serial numbers and the time; unless `independent`, find subjects, copies and order.

    What the user gave as `groups` or `time` stands.
    """
    check_choice("independent_rows", independent, (False, True))
    if (time := table.rows.time) is not None and (same := _columns_equal_to(table, time)):
        table = _noting(
            _with_role(table, same, "time"),
            f"Column {listing(table.names[same])} is the time, so it is no candidate unless it is "
            "in `keep`.",
        )
    if (groups := table.rows.groups) is not None and (same := _columns_of_labels(table, groups)):
        table = _noting(
            _with_role(table, same, "subject"),
            f"Column {listing(table.names[same])} holds the groups, so it is no candidate unless "
            "it is in `keep`.",
        )
    table = _with_role(table, serial_numbers(table), "identifier")
    if independent:
        return table
    # A measurement that copies repeat looks like a subject until they are known. Copies under
    # different labels show only once those are set aside.
    copied = _with_copies(table)
    table = _with_subjects(copied)
    if table.rows.copies is None and table.role is not copied.role:
        table = _with_copies(table)
    return _with_order(table)


def _with_subjects(table: Table) -> Table:
    if (found := find_subjects(table)) is None:
        return table
    rows, labels = table.rows, found.labels
    groups = group_numbers(table.block([found.column])[0])
    if rows.groups is None:
        rows = replace(rows, groups=groups)
    stay = f"each of the {rows.n_units:,} stays in one fold"
    if labels:
        note = (
            f"Column {listing(table.names[labels])} names subjects with several rows each, so it "
            f"is no candidate{'' if rows is table.rows else f', and {stay}'}. If it is a "
            "predictor, set `independent_rows=True`."
        )
    elif rows is not table.rows and rows.n_units < _FEWER_UNITS * table.rows.n_units:
        note = (
            f"Rows with the same {listing(table.names[[found.column]])} are alike, as those of one "
            f"subject are, so {stay}. {_OVERRULE}"
        )
    else:
        return table
    return _noting(_with_role(replace(table, rows=rows), labels, "subject"), note)


def _with_copies(table: Table) -> Table:
    if (copies := row_copies(table)) is None:
        return table
    rows = replace(table.rows, copies=copies)
    return _noting(
        replace(table, rows=rows),
        f"{counted(rows.count - len(rows.originals), 'row')} are copies of others: copies stay in "
        f"one fold, and count once in a test. {_OVERRULE}",
    )


def _with_order(table: Table) -> Table:
    rows = table.rows
    if rows.time is not None:
        return table
    order, dates = row_order(table, rows.originals)
    if not dates and rows.groups is None and (found := unordered_dates(table, rows.originals)):
        order, dates = "series", found
    # A group's rows are often together, and alike. Only dates show that this is more.
    if order == "random" or (rows.groups is not None and not dates):
        return table
    if order == "sorted":
        return _noting(
            replace(table, rows=replace(rows, is_sorted=True)),
            "The rows are sorted, so folds are shuffled. If they are in time order, give `time`.",
        )
    time = times_of(table, dates[0]) if dates else np.arange(table.n_rows, dtype=np.float64)
    if order == "neighbours":
        return _noting(
            replace(table, rows=replace(rows, time=time, forecasts=False)),
            "Neighbouring rows are alike, so folds keep them together, and tests allow for that. "
            f"If they are in time order, give `time`. {_OVERRULE}",
        )
    by = (
        f"in the order of {listing(table.names[dates])}, which is no candidate"
        if dates
        else "in file order"
    )
    return _noting(
        _with_role(replace(table, rows=replace(rows, time=time)), dates, "time"),
        f"The rows are a series, {by}: folds train on the past only, and tests allow for rows "
        f"that follow each other. {_OVERRULE}",
    )


def _columns_equal_to(table: Table, values: Floats) -> list[int]:
    suspects = np.flatnonzero((table.low == values.min()) & (table.high == values.max()))
    return [at for at in suspects.tolist() if np.array_equal(table.block([at])[0], values)]


def _columns_of_labels(table: Table, labels: Array) -> list[int]:
    """The candidates that hold these very labels, as numbers or as levels."""
    codes, levels = pd.factorize(labels)
    found = _columns_equal_to(table, labels) if labels.dtype.kind in "iuf" else []
    for column in np.flatnonzero(table.nominal & ~table.has_missing).tolist():
        if len(own := table.levels[column]) >= len(levels):
            places = pd.Index(own, dtype=object).get_indexer(pd.Index(levels, dtype=object))
            found += [column] * np.array_equal(places[codes], table.block([column])[0])
    return sorted({column for column in found if table.is_candidate[column]})


def _with_role(table: Table, columns: list[int], role: str) -> Table:
    if not columns:
        return table
    roles = table.role.copy()
    roles[[column for column in columns if not roles[column]]] = role
    return replace(table, role=roles)


def _noting(table: Table, *notes: str) -> Table:
    return replace(table, rows=replace(table.rows, notes=(*table.rows.notes, *notes)))

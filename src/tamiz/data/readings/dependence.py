"""Work out how a table's rows depend on each other, and say so in one line for each finding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tamiz.data.duplicates import row_copies
from tamiz.data.identifiers import serial_numbers
from tamiz.data.readings.dates import times_of
from tamiz.data.readings.order import along_dates, along_file, is_sorted
from tamiz.data.readings.panels import find_panel, unit_codes
from tamiz.data.readings.reading import Reading
from tamiz.data.readings.units import find_units, has_subject_name
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, check_choice, check_count, counted, listing

_OVERRULE = "If the rows are independent, set `independent_rows=True`."
# Subjects that join hardly more rows than the copies do are those copies.
_FEWER_UNITS = 0.9
_MOST_READINGS = 3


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


def with_gap(table: Table, gap: int | None) -> Table:
    """Leave so many times out before each span that a fold holds out."""
    if gap is None:
        return table
    check_count("gap", gap, least=0)
    if gap and (table.rows.time is None or not table.rows.forecasts):
        raise InputError("`gap` counts times, and these rows have none. Give `time` too.")
    return replace(table, rows=replace(table.rows, gap=int(gap)))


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
    # A measurement that copies repeat looks like a unit until they are known. Copies under
    # different labels show only once those are set aside.
    table = _with_copies(table)
    reading, others = _readings(table)
    found = read_as(table, reading)
    if table.rows.copies is None and reading.labels:
        found = _with_copies(found)
    rows = found.rows
    is_shuffled = rows.time is None and rows.groups is None and is_sorted(found, rows.originals)
    rows = replace(rows, is_sorted=is_shuffled, second_readings=tuple(others[:_MOST_READINGS]))
    return _noting(replace(found, rows=rows), *_notes(found))


def read_as(table: Table, reading: Reading) -> Table:
    """The table under this reading, in place of any earlier one. What the user gave stands."""
    rows, given = table.rows, table.rows.arguments
    roles = table.role.copy()
    earlier = np.array([*rows.reading.labels, *rows.reading.times], np.int64)
    roles[earlier[roles[earlier] != "identifier"]] = ""
    groups, time, panel = given.get("groups"), given.get("time"), None
    if reading.kind == "panel":
        panel = unit_codes(table.block(reading.units))
    elif reading.units and groups is None:
        groups = unit_codes(table.block(reading.units))
    if reading.times:
        time = times_of(table, reading.times[0])
    elif time is None and reading.kind in ("series", "neighbours"):
        time = np.arange(table.n_rows, dtype=np.float64)
    rows = replace(
        rows, groups=groups, time=time, panel=panel, forecasts=reading.kind != "neighbours",
        is_sorted=False, reading=reading, second_readings=(),
    )  # fmt: skip
    table = _with_role(replace(table, rows=rows, role=roles), list(reading.labels), "subject")
    return _with_role(table, list(reading.times), "time")


def _readings(table: Table) -> tuple[Reading, list[Reading]]:
    """The reading that the evidence favours, and others that it leaves plausible."""
    has_groups, has_time = table.rows.groups is not None, table.rows.time is not None
    units = find_units(table)
    if has_groups:
        labels = units.found.labels if units.found else ()
        series = None if has_time else along_dates(table, table.rows.originals, True)[0]
        return replace(series or Reading(), labels=labels), []
    panel, short_panel = find_panel(table)
    plausible = [units.found, *units.possible] if units.found else units.possible
    if has_time and not panel and plausible and not units.fix_target:
        panel = Reading("panel", plausible[0].units)
    if panel:
        return panel, [other for other in plausible if other.units[0] in panel.units]
    if has_time:
        return units.found or Reading(), []
    if (found := units.found) and (found.labels or _joins_more_than_copies(table, found)):
        # A unit's rows are often together, and alike. Only dates show that this is more.
        if series := along_dates(table, table.rows.originals, True)[0]:
            found = replace(found, times=series.times)
        is_settled = units.fix_target and has_subject_name(table, found.units[0])
        known = [] if is_settled else [short_panel or Reading()]
        return found, [*known, *units.possible]
    series, drifting = along_dates(table, table.rows.originals, False)
    if series:
        return series, units.possible
    later = [Reading("series", times=(column,)) for column in drifting[:1]]
    if series := along_file(table, table.rows.originals):
        return series, [Reading(), *units.possible, *later]
    return Reading(), [*units.possible, *later]


def _joins_more_than_copies(table: Table, reading: Reading) -> bool:
    return read_as(table, reading).rows.n_units < _FEWER_UNITS * table.rows.n_units


def _notes(table: Table) -> Iterator[str]:
    rows, reading = table.rows, table.rows.reading
    units, labels, times = (
        listing(table.names[list(columns)])
        for columns in (reading.units, reading.labels, reading.times)
    )
    if reading.kind == "panel":
        yield (
            f"The rows are a panel: the same {len(np.unique(np.asarray(rows.panel))):,} values of "
            f"{units} at later and later times{f' in {times}, which is no candidate' * bool(times)}"
            ". Folds train on the past only, and tests allow for both the unit and the time. If "
            "new rows will be of other units, give `groups`."
        )
        return
    stay = f"each of the {rows.n_units:,} stays in one fold"
    if labels:
        yield (
            f"Column {labels} names subjects with several rows each, so it is no candidate"
            f"{f', and {stay}' * bool(units)}. If it is a predictor, set `independent_rows=True`."
        )
    elif units:
        yield (
            f"Rows with the same {units} are alike, as those of one subject are, so {stay}. "
            f"{_OVERRULE}"
        )
    if reading.kind == "neighbours":
        yield (
            "Neighbouring rows are alike, so folds keep them together, and tests allow for that. "
            f"If they are in time order, give `time`. {_OVERRULE}"
        )
    elif times or reading.kind == "series":
        by = f"in the order of {times}, which is no candidate" if times else "in file order"
        yield (
            f"The rows are a series, {by}: folds train on the past only, and tests allow for rows "
            f"that follow each other. {_OVERRULE}"
        )


def _with_copies(table: Table) -> Table:
    if (copies := row_copies(table)) is None:
        return table
    rows = replace(table.rows, copies=copies)
    return _noting(
        replace(table, rows=rows),
        f"{counted(rows.count - len(rows.originals), 'row')} are copies of others: copies stay in "
        f"one fold, and count once in a test. {_OVERRULE}",
    )


def _columns_equal_to(table: Table, values: Floats) -> list[int]:
    suspects = np.flatnonzero((table.low == values.min()) & (table.high == values.max()))
    return [at for at in suspects.tolist() if np.array_equal(table.block([at])[0], values)]


def _columns_of_labels(table: Table, labels: Array) -> list[int]:
    """The candidates that hold these very labels, as numbers or as levels."""
    codes, levels = pd.factorize(labels)
    found = _columns_equal_to(table, labels) if labels.dtype.kind in "iuf" else []
    for column in np.flatnonzero(table.nominal & ~table.has_missing).tolist():
        if len(known := table.levels[column]) >= len(levels):
            places = pd.Index(known, dtype=object).get_indexer(pd.Index(levels, dtype=object))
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

"""Find a panel: units, such as shops or countries, that each have a row for period after period."""

from itertools import combinations

import numpy as np
import pandas as pd

from tamiz.data.probe import Sample, level_codes
from tamiz.data.readings.dates import calendar_columns, has_time_name, period_columns, times_of
from tamiz.data.readings.reading import Reading
from tamiz.data.readings.row_tests import are_crossed, intraclass_correlation
from tamiz.data.readings.units import FIXED, has_subject_name, level_columns
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks

# The periods that a unit must have on average, and the share of all time that they must span. A
# counter such as `week` may be each unit's own clock, so it needs more than a calendar does.
_ON_A_CALENDAR, _ON_A_COUNTER = (10, 0.5), (24, 0.9)
_MOST_KEYS, _MOST_IN_A_KEY = 8, 3


def find_panel(table: Table) -> tuple[Reading | None, Reading | None]:
    """The panel along the given time or a calendar; or else one that is too short to be sure."""
    if table.is_sparse:
        return None, None
    if table.rows.time is not None:
        sample = Sample(table)
        units = _key(sample, table.rows.time[sample.rows], ())
        return (Reading("panel", units) if units else None), None
    calendars, short = calendar_columns(table), None
    if not (clocks := [*calendars, *period_columns(table)]):
        return None, None
    sample = Sample(table)
    times = {clock: level_codes(times_of(table, clock)[sample.rows]) for clock in clocks}
    for clock in sorted(times, key=lambda clock: -times[clock].max()):
        if not (units := _key(sample, times[clock], (clock,))):
            continue
        periods = pd.Series(level_codes(times_of(table, clock)))
        by_unit = periods.groupby(unit_codes(table.block(units)))
        sizes, spans = by_unit.size(), by_unit.max() - by_unit.min() + 1
        n_periods, span = (np.average(counts, weights=sizes) for counts in (sizes, spans))
        if any(has_subject_name(table, column) for column in units):
            # Patients come on days of their own, and their weeks count from their own start.
            span = n_periods * (clock in calendars)
        fewest, share = _ON_A_CALENDAR if clock in calendars else _ON_A_COUNTER
        reading = Reading("panel", units, times=(clock,))
        if n_periods >= fewest and span >= share * (periods.max() + 1):
            return reading, None
        short = short or (reading if clock in calendars else None)
    return None, short


def unit_codes(keys: Floats) -> Ints:
    """By row, a code for its values in some columns."""
    codes = level_codes(keys[0])
    for key in keys[1:]:
        codes = level_codes(codes * len(key) + level_codes(key))
    return codes


def _key(sample: Sample, times: Floats | Ints, clocks: tuple[int, ...]) -> tuple[int, ...]:
    """The fewest columns, such as shop and product, whose units have one row at each time.

    Units that fix the target are no panel: their later rows hold nothing to predict.
    """
    table = sample.table
    if sample.mates(level_codes(times)) < 0.5:
        return ()
    keys = {
        column: sample.values(column)
        for column in level_columns(table, 2).tolist()
        if column not in clocks and not has_time_name(table.names[column])
    }
    occasions = centred_ranks(times[None].astype(np.float64))
    for size in range(1, _MOST_IN_A_KEY + 1):
        found = []
        for key in combinations(list(keys)[: None if size == 1 else _MOST_KEYS], size):
            codes = unit_codes(np.array([keys[column] for column in key]))
            if are_crossed(codes, occasions)[0]:
                found.append((codes.max(), key, codes))
        if found:
            _, key, codes = min(found, key=lambda candidate: candidate[0])
            return () if intraclass_correlation(sample.target, codes).exceeds(FIXED).all() else key
    return ()

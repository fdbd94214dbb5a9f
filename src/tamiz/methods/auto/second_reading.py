"""Score each plausible reading of the rows, and say so where the scores differ beyond noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tamiz.data.readings.dependence import read_as
from tamiz.data.readings.reading import Reading
from tamiz.data.table import Table
from tamiz.methods.auto.sample import Sample
from tamiz.methods.auto.trials import Point, Trials
from tamiz.models.scoring import for_learners
from tamiz.utils.display import score_name
from tamiz.utils.errors import InputError, listing, warn
from tamiz.utils.parallel import Context

_MOST_ROWS = 10_000  # Noise is then far below the least difference.
_LEAST_DIFFERENCE = 0.05
_LEAST_Z = 1.645  # one-sided, at 5%


class Scored(NamedTuple):
    """The better learner's held-out score with all columns, and its error on each row.

    A sample of the rows has no `errors`, since another reading would draw other rows.
    """

    reading: Reading
    score: float
    errors: pd.Series | None


def compare_readings(table: Table, context: Context | None = None) -> list[str]:
    """Warn of the second readings that change the score. Return that alert, if there is one."""
    if not table.rows.second_readings:
        return []
    context = context or Context()
    if (first := score_reading(table, context)) is None:
        return []
    others = (score_reading(read_as(table, other), context) for other in table.rows.second_readings)
    if not (differing := [other for other in others if other and _differ(first, other)]):
        return []
    alternatives = "".join(
        f"; {other.score:.2f} {_new_rows(table, other.reading, first.reading)} "
        f"({_option(table, other.reading)})"
        for other in differing
    )
    alert = (
        f"The score depends on what a new row is. With all columns, "
        f"{score_name(table.target.scoring)} is about {first.score:.2f} "
        f"{_new_rows(table, first.reading, differing[0].reading)}, as assumed here{alternatives}."
    )
    warn(alert)
    return [alert]


def score_reading(table: Table, context: Context) -> Scored | None:
    """None if its rows give no folds."""
    columns = np.flatnonzero(table.is_candidate | table.is_covariate)
    if not len(columns):  # What was set aside tells nothing about new rows, as a constant does.
        columns = np.flatnonzero(~table.constant)
    candidates, scoring = for_learners(table.select(columns), None)
    sample = Sample.of(candidates)
    sample = replace(sample, count=min(sample.count, _MOST_ROWS))
    try:
        if not sample.splits:
            return None
    except InputError:
        return None
    trials = Trials.on(sample, scoring, context.poll)

    def cross_validated(name: str) -> Point:
        def train(fold: int) -> dict[str, Any]:
            return trials.run(name, fold, np.arange(len(columns)), poll=context.poll)

        return Point.of(len(columns), context.map(train, range(len(trials.splits))), 0)

    able = [name for name, model in trials.learners.items() if len(columns) <= model.most_columns]
    best = max(map(cross_validated, able), key=lambda point: point.score)
    errors = pd.Series(best.errors).groupby(sample.picked[np.concatenate(trials.tests)]).mean()
    return Scored(table.rows.reading, best.score, errors if sample.is_whole else None)


def _differ(first: Scored, second: Scored) -> bool:
    """By more than a trifle, and by a paired test on the rows that both held out."""
    if not abs(gain := second.score - first.score) >= _LEAST_DIFFERENCE:
        return False
    if first.errors is None or second.errors is None:
        return True
    savings = (first.errors - second.errors).dropna() * np.sign(gain)
    return bool(savings.mean() > _LEAST_Z * savings.sem())


def _new_rows(table: Table, reading: Reading, other: Reading) -> str:
    units, times, others = (
        listing(table.names[list(columns)])
        for columns in (reading.units, reading.times, other.units)
    )
    shares_times = other.kind == "panel" and not reading.times
    return {
        "units": f"for new values of {units}{' at known times' * shares_times}",
        "panel": f"for known values of {units} at later times",
        "series": f"for later values of {times}" if times else "for later rows",
        "neighbours": "for rows away from known ones",
        "independent": f"for known values of {others}" if others else "for rows among known ones",
    }[reading.kind]


def _option(table: Table, reading: Reading) -> str:
    if reading.kind == "independent":
        return "set `independent_rows=True`"
    option, columns = ("time", reading.times) if reading.times else ("groups", reading.units)
    name = table.names[columns[0]]
    is_spelt = table.has_names and isinstance(name, str)
    return f"set `{option}={name!r}`" if is_spelt else f"give column {str(name)!r} as `{option}`"

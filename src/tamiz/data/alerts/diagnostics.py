"""Warn of classes too small to learn from, and of what would flatter a selection."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tamiz.data.alerts.confounders import find_confounder
from tamiz.data.alerts.follow_up import survival_pair
from tamiz.data.alerts.leaks import leaking_columns, leaking_values
from tamiz.data.alerts.oversampling import oversampled_stratum
from tamiz.data.alerts.standout import ordering_columns, standout
from tamiz.data.identifiers import rounded_integers
from tamiz.data.table import Table
from tamiz.data.targets.base import Target
from tamiz.utils.errors import listing, warn

_MOST_NAMED = 3
_ADVICE = "which is a likely leak. If it will not be known when you predict, `drop` it."


def diagnose(table: Table) -> list[str]:
    """Warn of what would flatter a selection. Return the warnings that belong at its head."""
    target = table.target
    if target.is_classification:
        lone = np.bincount(target.values, table.rows.counts) <= 1
        if lone.any() and not lone.all():
            warn(f"A class has only one row: {listing(target.classes[lone])}.")
        elif target.n_classes == table.n_rows > 2:
            warn(
                "The target is different on every row, like an identifier, so the selection means "
                "nothing. Check which column is the target, `y`."
            )
    if rounded := listing(table.names[rounded_integers(table)]):
        warn(
            f"Column {rounded} holds floats too long to keep their last digits, so distinct IDs "
            "may look like one subject. Read it as text, or as pandas' Int64."
        )
    parts = [table] if target.is_plain else _for_each_part(table)
    alerts = [f"Column {finding}, {_ADVICE}" for part in parts for finding in _leaks(part, target)]
    alerts = [*_follow_up(table), *dict.fromkeys(alerts)]
    alerts += [*_confounding(table), *_oversampling(table)]
    for alert in alerts:
        warn(alert)
    return alerts


def _for_each_part(table: Table) -> Iterator[Table]:
    for part, rows in table.target.parts():
        if part.can_score(np.arange(len(part.values))):
            yield replace(table if rows is None else table.take_rows(rows), target=part)


def _follow_up(table: Table) -> Iterator[str]:
    if pair := survival_pair(table):
        time, event = pair
        yield (
            f"Columns {time!r} and {event!r} look like a survival time and its event. Neither is "
            "known when you predict, and censored times are too short. If so, read the table with "
            f"`target={time!r}` and `event={event!r}`."
        )


def _leaks(table: Table, whole_target: Target) -> Iterator[str]:
    """For each finding, the columns' names and what they do. The table's target may be a part."""
    ordering = ordering_columns(table)
    whole = leaking_columns(table, ordering)
    if whole:
        yield f"{listing(table.names[whole])} gives the target away"
    partial = [leak for leak in leaking_values(table) if leak.column not in whole]
    for leak in partial[:_MOST_NAMED]:
        name = listing([table.names[leak.column]])
        rows = whole_target.say_class(table.target, leak.code)
        if np.isnan(leak.value) and leak.purity == 1:
            yield f"{name} is {'filled' if leak.is_negated else 'missing'} only for {rows}"
        else:
            where = "is not" if leak.is_negated else "is"
            yield (
                f"{name} nearly gives the target away: {leak.purity:.1%} of the rows where it "
                f"{where} {_shown(table, leak.column, leak.value)} are in {rows}"
            )
    if rest := [leak.column for leak in partial[_MOST_NAMED:]]:
        verb = "gives" if len(rest) == 1 else "give"
        yield f"{listing(table.names[rest])} nearly {verb} the target away too"
    if not whole and (found := standout(table, ordering)):
        column, best, second = found
        if column not in [leak.column for leak in partial]:
            yield (
                f"{listing(table.names[[column]])} alone predicts the target almost perfectly (a "
                f"rank correlation of {best:.3f}, where the next best has {second:.2f})"
            )


def _confounding(table: Table) -> Iterator[str]:
    if (found := find_confounder(table)) is None:
        return
    effect = (
        f"both the target and many columns: about {found.share:.0%} of the columns seem to tell, "
        f"and {found.share_left:.0%} once that is allowed for."
    )
    if found.column is None:
        yield (
            f"The rows' totals go with {effect} If they come from the measuring, as a depth of "
            "sequencing does, divide each row by its total, or add the totals as a column and "
            "name it in `adjust_for`."
        )
    else:
        name = table.names[found.column] if table.has_names else found.column
        yield (
            f"Column {listing(table.names[[found.column]])} goes with {effect} If it is a batch or "
            f"a site, set `adjust_for={[name]!r}`."
        )


def _oversampling(table: Table) -> Iterator[str]:
    if (stratum := oversampled_stratum(table)) is not None:
        rows = table.target.say_class(table.target, stratum)
        yield (
            f"Many rows of {rows} lie on a straight line between others, as after "
            "oversampling by SMOTE. They are no new rows, so every score and p-value is too good. "
            "Give the rows from before the oversampling; rare classes need none here."
        )


def _shown(table: Table, column: int, value: float) -> str:
    if np.isnan(value):
        return "missing"
    return listing([table.levels[column][int(value)]]) if table.nominal[column] else f"{value:.10g}"

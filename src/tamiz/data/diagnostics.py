"""Warn of classes too small to learn from, and of columns that leak the target."""

from collections.abc import Iterator

import numpy as np

from tamiz.data.leaks import leaking_columns, leaking_values
from tamiz.data.table import Table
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
    alerts = [f"Column {finding}, {_ADVICE}" for finding in _leaks(table)]
    for alert in alerts:
        warn(alert)
    return alerts


def _leaks(table: Table) -> Iterator[str]:
    """For each finding, the columns' names and what they do."""
    whole = leaking_columns(table)
    if whole:
        yield f"{listing(table.names[whole])} gives the target away"
    partial = [leak for leak in leaking_values(table) if leak.column not in whole]
    for leak in partial[:_MOST_NAMED]:
        name, label = (
            listing([table.names[leak.column]]),
            listing([table.target.classes[leak.code]]),
        )
        if np.isnan(leak.value) and leak.purity == 1:
            yield f"{name} is {'filled' if leak.is_negated else 'missing'} only for class {label}"
        else:
            where = "is not" if leak.is_negated else "is"
            yield (
                f"{name} nearly gives the target away: {leak.purity:.1%} of the rows where it "
                f"{where} {_shown(table, leak.column, leak.value)} are of class {label}"
            )
    if rest := [leak.column for leak in partial[_MOST_NAMED:]]:
        yield f"{listing(table.names[rest])} nearly gives the target away too"


def _shown(table: Table, column: int, value: float) -> str:
    if np.isnan(value):
        return "missing"
    return listing([table.levels[column][int(value)]]) if table.nominal[column] else f"{value:.10g}"

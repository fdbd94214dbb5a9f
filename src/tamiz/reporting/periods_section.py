"""The report's section on the kept columns over time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from tamiz.assessment.periods import FADES, TURNS, Periods
from tamiz.data.distribution import LARGE_SHIFT, N_BINS, TRIFLE
from tamiz.data.frames import to_pandas
from tamiz.data.table import Table
from tamiz.reporting import style
from tamiz.reporting.figures import Section, height_for, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.wording import number, written
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import counted, listing

_SHADES = LinearSegmentedColormap.from_list("signed", [style.CAUTION, "white", style.MAIN])
_DARK, _LEAST_DARK_WORTH = 0.65, 0.05
_SECONDS_SINCE_1970, _TWO_DAYS = (3e8, 4e9), 2 * 86400


def changed_links(periods: Periods | None) -> list[str]:
    """A sentence for the links that turn round, and one for those that fade."""
    changes = {} if periods is None else periods.changes
    return [
        f"The link of {names} to the target {change} over time: in the latest rows {meaning}."
        for change, meaning in (
            (TURNS, "it runs the other way"),
            (FADES, "it has half of its first strength or less"),
        )
        if (names := listing(name for name in changes if changes[name] == change))
    ]


def over_time(found: Findings) -> Section | None:
    if (periods := found.periods) is None:
        return None
    section, labels = Section("time", "Over time"), _labels(found.table, periods.starts)
    shown = "" if len(periods.names) == len(found.kept) else f" first {len(periods.names):,}"
    section.paragraphs = changed_links(periods) or [
        f"No test finds a link that fades or turns round, among the{shown} kept columns."
    ]
    worth, height = periods.worth, height_for(len(periods.names)) + 0.5
    sizes = np.nan_to_num(np.abs(worth))
    shades = np.where(worth < 0, -1, 1) * np.sqrt(sizes / max(sizes.max(), _LEAST_DARK_WORTH))
    section.pictures.append(picture(
        "Worth by period",
        "The percentage of a guess's loss that the column takes away, given the others. It is "
        "negative where the link runs the other way than at first.",
        partial(_grid, 100 * worth, shades, "z.1f", periods.names, labels),
        height,
    ))  # fmt: skip
    by_chance = 2 * (N_BINS - 1) / periods.n_rows
    section.pictures.append(picture(
        "Drift by period",
        f"The population stability index against the first period. Under {TRIFLE} is a trifle, and "
        f"over {LARGE_SHIFT} a large shift. Chance gives about {by_chance:.2f}, or more in a "
        "column that moves slowly.",
        partial(_grid, periods.psi, -periods.psi.clip(max=1), ".2f", periods.names, labels),
        height,
    ))  # fmt: skip
    section.footnote = (
        "Links are learnt one column at a time, so a column that tells only together with another "
        f"shows little worth. The test compares the first {counted(periods.n_first, 'period')} "
        "with the last, at 5% over the columns."
    )
    return section


def _labels(table: Table, starts: Ints) -> list[str]:
    """Each period's start: as its column has it, as a date or a number, or as a row of the file."""
    columns, times = list(table.rows.reading.times), np.asarray(table.rows.time)[starts]
    if columns and (table.nominal | table.identifier)[columns[0]]:
        return list(map(str, to_pandas(table.original(columns[:1])).iloc[starts, 0]))
    if not (columns or "time" in table.rows.arguments):
        return [f"row {row + 1:,}" for row in starts]
    is_dated = (table.schema.dates & (table.role == "time")).any()
    if is_dated or _SECONDS_SINCE_1970[0] < times.min() <= times.max() < _SECONDS_SINCE_1970[1]:
        form = "%Y-%m-%d" if np.diff(times).min() >= _TWO_DAYS else "%m-%d %H:%M"
        return list(pd.to_datetime(times, unit="s").strftime(form))
    return [f"{time:.0f}" if time % 1 == 0 else number(time, 6) for time in times]


def _grid(
    values: Floats, shades: Floats, form: str, names: Sequence[Any], labels: list[str], ax: Axes
) -> None:
    """The `shades` run from -1, which warns, to 1."""
    edges = (np.arange(count + 1) - 0.5 for count in values.shape[::-1])
    ax.pcolormesh(*edges, shades, cmap=_SHADES, vmin=-1, vmax=1, edgecolors="white", lw=1)
    for (row, period), value in np.ndenumerate(values):
        ink = "white" if abs(shades[row, period]) > _DARK else style.INK
        ax.text(period, row, written(value, form), ha="center", va="center", size=8, c=ink)
    style.name_rows(ax, names)
    ax.set_xticks(range(len(labels)), labels, rotation=30, ha="right", **style.AS_TYPED)
    ax.set_xlabel("Period that starts at")
    ax.spines[:].set_visible(False)

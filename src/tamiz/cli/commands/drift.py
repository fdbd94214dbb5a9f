"""`tamiz drift`."""

from pathlib import Path

import pandas as pd

import tamiz
from tamiz.cli.dataset import read_options
from tamiz.cli.options import Reading, Running
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import number, say
from tamiz.cli.second_file import read_like
from tamiz.data.distribution import TRIFLE
from tamiz.io import check_output, read_file
from tamiz.io.base import Sampling, match_each
from tamiz.utils.capture import capture_warnings
from tamiz.utils.errors import InputError, check_count, counted
from tamiz.utils.files import replacing

_PLOT_FORMATS = ("png", "svg", "pdf")
_PLOT_WIDTH, _PLOT_DPI = 6.5, 150


def run(
    old: str,
    new: str,
    groups: str | None,
    time: str | None,
    independent_rows: bool,
    reading: Reading,
    top: int,
    plot: str | None,
    as_json: bool,
) -> None:
    check_count("--top", top, least=0)
    if reading.labels or reading.carry:
        raise InputError("drift has no target and writes no table: leave out --labels and --carry.")
    if plot is not None:
        if _format_of(plot) not in _PLOT_FORMATS:
            raise InputError(f"Cannot tell a format from {plot}. End it in .png, .svg or .pdf.")
        check_output(plot, old, new, table=False)
    with command_screen(Running(json=as_json)) as screen:
        sampling = Sampling(groups=groups, has_target=False, when_needed=True)
        source = read_file(old, read_options(reading), sampling=sampling)
        if source.matrix is not None:
            raise InputError("drift does not read sparse files. Give tamiz.drift their matrices.")
        later, notes = read_like(source, new, reading)
        found = tamiz.drift(
            source.frame,
            later,
            groups=groups and source.find(groups),
            time=time and source.find(time),
            nominal=[
                name for name in match_each(reading.nominal or (), source.names) if name in later
            ],
            independent_rows=independent_rows,
        )
        notes = [*source.notes, *notes, *found.attrs["notes"]]
        drifted, shown = found.index[found["drifted"]].tolist(), found.head(top or len(found))
        screen.facts(
            [
                ("Old", f"{old}: {counted(len(source.frame), 'row')}"),
                ("New", f"{new}: {counted(len(later), 'row')}"),
                ("Drifted", f"{len(drifted):,} of {counted(len(found), 'column')}"),
                *(("Note", note) for note in notes),
            ]
        )
        rows = [
            (name, f"{psi:.3f}", number(corrected, ".2g"), "yes" * is_drifted, change)
            for name, psi, _, corrected, is_drifted, change in shown.itertuples()
        ]
        footer = (
            f"A column has drifted if its population stability index is at least {TRIFLE}, and its "
            "p-value, corrected for all the columns (Holm), is at most 0.05."
        )
        if hidden := len(found) - len(shown):
            footer += f" {hidden:,} more columns follow: --top 0 prints all."
        screen.table("", ("Column", ">PSI", ">p-value", "Drifted", "Change"), rows, footer)
        screen.data |= {"drifted": drifted, "columns": found.to_dict("index"), "notes": notes}
        if plot is not None:
            _write_plot(found, plot)


def _format_of(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _write_plot(found: pd.DataFrame, path: str) -> None:
    from matplotlib.figure import Figure

    from tamiz.reporting.figures import height_for
    from tamiz.reporting.plots import MOST_ROWS

    figure = Figure(
        (_PLOT_WIDTH, 1.2 * height_for(min(len(found), MOST_ROWS))), layout="constrained"
    )
    tamiz.plot.drift(found, ax=figure.subplots())
    with replacing(path) as draft, capture_warnings():  # of letters that the font lacks
        figure.savefig(draft, format=_format_of(path), dpi=_PLOT_DPI)
    say(f"Wrote {path}.")

"""The plots of a comparison."""

from itertools import cycle
from typing import Any

from matplotlib.axes import Axes

from tamiz.assessment.comparison import BASELINE, Comparison
from tamiz.reporting import style
from tamiz.reporting.arguments import expect


def comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each method's honest score, with its interval, against its size.

    The recommended method is ringed. One that failed is left out.

    Parameters
    ----------
    comparison : Comparison
        From `tamiz.compare`.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> found = tamiz.compare(*tamiz.datasets.make_copy(), methods=["cfs"], model="lda")
    >>> tamiz.plot.comparison(found).get_ylabel()
    'Held-out accuracy'
    """
    found = expect("comparison", comparison, Comparison, "what tamiz.compare returns")
    table, ax = found.table.dropna(subset="score"), style.plain_axes(ax)
    if table.empty:
        return style.say_empty(ax, "No method has a score")
    # Cycles of different lengths give a long list no look twice.
    looks = zip(cycle(style.CLASS_COLOURS), cycle(style.CLASS_MARKERS[:-1]))
    entries: list[tuple[Any, object]] = []
    for name, row in table.iterrows():
        colour, marker = (style.MUTED, "_") if name == BASELINE else next(looks)
        ax.vlines(row["size"], row["low"], row["high"], color=colour, alpha=0.45, lw=1.2)
        (point,) = ax.plot([row["size"]], [row["score"]], marker, color=colour, ms=6, zorder=3)
        if name == BASELINE:
            point.set(marker="o", markerfacecolor="white")
            entries.append(((ax.axhline(row["score"], c=colour, ls="--", lw=0.9), point), name))
        else:
            entries.append((point, name))
    if found.recommended is not None:
        row = table.loc[found.recommended]
        entries.append((style.ring(ax, row["size"], row["score"]), "Recommended"))
    style.legend(ax, entries)
    style.count_axis(ax, table["size"].tolist(), "Number of columns or components")
    style.score_axis(ax.yaxis, found.scoring)
    return ax


def draw_standings(found: Comparison, *, ax: Axes) -> Axes:
    table = found.table.dropna(subset="score").sort_values("score", ascending=False, kind="stable")
    ax, heights = style.plain_axes(ax, "x"), range(len(table))
    colours = [style.MAIN if name == found.recommended else style.MUTED for name in table.index]
    ax.hlines(heights, table["low"], table["high"], colours, alpha=0.25, lw=6)
    ax.scatter(table["score"], heights, s=28, c=colours)
    style.legend(ax, [(ax.axvline(found.chance_score, c=style.CAUTION, ls=":"), "A guess")])
    style.name_rows(ax, table.index)
    style.score_axis(ax.xaxis, found.scoring)
    return ax

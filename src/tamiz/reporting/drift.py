"""The plot of how far each column has moved between two tables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tamiz.data.distribution import TRIFLE
from tamiz.reporting import style
from tamiz.reporting.plots import MOST_ROWS
from tamiz.utils.errors import InputError, check_count


def drift(found: pd.DataFrame, *, top: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
    """Plot each column's population stability index, with those that drifted in colour.

    The axis is linear up to the line at 0.1, and logarithmic beyond it.

    Parameters
    ----------
    found : DataFrame
        From `tamiz.drift`.
    top : int, default=20
        How many of its first columns to show.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    tamiz.drift : Compares the tables.

    Examples
    --------
    >>> import tamiz
    >>> X, _ = tamiz.datasets.make_copy()
    >>> tamiz.plot.drift(tamiz.drift(X[::2], X[1::2] + 1)).get_xlabel()
    'Population stability index'
    """
    check_count("top", top)
    if not isinstance(found, pd.DataFrame) or not {"psi", "drifted"} <= set(found.columns):
        raise InputError("found must be the frame that tamiz.drift returns.")
    shown, ax, entries = found.head(top), style.plain_axes(ax, "x"), list[tuple[Any, object]]()
    psi = shown["psi"].to_numpy()
    for is_drifted, colour, name in (
        (True, style.CAUTION, "Drifted"),
        (False, style.FAINT, "No proven drift"),
    ):
        if len(heights := np.flatnonzero(shown["drifted"] == is_drifted)):
            entries.append((ax.barh(heights, psi[heights], 0.66, color=colour), name))
    entries.append((ax.axvline(TRIFLE, color=style.MUTED, lw=1, ls="--"), "Least that counts"))
    ax.set_xscale("symlog", linthresh=TRIFLE, linscale=0.5)
    ticks = [0, TRIFLE, 0.25, 0.5, 1, 2.5, 5, 10, 25]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(xlim=(0, max(1.2 * psi.max(initial=0), 3 * TRIFLE)), xlabel="Population stability index")
    style.legend(ax, entries)
    style.name_rows(ax, shown.index)
    return ax

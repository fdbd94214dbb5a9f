"""Plots of the rows in two columns or two components, marked by their target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tamiz.data.frames import is_frame, take_rows
from tamiz.data.table import Table
from tamiz.data.targets.base import Target, Task
from tamiz.data.validation import make_table
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import style
from tamiz.reporting.style import fitted
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError

MOST_POINTS = 1500
_FEW_VALUES, _MOST_LEVELS, _LEAST_PER_CLASS, _JITTER = 12, 12, 30, 0.3
_CROWD = 300


@dataclass(frozen=True)
class Scale:
    """What one axis shows: numbers, dates, or the codes of `levels`. A missing value is NaN."""

    name: object
    values: Array
    levels: Any = None


def sampled_rows(table: Table, most: int, *, by_weight: bool = True) -> Ints:
    """All rows, or the same random `most` each time, with a few more of any rare class."""
    if table.n_rows <= most:
        return np.arange(table.n_rows)
    waits = np.random.default_rng(0).exponential(size=table.n_rows)
    order = np.argsort(waits / table.row_weights if by_weight else waits)
    rows, target = [order[:most]], table.target
    if by_weight and target.is_classification:
        for code in commonest(target.values, len(style.CLASS_COLOURS)):
            rows.append(order[target.values[order] == code][:_LEAST_PER_CLASS])
    return np.unique(np.concatenate(rows))


def commonest(codes: Array, most: int) -> Array:
    """The `most` commonest values, ascending."""
    values, counts = np.unique(codes, return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[:most]])


def draw_points(ax: Axes, scales: list[Scale], target: Target) -> Axes:
    """Draw the scatter plot. A single scale is plotted against the (first) target."""
    name, first = target.parts()[0][0].name or "Target", target.cells[0]
    values = target.values if target.is_plain else first
    alone = len(scales) == 1
    if alone:
        scales = [*scales, Scale(name, values, target.classes if target.n_classes else None)]
    rng = np.random.default_rng(0)
    x, y = (
        _place(scale, axis, rng) for scale, axis in zip(scales, (ax.xaxis, ax.yaxis), strict=True)
    )
    crowded = len(x) > _CROWD
    look: dict[str, Any] = {"s": 11 if crowded else 22, "alpha": 0.6 if crowded else 0.8, "lw": 0}
    if target.is_classification:
        entries = _draw_classes(ax, x, y, target, look)
        if not alone:
            box = style.legend(ax, entries)
            box.set_frame_on(True)  # or its markers would pass for rows
            box.get_frame().set(edgecolor=style.FAINT, linewidth=0.5)
    elif alone:
        ax.scatter(x, y, color=style.MAIN, **look)
    else:
        look["alpha"] = 0.9
        dots = ax.scatter(x, y, c=values, cmap="viridis", **look)
        bar = ax.figure.colorbar(dots, ax=ax, aspect=30)
        bar.set_label(style.label(name, 36), **style.AS_TYPED)
        bar.outline.set_visible(False)
    return ax


def _draw_classes(
    ax: Axes, x: Array, y: Array, target: Target, look: dict[str, Any]
) -> list[tuple[Any, object]]:
    shown = commonest(target.values, len(style.CLASS_COLOURS))
    series = [
        (target.values == code, target.classes[code], colour, marker)
        for code, colour, marker in zip(
            shown, style.CLASS_COLOURS, style.CLASS_MARKERS, strict=False
        )
    ]
    if (others := ~np.isin(target.values, shown)).any():
        series.append((others, "Other classes", style.FAINT, "."))
    entries: list[tuple[Any, object]] = []
    for rows, name, colour, marker in series:
        # The rarer a class, the nearer the front.
        depth = 1 if rows is others else 2 - rows.mean()
        ax.scatter(x[rows], y[rows], color=colour, marker=marker, zorder=depth, **look)
        entries.append((Line2D([], [], ls="", marker=marker, color=colour, ms=5), name))
    return entries


def _place(scale: Scale, axis: Any, rng: np.random.Generator) -> Array:
    """Where the points go on an axis. Those of few values are spread, or they would coincide."""
    axis.set_label_text(style.label(scale.name, 40), **style.AS_TYPED)
    values = scale.values
    if values.dtype.kind == "M":
        axis.set_tick_params(labelrotation=30 if axis.axis_name == "x" else 0)
        return values
    if scale.levels is not None:
        values, step = _place_levels(scale, axis), 1.0
    elif 1 < len(distinct := np.unique(values[~np.isnan(values)])) <= _FEW_VALUES:
        step = np.diff(distinct).min()
        if np.ptp(distinct) <= _FEW_VALUES * step:
            axis.set_ticks(distinct)
    else:
        axis.get_major_locator().set_params(nbins=5)
        return values
    return np.asarray(values + step * rng.uniform(-_JITTER, _JITTER, len(values)))


def _place_levels(scale: Scale, axis: Any) -> Floats:
    known = ~np.isnan(scale.values)
    shown = commonest(scale.values[known], _MOST_LEVELS)
    names = [style.label(scale.levels[int(code)], 22) for code in shown]
    places = np.searchsorted(shown, scale.values).astype(float)
    for rows, name in ((known & ~np.isin(scale.values, shown), "(others)"), (~known, "(missing)")):
        if rows.any():
            places[rows] = len(names)
            names.append(name)
    look = {"fontsize": "small", **style.AS_TYPED}
    if axis.axis_name == "x" and len(names) * max(map(len, names)) > 34:
        look |= {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(len(names)), names, **look)
    return places


def pair(
    X: Any,
    y: Any,
    first: Any,
    second: Any,
    *,
    nominal: Any = None,
    task: Task | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the rows in two columns, marked by class or coloured by a numeric target.

    Categories are spread at random within their level. Of more than 1,500 rows, a sample is shown.

    Parameters
    ----------
    X, y
        As for `FeatureSelector.fit`.
    first, second : column
        Names for a frame, and positions for an array.
    nominal, task
        As for `FeatureSelector`.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    tamiz.interactions : Finds the pairs that are worth a look.

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_xor()
    >>> len(tamiz.plot.pair(X, y, *X.columns).collections)
    2
    """
    table = make_table(X, y, nominal=nominal, task=task)
    return draw_columns(table, table.find([first], "first") + table.find([second], "second"), ax=ax)


def components(extractor: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the classes in the first two components; with only one, plot it against the target.

    On the rows that a supervised extractor was fitted on, the classes look further apart than they
    will on new ones.

    Parameters
    ----------
    extractor : fitted FeatureExtractor
    X, y
        Any rows, with their target.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    loadings : The weights of the columns in a component.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> tamiz.plot.components(tamiz.FeatureExtractor("fisher").fit(X, y), X, y).get_ylabel()
    'fisher2'
    """
    extractor = fitted("extractor", extractor, FeatureExtractor)
    if y is None:
        raise InputError("y is None, and the plot marks the rows by their target. Pass y.")
    return draw_components(extractor, make_table(X, y, task=extractor.task), ax=ax)


def draw_columns(table: Table, columns: Sequence[int], *, ax: Axes | None = None) -> Axes:
    rows = sampled_rows(table, MOST_POINTS)
    scales = [_scale(table, column, rows) for column in columns]
    return draw_points(style.plain_axes(ax, grid=None), scales, table.target.take(rows))


def draw_components(extractor: FeatureExtractor, table: Table, *, ax: Axes | None = None) -> Axes:
    rows = sampled_rows(table, MOST_POINTS)
    # `set_output` may have asked for any kind of frame.
    made: Any = extractor.transform(take_rows(table.source, rows))
    values = made.to_numpy() if is_frame(made) else made
    names = extractor.get_feature_names_out()[:2]
    scales = [Scale(name, values[:, at]) for at, name in enumerate(names)]
    return draw_points(style.plain_axes(ax, grid=None), scales, table.target.take(rows))


def _scale(table: Table, column: int, rows: Ints) -> Scale:
    values, levels = table.block([column])[0, rows], table.levels[column]
    if levels is None and is_frame(table.source):
        kinds = nw.from_native(table.original([column]), eager_only=True).schema.dtypes()
        if kinds[0] in (nw.Datetime, nw.Date):
            values = pd.to_datetime(values, unit="s").to_numpy()
    return Scale(table.names[column], values, levels)

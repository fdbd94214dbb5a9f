"""Plots of the classes in two columns, or in two extracted components."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import pandas as pd
from matplotlib.axes import Axes

from tamiz.data.building import make_table
from tamiz.data.frames import is_frame, take_rows
from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import style
from tamiz.reporting.arguments import fitted
from tamiz.reporting.points import MOST_POINTS, Scale, draw_points, sampled_rows
from tamiz.support.arrays import Ints
from tamiz.support.errors import InputError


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

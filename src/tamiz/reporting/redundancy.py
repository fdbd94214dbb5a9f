"""The plot of how far the kept columns repeat each other."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy import linalg

from tamiz.assessment.arguments import locate
from tamiz.data.table import Table
from tamiz.engine.result import Result
from tamiz.reporting import style
from tamiz.reporting.scatter import commonest, sampled_rows
from tamiz.reporting.style import result_of
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import check_count

MOST_COLUMNS = 15
_MOST_ROWS, _MOST_LEVELS, _MOST_WITH_NUMBERS = 20_000, 12, 8
_SHADES = LinearSegmentedColormap.from_list("overlap", ["#f3f6f9", "#8dbbdc", "#084d7c"])


def redundancy(
    selector: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    top: int = MOST_COLUMNS,
    ax: Axes | None = None,
) -> Axes:
    """Plot the correlation of each pair of kept columns, from 0 to 1.

    For numbers it is the absolute correlation. A category counts by the scores for its levels
    that correlate best.

    Parameters
    ----------
    selector : fitted FeatureSelector
    X, y, sample_weight
        As for `FeatureSelector.fit`.
    top : int, default=15
        How many of the columns that entered first to show.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    pair : The rows in two columns.

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_complementary()
    >>> selector = tamiz.FeatureSelector("mahalanobis", n_features=2).fit(X, y)
    >>> float(tamiz.plot.redundancy(selector, X, y).images[0].get_array().max()) > 0.5
    True
    """
    check_count("top", top, least=2)
    result = result_of(selector)
    table = selector.table_of(X, y, sample_weight=sample_weight)
    return draw_redundancy(table, in_entry_order(result, table)[:top], ax=ax)


def in_entry_order(result: Result, table: Table) -> Ints:
    names = dict(zip(result.best.features, result.best.names, strict=True))
    return locate((names[position] for position in result.entry_order), table)


def draw_redundancy(table: Table, columns: Ints, *, ax: Axes | None = None) -> Axes:
    ax = style.plain_axes(ax, grid=None)
    if (count := len(columns)) < 2:
        return style.say_empty(ax, "Fewer than two columns are kept")
    matrix = np.ma.masked_array(correlations(table, columns), ~np.tri(count, k=-1, dtype=bool))
    image = ax.imshow(matrix, _SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none")
    for rule in (ax.hlines, ax.vlines):
        rule(np.arange(count) + 0.5, -1, count, "white", lw=1.5)
    if count <= _MOST_WITH_NUMBERS:
        for column, row in combinations(range(count), 2):
            value = matrix[row, column]
            colour = "white" if value > 0.7 else style.INK
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", c=colour, size="small")
    else:
        scale = ax.figure.colorbar(image, ax.inset_axes((0.9, 0.55, 0.04, 0.42)), ticks=[0, 0.5, 1])
        scale.outline.set_visible(False)
    names = [style.label(name, 22) for name in table.names[columns]]
    style.name_rows(ax, names)
    slanted: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(count), names, **slanted, **style.AS_TYPED)
    ax.set(xlim=(-0.5, count - 1.5), ylim=(count - 0.5, 0.5))
    ax.tick_params(length=0, labelsize="small")
    ax.spines[:].set_visible(False)
    return ax


def correlations(table: Table, columns: Ints) -> Floats:
    """The first canonical correlation of each pair of columns. A missing number is the mean."""
    rows = sampled_rows(table, _MOST_ROWS, by_weight=False)
    weights = table.row_weights[rows]
    bases = [
        _basis(table.block([column])[0, rows], table.nominal[column], weights) for column in columns
    ]
    matrix = np.eye(len(columns))
    for first, second in combinations(range(len(columns)), 2):
        shared = linalg.svdvals(bases[first].T @ bases[second]).max(initial=0)
        matrix[first, second] = matrix[second, first] = min(shared, 1)
    return matrix


def _basis(values: Floats, nominal: bool, weights: Floats) -> Floats:
    """Orthonormal columns that span the centred column, or its levels' indicators."""
    known = ~np.isnan(values)
    if nominal:
        spread = (values[:, None] == commonest(values[known], _MOST_LEVELS)).astype(float)
        spread -= np.average(spread, axis=0, weights=weights)
    elif known.any() and np.ptp(values[known]) > 0:
        spread = np.nan_to_num(values - np.average(values[known], weights=weights[known]))[:, None]
    else:
        spread = np.empty((len(values), 0))
    return np.asarray(linalg.orth(spread * np.sqrt(weights)[:, None], rcond=1e-9))

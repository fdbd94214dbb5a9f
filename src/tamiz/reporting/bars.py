"""Plots with one row for each score or column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tamiz.assessment.assessed import Assessment
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import style
from tamiz.reporting.arguments import expect, fitted
from tamiz.reporting.wording import say_score
from tamiz.support.errors import InputError, check_count

MOST_ROWS = 20


def scores(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Plot the honest score and its interval beside all columns, none, and the optimistic score.

    Parameters
    ----------
    assessment : Assessment
        From `tamiz.assess`.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> found = tamiz.assess(tamiz.FeatureSelector(), *tamiz.datasets.make_copy(), model="lda")
    >>> tamiz.plot.scores(found).get_xlabel()
    'Held-out accuracy'
    """
    found, ax = _assessment(assessment), style.plain_axes(ax, "x")
    rows = [
        ("Honest", found.score, style.MAIN),
        ("All columns", found.all_features_score, style.MUTED),
        ("A guess", found.chance_score, style.MUTED),
        ("Optimistic", found.optimistic_score, style.CAUTION),
    ]
    rows = [row for row in rows if np.isfinite(row[1])]
    ax.plot(found.interval, [0, 0], color=style.MAIN, alpha=0.25, lw=7, solid_capstyle="butt")
    for height, (_, score, colour) in enumerate(rows):
        ax.plot([score], [height], "o", color=colour, ms=7)
        text = say_score(score, found.scoring)
        ax.annotate(text, (score, height), (0, 7), "data", "offset points", ha="center", c=colour)
    ax.margins(x=0.12)
    style.name_rows(ax, [name for name, *_ in rows])
    style.score_axis(ax.xaxis, found.scoring)
    return ax


def stability(assessment: Assessment, *, top: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
    """Plot how often the folds of an assessment chose each column.

    Parameters
    ----------
    assessment : Assessment
        From `tamiz.assess`.
    top : int, default=20
        How many of the columns chosen most often to show.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> found = tamiz.assess(tamiz.FeatureSelector(), *tamiz.datasets.make_copy(), model="lda")
    >>> tamiz.plot.stability(found).get_xlabel()
    'Folds that chose it'
    """
    check_count("top", top)
    found, ax = _assessment(assessment), style.plain_axes(ax, "x")
    shares, names = found.frequencies.to_numpy(), found.frequencies.index
    selected = set(found.selected)
    kept = np.array([name in selected for name in names])
    order = np.lexsort((~kept, -shares))
    order = order[(kept | (shares > 0))[order]][:top]
    if not len(order):
        return style.say_empty(ax, "No fold chose a column")
    entries = []
    for is_kept, colour, name in ((True, style.MAIN, "Kept"), (False, style.FAINT, "Dropped")):
        if len(heights := np.flatnonzero(kept[order] == is_kept)):
            entries.append((ax.barh(heights, shares[order[heights]], 0.66, color=colour), name))
    style.legend(ax, entries)
    style.name_rows(ax, names[order])
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Folds that chose it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def loadings(
    extractor: Any, component: int = 0, *, top: int = MOST_ROWS, ax: Axes | None = None
) -> Axes:
    """Plot the largest weights of the standardised columns in one component.

    Parameters
    ----------
    extractor : FeatureExtractor
        Fitted, with a linear method.
    component : int, default=0
        Its position, from 0.
    top : int, default=20
        How many columns to show.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> extractor = tamiz.FeatureExtractor("pca").fit(*tamiz.datasets.make_trunk(60, 10))
    >>> tamiz.plot.loadings(extractor, 1).get_xlabel()
    'Weight in pca2'
    """
    check_count("top", top)
    check_count("component", component, least=0)
    table = getattr(fitted("extractor", extractor, FeatureExtractor), "loadings_", None)
    if table is None:
        raise InputError("A kernel method has no loadings. Use 'pca', 'fisher' or 'bhattacharyya'.")
    if component >= table.shape[1]:
        raise InputError(f"component must be from 0 to {table.shape[1] - 1}, not {component}.")
    weights = table.iloc[:, component].sort_values(key=abs, ascending=False, kind="stable")
    weights = weights.head(top)
    ax = style.plain_axes(ax, "x")
    colours = np.where(weights < 0, style.CAUTION, style.MAIN)
    ax.barh(range(len(weights)), weights, 0.66, color=colours)
    ax.axvline(0, color=style.MUTED, lw=0.8)
    ax.locator_params(axis="x", nbins=4)
    style.name_rows(ax, weights.index)
    ax.set_xlabel(f"Weight in {weights.name}")
    return ax


def _assessment(value: object) -> Assessment:
    return expect("assessment", value, Assessment, "what tamiz.assess returns")

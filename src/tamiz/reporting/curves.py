"""Plots of a score against the number of columns, and along the search."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tamiz.assessment.assessed import Assessment
from tamiz.engine.result import Result
from tamiz.reporting import style
from tamiz.reporting.arguments import result_of
from tamiz.reporting.wording import INTERVAL

_MOST_MARKERS = 60
_MOVES = {
    "add": ("^", style.MAIN, "Added"),
    "remove": ("v", style.CAUTION, "Removed"),
    "swap": ("D", style.MUTED, "Swapped"),
}


def score_by_size(found: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the best score of each number of columns, and ring the chosen one.

    Parameters
    ----------
    found : fitted FeatureSelector, or Assessment
        A selector gives its criterion's score. An assessment gives the held-out score with its
        interval, which shows peaking.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> selector = tamiz.FeatureSelector("mahalanobis", "sfs", 3)
    >>> selector = selector.fit(*tamiz.datasets.make_trunk(60, 10))
    >>> tamiz.plot.score_by_size(selector).get_xlabel()
    'Number of columns'
    """
    if isinstance(found, Assessment):
        return _held_out_by_size(found, style.plain_axes(ax))
    result, ax = result_of(found), style.plain_axes(ax)
    scores = scores_by_size(result)
    if not scores:
        return style.say_empty(ax, "No subset was scored")
    _line(ax, list(scores), list(scores.values()))
    style.count_axis(ax, list(scores), "Number of columns")
    if size := len(result.best.features):
        style.legend(ax, [(style.ring(ax, size, result.best.score), f"Kept: {size:,}")])
    return _name_criterion(ax, result)


def search_path(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the score at each step of the search, with the steps that added or removed columns.

    Parameters
    ----------
    selector : fitted FeatureSelector
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import tamiz
    >>> selector = tamiz.FeatureSelector("mahalanobis", "sffs", 3)
    >>> selector = selector.fit(*tamiz.datasets.make_trunk(60, 10))
    >>> tamiz.plot.search_path(selector).get_xlabel()
    'Step of the search'
    """
    result, ax = result_of(selector), style.plain_axes(ax)
    trace = result.trace[np.isfinite(result.trace["score"].to_numpy(float))]
    if trace.empty:
        return style.say_empty(ax, "The search took no steps")
    few = len(trace) <= _MOST_MARKERS
    ax.plot(trace["step"], trace["score"], color=style.FAINT if few else style.MAIN)
    entries: list[tuple[Any, str]] = []
    for move, (marker, colour, name) in _MOVES.items():
        if few and len(own := trace[trace["move"] == move]):
            (points,) = ax.plot(own["step"], own["score"], marker, color=colour, ms=5)
            entries.append((points, name))
    same_size = trace[trace["size"] == len(result.best.features)]
    if len(at := same_size[np.isclose(same_size["score"], result.best.score, 1e-9, 1e-12)]):
        entries.append((style.ring(ax, at["step"].iloc[0], result.best.score), "Kept"))
    if entries:
        style.legend(ax, entries)
    style.count_axis(ax, [], "Step of the search")
    return _name_criterion(ax, result)


def scores_by_size(result: Result) -> dict[int, float]:
    return {size: own for size, own in result.best_by_size.scores.items() if np.isfinite(own)}


def _held_out_by_size(assessment: Assessment, ax: Axes) -> Axes:
    curve = assessment.by_size
    if curve.empty:
        return style.say_empty(ax, "The folds have no size in common")
    line = _line(ax, curve.index, curve["score"])
    band: Any
    if len(curve) > 1:
        band = ax.fill_between(curve.index, curve["low"], curve["high"], lw=0)
    else:
        band = ax.vlines(curve.index, curve["low"], curve["high"], lw=8)
    band.set(color=style.MAIN, alpha=0.14)
    entries: list[tuple[Any, str]] = [((band, line), INTERVAL)]
    if np.isfinite(everything := assessment.all_features_score):
        entries.append((ax.axhline(everything, color=style.MUTED, ls="--", lw=1), "All columns"))
    if (size := len(assessment.selected)) in curve.index:
        entries.append((style.ring(ax, size, curve["score"][size]), "Kept"))
    style.legend(ax, entries)
    style.count_axis(ax, curve.index.tolist(), "Number of columns")
    style.score_axis(ax.yaxis, assessment.scoring)
    return ax


def _line(ax: Axes, sizes: Any, scores: Any) -> Any:
    marker = "o" if len(sizes) <= _MOST_MARKERS else ""
    return ax.plot(sizes, scores, color=style.MAIN, marker=marker, ms=3.5)[0]


def _name_criterion(ax: Axes, result: Result) -> Axes:
    caveat = ", optimistic" if result.optimistic else ""
    ax.set_ylabel(f"Score J ({style.label(result.criterion)}{caveat})", **style.AS_TYPED)
    return ax

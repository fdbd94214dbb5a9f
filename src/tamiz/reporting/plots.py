"""Plots of scores: by method, by column, by size and along the search."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tamiz.assessment.compare import Comparison
from tamiz.assessment.nested_cv import Assessment
from tamiz.assessment.presets import BASELINE
from tamiz.engine.result import Result
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import style
from tamiz.reporting.style import expect, fitted, result_of
from tamiz.reporting.wording import INTERVAL, say_score
from tamiz.utils.errors import InputError, check_count

MOST_ROWS = 20

_MOST_MARKERS, _MOST_PATHS = 60, 200
_MOVES = {
    "add": ("^", style.MAIN, "Added"),
    "remove": ("v", style.CAUTION, "Removed"),
    "swap": ("D", style.MUTED, "Swapped"),
}


def scores(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Plot the honest score and its interval beside all columns, none, and the optimistic score.

    Parameters
    ----------
    assessment : Assessment
        From `tamiz.assess`.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    tamiz.assess : Makes the assessment.

    Examples
    --------
    >>> import tamiz
    >>> found = tamiz.assess(tamiz.FeatureSelector("cfs"), *tamiz.datasets.make_copy())
    >>> tamiz.plot.scores(found).get_xlabel()
    'Held-out accuracy'
    """
    found, ax = _assessment(assessment), style.plain_axes(ax, "x")
    rows = [
        ("Test rows" if found.n_test_rows else "Honest", found.score, style.MAIN),
        ("All columns", found.all_features_score, style.MUTED),
        ("Covariates alone" if found.covariates else "A guess", found.chance_score, style.MUTED),
        ("Optimistic", np.nan if found.n_test_rows else found.optimistic_score, style.CAUTION),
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
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    stability_paths : The same idea within one selection.

    Examples
    --------
    >>> import tamiz
    >>> found = tamiz.assess(tamiz.FeatureSelector("cfs"), *tamiz.datasets.make_copy())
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


def stability_paths(selector: Any, *, top: int = 8, ax: Axes | None = None) -> Axes:
    """Plot how often each column was chosen on subsamples, as more columns were let in.

    The kept columns are in colour and the others in grey.

    Parameters
    ----------
    selector : fitted FeatureSelector
        Of a method that gives paths, such as ``"stability"``.
    top : int, default=8
        How many of the kept columns to name.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    stability : How often the folds of an assessment chose each column.

    References
    ----------
    Meinshausen and Bühlmann (2010). Stability selection. Journal of the Royal Statistical
    Society B 72(4).

    Examples
    --------
    >>> import tamiz
    >>> selector = tamiz.FeatureSelector("stability", random_state=0)
    >>> selector = selector.fit(*tamiz.datasets.make_trunk(200, 30))
    >>> tamiz.plot.stability_paths(selector).get_ylabel()
    'Subsamples that chose it'
    """
    check_count("top", top)
    result = result_of(selector)
    if not result.paths:
        raise InputError(
            f"The criterion {result.criterion!r} gives no paths. Use `criterion='stability'`."
        )
    ax, names = (
        style.plain_axes(ax),
        dict(zip(result.best.features, result.best.names, strict=True)),
    )
    steps = 1 + np.arange(len(next(iter(result.paths.values()))))
    marker = "o" if len(steps) == 1 else ""

    def draw(columns: list[int], **look: Any) -> Any:
        """As one line with breaks, which stays small in a page."""
        shares = np.array([[*result.paths[column], np.nan] for column in columns]).ravel()
        return ax.plot(np.tile([*steps, np.nan], len(columns)), shares, marker=marker, **look)[0]

    kept = [column for column in result.entry_order if column in result.paths]
    dropped = sorted(result.paths.keys() - names.keys(), key=lambda at: -sum(result.paths[at]))
    entries: list[tuple[Any, object]] = [
        (draw([column], color=colour, lw=1.8, zorder=3), names[column])
        for column, colour in zip(kept[:top], cycle(style.CLASS_COLOURS))
    ]
    if kept[top:]:
        entries.append(
            (draw(kept[top:], color=style.MUTED, lw=1), f"{len(kept[top:]):,} more kept")
        )
    if dropped:
        entries.append(
            (draw(dropped[:_MOST_PATHS], color=style.FAINT, lw=0.7, zorder=1.5), "Dropped")
        )
    style.legend(ax, entries)
    style.count_axis(ax, [], "Step along the path")
    ax.set(ylim=(-0.03, 1.03), ylabel="Subsamples that chose it")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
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
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    components : The rows in the new space.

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


def comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each method's honest score, with its interval, against its size.

    The recommended method is ringed. One that failed is left out.

    Parameters
    ----------
    comparison : Comparison
        From `tamiz.compare`.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    tamiz.compare : Makes the comparison.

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
    baseline = "Covariates alone" if found.covariates else "A guess"
    style.legend(ax, [(ax.axvline(found.chance_score, c=style.CAUTION, ls=":"), baseline)])
    style.name_rows(ax, table.index)
    style.score_axis(ax.xaxis, found.scoring)
    return ax


def score_by_size(found: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the best score of each number of columns, and ring the chosen one.

    Parameters
    ----------
    found : fitted FeatureSelector, or Assessment
        A selector gives its criterion's score. An assessment gives the held-out score with its
        interval, which shows peaking.
    ax : matplotlib Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    search_path : The score at each step.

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
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    score_by_size : The best score of each size.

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
        if few and len(steps := trace[trace["move"] == move]):
            (points,) = ax.plot(steps["step"], steps["score"], marker, color=colour, ms=5)
            entries.append((points, name))
    same_size = trace[trace["size"] == len(result.best.features)]
    if len(at := same_size[np.isclose(same_size["score"], result.best.score, 1e-9, 1e-12)]):
        entries.append((style.ring(ax, at["step"].iloc[0], result.best.score), "Kept"))
    if entries:
        style.legend(ax, entries)
    style.count_axis(ax, [], "Step of the search")
    return _name_criterion(ax, result)


def scores_by_size(result: Result) -> dict[int, float]:
    return {size: score for size, score in result.best_by_size.scores.items() if np.isfinite(score)}


def _held_out_by_size(assessment: Assessment, ax: Axes) -> Axes:
    assessment = assessment.cross_validation or assessment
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
    if result.scoring is not None:
        style.score_axis(ax.yaxis, result.scoring)
        return ax
    caveat = ", optimistic" if result.optimistic else ""
    ax.set_ylabel(f"Score J ({style.label(result.criterion)}{caveat})", **style.AS_TYPED)
    return ax

"""The report: one HTML file that works offline."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

from tamiz.data.table import Table
from tamiz.reporting.findings import Findings, gather
from tamiz.reporting.sections import make_sections
from tamiz.reporting.summary import make_answer
from tamiz.reporting.wording import quoted, without_backticks
from tamiz.utils.capture import warn_again
from tamiz.utils.errors import InputError, counted, warn
from tamiz.utils.files import replacing


def report(
    selector: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str] = "report.html",
    *,
    assessment: Any = None,
    comparison: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    title: str | None = None,
    command: str | None = None,
    time: Any = None,
    spelling: Callable[[str], str] | None = None,
) -> Path:
    """Write one HTML page that says what to keep, what that costs or gains, and how sure it is.

    The page holds all that it needs. Its scatter plots show values from the rows of `X`.

    Parameters
    ----------
    selector : FeatureSelector, FeatureExtractor or None
        If it is not fitted, a copy is. None is for a `comparison` that recommends no selection.
    X, y : table and target
        The table that the selector was or will be fitted on.
    path : path, default="report.html"
        It is replaced whole, or not at all.
    assessment : Assessment or False, optional
        By default `tamiz.assess` runs, which repeats the selection in five folds, unless
        `selector` is the comparison's own, which has its score there. False leaves it out.
    comparison : Comparison, optional
        From `tamiz.compare`.
    groups, sample_weight : array-like, optional
        As for `FeatureSelector.fit`.
    title : str, optional
        By default it names the target.
    command : str, optional
        The command line that repeats the run, to be shown in the page.
    time : array-like or str, optional
        As for `FeatureSelector.fit`.
    spelling : callable, optional
        Rewrites each message, in which parameters stand in backticks, for a program whose users
        know them by other names. By default the backticks are dropped.

    Returns
    -------
    pathlib.Path
        The file written.

    See Also
    --------
    assess, compare, explain, interactions : The same findings as Python objects.
    tamiz.plot : The page's plots, one by one.

    Examples
    --------
    >>> import tempfile
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_copy(n_noise=3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = tamiz.report(tamiz.FeatureSelector("cfs"), X, y, f"{folder}/report.html")
    ...     "Keep 1 of 5 columns" in path.read_text(encoding="utf-8")
    True
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The report's path must name a file, not {type(path).__name__}.")
    # The draft comes first, so that a path that cannot be written fails before the long work.
    with replacing(path) as draft:
        found = gather(
            selector,
            X,
            y,
            assessment,
            comparison,
            {"groups": groups, "sample_weight": sample_weight, "time": time},
        )
        page = _page(found, title, command, spelling or without_backticks)
        draft.write_text(page, encoding="utf-8", errors="replace")
    warn_again(found.captured)
    for part, why in found.omitted.items():
        if part in ("assessment", "reasons"):
            warn(f"The report has no {part}. {why}")
    return Path(path).expanduser()


def _page(
    found: Findings, title: str | None, command: str | None, spelling: Callable[[str], str]
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tamiz.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["spelled"] = spelling
    return templates.get_template("report.html").render(
        title=title or _default_title(found),
        subject=_subject(found.table),
        answer=make_answer(found),
        sections=make_sections(found, command),
    )


def _default_title(found: Findings) -> str:
    what, name = f"Feature {found.kind}", found.table.target.name
    return (
        what
        if name is None or len(found.table.target.parts()) > 2
        else f"{what} for {quoted([name])}"
    )


def _subject(table: Table) -> str:
    target = table.target
    kind = f"{target.n_classes:,} classes" if target.is_classification else "numeric target"
    kind = kind if target.is_plain else target.summary
    return f"{counted(table.n_rows, 'row')} · {counted(table.n_columns, 'column')} · {kind}"

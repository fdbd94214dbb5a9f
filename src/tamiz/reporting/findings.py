"""Work out all that a report says. A part that cannot be worked out is omitted, with why."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.arguments import TamizMethod, check_width, criterion_of, locate, table_for
from tamiz.assessment.compare import Comparison
from tamiz.assessment.explain import explain_table
from tamiz.assessment.holdout import fit_method
from tamiz.assessment.interactions import TooManyPairs, scan_pairs
from tamiz.assessment.missed_pairs import MOST_TRIED, would_add
from tamiz.assessment.nested_cv import Assessment, assess
from tamiz.assessment.periods import Periods, by_period
from tamiz.assessment.substitutes import find_substitutes
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.frames import reading_notes
from tamiz.data.table import Table
from tamiz.engine.result import Result
from tamiz.engine.tags import Tags
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.persistence.settings import Description
from tamiz.reporting.style import expect, is_fitted
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.capture import Captured, as_notes, capture_warnings, once_each, one_line
from tamiz.utils.errors import InputError
from tamiz.utils.native_threads import one_blas_thread
from tamiz.utils.parallel import Context, seed_from

MOST_SCAN_STEPS = 1e10
MOST_REPLACED, _MOST_SUBSTITUTES, _MOST_FOLLOWED = 30, 3, 24


@dataclass
class Findings:
    """All that a report says.

    `method` is fitted, or None. `omitted` says why a part, such as "reasons", is absent.

    `missed_pairs` are the significant pairs that would add to the kept columns, and `alerts` the
    warnings for the first screen.
    """

    table: Table
    method: Any = None
    comparison: Comparison | None = None
    assessment: Assessment | None = None
    reasons: pd.DataFrame | None = None
    substitutes: pd.DataFrame | None = None
    periods: Periods | None = None
    pairs: pd.DataFrame | None = None
    missed_pairs: list[tuple[Any, Any]] = field(default_factory=list)
    omitted: dict[str, str] = field(default_factory=dict)
    captured: Captured = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    reading_notes: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return "extraction" if isinstance(self.method, FeatureExtractor) else "selection"

    @property
    def result(self) -> Result | None:
        return self.method.result_ if isinstance(self.method, FeatureSelector) else None

    @property
    def kept(self) -> list[Any]:
        """The kept columns' names, the most important first where that is known."""
        if (reasons := self.reasons) is not None:
            return list(reasons.index[reasons["kept"]])
        return [] if self.result is None else list(self.result.best.names)

    @property
    def tags(self) -> Tags:
        """Those of the selector's criterion. A loaded selector may hold only its description."""
        is_described = isinstance(self.method.criterion, Description)
        return Tags() if is_described else criterion_of(self.method).tags

    @property
    def is_recommended(self) -> bool:
        """Whether the method is the one that the comparison has already assessed and fitted."""
        chosen = None if self.comparison is None else self.comparison.selector
        return chosen is not None and chosen is self.method

    @property
    def notes(self) -> list[str]:
        """Every note and warning that is not among the `alerts` of the first screen, once."""
        of_method = self.result.notes if self.result else getattr(self.method, "notes_", [])
        assessed = [
            note for part in (self.comparison, self.assessment) if part for note in part.notes
        ]
        captured = as_notes(self.captured)
        notes = dict.fromkeys(
            [*self.reading_notes, *self.table.rows.notes, *of_method, *assessed, *captured]
        )
        return [note for note in notes if note not in self.alerts]


def gather(
    method: Any, X: Any, y: Any, assessment: Any, comparison: Any, rows: dict[str, Any]
) -> Findings:
    _check_results(assessment, comparison)
    method = _described(method, comparison)
    with capture_warnings() as diagnosed:
        found = Findings(table_for([method], X, y, rows), method, comparison)
        diagnose(found.table)
    found.alerts, found.reading_notes = as_notes(diagnosed), reading_notes(X)
    if method is None:
        return _with_later_alerts(found)
    with capture_warnings() as captured:
        if is_fitted(method):
            found.table = _in_order(found.table, method.schema.names, "selector")
        if assessment is None and not found.is_recommended:
            with _or_omitted(found, "assessment"):
                found.assessment = assess(
                    method, X, y, **rows,
                    n_jobs=getattr(method, "n_jobs", None),
                )  # fmt: skip
        elif isinstance(assessment, Assessment):
            _in_order(found.table, assessment.frequencies.index, "assessment")
            found.assessment = assessment
            found.alerts = list(dict.fromkeys([*assessment.alerts, *found.alerts]))
        if not is_fitted(method):
            found.method = _fitted_copy(found, was_assessed_here=assessment is None)
        if found.result is not None:
            _explain(found)
    found.captured = once_each(captured)
    return _with_later_alerts(found)


def _with_later_alerts(found: Findings) -> Findings:
    """Add the alerts of the fit, the assessment and the comparison."""
    parts = (found.result, found.assessment, found.comparison)
    later = [alert for part in parts if part for alert in part.alerts]
    found.alerts = list(dict.fromkeys([*found.alerts, *later]))
    return found


def _check_results(assessment: Any, comparison: Any) -> None:
    if comparison is not None:
        expect("comparison", comparison, Comparison, "what tamiz.compare returns")
    if assessment is not None and assessment is not False:
        expect("assessment", assessment, Assessment, "what tamiz.assess returns, None or False")


def _described(method: Any, comparison: Comparison | None) -> Any:
    """The method that the page describes. None if the page is only of a comparison."""
    if isinstance(method, TamizMethod):
        return method
    if comparison is not None and (method is None or method is comparison.selector):
        return None
    raise InputError(
        "selector must be a FeatureSelector(...) or a FeatureExtractor(...), or None beside "
        f"comparison=, not {type(method).__name__}."
    )


def _in_order(table: Table, names: Any, owner: str) -> Table:
    check_width(table, len(names), owner)
    return table.select(locate(names, table))


def _fitted_copy(found: Findings, was_assessed_here: bool) -> Any:
    if found.assessment is not None and was_assessed_here:
        return found.assessment.selector
    seed = seed_from(None) if found.assessment is None else found.assessment.seed
    return fit_method(found.method, found.table, None, seed)


@one_blas_thread()
def _explain(found: Findings) -> None:
    selector, table = found.method, found.table
    if found.assessment and set(found.assessment.selected) != set(selector.result_.best.names):
        found.alerts.append(
            "The assessment's own run on all rows kept other columns than these. Either it is of "
            "other settings, or the search is random or was cut short."
        )
    with _or_omitted(found, "reasons"):
        found.reasons = _by_importance(explain_table(selector, table), selector.result_)
    with _or_omitted(found, "substitutes"):
        first = found.kept[:MOST_REPLACED]
        found.substitutes = find_substitutes(selector, table, _MOST_SUBSTITUTES, first)
    with _or_omitted(found, "periods"):
        found.periods = by_period(table, locate(found.kept[:_MOST_FOLLOWED], table))
    with _or_omitted(found, "pairs"), Context(selector.n_jobs) as context:
        try:
            pairs = scan_pairs(table, context, most_steps=MOST_SCAN_STEPS)
        except TooManyPairs as error:
            raise InputError(
                f"A report scans the pairs only if that takes about {MOST_SCAN_STEPS / 1e9:.0f} "
                "seconds or less, and this table has too many. tamiz.interactions scans larger ones"
            ) from error
        if not table.has_names:
            for side in ("first", "second"):
                pairs[side] = table.names[pairs[side].to_numpy()]
        found.pairs = pairs
        found.missed_pairs = _missed(found, pairs[pairs["significant"]])


def _missed(found: Findings, significant: pd.DataFrame) -> list[tuple[Any, Any]]:
    """The significant pairs that would improve the held-out score of the kept columns.

    Only the strongest few are tried, starting with those that hold a left-out column.
    """
    table, kept, reasons = found.table, found.method.result_.best.names, found.reasons
    left_out = set() if reasons is None else set(reasons.index[reasons["reason"] == "left-out"])
    pairs = zip(significant["first"], significant["second"], strict=True)
    tried = [pair for pair in pairs if not set(pair) <= set(kept)]
    tried = sorted(tried, key=left_out.isdisjoint)[:MOST_TRIED]
    adds = would_add(table, locate(kept, table), [locate(pair, table) for pair in tried])
    return list(compress(tried, adds))


def _by_importance(reasons: pd.DataFrame, result: Result) -> pd.DataFrame:
    """Sort the reasons: kept columns (forced ones last), then left-out ones, then the rest.

    Within each group, by the score alone. A method with no search has its own order for the kept.
    """
    later = reasons["reason"].eq("forced") | ~(reasons["kept"] | reasons["reason"].eq("left-out"))
    places = np.zeros(len(reasons))
    if not result.search:
        places[list(result.entry_order)] = np.arange(len(result.entry_order))
    return reasons.iloc[np.lexsort((-reasons["alone"], places, later, ~reasons["kept"]))]


@contextmanager
def _or_omitted(found: Findings, part: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        found.omitted[part] = f"{one_line(error)}."

"""The sections of the report below its first screen."""

import datetime
import math
import platform
from collections import Counter
from functools import partial
from importlib.metadata import version

import numpy as np

from tamiz import __version__
from tamiz.assessment.codegen import python_line
from tamiz.assessment.explain import summarise
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import plots, scatter, tables
from tamiz.reporting.figures import Section, height_for, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.pairs_section import together
from tamiz.reporting.periods_section import over_time
from tamiz.reporting.score_sections import assessed, compared, fewer
from tamiz.reporting.substitutes_section import replacements
from tamiz.reporting.survival import survival_curves
from tamiz.reporting.wording import number
from tamiz.selection.fingerprint import data_digest
from tamiz.utils.display import score_name
from tamiz.utils.errors import counted

_FIRST_DROPPED, _MOST_FIRST = 10, 100

_MOST_COMPONENTS, _MOST_LOADINGS = 6, 12


_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")

_SAID_ELSEWHERE = ("Kept", "Note", "Warning", "Guarantee")


def reasons(found: Findings) -> Section | None:
    if found.result is None:
        return None
    section = Section("reasons", "Why each column is in or out")
    if found.reasons is None:
        section.omission = f"The reasons could not be worked out. {found.omitted['reasons']}"
        return section
    rows = found.reasons[: tables.MOST_ROWS]
    section.facts = [
        (f"{count:,} {reason}", text) for reason, count, text in summarise(found.reasons)
    ]
    n_first = len(rows)
    if n_first > tables.FIRST_ROWS:
        n_first = min(int(rows["kept"].sum()) + _FIRST_DROPPED, _MOST_FIRST)
    verdicts = {found.table.names[at]: verdict for at, verdict in found.result.verdicts.items()}
    has_change = rows["change"].notna().any()
    columns = [
        tables.names("Column", rows.index),
        tables.texts("Kept", np.where(rows["kept"], "kept", "dropped"), "tag"),
        tables.texts("Reason", rows["reason"], "word"),
        *([tables.texts("Verdict", map(verdicts.get, rows.index), "word")] if verdicts else []),
        tables.formatted("Alone", rows["alone"], "z.1%"),
        *([tables.aligned("Change", rows["change"], sign="+")] if has_change else []),
        tables.numbers("p", rows["p_value"], 2),
        tables.texts("Why", rows["why"], "prose"),
    ]
    section.listing = tables.Listing(columns, n_first)
    section.footnote = (
        "Verdict is the method's own. " * bool(verdicts)
        + "Alone is the share of the target's variation that the column explains by itself. "
        + "Change is what happens to the search's score J when a kept column is removed, or a "
        "dropped one is added. " * bool(has_change) + "p is that of the test behind the reason."
    )
    if len(rows) < len(found.reasons):
        section.footnote += f" The table stops at {len(rows):,} columns; tamiz.explain gives all."
    return section


def components(found: Findings) -> Section | None:
    extractor, target = found.method, found.table.target
    if not isinstance(extractor, FeatureExtractor):
        return None
    section = Section("components", "The components")
    section.paragraphs.append(
        f"The method {extractor.method} makes each component from all the columns, so all of them "
        "must still be measured."
    )
    if not math.isnan(extractor.score_):
        section.paragraphs.append(
            f"J, the Bhattacharyya distance between the classes in the new space, is "
            f"{number(extractor.score_, 4)} on these rows."
        )
    section.pictures.append(picture(
        f"The {'classes' if target.is_classification else 'target'} in the new space",
        "These rows made the components, so new rows may separate less well.",
        partial(scatter.draw_components, extractor, found.table),
        3.5,
    ))  # fmt: skip
    if (loadings := getattr(extractor, "loadings_", None)) is None:
        section.footnote = "A kernel method has no loadings."
        return section
    section.pictures.append(picture(
        "The first component",
        "Its heaviest loadings: the weights of the standardised columns.",
        partial(plots.loadings, extractor, top=_MOST_LOADINGS),
        height_for(min(len(loadings), _MOST_LOADINGS)),
    ))  # fmt: skip
    shown = loadings.iloc[:, :_MOST_COMPONENTS]
    heaviest = (-shown.abs().max(axis=1).to_numpy()).argsort(kind="stable")
    shown = shown.iloc[heaviest[: tables.MOST_ROWS]]
    weights = [tables.numbers(name, shown[name]) for name in shown]
    section.listing = tables.Listing(
        [tables.names("Column", shown.index), *weights], _MOST_LOADINGS
    )
    if shown.shape != loadings.shape:
        section.footnote = "The other loadings are in the extractor's loadings_."
    return section


def notes(found: Findings) -> Section | None:
    return Section("notes", "Notes", points=found.notes) if found.notes else None


def settings(found: Findings, command: str | None) -> Section:
    section, comparison = Section("settings", "Repeat this run"), found.comparison
    code = {"Command": command}
    if found.method is not None:
        code["Python"] = _as_script(python_line(found.method, found.table))
    if comparison is not None:
        code["The recommended method, as a command"] = comparison.command
        if comparison.python is not None and not found.is_recommended:
            code["The recommended method, in Python"] = _as_script(comparison.python)
    section.code = [(label, text) for label, text in code.items() if text]
    section.facts.append(("Data", _data(found)))
    for label, part in (("Assessment", found.assessment), ("Comparison", comparison)):
        if part is not None:
            used = f"score {score_name(part.scoring)}; seed {part.seed}; model {part.model}"
            section.facts.append((label, used))
    versions = [f"tamiz {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _LIBRARIES]
    section.facts.append(("Versions", ", ".join(versions)))
    section.facts.append(("Written", f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC"))
    return section


def _as_script(line: str) -> str:
    """With each import on a line of its own."""
    imports, start, rest = line.partition("selector = ")
    return imports.replace("; ", "\n") + start + rest


def _data(found: Findings) -> str:
    table = found.table
    parts = [counted(table.n_rows, "row"), counted(table.n_columns, "column"), table.target.task]
    if table.groups is not None:
        parts.append(counted(len(set(table.groups.tolist())), "group"))
    if table.rows.time is not None:
        parts.append("in time order")
    if table.rows.are_sampled:
        parts.append("sampling weights")
    elif table.weights is not None:
        parts.append(f"weights that sum to {number(table.weights.sum(), 6)}")
    return f"{', '.join(parts)}; fingerprint {data_digest(table)[:12]}"


def searched(found: Findings) -> Section | None:
    if (result := found.result) is None:
        return None
    meaning = "It ranks subsets on these rows, and is no forecast for new ones."
    if result.optimistic:
        meaning = "It is optimistic: do not quote it."
    section = Section("search", "How the columns were chosen")
    tags = found.tags
    if result.search:
        section.paragraphs.append(f"The search looked for the highest score J. {meaning}")
    section.facts = [fact for fact in result.facts() if fact[0] not in _SAID_ELSEWHERE]
    if counts := Counter(result.verdicts.values()).most_common():
        section.facts.append(
            ("Verdicts", ", ".join(f"{count:,} {verdict}" for verdict, count in counts))
        )
    if result.paths:
        section.pictures.append(picture(
            "Stability paths",
            "How often each column was chosen on a part of the rows, as more were let in. A "
            "column that rises early and stays high would be chosen again.",
            partial(plots.stability_paths, found.method),
        ))  # fmt: skip
    if len(plots.scores_by_size(result)) > 1 and result.scoring is None:
        caveat = " This score compares subsets of one size only." * (tags.sizing == "fixed")
        section.pictures.append(picture(
            "Score by size",
            f"The best subset that the search saw of each size.{caveat}",
            partial(plots.score_by_size, found.method),
        ))  # fmt: skip
    # A ranking's steps are its sizes over again.
    if len(result.trace) > 1 and (tags.scores_subsets or "remove" in set(result.trace["move"])):
        section.pictures.append(picture(
            "The search's path",
            "The score after each move, or each improvement.",
            partial(plots.search_path, found.method),
        ))  # fmt: skip
    return section


def make_sections(found: Findings, command: str | None) -> list[Section]:
    sections = [
        compared(found),
        components(found),
        fewer(found),
        reasons(found),
        replacements(found),
        assessed(found),
        over_time(found),
        survival_curves(found),
        searched(found),
        together(found),
        notes(found),
        settings(found, command),
    ]
    return [section for section in sections if section is not None]

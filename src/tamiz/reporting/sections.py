"""The sections of the report below its first screen."""

import datetime
import math
import platform
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from tamiz import __version__
from tamiz.assessment.codegen import python_line
from tamiz.assessment.compare import BASELINE, Comparison
from tamiz.assessment.explain import summarise
from tamiz.assessment.holdout import locate
from tamiz.engine.result import Result
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import plots, scatter, tables
from tamiz.reporting.figures import Picture, Section, height_for, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.redundancy import MOST_COLUMNS, draw_redundancy, in_entry_order
from tamiz.reporting.scatter import MOST_POINTS
from tamiz.reporting.wording import INTERVAL, NO_VALUE, number, say_change, say_score, score_name
from tamiz.selection.fingerprint import data_digest
from tamiz.utils.errors import counted

_FIRST_DROPPED, _MOST_FIRST = 10, 100
_MOST_COMPLEMENTARY, _FIRST_PAIRS = 2, 5

_MOST_COMPONENTS, _MOST_LOADINGS = 6, 12

_MOST_BARS = 24

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")

_SAID_ELSEWHERE = ("Kept", "Note")


def reasons(found: Findings) -> Section | None:
    if found.result is None:
        return None
    section = Section("reasons", "Why each column is in or out")
    if found.reasons is None:
        section.gap = f"The reasons could not be worked out. {found.gaps['reasons']}"
        return section
    rows = found.reasons[: tables.MOST_ROWS]
    section.facts = [
        (f"{count:,} {reason}", text) for reason, count, text in summarise(found.reasons)
    ]
    n_first = len(rows)
    if n_first > tables.FIRST_ROWS:
        n_first = min(int(rows["kept"].sum()) + _FIRST_DROPPED, _MOST_FIRST)
    columns = [
        tables.names("Column", rows.index),
        tables.texts("Kept", np.where(rows["kept"], "kept", "dropped"), "tag"),
        tables.texts("Reason", rows["reason"], "word"),
        tables.formatted("Alone", rows["alone"], "z.1%"),
        tables.aligned("Change", rows["change"], sign="+"),
        tables.numbers("p", rows["p_value"], 2),
        tables.texts("Why", rows["why"], "prose"),
    ]
    section.listing = tables.Listing(columns, n_first)
    section.footnote = (
        "Alone is the share of the target's variation that the column explains by itself. Change "
        "is what happens to the search's score J when a kept column is removed, or a dropped one "
        "is added. p is that of the test behind the reason."
    )
    if len(rows) < len(found.reasons):
        section.footnote += f" The table stops at {len(rows):,} columns; tamiz.explain gives all."
    return section


def together(found: Findings) -> Section | None:
    if (result := found.result) is None:
        return None
    section = Section("pairs", "How the columns work together")
    kept = in_entry_order(result, found.table)
    if len(kept) > 1:
        most = MOST_COLUMNS
        cut = f" These are the first {most} of {len(kept):,}." if len(kept) > most else ""
        section.pictures.append(picture(
            "Redundancy among the kept columns",
            f"Their correlation, from 0 to 1. Dark pairs largely repeat each other.{cut}",
            partial(draw_redundancy, found.table, kept[:most]),
            min(1.9 + 0.2 * len(kept), 3.9),
        ))  # fmt: skip
    section.pictures += _scatters(found, result)
    if found.pairs is None:
        section.gap = f"The pairs of columns were not scanned. {found.gaps['pairs']}"
    else:
        _list_pairs(section, found, found.pairs)
    return section


def _scatters(found: Findings, result: Result) -> list[Picture]:
    table, wanted = found.table, []
    if len(result.best.names) > 2 and 2 in result.best_by_size:
        wanted.append((result.best_by_size[2].names, "The best pair", "The best two by J."))
    elif first := table.names[in_entry_order(result, table)[:2]].tolist():
        title = "The kept columns" if len(first) == 2 else "The kept column"
        if len(result.best.names) > 2:
            title = "Two of the kept columns"
        wanted.append((tuple(first), title, ""))
    for pair in _complementary(found.reasons):
        caption = "The upright one is of no use alone."
        wanted.append((pair, "A complementary pair", caption))
    for pair in found.missed_pairs[:1]:
        wanted.append((pair, "A pair that was missed", "They tell more together than apart."))
    sample = f" A sample of about {MOST_POINTS:,} rows." if table.n_rows > MOST_POINTS else ""
    distinct = {frozenset(own[0]): own for own in wanted}
    return [
        picture(
            title,
            f"{caption} Each point is a row.{sample}".strip(),
            partial(scatter.draw_columns, table, locate(names, table).tolist()),
            3.4 if len(names) == 2 else 2.6,
        )
        for names, title, caption in distinct.values()
    ]


def _complementary(reasons: pd.DataFrame | None) -> list[tuple[Any, Any]]:
    if reasons is None:
        return []
    partners = reasons.loc[reasons["reason"] == "complementary", "partner"].dropna()
    pairs = {frozenset(pair): pair for pair in zip(partners, partners.index, strict=True)}
    return list(pairs.values())[:_MOST_COMPLEMENTARY]


def _list_pairs(section: Section, found: Findings, pairs: pd.DataFrame) -> None:
    scanned = counted(pairs.attrs["n_pairs"], "pair")
    significant, missed = pairs[pairs["significant"]], set(found.missed_pairs)
    if significant.empty:
        section.paragraphs.append(
            f"A scan of {scanned} of columns found none that tells clearly more together than "
            "apart."
        )
        return
    is_cut = len(significant) == len(pairs) < pairs.attrs["n_pairs"]
    section.paragraphs.append(
        f"A scan of {scanned} of columns found {'at least ' * is_cut}{len(significant):,} that "
        f"tell{'s' * (len(significant) == 1)} more together than apart. "
        + _say_missed(len(missed), len(significant))
    )
    names = zip(significant["first"], significant["second"], strict=True)
    columns = [
        tables.names("First", significant["first"]),
        tables.names("Second", significant["second"]),
        tables.texts("Pair", ["missed" if own in missed else "kept" for own in names], "tag"),
        tables.formatted("Gain", significant["gain"], ".3f"),
        tables.numbers("p", significant["p_value"], 2),
    ]
    section.listing = tables.Listing(columns, _FIRST_PAIRS)
    section.footnote = "Gain is in bits, and p allows for the number of pairs."


def _say_missed(count: int, total: int) -> str:
    if not count:
        return "The selection missed none."
    which = f"{count:,} of them" if count < total else "it" if total == 1 else "them all"
    return (
        f"The selection missed {which}. The kept columns may tell the same; to find out, force "
        "a pair in with `keep` and compare the honest scores."
    )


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


def assessed(found: Findings) -> Section | None:
    section, own = Section("assessment", "How sure it is"), found.assessment
    if own is None:
        if "assessment" not in found.gaps:
            return None
        section.gap = f"The assessment could not run. {found.gaps['assessment']}"
        return section
    what = found.kind
    section.paragraphs.append(
        f"The whole {what} was repeated in each of {counted(len(own.folds), 'fold')}, and scored "
        f"on rows that had no part in it. The model was {own.model}. Higher scores are better."
    )
    if own.p_value is not None:
        shuffled = counted(len(own.permutation_scores), "shuffled target")
        section.paragraphs.append(f"Against {shuffled}, the p-value is {own.p_value:.3g}.")
    luck = " It can be the lower by chance, as here." if own.optimistic_score < own.score else ""
    section.pictures.append(picture(
        "The score to quote",
        f"The honest score, with its {INTERVAL}. The optimistic one makes the {what} on all "
        f"rows first: do not quote it.{luck}",
        partial(plots.scores, own),
    ))  # fmt: skip
    if len(own.by_size) > 1:
        section.pictures.append(picture(
            "Held-out score by size",
            "Where the curve levels off or falls, more columns do not help. It has the sizes that "
            "the search passed in every fold.",
            partial(plots.score_by_size, own),
        ))  # fmt: skip
    if found.result is not None and (chosen := int((own.frequencies > 0).sum())):
        cut = f" These are the first {_MOST_BARS} of {chosen:,}." if chosen > _MOST_BARS else ""
        section.pictures.append(picture(
            "Stability",
            f"A column that few folds chose could give way to another on new rows.{cut}",
            partial(plots.stability, own, top=_MOST_BARS),
            height_for(min(chosen, _MOST_BARS)),
        ))  # fmt: skip
    return section


def compared(found: Findings) -> Section | None:
    if (own := found.comparison) is None:
        return None
    section = Section("comparison", "The methods compared", listing=_standings(own))
    if found.method is not None:  # or else the first screen has said it
        advice = "" if own.recommended is None else f"The recommendation is {own.recommended}. "
        section.paragraphs.append(advice + own.reason)
    section.paragraphs.append(
        f"All were scored on the same held-out rows. The model was {own.model}. A guess gets "
        f"{say_score(own.chance_score, own.scoring)}, and higher scores are better."
    )
    if len(errors := own.table["error"].dropna()):
        section.gap = " ".join(f"No score for {name}: {error}" for name, error in errors.items())
    height = 2.9 + 0.07 * len(own.table)
    section.pictures.append(picture(
        "Score against size",
        f"Up and to the left is better. The upright lines are {INTERVAL}s.",
        partial(plots.comparison, own),
        height,
    ))  # fmt: skip
    section.pictures.append(picture(
        "From best to worst",
        "Where two intervals overlap widely, the order could be chance.",
        partial(plots.draw_standings, own),
        height,
    ))  # fmt: skip
    section.footnote = (
        "Change is the paired difference from all columns. Size is the mean over the folds; "
        "subsets and seconds are sums."
    )
    return section


def _standings(comparison: Comparison) -> tables.Listing:
    table, scoring = comparison.table, comparison.scoring
    failed = table["error"].notna()
    marks = np.where(failed, "failed", NO_VALUE).astype(object)
    marks[table.index == comparison.recommended] = "recommended"
    scores = table[["score", "low", "high"]].map(say_score, scoring=scoring)
    changes = table.filter(like="difference").map(say_change, scoring=scoring)
    changes.loc[BASELINE] = NO_VALUE
    title = score_name(scoring)
    return tables.Listing([
        tables.names("Method", table.index),
        *([tables.texts("Outcome", marks, "tag")] if (marks != NO_VALUE).any() else []),
        tables.texts(title[0].upper() + title[1:], scores["score"], "number"),
        tables.texts(INTERVAL, _spans(scores["low"], scores["high"]), "number"),
        tables.texts("Change", changes["difference"], "number"),
        tables.texts(
            "Its interval", _spans(changes["difference_low"], changes["difference_high"]), "number"
        ),
        tables.numbers("Size", table["size"]),
        tables.formatted("Stability", table["stability"], "z.2f"),
        tables.numbers("Subsets", table["n_evaluations"]),
        tables.formatted("Seconds", table["seconds"], ",.1f"),
    ])  # fmt: skip


def _spans(low: pd.Series, high: pd.Series) -> pd.Series:
    return (low + " to " + high).where(low != NO_VALUE)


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
    for label, own in (("Assessment", found.assessment), ("Comparison", comparison)):
        if own is not None:
            used = f"scoring {own.scoring}; seed {own.seed}; model {own.model}"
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
    if table.weights is not None:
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
    if len(plots.scores_by_size(result)) > 1:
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
        reasons(found),
        assessed(found),
        searched(found),
        together(found),
        notes(found),
        settings(found, command),
    ]
    return [section for section in sections if section is not None]

"""The report's section on how the columns work together."""

from functools import partial
from typing import Any

import pandas as pd

from tamiz.assessment.arguments import locate
from tamiz.engine.result import Result
from tamiz.reporting import scatter, tables
from tamiz.reporting.figures import Picture, Section, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.redundancy import MOST_COLUMNS, draw_redundancy, in_entry_order
from tamiz.reporting.scatter import MOST_POINTS
from tamiz.utils.errors import counted

_MOST_COMPLEMENTARY, _FIRST_PAIRS = 2, 5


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
        section.omission = f"The pairs of columns were not scanned. {found.omitted['pairs']}"
    else:
        _list_pairs(section, found, found.pairs)
    return section


def _scatters(found: Findings, result: Result) -> list[Picture]:
    table, wanted = found.table, []
    if len(result.best.names) > 2 and 2 in result.best_by_size:
        wanted.append(
            (result.best_by_size[2].names, "The best pair", "The best two that it tried.")
        )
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
    distinct = {frozenset(plot[0]): plot for plot in wanted}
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
    kept = set(found.method.result_.best.names)
    marks = [
        "missed" if pair in missed else "kept" if kept >= set(pair) else "dropped" for pair in names
    ]
    columns = [
        tables.names("First", significant["first"]),
        tables.names("Second", significant["second"]),
        tables.texts("Pair", marks, "tag"),
        tables.formatted("Gain", significant["gain"], ".3f"),
        tables.numbers("p", significant["p_value"], 2),
    ]
    section.listing = tables.Listing(columns, _FIRST_PAIRS)
    section.footnote = "Gain is in bits, and p allows for the number of pairs."


def _say_missed(count: int, total: int) -> str:
    if not count:
        return "The selection missed none that was found to add to the kept columns."
    which = f"{count:,} of them" if count < total else "it" if total == 1 else "them all"
    return f"The selection missed {which}. To see what a pair is worth, force it in with `keep`."

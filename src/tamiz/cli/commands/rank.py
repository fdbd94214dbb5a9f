"""`tamiz rank`."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from tamiz.cli.dataset import read_dataset
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import Screen, number
from tamiz.cli.selector import make_selector
from tamiz.data.table import Table
from tamiz.data.targets.survival import Survival
from tamiz.engine.ties import descending
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.corrections import adjusted
from tamiz.stats.cox import hazard_ratios
from tamiz.stats.effects import measure_effects
from tamiz.utils.errors import InputError, TamizWarning, check_count, listing
from tamiz.utils.parallel import Context
from tamiz.utils.progress import showing

_HEADS = {"scores": ">Score", "p_values": ">p-value", "corrected_p_values": ">Corrected"}
# In a larger table only the columns that are printed get an effect.
_MOST_CELLS_FOR_ALL_EFFECTS = 1 << 24
_CORRECTED_BY = {
    "bh": "Corrected p-values are false discovery rates (Benjamini and Hochberg).",
    "holm": "Corrected p-values are family-wise error rates (Holm).",
}


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    choice: Method,
    model: Model,
    files: Files,
    running: Running,
    top: int,
    with_p_values: bool,
) -> None:
    check_count("--top", top, least=0)
    check_files(files, file, reading.labels)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading, seed=running.seed)
        selector = make_selector(dataset, choice, model, Limits(), running, bool(files.report))
        if not selector.criterion.tags.scores_columns:
            raise InputError(
                f"The criterion {selector.criterion.name!r} has no score for single columns. "
                "Use tamiz select, or a ranking criterion such as info-gain or correlation."
            )
        result = selector.fit(dataset.X, dataset.y, **dataset.rows).result_
        if len(result.set_aside) == dataset.X.shape[1]:
            raise InputError("Every column is constant or an identifier, so none can be ranked.")
        with showing(lambda: (None, "testing the columns"), not running.quiet):
            ranking = _ranking(selector, dataset.X.columns, with_p_values)
            shown = ranking.head(top or len(ranking))
            with warnings.catch_warnings(action="ignore", category=TamizWarning):  # given by `fit`
                table = selector.table_of(dataset.X, dataset.y, **dataset.rows)
            is_large = table.n_rows * table.n_columns > _MOST_CELLS_FOR_ALL_EFFECTS
            ranks = getattr(selector.criterion, "method", None) == "spearman"
            effects = _effects(table, (shown if is_large else ranking).index, ranks)
        kept = set(result.best.names)
        screen.facts(
            [
                *dataset.facts(result.task),
                ("Criterion", result.criterion),
                ("Kept", f"{len(kept):,} of {len(ranking):,} columns"),
                *(("Note", note) for note in result.notes),
            ]
        )
        cells = pd.DataFrame({_HEADS[key]: list(map(number, shown[key])) for key in shown})
        cells = cells.join(_effect_cells(table, [effects.get(name) for name in shown.index]))
        rows = [
            (place, name, *texts, "yes" * (name in kept))
            for place, (name, texts) in enumerate(
                zip(shown.index, cells.to_numpy(), strict=True), 1
            )
        ]
        footer = [_what_effects_are(table, ranks)]
        if "corrected_p_values" in ranking:
            footer.append(_CORRECTED_BY[selector.search.correction])
        if hidden := len(ranking) - len(shown):
            footer.append(f"{hidden:,} more columns follow: --top 0 prints all.")
        heads = (">Rank", "Column", *cells, "Kept")
        screen.table("", heads, rows, " ".join(footer))
        screen.data |= {
            **ranking.to_dict(),
            "effects": effects,
            "selected": result.best.names,
            "criterion": result.criterion,
            "task": result.task,
            "notes": [*dataset.notes, *result.notes],
        }
        if hasattr(selector.criterion, "evidence"):
            printed = pd.Index(table.names).get_indexer(shown.index)
            _show_evidence(screen, selector.criterion, table.select(printed), kept)
        write_files(selector, dataset, files)
        assess_and_report(screen, selector, dataset, model, running, files.report)


def _show_evidence(screen: Screen, criterion: Any, table: Table, kept: set[Any]) -> None:
    """The bins of the kept columns; with `--json`, of all that the ranking printed."""
    bins, event = criterion.evidence(table), listing(table.target.classes[1:])
    screen.data["bins"] = bins.to_dict("records")
    rows = [
        (name, label, f"{count:,.0f}", f"{events / count:.1%}", f"{woe:+z.3f}", f"{part:.3f}")
        for name, label, count, events, woe, part in bins.itertuples(index=False)
        if name in kept
    ]
    if rows:
        screen.table(
            "Weight of evidence",
            ("Column", "Bin", ">Rows", f">Share of {event}", ">WoE", ">IV"),
            rows,
            f"WoE is above 0 in a bin where {event} is rarer than in all rows.",
        )


def _ranking(selector: FeatureSelector, names: pd.Index, with_p_values: bool) -> pd.DataFrame:
    """Best first, without the covariates. The correction counts the columns tested."""
    ranking = pd.DataFrame({"scores": selector.feature_scores_}, names)
    if with_p_values and selector.criterion.tags.has_p_values:
        ranking["p_values"] = p_values = selector.p_values_
        if (correction := selector.search.correction) is not None:
            tested = np.setdiff1d(np.arange(len(names)), list(selector.result_.set_aside))
            corrected = np.ones(len(names))
            corrected[tested] = adjusted(p_values[tested], correction)
            ranking["corrected_p_values"] = corrected
    order = descending(selector.feature_scores_)
    covariates = [at for at, why in selector.result_.set_aside.items() if why == "covariate"]
    return ranking.iloc[order[~np.isin(order, covariates)]]


def _effects(table: Table, names: pd.Index, ranks: bool) -> dict[Any, dict[str, Any]]:
    """Each column's effect size and interval by name, as `--json` prints them."""
    columns = pd.Index(table.names).get_indexer(names)
    table = table.select(columns[table.is_candidate[columns]]).for_trend()
    found, classes = measure_effects(table, Context(), ranks=ranks), table.target.response_labels
    effects = {
        name: {
            "correlation": correlation,
            "interval": [low, high],
            "level": None if level < 0 else levels[level],
            "class": None if label < 0 else classes[label],
        }
        for name, levels, correlation, low, high, level, label in zip(
            table.names, table.levels, *(field.tolist() for field in found), strict=True
        )
        if not np.isnan(correlation)
    }
    if isinstance(table.target, Survival):
        for name, hazard in zip(table.names, hazard_ratios(table, found.level), strict=True):
            if name in effects:
                ratio, *interval = hazard or (None, None, None)
                effects[name] |= {"hazard_ratio": ratio, "hazard_interval": interval}
    return effects


def _effect_cells(table: Table, effects: list[dict[str, Any] | None]) -> pd.DataFrame:
    """The effects as printed. The column "For", a level or a class, is left out if empty."""
    named = ("level", "class") if len(table.target.response_freedom) > 1 else ("level",)
    rows = [
        ("", "", "")
        if effect is None
        else (
            *_size_and_interval(effect),
            ", ".join(str(effect[key]) for key in named if effect[key] is not None),
        )
        for effect in effects
    ]
    head = ">Hazard ratio" if isinstance(table.target, Survival) else ">Effect"
    cells = pd.DataFrame(rows, columns=[head, ">95% interval", "For"])
    return cells if any(cells["For"]) else cells.drop(columns="For")


def _size_and_interval(effect: dict[str, Any]) -> tuple[str, str]:
    if "hazard_ratio" not in effect:
        return f"{effect['correlation']:+.2f}", "{:+.2f} to {:+.2f}".format(*effect["interval"])
    if effect["hazard_ratio"] is None:
        return "", ""
    ratio, (low, high) = effect["hazard_ratio"], effect["hazard_interval"]
    # A column of large values has a ratio near 1.
    digits = max(4, 2 - math.floor(math.log10(max(1 - low / high, 1e-12))))
    return f"{ratio:#.{digits}g}", f"{low:#.{digits}g} to {high:#.{digits}g}"


def _what_effects_are(table: Table, ranks: bool) -> str:
    target = table.for_trend().target
    if isinstance(target, Survival):
        given = "with the covariates" if table.covariates is not None else "alone"
        return f"A hazard ratio is Cox's for the column {given}: per unit, or against other levels."
    kind = "partial " * (table.covariates is not None) + "rank " * ranks + "correlation"
    side = (
        "the class named"
        if target.is_classification
        else "the target" + " named" * (not target.is_plain)
    )
    if target.n_classes == 2:
        side = f"the class {listing(target.classes[1:])}"
    is_series = table.rows.time is not None and table.rows.groups is None
    return f"Effect is the {kind} with {side}{', beyond what the past predicts' * is_series}."

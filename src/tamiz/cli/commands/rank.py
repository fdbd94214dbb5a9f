"""`tamiz rank`."""

import numpy as np
import pandas as pd

from tamiz.cli.dataset import read_dataset
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import number
from tamiz.cli.selector import make_selector
from tamiz.engine.ties import descending
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.corrections import adjusted
from tamiz.utils.errors import InputError, check_count
from tamiz.utils.progress import showing

_HEADS = {"scores": ">Score", "p_values": ">p-value", "corrected_p_values": ">Corrected"}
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
    check_files(files, file)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading)
        selector = make_selector(dataset, choice, model, Limits(), running, bool(files.report))
        if not selector.criterion.tags.scores_columns:
            raise InputError(
                f"The criterion {selector.criterion.name!r} scores subsets, not single columns. "
                "Use tamiz select, or a ranking criterion such as info-gain or correlation."
            )
        result = selector.fit(dataset.X, dataset.y, **dataset.rows).result_
        if len(result.set_aside) == dataset.X.shape[1]:
            raise InputError("Every column is constant or an identifier, so none can be ranked.")
        with showing(lambda: (None, "permuting, for the p-values"), not running.quiet):
            ranking = _ranking(selector, dataset.X.columns, with_p_values)
        kept = set(result.best.names)
        screen.facts(
            [
                *dataset.facts(result.task),
                ("Criterion", result.criterion),
                ("Kept", f"{len(kept):,} of {len(ranking):,} columns"),
                *(("Note", note) for note in result.notes),
            ]
        )
        shown = ranking.head(top or len(ranking))
        rows = [
            (place, name, *map(number, values), "yes" * (name in kept))
            for place, (name, *values) in enumerate(shown.itertuples(), 1)
        ]
        footer = [_CORRECTED_BY[selector.search.correction]] if ranking.shape[1] > 2 else []
        if hidden := len(ranking) - len(shown):
            footer.append(f"{hidden:,} more columns follow: --top 0 prints all.")
        heads = (">Rank", "Column", *map(_HEADS.__getitem__, ranking), "Kept")
        screen.table("", heads, rows, " ".join(footer))
        screen.data |= {
            **ranking.to_dict(),
            "selected": result.best.names,
            "criterion": result.criterion,
            "task": result.task,
            "notes": [*dataset.notes, *result.notes],
        }
        write_files(selector, dataset, files)
        assess_and_report(screen, selector, dataset, model, running, files.report)


def _ranking(selector: FeatureSelector, names: pd.Index, with_p_values: bool) -> pd.DataFrame:
    """Best first. The correction counts the columns tested, as the search does."""
    ranking = pd.DataFrame({"scores": selector.feature_scores_}, names)
    if with_p_values and selector.criterion.tags.has_p_values:
        ranking["p_values"] = p_values = selector.p_values_
        if (correction := selector.search.correction) is not None:
            tested = np.setdiff1d(np.arange(len(names)), list(selector.result_.set_aside))
            corrected = np.ones(len(names))
            corrected[tested] = adjusted(p_values[tested], correction)
            ranking["corrected_p_values"] = corrected
    return ranking.iloc[descending(selector.feature_scores_)]

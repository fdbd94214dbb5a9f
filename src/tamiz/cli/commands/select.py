"""`tamiz select`."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.explain import explain_table, summarise
from tamiz.assessment.reasons import TENTATIVE
from tamiz.cli.dataset import Dataset, read_dataset, takes_sample_weights
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import Screen, number
from tamiz.cli.selector import make_selector
from tamiz.data.diagnostics import diagnose
from tamiz.engine.budget import Budget
from tamiz.engine.result import Result
from tamiz.reporting.wording import score_name
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.arrays import spread_over
from tamiz.utils.errors import listing

_MOST_ROWS, _MOST_SIZES = 60, 30
_MOST_SMALLER_SIZES, _MOST_NAMED, _MOST_RUNNERS_UP = 5, 3, 10
# The reasons for so few cells take a fraction of a second.
_MOST_CELLS_PAST_LIMIT = 250_000
_NO_TIME_FOR_REASONS = "The time limit left no time to work out why each column stayed or went."
_LEADING = ("Warning", "Kept", "Stopped")
_IF_KNOWN = ("model", "scoring", "all_features_score", "chance_score", "guarantee")
# The subsets of every size would take space by the square of the columns.
_LARGEST_NAMED_SIZE = 200


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    choice: Method,
    model: Model,
    limits: Limits,
    files: Files,
    running: Running,
    checkpoint: str | None,
    with_reasons: bool,
) -> None:
    check_files(files, file, reading.labels, limits.costs, checkpoint=checkpoint)
    with command_screen(running) as screen:
        takes_weights = takes_sample_weights(choice, model, limits)
        dataset = read_dataset(file, roles, reading, seed=running.seed, takes_weights=takes_weights)
        selector = make_selector(dataset, choice, model, limits, running, bool(files.report))
        selector.set_params(checkpoint=checkpoint)
        budget = Budget(limits.time_limit, limits.max_evaluations)
        table = selector.table_of(dataset.X, dataset.y, **dataset.rows)
        try:
            selector.fit_table(table, budget, diagnose(table))
        except KeyboardInterrupt:
            if hasattr(selector, "result_"):
                _show_result(screen, dataset, selector)
                _show_kept(screen, selector.result_)
            raise
        result = selector.result_
        _show_result(screen, dataset, selector)
        is_large = table.n_rows * table.n_columns > _MOST_CELLS_PAST_LIMIT
        if not with_reasons:
            _show_kept(screen, result)
        elif is_large and result.stop_reason == "time_limit":
            _show_kept(screen, result)
            screen.facts([("Note", _NO_TIME_FOR_REASONS)])
            screen.data["notes"].append(_NO_TIME_FOR_REASONS)
        else:
            reasons = explain_table(selector, table, change=False)
            reasons.loc[dataset.emptied, "why"] = "It is filled only in rows with no target."
            _show_reasons(screen, reasons)
        write_files(selector, dataset, files)
        assess_and_report(screen, selector, dataset, model, running, files.report)


def _show_result(screen: Screen, dataset: Dataset, selector: FeatureSelector) -> None:
    """The answer first, and then how it was reached."""
    result = selector.result_
    kept = f"{len(result.best.names):,} of {dataset.X.shape[1]:,} columns"
    facts = [(label, kept if label == "Kept" else text) for label, text in result.facts()]
    if result.scoring is None:
        head = [fact for fact in facts if fact[0] == "Warning"]
        screen.facts([*head, *dataset.facts(result.task), *facts[len(head) :]])
        _show_sizes(screen, result)
    else:
        _show_answer(screen, selector, [fact for fact in facts if fact[0] in _LEADING])
        details = [fact for fact in facts if fact[0] not in (*_LEADING, "Score")]
        screen.facts([*dataset.facts(result.task), *details], "Details")
    names = dataset.X.columns
    screen.data |= {
        "selected": result.best.names,
        "score": result.best.score,
        "optimistic": result.optimistic,
        "proven_optimal": result.proven_optimal,
        "upper_bound": result.upper_bound,
        "stop_reason": result.stop_reason,
        "n_evaluations": result.n_evaluations,
        "cost": result.cost,
        "criterion": result.criterion,
        "search": result.search,
        "task": result.task,
        "notes": [*result.alerts, *dataset.notes, *result.notes],
        "best_by_size": _by_size(result, with_names=screen.as_json),
        **{name: own for name in _IF_KNOWN if (own := getattr(result, name)) is not None},
    }
    if result.verdicts:
        _show_verdicts(screen, selector, names)
    if hasattr(selector, "feature_scores_"):
        screen.data["feature_scores"] = dict(zip(names, selector.feature_scores_, strict=True))


def _show_answer(screen: Screen, selector: FeatureSelector, head: list[tuple[str, str]]) -> None:
    """For a method whose score is a model's on held-out rows, which a user can read."""
    result = selector.result_
    name, whole = score_name(str(result.scoring)), float(result.all_features_score or 0)
    scores = (
        f"{result.best.score:.3f} with these, {whole:.3f} with {result.candidates_name()}, "
        f"{result.chance_score:.3f} with none"
    )
    how = f"{result.model}, cross-validated."
    if result.best.features:
        how += (
            " The size was chosen on the same folds, so the score is a little optimistic: "
            "tamiz assess gives an honest one."
        )
    screen.facts([*head, (name[0].upper() + name[1:], scores), ("Model", how)])
    if not result.best.features:
        return
    order = result.entry_order[: 5 * _MOST_ROWS]
    rows = [(selector.schema.names[at], f"{selector.feature_scores_[at]:.1%}") for at in order]
    more = _more(len(result.entry_order) - len(order), "columns")
    screen.table("Keep", ("Column", ">Importance"), rows, more)
    by_size, chosen = result.best_by_size.scores, len(result.entry_order)
    sizes = [size for size in sorted(by_size, reverse=True) if size < chosen]
    shown = [sizes[at] for at in spread_over(len(sizes), _MOST_SMALLER_SIZES)]
    if shown:
        costs = [
            (
                size,
                f"{by_size[size]:.3f}",
                f"{by_size[size] - whole:+.3f}",
                listing(result.best_by_size[size].names) if size <= _MOST_NAMED else "",
            )
            for size in shown
        ]
        heads = (">Columns", f">{name}", ">Against all", "")
        screen.table(
            "With fewer columns", heads, costs, "Choose a size with -k, or give --tolerance."
        )


def _show_verdicts(screen: Screen, selector: FeatureSelector, names: pd.Index) -> None:
    """An error-controlled method's verdict on each column and its evidence, the strongest first."""
    result, scores = selector.result_, selector.feature_scores_
    verdicts, kept = result.verdicts, set(result.best.features)
    screen.data["verdicts"] = {names[at]: own for at, own in verdicts.items()}
    if (p_values := selector.ready_p_values()) is None:
        head, evidence, style = ">Frequency", scores, ".0%"
        meaning = "Frequency is the share of the halves of the rows on which a column was chosen."
    else:
        head, evidence, style = ">p-value", p_values, ".2g"
        meaning = "The verdicts allow for the number of columns, and the p-values do not."
        screen.data["p_values"] = {names[at]: p_values[at] for at in verdicts}
    strongest = np.argsort(-scores if p_values is None else p_values, kind="stable").tolist()
    order = sorted(
        filter(verdicts.__contains__, strongest),
        key=lambda at: (at not in kept, verdicts[at] != TENTATIVE),
    )
    counts = Counter(verdicts[at] for at in order)
    n_shown = len(kept) + counts[TENTATIVE] + _MOST_RUNNERS_UP
    shown = order if len(order) <= _MOST_ROWS else order[: min(n_shown, 5 * _MOST_ROWS)]
    screen.table(
        "Verdicts: " + ", ".join(f"{count:,} {own}" for own, count in counts.items()),
        ("Column", "Verdict", head),
        [(names[at], verdicts[at], number(evidence[at], style)) for at in shown],
        f"{meaning} {_more(len(order) - len(shown), 'columns')}",
    )


def _by_size(result: Result, with_names: bool) -> dict[int, dict[str, Any]]:
    scores, chosen = result.best_by_size.scores, len(result.best.names)
    by_size: dict[int, dict[str, Any]] = {size: {"score": score} for size, score in scores.items()}
    for size in by_size if with_names else ():
        if size <= _LARGEST_NAMED_SIZE or size == chosen:
            by_size[size]["names"] = result.best_by_size[size].names
    # An elimination's size comes from held-out scores, which are not the criterion's own.
    held_out = {} if result.optimistic else result.cv_scores
    for size in held_out.keys() & by_size.keys():
        by_size[size]["held_out"] = fmean(held_out[size])
    return by_size


def _show_sizes(screen: Screen, result: Result) -> None:
    scores, chosen = result.best_by_size.scores, len(result.best.names)
    by_size = _by_size(result, with_names=False)
    held_out = result.cv_scores and not result.optimistic
    if not scores:
        return
    shown = sorted(sorted(scores, key=lambda size: abs(size - chosen))[:_MOST_SIZES])
    heads = {"score": ">Score"} | ({"held_out": ">Held out (optimistic)"} if held_out else {})
    rows = [
        (size, *(number(by_size[size][key], ".6g") for key in heads), "chosen" * (size == chosen))
        for size in shown
    ]
    screen.table(
        "Best score by size" + " (optimistic)" * result.optimistic,
        (">Size", *heads.values(), ""),
        rows,
        _more(len(scores) - len(shown), "sizes"),
    )


def _show_kept(screen: Screen, result: Result) -> None:
    if result.best.names and result.scoring is None and not result.verdicts:
        screen.table("Kept", ("Column",), [(name,) for name in result.best.names])


def _show_reasons(screen: Screen, reasons: pd.DataFrame) -> None:
    if screen.as_json:
        told = reasons[["kept", "reason", "partner", "why"]].astype(object)
        screen.data["reasons"] = told.where(told.notna(), None).to_dict("index")
        return
    kept, dropped = reasons[reasons["kept"]], reasons[~reasons["kept"]]
    heads = ("Column", "Reason", "Why")
    if len(kept):
        rows = kept[["reason", "why"]].head(5 * _MOST_ROWS).itertuples()
        screen.table("Kept", heads, rows, _more(len(kept) - 5 * _MOST_ROWS, "columns"))
    if len(dropped) > _MOST_ROWS:
        summary = [(reason, f"{count:,}", text) for reason, count, text in summarise(dropped)]
        screen.table("Dropped", ("Reason", ">Columns", "Why"), summary)
    elif len(dropped):
        rows = sorted(
            dropped[["reason", "why"]].itertuples(),
            key=lambda row: (row.reason == "irrelevant", row.reason),
        )
        screen.table("Dropped", heads, rows)


def _more(count: int, what: str) -> str:
    return f"{count:,} more {what} are in --json." if count > 0 else ""

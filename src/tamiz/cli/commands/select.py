"""`tamiz select`."""

from statistics import fmean
from typing import Any

import pandas as pd

from tamiz.assessment.explain import explain_table, summarise
from tamiz.cli.dataset import Dataset, read_dataset
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import Screen, number
from tamiz.cli.selector import make_selector
from tamiz.data.diagnostics import diagnose
from tamiz.engine.budget import Budget
from tamiz.engine.result import Result

_MOST_ROWS, _MOST_SIZES = 60, 30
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
    check_files(files, file, limits.costs, checkpoint=checkpoint)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading)
        selector = make_selector(dataset, choice, model, limits, running, bool(files.report))
        selector.set_params(checkpoint=checkpoint)
        budget = Budget(limits.time_limit, limits.max_evaluations)
        table = selector.table_of(dataset.X, dataset.y, **dataset.rows)
        try:
            selector.fit_table(table, budget, diagnose(table))
        except KeyboardInterrupt:
            if hasattr(selector, "result_"):
                _show_result(screen, dataset, selector.result_)
                _show_kept(screen, selector.result_)
            raise
        result = selector.result_
        _show_result(screen, dataset, result)
        if with_reasons:
            _show_reasons(screen, explain_table(selector, table, change=False))
        else:
            _show_kept(screen, result)
        write_files(selector, dataset, files)
        assess_and_report(screen, selector, dataset, model, running, files.report)


def _show_result(screen: Screen, dataset: Dataset, result: Result) -> None:
    kept = f"{len(result.best.names):,} of {dataset.X.shape[1]:,} columns"
    facts = [(label, kept if label == "Kept" else text) for label, text in result.facts()]
    screen.facts([*dataset.facts(result.task), *facts])
    _show_sizes(screen, result)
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
        "notes": [*dataset.notes, *result.notes],
    }


def _show_sizes(screen: Screen, result: Result) -> None:
    scores, chosen = result.best_by_size.scores, len(result.best.names)
    by_size: dict[int, dict[str, Any]] = {size: {"score": score} for size, score in scores.items()}
    for size in by_size if screen.as_json else ():
        if size <= _LARGEST_NAMED_SIZE or size == chosen:
            by_size[size]["names"] = result.best_by_size[size].names
    # An elimination's size comes from held-out scores, which are not the criterion's own.
    held_out = {} if result.optimistic else result.cv_scores
    for size in held_out.keys() & by_size.keys():
        by_size[size]["held_out"] = fmean(held_out[size])
    screen.data["best_by_size"] = by_size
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
    if result.best.names:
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

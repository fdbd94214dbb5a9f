"""A search's `Result` as JSON. The chosen subset itself is stored beside it."""

from functools import partial
from typing import Any

import pandas as pd

from tamiz.engine.result import Choice, Result
from tamiz.storage.format.columns import Columns
from tamiz.storage.format.fields import (
    Fields,
    as_number,
    as_table,
    count,
    flag,
    list_of,
    number,
    one_of,
    optional,
    text,
)
from tamiz.storage.format.sizes import as_sizes, read_sizes

_TRACE = ["step", "move", "added", "removed", "size", "score", "n_evaluations"]


def as_result(result: Result, columns: Columns) -> dict[str, Any]:
    folds = [(int(size), list(map(as_number, own))) for size, own in result.cv_scores.items()]
    aside = [
        (int(column), reason, result.copy_of.get(column))
        for column, reason in result.set_aside.items()
    ]
    shortlisted = result.shortlisted
    return {
        "criterion": result.criterion,
        "search": result.search,
        "task": result.task,
        "optimistic": bool(result.optimistic),
        "stop_reason": result.stop_reason,
        "proven_optimal": bool(result.proven_optimal),
        "upper_bound": None if result.upper_bound is None else as_number(result.upper_bound),
        "n_evaluations": int(result.n_evaluations),
        "log10_subsets": as_number(result.log10_subsets),
        "cost": None if result.cost is None else as_number(result.cost),
        "seconds": as_number(result.seconds),
        "notes": list(result.notes),
        "entry_order": list(result.entry_order),
        "shortlisted": None if shortlisted is None else list(map(int, shortlisted)),
        "set_aside": as_table(aside, "column", "reason", "copy_of"),
        "best_by_size": as_sizes(result.best_by_size),
        "cv_scores": as_table(folds, "size", "scores"),
        "trace": _as_trace(result.trace, columns),
    }


def read_result(fields: Fields, best: Choice, columns: Columns) -> Result:
    position = columns.read_position
    aside = fields.rows("set_aside", column=position, reason=text, copy_of=optional(position))
    folds = fields.rows("cv_scores", size=count, scores=list_of(number))
    shortlisted = fields.get("shortlisted", optional(list_of(position)))
    stop = one_of("completed", "time_limit", "max_evaluations", "interrupted")
    return Result(
        best=best,
        best_by_size=read_sizes(fields, "best_by_size", columns),
        criterion=fields.get("criterion", text),
        search=fields.get("search", text),
        task=fields.get("task", one_of("classification", "regression")),
        optimistic=fields.get("optimistic", flag),
        stop_reason=fields.get("stop_reason", stop),
        proven_optimal=fields.get("proven_optimal", flag),
        upper_bound=fields.get("upper_bound", optional(number)),
        n_evaluations=fields.get("n_evaluations", count),
        log10_subsets=fields.get("log10_subsets", number),
        _make_trace=partial(pd.DataFrame, _read_steps(fields, columns), columns=_TRACE),
        entry_order=tuple(fields.get("entry_order", list_of(position))),
        cv_scores={size: tuple(scores) for size, scores in folds},
        set_aside={column: reason for column, reason, _ in aside},
        copy_of={column: original for column, _, original in aside if original is not None},
        shortlisted=None if shortlisted is None else tuple(shortlisted),
        cost=fields.get("cost", optional(number)),
        seconds=fields.get("seconds", number),
        notes=fields.get("notes", list_of(text)),
    )


def _as_trace(trace: pd.DataFrame, columns: Columns) -> dict[str, Any]:
    table = {attribute: trace[attribute].tolist() for attribute in _TRACE}
    for change in ("added", "removed"):
        table[change] = [[columns.position_of[name] for name in names] for names in table[change]]
    return {**table, "score": list(map(as_number, table["score"]))}


def _read_steps(fields: Fields, columns: Columns) -> list[Any]:
    def names(value: Any) -> tuple[Any, ...]:
        return tuple(columns.names[list_of(columns.read_position)(value)])

    readers = (count, text, names, names, count, number, count)
    return fields.rows("trace", **dict(zip(_TRACE, readers, strict=True)))

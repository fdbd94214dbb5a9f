"""A fitted selector and its `Result` as the body of a saved file, and back.

A long elimination then takes room in proportion to the columns, not to their square.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.frames import Schema
from tamiz.engine.outcome import StandIns
from tamiz.engine.result import BestBySize, Choice, Result
from tamiz.persistence.format import (
    Columns,
    DamageError,
    Fields,
    Reader,
    as_name,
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
from tamiz.utils.arrays import Floats, Ints

_OPTIONAL_TEXTS = ("guarantee", "model", "scoring")
_OPTIONAL_NUMBERS = ("all_features_score", "chance_score")
_TRACE = ["step", "move", "added", "removed", "size", "score", "n_evaluations"]


def as_sizes(best_by_size: BestBySize) -> dict[str, Any]:
    rows, before = [], np.empty(0, np.int64)
    for size, score in best_by_size.scores.items():
        now = best_by_size.unsorted(size)
        if np.array_equal(now[: len(before)], before):
            added, removed = now[len(before) :], before[:0]
        else:
            added, removed = now[~np.isin(now, before)], before[~np.isin(before, now)]
        rows.append((sorted(added.tolist()), sorted(removed.tolist()), as_number(score)))
        before = now
    return as_table(rows, "added", "removed", "score")


def read_sizes(fields: Fields, key: str, columns: Columns) -> BestBySize:
    some, width = list_of(columns.read_position), len(columns.names)
    scores: dict[int, float] = {}
    subsets: dict[int, Ints] = {}
    inside: set[int] = set()
    # Subsets that only grow are views of one array.
    series = np.empty(width, np.int64)
    for added, removed, score in fields.rows(key, added=some, removed=some, score=number):
        before = len(inside)
        fits = inside.issuperset(removed) and inside.isdisjoint(added)
        inside.difference_update(removed)
        inside.update(added)
        size = len(inside)
        if not fits or not before < size == before + len(added) - len(removed):
            raise DamageError(f"the subsets in {key} do not follow from each other")
        if removed:
            series = np.fromiter(inside, np.int64, size)
        else:
            if size > len(series):
                series = np.resize(series, 2 * size)
            series[before:size] = added
        scores[size], subsets[size] = score, series[:size]
    return BestBySize(scores, subsets, np.arange(width), columns.names)


def as_result(result: Result, columns: Columns) -> dict[str, Any]:
    folds = [(int(size), list(map(as_number, scores))) for size, scores in result.cv_scores.items()]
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
        "alerts": list(result.alerts),
        "scores_beside": as_table(
            [(name, *map(as_number, scores)) for name, scores in result.scores_beside.items()],
            "name",
            "kept",
            "all",
        ),
        "verdicts": as_table(result.verdicts.items(), "column", "verdict"),
        "paths": as_table(result.paths.items(), "column", "path"),
        "stand_ins": as_table(
            [(at, list(found.columns), found.r2) for at, found in result.stand_ins.items()],
            "column",
            "columns",
            "r2",
        ),
        "inflation_factors": as_table(
            [(at, as_number(factor)) for at, factor in result.inflation_factors.items()],
            "column",
            "factor",
        ),
        **{name: getattr(result, name) for name in _OPTIONAL_TEXTS},
        **{
            name: None if (value := getattr(result, name)) is None else as_number(value)
            for name in _OPTIONAL_NUMBERS
        },
    }


def read_result(fields: Fields, best: Choice, columns: Columns) -> Result:
    position = columns.read_position
    aside = fields.rows("set_aside", column=position, reason=text, copy_of=optional(position))
    folds = fields.rows("cv_scores", size=count, scores=list_of(number))
    shortlisted = fields.get("shortlisted", optional(list_of(position)))
    has_beside = "scores_beside" in fields.content
    beside = fields.rows("scores_beside", name=text, kept=number, all=number) if has_beside else []
    stop = one_of("completed", "time_limit", "max_evaluations", "interrupted")
    optionals: dict[str, Any] = {
        **{name: fields.get_or(name, optional(text), None) for name in _OPTIONAL_TEXTS},
        **{name: fields.get_or(name, optional(number), None) for name in _OPTIONAL_NUMBERS},
    }
    return Result(
        best=best,
        best_by_size=read_sizes(fields, "best_by_size", columns),
        criterion=fields.get("criterion", text),
        search=fields.get("search", text),
        task=fields.get("task", text),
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
        alerts=fields.get_or("alerts", list_of(text), []),
        verdicts=_by_column(fields, "verdicts", position, verdict=text),
        paths=_by_column(fields, "paths", position, path=lambda path: tuple(list_of(number)(path))),
        scores_beside={name: (kept, whole) for name, kept, whole in beside},
        stand_ins=_read_stand_ins(fields, position),
        inflation_factors=_by_column(fields, "inflation_factors", position, factor=number),
        **optionals,
    )


def _read_stand_ins(fields: Fields, position: Reader[int]) -> dict[int, StandIns]:
    if "stand_ins" not in fields.content:
        return {}
    rows = fields.rows("stand_ins", column=position, columns=list_of(position), r2=number)
    return {column: StandIns(tuple(columns), r2) for column, columns, r2 in rows}


def _by_column(
    fields: Fields, key: str, column: Reader[int], **value: Reader[Any]
) -> dict[int, Any]:
    return dict(fields.rows(key, column=column, **value)) if key in fields.content else {}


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


def as_selection(
    result: Result,
    schema: Schema,
    settings: dict[str, Any],
    feature_scores: Floats | None,
    p_values: Floats | None,
) -> dict[str, Any]:
    columns = Columns.of(schema)
    return {
        "selected": [as_name(name) for name in result.best.names],
        "target": schema.target,
        "score": as_number(result.best.score),
        "settings": settings,
        "columns": columns.as_json(),
        "feature_scores": _as_numbers(feature_scores),
        "p_values": _as_numbers(p_values),
        "result": as_result(result, columns),
    }


def read_selection(document: Fields) -> tuple[Result, Schema, Floats | None, Floats | None]:
    """The arguments of `as_selection`, but for the settings."""
    columns = Columns.read(document)
    chosen = sorted(document.get("selected", list_of(columns.read_named)))
    if len(set(chosen)) < len(chosen):
        raise DamageError("a column is selected twice")
    best = Choice(tuple(chosen), tuple(columns.names[chosen]), document.get("score", number))
    per_column = optional(list_of(number, len(columns.names)))
    scores, p_values = (
        None if (values := document.get(key, per_column)) is None else np.array(values)
        for key in ("feature_scores", "p_values")
    )
    return read_result(document.part("result"), best, columns), columns, scores, p_values


def _as_numbers(values: Floats | None) -> list[float | str] | None:
    return None if values is None else list(map(as_number, values.tolist()))

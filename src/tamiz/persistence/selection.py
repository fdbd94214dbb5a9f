"""A fitted selector and its `Result` as the body of a saved file, and back.

A long elimination then takes room in proportion to the columns, not to their square.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.frames import Schema
from tamiz.engine.archive import TRACE_FIELDS
from tamiz.engine.outcome import StandIns
from tamiz.engine.result import BestBySize, Choice, Result
from tamiz.persistence.format import (
    Columns,
    DamageError,
    Fields,
    Reader,
    as_name,
    as_number,
    as_plain,
    as_table,
    count,
    flag,
    list_of,
    number,
    one_of,
    optional,
    text,
    tuple_of,
)
from tamiz.utils.arrays import Floats, Ints

# The plain fields of a `Result`, with their readers. A file need not have the `_ADDED` ones.
_PLAIN: dict[str, Reader[Any]] = {
    "criterion": text,
    "search": text,
    "task": text,
    "optimistic": flag,
    "stop_reason": one_of("completed", "time_limit", "max_evaluations", "interrupted"),
    "proven_optimal": flag,
    "upper_bound": optional(number),
    "n_evaluations": count,
    "log10_subsets": number,
    "cost": optional(number),
    "seconds": number,
    "notes": list_of(text),
}
_ADDED: dict[str, Reader[Any]] = {
    "alerts": list_of(text),
    **dict.fromkeys(("guarantee", "model", "scoring"), optional(text)),
    **dict.fromkeys(("all_features_score", "chance_score"), optional(number)),
}


def as_sizes(best_by_size: BestBySize) -> dict[str, Any]:
    rows, before = [], np.empty(0, np.int64)
    for size, score in best_by_size.scores.items():
        now = best_by_size.unsorted(size)
        if np.array_equal(now[: len(before)], before):
            added, removed = now[len(before) :], before[:0]
        else:
            added, removed = now[~np.isin(now, before)], before[~np.isin(before, now)]
        rows.append((sorted(added.tolist()), sorted(removed.tolist()), score))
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
    aside = [(at, reason, result.copy_of.get(at)) for at, reason in result.set_aside.items()]
    beside = [(name, *scores) for name, scores in result.scores_beside.items()]
    stand_ins = [(at, *found) for at, found in result.stand_ins.items()]
    fields = [*_PLAIN, *_ADDED, "entry_order", "shortlisted"]
    return {
        **{name: as_plain(getattr(result, name)) for name in fields},
        "set_aside": as_table(aside, "column", "reason", "copy_of"),
        "best_by_size": as_sizes(result.best_by_size),
        "cv_scores": as_table(result.cv_scores.items(), "size", "scores"),
        "trace": _as_trace(result.trace, columns),
        "scores_beside": as_table(beside, "name", "kept", "all"),
        "verdicts": as_table(result.verdicts.items(), "column", "verdict"),
        "paths": as_table(result.paths.items(), "column", "path"),
        "stand_ins": as_table(stand_ins, "column", "columns", "r2"),
        "inflation_factors": as_table(result.inflation_factors.items(), "column", "factor"),
    }


def read_result(fields: Fields, best: Choice, columns: Columns) -> Result:
    position, positions = columns.read_position, tuple_of(columns.read_position)
    aside = fields.rows("set_aside", column=position, reason=text, copy_of=optional(position))
    beside = fields.any_rows("scores_beside", name=text, kept=number, all=number)
    stand_ins = fields.any_rows("stand_ins", column=position, columns=positions, r2=number)
    return Result(
        best=best,
        best_by_size=read_sizes(fields, "best_by_size", columns),
        _make_trace=partial(pd.DataFrame, _read_steps(fields, columns), columns=TRACE_FIELDS),
        entry_order=fields.get("entry_order", positions),
        shortlisted=fields.get("shortlisted", optional(positions)),
        cv_scores=dict(fields.rows("cv_scores", size=count, scores=tuple_of(number))),
        set_aside={column: reason for column, reason, _ in aside},
        copy_of={column: original for column, _, original in aside if original is not None},
        verdicts=dict(fields.any_rows("verdicts", column=position, verdict=text)),
        paths=dict(fields.any_rows("paths", column=position, path=tuple_of(number))),
        scores_beside={name: (kept, whole) for name, kept, whole in beside},
        stand_ins={column: StandIns(*found) for column, *found in stand_ins},
        inflation_factors=dict(
            fields.any_rows("inflation_factors", column=position, factor=number)
        ),
        **{name: fields.get(name, read) for name, read in _PLAIN.items()},
        **fields.those_given(_ADDED),
    )


def _as_trace(trace: pd.DataFrame, columns: Columns) -> dict[str, Any]:
    table = {attribute: trace[attribute].tolist() for attribute in TRACE_FIELDS}
    for change in ("added", "removed"):
        table[change] = [[columns.position_of[name] for name in names] for names in table[change]]
    return {**table, "score": as_plain(table["score"])}


def _read_steps(fields: Fields, columns: Columns) -> list[Any]:
    def names(value: Any) -> tuple[Any, ...]:
        return tuple(columns.names[list_of(columns.read_position)(value)])

    readers = (count, text, names, names, count, number, count)
    return fields.rows("trace", **dict(zip(TRACE_FIELDS, readers, strict=True)))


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
        "feature_scores": as_plain(feature_scores),
        "p_values": as_plain(p_values),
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

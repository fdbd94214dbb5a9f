"""A fitted selector as the body of a saved file, and back."""

from typing import Any

import numpy as np

from tamiz.engine.result import Choice
from tamiz.selection.outcome import PValues
from tamiz.storage.format.columns import Columns
from tamiz.storage.format.fields import (
    DamageError,
    Fields,
    as_number,
    list_of,
    number,
    optional,
    text,
)
from tamiz.storage.format.names import as_name
from tamiz.storage.format.result import as_result, read_result
from tamiz.storage.format.settings import as_settings
from tamiz.support.arrays import Floats


def as_selection(selector: Any) -> dict[str, Any]:
    columns = Columns(selector._names, selector._has_names, selector._nominal, selector._identifier)
    # Saving is quick, so it does not start a permutation test that nobody has asked for.
    has_p_values = hasattr(selector, "_p_values") and selector._p_values.is_ready
    return {
        "selected": [as_name(name) for name in selector.result_.best.names],
        "target": selector._target,
        "score": as_number(selector.score_),
        "settings": as_settings(selector),
        "columns": columns.as_json(),
        "feature_scores": _as_numbers(getattr(selector, "feature_scores_", None)),
        "p_values": _as_numbers(selector.p_values_ if has_p_values else None),
        "result": as_result(selector.result_, columns),
    }


def restore_selection(selector: Any, document: Fields) -> None:
    """Give a new selector what `fit` gave the saved one."""
    columns = Columns.read(document.part("columns"))
    chosen = sorted(document.get("selected", list_of(columns.read_named)))
    if len(set(chosen)) < len(chosen):
        raise DamageError("a column is selected twice")
    best = Choice(tuple(chosen), tuple(columns.names[chosen]), document.get("score", number))
    selector._remember_columns(columns.names, columns.has_names)
    selector._nominal, selector._identifier = columns.nominal, columns.identifier
    selector._target = document.get("target", optional(text))
    selector.result_ = read_result(document.part("result"), best, columns)
    selector.score_ = best.score
    per_column = optional(list_of(number, len(columns.names)))
    if (scores := document.get("feature_scores", per_column)) is not None:
        selector.feature_scores_ = np.array(scores)
    if (p_values := document.get("p_values", per_column)) is not None:
        selector._p_values = PValues(np.array(p_values))


def _as_numbers(values: Floats | None) -> list[float | str] | None:
    return None if values is None else list(map(as_number, values.tolist()))

"""Find a survival time and its event, of which the target is only one, or both side by side."""

import re
from collections.abc import Iterator

import numpy as np

from tamiz.data.table import Table
from tamiz.data.target import area_under_roc
from tamiz.utils.arrays import Floats

_EVENT = (
    "status|stat|event|death|dead|died|deceased|vital|alive|censor(?:ed|ing)?|cens|delta|"
    "fail(?:ed|ure)?|relapse|recur(?:rence)?|progression|churn(?:ed)?|attrition|arrest"
)
_TIME = "time|days|weeks|months|years|yrs|duration|tenure|follow|survival|surv"
# Alone, these may be parts of a date.
_UNIT = "day|week|month|year|t"
_ENDPOINT = "os|pfs|dfs|rfs|dss|dmfs|fu|up|overall|to|until|of|in|is|last|obs|len|length"
_MOST_EVENT_VALUES = 3
# How often a row on one side of the event has the shorter time, if the names leave a doubt.
_PLAINLY_SHORTER = 0.7
_FEWEST_ROWS = 20


def _named_by(words: str) -> re.Pattern[str]:
    """Names that hold one of the words, and little but other words of survival analysis."""
    any_word = f"(?:{_EVENT}|{_TIME}|{_UNIT}|{_ENDPOINT})"
    return re.compile(f"[a-z]?{any_word}{{0,3}}(?:{words}){any_word}{{0,3}}")


_EVENT_NAME, _TIME_NAME, _UNIT_NAME = _named_by(_EVENT), _named_by(_TIME), re.compile(_UNIT)


def survival_pair(table: Table) -> tuple[object, object] | None:
    """The names of the time and of the event. No test tells a follow-up time from a good
    predictor, so the names must suggest it."""
    if table.n_rows < _FEWEST_ROWS or table.target.is_censored:
        return None
    parts = [(part.name, part.values) for part, rows in table.target.parts() if rows is None]
    if len(parts) > 2:
        return None
    for name, values in parts:
        for other, cells in [*parts[::-1][: len(parts) - 1], *_suspects(table, name)]:
            if _are_pair(name, values, other, cells):
                return name, other
            if _are_pair(other, cells, name, values):
                return other, name
    return None


def _letters(name: object) -> str:
    return re.sub(r"[^a-z]", "", str(name).lower())


def _suspects(table: Table, target: str | None) -> Iterator[tuple[object, Floats]]:
    if target is None or not table.has_names:
        return
    stem = _letters(target)
    hint = re.compile(f"{_EVENT}|{_TIME}|^(?:{_UNIT})$|{stem}" if len(stem) > 1 else _TIME)
    for column in np.flatnonzero(table.is_candidate).tolist():
        name = str(table.names[column]).lower()
        if hint.search(name) or (len(name) > 1 and name in stem):
            yield table.names[column], table.block([column])[0]


def _are_pair(time_name: object, times: Floats, event_name: object, events: Floats) -> bool:
    time, event = _letters(time_name), _letters(event_name)
    is_time, is_event = _TIME_NAME.fullmatch(time), _EVENT_NAME.fullmatch(event)
    shares_stem = len(event) > 1 and (time.startswith(event) or time.endswith(event))
    if not (shares_stem or (is_event and (is_time or _UNIT_NAME.fullmatch(time)))):
        return False
    is_known = ~(np.isnan(times) | np.isnan(events))
    times, events = times[is_known], events[is_known]
    codes = np.unique(events)
    if not 1 < len(codes) <= _MOST_EVENT_VALUES < len(np.unique(times)) or times.min() < 0:
        return False
    if is_time and is_event:
        return True
    shorter = 1 - area_under_roc(times, events == codes[-1], np.ones(len(times)))
    return shorter >= _PLAINLY_SHORTER

"""Find a survival time and its event, of which the target is only one, or both side by side."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from tamiz.data.probe import at_the_ends
from tamiz.data.table import Table
from tamiz.data.targets.plain import area_under_roc
from tamiz.data.targets.survival import is_outcome_word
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
_FEWEST_ROWS, _MOST_NAMES = 20, 1000


def _named_by(words: str) -> re.Pattern[str]:
    """Names that hold one of the words, and little but other words of survival analysis."""
    any_word = f"(?:{_EVENT}|{_TIME}|{_UNIT}|{_ENDPOINT})"
    return re.compile(f"[a-z]?{any_word}{{0,3}}(?:{words}){any_word}{{0,3}}")


_EVENT_NAME, _TIME_NAME, _UNIT_NAME = _named_by(_EVENT), _named_by(_TIME), re.compile(_UNIT)


class _Column(NamedTuple):
    name: object
    values: Floats
    labels: Sequence[object]


def survival_pair(table: Table) -> tuple[object, object] | None:
    """The names of the time and of the event; of several pairs, that with the earliest events.

    No test tells a follow-up time from a good predictor, so the names must suggest it.
    """
    if table.n_rows < _FEWEST_ROWS or table.target.is_censored or len(table.target.cells) > 2:
        return None
    targets = [
        _Column(part.name, part.values, part.classes.tolist())
        for part, rows in table.target.parts()
        if rows is None and part.name is not None
    ]
    pairs = [(one, other) for one in targets for other in _suspects(table, one.name)]
    found = {
        (time.name, event.name): share
        for pair in [*pairs, *combinations(targets, 2)]
        for time, event in permutations(pair)
        if (share := _share_shorter(time, event)) is not None
    }
    return max(found, key=found.__getitem__, default=None)


def is_follow_up(table: Table, column: int) -> bool:
    """Whether a column holds the survival times, which are lengths and no points in time."""
    if table.target.is_censored:
        return np.array_equal(table.block([column])[0], table.target.values)
    return (pair := survival_pair(table)) is not None and pair[0] == table.names[column]


def _letters(name: object) -> str:
    return re.sub(r"[^a-z]", "", str(name).lower())


def _suspects(table: Table, target: object) -> Iterator[_Column]:
    stem = _letters(target)
    if len(stem) < 2 or not table.has_names:
        return
    hint = re.compile(f"{_EVENT}|{_TIME}|^(?:{_UNIT})$|{stem}")
    for column in at_the_ends(np.flatnonzero(table.is_candidate), _MOST_NAMES).tolist():
        name = str(table.names[column]).lower()
        if hint.search(name) or (len(name) > 1 and name in stem):
            yield _Column(table.names[column], table.block([column])[0], table.levels[column] or ())


def _share_shorter(time: _Column, event: _Column) -> float | None:
    """How often a row with the event has the shorter time. None if these are no such pair."""
    first, second = _letters(time.name), _letters(event.name)
    is_time, is_event = _TIME_NAME.fullmatch(first), _EVENT_NAME.fullmatch(second)
    shares_stem = len(second) > 1 and (first.startswith(second) or first.endswith(second))
    if not (shares_stem or (is_event and (is_time or _UNIT_NAME.fullmatch(first)))):
        return None
    words = [label for label in event.labels if isinstance(label, str)]
    if words and not any(map(is_outcome_word, words)):
        return None
    is_known = ~(np.isnan(time.values) | np.isnan(event.values))
    times, events = time.values[is_known], event.values[is_known]
    codes = np.unique(events)
    if not 1 < len(codes) <= _MOST_EVENT_VALUES < len(np.unique(times)) or times.min() < 0:
        return None
    share = 1 - area_under_roc(times, events == codes[-1], np.ones(len(times)))
    return share if (is_time and is_event) or share >= _PLAINLY_SHORTER else None

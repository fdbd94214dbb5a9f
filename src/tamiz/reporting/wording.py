"""Scores, counts and names as a reader would write them."""

import math
from collections.abc import Sequence

_SHARES = ("accuracy", "balanced_accuracy")
_NAMES = {"r2": "R²", "roc_auc": "ROC AUC", "f1": "F1"}
NO_VALUE = "\N{EN DASH}"


def is_share(scoring: str) -> bool:
    return scoring in _SHARES


def score_name(scoring: str) -> str:
    return _NAMES.get(scoring, scoring.replace("neg_", "negative ").replace("_", " "))


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """A few significant digits, and no exponent for the sizes that people write out."""
    if math.isnan(value):
        return NO_VALUE
    if 10**digits - 0.5 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value + 0.0:{sign}.{digits}g}"


def say_score(value: float, scoring: str) -> str:
    if math.isnan(value):
        return NO_VALUE
    if is_share(scoring):
        return f"{value:.1%}"
    return f"{value:z.3f}" if 0.01 <= abs(value) < 10 else number(value)


def say_change(value: float, scoring: str) -> str:
    """A difference of scores; of shares, in percentage points."""
    if is_share(scoring) and not math.isnan(value):
        return f"{100 * value:+z.1f}"
    return f"{value:+.3f}" if 0.001 <= abs(value) < 10 else number(value, sign="+")


def change_unit(scoring: str) -> str:
    return " points" if is_share(scoring) else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(names: Sequence[object]) -> str:
    return " and ".join(f"“{name}”" for name in names)

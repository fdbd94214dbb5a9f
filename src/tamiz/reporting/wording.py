"""Scores, counts and names as a reader would write them."""

import math
from collections.abc import Sequence

from tamiz.stats.intervals import CONFIDENCE
from tamiz.utils.display import SCORE_NAMES
from tamiz.utils.errors import PARAMETER

_SHARES = ("accuracy", "balanced_accuracy")
INTERVAL = f"{CONFIDENCE:.0%} interval"
NO_VALUE = "\N{EN DASH}"


def is_share(scoring: str) -> bool:
    return scoring in _SHARES


def written(value: float, style: str) -> str:
    return NO_VALUE if math.isnan(value) else format(value, style).replace("-", "\N{MINUS SIGN}")


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """A few significant digits, and no exponent for the sizes that people write out."""
    is_whole = 10**digits - 0.5 <= abs(value) < 1e12
    return written(value, f"{sign},.0f" if is_whole else f"{sign}z.{digits}g")


def say_score(value: float, scoring: str) -> str:
    if is_share(scoring):
        return written(value, ".1%")
    return _decimal(value, scoring)


def say_change(value: float, scoring: str) -> str:
    """A difference of scores; of shares, in percentage points."""
    if is_share(scoring):
        return written(100 * value, "+z.1f")
    return _decimal(value, scoring, "+")


def _decimal(value: float, scoring: str, sign: str = "") -> str:
    """Three decimals, but for a score whose scale may be the target's."""
    least = 0 if scoring in SCORE_NAMES else 0.001
    return written(value, f"{sign}z.3f") if least <= abs(value) < 10 else number(value, sign=sign)


def without_backticks(message: str) -> str:
    """A message with its parameters as plain words. Quoted names are left as they are."""
    return PARAMETER.sub(lambda found: found[0].strip("`"), message)


def quoted(names: Sequence[object]) -> str:
    return " and ".join(f"“{name}”" for name in names)

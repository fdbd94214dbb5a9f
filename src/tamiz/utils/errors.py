"""The errors and warnings that users see, and the checks of arguments that raise them.

A message names a parameter in backticks, as Python spells it: `cv`, or `task='regression'`. The
command line rewrites those as its flags (`tamiz.cli.flags`), so no other code knows a flag.
"""

import difflib
import math
import re
import warnings
from collections.abc import Hashable, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import cast

# Users' own text is quoted, and is skipped by the first alternative.
PARAMETER = re.compile(
    r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`(?P<name>[\w.]+)(?:=(?P<value>[^`]+))?`"""
)


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the way out, on one line."""

    @property
    def parameters(self) -> list[str]:
        """The parameters that the message names."""
        return [found["name"] for found in PARAMETER.finditer(str(self)) if found["name"]]


class ClusterError(RuntimeError):
    """The cluster failed, not the work that it was given. The message is on one line."""


class TamizWarning(UserWarning):
    """The work went on, but the user should look at something."""


def warn(message: str) -> None:
    warnings.warn(message, TamizWarning, stacklevel=3)


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items for a message: ``'a', 'b' and 7 more``."""
    rest = iter(items)
    shown = ", ".join(repr(str(item)) for item in islice(rest, most))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest of those."""
    by_lower = {str(option).lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=3)
    if nearest:
        hint = f"Did you mean {listing(by_lower[option] for option in nearest)}?"
    else:
        hint = f"Choose from {listing(by_lower.values(), most=20)}."
    return InputError(f"Unknown {what} {name!r}. {hint}")


def infinity_in(names: Iterable[object]) -> InputError:
    """The error for the columns that hold an infinite value."""
    return InputError(
        f"Infinity in column {listing(names)}. Replace it with a number or a missing value."
    )


def _named(name: str) -> str:
    return f"`{name}`" if name.isidentifier() else name


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    if not isinstance(value, Hashable) or value not in options:
        raise InputError(
            f"{_named(name)} must be one of {', '.join(map(repr, options))}, not {value!r}."
        )


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{_named(name)} must be a whole number of at least {least}, not {value!r}."
        )


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None:
        count = -int(n_jobs) if isinstance(n_jobs, Integral) and int(n_jobs) < 0 else n_jobs
        check_count("`n_jobs`, or minus it,", count)


def check_number(
    name: str, value: object, low: float = 0, high: float = math.inf, *, finite: bool = False
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = float(cast(Real, value)) if is_number else math.nan
    if not low <= number <= high or (finite and math.isinf(number)):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(
            f"{_named(name)} must be a {'finite ' * finite}number {span}, not {value!r}."
        )

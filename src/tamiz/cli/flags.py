"""Rewrite the parameters that a message names as the flags that stand for them."""

import ast
import re
import shlex
from functools import cache

import typer

from tamiz.utils.errors import PARAMETER

# Any other parameter has a flag of its own name, or is set by --criterion-param or --search-param.
_FLAGS = {
    "n_features": "-k",
    "n_components": "-k",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "sample_weight": "--weights",
    "weight_column": "--weights",
    "feature_groups": "--feature-group",
    "y": "--target",
    "drop": "--ignore",
    "header=False": "--no-header",
    "criteria.Embedded": "--criterion embedded",
    "error_score=numpy.nan": "--criterion-param error_score=nan",
    "missing='separate'": "--criterion-param missing=separate",
}


def flag_of(name: str) -> str:
    """The flag that has a parameter's own name."""
    return "--" + name.replace("_", "-")


def with_flags(message: str) -> str:
    """Turn "Lower `cv`, or set `task='regression'`" into "Lower --cv, or set --task regression"."""
    return PARAMETER.sub(_flag, message)


def _flag(found: re.Match[str]) -> str:
    name, value, whole = found["name"], found["value"], found[0].strip("`")
    if name is None:
        return found[0]
    if whole in _FLAGS:
        return _FLAGS[whole]
    flag = _FLAGS.get(name, flag_of(name))
    if flag not in _known_flags():
        return whole
    if value is None or value == "True":
        return flag
    try:
        parsed = ast.literal_eval(value)
    except (ValueError, SyntaxError):  # a placeholder, such as N
        return f"{flag} {value}"
    values = parsed if isinstance(parsed, list) else [parsed]
    return " ".join(f"{flag} {shlex.quote(str(item))}" for item in values)


@cache
def _known_flags() -> set[str]:
    from tamiz.cli.app import app

    commands = getattr(typer.main.get_command(app), "commands", {}).values()
    return {flag for command in commands for option in command.params for flag in option.opts}

"""An estimator's parameters as JSON.

The only objects that are rebuilt are tamiz's own criteria and searches, which merely hold their
parameters. Nothing is imported or called by a name from the file.
"""

import datetime
import inspect
import math
import os
import re
import reprlib
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from tamiz import criteria, searches
from tamiz.persistence.format import (
    Fields,
    as_name,
    as_number,
    exactly,
    list_of,
    number,
    read_name,
    text,
    tuple_of,
)
from tamiz.utils.errors import InputError, warn

_FAMILIES = {"criterion": criteria, "search": searches}
_LONGEST_DESCRIPTION = 1000


@dataclass(frozen=True, repr=False)
class Description:
    """Stands for a setting that was code: a function, a model, a splitter."""

    text: str

    def __repr__(self) -> str:
        return f"<not saved: {self.text}>"


def check_complete(estimator: Any) -> None:
    """Refuse to fit a loaded estimator that has a description in place of a setting."""
    for name, value in estimator.get_params().items():
        if isinstance(value, Description):
            raise InputError(
                f"This {type(estimator).__name__} was loaded from a file, which holds only a "
                f"description of {name}: {value.text:.80}. To fit again, first give the object "
                f"itself with set_params({name}=...)."
            )


def as_settings(estimator: Any) -> dict[str, Any]:
    settings = estimator.get_params(deep=False)
    if isinstance(settings.get("costs"), pd.Series):
        settings["costs"] = settings["costs"].to_dict()
    for name in ("keep", "nominal"):
        if isinstance(settings.get(name), pd.Series):
            settings[name] = _in_column_order(settings[name], estimator)
    # A list of folds is as long as the table, and means nothing without it.
    if np.iterable(settings.get("cv")):
        settings["cv"] = _describe(settings["cv"])
    return {name: _as_setting(value) for name, value in settings.items()}


def read_settings(fields: Fields, kind: type) -> dict[str, Any]:
    """The arguments for the class `kind`."""
    known = inspect.signature(kind).parameters
    for name in fields.content:
        if name not in known:
            warn(f"The saved setting {name!r} is unknown to this tamiz, so a new fit ignores it.")
    return {name: fields.get(name, _read_setting) for name in fields.content if name in known}


def _in_column_order(columns: pd.Series, estimator: Any) -> pd.Series:
    """A mask that is labelled by name is saved as a list, in which only the order counts."""
    names = getattr(estimator, "feature_names_in_", ())
    is_labelled_mask = columns.dtype.kind == "b" and set(columns.index) == set(names)
    return columns[list(names)] if is_labelled_mask else columns


def _as_setting(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": as_number(value)}
    if value is None or isinstance(value, str | int | float | datetime.date):
        return as_name(value)
    if isinstance(value, PurePath):
        return {"path": os.fspath(value)}
    if isinstance(value, tuple):
        return {"tuple": [_as_setting(item) for item in value]}
    if isinstance(value, Mapping):
        return {"mapping": [[as_name(key), _as_setting(item)] for key, item in value.items()]}
    if isinstance(value, list | range | Set | np.ndarray | pd.Index | pd.Series):
        return [_as_setting(item) for item in value]
    name = type(value).__name__
    for family, module in _FAMILIES.items():
        if name in module.__all__ and getattr(module, name) is type(value):
            return {family: name, "parameters": as_settings(value)}
    return {"description": _describe(value).text}


def _describe(value: Any) -> Description:
    if isinstance(value, Description):
        return value
    shown = reprlib.repr(value) if isinstance(value, list | tuple) else repr(value)
    words = re.sub(r" at 0x[0-9A-Fa-f]+", "", shown).split()
    return Description(" ".join(words)[:_LONGEST_DESCRIPTION])


def _read_setting(value: Any) -> Any:
    match value:
        case list():
            return [_read_setting(item) for item in value]
        case {"tuple": items}:
            return tuple_of(_read_setting)(items)
        case {"mapping": entries}:
            pairs = list_of(list_of(lambda item: item, 2))(entries)
            return {read_name(key): _read_setting(item) for key, item in pairs}
        case {"number": spelled}:
            return number(spelled)
        case {"path": path}:
            return Path(text(path))
        case {"description": description}:
            return Description(text(description))
        case {"criterion": name, "parameters": parameters}:
            return _rebuilt("criterion", text(name), exactly(dict, parameters))
        case {"search": name, "parameters": parameters}:
            return _rebuilt("search", text(name), exactly(dict, parameters))
    return read_name(value)


def _rebuilt(family: str, name: str, parameters: dict[str, Any]) -> Any:
    module = _FAMILIES[family]
    arguments = {key: _read_setting(item) for key, item in parameters.items()}
    if name in module.__all__:
        with suppress(TypeError):
            return getattr(module, name)(**arguments)
    # A later release's method: the selection still applies, though it cannot be fitted again.
    shown = ", ".join(f"{key}={item!r}" for key, item in arguments.items())
    return Description(f"{name}({shown})")

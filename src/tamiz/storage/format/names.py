"""Column names as JSON. They keep their types, because ``1`` and ``"1"`` are different columns."""

import datetime
import math
from typing import Any

import numpy as np
import pandas as pd

from tamiz.storage.format.fields import list_of, require, text
from tamiz.support.errors import InputError


def as_name(name: Any) -> Any:
    if isinstance(name, np.number | np.bool_ | np.str_):
        name = name.item()
    if name is None or isinstance(name, str | int):
        return name
    if isinstance(name, float) and math.isfinite(name):
        return name
    if isinstance(name, tuple):
        return {"tuple": [as_name(part) for part in name]}
    if isinstance(name, datetime.date) and name is not pd.NaT:
        return {"timestamp" if isinstance(name, datetime.datetime) else "date": name.isoformat()}
    raise InputError(
        f"The column name {name!r} cannot be saved: a name must be text, a number, a date or a "
        "tuple of those. Fit on X.rename(columns=str)."
    )


def read_name(value: Any) -> Any:
    match value:
        case {"tuple": parts}:
            return tuple(list_of(read_name)(parts))
        case {"timestamp": moment}:
            return pd.Timestamp(text(moment))
        case {"date": day}:
            return datetime.date.fromisoformat(text(day))
    require(not isinstance(value, dict | list), value, "a name")
    return value

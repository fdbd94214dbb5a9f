"""Check what the plots and the report are given."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from tamiz.data.table import Table
from tamiz.engine.result import Result
from tamiz.selection.selector import FeatureSelector
from tamiz.support.arrays import Ints
from tamiz.support.errors import InputError, listing

Kind = TypeVar("Kind")


def expect(name: str, value: object, kind: type[Kind], source: str) -> Kind:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {source}, not {type(value).__name__}.")
    return value


def fitted(name: str, value: object, kind: type[Kind]) -> Kind:
    method = expect(name, value, kind, f"a fitted {kind.__name__}")
    if not is_fitted(method):
        raise InputError(f"The {kind.__name__} is not fitted. Call its fit first.")
    return method


def is_fitted(method: Any) -> bool:
    return bool(method.__sklearn_is_fitted__())


def result_of(selector: object) -> Result:
    return fitted("selector", selector, FeatureSelector).result_


def locate(names: Iterable[object], table: Table) -> Ints:
    """Where the columns of a fit stand in a table, which may have them in another order."""
    positions = {name: position for position, name in enumerate(table.names)}
    wanted = list(names)
    if missing := [name for name in wanted if name not in positions]:
        raise InputError(f"X has no column {listing(missing)}. Pass the table that fit got.")
    return np.array([positions[name] for name in wanted], np.int64)

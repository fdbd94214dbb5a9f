"""Check what the plots and the report are given."""

from typing import Any, TypeVar

from tamiz.engine.result import Result
from tamiz.selection.selector import FeatureSelector
from tamiz.support.errors import InputError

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

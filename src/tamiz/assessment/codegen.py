"""A method as a line of Python."""

import inspect
import math
import os
import sys
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from tamiz.data.table import Table
from tamiz.selection.fingerprint import describe


def python_line(method: Any, table: Table) -> str:
    """One line, imports included, that fits the method on `X` and `y`."""
    imports: dict[str, None] = {}
    made = _source(method, imports)
    takes = inspect.signature(method.fit).parameters
    more = [f", {name}={name}" for name in table.rows.arguments if name in takes]
    return "; ".join([*imports, f"selector = {made}.fit(X, y{''.join(more)})"])


def changed_parameters(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their defaults, in the order of the signature."""
    defaults, given = inspect.signature(type(estimator)).parameters, estimator.get_params(False)
    return {
        name: given[name]
        for name, parameter in defaults.items()
        if name in given and describe(given[name]) != describe(parameter.default)
    }


def _source(value: Any, imports: dict[str, None]) -> str:
    if isinstance(value, type) or inspect.isroutine(value):
        return _imported(value, imports)
    if type(value) is Pipeline and changed_parameters(value).keys() == {"steps"}:
        steps = [step for _, step in value.steps]
        if make_pipeline(*steps).named_steps.keys() == value.named_steps.keys():
            listed = ", ".join(_source(step, imports) for step in steps)
            return f"{_imported(make_pipeline, imports)}({listed})"
    if hasattr(value, "get_params"):
        name = _imported(type(value), imports)
        settings = (
            f"{key}={_source(setting, imports)}"
            for key, setting in changed_parameters(value).items()
        )
        return f"{name}({', '.join(settings)})"
    if hasattr(value, "get_n_splits"):
        _imported(type(value), imports)
    if isinstance(value, pd.Series):  # its index counts in costs and masks, but not in names
        parts = [value.tolist(), *([] if isinstance(value.index, pd.RangeIndex) else [value.index])]
        listed = ", ".join(_source(part, imports) for part in parts)
        return f"{_imported(pd.Series, imports)}({listed})"
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, dict):
        pairs = (
            f"{_source(key, imports)}: {_source(item, imports)}" for key, item in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        items = ", ".join(_source(item, imports) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value) if isinstance(value, str) else " ".join(repr(value).split())


def _imported(thing: Any, imports: dict[str, None]) -> str:
    """The thing's name. It is imported from the outermost module that offers it, if one does."""
    name, parts = str(thing.__name__), str(thing.__module__).split(".")
    parents = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    for module in ("tamiz.criteria", *parents):
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
            imports[f"from {module} import {name}"] = None
            break
    return name

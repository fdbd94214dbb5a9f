"""Check the methods and the table that a user gave, and read the table once for all of them."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone

from tamiz.criteria.base import BaseCriterion
from tamiz.data.table import Table
from tamiz.data.targets.whole_numbers import could_be_quantity, is_quantity
from tamiz.data.validation import make_table
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.extraction.registry import METHODS
from tamiz.models.registry import MODEL_NAMES, model_classes
from tamiz.models.tags import task_of
from tamiz.persistence.settings import check_complete
from tamiz.selection.registry import as_criterion, task_hints
from tamiz.selection.selector import TABLE_SETTINGS, FeatureSelector
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError, listing

TamizMethod = FeatureSelector | FeatureExtractor


def check_method(method: Any, name: str) -> None:
    if isinstance(method, type) or not all(hasattr(method, verb) for verb in ("fit", "transform")):
        raise InputError(
            f"{name} must be a FeatureSelector(...), a FeatureExtractor(...) or a scikit-learn "
            f"transformer, not {method!r}."
        )
    if isinstance(method, TamizMethod):
        check_complete(method)


def criterion_of(selector: FeatureSelector) -> BaseCriterion:
    """The criterion or the method that a selector runs, also where it names none."""
    return as_criterion(selector.criterion, selector.search)


def uses_learners(method: Any) -> bool:
    """Whether a method, or its name, is judged by the learners and the score that it uses."""
    with suppress(InputError):  # its fit will report that
        if isinstance(method, FeatureSelector):
            return criterion_of(method).tags.uses_learners
        return isinstance(method, str) and as_criterion(method).tags.uses_learners
    return False


def table_for(
    methods: Collection[Any],
    X: Any,
    y: Any,
    rows: Mapping[str, Any],
    model: Any = None,
    **reading: Any,
) -> Table:
    """One table for all methods, whose settings for reading it must agree where they give them.

    A method may be a name. `rows` has the `groups`, `sample_weight` and `time`, and `model` is the
    judge. Whole numbers stay classes if the judge or a method needs classes.
    """
    for name in TABLE_SETTINGS:
        given = [reading.pop(name, None), *(getattr(method, name, None) for method in methods)]
        distinct = {
            repr(value): value for value in given if value is not None and value is not False
        }
        if len(distinct) > 1:
            raise InputError(f"All methods read one table, so they need the same `{name}`.")
        if distinct:
            reading[name] = distinct.popitem()[1]
    selectors = [method for method in methods if isinstance(method, FeatureSelector | str)]
    hints = task_hints(getattr(method, "criterion", method) for method in selectors)
    if _only_classifies(model) or any(map(_needs_classes, methods)):
        hints["takes_quantity"] = False
    return make_table(X, y, **rows, **reading, **hints)


def _only_classifies(model: Any) -> bool:
    if isinstance(model, str):
        return model in MODEL_NAMES and model_classes(model)["regression"] is None
    return model is not None and not isinstance(model, type) and task_of(model) == "classification"


def _needs_classes(method: Any) -> bool:
    if isinstance(method, str):
        return method in METHODS and METHODS[method].supervised
    return isinstance(method, FeatureExtractor) and method.needs_classes


def task_to_repeat(table: Table) -> dict[str, str]:
    """The `task` to pass on, if whole numbers are classes here but a quantity by default."""
    is_forced = could_be_quantity(table.target) and is_quantity(table)
    return {"task": table.target.task} if is_forced else {}


def with_reading(method: Any, reading: Mapping[str, Any]) -> Any:
    """The method with the `reading` settings that are not defaults, as a copy if there are any."""
    given = {
        key: value for key, value in reading.items() if value is not None and value is not False
    }
    if not (given and isinstance(method, TamizMethod)):
        return method
    return clone(method).set_params(
        **{key: given[key] for key in given.keys() & method.get_params()}
    )


def check_width(table: Table, n_columns: int, owner: str) -> None:
    if n_columns != table.n_columns:
        raise InputError(
            f"The {owner} is of a table of {n_columns:,} columns, and X has "
            f"{table.n_columns:,}. Pass the same table."
        )


def locate(names: Iterable[object], table: Table) -> Ints:
    """The positions of some names in the table."""
    positions = {name: position for position, name in enumerate(table.names)}
    wanted = list(names)
    if missing := listing(name for name in wanted if name not in positions):
        raise InputError(f"X has no column {missing}. Pass the table that fit got.")
    return np.array([positions[name] for name in wanted], np.int64)

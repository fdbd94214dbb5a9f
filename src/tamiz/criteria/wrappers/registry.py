"""Recognise the estimators that have a kernel."""

from typing import Any

from tamiz.criteria.wrappers import linear
from tamiz.criteria.wrappers.fast import FastModel, Unsupported
from tamiz.data.table import Table

MODELS: dict[str, type[FastModel]] = {**linear.MODELS}


def fast_model(estimator: Any, table: Table) -> FastModel:
    kind = type(estimator)
    if not kind.__module__.startswith("sklearn.") or kind.__name__ not in MODELS:
        raise Unsupported(f"{kind.__name__} has no kernel")
    return MODELS[kind.__name__](estimator, table)

"""A fitted linear extractor as the body of a saved file, and back."""

from typing import Any

import numpy as np

from tamiz.criteria.models.encoding import AS_IS, Encoding
from tamiz.criteria.models.preparer import Preparer
from tamiz.extraction.inputs import Inputs
from tamiz.extraction.methods import METHODS
from tamiz.extraction.sample import Projection
from tamiz.storage.format.columns import Columns
from tamiz.storage.format.fields import (
    DamageError,
    Fields,
    as_number,
    as_table,
    finite,
    list_of,
    number,
    one_of,
    optional,
    text,
)
from tamiz.storage.format.settings import as_settings


def as_extraction(extractor: Any) -> dict[str, Any]:
    columns = Columns(
        extractor._names, extractor._has_names, extractor._nominal, extractor._identifier
    )
    inputs: Inputs = extractor._inputs
    per_column = zip(inputs.columns.tolist(), inputs.preparer.levels, strict=True)
    categories = [(column, list(labels)) for column, labels in per_column if labels]
    return {
        "method": extractor._method,
        "target": extractor._target,
        "score": as_number(extractor.score_),
        "notes": list(extractor.notes_),
        "settings": as_settings(extractor),
        "columns": columns.as_json(),
        "categories": as_table(categories, "column", "labels"),
        "inputs": {
            "column": inputs.owners.tolist(),
            "label": inputs.labels,
            "fill": inputs.preparer.encoding_.fills.tolist(),
            "centre": inputs.centres.tolist(),
            "scale": inputs.scales.tolist(),
        },
        "components": extractor._projection.directions.T.tolist(),
    }


def restore_extraction(extractor: Any, document: Fields) -> None:
    """Give a new extractor what `fit` gave the saved one."""
    columns = Columns.read(document.part("columns"))
    inputs = _read_inputs(document, columns)
    components = document.get("components", list_of(list_of(finite, len(inputs.scales))))
    if not components:
        raise DamageError("it has no component")
    linear = [name for name, method in METHODS.items() if method.linear]
    extractor._remember_columns(columns.names, columns.has_names)
    extractor._nominal, extractor._identifier = columns.nominal, columns.identifier
    extractor._method = document.get("method", one_of(*linear))
    extractor._target = document.get("target", optional(text))
    extractor.score_ = document.get("score", number)
    extractor.notes_ = document.get("notes", list_of(text))
    extractor._inputs, extractor._projection = inputs, Projection(np.array(components).T)


def _read_inputs(document: Fields, columns: Columns) -> Inputs:
    position = columns.read_position
    categories = dict(document.rows("categories", column=position, labels=list_of(text)))
    rows = document.rows(
        "inputs", column=position, label=optional(text), fill=finite, centre=finite, scale=finite
    )
    if not rows:
        raise DamageError("it has no input")
    owners, _, fills, centres, scales = map(np.array, zip(*rows, strict=True))
    if (np.diff(owners) < 0).any() or (scales <= 0).any():
        raise DamageError("its inputs are out of order, or a scale is not positive")
    codes = [_code(label, categories.get(column)) for column, label, *_ in rows]
    used, owners = np.unique(owners, return_inverse=True)
    preparer = Preparer(
        tuple(columns.names[used]) if columns.has_names else None,
        tuple(categories.get(column) for column in used.tolist()),
    )
    preparer.encoding_ = Encoding(owners, np.array(codes), fills)
    return Inputs(used, preparer, centres, scales)


def _code(label: str | None, labels: list[str] | None) -> int:
    if label is None and labels is None:
        return AS_IS
    if label is None or labels is None or label not in labels:
        raise DamageError("an input's label does not match its column's categories")
    return labels.index(label)

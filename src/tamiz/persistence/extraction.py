"""A linear extraction as the body of a saved file, and back."""

from typing import Any

import numpy as np

from tamiz.data.preprocessing import AS_IS, Encoding
from tamiz.extraction.base import Extraction, Inputs, Projection
from tamiz.extraction.registry import METHODS
from tamiz.models.preprocessor import Preparer
from tamiz.persistence.format import (
    Columns,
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


def as_extraction(extraction: Extraction, settings: dict[str, Any]) -> dict[str, Any]:
    inputs = extraction.inputs
    per_column = zip(inputs.columns.tolist(), inputs.preparer.levels, strict=True)
    categories = [(column, list(labels)) for column, labels in per_column if labels]
    return {
        "method": extraction.method,
        "target": extraction.columns.target,
        "score": as_number(extraction.score),
        "notes": list(extraction.notes),
        "settings": settings,
        "columns": Columns.of(extraction.columns).as_json(),
        "categories": as_table(categories, "column", "labels"),
        "inputs": {
            "column": inputs.owners.tolist(),
            "label": inputs.labels,
            "fill": inputs.preparer.encoding_.fills.tolist(),
            "centre": inputs.centres.tolist(),
            "scale": inputs.scales.tolist(),
        },
        "components": extraction.projection.directions.T.tolist(),
    }


def read_extraction(document: Fields) -> Extraction:
    columns = Columns.read(document)
    inputs = _read_inputs(document, columns)
    components = document.get("components", list_of(list_of(finite, len(inputs.scales))))
    if not components:
        raise DamageError("it has no component")
    linear = [name for name, method in METHODS.items() if method.linear]
    return Extraction(
        method=document.get("method", one_of(*linear)),
        columns=columns,
        inputs=inputs,
        projection=Projection(np.array(components).T),
        score=document.get("score", number),
        notes=document.get("notes", list_of(text)),
    )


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

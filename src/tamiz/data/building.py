"""Check what a user gave to `fit`, and make the `Table` of it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.coding import code_columns
from tamiz.data.frames import as_source, column_names
from tamiz.data.table import Table, find_columns, survey
from tamiz.data.target import Task, make_target
from tamiz.support.arrays import Array, Floats
from tamiz.support.errors import InputError, listing


def make_table(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    leaning: Task | None = None,
) -> Table:
    """The arguments are those of `FeatureSelector` and its `fit`. Nothing given is changed."""
    source = as_source(X)
    n_rows, n_columns = source.shape
    for count, what in ((n_rows, "sample"), (n_columns, "feature")):
        if count == 0:
            raise InputError(
                f"X has 0 {what}(s) (shape={source.shape}) while a minimum of 1 is required."
            )
    if y is None:
        raise InputError("This method requires y to be passed, but the target y is None.")
    target = make_target(y, task, leaning)
    weights = None if sample_weight is None else _as_weights(sample_weight)
    labels = None if groups is None else _as_groups(groups)
    _check_rows(source, "y", y, target.values)
    _check_rows(source, "sample_weight", sample_weight, weights)
    _check_rows(source, "groups", groups, labels)

    names, has_names = _names(source)
    coded = code_columns(source, names, set(find_columns(nominal, names, has_names, "nominal")))
    low, high, has_gaps = survey(coded.matrix)
    if (infinite := np.isinf(low) | np.isinf(high)).any():
        raise InputError(
            f"Infinity in column {listing(names[infinite])}. Replace it with a number or a gap."
        )
    if (vast := high / 2 - low / 2 > np.finfo(float).max / 2).any():
        raise InputError(
            f"The values in column {listing(names[vast])} lie too far apart to subtract. If the "
            "extreme ones mark gaps, replace them with gaps."
        )
    table = Table(
        coded.matrix, np.arange(n_columns), names, has_names, coded.nominal, coded.levels,
        coded.identifier, low, high, has_gaps, source, target, weights, labels,
    )  # fmt: skip
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        table = replace(table.take_rows(rows), given_rows=rows)
    table.target.check_varies()
    return table


def _names(source: Any) -> tuple[Array, bool]:
    given = column_names(source)
    count = source.shape[1]
    if given is None:
        return np.array([f"x{position}" for position in range(count)], object), False
    if len(set(given)) < count:
        repeated = [name for name, times in Counter(given).items() if times > 1]
        raise InputError(f"X repeats the column name {listing(repeated)}. Rename one of each.")
    return np.fromiter(given, object, count), True


def _check_rows(source: Any, name: str, given: Any, values: Array | None) -> None:
    if values is None:
        return
    if len(values) != source.shape[0]:
        raise InputError(
            f"X and {name} have inconsistent numbers of samples: X has {source.shape[0]:,} rows "
            f"and {name} has {len(values):,}."
        )
    indexed = isinstance(source, pd.DataFrame) and isinstance(given, pd.Series | pd.DataFrame)
    if indexed and not source.index.equals(given.index):
        raise InputError(
            f"X and {name} have different indexes, so their rows may not match. Align them with "
            f"{name}.loc[X.index], or pass {name}.to_numpy() if they are in the same order."
        )


def _as_weights(sample_weight: Any) -> Floats:
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight needs one number per row: {error}.") from error
    if weights.ndim != 1:
        raise InputError(f"sample_weight needs one number per row; its shape is {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight holds frequencies: none can be negative, missing or inf.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one weight must be non-zero.")
    return weights


def _as_groups(groups: Any) -> Array:
    labels = np.asarray(groups)
    if labels.ndim != 1:
        raise InputError(f"groups needs one label per row; its shape is {labels.shape}.")
    # In a list of text, NumPy turns a NaN into the label "nan".
    given = np.array(groups, object) if labels.dtype.kind == "U" else labels
    if n_gaps := int(pd.isna(given).sum()):
        raise InputError(f"groups has {n_gaps:,} missing value(s). Give every row a group.")
    is_mixed = labels.dtype == object and pd.api.types.infer_dtype(labels).startswith("mixed")
    return pd.factorize(labels)[0] if is_mixed else labels  # splitters sort the labels

"""The kinds of table that users give: arrays, sparse matrices, pandas, polars and Arrow."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.support.arrays import Array
from tamiz.support.errors import InputError


def is_frame(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return False
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_source(X: Any) -> Any:
    """`X` as a frame, a sparse matrix or an array, with two dimensions."""
    if is_frame(X):
        return X
    if type(X).__name__ == "LazyFrame":
        raise InputError("X is a lazy frame. Call its collect() first.")
    if not sparse.issparse(X):
        array = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
        # In a list of rows, the numbers beside text must stay numbers.
        X = np.array(X, object) if isinstance(X, list) and array.dtype.kind == "U" else array
    if X.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {X.shape}. Reshape your data, with "
            "reshape(-1, 1) for a single column or reshape(1, -1) for a single row."
        )
    return X


def column_names(X: Any) -> list[Any] | None:
    """A frame's column names; None for an array."""
    if isinstance(X, pd.DataFrame):
        return list(X.columns.tolist())
    return list(nw.from_native(X, eager_only=True).columns) if is_frame(X) else None


def has_single_precision(source: Any) -> bool:
    if isinstance(source, pd.DataFrame):
        return any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in set(source.dtypes))
    if is_frame(source):
        return nw.Float32 in nw.from_native(source, eager_only=True).schema.dtypes()
    return bool(source.dtype.kind == "f" and source.dtype.itemsize < 8)


def to_pandas(X: Any) -> pd.DataFrame:
    """A frame or a dense array as a pandas frame."""
    if isinstance(X, pd.DataFrame):
        return X
    return nw.from_native(X, eager_only=True).to_pandas() if is_frame(X) else pd.DataFrame(X)


def take_columns(X: Any, positions: Array) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame[:, positions.tolist()].to_native()
    if sparse.issparse(X) and X.format not in ("csr", "csc"):
        return X.tocsr()[:, positions].asformat(X.format)
    return X[:, positions]


def take_rows(X: Any, rows: Array) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    if is_frame(X):
        return nw.from_native(X, eager_only=True)[rows].to_native()
    return X.tocsr()[rows] if sparse.issparse(X) else X[rows]

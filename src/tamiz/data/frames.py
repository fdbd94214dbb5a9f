"""The kinds of table that users give (arrays, sparse matrices, frames), and their columns."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.utils.arrays import Array, Bools, Ints
from tamiz.utils.errors import InputError, listing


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


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of the table that `fit` got: the fields of `Table` that have these names."""

    names: Array
    has_names: bool
    nominal: Bools
    identifier: Bools
    target: str | None = None


class ColumnsInMixin:
    """What an estimator remembers of the columns that `fit` got."""

    n_features_in_: int
    feature_names_in_: Array

    @property
    def schema(self) -> Schema:
        return self._schema

    def _remember_columns(self, schema: Schema) -> None:
        self.n_features_in_, self._schema = len(schema.names), schema
        vars(self).pop("feature_names_in_", None)
        if schema.has_names and all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = schema.names.copy()

    def _take(self, X: Any, positions: Ints) -> Any:
        """Some of the fitted columns from `X`, in its own kind of table and with its own types."""
        source = as_source(X)
        given = column_names(source)
        if given is None or not self.schema.has_names:
            if source.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {source.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input. Without names, all are needed."
                )
            return take_columns(source, positions)
        wanted = self.schema.names[positions]
        where: dict[Any, list[int]] = {}
        for position, name in enumerate(given):
            where.setdefault(name, []).append(position)
        if missing := listing(name for name in wanted if name not in where):
            raise InputError(f"X lacks the column {missing}, which was chosen when fitting.")
        if repeated := listing(name for name in wanted if len(where[name]) > 1):
            raise InputError(f"X repeats the column name {repeated}. Rename one of each.")
        return take_columns(source, np.array([where[name][0] for name in wanted], np.int64))

    def _names_in(self, input_features: Any) -> Array:
        """The names for `get_feature_names_out`, with the checks that scikit-learn expects."""
        if input_features is None:
            return self.schema.names
        given = np.asarray(input_features, dtype=object)
        if hasattr(self, "feature_names_in_") and not np.array_equal(given, self.schema.names):
            raise InputError("input_features is not equal to feature_names_in_")
        if len(given) != self.n_features_in_:
            raise InputError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(given)}"
            )
        return given

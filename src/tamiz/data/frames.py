"""The kinds of table that users give (arrays, sparse matrices, frames), and their columns."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from tamiz.data.long_integers import are_long
from tamiz.utils.arrays import Array, Bools, Ints
from tamiz.utils.errors import InputError, listing


class NamedSparse(sparse.csr_array):  # type: ignore[misc]
    """A sparse matrix with column names. What SciPy makes from one, such as a slice, has none."""

    columns: pd.Index | None = None
    attrs: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of(cls, matrix: Any, names: Sequence[Any] | pd.Index | None) -> "NamedSparse":
        named = cls(matrix)
        named.columns = None if names is None else pd.Index(names, dtype=object)
        return named

    def take_rows(self, rows: Array) -> "NamedSparse":
        return self.of(self[rows], self.columns)

    def take_columns(self, positions: Sequence[int] | Array) -> "NamedSparse":
        return self.of(
            self[:, positions], None if self.columns is None else self.columns[positions]
        )


def is_lazy(X: Any) -> bool:
    return nw.dependencies.is_dask_dataframe(X) or nw.dependencies.is_polars_lazyframe(X)


def is_anndata(X: Any) -> bool:
    return "anndata" in sys.modules and isinstance(X, sys.modules["anndata"].AnnData)


def is_frame(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return False
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_source(X: Any) -> Any:
    """`X` as a frame, a sparse matrix or an array, with two dimensions."""
    if is_frame(X):
        return X
    if is_anndata(X):
        return _features_of(X)
    if is_lazy(X):
        method = "compute" if nw.dependencies.is_dask_dataframe(X) else "collect"
        raise InputError(
            f"X is a lazy frame, which only FeatureSelector takes. Call its {method}() first, on a "
            "sample of its rows if it is large."
        )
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


def _features_of(data: Any) -> Any:
    """The matrix of an AnnData, with its names."""
    matrix = (data.to_memory() if data.isbacked else data).X
    if matrix is None:
        raise InputError("This AnnData has no matrix X. Set X to the layer to select from.")
    if sparse.issparse(matrix):
        return NamedSparse.of(matrix, data.var_names)
    return pd.DataFrame(np.asarray(matrix), columns=data.var_names.tolist(), copy=False)


def column_names(X: Any) -> list[Any] | None:
    """A frame's column names; None for an array."""
    if isinstance(X, pd.DataFrame):
        return list(X.columns.tolist())
    if is_anndata(X):
        return list(X.var_names)
    if isinstance(X, NamedSparse) or nw.dependencies.is_dask_dataframe(X):
        return None if X.columns is None else list(X.columns.tolist())
    return list(nw.from_native(X).collect_schema()) if is_frame(X) or is_lazy(X) else None


def reading_notes(X: Any) -> list[str]:
    """What `read_table` noted about the file that `X` came from, if it did."""
    notes = X.attrs.get("notes") if isinstance(X, pd.DataFrame | NamedSparse) else None
    return [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []


def holds_dates(X: Any) -> Bools:
    """For each column of a frame, an array or a sparse matrix, whether it holds dates."""
    if not isinstance(X, pd.DataFrame) and is_frame(X):
        kinds = nw.from_native(X, eager_only=True).schema.dtypes()
        return np.array([kind in (nw.Date, nw.Datetime) for kind in kinds], bool)
    if not is_frame(X) and X.dtype.kind != "O":
        return np.full(X.shape[1], X.dtype.kind == "M")
    frame = pd.DataFrame(X)
    found = np.array([kind.kind == "M" for kind in frame.dtypes], bool)
    for at in np.flatnonzero([kind.kind == "O" for kind in frame.dtypes]):
        held = pd.api.types.infer_dtype(frame.iloc[:, at], skipna=True)
        found[at] = held.startswith(("date", "period"))
    return found


def has_single_precision(source: Any) -> bool:
    if isinstance(source, pd.DataFrame):
        return any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in set(source.dtypes))
    if is_frame(source):
        return nw.Float32 in nw.from_native(source, eager_only=True).schema.dtypes()
    return bool(source.dtype.kind == "f" and source.dtype.itemsize < 8)


def with_usual_types(X: Any) -> Any:
    """`X` without the types that few libraries take: sparse columns, string views and Int128."""
    if isinstance(X, pd.DataFrame):
        odd = {kind for kind in set(X.dtypes) if isinstance(kind, pd.SparseDtype) or _is_view(kind)}
        if not odd:
            return X
        columns = [_usual(column) if column.dtype in odd else column for _, column in X.items()]
        return pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
    if isinstance(X, pa.Table) and any(map(pa.types.is_string_view, X.schema.types)):
        return X.cast(pa.schema(map(without_views, X.schema), X.schema.metadata))
    if nw.dependencies.is_polars_dataframe(X):
        wide = {kind for kind in set(X.dtypes) if str(kind) in ("Int128", "UInt128")}
        return X.cast(dict.fromkeys(wide, float)) if wide else X
    return X


def without_views(field: pa.Field) -> pa.Field:
    return field.with_type(pa.large_string()) if pa.types.is_string_view(field.type) else field


def _is_view(kind: Any) -> bool:
    return isinstance(kind, pd.ArrowDtype) and pa.types.is_string_view(kind.pyarrow_dtype)


def _usual(column: pd.Series) -> pd.Series:
    if _is_view(column.dtype):
        text = pa.array(column.array).cast(pa.large_string())
        return pd.Series(pd.arrays.ArrowExtensionArray(text), column.index)
    return column.sparse.to_dense()


def to_pandas(X: Any) -> pd.DataFrame:
    """A frame or a dense array as a pandas frame."""
    X = with_usual_types(X)
    if isinstance(X, pd.DataFrame):
        return X
    if not is_frame(X):
        return pd.DataFrame(X)
    frame = nw.from_native(X, eager_only=True)
    converted = frame.to_pandas()
    for name, kind in frame.schema.items():
        # A missing value makes floats of whole numbers, which lose the last digits of long ones.
        is_float_now = kind in (nw.Int64, nw.UInt64) and frame[name].null_count()
        if is_float_now and name in converted and are_long(converted[name].to_numpy(np.float64)):
            converted[name] = pd.array(frame[name].to_list(), str(kind))
    return converted


def take_columns(X: Any, positions: Array) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if is_anndata(X):
        return X[:, positions].to_memory(copy=True)
    if nw.dependencies.is_dask_dataframe(X):
        return X[X.columns[positions].tolist()]
    if nw.dependencies.is_polars_lazyframe(X) or nw.dependencies.is_polars_dataframe(X):
        # Selecting no column would lose the number of rows, which dropping them all keeps.
        polars = nw.dependencies.get_polars()
        return X.select(polars.nth(positions.tolist())) if len(positions) else X.drop(polars.all())
    if isinstance(X, pa.Table):
        return X.select(positions.tolist())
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
        return nw.from_native(with_usual_types(X), eager_only=True)[rows].to_native()
    return X.tocsr()[rows] if sparse.issparse(X) else X[rows]


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of the table that `fit` got: the fields of `Table` that have these names."""

    names: Array
    has_names: bool
    nominal: Bools
    identifier: Bools
    target: str | None = None
    dates: Bools | None = None
    """Which columns held dates. Older saved files do not say."""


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

    def _take(self, X: Any, positions: Ints, as_given: bool = False) -> Any:
        """Some of the fitted columns from `X`, in its own kind of table and with its own types."""
        source = X if as_given and (is_lazy(X) or is_anndata(X)) else as_source(X)
        given = column_names(source)
        if given is None or not self.schema.has_names:
            width = source.shape[1] if given is None else len(given)
            if width != self.n_features_in_:
                raise InputError(
                    f"X has {width} features, but {type(self).__name__} is expecting "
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

    def _check_dates(self, taken: Any, positions: Ints) -> None:
        """In what `_take` gave, refuse numbers for the dates of `fit`, and dates for numbers."""
        if (dates := self.schema.dates) is None:
            return
        for at in np.flatnonzero(holds_dates(taken) != dates[positions]):
            column = take_columns(taken, np.array([at]))
            if sparse.issparse(column) or to_pandas(column).iloc[:, 0].count():
                then, now = ("dates", "none") if dates[positions[at]] else ("no dates", "dates")
                raise InputError(
                    f"Column {self.schema.names[positions[at]]!r} held {then} when fitting, and "
                    f"now holds {now}. Give it the type that it had."
                )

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

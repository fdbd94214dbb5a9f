"""Turn raw columns into a model's numbers, where the model cannot take them as they are."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from tamiz.data.frames import as_source, column_names, take_columns, to_pandas
from tamiz.data.preprocessing import AS_IS, NO_LEVEL, Encoding, commonest_levels
from tamiz.data.table import ALL, Columns, Table
from tamiz.data.validation import as_numbers
from tamiz.models.libraries import are_safe_names
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, infinity_in, listing
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import slices

_CELLS_PER_PIECE = 1 << 21


# Its outputs are a model's inputs, so scikit-learn's global `transform_output` must not wrap them.
class Preparer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Code raw columns as their `Table` did, then apply an `Encoding` learnt from the rows of fit.

    Parameters
    ----------
    names : tuple or None
        The columns' names, by which a frame's columns are found.
    levels : tuple
        Per column: None for a number or a date; its labels as text for a category; no label for an
        identifier, which gives zeros. A label that is not listed reads as missing.
    keep_missing, keep_sparse : bool
        Whether missing values stay NaN, and whether sparse input gives sparse output.

    Attributes
    ----------
    encoding_ : Encoding
        Its `owners` give each output's column.
    """

    def __init__(
        self,
        names: Sequence[Any] | None,
        levels: Sequence[Sequence[str] | None],
        keep_missing: bool = False,
        keep_sparse: bool = False,
    ) -> None:
        self.names = names
        self.levels = levels
        self.keep_missing = keep_missing
        self.keep_sparse = keep_sparse

    @classmethod
    def of(cls, table: Table, columns: Columns = ALL, **options: bool) -> Self:
        """An unfitted preparer for ``table.original(columns)``."""
        view = table.select(columns)
        levels = tuple(
            () if identifier else None if labels is None else tuple(map(str, labels))
            for labels, identifier in zip(view.levels, view.identifier, strict=True)
        )
        return cls(tuple(view.names) if view.has_names else None, levels, **options)

    def __sklearn_clone__(self) -> Self:
        # The parameters are never changed, and copying thousands of labels for each fit is slow.
        return type(self)(**self.get_params(deep=False))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Does nothing. It lets a pipeline that holds a preparer call `set_output` on its steps."""
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Self:
        self._learn(self._matched(X), sample_weight)
        return self

    def transform(self, X: Any) -> Any:
        X, encoding = self._matched(X), self.encoding_
        stays_sparse = self.keep_sparse and sparse.issparse(X)
        if self._changes_nothing(X):
            return sparse.csr_matrix(X, dtype=np.float64)
        if not stays_sparse:
            require_memory(8 * X.shape[0] * len(encoding.owners), "The model's dense input")
        pieces = []
        for columns in self._pieces(X):
            outputs = slice(encoding.starts[columns.start], encoding.starts[columns.stop])
            owners = encoding.owners[outputs] - columns.start
            part = Encoding(owners, encoding.codes[outputs], encoding.fills[outputs])
            values = part.apply(self._block(X, columns)).T
            pieces.append(sparse.csc_array(values) if stays_sparse else values)
        if stays_sparse:
            # LightGBM and CatBoost take SciPy's sparse matrices, and not its sparse arrays.
            return sparse.csr_matrix(sparse.hstack(pieces))
        return pieces[0] if len(pieces) == 1 else np.hstack(pieces)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A column's name, with ``=level`` after it for an indicator."""
        names = self.names or [f"x{column}" for column in range(len(self.levels))]
        outputs = []
        for column, code in zip(self.encoding_.owners, self.encoding_.codes, strict=True):
            labels = self.levels[column]
            level = (
                f"={labels[-1 if code == AS_IS else code]}" if labels and code != NO_LEVEL else ""
            )
            outputs.append(f"{names[column]}{level}")
        return np.array(outputs, object)

    def new_labels(self, X: Any) -> dict[int, list[Any]]:
        """By position, the values of `X` that read as missing, since `levels` lacks them."""
        X, found = self._matched(X), {}
        for position, labels in enumerate(self.levels):
            if labels:
                column = _frame(X, slice(position, position + 1)).iloc[:, 0]
                new = column[np.isnan(_codes(column, labels))].dropna()
                if len(new):
                    found[position] = new.map(str).unique().tolist()
        return found

    def _learn(self, X: Any, weights: Floats | None) -> None:
        if self._changes_nothing(X):
            width = X.shape[1]
            self.encoding_ = Encoding(
                np.arange(width), np.full(width, AS_IS), np.full(width, np.nan)
            )
            return
        n_levels: Ints = np.array([len(labels or ()) for labels in self.levels])
        weights = None if weights is None else np.asarray(weights, np.float64)
        parts = []
        for columns in self._pieces(X):
            block = self._block(X, columns)
            part = Encoding.learn(block, n_levels[columns], weights, keep_missing=self.keep_missing)
            parts.append((part.owners + columns.start, part.codes, part.fills))
        self.encoding_ = Encoding(*map(np.concatenate, zip(*parts, strict=True)))

    def _changes_nothing(self, X: Any) -> bool:
        """Whether `X` is sparse numbers that may stay as they are, and so need never be dense."""
        may_stay = self.keep_sparse and self.keep_missing and sparse.issparse(X)
        return may_stay and all(labels is None for labels in self.levels)

    def _matched(self, X: Any) -> Any:
        X = as_source(X)
        given = column_names(X)
        if given is not None and self.names is not None and given != list(self.names):
            place = {name: position for position, name in enumerate(given)}
            if missing := [name for name in self.names if name not in place]:
                raise InputError(f"X lacks the column {listing(missing)}, which the model needs.")
            X = take_columns(X, np.array([place[name] for name in self.names]))
        if X.shape[1] != len(self.levels):
            raise InputError(f"X has {X.shape[1]} columns, and the model takes {len(self.levels)}.")
        if sparse.issparse(X):
            return X.tocsc()
        return X if given is None else to_pandas(X)

    def _pieces(self, X: Any) -> list[slice]:
        """The columns in pieces, so that a sparse table is never dense as a whole."""
        return slices(X.shape[1], _CELLS_PER_PIECE // max(X.shape[0], 1))

    def _block(self, X: Any, columns: slice) -> Floats:
        """What `Table.block` gives for these rows."""
        frame, levels = _frame(X, columns), self.levels[columns]
        plain = np.array(
            [
                labels is None and isinstance(kind, np.dtype) and kind.kind in "iuf"
                for labels, kind in zip(levels, frame.dtypes, strict=True)
            ]
        )
        block = np.empty(frame.shape[::-1])
        block[plain] = (frame if plain.all() else frame.iloc[:, plain]).to_numpy(np.float64).T
        for position in np.flatnonzero(~plain).tolist():
            column, labels = frame.iloc[:, position], levels[position]
            block[position] = _numbers(column) if labels is None else _codes(column, labels)
        if (infinite := np.isinf(block).any(axis=1)).any():
            raise infinity_in(frame.columns[infinite])
        return block


class CategoryPreparer(Preparer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Make a frame for a model with native categories: one output for each column.

    A category becomes a pandas categorical of its levels' codes, a date becomes seconds, and
    missing values stay missing.

    Parameters
    ----------
    names, levels
        As for `Preparer`.
    native : tuple of bool
        The columns that become categoricals.
    most_levels : int
        Only so many of the commonest levels in the training rows are kept. Any other level reads
        as missing.
    label_missing : bool
        Whether a category's missing values become the level -1.

    Attributes
    ----------
    dtypes_ : dict
        By position, the type of each categorical.
    """

    def __init__(
        self,
        names: Sequence[Any] | None,
        levels: Sequence[Sequence[str] | None],
        native: Sequence[bool],
        most_levels: int,
        label_missing: bool = False,
    ) -> None:
        super().__init__(names, levels, keep_missing=True)
        self.native = native
        self.most_levels = most_levels
        self.label_missing = label_missing

    @classmethod
    def of_native(
        cls, table: Table, columns: Columns, native: Bools, most_levels: int, label_missing: bool
    ) -> Self:
        """An unfitted preparer. A `native` column of numbers has each of its values as a level."""
        plain, view = Preparer.of(table, columns), table.select(columns)
        levels = list(plain.levels)
        for position in np.flatnonzero(native & ~view.nominal).tolist():
            values = view.block([position])
            levels[position] = tuple(map(str, np.unique(values[~np.isnan(values)]).tolist()))
        return cls(plain.names, tuple(levels), tuple(native.tolist()), most_levels, label_missing)

    def transform(self, X: Any) -> Any:
        X = self._matched(X)
        require_memory(8 * X.shape[0] * X.shape[1], "The model's dense input")
        block = self._block(X, slice(0, X.shape[1]))
        np.copyto(block, self.encoding_.fills[:, None], where=np.isnan(block))
        outputs: list[Any] = list(block)
        for position, dtype in self.dtypes_.items():
            codes = np.nan_to_num(block[position], nan=-1).astype(np.int64)
            places = dtype.categories.get_indexer(codes)
            places = np.maximum(places, 0) if self.label_missing else places
            outputs[position] = pd.Categorical.from_codes(places, dtype=dtype)
        return pd.DataFrame(dict(zip(self.get_feature_names_out(), outputs, strict=True)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns' own names if every library takes them, or else ``x0, x1, ...``."""
        if self.names and are_safe_names(self.names):
            return np.array(self.names, object)
        return np.array([f"x{column}" for column in range(len(self.levels))], object)

    def _learn(self, X: Any, weights: Floats | None) -> None:
        block = self._block(X, slice(0, X.shape[1]))
        weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, np.float64)
        self.encoding_ = Encoding.learn(block, np.zeros(len(block), np.int64), keep_missing=True)
        self.dtypes_ = {}
        for position in np.flatnonzero(self.native).tolist():
            codes = commonest_levels(block[position], weights, self.most_levels).tolist() or [0]
            self.dtypes_[position] = pd.CategoricalDtype([-1] * self.label_missing + codes)


def _frame(X: Any, columns: slice) -> pd.DataFrame:
    raw = X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]
    return to_pandas(raw.toarray() if sparse.issparse(raw) else raw)


def _numbers(column: pd.Series) -> Array:
    numbers = as_numbers(column)
    if numbers is None:
        raise InputError(
            f"Column {column.name!r} held numbers or dates in training, and now holds labels. "
            "Convert it to the type that it had."
        )
    return numbers


def _codes(column: pd.Series, labels: Sequence[str]) -> Array:
    if not labels:
        return np.zeros(len(column))
    code_of = {label: code for code, label in enumerate(labels)}
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
        column = column.map(str, na_action="ignore")
    places, values = pd.factorize(column)
    codes = [
        next((code_of[text] for text in _spellings(value) if text in code_of), np.nan)
        for value in values.tolist()
    ]
    return np.asarray(np.take([*codes, np.nan], places), np.float64)


def _spellings(value: object) -> tuple[str, ...]:
    # A missing value turns a column of whole codes into floats, so 3 and 3.0 are one label.
    if isinstance(value, int | float) and value % 1 == 0:
        return str(value), str(int(value)), str(float(value))
    return (str(value),)

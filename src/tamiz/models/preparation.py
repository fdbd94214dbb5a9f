"""Decide how a table's columns reach one estimator: untouched, or through a `Preparer`."""

import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.pipeline import Pipeline

from tamiz.data.frames import is_frame, take_rows, to_pandas
from tamiz.data.table import Columns, Table
from tamiz.models.column_settings import ColumnSettings, refuse_unfollowed
from tamiz.models.libraries import are_safe_names, library_of
from tamiz.models.preprocessor import CategoryPreparer, Preparer
from tamiz.models.tags import (
    encodes_itself,
    innermost,
    is_a,
    parts_of,
    takes_missing,
    takes_sparse,
    unfitted,
)
from tamiz.utils.arrays import Array, Bools, Ints

_TRIAL_ROWS = 200


class Preparation:
    """What one estimator needs on one table, settled once for all subsets.

    Attributes
    ----------
    needed : ndarray
        The columns that the estimator cannot take as they are: none, if it encodes them itself.
    native : ndarray
        The columns that it gets as pandas categoricals, of at most `most_levels` levels.
    keep_missing, keep_sparse : bool
        Whether it takes missing values, and whether the table is sparse and it takes that.
    library : Library or None
        The rules of the model that predicts, if it is made of trees.
    """

    def __init__(self, estimator: Any, table: Table) -> None:
        self.estimator = estimator
        self.table = table
        self.keep_missing = takes_missing(estimator)
        self.keep_sparse = table.is_sparse and takes_sparse(estimator)
        front, model, _ = innermost(estimator)
        self.library = library = library_of(model)
        self._settings = None
        if library and all(map(_keeps_columns, front)):
            self._settings = ColumnSettings(model, library, table)
        refuse_unfollowed(estimator, model if self._settings else None)
        has_native = library and not front and not self.keep_sparse
        self.most_levels = library.most_levels(model) if library and has_native else 0
        kinds = _dtype_kinds(table)
        self.native: Bools = np.zeros(table.n_columns, bool)
        if self._settings and self.most_levels:
            declared = self._settings.categorical[table.positions]
            ordered = self._settings.ordered[table.positions] & (table.n_levels <= 2)
            self.native = (declared | table.nominal & (kinds != "b") & ~ordered) & ~table.identifier
        if is_a(model, "MixedNB", library="tamiz") and not front:
            self.native, self.most_levels = table.nominal & ~table.identifier, table.n_rows
        needed = (
            _not_numbers(table, kinds) | (table.has_missing & (not self.keep_missing)) | self.native
        )
        needed |= table.is_sparse and not self.keep_sparse
        if any((rules := library_of(part)) and rules.is_outside for part in parts_of(estimator)):
            needed |= _unsafe_outside(table)
        self._is_encoded_inside = bool(needed.any()) and self._encodes_itself(kinds)
        self.needed: Bools = needed & (not self._is_encoded_inside)
        self._is_one_hot = self.needed & (table.nominal | table.identifier)

    def preparer(self, columns: Columns, X: Any = None) -> Preparer | None:
        """An unfitted preparer, if these columns need one, or their training rows `X` do."""
        index = columns if isinstance(columns, slice) else np.asarray(columns)
        if not (self.needed[index].any() or self._has_empty_column(index, X)):
            return None
        if (native := self.native[index]).any():
            labels = bool(self.library and self.library.labels_missing_category)
            return CategoryPreparer.of_native(self.table, columns, native, self.most_levels, labels)
        options = {"keep_missing": self.keep_missing, "keep_sparse": self.keep_sparse}
        return Preparer.of(self.table, columns, **options)

    def for_inputs(self, owners: Ints) -> Any:
        """An unfitted copy of the estimator, set up for inputs that come from these columns."""
        copy = unfitted(self.estimator)
        if self.keep_sparse:  # scikit-learn's global `transform_output` would refuse sparse output
            for part in parts_of(copy):
                if isinstance(part, TransformerMixin) and hasattr(part, "set_output"):
                    part.set_output(transform="default")
        if self._settings is None or self.library is None:
            return copy
        positions = self.table.positions[owners]
        if (is_category := self.native[owners]).any():
            declared = self.library.for_categories(np.flatnonzero(is_category).tolist())
        else:
            is_category = self._settings.categorical[positions] & ~self._is_one_hot[owners]
            declared = self.library.for_codes(is_category) if is_category.any() else {}
        changes = self._settings.for_inputs(positions, is_category) | declared
        if changes:
            self.library.change(innermost(copy)[1], changes)
        return copy

    def _has_empty_column(self, index: Array | slice, X: Any) -> bool:
        """Whether the model would fail on a column with no known value, which a preparer zeroes."""
        may_fail = self._settings and self.library and self.library.needs_a_known_value
        if X is None or not may_fail or self._is_encoded_inside or self.table.is_sparse:
            return False
        return bool(self.table.has_missing[index].any() and to_pandas(X).isna().all().any())

    def _encodes_itself(self, kinds: Array) -> bool:
        declared = encodes_itself(self.estimator)
        if declared is not None:
            return declared
        # Any model runs on categories that are coded as numbers, so a trial would prove nothing.
        only_codes = set(kinds[self.table.nominal]) - {"b"} == {"f"}
        return not only_codes and _fits_raw(self.estimator, self.table)


def behind(preparer: Preparer | None, model: Any) -> Any:
    return model if preparer is None else Pipeline([("prepare", preparer), ("model", model)])


def _keeps_columns(step: Any) -> bool:
    return isinstance(step, OneToOneFeatureMixin) or is_a(step, "SimpleImputer")


def _fits_raw(estimator: Any, table: Table) -> bool:
    """Whether the estimator fits on a few raw rows. Nothing else tells if it takes labels."""
    rows = np.arange(0, table.n_rows, max(table.n_rows // _TRIAL_ROWS, 1))
    if table.target.is_classification:
        rows = np.union1d(rows, np.unique(table.target.values, return_index=True)[1])
    if table.has_missing.any():
        rows = np.union1d(rows, np.isnan(table.block(table.has_missing)).argmax(axis=1))
    target = table.target
    y = target.values if needs_class_codes(estimator) else target.labels
    try:
        with warnings.catch_warnings(action="ignore"):
            unfitted(estimator).fit(take_rows(table.original(), rows), y[rows])
    except Exception:  # it may refuse text with any kind of error
        return False
    return True


def needs_class_codes(estimator: Any) -> bool:
    """Whether a part takes no other classes than 0, 1, ..."""
    return any(
        (rules := library_of(part)) and rules.needs_class_codes(part)
        for part in parts_of(estimator)
    )


def _not_numbers(table: Table, kinds: Array) -> Bools:
    """The columns that scikit-learn would refuse, or would misread as quantities."""
    as_they_are = np.where(table.nominal, (kinds == "b") & ~table.has_missing, kinds == "f")
    # scikit-learn refuses a frame with some names that are text and some that are not.
    mixed_names = table.has_names and len({type(name) is str for name in table.names}) > 1
    return np.asarray(~as_they_are | mixed_names)


def _unsafe_outside(table: Table) -> Bools:
    """The columns whose name, type or kind of frame some library of boosted trees refuses."""
    source = table.source
    if sparse.issparse(source):
        is_safe = sparse.isspmatrix(source) and source.dtype.kind == "f"
        return np.full(table.n_columns, not is_safe)
    if not isinstance(source, pd.DataFrame):
        return np.full(table.n_columns, is_frame(source))
    is_plain = np.array([isinstance(dtype, np.dtype) for dtype in source.dtypes])
    are_numbered = source.columns.dtype.kind == "i"
    return np.asarray(
        ~is_plain[table.positions] | (not (are_numbered or are_safe_names(table.names)))
    )


def _dtype_kinds(table: Table) -> Array:
    """Per column: ``"f"`` for real numbers, ``"b"`` for booleans, or another letter."""
    source = table.source
    if isinstance(source, pd.DataFrame):
        kinds = [dtype.kind for dtype in source.dtypes]
    elif is_frame(source):
        kinds = [
            "f" if dtype.is_integer() or dtype.is_float() else "b" if dtype == nw.Boolean else "O"
            for dtype in nw.from_native(source, eager_only=True).schema.values()
        ]
    else:
        kinds = [source.dtype.kind] * source.shape[1]
    letters = np.array(kinds)[table.positions]
    return np.where((letters == "i") | (letters == "u"), "f", letters)

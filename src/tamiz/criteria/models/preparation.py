"""Decide whether a model needs a `Preparer` before it, for some columns of a table."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tamiz.criteria.models.abilities import does_own_encoding, takes_gaps, takes_sparse
from tamiz.criteria.models.preparer import Preparer
from tamiz.data.frames import is_frame
from tamiz.data.table import Columns, Table
from tamiz.support.arrays import Array, Bools


class Preparation:
    """What one estimator needs on one table, settled once for all subsets.

    Attributes
    ----------
    needed : ndarray
        The columns that the estimator cannot take as they are: none, if it encodes them itself.
    keep_gaps, keep_sparse : bool
        Whether it takes gaps, and whether the table is sparse and it takes that.
    """

    def __init__(self, estimator: Any, table: Table) -> None:
        self.estimator = estimator
        self.table = table
        self.keep_gaps = takes_gaps(estimator)
        self.keep_sparse = table.is_sparse and takes_sparse(estimator)
        kinds = _dtype_kinds(table)
        needed = _not_numbers(table, kinds) | (table.has_gaps & (not self.keep_gaps))
        needed |= table.is_sparse and not self.keep_sparse
        # Any model runs on categories that are coded as numbers, so a trial would prove nothing.
        only_codes = set(kinds[table.nominal]) - {"b"} == {"f"}
        own_encoding = bool(needed.any()) and does_own_encoding(
            estimator, table, may_try=not only_codes
        )
        self.needed: Bools = needed & (not own_encoding)

    def model(self, columns: Columns) -> Any:
        """The estimator (not a copy), behind a preparer if these columns need one."""
        index = columns if isinstance(columns, slice) else np.asarray(columns)
        if not self.needed[index].any():
            return self.estimator
        preparer = Preparer.of(
            self.table, columns, keep_gaps=self.keep_gaps, keep_sparse=self.keep_sparse
        )
        return Pipeline([("prepare", preparer), ("model", self.estimator)])


def _not_numbers(table: Table, kinds: Array) -> Bools:
    """The columns that scikit-learn would refuse, or would misread as quantities."""
    as_they_are = np.where(table.nominal, (kinds == "b") & ~table.has_gaps, kinds == "f")
    # scikit-learn refuses a frame with some names that are text and some that are not.
    mixed_names = table.has_names and len({type(name) is str for name in table.names}) > 1
    return np.asarray(~as_they_are | mixed_names)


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

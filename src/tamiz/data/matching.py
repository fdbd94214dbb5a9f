"""Find a fitted estimator's columns in new data: by name in a frame, by position in an array."""

from typing import Any

import numpy as np

from tamiz.data.frames import as_source, column_names, take_columns
from tamiz.support.arrays import Array, Ints
from tamiz.support.errors import InputError, listing


class ColumnsInMixin:
    """What an estimator remembers of the columns that `fit` got."""

    n_features_in_: int
    feature_names_in_: Array
    _names: Array
    _has_names: bool

    def _remember_columns(self, names: Array, has_names: bool) -> None:
        self.n_features_in_, self._names, self._has_names = len(names), names, has_names
        vars(self).pop("feature_names_in_", None)
        if has_names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = names.copy()

    def _take(self, X: Any, positions: Ints) -> Any:
        """Some of the fitted columns from `X`, in its own kind of table and with its own types."""
        source = as_source(X)
        given = column_names(source)
        if given is None or not self._has_names:
            if source.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {source.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input. Without names, all are needed."
                )
            return take_columns(source, positions)
        wanted = self._names[positions]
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
            return self._names
        given = np.asarray(input_features, dtype=object)
        if hasattr(self, "feature_names_in_") and not np.array_equal(given, self._names):
            raise InputError("input_features is not equal to feature_names_in_")
        if len(given) != self.n_features_in_:
            raise InputError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(given)}"
            )
        return given

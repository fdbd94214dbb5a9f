"""A fitted model with its training rows, and the column from which each of its inputs comes."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.sparsefuncs import mean_variance_axis

from tamiz.models.labels import CodedLabels
from tamiz.models.preprocessor import Preparer
from tamiz.models.tags import is_a, steps_of
from tamiz.utils.arrays import Array, Floats, Ints, as_dense


def is_traceable(step: Any) -> bool:
    """Whether each output of a transformer comes from one input, which `trace` can find."""
    if is_a(step, "ColumnTransformer"):
        parts = [step.remainder, *(part for _, part, _ in step.transformers)]
        return all(is_traceable(inner) for part in parts for inner in steps_of(part))
    if is_a(step, "FunctionTransformer"):
        return step.func is None or isinstance(step.func, np.ufunc)
    if is_a(step, "TargetEncoder"):  # it gives other numbers in training than afterwards
        return False
    if is_a(step, "Normalizer", "TfidfTransformer"):  # a row's length depends on all its columns
        return step.norm is None
    return _tracer(step) is not None or isinstance(step, str | OneToOneFeatureMixin)


def trace(steps: Iterable[Any], n_columns: int) -> Ints:
    """For each output of some fitted, traceable steps in a row, the column that it comes from."""
    owners = np.arange(n_columns)
    for step in steps:
        if tracer := _tracer(step):
            owners = owners[tracer(step)]
    return owners


def _tracer(step: Any) -> Callable[[Any], Ints] | None:
    if isinstance(step, Preparer):
        return lambda preparer: preparer.encoding_.owners
    return next((tracer for name, tracer in _TRACERS.items() if is_a(step, name)), None)


def _imputer(step: Any) -> Ints:
    kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    return np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept


def _one_hot(step: Any) -> Ints:
    widths = np.array([len(levels) for levels in step.categories_])
    if step.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in step.drop_idx_]
    for column, merged in enumerate(getattr(step, "infrequent_categories_", ())):
        widths[column] -= 0 if merged is None else len(merged) - 1
    return np.repeat(np.arange(len(widths)), widths)


def _by_columns(step: Any) -> Ints:
    places = pd.Series(range(step.n_features_in_), getattr(step, "feature_names_in_", None))
    owners = []
    for name, part, chosen in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.start == outputs.stop:
            continue
        keys = chosen if isinstance(chosen, slice) else np.atleast_1d(chosen)
        ends = (keys.start, keys.stop) if isinstance(keys, slice) else keys
        by_name = any(isinstance(key, str) for key in ends)
        inputs = (places.loc if by_name else places.iloc)[keys].to_numpy()
        owners.append(inputs[trace(steps_of(part), len(inputs))])
    return np.concatenate(owners)


_TRACERS = {"ColumnTransformer": _by_columns, "OneHotEncoder": _one_hot, "SimpleImputer": _imputer}


def predictor_of(estimator: Any) -> Any:
    """The step that predicts; None if an earlier step mixes columns, or may do so."""
    *front, last = steps_of(estimator)
    if not all(map(is_traceable, front)):
        return None
    return predictor_of(last.regressor) if _transforms_target(last) else last


class Trained:
    """A fitted model for which `predictor_of` finds a predictor, with its training rows.

    Attributes
    ----------
    owners : ndarray
        For each of the predictor's `inputs`, the column of `X` that it comes from.
    y, weights : ndarray
        As the predictor got them; ones for no weights.
    """

    def __init__(self, model: Any, X: Any, y: Array, weights: Floats | None) -> None:
        *front, last = steps_of(model)
        while _transforms_target(last):
            y = last.transformer_.transform(y.reshape(len(y), -1)).reshape(y.shape)
            *more, last = steps_of(last.regressor_)
            front += more
        self.predictor = last.estimator_ if isinstance(last, CodedLabels) else last
        self.y = y
        self.weights: Floats = np.ones(len(y)) if weights is None else weights
        self.n_columns: int = X.shape[1]
        self.owners: Ints = trace(front, self.n_columns)
        self._front, self._X = front, X

    @cached_property
    def inputs(self) -> Any:
        """What the predictor was trained on: a float64 array, or a sparse one."""
        X = self._X
        for step in self._front:
            X = step.transform(X)
        if sparse.issparse(X):
            return sparse.csc_array(X, dtype=np.float64)
        return np.asarray(X, np.float64)

    @property
    def coefficients(self) -> Floats:
        """A linear predictor's weights, with one row per class, pair of classes or target."""
        weights = np.atleast_2d(dense(self.predictor.coef_))
        if is_a(self.predictor, "XGBModel", library="xgboost"):
            # Whatever the shape that it gives them, each input's weights stand together.
            return weights.reshape(len(self.owners), -1).T
        return weights

    def per_column(self, per_input: Floats) -> Floats:
        return np.bincount(self.owners, per_input, self.n_columns).astype(np.float64)


def dense(matrix: Any) -> Floats:
    return np.asarray(as_dense(matrix), np.float64)


def variances(inputs: Any, weights: Floats) -> Floats:
    """The weighted variance of each column of a dense or sparse matrix."""
    if sparse.issparse(inputs):
        return np.asarray(mean_variance_axis(inputs, axis=0, weights=weights)[1])
    shares = weights / weights.sum()
    deviations = inputs - shares @ inputs
    return np.asarray(shares @ np.square(deviations, out=deviations))


def _transforms_target(step: Any) -> bool:
    return is_a(step, "TransformedTargetRegressor")

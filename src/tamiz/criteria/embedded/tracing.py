"""Follow each column through the transformers of a pipeline."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin

from tamiz.criteria.models.abilities import steps_of
from tamiz.support.arrays import Ints


def is_traceable(step: Any) -> bool:
    """Whether each output of a transformer comes from one input, which `trace` can find."""
    name = type(step).__name__
    if name == "ColumnTransformer":
        parts = [step.remainder, *(part for _, part, _ in step.transformers)]
        return all(is_traceable(inner) for part in parts for inner in steps_of(part))
    if name == "FunctionTransformer":
        return step.func is None or isinstance(step.func, np.ufunc)
    if name == "TargetEncoder":  # it gives other numbers in training than afterwards
        return False
    return name in _TRACERS or isinstance(step, str | OneToOneFeatureMixin)


def trace(steps: Iterable[Any], n_columns: int) -> Ints:
    """For each output of some fitted, traceable steps in a row, the column that it comes from."""
    owners = np.arange(n_columns)
    for step in steps:
        if tracer := _TRACERS.get(type(step).__name__):
            owners = owners[tracer(step)]
    return owners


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


# By name, so that telling steps apart imports none of their modules.
_TRACERS = {
    "ColumnTransformer": _by_columns,
    "OneHotEncoder": _one_hot,
    "Preparer": lambda step: step.encoding_.owners,
    "SimpleImputer": _imputer,
}

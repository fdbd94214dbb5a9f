"""What a user's estimator can take as it is: raw columns, gaps, sparse input, weights."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tamiz.data.frames import take_rows
from tamiz.data.table import Table
from tamiz.data.target import Task

_ENCODERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_MAY_ENCODE = {"FeatureUnion", "FunctionTransformer"}
_BOOSTERS = {"HistGradientBoostingClassifier", "HistGradientBoostingRegressor"}
_READ_NAMES = _ENCODERS | _MAY_ENCODE | _BOOSTERS
_LIBLINEAR = {"LinearSVC", "LinearSVR"}
_TRIAL_ROWS = 200


def steps_of(estimator: Any) -> list[Any]:
    """The estimators that the data pass through, in order; the last one predicts."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [inner for _, step in _named_steps(estimator) for inner in steps_of(step)]


def task_of(estimator: Any) -> Task | None:
    """The task that an estimator is for, if it says."""
    tags = _tags(estimator)
    tasks: dict[str, Task] = {"classifier": "classification", "regressor": "regression"}
    return tasks.get(tags.estimator_type) if tags else None


def takes_sparse(estimator: Any) -> bool:
    tags = _tags(estimator)
    return bool(tags and tags.input_tags.sparse)


def takes_gaps(estimator: Any) -> bool:
    for step in steps_of(estimator):
        if type(step).__name__.endswith("Imputer"):
            return True
        if inner := _wrapped(step):
            return all(map(takes_gaps, inner))
        if not ((tags := _tags(step)) and tags.input_tags.allow_nan):
            return False
    return True


def does_own_encoding(estimator: Any, table: Table, *, may_try: bool) -> bool:
    """Whether to hand over raw columns. Code from outside scikit-learn is tried on a few rows."""
    known = _known_to_encode(estimator)
    return may_try and _fits_raw(estimator, table) if known is None else known


def reads_only_numbers(part: Any) -> bool:
    """Whether an estimator, with all its parts, is known to ignore a frame's names and types."""
    if isinstance(part, dict | list | tuple):
        return all(map(reads_only_numbers, part.values() if isinstance(part, dict) else part))
    if part is None or np.isscalar(part) or isinstance(part, np.ndarray | np.random.RandomState):
        return True
    if not type(part).__module__.startswith("sklearn.") or type(part).__name__ in _READ_NAMES:
        return False
    return not hasattr(part, "get_params") or reads_only_numbers(part.get_params(deep=False))


def shares_a_generator(estimator: Any) -> bool:
    """Whether a part draws on the one random generator that liblinear, or libsvm, has."""
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return any(
        any(kind.__name__ in _LIBLINEAR for kind in type(part).__mro__)
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in (estimator, *inner)
    )


def weight_parameters(estimator: Any) -> list[str]:
    """The keywords of `fit` that take row weights; none unless the predicting step takes them."""
    if isinstance(estimator, Pipeline):
        per_step = [
            [f"{name}__{keyword}" for keyword in weight_parameters(step)]
            for name, step in _named_steps(estimator)
        ]
        return [keyword for step in per_step for keyword in step] if per_step[-1] else []
    if has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    # Parameter searches and target transformers pass their keywords on.
    passes_on = hasattr(estimator, "refit") or hasattr(estimator, "regressor")
    inner = _wrapped(estimator)
    return weight_parameters(inner[0]) if passes_on and inner else []


def _named_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if hasattr(step, "fit")]


def _tags(estimator: Any) -> Any:
    try:
        return get_tags(estimator)
    except AttributeError:  # it does not inherit from BaseEstimator
        return None


def _wrapped(estimator: Any) -> list[Any]:
    """The models to which a meta-estimator was told to hand its input."""
    parameters = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    inner = [parameters.get("estimator"), parameters.get("regressor")]
    inner += [model for _, model in parameters.get("estimators") or []]
    return [model for model in inner if hasattr(model, "fit")]


def _known_to_encode(estimator: Any) -> bool | None:
    steps = steps_of(estimator)
    first = next((step for step in steps if type(step).__name__ != "SimpleImputer"), steps[-1])
    name = type(first).__name__
    if name in _ENCODERS:
        return True
    if inner := _wrapped(first):
        return None if any(_known_to_encode(model) is not False for model in inner) else False
    if name in _MAY_ENCODE or not type(first).fit.__module__.startswith("sklearn."):
        return None
    return False


def _fits_raw(estimator: Any, table: Table) -> bool:
    rows = np.arange(0, table.n_rows, max(table.n_rows // _TRIAL_ROWS, 1))
    if table.target.is_classification:
        rows = np.union1d(rows, np.unique(table.target.values, return_index=True)[1])
    if table.has_gaps.any():
        rows = np.union1d(rows, np.isnan(table.block(table.has_gaps)).argmax(axis=1))
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(estimator).fit(take_rows(table.original(), rows), table.target.labels[rows])
    except Exception:  # a library may refuse text with any kind of error
        return False
    return True

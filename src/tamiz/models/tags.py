"""What a user's estimator is made of, and what it takes: raw columns, missing values, weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tamiz.data.targets.base import Task
from tamiz.utils.errors import InputError

_ENCODERS = ("ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_MAY_ENCODE = ("FeatureUnion", "FunctionTransformer")
_IMPUTERS = ("SimpleImputer", "KNNImputer", "IterativeImputer")
_READ_NAMES = (*_ENCODERS, *_MAY_ENCODE, "BaseHistGradientBoosting")
_COMMITTEES = ("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor")
_RECODE_LABELS = (
    *_COMMITTEES, "BaseBagging", "OneVsRestClassifier", "OneVsOneClassifier",
    "OutputCodeClassifier",
)  # fmt: skip
# These hand their input, and the keywords of `fit`, to the one model inside them.
_PASS_ON = ("BaseSearchCV", "TransformedTargetRegressor")


def is_a(thing: Any, *classes: str, library: str = "sklearn") -> bool:
    """`isinstance` for a library's classes, given by name so that none has to be imported."""
    return any(
        kind.__name__ in classes and kind.__module__.partition(".")[0] == library
        for kind in type(thing).__mro__
    )


def steps_of(estimator: Any) -> list[Any]:
    """The estimators that the data pass through, in order; the last one predicts."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [inner for _, step in _named_steps(estimator) for inner in steps_of(step)]


def parts_of(estimator: Any) -> list[Any]:
    """An estimator and all the estimators nested in it."""
    inner = estimator.get_params().values() if _is_estimator(estimator) else ()
    return [estimator, *filter(_is_estimator, inner)]


def wrapped(estimator: Any) -> list[Any]:
    """The models to which a meta-estimator was told to hand its input."""
    parameters = estimator.get_params(deep=False) if _is_estimator(estimator) else {}
    inner = [parameters.get("estimator"), parameters.get("regressor")]
    inner += [model for _, model in parameters.get("estimators") or []]
    return [model for model in inner if hasattr(model, "fit")]


def search_grids(estimator: Any) -> list[dict[str, Any]]:
    """The values that a parameter search tries, by parameter; nothing for any other estimator."""
    grids = getattr(estimator, "param_grid", None) or getattr(estimator, "param_distributions", [])
    return [grids] if isinstance(grids, dict) else list(grids)


def innermost(estimator: Any) -> tuple[list[Any], Any, str]:
    """The model inside pipelines, parameter searches and target transformers.

    Returns the transformers before it, the model, and the prefix of the keywords of `fit` that
    reach it.
    """
    if isinstance(estimator, Pipeline):
        *before, (name, last) = _named_steps(estimator)
        front, model, prefix = innermost(last)
        earlier = [inner for _, step in before for inner in steps_of(step)]
        return earlier + front, model, f"{name}__{prefix}"
    if is_a(estimator, *_PASS_ON) and (inner := wrapped(estimator)):
        return innermost(inner[0])
    return [], estimator, ""


def given_the_labels(estimator: Any) -> Iterator[Any]:
    """The parts that are trained on the labels as they are. An ensemble recodes its members'."""
    for step in steps_of(estimator):
        yield step
        if not is_a(step, *_RECODE_LABELS):
            for inner in wrapped(step):
                yield from given_the_labels(inner)


def unfitted(estimator: Any) -> Any:
    """scikit-learn's `clone`, also for CatBoost with a list parameter, which `clone` refuses."""
    return _rebuilt(estimator) if _holds_catboost(estimator) else clone(estimator)


def _holds_catboost(estimator: Any) -> bool:
    return any(is_a(part, "CatBoost", library="catboost") for part in parts_of(estimator))


def refuse_bare_catboost(estimator: Any) -> None:
    """CatBoost's base class has no task, predicts raw scores, and cannot be copied."""
    if type(estimator).__name__ == "CatBoost" and is_a(estimator, "CatBoost", library="catboost"):
        raise InputError(
            "CatBoost({...}) is not a scikit-learn estimator. Give the same parameters to "
            "CatBoostClassifier or CatBoostRegressor, as keywords."
        )


def _rebuilt(thing: Any) -> Any:
    refuse_bare_catboost(thing)
    parameters = thing.get_params(deep=False)
    return type(thing)(**{name: _copied(value) for name, value in parameters.items()})


def _copied(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    return unfitted(value) if _is_estimator(value) else clone(value, safe=False)


class HoldsModel:
    """A mixin with which `clone` copies an object whose parameter is any model, even CatBoost's."""

    def __sklearn_clone__(self) -> Any:
        return _rebuilt(self) if _holds_catboost(self) else super().__sklearn_clone__()  # type: ignore[misc]


def task_of(estimator: Any) -> Task | None:
    """The task that an estimator is for, if it says."""
    tags = _tags(estimator)
    tasks: dict[str, Task] = {"classifier": "classification", "regressor": "regression"}
    return tasks.get(tags.estimator_type) if tags else None


def takes_sparse(estimator: Any) -> bool:
    tags = _tags(estimator)
    return bool(tags and tags.input_tags.sparse)


def takes_missing(estimator: Any) -> bool:
    """Whether the estimator takes missing values, or fills them in before a step that does not."""
    for step in steps_of(estimator):
        if is_a(step, *_IMPUTERS):
            return True
        if inner := wrapped(step):
            return all(map(takes_missing, inner))
        if not ((tags := _tags(step)) and tags.input_tags.allow_nan):
            return False
    return True


def encodes_itself(estimator: Any) -> bool | None:
    """Whether the estimator turns labels into numbers itself; None if it does not declare that."""
    steps = steps_of(estimator)
    first = next((step for step in steps if not is_a(step, "SimpleImputer")), steps[-1])
    if is_a(first, *_ENCODERS):
        return True
    if inner := wrapped(first):
        return None if any(encodes_itself(model) is not False for model in inner) else False
    library = type(first).fit.__module__.partition(".")[0]
    if library in ("sklearn", "tamiz", "lightgbm", "xgboost", "catboost"):
        return None if is_a(first, *_MAY_ENCODE) else False
    return True if (tags := _tags(first)) and tags.input_tags.string else None


def reads_only_numbers(part: Any) -> bool:
    """Whether an estimator, with all its parts, is known to ignore a frame's names and types."""
    if isinstance(part, dict | list | tuple):
        return all(map(reads_only_numbers, part.values() if isinstance(part, dict) else part))
    if part is None or np.isscalar(part) or isinstance(part, np.ndarray | np.random.RandomState):
        return True
    if not type(part).__module__.startswith("sklearn.") or is_a(part, *_READ_NAMES):
        return False
    return not hasattr(part, "get_params") or reads_only_numbers(part.get_params(deep=False))


def shares_a_generator(estimator: Any) -> bool:
    """Whether a part draws on the one random generator that liblinear, or libsvm, has."""
    return any(
        is_a(part, "LinearSVC", "LinearSVR")
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in parts_of(estimator)
    )


def weight_parameters(estimator: Any) -> list[str]:
    """The keywords of `fit` that take row weights; none unless the predicting step takes them."""
    if isinstance(estimator, Pipeline):
        per_step = [
            [f"{name}__{keyword}" for keyword in weight_parameters(step)]
            for name, step in _named_steps(estimator)
        ]
        return [keyword for step in per_step for keyword in step] if per_step[-1] else []
    if is_a(estimator, *_COMMITTEES):
        final = getattr(estimator, "final_estimator", None)
        members = [*wrapped(estimator), *([] if final is None else [final])]
        takes = all(weight_parameters(member) == ["sample_weight"] for member in members)
        return ["sample_weight"] if takes else []
    if has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    inner = wrapped(estimator)
    return weight_parameters(inner[0]) if is_a(estimator, *_PASS_ON) and inner else []


def _is_estimator(thing: Any) -> bool:
    return hasattr(thing, "get_params") and not isinstance(thing, type)


def _named_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps if hasattr(step, "fit")]


def _tags(estimator: Any) -> Any:
    try:
        return get_tags(estimator)
    except AttributeError:  # it does not inherit from BaseEstimator
        return None

"""The models that have a name on the command line. Importing this loads no scikit-learn."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from tamiz.utils.errors import InputError, unknown

if TYPE_CHECKING:
    from tamiz.data.targets.base import Target


class _Named(NamedTuple):
    """The classes by their full names, and what differs from their defaults."""

    classifier: str | None
    regressor: str | None
    options: Mapping[str, Any] = {}
    is_scaled: bool = True
    is_seeded: bool = False
    survival: str | None = None
    multi_task: str | None = None


def _pair(stem: str, **settings: Any) -> _Named:
    return _Named(f"{stem}Classifier", f"{stem}Regressor", **settings)


def _booster(stem: str, **options: Any) -> _Named:
    return _pair(stem, options=options, is_scaled=False, is_seeded=True)


_LINEAR, _DISCRIMINANT = "sklearn.linear_model", "sklearn.discriminant_analysis"
_SPARSE_LOGISTIC = "tamiz.models.lasso.LogisticElasticNetCV"
_SPARSE_COX = "tamiz.models.cox.CoxElasticNetCV"
_MODELS = {
    "knn": _pair("sklearn.neighbors.KNeighbors"),
    "naive-bayes": _Named("tamiz.models.naive_bayes.MixedNB", None, is_scaled=False),
    "lda": _Named(f"{_DISCRIMINANT}.LinearDiscriminantAnalysis", None, is_scaled=False),
    # An indicator is often constant within a class, which QDA refuses unless it is regularised.
    "qda": _Named(f"{_DISCRIMINANT}.QuadraticDiscriminantAnalysis", None, {"reg_param": 0.01}),
    "logistic": _Named(f"{_LINEAR}.LogisticRegression", None, {"max_iter": 1000}),
    "linear": _Named(None, f"{_LINEAR}.LinearRegression"),
    "ridge": _Named(f"{_LINEAR}.RidgeClassifier", f"{_LINEAR}.Ridge"),
    "lasso": _Named(
        _SPARSE_LOGISTIC,
        f"{_LINEAR}.LassoCV",
        survival=_SPARSE_COX,
        multi_task=f"{_LINEAR}.MultiTaskLassoCV",
    ),
    "elastic-net": _Named(
        _SPARSE_LOGISTIC,
        f"{_LINEAR}.ElasticNetCV",
        {"l1_ratio": 0.5},
        survival=_SPARSE_COX,
        multi_task=f"{_LINEAR}.MultiTaskElasticNetCV",
    ),
    "cox": _Named(None, None, survival="tamiz.models.cox.CoxRidge"),
    "svm": _Named("sklearn.svm.SVC", "sklearn.svm.SVR", {"kernel": "linear"}),
    "tree": _pair("sklearn.tree.DecisionTree", is_seeded=True),
    "forest": _pair("sklearn.ensemble.RandomForest", is_seeded=True),
    "boosting": _booster("sklearn.ensemble.HistGradientBoosting"),
    "lightgbm": _booster("lightgbm.LGBM", n_jobs=1, verbose=-1),
    "xgboost": _booster("xgboost.XGB", n_jobs=1),
    # CatBoost lists only the parameters that were set, so the usual ones are spelled out.
    "catboost": _booster(
        "catboost.CatBoost",
        iterations=1000,
        depth=6,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    ),
}
MODEL_NAMES = tuple(_MODELS)

# Their penalty, and the SVR's margin, are in the target's units.
_ON_STANDARD_TARGET = ("SVR", "ElasticNetCV", "MultiTaskLassoCV", "MultiTaskElasticNetCV")
_SHARED_TREES = ("DecisionTreeRegressor", "RandomForestRegressor")
# Coordinate descent needs more than its default of 1,000 sweeps at the weak end of a wide path.
_SWEEPS = {"LassoCV": 10_000, "ElasticNetCV": 10_000}


def model_classes(name: str) -> dict[str, str | None]:
    """The name of the class for each task, if there is one."""
    return {task: path and path.rpartition(".")[2] for task, path in _paths(_MODELS[name]).items()}


def _paths(named: _Named) -> dict[str, str | None]:
    return {
        "classification": named.classifier,
        "regression": named.regressor,
        "survival": named.survival,
    }


def named_model(name: str, task: str, seed: int = 0, *, has_several: bool = False) -> Any:
    """An estimator for the task, behind a `StandardScaler` unless scale makes no difference to it.

    scikit-learn's plain trees round to single precision, which loses a small spread around a large
    value. If there are several targets, a model that takes one is trained for each.
    """
    from sklearn.base import is_classifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils import get_tags

    if name not in _MODELS:
        raise unknown("model", name, MODEL_NAMES)
    named = _MODELS[name]
    path = (has_several and named.multi_task) or _paths(named).get(task, named.regressor)
    if path is None and task == "survival":
        raise InputError(
            f"The model {name!r} does not take survival times. Use 'cox', 'lasso' or 'elastic-net'."
        )
    if not (path or named.classifier or named.regressor):
        raise InputError(
            f"The model {name!r} is for survival, and the task is {task}. Name the `event` too."
        )
    if path is None:
        other, instead = (
            ("classification", "linear") if named.classifier else ("regression", "logistic")
        )
        raise InputError(
            f"The model {name!r} is for {other}, and the task is {task}. Use "
            f"`model={instead!r}`; or, if the target is misread, `task={other!r}`."
        )
    module, _, kind = path.rpartition(".")
    if find_spec(module) is None:
        raise InputError(
            f"The model {name!r} needs the package {module}, which is not installed. Run "
            f"pip install {module}, or use `model='boosting'`."
        )
    options = dict(named.options)
    if named.is_seeded:
        options["random_state"] = seed % 2**32
    if kind in _SWEEPS:
        options["max_iter"] = _SWEEPS[kind]
    model = getattr(import_module(module), kind)(**options)
    if has_several and not get_tags(model).target_tags.multi_output:
        from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

        model = (MultiOutputClassifier if is_classifier(model) else MultiOutputRegressor)(model)
    # A tree that several numbers share would serve the one with the largest unit.
    if kind in _ON_STANDARD_TARGET or (has_several and kind in _SHARED_TREES):
        from sklearn.compose import TransformedTargetRegressor

        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return make_pipeline(StandardScaler(), model) if named.is_scaled else model


def model_for(name: str, target: "Target", seed: int = 0) -> Any:
    """The `named_model` that takes a target."""
    return named_model(name, target.model_task, seed, has_several=target.labels.ndim > 1)

"""The models that have a name on the command line. Importing this loads no scikit-learn."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from tamiz.utils.errors import InputError, unknown


class _Named(NamedTuple):
    """The classes by their full names, and what differs from their defaults."""

    classifier: str | None
    regressor: str | None
    options: Mapping[str, Any] = {}
    is_scaled: bool = True
    is_seeded: bool = False


def _pair(stem: str, **settings: Any) -> _Named:
    return _Named(f"{stem}Classifier", f"{stem}Regressor", **settings)


def _booster(stem: str, **options: Any) -> _Named:
    return _pair(stem, options=options, is_scaled=False, is_seeded=True)


_LINEAR, _DISCRIMINANT = "sklearn.linear_model", "sklearn.discriminant_analysis"
_SPARSE_LOGISTIC = "tamiz.models.lasso.LogisticElasticNetCV"
_MODELS = {
    "knn": _pair("sklearn.neighbors.KNeighbors"),
    "naive-bayes": _Named("tamiz.models.naive_bayes.MixedNB", None, is_scaled=False),
    "lda": _Named(f"{_DISCRIMINANT}.LinearDiscriminantAnalysis", None, is_scaled=False),
    # An indicator is often constant within a class, which QDA refuses unless it is regularised.
    "qda": _Named(f"{_DISCRIMINANT}.QuadraticDiscriminantAnalysis", None, {"reg_param": 0.01}),
    "logistic": _Named(f"{_LINEAR}.LogisticRegression", None, {"max_iter": 1000}),
    "linear": _Named(None, f"{_LINEAR}.LinearRegression"),
    "ridge": _Named(f"{_LINEAR}.RidgeClassifier", f"{_LINEAR}.Ridge"),
    "lasso": _Named(_SPARSE_LOGISTIC, f"{_LINEAR}.LassoCV"),
    "elastic-net": _Named(_SPARSE_LOGISTIC, f"{_LINEAR}.ElasticNetCV", {"l1_ratio": 0.5}),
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
_ON_STANDARD_TARGET = ("SVR", "ElasticNetCV")
# Coordinate descent needs more than its default of 1,000 sweeps at the weak end of a wide path.
_SWEEPS = {"LassoCV": 10_000, "ElasticNetCV": 10_000}


def model_classes(name: str) -> dict[str, str | None]:
    """The name of the class for each task, if there is one."""
    paths = zip(("classification", "regression"), _MODELS[name][:2], strict=True)
    return {task: path and path.rpartition(".")[2] for task, path in paths}


def named_model(name: str, task: str, seed: int = 0) -> Any:
    """An estimator for the task, behind a `StandardScaler` unless scale makes no difference to it.

    scikit-learn's plain trees round to single precision, which loses a small spread around a large
    value.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name not in _MODELS:
        raise unknown("model", name, MODEL_NAMES)
    named = _MODELS[name]
    path = named.classifier if task == "classification" else named.regressor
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
    if kind in _ON_STANDARD_TARGET:
        from sklearn.compose import TransformedTargetRegressor

        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return make_pipeline(StandardScaler(), model) if named.is_scaled else model

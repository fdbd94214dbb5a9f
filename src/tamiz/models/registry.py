"""The models that have a name on the command line. Importing this loads no scikit-learn."""

from importlib import import_module
from typing import Any

from tamiz.utils.errors import InputError, unknown

# The scikit-learn module, the classifier, the regressor, and what differs from their defaults.
_MODELS: dict[str, tuple[str, str | None, str | None, dict[str, Any]]] = {
    "knn": ("neighbors", "KNeighborsClassifier", "KNeighborsRegressor", {}),
    "naive-bayes": ("naive_bayes", "GaussianNB", None, {}),
    "lda": ("discriminant_analysis", "LinearDiscriminantAnalysis", None, {}),
    # An indicator is often constant within a class, which QDA refuses unless it is regularised.
    "qda": ("discriminant_analysis", "QuadraticDiscriminantAnalysis", None, {"reg_param": 0.01}),
    "logistic": ("linear_model", "LogisticRegression", None, {"max_iter": 1000}),
    "linear": ("linear_model", None, "LinearRegression", {}),
    "ridge": ("linear_model", "RidgeClassifier", "Ridge", {}),
    "svm": ("svm", "SVC", "SVR", {"kernel": "linear"}),
    "tree": ("tree", "DecisionTreeClassifier", "DecisionTreeRegressor", {}),
    "forest": ("ensemble", "RandomForestClassifier", "RandomForestRegressor", {}),
    "boosting": ("ensemble", "GradientBoostingClassifier", "GradientBoostingRegressor", {}),
}
MODEL_NAMES = tuple(_MODELS)


def model_classes(name: str) -> dict[str, str | None]:
    """The name of the scikit-learn class for each task, if there is one."""
    return dict(zip(("classification", "regression"), _MODELS[name][1:3], strict=True))


def named_model(name: str, task: str, seed: int = 0) -> Any:
    """A scikit-learn estimator for the task, behind a `StandardScaler`.

    Only LDA is free of scale. Trees round to single precision, which loses a small spread around
    a large value, and naive Bayes smooths every variance by a share of the largest.
    """
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if name not in _MODELS:
        raise unknown("model", name, MODEL_NAMES)
    module, classifier, regressor, options = _MODELS[name]
    kind = classifier if task == "classification" else regressor
    if kind is None:
        other, instead = ("classification", "linear") if classifier else ("regression", "logistic")
        raise InputError(
            f"The model {name!r} is for {other}, and the task is {task}. Use "
            f"`model={instead!r}`; or, if the target is misread, `task={other!r}`."
        )
    model = getattr(import_module(f"sklearn.{module}"), kind)(**options)
    if module in ("tree", "ensemble"):
        model.set_params(random_state=seed % 2**32)
    if kind == "SVR":
        from sklearn.compose import TransformedTargetRegressor

        # Its margin and its penalty are in the target's units.
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return model if name == "lda" else make_pipeline(StandardScaler(), model)

"""Find the fast model for an estimator, or say why it must be refitted for every subset."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tamiz.data.frames import has_single_precision
from tamiz.models.fit import Trainer
from tamiz.models.incremental.base import FastModel, Unsupported, require
from tamiz.models.incremental.boosting import Boosting
from tamiz.models.incremental.discriminant import LinearDiscriminant, QuadraticDiscriminant
from tamiz.models.incremental.knn import Neighbours
from tamiz.models.incremental.least_squares import LeastSquares, Ridge, RidgeClassifier
from tamiz.models.incremental.logistic import Logistic
from tamiz.models.incremental.metrics import BY_CLASS, NEED_PROBABILITIES, SCORINGS
from tamiz.models.incremental.mixed_bayes import MixedBayes
from tamiz.models.incremental.naive_bayes import NaiveBayes

MODELS: dict[str, type[FastModel]] = {
    "GaussianNB": NaiveBayes,
    "KNeighborsClassifier": Neighbours,
    "KNeighborsRegressor": Neighbours,
    "LinearDiscriminantAnalysis": LinearDiscriminant,
    "QuadraticDiscriminantAnalysis": QuadraticDiscriminant,
    "LinearRegression": LeastSquares,
    "Ridge": Ridge,
    "RidgeClassifier": RidgeClassifier,
    "LogisticRegression": Logistic,
    "HistGradientBoostingClassifier": Boosting,
    "HistGradientBoostingRegressor": Boosting,
    "MixedNB": MixedBayes,
}


def recognise(trainer: Trainer) -> tuple[FastModel, Any]:
    """The estimator's kernel, and the `StandardScaler` before it or None. Raises `Unsupported`."""
    *before, last = _steps(trainer.estimator)
    kind, table, scoring = type(last), trainer.table, trainer.scoring
    if not kind.__module__.startswith(("sklearn.", "tamiz.")) or kind.__name__ not in MODELS:
        raise Unsupported(f"no kernel reproduces {kind.__name__}")
    if [type(step) for step in before] not in ([], [StandardScaler]):
        raise Unsupported("a kernel allows one StandardScaler before the model, and nothing else")
    for scaler in before:
        require(scaler, with_mean=(True, False), with_std=(True, False))
    if not table.target.is_plain:
        raise Unsupported(f"no kernel takes {table.target.holds}")
    if scoring.standard not in SCORINGS:
        raise Unsupported(f"no kernel reproduces the scoring {scoring.name!r}")
    if scoring.standard in NEED_PROBABILITIES and not hasattr(last, "predict_proba"):
        raise Unsupported(f"{kind.__name__} gives no probabilities")
    if table.is_sparse:
        raise Unsupported("the kernels take dense tables only")
    model = MODELS[kind.__name__](last, table)
    if model.categories is not None:
        if before:
            raise Unsupported(f"the kernel takes {kind.__name__} alone (it needs no scaler)")
    elif scoring.standard not in BY_CLASS and has_single_precision(table.source):
        raise Unsupported(
            f"no kernel reproduces the rounding of {scoring.name!r} on float32 columns (convert "
            "them to float64)"
        )
    return model, before[0] if before else None


def _steps(estimator: Any) -> list[Any]:
    """A subclass of `Pipeline` is one unknown step, since it may do anything."""
    if type(estimator) is not Pipeline:
        return [estimator]
    *before, last = (step for _, step in estimator.steps)
    steps = [step for step in before if step not in (None, "passthrough")]
    return [inner for step in (*steps, last) for inner in _steps(step)]

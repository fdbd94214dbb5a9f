"""Which estimate of a column's worth suits which model."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn import linear_model, svm

from tamiz.criteria.embedded.margins import KERNELS, kernel_changes, squared_weights
from tamiz.criteria.embedded.trained import Trained
from tamiz.criteria.embedded.wald import least_squares_rises, logistic_rises
from tamiz.support.arrays import Floats
from tamiz.support.context import Context

_LIBSVM = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR)
_LEAST_SQUARES = (
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.ElasticNet,  # and Lasso
    linear_model.ElasticNetCV,
    linear_model.LassoCV,
    linear_model.Lars,  # and the LassoLars family
    linear_model.OrthogonalMatchingPursuit,
    linear_model.OrthogonalMatchingPursuitCV,
)


class Estimate(NamedTuple):
    """`name` ends the sentence "The columns' scores are ..."."""

    name: str
    scores: Callable[[Trained, Context], Floats]


def estimate_for(predictor: Any) -> Estimate | None:
    """The estimate for an unfitted model; None where only permutation will do."""
    is_hinged = isinstance(predictor, linear_model.SGDClassifier) and "hinge" in predictor.loss
    kernel = predictor.kernel if isinstance(predictor, _LIBSVM) else None
    if is_hinged or kernel == "linear" or isinstance(predictor, svm.LinearSVC | svm.LinearSVR):
        return Estimate("squared weights on standardised columns", squared_weights)
    if kernel in KERNELS:
        return Estimate("changes in the kernel objective at fixed multipliers", kernel_changes)
    if isinstance(predictor, _LEAST_SQUARES):
        return Estimate("Wald estimates of the rise in squared error", least_squares_rises)
    if isinstance(predictor, linear_model.LogisticRegression):
        return Estimate("Wald estimates of the rise in deviance", logistic_rises)
    if hasattr(type(predictor), "feature_importances_"):
        return Estimate("the trees' importances", _importances)
    return None


def _importances(trained: Trained, _: Context) -> Floats:
    return trained.per_column(trained.predictor.feature_importances_)

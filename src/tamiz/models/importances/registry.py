"""Which estimate of a column's worth suits which model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model, svm

from tamiz.data.table import Table
from tamiz.models.cox import CoxModel
from tamiz.models.importances.svm import KERNELS, kernel_changes, squared_weights
from tamiz.models.importances.trained import Trained, variances
from tamiz.models.importances.wald import Cost, deviance, squared_error, wald_scores
from tamiz.models.lasso import LogisticElasticNetCV
from tamiz.models.libraries import library_of
from tamiz.models.tags import is_a, wrapped
from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Floats
from tamiz.utils.parallel import Context

PERMUTATION = "falls in the score on held-out rows when a column is shuffled"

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
_MULTI_TASK = (linear_model.MultiTaskLassoCV, linear_model.MultiTaskElasticNetCV)


class Estimate(NamedTuple):
    """A way to read the columns' scores from a trained model.

    Attributes
    ----------
    name : str
        It ends the sentence "The columns' scores are ...".
    cost : callable or None
        For Wald's estimate, under which each score assumes that all the other columns stay.
    """

    name: str
    scores: Callable[[Trained, Context], Floats]
    cost: Cost | None = None


def estimate_for(predictor: Any, table: Table) -> Estimate | None:
    """The estimate for an unfitted model; None where only permutation will do."""
    if isinstance(predictor, CoxModel) or is_a(
        predictor, "CoxPHSurvivalAnalysis", library="sksurv"
    ):
        return Estimate("squared weights on standardised columns", squared_weights)
    if not table.target.is_plain and isinstance(predictor, (*_LEAST_SQUARES, *_MULTI_TASK)):
        return Estimate("squared weights on standardised columns and targets", _joint_weights)
    if not table.target.is_plain and is_a(predictor, "SurvivalAnalysisMixin", library="sksurv"):
        if not is_a(predictor, "GradientBoostingSurvivalAnalysis", library="sksurv"):
            return None  # Its forests have importances only in name.
        return Estimate("the trees' importances", _importances)
    if _is_linear_booster(predictor) and (table.n_levels > 2).any():
        # It has no penalty by default, so the chance weights of many levels add up to a real one's.
        return None
    kernel = predictor.kernel if isinstance(predictor, _LIBSVM) else None
    if kernel == "linear" or _has_plain_weights(predictor):
        return Estimate("squared weights on standardised columns", squared_weights)
    if kernel in KERNELS:
        return Estimate("changes in the kernel objective at fixed multipliers", kernel_changes)
    if isinstance(predictor, _LEAST_SQUARES):
        return _wald("squared error", squared_error)
    if isinstance(predictor, linear_model.LogisticRegression | LogisticElasticNetCV):
        return _wald("deviance", deviance)
    if library_of(predictor):
        return Estimate("the trees' importances, as shares of their total gain", _total_gains)
    # An ensemble's importances are its members', which only scikit-learn's trees give as gains.
    has_importances = hasattr(type(predictor), "feature_importances_")
    if has_importances and all(
        is_a(member, "BaseDecisionTree", "BaseForest") for member in wrapped(predictor)
    ):
        return Estimate("the trees' importances", _importances)
    return None


def _has_plain_weights(predictor: Any) -> bool:
    if isinstance(predictor, linear_model.SGDClassifier):
        return "hinge" in predictor.loss
    return _is_linear_booster(predictor) or isinstance(predictor, svm.LinearSVC | svm.LinearSVR)


def _is_linear_booster(predictor: Any) -> bool:
    return is_a(predictor, "XGBModel", library="xgboost") and predictor.booster == "gblinear"


def _wald(name: str, cost: Cost) -> Estimate:
    return Estimate(f"Wald estimates of the rise in {name}", partial(wald_scores, cost), cost)


def _joint_weights(trained: Trained, _: Context) -> Floats:
    spreads = variances(np.asarray(trained.y, np.float64), trained.weights)
    squares = quotient(1, spreads) @ np.square(trained.coefficients)
    return trained.per_column(squares * variances(trained.inputs, trained.weights))


def _total_gains(trained: Trained, _: Context) -> Floats:
    library = library_of(trained.predictor)
    assert library is not None
    gains = library.total_gains(trained.predictor)
    return trained.per_column(gains / (gains.sum() or 1))


def _importances(trained: Trained, _: Context) -> Floats:
    return trained.per_column(trained.predictor.feature_importances_)

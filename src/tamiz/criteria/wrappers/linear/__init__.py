"""Discriminants, least squares and logistic regression, updated a column at a time."""

from tamiz.criteria.wrappers.fast import FastModel
from tamiz.criteria.wrappers.linear.lda import LinearDiscriminant
from tamiz.criteria.wrappers.linear.least_squares import LeastSquares, Ridge, RidgeClassifier
from tamiz.criteria.wrappers.linear.logistic import Logistic
from tamiz.criteria.wrappers.linear.qda import QuadraticDiscriminant

MODELS: dict[str, type[FastModel]] = {
    "LinearDiscriminantAnalysis": LinearDiscriminant,
    "QuadraticDiscriminantAnalysis": QuadraticDiscriminant,
    "LinearRegression": LeastSquares,
    "Ridge": Ridge,
    "RidgeClassifier": RidgeClassifier,
    "LogisticRegression": Logistic,
}

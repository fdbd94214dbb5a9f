"""Embedded elimination against scikit-learn's recursive feature elimination."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import IF_GENERATED, Report, literature, timed
from tamiz import FeatureSelector, criteria


def genes():
    """The colon data, standardised and without its exact copies; or a table of its shape."""
    if (colon := literature("colon")) is None:
        X, y = make_classification(62, 1991, n_informative=10, random_state=0)
        return scale(X), y
    X, y = colon
    distinct = np.sort(np.unique(X, axis=1, return_index=True)[1])
    return scale(np.log(X[:, distinct])), y


@threadpool_limits.wrap(1)
def race(report, job, peer, X, y, size, exact=None):
    """`exact` is a peer whose columns must be tamiz's; by default, the two rank differently."""
    selector = FeatureSelector(criteria.Embedded(peer.estimator), n_features=size)
    seconds, ours = timed(lambda: selector.fit(X, y).get_support())
    peer_seconds, theirs = timed(lambda: peer.fit(X, y).get_support(), repeats=1, warm=False)
    if exact is None:
        same = f"{ours.sum()} and {theirs.sum()} columns, {(ours & theirs).sum()} shared"
    else:
        same = np.array_equal(ours, theirs if exact is peer else exact.fit(X, y).get_support())
    report.race(job, type(peer).__name__, peer_seconds, seconds, same=same)


def run():
    report = Report(
        "Embedded elimination",
        "One column per step, on one core. Genes: 62 rows by 1,991 columns, down to 8. Tall: 1,000 "
        "rows by 200 columns, down to 10. The SVM's columns are compared with those of `RFE` at a "
        "tolerance of 1e-8, and its time with that of `RFE` at the default. For ridge and logistic "
        "regression tamiz ranks by Wald's estimate, and `RFE` by the weights. In a fold the "
        "columns are not quite standardised, and only tamiz allows for that, so `RFECV` can choose "
        "another size." + IF_GENERATED,
    )
    X, y = genes()
    svm, ridge, logistic = SVC(kernel="linear"), RidgeClassifier(), LogisticRegression()
    tight = RFE(SVC(kernel="linear", tol=1e-8), n_features_to_select=8)
    race(report, "Linear SVM, genes", RFE(svm, n_features_to_select=8), X, y, 8, tight)
    linear = {"Ridge": ridge, "Logistic regression": logistic}
    for name, model in linear.items():
        race(report, f"{name}, genes", RFE(model, n_features_to_select=8), X, y, 8)
    for name, model in {"Linear SVM": svm, **linear}.items():
        race(report, f"{name}, 400 genes, size by five folds", RFECV(model), X[:, :400], y, None)
    X, y = make_classification(1000, 200, n_informative=10, n_redundant=10, random_state=0)
    X = scale(X)
    for name, model in linear.items():
        race(report, f"{name}, tall", RFE(model, n_features_to_select=10), X, y, 10)
        race(report, f"{name}, tall, size by five folds", RFECV(model), X, y, None)
    X, y = make_classification(1000, 100, n_informative=10, n_redundant=10, random_state=0)
    peer = RFE(LinearSVC(dual=False), n_features_to_select=10)
    race(report, "LinearSVC, 1,000 rows, 10 of 100", peer, scale(X), y, 10, exact=peer)
    yield report

"""Embedded elimination against scikit-learn's recursive feature elimination."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFE, RFECV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, LinearSVC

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


def race(report, job, peer, X, y, size, target=None):
    selector = FeatureSelector(criteria.Embedded(peer.estimator), n_features=size)
    seconds, ours = timed(lambda: selector.fit(X, y).get_support(), repeats=2, warm=False)
    peer_seconds, theirs = timed(lambda: peer.fit(X, y).get_support(), repeats=2, warm=False)
    same = np.array_equal(ours, theirs) if size else f"{ours.sum()} and {theirs.sum()} columns"
    report.race(job, type(peer).__name__, peer_seconds, seconds, same=same, target=target)


def run():
    report = Report(
        "Embedded elimination",
        "One column per step, on one core. Genes: 62 rows by 1,991 columns, down to 8. In a fold "
        "the columns are not quite standardised, and only tamiz allows for that, so `RFECV` can "
        "choose another size." + IF_GENERATED,
    )
    X, y = genes()
    svm, liblinear = SVC(kernel="linear"), LinearSVC(dual=False)
    race(report, "Linear SVM, genes", RFE(svm, n_features_to_select=8), X, y, 8, target=1)
    scaled = RFE(
        make_pipeline(StandardScaler(), svm),
        n_features_to_select=8,
        importance_getter="named_steps.svc.coef_",
    )
    race(report, "The same behind a scaler", scaled, X, y, 8)
    race(report, "400 genes, size by five folds", RFECV(svm), X[:, :400], y, None)
    X, y = make_classification(1000, 100, n_informative=10, n_redundant=10, random_state=0)
    tall = RFE(liblinear, n_features_to_select=10)
    race(report, "LinearSVC, 1,000 rows, 10 of 100", tall, scale(X), y, 10)
    yield report

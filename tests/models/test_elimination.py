"""Eliminations that update their model, against those that refit it at every step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tamiz import FeatureSelector
from tamiz.criteria import Embedded
from tamiz.models.elimination import fast
from tamiz.models.elimination.base import Gram
from tamiz.searches import Eliminate

SVM = SVC(kernel="linear", C=0.3, tol=1e-9)
LOGISTIC = LogisticRegression(C=0.5, tol=1e-10, solver="newton-cg")


@pytest.fixture(autouse=True)
def _update_small_tables_too(monkeypatch):
    monkeypatch.setattr(fast, "FEWEST_COLUMNS", 2)


def data(n_rows, n_columns, n_classes):
    X, y = make_classification(
        n_rows, n_columns, n_informative=4, n_classes=n_classes or 2, random_state=0
    )
    X = pd.DataFrame(X * np.linspace(0.5, 2, n_columns) + 1).add_prefix("n")
    X.loc[::7, "n2"] = np.nan
    X["n3"] = np.where(X["n3"] > 1, "yes", "no")
    return X, y if n_classes else y + X["n1"] / 3


def is_updated(result):
    return any("updated" in note for note in result.notes)


def assert_as_refitted(selector, X, y, monkeypatch, **rows):
    found = selector.fit(X, y, **rows).result_
    monkeypatch.setattr(fast, "FEWEST_COLUMNS", 10**9)
    expected = selector.fit(X, y, **rows).result_
    assert is_updated(found)
    assert not is_updated(expected)
    assert found.trace["removed"].tolist() == expected.trace["removed"].tolist()
    assert_allclose(found.trace["score"], expected.trace["score"], rtol=1e-4)
    assert found.best.features == expected.best.features
    assert found.cv_scores.keys() == expected.cv_scores.keys()
    for size, scores in expected.cv_scores.items():
        assert_allclose(found.cv_scores[size], scores, atol=1e-5)


@pytest.mark.parametrize("shape", [(21, 26), (60, 9)])
@pytest.mark.parametrize(
    ("model", "n_classes", "scoring", "is_weighted"),
    [
        (SVM, 2, "roc_auc", False),
        (make_pipeline(StandardScaler(), SVM), 3, "accuracy", True),
        (Ridge(3), 0, "r2", True),
        (make_pipeline(StandardScaler(), RidgeClassifier()), 2, "f1", False),
        (RidgeClassifier(), 3, "balanced_accuracy", True),
        (make_pipeline(StandardScaler(), LOGISTIC), 2, "neg_log_loss", True),
        (LOGISTIC, 3, "neg_log_loss", False),
    ],
)
def test_every_step_and_fold_is_the_refitted_one(
    model, n_classes, scoring, is_weighted, shape, monkeypatch
):
    X, y = data(*shape, n_classes)
    weights = np.arange(len(y)) % 3 + 1 if is_weighted else None
    selector = FeatureSelector(Embedded(model, scoring, cv=2), n_features=(3, shape[1]))
    assert_as_refitted(selector, X, y, monkeypatch, sample_weight=weights)


def test_an_svm_is_updated_under_any_step_and_limits(monkeypatch):
    limits = {"keep": ["n0"], "feature_groups": [["n4", "n5"]]}
    selector = FeatureSelector(Embedded(SVM), Eliminate(4), 5, **limits)
    assert_as_refitted(selector, *data(30, 40, 2), monkeypatch)


def test_a_huge_column_leaves_no_rounding_error_behind():
    train = np.random.default_rng(0).normal(size=(40, 5))
    train[0] *= 1e9
    gram = Gram(train, np.arange(40))
    gram.shrink(np.array([0]), np.arange(1, 40))
    assert_allclose(gram.matrix, train[1:].T @ train[1:])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(max_iter=1),
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(solver="liblinear"),
        RidgeClassifier(1e-9),
        type("Own", (RidgeClassifier,), {})(),
    ],
)
def test_a_model_that_the_updates_would_not_reproduce_is_refitted(model):
    selector = FeatureSelector(Embedded(model), n_features=7).fit(*data(60, 9, 2))
    assert not is_updated(selector.result_)


def test_a_resumed_elimination_ends_alike(tmp_path):
    X, y = data(21, 26, 2)
    selector = FeatureSelector(Embedded(LOGISTIC, "neg_log_loss", cv=2))
    expected = selector.fit(X, y).result_.trace
    selector.set_params(checkpoint=tmp_path / "run", max_evaluations=30).fit(X, y)
    found = selector.set_params(max_evaluations=None).fit(X, y).result_.trace
    assert found["removed"].tolist() == expected["removed"].tolist()

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold

from tamiz import FeatureSelector
from tamiz.criteria import Embedded
from tamiz.models.lasso import LogisticElasticNetCV
from tamiz.models.registry import named_model


def data(n_classes):
    options = {"n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1, "shuffle": False}
    return make_classification(120, 20, n_classes=n_classes, flip_y=0.1, random_state=0, **options)


@pytest.mark.parametrize(("n_classes", "l1_ratio"), [(2, 1), (2, 0.5), (3, 1)])
def test_the_weights_meet_the_conditions_for_the_optimum(n_classes, l1_ratio):
    X, y = data(n_classes)
    weights = np.arange(len(y)) % 3 + 1
    model = LogisticElasticNetCV(l1_ratio, n_alphas=10, cv=2, tol=1e-6).fit(X, y, weights)
    residuals = (np.eye(n_classes)[y] - model.predict_proba(X))[:, -len(model.coef_) :].T
    residuals *= weights / weights.sum()
    slopes = (residuals @ X / model.alpha_ - (1 - l1_ratio) * model.coef_) / l1_ratio
    used = model.coef_ != 0
    assert 0 < used.sum() < used.size
    assert_allclose(slopes[used], np.sign(model.coef_[used]), atol=0.01)
    assert (np.abs(slopes[~used]) <= 1.01).all()
    assert_allclose(residuals.sum(axis=1), 0, atol=1e-5)


def test_a_weight_is_a_repeated_row():
    X, y = data(2)
    weights = np.arange(len(y)) % 3 + 1
    rows = np.repeat(np.arange(len(y)), weights)
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    repeated = [[np.flatnonzero(np.isin(rows, side)) for side in fold] for fold in folds]
    found = LogisticElasticNetCV(cv=folds).fit(X, y, weights)
    assert_allclose(
        found.coef_, LogisticElasticNetCV(cv=repeated).fit(X[rows], y[rows]).coef_, atol=0.01
    )


@pytest.mark.parametrize("name", ["lasso", "elastic-net"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_ranking_keeps_the_true_columns_and_few_others(name, task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40))
    y = 1e4 * (X[:, :3].sum(axis=1) + rng.normal(size=200))
    y = np.where(y > 0, "high", "low") if task == "classification" else y
    support = FeatureSelector(Embedded(named_model(name, task)), "rank").fit(X, y).get_support()
    assert support[:3].all()
    assert support.sum() < 30

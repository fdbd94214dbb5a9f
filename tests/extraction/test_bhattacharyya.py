from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from tamiz import FeatureExtractor, FeatureSelector
from tamiz.criteria.covariance_matrices import RIDGE
from tamiz.engine.budget import Budget, Stop
from tamiz.extraction.bhattacharyya import Distance


def moments(X, y):
    classes = [X[y == label] for label in np.unique(y)]
    means = np.array([own.mean(axis=0) for own in classes])
    return means, np.array([np.atleast_2d(np.cov(own.T)) for own in classes])


def plain_distance(X, y):
    total = 0.0
    for (mean, own), (other_mean, other) in combinations(zip(*moments(X, y), strict=True), 2):
        pooled, apart = (own + other) / 2, mean - other_mean
        spreads = np.linalg.det(pooled) / np.sqrt(np.linalg.det(own) * np.linalg.det(other))
        total += apart @ np.linalg.solve(pooled, apart) / 8 + np.log(spreads) / 2
    return total


def gaussians(seed, n_classes, width=6):
    rng = np.random.default_rng(seed)
    X = np.vstack(
        [
            rng.normal(size=(50, width)) @ rng.normal(size=(width, width)) + rng.normal(size=width)
            for _ in range(n_classes)
        ]
    )
    return X, np.repeat(np.arange(n_classes), 50)


@pytest.mark.parametrize(("n_classes", "size"), [(2, 1), (2, 3), (4, 2)])
def test_the_gradient_agrees_with_finite_differences(n_classes, size):
    X, y = gaussians(0, n_classes)
    directions = np.random.default_rng(1).normal(size=(6, size))
    value, gradient = Distance(*moments(X, y)).with_gradient(directions)
    steps = 1e-5 * np.eye(directions.size).reshape(-1, *directions.shape)
    rises = [
        plain_distance(X @ (directions + step), y) - plain_distance(X @ (directions - step), y)
        for step in steps
    ]
    assert value == pytest.approx(plain_distance(X @ directions, y), rel=1e-10)
    assert_allclose(gradient.ravel(), np.array(rises) / 2e-5, rtol=0, atol=1e-7)


TABLES = {
    "iris": load_iris(return_X_y=True),
    "wine": load_wine(return_X_y=True),
    "breast cancer": load_breast_cancer(return_X_y=True),
    **{f"gaussians {seed}": gaussians(seed, 2 + seed) for seed in range(3)},
}


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("name", TABLES)
def test_it_beats_the_best_subset_and_fisher(name, size):
    X, y = TABLES[name]
    extractor = FeatureExtractor("bhattacharyya", size).fit(X, y)
    subset = FeatureSelector("bhattacharyya", "exhaustive", size).fit(X, y)
    fisher = FeatureExtractor("fisher", min(size, y.max())).fit(X, y)
    assert extractor.score_ == pytest.approx(plain_distance(extractor.transform(X), y), rel=1e-8)
    assert fisher.score_ == pytest.approx(plain_distance(fisher.transform(X), y), rel=1e-8)
    assert extractor.score_ > max(subset.score_, fisher.score_)


def test_it_ends_where_the_gradient_vanishes():
    X, y = TABLES["wine"]
    directions = FeatureExtractor("bhattacharyya", 3).fit(X, y).loadings_.to_numpy()
    gradient = Distance(*moments(X / X.std(axis=0), y)).with_gradient(directions)[1]
    assert np.abs(gradient).max() < 1e-4


def test_it_finds_classes_that_differ_only_in_spread():
    rng = np.random.default_rng(0)
    y, rotation = np.arange(2000) % 2, np.linalg.qr(rng.normal(size=(8, 8)))[0]
    hidden = rng.normal(size=(2000, 8))
    hidden[y == 1, :2] *= [5, 0.3]
    X = hidden @ rotation
    extractor = FeatureExtractor("bhattacharyya", 2).fit(X, y)
    found = np.abs(np.corrcoef(extractor.transform(X).T, hidden[:, :2].T)[:2, 2:])
    assert found.max(axis=0).min() > 0.99
    assert extractor.score_ >= plain_distance(hidden[:, :2], y)


def test_the_promise_holds_where_a_class_has_no_spread():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(24, 40)), np.arange(24) % 2
    extractor = FeatureExtractor("bhattacharyya", 2).fit(X, y)
    subset = FeatureSelector("bhattacharyya", "exhaustive", 2).fit(X, y)
    assert extractor.score_ >= max(subset.score_, FeatureExtractor("fisher").fit(X, y).score_)
    assert "select columns first" in extractor.notes_[0]


@pytest.mark.filterwarnings("ignore:It stopped before")
def test_a_budget_also_stops_the_search_for_the_best_subset(monkeypatch):
    X, y = TABLES["breast cancer"]
    extractor, budget = FeatureExtractor("bhattacharyya", 5), Budget()
    fit_table, results = FeatureSelector.fit_table, []

    def run_out_and_fit(selector, *arguments):
        budget._deadline, budget.has_result = 0, True
        results.append(fit_table(selector, *arguments).result_)
        return selector

    monkeypatch.setattr(FeatureSelector, "fit_table", run_out_and_fit)
    with pytest.raises(Stop):
        extractor.fit_table(extractor.table_of(X, y), budget)
    assert results[0].stop_reason == "time_limit"


@pytest.mark.parametrize("seed", range(5))
def test_on_a_wide_table_it_reaches_the_peak_where_each_class_is_a_point(seed):
    X, y = np.random.default_rng(seed).integers(3, size=(40, 300)), np.arange(40) % 2
    # The points are two standard deviations apart, and their variance is the ridge.
    assert FeatureExtractor("bhattacharyya", 2).fit(X, y).score_ >= 0.999 * 2**2 / RIDGE / 8

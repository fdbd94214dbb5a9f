import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from tamiz import FeatureSelector
from tamiz.criteria import covariance


@pytest.mark.parametrize(
    ("criterion", "shape", "size", "search"),
    [
        ("mahalanobis", (200, 60), 57, "branch-and-bound"),
        ("mahalanobis", (200, 80), 10, "sffs"),
        ("mahalanobis", (200, 80), 2, "branch-and-bound"),
        ("mahalanobis", (60, 50), 10, "sffs"),
        ("r2", (200, 55), (9, 10), "sffs"),
        ("bhattacharyya", (200, 30), 28, "branch-and-bound"),
        ("bhattacharyya", (200, 40), 10, "sffs"),
    ],
)
def test_the_size_rule(criterion, shape, size, search):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    assert FeatureSelector(criterion, n_features=size).fit(X, y).result_.search == search


def test_only_a_search_that_nobody_asked_for_gives_up(monkeypatch):
    monkeypatch.setattr(covariance, "_MOST_UNASKED_EVALUATIONS", 5000)
    short, named, timed = (
        FeatureSelector("mahalanobis", n_features=10, **settings)
        .fit(*load_breast_cancer(return_X_y=True))
        .result_
        for settings in ({}, {"search": "branch-and-bound"}, {"time_limit": 1e6})
    )
    assert [own.proven_optimal for own in (short, named, timed)] == [False, True, True]
    assert short.best.score <= named.best.score < short.upper_bound
    assert any("branch-and-bound" in note for note in short.notes)

"""Published optima of the covariance criteria."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import tamiz
from tamiz import FeatureSelector


@pytest.fixture(scope="module")
def facts(reference):
    return json.loads((reference / "literature" / "facts.json").read_text())


@pytest.mark.parametrize(
    ("size", "best"), [(5, 11.276878018), (10, 12.784591437), (15, 13.344597767)]
)
def test_mahalanobis_on_breast_cancer(size, best):
    selector = FeatureSelector("mahalanobis", "branch-and-bound", size)
    assert selector.fit(*load_breast_cancer(return_X_y=True)).score_ == pytest.approx(
        best, abs=1e-9
    )
    assert selector.result_.proven_optimal


@pytest.mark.parametrize("search", ["exhaustive", "branch-and-bound"])
def test_r2_of_every_size_on_hitters(reference, facts, search):
    X, y = tamiz.read_table(reference / "literature" / "hitters.csv", "Salary")
    found = FeatureSelector("r2", search, (1, 19)).fit(X, y).result_.best_by_size
    for best in facts["hitters"]["best_subsets"]:
        assert list(found[best["size"]].names) == best["features"]
        assert found[best["size"]].score == pytest.approx(best["r2"], abs=1e-9)


@pytest.mark.parametrize(
    ("fact", "search", "size"),
    [("optimal_10", "branch-and-bound", 10), ("sequential_backward_7", "sbs", 7)],
)
def test_bhattacharyya_on_breast_cancer(facts, fact, search, size):
    X, y = load_breast_cancer(return_X_y=True)
    rows = np.concatenate([np.flatnonzero(y == 1)[:178], np.flatnonzero(y == 0)[:106]])
    selector = FeatureSelector("bhattacharyya", search, size).fit(X[rows], y[rows])
    expected = facts["wdbc_bhattacharyya"][fact]
    assert selector.get_support(indices=True).tolist() == expected["features"]
    assert selector.score_ == pytest.approx(expected["J"], abs=1e-9)

"""Figures from Weka 3.9.7 for the data that ships with scikit-learn, so these run anywhere."""

import pytest
from sklearn import datasets

import tamiz
from tamiz import FeatureSelector, MDLDiscretizer, criteria

# The cuts and scores of one `column`, the scores summed over all columns, and CFS by best first.
WEKA = {
    "wine": {
        "column": 4,
        "rows": [88.5],
        "candidates": [88.5, 133.0],
        "column_scores": [0.321107481417, 0.319549294702, 0.249724051348],
        "summed_scores": [6.80304719886, 5.069650602286, 4.567867051138],
        "subset": [0, 4, 5, 6, 9, 10, 11, 12],
        "merit": 0.809350623,
        "added": [1, 2, 3],
    },
    "breast_cancer": {
        "column": 0,
        "rows": [13.095, 15.045, 17.88],
        "candidates": [13.095, 15.045, 17.88],
        "column_scores": [0.540957286346, 0.296757243279, 0.389804663012],
        "summed_scores": [9.317996315314, 5.887928140763, 7.214803519531],
        "subset": [1, 6, 7, 13, 20, 22, 23, 26, 27],
        "merit": 0.667286195,
        "added": [18, 24],
    },
    "digits": {
        "column": 17,
        "rows": [1.5, 3.5],
        "candidates": [1.5, 3.5, 8.5],
        "column_scores": [0.2593760909, 0.158265363104, 0.104573562454],
        "summed_scores": [18.912297641182, 13.183383601857, 7.537753148367],
        "subset": [
            2, 5, 6, 9, 10, 12, 13, 18, 19, 20, 21, 22, 25, 26, 27, 28, 29, 30, 33, 34, 35, 36, 37,
            38, 41, 42, 43, 44, 46, 50, 51, 52, 53, 54, 58, 60, 61, 62,
        ],
        "merit": 0.664092025,
        "added": [],
    },
}  # fmt: skip
RANKINGS = ["info-gain", "gain-ratio", "symmetric-uncertainty"]


@pytest.fixture(scope="module", params=WEKA)
def case(request):
    return *getattr(datasets, f"load_{request.param}")(return_X_y=True), WEKA[request.param]


@pytest.mark.parametrize("cut_cost", ["rows", "candidates"])
def test_cut_points(case, cut_cost):
    X, y, weka = case
    cuts = MDLDiscretizer(cut_cost=cut_cost).fit(X, y).cut_points_[weka["column"]]
    assert cuts.tolist() == pytest.approx(weka[cut_cost], abs=1e-12)


def test_scores(case):
    X, y, weka = case
    for key, columns in [("column_scores", [weka["column"]]), ("summed_scores", range(X.shape[1]))]:
        scores = [tamiz.score(name, X, y, columns) for name in RANKINGS]
        assert scores == pytest.approx(weka[key], abs=1e-10)


@pytest.mark.parametrize("locally_predictive", [False, True])
def test_cfs(case, locally_predictive):
    X, y, weka = case
    cfs = criteria.CFS(weka_zero_rule=True, locally_predictive=locally_predictive)
    expected = sorted(weka["subset"] + (weka["added"] if locally_predictive else []))
    assert FeatureSelector(cfs).fit(X, y).get_support(indices=True).tolist() == expected
    assert tamiz.score(cfs, X, y, weka["subset"]) == pytest.approx(weka["merit"], abs=1e-7)

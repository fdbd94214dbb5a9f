"""Weka's cut points, entropy scores and CFS on the twelve reference sets."""

import json

import numpy as np
import pytest

from tamiz import FeatureSelector, MDLDiscretizer, criteria, read_table, searches
from tamiz.data.validation import make_table

SETS = [
    "breast-cancer", "credit-g", "diabetes", "glass", "ionosphere", "iris", "labor",
    "segment-challenge", "sonar", "soybean", "vote", "weather.nominal",
]  # fmt: skip
SCORES = {
    "info_gain": criteria.InfoGain,
    "gain_ratio": criteria.GainRatio,
    "symmetric_uncertainty": criteria.SymmetricUncertainty,
    "chi_squared": criteria.ChiSquared,
}

SEARCHES = {
    "best_first_forward": "best-first",
    "best_first_backward": searches.BestFirst(direction="backward"),
    "greedy_forward": "sfs",
    "greedy_backward": "sbs",
    "best_first_forward_locally_predictive": "best-first",
}


@pytest.fixture(scope="module", params=SETS)
def case(request, reference):
    folder = reference / "weka"
    X, y = read_table(folder / f"{request.param}.arff")
    return X, y, json.loads((folder / f"{request.param}.json").read_text())


@pytest.mark.parametrize(
    ("cut_cost", "key"), [("rows", "cut_points"), ("candidates", "cut_points_better_encoding")]
)
def test_cut_points(case, cut_cost, key):
    X, y, weka = case
    found = dict(zip(X, MDLDiscretizer(cut_cost=cut_cost).fit(X, y).cut_points_, strict=True))
    assert list(found) == weka["features"]
    for name, cuts in found.items():
        assert cuts.tolist() == pytest.approx(weka[key].get(name, []), abs=1e-12), name


@pytest.mark.parametrize("missing", ["distribute", "separate"])
def test_scores(case, missing):
    X, y, weka = case
    table = make_table(X, y)
    for key, criterion in SCORES.items():
        scores = criterion(missing=missing).bind(table).feature_scores(tuple(range(X.shape[1])))
        expected = weka[key + ("_missing_separate" if missing == "separate" else "")]
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-10, err_msg=key)


def test_cfs_merits(case):
    X, y, weka = case
    merit = criteria.CFS(weka_zero_rule=True).bind(make_table(X, y))
    for known in weka["cfs_merits"]:
        assert merit.score(tuple(known["subset"])) == pytest.approx(known["merit"], abs=1e-7)


@pytest.mark.parametrize("key", SEARCHES)
def test_cfs_subsets(case, key):
    X, y, weka = case
    cfs = criteria.CFS(weka_zero_rule=True, locally_predictive=key.endswith("predictive"))
    selector = FeatureSelector(cfs, SEARCHES[key]).fit(X, y)
    assert selector.get_support(indices=True).tolist() == weka["cfs"][key]["selected"]
    assert selector.score_ == pytest.approx(weka["cfs"][key]["merit"], abs=1e-7)

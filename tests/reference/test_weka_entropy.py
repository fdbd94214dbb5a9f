"""Weka's cut points, entropy scores and CFS on the twelve reference sets."""

import json

import numpy as np
import pytest

from tamiz import criteria, read_table
from tamiz.data.building import make_table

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


@pytest.fixture(scope="module", params=SETS)
def case(request, shared):
    folder = shared / "reference" / "weka"
    X, y = read_table(folder / f"{request.param}.arff")
    return X, y, json.loads((folder / f"{request.param}.json").read_text())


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


def test_locally_predictive_pass(case):
    X, y, weka = case
    merit = criteria.CFS(weka_zero_rule=True, locally_predictive=True).bind(make_table(X, y))
    found = weka["cfs"]["best_first_forward"]["selected"]
    enlarged = sorted([*found, *merit.completed(tuple(found))])
    assert enlarged == weka["cfs"]["best_first_forward_locally_predictive"]["selected"]

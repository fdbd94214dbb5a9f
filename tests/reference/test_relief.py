"""ReliefF against Weka's weights, and on Madelon."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

from tamiz import read_table
from tamiz.criteria import ReliefF
from tamiz.data.validation import make_table

WEKA_SETS = [
    "breast-cancer", "credit-g", "diabetes", "glass", "ionosphere", "iris", "labor",
    "segment-challenge", "sonar", "soybean", "vote", "weather.nominal",
]  # fmt: skip


@pytest.mark.parametrize("name", WEKA_SETS)
def test_weights_are_wekas(reference, name):
    folder = reference / "weka"
    expected = json.loads((folder / f"{name}.json").read_text())["relieff"]
    scores = ReliefF().bind(make_table(*read_table(folder / f"{name}.arff"))).scores
    assert_allclose(scores, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_weights_on_scikit_learns_data_are_wekas(reference, name):
    path = reference / "weka" / "scikit-learn" / f"{name}.json"
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    scores = ReliefF().bind(make_table(X, y)).scores
    assert_allclose(scores, json.loads(path.read_text())["relieff"], rtol=0, atol=1e-10)


def test_madelons_relevant_columns_come_first(reference):
    folder = reference / "literature"
    relevant = json.loads((folder / "facts.json").read_text())["madelon"]["relevant_columns"]
    with np.load(folder / "madelon.npz") as data:
        scores = ReliefF().bind(make_table(data["X"][:2000], data["y"][:2000])).scores
    assert sorted(np.argsort(-scores)[:20]) == relevant

"""The scores around `MixedNB`, against refitting it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB

from tamiz.models.naive_bayes import MixedNB
from tamiz.models.registry import named_model
from tests.models.incremental.agreement import (
    MORE_CLASSES,
    TWO_CLASSES,
    assert_agrees,
    bind,
    raw_problem,
)


@pytest.mark.parametrize(("n_classes", "scorings"), [(2, TWO_CLASSES), (3, MORE_CLASSES)])
def test_numbers_categories_and_missing_values(n_classes, scorings):
    X, y = raw_problem(0, n_classes)
    assert_agrees(MixedNB(), X, y, scorings, subset=(0, 1, 2), declines=n_classes > 2)  # one tie


def test_weights():
    X, y = raw_problem(1)
    weights = np.linspace(0.5, 3, len(y))
    assert_agrees(MixedNB(alpha=0.3), X, y, ["neg_log_loss"], subset=(1, 2), sample_weight=weights)


def test_the_named_model_reads_labels_as_categories():
    rng = np.random.default_rng(2)
    codes = rng.integers(0, 12, (600, 2))
    y = rng.random(600) < np.where(codes[:, 0] % 3 == 0, 0.9, 0.1)
    X = pd.DataFrame(codes).map("level {}".format)
    model = named_model("naive-bayes", "classification")
    expected = cross_val_score(CategoricalNB(), codes, y, scoring="neg_log_loss").mean()
    for fast in (True, False):
        objective = bind(model, X, y, scoring="neg_log_loss", fast=fast)
        assert objective.score((0, 1)) == pytest.approx(expected)

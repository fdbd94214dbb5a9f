"""The scores around `MixedNB`, against refitting it."""

import numpy as np
import pytest

from tamiz.models.naive_bayes import MixedNB
from tests.criteria.incremental.agreement import (
    MORE_CLASSES,
    TWO_CLASSES,
    assert_agrees,
    raw_problem,
)


@pytest.mark.parametrize(("n_classes", "scorings"), [(2, TWO_CLASSES), (3, MORE_CLASSES)])
def test_numbers_flags_and_missing_values(n_classes, scorings):
    X, y = raw_problem(0, n_classes)
    X = X.drop(columns=["colour", "town"])
    assert_agrees(MixedNB(), X, y, scorings, subset=(0, 1, 2), declines=n_classes > 2)  # one tie


def test_weights():
    X, y = raw_problem(1)
    X, weights = X.drop(columns=["colour", "town"]), np.linspace(0.5, 3, len(y))
    assert_agrees(MixedNB(alpha=0.3), X, y, ["neg_log_loss"], subset=(1, 2), sample_weight=weights)

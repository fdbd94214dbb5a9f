"""A kind of target that tamiz has never met, in one class."""

import numpy as np
import pandas as pd
import pytest

import tamiz
from tamiz import FeatureSelector
from tamiz.data.targets.base import Target
from tamiz.data.targets.losses import Loss


class Direction(Target):
    """An angle, whose 0 and 360 degrees are the same: a point on a circle."""

    task, holds, scoring = "direction", "directions", "mean_cosine"

    class Distance(Loss):
        regression, has_dispersion, is_quadratic = "circular regression", True, True

        def constant(self):
            return np.average(self.y, axis=0, weights=self.weights)

        def by_row(self, raw):
            return np.square(raw - self.y.T).sum(axis=0) / 2

        def differentiate(self, raw, gradients, hessians):
            gradients[:], hessians[:] = (raw - self.y.T) * self.weights, self.weights

        def predictions(self, raw):
            return raw.T

        raw_of = predictions

    def take_responses(self, rows):
        return np.array([np.cos(self.values[rows]), np.sin(self.values[rows])])

    def loss(self, weights):
        return self.Distance(self.responses.T, weights)

    def score(self, predictions, test, weights, among):
        errors = np.arctan2(predictions[:, 1], predictions[:, 0]) - self.values[test]
        return np.average(np.cos(errors), weights=weights[test])


@pytest.fixture(scope="module")
def wind():
    """Read as a number, the angle has no correlation with `east`."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(500, 5)), columns=["east", "north", "a", "b", "c"])
    east, north = X[["east", "north"]].to_numpy().T + random.normal(0, 0.3, (2, 500))
    angles = np.arctan2(north, east)
    return X, Direction(angles, np.empty(0), angles)


@pytest.mark.parametrize("criterion", [None, "correlation", "anova-f"])
def test_it_goes_through_the_default_and_the_rankings(wind, criterion):
    selector = FeatureSelector(criterion).fit(*wind)
    assert selector.result_.task == "direction"
    assert selector.get_support()[:2].all()
    assert selector.feature_scores_[:2].min() > 5 * selector.feature_scores_[2:].max()


@pytest.mark.parametrize("criterion", [None, "correlation"])
def test_it_goes_through_assess_and_explain(wind, criterion):
    found = tamiz.assess(FeatureSelector(criterion, n_features=2), *wind, cv=3)
    assert found.scoring == "mean_cosine"
    assert found.chance_score < 0.2 < 0.85 < found.score
    reasons = tamiz.explain(found.selector, *wind)["reason"]
    assert reasons.tolist() == ["relevant"] * 2 + ["irrelevant"] * 3


def test_a_method_that_cannot_take_it_names_one_that_can(wind):
    with pytest.raises(ValueError, match=r"read as directions\. Use 'auto'"):
        FeatureSelector("cfs").fit(*wind)

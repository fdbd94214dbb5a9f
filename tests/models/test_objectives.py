"""A model with a quantile, Poisson or Tweedie objective is scored by that loss."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tamiz
from tamiz import FeatureSelector
from tamiz.criteria import Embedded, Wrapper
from tamiz.models.objectives import Deviance, Pinball, trained_loss
from tests.models.test_libraries import booster

RANDOM, N = np.random.default_rng(0), 600
X = pd.DataFrame(RANDOM.normal(size=(N, 3)), columns=["noise", "spread", "other"])
AMOUNT = np.exp(X["spread"]) * RANDOM.gamma(2, size=N)


def pinball(level):
    return partial(metrics.mean_pinball_loss, alpha=level)


def deviance(power):
    return partial(metrics.mean_tweedie_deviance, power=power)


@pytest.mark.parametrize(
    ("library", "setting", "metric"),
    [
        ("sklearn", {"loss": "quantile", "quantile": 0.8}, pinball(0.8)),
        ("sklearn", {"loss": "gamma"}, deviance(2)),
        ("lightgbm", {"objective": "quantile", "verbose": -1}, pinball(0.9)),
        ("lightgbm", {"objective": "poisson", "verbose": -1}, deviance(1)),
        ("lightgbm", {"objective": "tweedie", "tweedie_variance_power": 1.2}, deviance(1.2)),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.1}, pinball(0.1)),
        ("xgboost", {"objective": "reg:tweedie"}, deviance(1.5)),
        ("xgboost", {"objective": "count:poisson"}, deviance(1)),
        ("catboost", {"loss_function": "Quantile"}, pinball(0.5)),
        ("catboost", {"objective": "Quantile:alpha=0.7"}, pinball(0.7)),
        ("catboost", {"loss_function": "Tweedie:variance_power=1.3"}, deviance(1.3)),
    ],
)
def test_a_wrapper_scores_the_models_loss(library, setting, metric):
    quiet = {"verbose": False, "allow_writing_files": False} if library == "catboost" else {}
    model = booster(library, "Regressor", 5, random_state=0, **setting, **quiet)
    scorer = metrics.make_scorer(lambda y, predicted: -metric(y, predicted))
    expected = cross_val_score(model, X[["spread"]], AMOUNT, scoring=scorer, cv=2).mean()
    found = tamiz.score(Wrapper(model, cv=2), X, AMOUNT, ["spread"])
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (make_pipeline(StandardScaler(), linear_model.PoissonRegressor()), Deviance(1)),
        (linear_model.TweedieRegressor(power=1.5), Deviance(1.5)),
        (linear_model.TweedieRegressor(), None),
        (linear_model.QuantileRegressor(quantile=0.2), Pinball(0.2)),
        (GradientBoostingRegressor(loss="quantile", alpha=0.3), Pinball(0.3)),
        (GradientBoostingRegressor(), None),
        (RandomForestRegressor(criterion="poisson"), Deviance(1)),
        (TransformedTargetRegressor(linear_model.PoissonRegressor()), None),
        (TransformedTargetRegressor(), None),
        ("ridge", None),
    ],
)
def test_scikit_learns_losses(model, loss):
    assert trained_loss(model) == loss


@pytest.mark.parametrize("criterion", [Wrapper, Embedded])
def test_a_column_that_sets_only_the_spread_is_kept_for_a_quantile(criterion):
    y = np.exp(X["spread"] / 2) * np.random.default_rng(1).normal(size=N)
    model = booster("sklearn", "Regressor", loss="quantile", quantile=0.9, max_depth=2)
    selector = FeatureSelector(criterion(model, cv=3))
    assert "spread" in selector.fit(X, y).get_feature_names_out()
    found = tamiz.assess(selector, X, y, cv=KFold(3))
    constant, scorer = DummyRegressor(strategy="quantile", quantile=0.9), Pinball(0.9)
    chance = cross_val_score(
        constant, X, y, scoring=scorer, cv=3, params={"sample_weight": np.ones(N)}
    )
    assert found.scoring == "neg_mean_pinball_loss"
    assert found.score > found.chance_score == pytest.approx(chance.mean())


def test_a_scoring_that_is_given_wins():
    model = linear_model.PoissonRegressor()
    expected = cross_val_score(model, X, AMOUNT, scoring="r2", cv=2).mean()
    assert tamiz.score(Wrapper(model, "r2", 2), X, AMOUNT, list(X)) == pytest.approx(expected)

"""The scores around histogram boosting, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
from sklearn.ensemble import HistGradientBoostingRegressor as Regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz.criteria.embedded_boosting import BinnedBoosting
from tamiz.data.validation import make_table
from tamiz.models.fit import Trainer
from tamiz.models.libraries import library_of
from tamiz.utils.errors import InputError
from tests.models.incremental.agreement import (
    MORE_CLASSES,
    NUMBERS,
    TWO_CLASSES,
    assert_agrees,
    bind,
    is_fast,
    numeric_problem,
    raw_problem,
)

SCORINGS = {0: NUMBERS, 2: TWO_CLASSES, 3: MORE_CLASSES}


def booster(n_classes, **parameters):
    kind = Classifier if n_classes else Regressor
    return kind(**{"max_iter": 5, "learning_rate": 0.3, "random_state": 0, **parameters})


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_categories_and_missing_values(n_classes):
    X, y = raw_problem(0, n_classes, n_rows=500)
    assert_agrees(booster(n_classes), X, y, SCORINGS[n_classes], subset=(1, 2, 3, 5), cv=2)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {"class_weight": "balanced", "max_bins": 3}),
        (3, {"early_stopping": True, "max_iter": 40, "n_iter_no_change": 2, "learning_rate": 0.5}),
        (0, {"early_stopping": True, "max_iter": 40, "validation_fraction": None, "tol": 0.1}),
    ],
)
def test_parameters_with_weights(n_classes, parameters):
    X, y = raw_problem(1, n_classes, n_rows=300)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    model, scoring = booster(n_classes, **parameters), "neg_log_loss" if n_classes else "r2"
    assert_agrees(model, X, y, [scoring], subset=(0, 1, 2, 5), cv=2, sample_weight=weights)


def test_many_rows_stop_early_by_themselves():
    X, y = numeric_problem(2, 2, n_rows=20_100, n_columns=1)
    model = booster(2, max_iter=100, n_iter_no_change=2, learning_rate=1.0)
    assert model.fit(X[:10_050], y[:10_050]).n_iter_ < 100
    assert_agrees(model, X.astype(np.float32), y, ["neg_log_loss"], subset=(), cv=2)


@pytest.mark.parametrize(
    "model",
    [
        Regressor(loss="absolute_error"),
        Regressor(max_features=0.5),
        Regressor(monotonic_cst=[1, 0, 0, 0, 0]),
        Regressor(interaction_cst="pairwise"),
        Regressor(early_stopping=True, scoring="r2"),
        Regressor(max_leaf_nodes=0),
        make_pipeline(StandardScaler(), Regressor()),
    ],
)
def test_other_parameters_take_the_plain_path(model):
    assert not is_fast(bind(model, *numeric_problem(3, 0)))


def test_a_fold_that_scikit_learn_refuses_gives_its_error():
    model = booster(2, early_stopping=True, validation_fraction=1)
    with pytest.raises(InputError, match="test_size"):
        bind(model, *numeric_problem(4)).score((0,))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_embedded_gains_and_scores(n_classes):
    trainer = Trainer(booster(n_classes), make_table(*raw_problem(5, n_classes, n_rows=300)))
    shortcut = BinnedBoosting.of(trainer, lambda: None)
    columns, (train, test) = np.array([0, 1, 2, 5]), np.split(np.arange(300), [200])
    score, in_fold = shortcut.in_fold(columns, (train, test), 0)
    assert score == pytest.approx(trainer.held_out(columns, [(train, test)])[0])
    for rows, shares in ((train, in_fold), (None, shortcut.scores(columns))):
        model = trainer.fit(columns, rows)[-1]
        gains = library_of(model).total_gains(model)
        np.testing.assert_allclose(shares, gains / gains.sum(), atol=1e-10)

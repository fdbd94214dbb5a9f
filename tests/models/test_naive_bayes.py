"""`MixedNB` against scikit-learn's two kinds of naive Bayes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from tamiz.models.naive_bayes import MixedNB


def problem():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 200)
    numbers = rng.normal(size=(200, 2)) + y[:, None]
    codes = np.column_stack([(y + rng.integers(0, 3, 200)) % 5, rng.random(200) < y / 3])
    X = pd.DataFrame(numbers, columns=["a", "b"])
    X["kind"], X["flag"] = pd.Categorical.from_codes(codes[:, 0], list("vwxyz")), codes[:, 1]
    return X, y, numbers, codes


def test_it_multiplies_normal_and_categorical_likelihoods():
    X, y, numbers, codes = problem()
    weights = np.random.default_rng(1).uniform(0.5, 3, len(y))
    normal, categorical = (
        GaussianNB().fit(numbers, y, weights),
        CategoricalNB().fit(codes, y, weights),
    )
    joint = normal.predict_joint_log_proba(numbers) + categorical.predict_joint_log_proba(codes)
    expected = softmax(joint - categorical.class_log_prior_, axis=1)
    np.testing.assert_allclose(MixedNB().fit(X, y, weights).predict_proba(X), expected, atol=1e-8)


def test_missing_values_and_new_levels_are_left_out():
    X, y, *_ = problem()
    new = X.assign(a=np.nan, kind=["new", None] * 100)
    rest = X[["b", "flag"]]
    expected = MixedNB().fit(rest, y).predict_proba(rest)
    np.testing.assert_allclose(MixedNB().fit(X, y).predict_proba(new), expected)


def test_a_number_is_learnt_from_its_known_values():
    _, y, numbers, _ = problem()
    numbers = numbers[:, :1]
    twice = np.vstack([numbers, numbers * np.nan])
    model = MixedNB().fit(twice, np.tile(y, 2))
    expected = GaussianNB().fit(numbers, y).predict_proba(numbers)
    np.testing.assert_allclose(model.predict_proba(numbers), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_estimator():
    check_estimator(MixedNB())

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

from tamiz import datasets

GUYON = [getattr(datasets, name) for name in datasets.__all__ if name != "make_trunk"]


def accuracies(make):
    """Of the first column, the second, and both."""
    X, y = make(4000)
    parts = (X.iloc[:, :1], X.iloc[:, 1:], X)
    return [QuadraticDiscriminantAnalysis().fit(part, y).score(part, y) for part in parts]


@pytest.mark.parametrize("make", GUYON)
def test_a_case_is_seeded_balanced_and_padded_with_noise(make):
    X, y = make(40, n_noise=2)
    assert X.shape == (40, 4)
    assert list(X.columns[2:]) == ["noise_1", "noise_2"]
    assert y.value_counts().to_dict() == {0: 20, 1: 20}
    pd.testing.assert_frame_equal(X.iloc[:, :2], make(40)[0])
    assert not X.equals(make(40, n_noise=2, random_state=np.random.RandomState(1))[0])


def test_the_copy_is_perfect_and_relevant():
    X, y = datasets.make_copy()
    assert X["copy"].equals(X["signal"])
    assert X["signal"].corr(y) > 0.6


def test_a_redundant_column_adds_little():
    first, second, both = accuracies(datasets.make_redundant)
    assert min(first, second) > 0.8
    assert both - min(first, second) < 0.01


def test_complementary_columns_are_correlated_and_far_better_together():
    first, second, both = accuracies(datasets.make_complementary)
    assert datasets.make_complementary()[0].corr().iloc[0, 1] > 0.8
    assert 0.58 < min(first, second) <= max(first, second) < 0.66
    assert both > 0.99


def test_a_column_that_is_useless_alone_improves_another():
    signal, background, both = accuracies(datasets.make_useless_alone)
    assert background < 0.53
    assert 0.65 < signal < 0.72
    assert both > 0.98


def test_xor_columns_only_work_together():
    first, second, both = accuracies(datasets.make_xor)
    assert max(first, second) < 0.55
    assert both > 0.99


def test_trunks_accuracy_peaks():
    X, y = datasets.make_trunk(10, 1000)
    X_test, y_test = datasets.make_trunk(2000, 1000, random_state=1)
    few, some, every = (
        NearestCentroid().fit(X.iloc[:, :size], y).score(X_test.iloc[:, :size], y_test)
        for size in (1, 15, 1000)
    )
    assert some > max(few, every) + 0.05


@pytest.mark.parametrize("options", [{"n_rows": 1}, {"n_rows": 10.5}, {"n_noise": -1}])
def test_bad_sizes_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        datasets.make_xor(**options)

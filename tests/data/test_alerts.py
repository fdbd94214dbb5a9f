"""What an expert checks first is named, with a way out that works; ordinary tables get nothing."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from tamiz import FeatureSelector
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.validation import make_table


def alerts(X, y, **given):
    with warnings.catch_warnings(action="ignore"):
        return diagnose(make_table(X, y, **given))


def noise(random, n_rows, n_columns):
    return pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")


@pytest.mark.parametrize("cuts", [[2], [-1, 1], None])
def test_one_column_that_is_nearly_perfect_and_far_the_best(cuts):
    random = np.random.default_rng(0)
    X = noise(random, 3000, 6)
    y = X["x0"] + X["x1"] + random.logistic(size=3000)
    y = y if cuts is None else np.digitize(y, cuts)
    late = np.exp((4.4 if cuts is None else 4.6) * y + random.normal(size=3000))
    [alert] = alerts(X.assign(late=late), y)
    assert alert.startswith("Column 'late' alone predicts the target almost perfectly")
    assert "`drop` it" in alert


def test_a_category_may_be_that_column():
    random = np.random.default_rng(0)
    X, y = noise(random, 500, 3), random.normal(size=500)
    [alert] = alerts(X.assign(band=pd.qcut(y, 9).astype(str)), np.sort(y).searchsorted(y) / 7)
    assert "'band' alone predicts" in alert


def test_a_nearly_perfect_column_with_a_close_rival_is_ordinary():
    random = np.random.default_rng(0)
    X, y = noise(random, 500, 4), random.normal(size=500)
    assert alerts(X.assign(x0=y + 0.1 * X["x0"], x1=y + 0.4 * X["x1"]), y) == []


@pytest.mark.parametrize("spell", [lambda lab: lab, lambda lab: np.array([*"ABC"])[lab]])
def test_a_batch_that_goes_with_the_target_and_many_columns(spell):
    random = np.random.default_rng(0)
    lab = random.integers(3, size=150)
    X = (noise(random, 150, 200) + random.normal(size=(3, 200))[lab]).assign(lab=spell(lab))
    y = random.random(150) < np.array([0.1, 0.5, 0.9])[lab]
    with pytest.warns(UserWarning, match=r"'lab' goes with both.*`adjust_for=\['lab'\]`"):
        assert len(FeatureSelector("anova-f").fit(X, y).result_.alerts) == 1
    assert alerts(X, y, adjust_for=["lab"]) == []
    assert alerts(X, random.permutation(y)) == []


def test_a_category_that_goes_with_the_target_but_explains_no_column_is_no_batch():
    random = np.random.default_rng(0)
    y = random.integers(2, size=150)
    X = noise(random, 150, 200).add(y, axis=0).assign(smoker=(y == 1) ^ (random.random(150) < 0.2))
    assert alerts(X, y) == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_counts_that_were_read_more_deeply_in_one_class(container):
    random = np.random.default_rng(0)
    y = random.integers(2, size=80)
    means = np.outer(random.lognormal(0, 0.3, 80) * 1.6**y, random.lognormal(3, 1, 300))
    counts = random.poisson(random.gamma(7, means / 7))
    [alert] = alerts(container(counts), y)
    assert alert.startswith("The rows' totals go with both")
    totals = counts.sum(axis=1, keepdims=True)
    assert alerts(container(counts / totals), y) == []
    assert alerts(container(np.c_[counts, totals]), y, adjust_for=[300]) == []


def smote(random, values, count):
    firsts = random.integers(len(values), size=count)
    neighbours = KDTree(values).query(values, 6)[1]
    seconds = neighbours[firsts, random.integers(1, 6, count)]
    return values[firsts] + random.random((count, 1)) * (values[seconds] - values[firsts])


@pytest.mark.parametrize(
    ("n_columns", "n_real", "n_made"), [(4, 30, 170), (8, 300, 400), (500, 20, 60)]
)
def test_a_class_that_was_oversampled_beforehand(n_columns, n_real, n_made):
    random = np.random.default_rng(0)
    X = random.normal(size=(2 * (n_real + n_made), n_columns))
    y = np.where(np.arange(len(X)) < n_real + n_made, "rare", "usual")
    assert alerts(X, y) == []
    X[:n_made] = smote(random, X[n_made : n_made + n_real], n_made)
    rows = random.permutation(len(X))
    [alert] = alerts(X[rows].round(3), y[rows])
    assert alert.startswith("Many rows of class 'rare' lie on a straight line")


def test_rows_that_lie_along_curves_in_every_class_are_not_oversampled():
    random = np.random.default_rng(0)
    place, y = random.random(600), random.integers(2, size=600)
    assert alerts(np.sin(np.outer(place, np.arange(1, 7)) + y[:, None] / 10), y) == []

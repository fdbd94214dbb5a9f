"""Leaks are named, and ordinary strong predictors are not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from tamiz import FeatureSelector
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.validation import make_table
from tamiz.utils.errors import TamizWarning

N_ROWS = 4000


def alerts(X, y):
    with warnings.catch_warnings(action="ignore"):
        return diagnose(make_table(X, y))


def outcome(share):
    rng = np.random.default_rng(0)
    return rng, pd.DataFrame({"noise": rng.normal(size=N_ROWS)}), rng.random(N_ROWS) < share


@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
@pytest.mark.parametrize("filled", [0.4, 1])
def test_a_column_filled_for_one_class(share, filled):
    rng, X, left = outcome(share)
    X["fee"] = np.where(left & (rng.random(N_ROWS) < filled), rng.random(N_ROWS), np.nan)
    [alert] = alerts(X, np.where(left, "left", "stayed"))
    assert alert.startswith("Column 'fee' is filled only for class 'left'")


@pytest.mark.parametrize(("kind", "marked", "slips"), [(float, 0.6, 1), (str, 0.92, 10)])
def test_a_level_that_nearly_gives_a_rare_outcome_away_heads_the_result(kind, marked, slips):
    rng, X, dead = outcome(0.06)
    grade = np.where(dead & (rng.random(N_ROWS) < marked), 4, rng.choice([0, 1, 2, 3, 5], N_ROWS))
    grade[np.flatnonzero(~dead)[:slips]] = 4
    with pytest.warns(TamizWarning, match="'grade' nearly gives the target away"):
        selector = FeatureSelector("cfs").fit(X.assign(grade=grade.astype(kind)), dead)
    label, text = selector.result_.facts()[0]
    assert label == "Warning"
    assert f"{dead[grade == 4].mean():.1%} of the rows where it is " in text


def test_an_amount_that_is_zero_unless_the_rare_outcome_came():
    rng, X, claimed = outcome(0.1)
    paid = claimed * (rng.random(N_ROWS) < 0.8) * rng.lognormal(size=N_ROWS)
    [alert] = alerts(sparse.csr_array(np.column_stack([X, paid])), claimed)
    assert "'x1' nearly gives the target away: 100.0% of the rows where it is not 0 " in alert


@pytest.mark.parametrize("share", [0.5, 0.78])
@pytest.mark.parametrize(("sign", "used"), [(1, 0.97), (-1, 0.7)])
def test_an_amount_that_is_zero_unless_a_common_outcome_came(share, sign, used):
    rng, X, approved = outcome(share)
    X["spent"] = sign * approved * (rng.random(N_ROWS) < used) * rng.lognormal(size=N_ROWS)
    X["twice"] = X["spent"] + rng.normal(0, 0.1, N_ROWS)
    [alert] = alerts(X, np.where(approved, "yes", "no"))
    assert "'spent' nearly gives the target away: 100.0% of the rows where it is not 0 " in alert
    assert "are in class 'yes'" in alert


def test_a_leak_names_the_rows_in_the_targets_own_terms():
    rng, X, died = outcome(0.3)
    X["cause"] = np.where(died, rng.random(N_ROWS), np.nan)
    [alert] = alerts(X, np.rec.fromarrays([died, rng.exponential(size=N_ROWS)], names="died,days"))
    assert "'cause' is filled only for the group with the event" in alert
    [alert] = alerts(X, pd.DataFrame({"died": died, "age": rng.normal(size=N_ROWS)}))
    assert "'cause' is filled only for class 'True' of 'died'" in alert


def test_a_copy_of_two_like_classes_with_a_few_slips():
    rng, X, y = outcome(0.5)
    [alert] = alerts(X.assign(status=y ^ (rng.random(N_ROWS) < 0.005)), y)
    assert "'status' nearly gives" in alert


@pytest.mark.parametrize("share", [0.005, 0.05, 0.5])
def test_strong_predictors_and_telling_missing_values_are_no_leaks(share):
    rng, X, y = outcome(share)
    X["test"] = y ^ (rng.random(N_ROWS) < 0.04)
    X["marker"] = rng.normal(3 * y)
    X["asked"] = np.where(rng.random(N_ROWS) < np.where(y, 0.1, 0.9), np.nan, X["noise"])
    X["seldom filled"] = np.where(rng.random(N_ROWS) < 0.3, X["noise"], np.nan)
    X["rare variant"] = y & (rng.random(N_ROWS) < 0.1)
    X["rules out"] = ~y & (rng.random(N_ROWS) < 0.6)
    assert alerts(X, y) == []


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_real_tables_with_clear_classes_have_no_leak(load):
    assert alerts(*load(return_X_y=True)) == []


def test_thousands_of_rare_words_give_none_by_chance():
    X = np.random.default_rng(0).random((60, 20_000)) < 0.08
    assert alerts(X * 1.0, np.arange(60) < 5) == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["normal", "skewed", "mostly zero"])
def test_a_near_copy_of_a_quantity_in_other_units(container, kind):
    random = np.random.default_rng(0)
    y = random.normal(size=3000)
    y = {"normal": y, "skewed": np.exp(2 * y), "mostly zero": np.maximum(y - 1.5, 0)}[kind]
    copy = -3 * y + 0.02 * y.std() * random.normal(size=3000)
    [alert] = alerts(container(np.c_[random.normal(size=(3000, 5)), copy]), y)
    assert alert.startswith("Column 'x5' gives the target away")

"""Survival and several targets, from a file to the answer, the saved selection and the report."""

import numpy as np
import pandas as pd
import pytest

from tamiz import read_table
from tests.problems import cohort, several_targets


@pytest.fixture
def patients(tmp_path):
    X, y = cohort(300)
    frame = X.assign(days=y["time"].round(3), status=np.where(y["event"], 2, 1))
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    return frame


SURVIVAL = ("cohort.csv", "-t", "days", "--event", "status=2")


def test_survival_is_selected_saved_applied_and_reported(tamiz, patients, tmp_path):
    files = ("--save", "s.json", "-o", "kept.csv", "--report", "r.html")
    found = tamiz("select", *SURVIVAL, *files, "--json").json
    assert found["task"] == "survival"
    assert {"age", "stage"} <= set(found["selected"])
    assert tamiz("apply", "s.json", "cohort.csv", "-o", "again.csv").status == 0
    for name in ("kept.csv", "again.csv"):
        assert list(pd.read_csv(name)) == [*found["selected"], "days", "status"]
    assert "Kaplan-Meier" in (tmp_path / "r.html").read_text("utf-8")


def test_rank_gives_hazard_ratios(tamiz, patients):
    low, high = tamiz("rank", *SURVIVAL, "--json").json["effects"]["age"]["hazard_interval"]
    assert 1 < low < high < 4
    assert "Hazard ratio" in tamiz("rank", *SURVIVAL, "--sample", 200).out


def test_a_test_file_and_the_lasso(tamiz, patients):
    patients[:200].to_csv("old.csv", index=False)
    patients[200:].to_csv("new.csv", index=False)
    words = ("old.csv", *SURVIVAL[1:], "--model", "lasso", "--cv", 2, "--test", "new.csv")
    assert tamiz("assess", *words, "--json").json["score"] > 0.65


def test_the_python_of_compare_repeats_it(tamiz, patients):
    found = tamiz("compare", *SURVIVAL, "--methods", "correlation", "--cv", 3, "--json").json
    names = {}
    exec(found["python"], names)
    assert list(names["selector"].get_feature_names_out()) == found["selected"]


def test_an_ambiguous_event_is_asked_for(tamiz, patients):
    assert "--event status=2" in tamiz("select", *SURVIVAL[:-1], "status").error
    assert "--target" in tamiz("select", "cohort.csv", "--event", "status=2").error
    assert "'3'" in tamiz("select", *SURVIVAL[:-1], "status=3").error


@pytest.mark.parametrize("target", ["status", "days", "days,status"])
def test_half_of_the_pair_gets_an_alert(tamiz, patients, target):
    outcome = tamiz("rank", "cohort.csv", "-t", target, "--criterion", "anova-f")
    assert "--target days and --event status" in " ".join((outcome.out + outcome.err).split())


def test_read_table_gives_the_array_of_scikit_survival(patients, tmp_path):
    X, y = read_table(tmp_path / "cohort.csv", "days", event="status=2")
    assert y.dtype == [("status", bool), ("days", float)]
    assert y["status"].tolist() == (patients["status"] == 2).tolist()
    assert not {"days", "status"} & set(X)


def test_several_targets_keep_rows_with_any_of_them(tamiz, tmp_path):
    X, Y = several_targets(200)
    Y.iloc[0] = None
    X.join(Y).to_csv("many.csv", index=False)
    words = ("many.csv", "-t", ",".join(Y))
    outcome = tamiz("select", *words, "--save", "s.json", "--report", "r.html")
    assert outcome.status == 0, outcome.err
    for text in (outcome.out, (tmp_path / "r.html").read_text("utf-8")):
        assert "R² of price" in text
        assert "ROC AUC of sold" in text
    assert "Dropped 1 row(s)" in outcome.out
    assert tamiz("apply", "s.json", "many.csv", "-o", "kept.csv").status == 0
    assert list(pd.read_csv("kept.csv"))[-3:] == list(Y)
    assert tamiz("rank", *words, "--json").json["effects"]["b"]["class"] == "sold=yes"
    assert read_table("many.csv", list(Y))[1].shape == (200, 3)

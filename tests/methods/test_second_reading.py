"""Both scores head the answer where two readings of the rows differ, and only there."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import tamiz
from tamiz import FeatureSelector
from tamiz.reporting.findings import gather
from tamiz.reporting.summary import make_answer

pytestmark = pytest.mark.filterwarnings("ignore:The score depends")


def farms(spread, seed=0):
    """`x` explains a variance of 1, the place one of `spread` squared, and noise one of 1."""
    random = np.random.default_rng(seed)
    place, x, noise = random.integers(30, size=600), *random.normal(size=(2, 600))
    effects = random.normal(size=30)
    X = pd.DataFrame({"x": x, "other": random.normal(size=600), "place": place})
    X["place"] = X["place"].map("P{}".format)
    return X, x + spread * effects[place] / effects.std() + noise


def scores(alert):
    return [float(number) for number in re.findall(r"-?\d\.\d\d", alert)]


def test_an_open_question_gives_both_scores_and_an_option_that_chooses():
    X, y = farms(2)
    with pytest.warns(UserWarning, match="known values of 'place'.*new values.*`groups='place'`"):
        result = FeatureSelector().fit(X, y).result_
    [alert] = result.alerts
    known, new = scores(alert)
    assert known == pytest.approx(5 / 6, abs=0.04)
    assert known == pytest.approx(result.all_features_score, abs=0.02)
    chosen = FeatureSelector().fit(X, y, groups="place").result_
    assert (chosen.alerts, chosen.set_aside) == ([], {2: "subject"})
    assert new == pytest.approx(chosen.all_features_score, abs=0.02)
    assert new < 0.25


def test_units_that_were_found_are_also_scored_as_known():
    X, y = farms(2)
    X = X.rename(columns={"place": "patient"})
    [alert] = FeatureSelector().fit(X, y).result_.alerts
    assert re.search("new values of 'patient', as assumed.*`independent_rows=True`", alert)
    assert scores(alert)[1] == pytest.approx(5 / 6, abs=0.04)


@pytest.mark.parametrize("name", ["place", "patient"])
def test_nothing_is_said_where_the_reading_changes_nothing(name):
    for seed in range(3):
        X, y = farms(0.1, seed)
        with warnings.catch_warnings(action="error"):
            assert FeatureSelector().fit(X.rename(columns={"place": name}), y).result_.alerts == []


def test_the_assessment_and_the_report_are_headed_by_it_whatever_the_method():
    X, y = farms(2)
    selector = FeatureSelector("anova-f").fit(X, y)
    assessment = tamiz.assess(selector, X, y, cv=2, model="linear")
    [alert] = assessment.alerts
    assert assessment.facts()[0] == ("Warning", alert)
    assert make_answer(gather(selector, X, y, assessment, None, {})).alerts == [alert]

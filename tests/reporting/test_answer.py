"""What the first screen says for each kind of outcome."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest

import tamiz
from tamiz.reporting.findings import gather
from tamiz.reporting.summary import make_answer
from tamiz.reporting.wording import say_change, say_score


@pytest.fixture(scope="module")
def found(awkward):
    return gather(awkward.selector, awkward.X, awkward.y, awkward.assessment, None, {})


def answer_with(found, **changes):
    return make_answer(replace(found, assessment=replace(found.assessment, **changes)))


@pytest.mark.parametrize(
    ("interval", "headline", "lead", "verdict"),
    [
        ((0.01, 0.2), "Keep 4 of 44 columns", "better than all", "A gain"),
        ((-0.01, 0.2), "Keep 4 of 44 columns", "no clear loss or gain", "No clear change"),
        ((-0.2, -0.01), "Keeping 4 of 44 columns has a cost", "worse than all", "A loss"),
        ((math.nan, math.nan), "Keep 4 of 44 columns", "better than a guess", "All columns get"),
    ],
)
def test_the_verdict_follows_the_interval(found, interval, headline, lead, verdict):
    answer = answer_with(found, difference_interval=interval)
    assert answer.headline == headline
    assert lead in answer.lead
    assert answer.cards[1].lines[0].startswith(verdict)


@pytest.mark.parametrize(("index", "word"), [(0.9, "High"), (0.5, "Moderate"), (0.1, "Low")])
def test_stability_in_a_word(found, index, word):
    assert answer_with(found, stability=index).cards[2].value == word


def test_noise_is_not_recommended():
    X, y = np.random.default_rng(0).normal(size=(80, 300)), np.arange(80) % 2
    selector = tamiz.FeatureSelector("anova-f", n_features=5)
    assessment = tamiz.assess(selector, X, y, model="lda")
    answer = make_answer(gather(selector, X, y, assessment, None, {}))
    assert answer.headline == "This selection does not clearly beat a guess"


def test_a_proven_link_is_not_called_chance(found):
    answer = answer_with(found, chance_score=found.assessment.score)
    assert answer.headline == "Keep 4 of 44 columns"
    assert "does not clearly beat a guess" in answer.lead


def test_a_leak_and_a_stopped_search_are_alerts(awkward):
    X = awkward.X.assign(leak=awkward.y)
    selector = tamiz.FeatureSelector("cfs", max_evaluations=50)
    alerts = make_answer(gather(selector, X, awkward.y, False, None, {})).alerts
    assert "'leak' gives the target away" in alerts[0]
    assert "stopped early" in alerts[1]


def test_an_assessment_of_another_selection_is_an_alert(awkward, found):
    assert make_answer(found).alerts == []
    other = tamiz.FeatureSelector("anova-f", n_features=2)
    mixed = gather(other, awkward.X, awkward.y, awkward.assessment, None, {})
    assert "kept other columns" in make_answer(mixed).alerts[0]


def test_reordered_columns_give_the_same_answer(awkward, found):
    X = awkward.X.iloc[:, ::-1]
    again = gather(awkward.selector, X, awkward.y, awkward.assessment, None, {})
    assert make_answer(again) == make_answer(found)


def test_a_comparison_alone_names_its_choice(comparison):
    compared, X, y = comparison
    assert make_answer(gather(None, X, y, None, compared, {})).headline == "Use relief"


def test_a_comparison_won_by_another_librarys_selector_names_it(comparison):
    compared, X, y = comparison
    compared = replace(compared, selector=SelectKBest(k=2).fit(X, y))
    found = gather(compared.selector, X, y, None, compared, {})
    assert make_answer(found).headline == "Use relief"


def test_scores_of_any_scale_keep_their_digits():
    assert say_score(-123456.7, "neg_mean_squared_error") == "\N{MINUS SIGN}123,457"
    assert say_score(0.0000123, "own") == "1.23e\N{MINUS SIGN}05"
    assert say_change(-0.0001, "accuracy") == "+0.0"
    assert say_change(0.000996, "roc_auc") == "+0.001"

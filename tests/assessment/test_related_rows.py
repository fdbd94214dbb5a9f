"""Every part of an assessment follows the rows: copies, subjects, time and weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from benchmarks import bench_honesty, simulated_rows
from tamiz import FeatureExtractor, FeatureSelector, assess, compare, explain, interactions
from tamiz.utils.errors import TamizWarning

pytestmark = pytest.mark.filterwarnings("ignore:There are only")

LINKED = ["relevant", "complementary", "left-out", "redundant"]
RELATED = [
    "Copies",
    "Subjects with one class",
    "Subjects with a changing target",
    "Series",
    "Sampling weights",
]


def best(size, **settings):
    return FeatureSelector("anova-f", n_features=size, **settings)


@pytest.mark.parametrize("kind", bench_honesty.KINDS)
def test_scores_are_honest_and_intervals_cover(kind):
    noise, signal = (
        [bench_honesty.assessed(kind, seed, strength) for seed in range(3)] for strength in (0, 1)
    )
    # At a true rate of 0.95, six tables have three misses once in 450 tries.
    assert sum(own.covers for own in noise + signal) >= 4
    assert sum(own.low > max(own.chance, 0) for own in noise) <= 1
    # A fold's R2 is against its few subjects' own variance, which leaves two columns no margin.
    if kind != "Subjects with a changing target":
        assert np.mean([own.score - own.chance for own in signal]) > 0.05


@pytest.mark.parametrize("kind", ["6 cases in 500", "12 subjects of 40 rows"])
def test_the_interval_counts_the_rare_rows_and_the_groups(kind):
    outcomes = [bench_honesty.assessed(kind, seed, 1) for seed in range(4)]
    # Twelve of twelve prove no more than 0.76, by Wilson's interval.
    assert max(own.low for own in outcomes) < 0.76


@pytest.mark.parametrize("kind", RELATED)
def test_noise_gets_no_reason_and_no_pair_and_signal_gets_its_reasons(kind):
    false, found, n_pairs = 0, 0, 0
    for seed in range(3):
        X, y, rows, _ = simulated_rows.KINDS[kind](seed, 0, 12)
        reasons = explain(best(2), X, y, **rows)["reason"]
        false += reasons.isin(LINKED).any()
        n_pairs += interactions(X, y, **rows)["significant"].any()
        X, y, rows, true = simulated_rows.KINDS[kind](seed, 1, 12)
        found += explain(best(5), X, y, **rows)["reason"][true].isin(LINKED).sum()
    assert false <= 1
    assert n_pairs <= 1
    assert found >= 12


@pytest.mark.parametrize("kind", RELATED)
def test_a_comparison_recommends_nothing_on_noise_and_notes_the_rows_once(kind):
    X, y, rows, _ = simulated_rows.KINDS[kind](0, 0, 8)
    found = compare(X, y, methods=[best(2)], random_state=0, **rows)
    assert found.recommended is None
    assert "tell nothing" in found.reason
    [note] = best(2).table_of(X, y, **rows).rows.notes
    assert str(found).count(note) == 1


@pytest.mark.parametrize("kind", ["Copies", "Subjects with one class", "Sampling weights"])
def test_a_comparison_still_finds_signal(kind):
    X, y, rows, true = simulated_rows.KINDS[kind](0, 1, 12)
    found = compare(X, y, methods=[best(5)], random_state=0, **rows)
    assert list(found.selector.get_feature_names_out()) == true


def test_a_series_is_compared_and_its_lines_repeat_the_time():
    X, y, _, true = simulated_rows.series(0, 2, 40, n_rows=2000, memory=0.7)
    found = compare(X, y, methods=[best(5)], time="day", random_state=0)
    assert list(found.selector.get_feature_names_out()) == true
    assert "--time day" in found.command
    assert found.python.endswith(".fit(X, y, time=time)")
    with pytest.warns(TamizWarning, match="trains on rows that are later"):
        assess(best(1), X, y, model="ridge", time="day", cv=KFold(2))


def test_no_walk_is_confirmed_beside_many_kept_walks():
    X, y, _, true = simulated_rows.series(0, 1, 20, n_rows=800)
    reasons = explain(best(10), X, y)["reason"]
    assert reasons[true].isin(LINKED).all()
    assert reasons.drop(true).isin(LINKED).sum() <= 1


def test_subjects_and_the_time_have_reasons_of_their_own():
    for make, name, reason in (
        (simulated_rows.subjects, "patient", "subject"),
        (simulated_rows.series, "day", "time"),
    ):
        X, y, _, _ = make(0, 1, 8)
        assert explain(best(2), X, y).loc[name, "reason"] == reason


def test_pairs_take_groups_and_time_and_keep_their_power():
    rng, groups = np.random.default_rng(0), np.arange(600) // 30
    X = rng.normal(size=(20, 8))[groups] + rng.normal(0, 0.05, (600, 8))
    alone = {"independent_rows": True}
    assert interactions(X, groups % 2, **alone)["significant"].any()
    assert not interactions(X, groups % 2, groups=groups, **alone)["significant"].any()
    walks = rng.normal(size=(600, 9)).cumsum(axis=0)
    assert interactions(walks[:, 1:], walks[:, 0], **alone)["significant"].any()
    assert not interactions(walks[:, 1:], walks[:, 0], time=np.arange(600))["significant"].any()
    X[:, :2] = rng.normal(size=(600, 2))
    for rows in ({"groups": groups}, {"time": np.arange(600)}):
        pairs = interactions(X, X[:, 0] * X[:, 1] > 0, **rows).query("significant")
        assert pairs[["first", "second"]].to_numpy().tolist() == [[0, 1]]


def test_a_class_with_large_weights_gets_the_p_value_of_its_repeated_rows():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X, counts = rng.normal(size=(80, 4)) + np.outer(y, [2, 0, 0, 0]), 1 + 8 * y
    settings = {"model": "naive-bayes", "permutations": 19, "cv": 2, "random_state": 0}
    weighted = assess(best(1), X, y, sample_weight=counts, **settings)
    repeated = assess(best(1), X.repeat(counts, axis=0), y.repeat(counts), **settings)
    assert weighted.p_value == repeated.p_value == 0.05
    assert weighted.score == pytest.approx(repeated.score, abs=0.03)


@pytest.mark.parametrize("scale", [1, 10**6])
def test_a_small_table_of_counts_is_assessed_as_its_rows(scale, monkeypatch):
    monkeypatch.setattr("tamiz.assessment.resampling._MOST_WRITTEN_ROWS", 1000)
    cells = pd.MultiIndex.from_product([[0, 1]] * 3, names=["smokes", "coin", "ill"])
    X = cells.to_frame(index=False)
    y, counts = X.pop("ill"), np.array([90, 10, 90, 10, 20, 80, 20, 80])
    selector = best(1, weight_type="frequency")
    found = assess(selector, X, y, sample_weight=counts * scale, permutations=4, random_state=0)
    assert (found.selected, found.p_value) == (("smokes",), 0.2)
    assert found.score == pytest.approx(0.85, abs=0.005)
    assert 0.75 < found.interval[0] < 0.83
    compared = compare(X, y, methods=[selector], sample_weight=counts * scale, random_state=0)
    assert compared.selector.get_feature_names_out().tolist() == ["smokes"]


def test_the_repeats_of_a_weighted_record_stay_in_one_fold():
    rng = np.random.default_rng(0)
    X, y, counts = rng.normal(size=(150, 5)), np.arange(150) % 2, rng.integers(1, 9, 150)
    found = assess(best(3), X, y, sample_weight=counts, model="tree", random_state=0)
    assert found.interval[0] < 0.5 < found.interval[1]


def test_any_transformer_can_be_told_that_the_rows_are_independent():
    random = np.random.default_rng(0)
    X, y = np.repeat(random.normal(size=(60, 4)), 2, axis=0), np.repeat(np.arange(60) % 2, 2)
    found, told = (
        assess(FeatureExtractor(), X, y, model="lda", independent_rows=own) for own in (False, True)
    )
    assert "copies" in " ".join(found.notes)
    assert "copies" not in " ".join(told.notes)

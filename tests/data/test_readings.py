"""Designs that are read from the evidence, whatever their columns are called."""

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector
from tamiz.data.folds import make_folds
from tamiz.data.readings.dependence import read_as
from tamiz.data.validation import make_table


def noise(random, n_rows, n_columns=3):
    return pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")


def described(table, reading):
    return reading.kind, *table.names[[*reading.units, *reading.times]]


def read(X, y, **given):
    table = make_table(X, y, **given)
    return described(table, table.rows.reading)


def shops(n_shops=12, n_months=30, seed=0):
    random = np.random.default_rng(seed)
    shop, month = np.divmod(np.arange(n_shops * n_months), n_months)
    dates = pd.date_range("2015", periods=n_months, freq="MS")[month]
    X = noise(random, len(shop)).assign(shop=[f"s{code}" for code in shop], date=dates)
    return X, X["x0"] + 2 * random.normal(size=n_shops)[shop] + random.normal(size=len(shop))


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_counter_that_restarts_shows_the_units_of_a_table_with_no_names(seed, is_shuffled):
    random = np.random.default_rng(seed)
    lives = random.integers(15, 45, 20)
    cycle = np.concatenate([np.arange(life) for life in lives])
    X = np.c_[np.repeat(np.arange(20), lives), cycle, random.normal(size=(len(cycle), 3))]
    rows = random.permutation(len(X)) if is_shuffled else slice(None)
    table = make_table(X[rows], (np.repeat(lives, lives) - cycle)[rows], task="regression")
    assert table.role.tolist() == ["subject", "", "", "", ""]
    assert [described(table, other) for other in table.rows.second_readings] == [("independent",)]


@pytest.mark.parametrize("n_controls", [1, 3])
@pytest.mark.parametrize("spell", [lambda sets: sets, lambda sets: sets.astype(str)])
def test_sets_of_a_case_and_its_controls_are_units(spell, n_controls):
    random = np.random.default_rng(0)
    sets, place = np.divmod(random.permutation(30 * (1 + n_controls)), 1 + n_controls)
    assert read(noise(random, len(sets)).assign(k=spell(sets)), place == 0) == ("units", "k")


def test_levels_that_are_alike_only_in_the_target_stay_a_predictor_unless_a_name_says_otherwise():
    random = np.random.default_rng(0)
    X, level = noise(random, 400), random.integers(40, size=400)
    y = random.normal(size=40)[level] + random.normal(size=400)
    table = make_table(X.assign(k=level), y)
    assert (table.rows.are_independent, table.rows.notes) == (True, ())
    [other] = table.rows.second_readings
    assert read_as(table, other).role[-1] == "subject"
    assert read(X.assign(patient=level), y) == ("units", "patient")
    assert make_table(X.assign(k=level), level + y).rows.second_readings == ()


@pytest.mark.parametrize("given", [{}, {"time": "date"}])
@pytest.mark.parametrize("n_shops", [3, 12])
def test_a_panel_keeps_its_units_as_candidates_and_trains_on_the_past(n_shops, given):
    X, y = shops(n_shops)
    rows = np.random.default_rng(0).permutation(len(X))
    X, y = X.iloc[rows], y.iloc[rows]
    table = make_table(X, y, gap=2, **given)
    assert table.role.tolist() == ["", "", "", "", "time"]
    assert (pd.factorize(table.rows.panel)[0] == pd.factorize(X["shop"])[0]).all()
    months = X["date"].rank(method="dense").to_numpy()
    assert {months[test].min() - months[train].max() for train, test in make_folds(5, table)} == {3}


@pytest.mark.parametrize(
    "spell",
    [
        lambda dates: {"k": dates.astype(str)},
        lambda dates: {"k": dates.rank(method="dense") + 1980},
        lambda dates: {"week": dates.rank(method="dense")},
    ],
)
def test_a_calendar_may_be_text_or_years_or_a_long_count_of_weeks(spell):
    X, y = shops()
    calendar = spell(X.pop("date"))
    assert read(X.assign(**calendar), y) == ("panel", "shop", *calendar)


def test_a_panel_may_have_two_keys_or_be_a_thin_sample():
    X, y = shops(24, 300)
    assert read(X[::7], y[::7]) == ("panel", "shop", "date")
    X["shop"], X["item"] = np.divmod(np.arange(len(X)) // 300, 6)
    assert read(X, y) == ("panel", "shop", "item", "date")


def test_units_are_new_if_they_are_groups_or_fix_the_target_or_have_few_periods():
    X, y = shops(24)
    assert make_table(X, y, groups=X["shop"]).rows.panel is None
    is_large = y.groupby(X["shop"]).transform("mean") > 0
    assert read(X, is_large) == read(X, is_large, time="date") == ("units", "shop")
    table = make_table(*shops(24, 6))
    assert described(table, table.rows.reading) == ("units", "shop")
    assert described(table, table.rows.second_readings[0]) == ("panel", "shop", "date")


def test_with_a_time_given_customers_who_come_at_any_time_are_known_units():
    X, y = shops(30)
    X["date"] = np.random.default_rng(0).random(len(X))
    assert read(X, y, time="date") == ("panel", "shop")


def test_another_reading_replaces_the_first():
    table = make_table(*shops())
    [other] = table.rows.second_readings
    new = read_as(table, other)
    assert (new.rows.time, new.rows.panel, new.rows.n_units) == (None, None, 12)
    assert new.role.tolist() == ["", "", "", "subject", ""]


@pytest.mark.parametrize("gap", [-1, 1.5, 2])
def test_a_bad_gap_or_one_with_no_time_is_named(gap):
    X, _ = shops()
    with pytest.raises(ValueError, match="gap"):
        FeatureSelector("correlation", gap=gap).fit(X[["x0", "x1"]], X["x2"])


def test_a_few_blocks_that_hold_the_same_treatments_may_be_units():
    random = np.random.default_rng(0)
    design = pd.DataFrame(np.indices((6, 3, 4)).reshape(3, -1).T, columns=[*"bvn"])
    y = 3 * random.normal(size=6)[design["b"]] + design["n"] + random.normal(size=72)
    table = make_table(design.assign(b=design["b"].map("B{}".format)), y)
    assert [described(table, other) for other in table.rows.second_readings] == [("units", "b")]


def test_a_factorial_design_is_no_series():
    factors = np.indices((3, 2, 4, 5, 2)).reshape(5, -1).T
    y = factors @ [3, 2, 1, 0.5, 0.2] + np.random.default_rng(0).normal(0, 0.2, len(factors))
    for target in (y, y > 6):
        assert make_table(factors, target).rows.time is None


@pytest.mark.parametrize("seed", range(5))
def test_a_sorted_factor_with_large_effects_is_no_series_and_needs_no_note(seed):
    random = np.random.default_rng(seed)
    kind = np.arange(100) // 25
    values = 4 * np.array([0, 2, 1, 3])[kind, None] + random.normal(size=(100, 4))
    rows = make_table(np.c_[kind, values[:, 1:]], values[:, 0]).rows
    assert (rows.are_independent, rows.is_sorted, rows.notes) == (True, True, ())


@pytest.mark.parametrize("n_lists", [2, 5, 10])
def test_lists_that_are_each_sorted_by_class_are_no_series(n_lists):
    for seed in range(10):
        random = np.random.default_rng(seed)
        lists, y = np.sort(random.integers(n_lists, size=120)), random.integers(2, size=120)
        y = y[np.lexsort((y, lists))]
        assert make_table(random.normal(size=(120, 30)) + 2 * y[:, None], y).rows.are_independent


def test_years_that_the_target_drifts_along_are_only_a_second_reading():
    X = noise(np.random.default_rng(0), 300).assign(year=1990 + np.arange(300) // 20)
    table = make_table(X, X["x0"] + X["year"] / 5)
    assert table.rows.are_independent
    assert [described(table, other) for other in table.rows.second_readings] == [("series", "year")]


def test_one_column_that_follows_the_clock_makes_no_series():
    random = np.random.default_rng(0)
    X = noise(random, 200).assign(date=pd.date_range("2020", periods=200))
    assert read(X.assign(took=random.normal(size=200).cumsum()), X["x0"] + X["x1"]) == (
        "independent",
    )


@pytest.mark.parametrize(
    ("name", "spread", "readings"),
    [
        ("product", 0.2, [("independent",), ("units", "product")]),
        ("product", 0, [("units", "product"), ("independent",)]),
        ("patient", 0, [("units", "patient")]),
    ],
)
def test_levels_that_set_the_target_get_both_readings_unless_named(name, spread, readings):
    random = np.random.default_rng(0)
    levels = random.integers(25, size=1000)
    X = noise(random, 1000).assign(**{name: [f"item{level}" for level in levels]})
    table = make_table(X, random.uniform(5, 100, 25)[levels] + spread * random.normal(size=1000))
    rows = table.rows
    assert [described(table, each) for each in (rows.reading, *rows.second_readings)] == readings

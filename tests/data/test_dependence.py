"""What is found about the rows with no option set, and the folds that follow from it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.data.folds import make_folds
from tamiz.data.validation import make_table


def regression(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 5)), columns=list("abcde"))
    return X, (X["a"] + X["b"]).to_numpy() + random.normal(0, 0.7, n_rows)


def walks(seed=0, pull=1.0):
    values = np.random.default_rng(seed).normal(size=(300, 6))
    for row in range(1, len(values)):
        values[row] += pull * values[row - 1]
    return pd.DataFrame(values[:, 1:], columns=list("abcde")), values[:, 0]


def dated(X):
    return X.assign(day=pd.date_range("2020-01-01", periods=len(X)))


def roles(table):
    return {name: role for name, role in zip(table.names, table.role, strict=True) if role}


def test_independent_rows_in_random_order_get_scikit_learns_folds():
    for seed in range(100):
        assert make_table(*regression(60 + 5 * seed, seed)).rows.notes == ()
    X, y = regression()
    assert tamiz.score(Ridge(), X, y, list(X)) == pytest.approx(
        cross_val_score(Ridge(), X, y).mean()
    )


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer", "diabetes"])
def test_scikit_learns_own_tables_are_left_as_they_are(name):
    table = make_table(*getattr(datasets, f"load_{name}")(return_X_y=True))
    assert (table.rows.notes, roles(table)) == ((), {})
    assert table.target.is_classification == (name != "diabetes")


@pytest.mark.parametrize(
    "key",
    [
        lambda X, y: y,
        lambda X, y: -y,
        lambda X, y: y > np.median(y),
        lambda X, y: X["a"],
        lambda X, y: 100 * (X["c"] > 0) + X["a"],
    ],
)
def test_a_sort_changes_no_score_beyond_noise(key):
    X, y = regression(600)
    order, model = np.argsort(np.asarray(key(X, y)), kind="stable"), KNeighborsRegressor()
    found = tamiz.score(model, X.iloc[order], y[order], ["a", "b"])
    assert found == pytest.approx(tamiz.score(model, X, y, ["a", "b"]), abs=0.02)


def test_folds_that_the_user_gives_are_used_as_given():
    X, y = regression()
    order = np.argsort(y)
    X, y = X.iloc[order], y[order]
    expected = cross_val_score(Ridge(), X, y, cv=KFold(4)).mean()
    assert tamiz.score(criteria.Wrapper(Ridge(), cv=KFold(4)), X, y, list(X)) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_series_trains_on_the_past(seed):
    X, y = walks(seed)
    for table in (
        make_table(X, y),
        make_table(dated(X), y),
        make_table(dated(walks(seed, 0.6)[0]), y),
    ):
        assert all(train.max() < test.min() for train, test in make_folds(5, table))
    assert roles(table) == {"day": "time"}


def test_rows_that_follow_each_other_loosely_are_never_shuffled():
    for seed in range(10):
        rows = make_table(*walks(seed, 0.6)).rows
        assert (rows.is_sorted, rows.are_independent) == (False, False)


def test_a_date_that_independent_rows_are_sorted_by_stays_a_candidate():
    X, y = regression()
    table = make_table(dated(X), y + np.linspace(0, 5, len(y)))
    assert (roles(table), table.rows.is_sorted) == ({}, True)


@pytest.mark.parametrize(
    "spell", [lambda X: "day", lambda X: X["day"], lambda X: X["day"].astype(str)]
)
def test_a_given_time_orders_the_folds_and_is_no_candidate_unless_forced(spell):
    X, y = regression()
    X["day"] = np.random.default_rng(0).permutation(dated(X)["day"])
    table = make_table(X, y, time=spell(X))
    days = X["day"].to_numpy()
    assert all(days[train].max() < days[test].min() for train, test in make_folds(5, table))
    assert roles(table) == {"day": "time"}
    forced = FeatureSelector("r2", n_features=2, keep=["day"]).fit(X, y, time=spell(X))
    assert "day" in forced.result_.best.names


@pytest.mark.parametrize("time", [["soon"] * 300, [1.0, np.nan] * 150, range(5), "week"])
def test_a_bad_time_is_named(time):
    with pytest.raises(ValueError, match="time"):
        make_table(*regression(), time=time)


def test_copies_stay_in_one_fold_and_count_once():
    X, y = regression(100)
    rows = np.random.default_rng(0).permutation(np.arange(200) % 100)
    table = make_table(X.iloc[rows], y[rows])
    assert all({*rows[train]}.isdisjoint(rows[test]) for train, test in make_folds(5, table))
    assert table.rows.effective_size == table.for_tests().n_rows == 100
    assert make_table(X.iloc[rows], y[rows], independent_rows=True).rows.are_independent


@pytest.mark.parametrize("n_columns", [1, 3, 8, 12])
def test_rows_that_agree_by_nature_are_no_copies(n_columns):
    random = np.random.default_rng(0)
    y = random.integers(2, size=500)
    X = (random.random((500, n_columns)) < 0.15 + 0.7 * y[:, None]).astype(int)
    assert make_table(X, y).rows.copies is None


@pytest.mark.parametrize(
    "spell", [lambda who: who * 7 + 1000, lambda who: [f"K{own}" for own in who]]
)
@pytest.mark.parametrize("varies_within", [False, True])
def test_a_column_of_subjects_becomes_the_groups(spell, varies_within):
    X, y = regression(40)
    who = np.arange(200) % 40
    noise = np.random.default_rng(1).normal(0, 0.4, (200, 6))
    X = (X.iloc[who] + noise[:, 1:]).assign(key=spell(who))
    table = make_table(X, y[who] + noise[:, 0] if varies_within else y[who] > 0)
    assert roles(table) == {"key": "subject"}
    assert all({*who[train]}.isdisjoint(who[test]) for train, test in make_folds(5, table))


def test_real_predictors_of_many_levels_stay():
    X, y = regression(1000)
    random = np.random.default_rng(1)
    place = random.integers(60, size=1000)
    X["postcode"], X["latitude"] = [f"P{own}" for own in place], random.normal(size=60)[place]
    X["age"] = random.integers(20, 70, 1000)
    assert roles(make_table(X, y + 3 * random.normal(size=60)[place])) == {}
    assert roles(make_table(X, X["age"] > 40)) == {}


def test_counters_and_serial_numbers_are_set_aside():
    X, y = regression()
    random = np.random.default_rng(0)
    X["row"], X["ticket"] = np.arange(300), 5000 + random.permutation(900)[:300]
    X["order_id"], X["price"] = random.choice(10**8, (2, 300), replace=False)
    assert list(roles(make_table(X, y))) == ["row", "ticket", "order_id"]


def test_weights_are_frequencies_only_where_they_plainly_are():
    X, y = regression()
    counts = np.arange(300) % 3 + 1
    assert make_table(X, y, sample_weight=counts).rows.effective_size == 600
    for scale in 1e-4, 1000:
        rows = make_table(X, y, sample_weight=counts * scale).rows
        np.testing.assert_allclose(rows.weights, counts / 2)
        assert rows.effective_size == pytest.approx(600**2 / 1400)
    assert (
        make_table(X, y, sample_weight=counts * 2, weight_type="frequency").rows.effective_size
        == 1200
    )
    assert make_table(X, y, sample_weight=counts, weight_type="sampling").rows.are_sampled


@pytest.mark.parametrize("seed", range(5))
def test_a_count_or_a_score_is_a_quantity_and_codes_are_classes(seed):
    X, y = regression(seed=seed)
    random = np.random.default_rng(seed)
    scores = [
        (y * 2 + 8).round().clip(0, 15),
        random.poisson(np.exp(y / 3)),
        pd.qcut(y, 5, labels=False),
    ]
    assert [make_table(X, own).target.task for own in scores] == ["regression"] * 3
    assert "read as a quantity" in FeatureSelector("anova-f").fit(X, scores[0]).result_.notes[0]
    codes = random.choice(8, 300, p=np.arange(8, 0, -1) / 36)
    assert make_table(X + 2 * random.normal(size=(8, 5))[codes], codes).target.is_classification
    # A criterion that takes only classes still gets them.
    assert (
        FeatureSelector("info-gain", n_features=1).fit(X, scores[0]).result_.task
        == "classification"
    )


def test_a_series_of_pairs_is_refused():
    X, y = regression()
    with pytest.raises(ValueError, match=r"several targets as a data frame.*survival"):
        FeatureSelector().fit(X, pd.Series(zip(y > 0, y, strict=True)))


@pytest.mark.parametrize(("cv", "n_cases"), [(5, 30), (5, 3)])
def test_a_rare_class_is_scored_by_roc_auc(cv, n_cases, recwarn):
    X, _ = regression()
    rare = X["c"].rank() <= n_cases
    selector = FeatureSelector(criteria.Wrapper(RidgeClassifier(), cv=cv), n_features=1).fit(
        X, rare
    )
    assert (selector.result_.best.names, selector.score_) == (("c",), 1)


def visits(n_subjects, n_visits, seed=0):
    """Noise that is alike within a subject, an income and an age for each, and one class each."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.arange(n_subjects * n_visits) % n_subjects)
    X, y = regression(n_subjects, seed)
    X = X.iloc[who].reset_index(drop=True) + random.normal(0, 0.4, (len(who), 5))
    X["income"] = np.exp(random.normal(10, 0.7, n_subjects)).round()[who]
    X["age"] = random.integers(20, 70, n_subjects)[who]
    return X, (random.permutation(y) > 0)[who], who


def keeps_whole(table, who, count=5):
    return all({*who[train]}.isdisjoint(who[test]) for train, test in make_folds(count, table))


@pytest.mark.parametrize("seed", range(5))
def test_what_is_measured_once_for_each_subject_stays_a_candidate(seed):
    X, y, who = visits(60, 4, seed)
    codes = np.random.default_rng(seed).choice(10**6, 60, replace=False)
    for key in (who + 1, codes[who], [f"K{own}" for own in who]):
        table = make_table(X.assign(key=key), y)
        assert roles(table) == {"key": "subject"}
        assert keeps_whole(table, who)
    unlabelled = make_table(X, y)
    assert roles(unlabelled) == {}
    assert keeps_whole(unlabelled, who)


def test_named_subjects_may_be_few_or_partly_missing():
    X, y, who = visits(6, 30)
    table = make_table(X.assign(mouse=who), y)
    assert roles(table) == {"mouse": "subject"}
    assert keeps_whole(table, who, 10)
    X, y, who = visits(40, 5)
    table = make_table(X.assign(subj_id=np.r_[np.nan, np.nan, who[2:]]), y)
    assert (roles(table), table.rows.n_units) == ({"subj_id": "subject"}, 42)


def test_a_name_alone_does_not_make_subjects_of_a_birth_order_or_of_school_subjects():
    X, y = regression(600)
    random = np.random.default_rng(0)
    X["child_no"] = np.repeat(np.arange(1, 12), [200, 140, 90, 60, 40, 25, 15, 12, 8, 6, 4])[
        random.permutation(600)
    ]
    X["subject"] = random.choice(["art", "music", "maths", "french", "history", "physics"], 600)
    assert roles(make_table(X, y + (X["subject"] == "art"))) == {}


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_one_row_for_each_unit_and_time_is_a_panel_but_a_grid_of_doses_is_not(is_shuffled):
    X, y = regression(240)
    random = np.random.default_rng(1)
    rows = random.permutation(240) if is_shuffled else np.arange(240)
    unit, X["week"] = np.divmod(rows, 8)
    table = make_table(X.assign(tree=unit), y + 2 * random.normal(size=30)[unit] + X["week"])
    assert roles(table) == {"tree": "subject"}
    assert keeps_whole(table, unit)
    assert roles(make_table(X.assign(dose=unit), y + unit / 3 + X["week"])) == {}


@pytest.mark.parametrize("spell", [lambda site: site * 10, lambda site: np.array([*"pqrs"])[site]])
def test_the_column_of_the_given_groups_is_no_candidate(spell):
    X, y = regression()
    X["site"] = spell(np.random.default_rng(0).integers(4, size=300))
    assert roles(make_table(X, y, groups=X["site"])) == {"site": "subject"}
    assert roles(make_table(X, y, groups=X["site"].to_numpy()[::-1])) == {}


def test_copies_may_have_codes_or_times_of_their_own_and_set_no_measurement_aside():
    X, y = regression(150)
    random = np.random.default_rng(1)
    X["income"] = np.exp(random.normal(10, 0.5, 150)).round()
    rows, codes = random.permutation(np.arange(300) % 150), random.choice(10**7, 300, False)
    for own in (0, codes, pd.Timestamp("2020") + pd.to_timedelta(codes, "s")):
        table = make_table(X.iloc[rows].assign(own=own), y[rows])
        assert (roles(table), table.rows.groups, table.rows.effective_size) == ({}, None, 150)


@pytest.mark.parametrize("drift", [0.3, 1, 4])
def test_a_walk_is_a_series_however_strong_its_trend(drift):
    for seed in range(5):
        X, y = walks(seed)
        trend = drift * np.arange(300)
        rows = make_table(X.add(trend, axis=0), y + trend).rows
        assert (rows.time is not None, rows.forecasts) == (True, True)


@pytest.mark.parametrize("noise", [0, 0.003, 0.03, 0.3])
def test_columns_that_rise_with_a_sorted_target_are_no_series(noise):
    for seed in range(5):
        X, y = regression(seed=seed)
        X = X.assign(near=y + noise * X["c"], grown=np.exp(y), rank=pd.Series(y).rank())
        assert make_table(X.iloc[np.argsort(y)], np.sort(y)).rows.is_sorted


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days.astype(str),
        lambda days: days[np.arange(300) // 3].astype(str),
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: days.year + days.day_of_year / 366,
        lambda days: np.arange(300),
    ],
)
def test_dates_in_any_usual_form_order_a_series_that_has_the_latest_first(spell):
    X, y = walks(0, 0.7)
    X["date"] = spell(pd.date_range("2020-01-01", periods=300))
    table = make_table(X[::-1], y[::-1])
    assert (list(roles(table)), table.rows.groups) == (["date"], None)
    assert all(train.min() > test.max() for train, test in make_folds(5, table))


def test_a_rating_whose_extremes_are_alike_is_a_quantity():
    X, _ = regression(2000)
    rating = np.random.default_rng(1).choice(6, 2000, p=[0.33, 0.29, 0.15, 0.12, 0.08, 0.03])
    X = X.assign(a=X["a"] + rating / 5, b=X["b"] + (rating - 2.5) ** 2 / 5)
    assert make_table(X, rating).target.task == "regression"


def test_a_series_is_known_by_its_dates_when_the_rows_stand_in_another_order():
    X, y = walks()
    X, rows = dated(X), np.random.default_rng(0).permutation(300)
    for order in (rows, np.argsort(y)):
        table = make_table(X.iloc[order], y[order])
        assert roles(table) == {"day": "time"}
        assert all(order[train].max() < order[test].min() for train, test in make_folds(5, table))


def test_a_date_that_the_target_and_an_age_drift_with_stays_a_candidate():
    X, y = regression()
    X, y = dated(X).assign(age=X["c"] + np.linspace(9, 0, 300)), y + np.linspace(9, 0, 300)
    for rows in (np.arange(300), np.random.default_rng(0).permutation(300)):
        table = make_table(X.iloc[rows], y[rows])
        assert (roles(table), table.rows.time) == ({}, None)


def test_many_codes_that_start_anywhere_are_classes_but_weeks_and_years_are_not():
    X, _ = regression(900)
    random = np.random.default_rng(1)
    codes = random.integers(30, size=900)
    table = make_table(X + random.normal(size=(30, 5))[codes], 101 + codes)
    assert table.target.classes.tolist() == list(range(101, 131))
    for effect in (0 * codes, codes / 10, 2 * np.sin(codes / 30 * 2 * np.pi)):
        assert make_table(X.add(effect, axis=0), 1990 + codes).target.task == "regression"

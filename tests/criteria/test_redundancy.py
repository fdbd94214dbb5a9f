"""Selection without a target, against plain least squares."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.criteria.redundancy.design import Design
from tamiz.criteria.redundancy.held_out import Judge
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.selection.registry import SEARCHES
from tamiz.utils.parallel import Context
from tests.naive import redundancy as naive


def fit(X, y=None, **settings):
    return FeatureSelector("redundancy", **settings).fit(X, y)


def kept(X, y=None, **settings):
    return set(fit(X, y, **settings).result_.best.names)


def frame(values):
    return pd.DataFrame(values).add_prefix("x")


def mixed(n=150):
    """A sum, twins with missing values, a category within another, and independent columns."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n, 4)), columns=["a", "b", "c", "alone"])
    X["sum"] = X["a"] + X["b"] + 0.1 * random.normal(size=n)
    X["patchy"] = (X["c"] + 0.1 * random.normal(size=n)).mask(random.random(n) < 0.4)
    town = random.integers(0, 6, n)
    X["town"] = [f"town {code}" for code in town]
    X["region"] = pd.Series([f"region {code // 2}" for code in town]).mask(random.random(n) < 0.2)
    X["colour"] = pd.Series(random.choice(["red", "blue", "grey"], n)).mask(random.random(n) < 0.1)
    return X


def factors(random, n_rows, n_columns, n_factors, noise):
    loadings = random.normal(size=(n_factors, n_columns))
    signal = random.normal(size=(n_rows, n_factors)) @ (loadings / np.linalg.norm(loadings, axis=0))
    return signal + noise * random.normal(size=signal.shape)


def twins(n=200, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["one", "other"])
    return X.assign(two=X["one"] + 0.2 * random.normal(size=n))


def assert_rebuilt(selector, X, r2=0.9, **rows):
    result = selector.result_
    assert {*result.stand_ins, *result.set_aside, *result.best.features} == {*range(X.shape[1])}
    for column, found in result.stand_ins.items():
        assert set(found.columns) <= set(result.best.features)
        plain = naive.held_out_r2(X, X.columns[list(found.columns)], X.columns[column], **rows)
        assert r2 <= found.r2 <= plain + 1e-9


def test_categories_and_missing_values_are_rebuilt_where_they_are_known():
    X = mixed()
    selector = fit(X)
    assert set(X) - set(selector.result_.best.names) == {"sum", "patchy", "region"}
    assert selector.result_.task == "unsupervised"
    assert_rebuilt(selector, X)


@pytest.mark.parametrize("n_groups", [5, 50, 150])
def test_the_held_out_error_is_that_of_refitting(n_groups):
    X = mixed().assign(once=np.arange(150) == 7)
    groups, weights = np.arange(150) % n_groups, np.random.default_rng(1).uniform(0.5, 2, 150)
    table = make_table(X, None, groups=groups, sample_weight=weights, needs_target=False)
    judge = Judge(Design.of(table, Context()), table.rows, 0.9, Context())
    inputs, outputs = [0, 5, 7, 9], [1, 2, 4, 6, 8]
    for some, others in ((inputs, outputs), (outputs, inputs)):
        plain = [
            naive.held_out_r2(X, X.columns[some], name, groups, weights)
            for name in X.columns[others]
        ]
        assert 1 - judge.errors(some, others) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("n_groups", [5, 50])
def test_a_group_is_held_out_whole_and_weights_count(n_groups):
    X, random = mixed(), np.random.default_rng(1)
    groups, weights = random.integers(0, n_groups, len(X)), random.uniform(0.5, 2, len(X))
    selector = FeatureSelector("redundancy").fit(X, groups=groups, sample_weight=weights)
    assert len(selector.result_.stand_ins) == 3
    assert_rebuilt(selector, X, blocks=groups, weights=weights)


def test_what_is_fixed_for_a_subject_is_not_rebuilt_by_learning_the_subjects():
    X = frame(np.random.default_rng(0).normal(size=(12, 20)).repeat(10, axis=0))
    X += np.random.default_rng(1).normal(scale=0.01, size=X.shape)
    selector = FeatureSelector("redundancy").fit(X, groups=np.arange(120) // 10)
    assert selector.get_support().sum() == 20


def test_a_series_is_held_out_in_spans():
    X, time = mixed(), np.arange(150)
    assert_rebuilt(FeatureSelector("redundancy").fit(X, time=time), X, blocks=time // 15)


def test_breast_cancer_needs_no_more_than_17_columns():
    X = load_breast_cancer(as_frame=True).data
    selector = fit(X)
    assert selector.get_support().sum() <= 17
    assert_rebuilt(selector, X)


@pytest.mark.parametrize("r2", [0.5, 0.99, 1])
def test_the_r2_is_the_users(r2):
    X = twins().assign(exact=lambda X: X["one"] - 2 * X["other"])
    selector = FeatureSelector(criteria.Redundancy(r2)).fit(X)
    assert selector.get_support().sum() == (2 if r2 == 0.5 else 3)
    assert_rebuilt(selector, X, r2 - 1e-6)


def test_one_hub_stands_in_for_columns_that_do_not_rebuild_each_other():
    random = np.random.default_rng(0)
    X = frame(random.normal(size=(1000, 1)) + random.normal(size=(1000, 9)) * [0, *[0.3] * 8])
    assert kept(X) == {"x0"}


def test_a_total_of_many_items_goes():
    X = frame(np.random.default_rng(0).normal(size=(60, 40)))
    assert len(kept(X.assign(total=X.sum(axis=1)))) == 40


@pytest.mark.parametrize("shape", [(8, 500), (30, 300), (40, 38)])
def test_noise_is_not_rebuilt_however_wide(shape):
    assert fit(np.random.default_rng(0).normal(size=shape)).get_support().all()


def test_twins_and_sums_are_found_among_more_columns_than_rows():
    random = np.random.default_rng(0)
    base = random.normal(size=(50, 600))
    others = np.hstack([base[:, :100], base[:, 100:120] + base[:, 120:140]])
    X = frame(np.hstack([base, others + 0.1 * random.normal(size=others.shape)]))
    selector = fit(X)
    assert selector.get_support().sum() == 600
    assert_rebuilt(selector, X)


def test_a_wide_tables_stand_ins_hold_on_new_rows():
    X = frame(factors(np.random.default_rng(0), 1060, 300, 6, 0.1))
    result = fit(X[:60]).result_
    assert len(result.best.names) <= 8
    fresh = [
        naive.fitted_r2(X[60:], X.columns[list(found.columns)], X.columns[column]) - found.r2
        for column, found in result.stand_ins.items()
    ]
    assert abs(np.mean(fresh)) < 0.02


@pytest.mark.parametrize("n_rows", [25, 150])
def test_names_order_and_units_change_nothing(n_rows):
    random = np.random.default_rng(2)
    X = mixed(n_rows).join(frame(factors(random, n_rows, 30, 8, 0.25)))
    X = X.assign(fahrenheit=X["alone"] * 1.8 + 32, total=X["x0"] + X["x1"])
    X = X.assign(yes=(X["x2"] > 0.5) * 1, no=(X["x2"] <= 0.5) * 1)
    expected = kept(X)
    for _ in range(3):
        other = X.iloc[random.permutation(n_rows), random.permutation(X.shape[1])]
        other = other.assign(town=other["town"].str[::-1], x5=other["x5"] * 1e6)
        support = fit(other.set_axis(range(X.shape[1]), axis=1)).get_support()
        assert set(other.columns[support]) == expected


@pytest.mark.parametrize("n_noise", [0, 300])
@pytest.mark.parametrize("better", ["one", "two"])
def test_a_target_a_cost_or_keep_decides_between_twins(better, n_noise):
    X = twins().join(frame(np.random.default_rng(5).normal(size=(200, n_noise))))
    expected = set(X) - ({"one", "two"} - {better})
    y = X[better] + 0.3 * X["other"]
    assert kept(X, y) == expected
    weaker = X[["one", "two"]].corrwith(y > 0).idxmin()
    assert kept(X, y > 0) == set(X) - {weaker}
    assert kept(X, keep=[better]) == expected
    assert kept(X, X["one"] + X["other"], costs=dict.fromkeys(X, 2) | {better: 1}) == expected


def test_a_dear_column_is_rebuilt_from_cheap_ones():
    X = mixed()
    assert {"b", "sum"} == kept(X, costs=dict.fromkeys(X, 1) | {"a": 9}) & {"a", "b", "sum"}


def test_a_group_goes_whole_or_not_at_all():
    X = mixed()
    assert set(X) - kept(X, feature_groups=[["patchy", "region"]]) == {"sum", "patchy", "region"}
    assert {"region", "alone"} <= kept(X, feature_groups=[["region", "alone"]])


def test_a_cost_limit_that_binds_gets_the_subset_that_explains_most():
    X = mixed()
    costs = dict.fromkeys(X, 1)
    assert kept(X, costs=costs, max_cost=6) == kept(X, costs=costs)
    selector = fit(X, costs=costs, max_cost=3)
    assert set(selector.result_.best.names) == kept(X, n_features=3)
    assert "left-out" in set(tamiz.explain(selector, X)["reason"])


def test_the_score_and_its_steps_are_the_mean_r2():
    X = mixed()
    objective = criteria.Redundancy().bind(make_table(X, None, needs_target=False))
    subset, others = (0, 5, 6), np.array([1, 2, 3, 4, 7, 8])

    def plain(subsets):
        return pytest.approx([naive.explained_variance(X, X.columns[list(s)]) for s in subsets])

    assert [tamiz.score("redundancy", X, None, ["a", "patchy", "town"])] == plain([subset])
    assert objective.additions(subset, others) == plain(plus(subset, [at]) for at in others)
    assert objective.removals(subset, np.array(subset)) == plain(
        minus(subset, [at]) for at in subset
    )


def test_every_subset_search_takes_it_and_the_default_proves_the_best():
    X = mixed()
    scores = {names: naive.explained_variance(X, names) for names in combinations(X, 4)}
    result = fit(X, n_features=4).result_
    assert (result.search, result.proven_optimal) == ("branch-and-bound", True)
    assert result.best.names == max(scores, key=scores.get)
    for search in SEARCHES.keys() - {"rank", "eliminate"}:
        best = fit(X, search=search, n_features=4, random_state=0).result_.best
        assert best.score == pytest.approx(scores[best.names])


def test_reasons_name_the_stand_ins_and_the_inflation_factors():
    X = mixed().assign(constant=1, copy=lambda X: X["alone"])
    reasons = tamiz.explain(FeatureSelector("redundancy"), X)
    assert set(reasons.loc["sum", "stand_ins"]) == {"a", "b"}
    assert reasons.loc["copy", ["partner", "r2"]].tolist() == ["alone", 1]
    assert reasons.loc["region", "why"] == "It is rebuilt from 'town', with an R2 of 1.000."
    by_reason = reasons.loc[["town", "colour", "patchy", "constant"], "reason"].tolist()
    assert by_reason == ["stand-in", "distinct", "redundant", "constant"]
    names = reasons.index[reasons["kept"]]
    plain = [1 / (1 - naive.fitted_r2(X, names.drop(name), name)) for name in names]
    assert reasons.loc[names, "vif"].tolist() == pytest.approx(plain)


def test_a_saved_selection_keeps_its_reasons(tmp_path):
    X = mixed()
    selector = FeatureSelector(criteria.Redundancy(r2=0.8)).fit(X)
    selector.save(tmp_path / "saved.json")
    loaded = tamiz.load(tmp_path / "saved.json")
    assert loaded.transform(X).equals(selector.transform(X))
    assert tamiz.explain(loaded, X).equals(tamiz.explain(selector, X))
    assert clone(loaded).criterion.r2 == 0.8


def test_it_needs_no_target_in_a_pipeline():
    pipeline = make_pipeline(FeatureSelector("redundancy"), StandardScaler())
    assert pipeline.fit_transform(twins().to_numpy()).shape == (200, 2)


@pytest.mark.parametrize("name", [None, "cfs", "anova-f", "knockoffs"])
def test_a_forgotten_target_is_an_error_that_names_it(name):
    with pytest.raises(ValueError, match=r"requires y to be passed.*criterion='redundancy'"):
        FeatureSelector(name).fit(twins())


def test_an_r2_out_of_range_is_refused():
    with pytest.raises(ValueError, match="`r2` must be a number from 0 to 1"):
        FeatureSelector(criteria.Redundancy(90)).fit(twins())


def test_a_file_can_be_read_without_a_target(tmp_path):
    twins().to_csv(tmp_path / "table.csv", index=False)
    X, y = tamiz.read_table(tmp_path / "table.csv", target=False)
    assert (list(X), y) == (["one", "other", "two"], None)

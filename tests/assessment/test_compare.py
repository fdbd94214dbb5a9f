import os
import pickle
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline

import tamiz
from tamiz import FeatureExtractor, FeatureSelector, compare, criteria, datasets
from tamiz.assessment import advice, leaderboard, resampling
from tamiz.assessment import compare as comparison
from tamiz.engine import budget
from tamiz.utils.errors import InputError, TamizWarning

LDA = LinearDiscriminantAnalysis()
ALL = "all columns"
pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")


def top(size):
    return FeatureSelector("anova-f", n_features=size)


def planted(n_rows=150, n_columns=12, n_useful=2, shift=2.0, seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % 2
    X[:, :n_useful] += shift * y[:, None]
    return X, y


def literature(reference, name):
    with np.load(reference / "literature" / f"{name}.npz") as data:
        return data["X"].astype(float), data["y"]


def test_the_table_equals_cross_validated_pipelines():
    X, y = load_wine(return_X_y=True, as_frame=True)
    methods = {"ours": top(3), "theirs": SelectKBest(k=5), "pca": FeatureExtractor("pca", 2)}
    found = compare(X, y, methods=methods, model=LDA, scoring="f1_macro")
    everything = cross_val_score(LDA, X, y, scoring="f1_macro")
    assert list(found.table.index) == [ALL, *methods]
    assert found.table.loc[ALL, "score"] == pytest.approx(everything.mean())
    for name, method in methods.items():
        scores = cross_val_score(make_pipeline(method, LDA), X, y, scoring="f1_macro")
        row, gaps = found.table.loc[name], scores - everything
        reach = 2.776445 * gaps.std(ddof=1) * np.sqrt(1 / 5 + 1 / 4)
        assert row["score"] == pytest.approx(scores.mean())
        assert row["low"] < row["score"] < row["high"]
        assert row["difference"] == pytest.approx(gaps.mean())
        assert row["difference_high"] == pytest.approx(gaps.mean() + reach, abs=1e-6)
        assert not hasattr(method, "n_features_in_")
    assert found.table["size"].tolist() == [13, 3, 5, 2]
    assert found.table.loc["ours", "n_evaluations"] == 5 * 13
    assert found.table["stability"].isna().tolist() == [True, False, False, True]
    assert found.table["error"].tolist() == [None] * 4
    assessed = tamiz.assess(top(3), X, y, model=LDA, scoring="f1_macro")
    assert found.table.loc["ours", "stability"] == pytest.approx(assessed.stability)


def test_folds_that_agree_by_luck_leave_the_difference_as_unsure_as_in_assess():
    X, y = planted(60, 4, shift=9)
    table = compare(X, y, methods=[top(1)], model=LDA, cv=2).table
    intervals = table[["difference_low", "difference_high"]].to_numpy()
    assert intervals == pytest.approx(np.array([[0, 0], [-1.959964 / 60, 1.959964 / 60]]))


def test_the_smallest_selection_within_one_error_wins_although_another_scores_higher():
    X, y = planted(n_useful=6, shift=1.2, seed=1)
    methods = {size: top(size) for size in range(1, 9)}
    folds = {k: cross_val_score(make_pipeline(own, LDA), X, y) for k, own in methods.items()}
    best = max([*folds.values(), cross_val_score(LDA, X, y)], key=np.mean)
    least = best.mean() - best.std(ddof=1) / np.sqrt(5)
    size = min(k for k, scores in folds.items() if scores.mean() >= least)
    assert size > 1
    assert folds[size].mean() < best.mean()
    found = compare(X, y, methods=methods, model=LDA)
    assert found.recommended == str(size)
    assert (found.selector.get_support() == top(size).fit(X, y).get_support()).all()
    assert "optimistic" in found.notes[0]
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_folds_that_disagree_widely_do_not_excuse_a_large_loss():
    X, y = planted(600, n_useful=6, shift=1.0)
    X[:120] = np.random.default_rng(1).normal(size=(120, 12)) - 0.5 * y[:120, None]
    folds = KFold(5)
    few, enough = (cross_val_score(make_pipeline(top(k), LDA), X, y, cv=folds) for k in (3, 6))
    assert 0.04 < enough.mean() - few.mean() < enough.std(ddof=1) / np.sqrt(5)
    found = compare(X, y, methods={"few": top(3), "enough": top(6)}, model=LDA, cv=folds)
    assert found.recommended == "enough"


def test_it_says_when_selection_does_not_help():
    X, y = planted(400, 10, n_useful=10, shift=0.8)
    found = compare(X, y, methods=[top(1), top(10), "fisher"], model=LDA)
    assert found.recommended is found.selector is found.command is found.python is None
    assert found.reason.startswith("Selection does not help")
    assert dict(found.facts())["Recommended"] == "nothing"


def test_an_extraction_wins_only_if_nothing_else_comes_close():
    X, y = planted(300, 10, n_useful=10, shift=0.8)
    found = compare(X, y, methods=[top(1), "fisher"], model="tree", random_state=0)
    assert (found.recommended, found.selector.transform(X).shape) == ("fisher", (300, 1))
    assert found.command == "tamiz extract FILE --method fisher -k 1"


def test_predictions_that_follow_the_target_but_do_not_score_are_told_apart_from_noise():
    X, y = planted(1000, 3, shift=0)
    y = np.random.default_rng(1).random(1000) < np.where(X[:, 0] > 0, 0.2, 0.02)
    settings = {"methods": [top(1)], "model": LDA}
    assert "such as ROC AUC" in compare(X, y, scoring="accuracy", **settings).reason
    assert compare(X, y, **settings).recommended == "anova-f 1"


def test_failures_are_reported_and_spare_the_rest():
    calls = []

    def broken(X, y):
        calls.append(1)
        raise ZeroDivisionError("no luck")

    methods = [FeatureSelector(broken), FeatureSelector("nonesuch"), "cfs", top(99)]
    with pytest.warns(TamizWarning, match="failed") as heard:
        found = compare(*planted(), methods=methods, model=LDA)
    errors = found.table["error"]
    assert found.table["score"].notna().tolist() == errors.isna().tolist()
    assert errors.isna().tolist() == [True, False, False, True, False]
    assert "no luck" in errors["function"]
    assert "99" in errors["anova-f 99"]
    assert (found.recommended, len(calls), len(heard)) == ("cfs", 1, 3)


def test_a_choice_that_fails_on_all_rows_is_passed_over():
    class OnlyInFolds(SelectKBest):
        def fit(self, X, y):
            assert len(X) < 150, "too many rows"
            return super().fit(X, y)

    with pytest.warns(TamizWarning, match="passed over"):
        found = compare(*planted(shift=6), methods=[OnlyInFolds(k=1), top(2)], model=LDA)
    assert found.recommended == "anova-f 2"


def test_a_model_that_cannot_take_all_columns_still_compares_the_selections():
    class Narrow(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            assert X.shape[1] < 5, "too wide"
            return super().fit(X, y)

    with pytest.warns(TamizWarning, match="all columns failed"):
        found = compare(*planted(), methods=[top(2)], model=Narrow())
    assert found.recommended == "anova-f 2"
    assert found.table["difference"].isna().all()
    assert dict(found.facts())["All columns"] == "no score"


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    clock.time = clock.monotonic = lambda: clock.now
    for module in (leaderboard, budget):
        monkeypatch.setattr(module, "time", clock)
    for module in (comparison, advice):
        monkeypatch.setattr(module, "clock", clock.time)
    return clock


def test_the_time_limit_bounds_the_whole_and_is_shared(clock):
    def slow(X, y):
        clock.now += 1
        return float(np.abs(X[y == 0].mean(axis=0) - X[y == 1].mean(axis=0)).sum())

    X, y = planted(n_columns=40, shift=12)
    methods = {name: FeatureSelector(slow, n_features=(1, 30)) for name in ("first", "second")}
    with pytest.warns(TamizWarning, match="time limit"):
        found = compare(X, y, methods=methods, model=LDA, time_limit=200)
    assert 150 < clock.now == found.seconds <= 202
    first, second = found.table["n_evaluations"][1:]
    assert 0.5 < first / second < 2
    assert found.selector.time_limit is None
    assert any("cut short the search of 'first', 'second'" in note for note in found.notes)


def test_quick_methods_run_before_one_that_overruns_the_limit(clock):
    class Endless(SelectKBest):
        def fit(self, X, y):
            clock.now += 100
            return super().fit(X, y)

    with pytest.warns(TamizWarning, match="no room for 'Endless'"):
        found = compare(*planted(), methods=[Endless(k=1), top(2)], model=LDA, time_limit=10)
    assert (found.recommended, clock.now) == ("anova-f 2", 100)
    assert "time limit" in found.table.loc["Endless", "error"]


def test_a_method_that_needs_more_than_its_share_gets_the_time_that_is_left(clock):
    class SlowToPrepare(criteria.AnovaF):
        def bind(self, table, context):
            clock.now += 10
            context.poll()
            return super().bind(table, context)

    methods = {"slow": FeatureSelector(SlowToPrepare(), n_features=2), 3: top(3), 4: top(4)}
    found = compare(*planted(), methods=methods, model=LDA, time_limit=100)
    assert (found.recommended, clock.now) == ("slow", 70)


@pytest.mark.parametrize("shift", [0, 2])
def test_a_comparison_that_ran_out_of_time_blames_the_time_and_not_the_columns(clock, shift):
    def endless(X, y):
        clock.now += 100
        return 1.0

    methods = [FeatureSelector(endless, n_features=1)]
    with pytest.warns(TamizWarning, match="time limit"):
        found = compare(*planted(shift=shift), methods=methods, model=LDA, time_limit=10)
    assert found.recommended is None
    assert "found in time" in found.reason


def test_a_short_time_limit_starts_no_workers(clock):
    processes = set()

    def noted(X, y):
        processes.add(os.getpid())
        return 1.0

    methods = [FeatureSelector(noted, n_features=1)]
    compare(*planted(shift=0), methods=methods, model=LDA, time_limit=10, n_jobs=2)
    assert processes == {os.getpid()}


def test_no_time_at_all():
    with pytest.warns(TamizWarning, match="no room"):
        found = compare(*planted(), time_limit=0)
    assert found.table["score"].isna().all()
    assert "`time_limit`" in found.reason


def test_workers_change_nothing():
    settings = {"methods": ["cfs", "relieff", "wrapper"], "model": "naive-bayes", "random_state": 3}
    serial = compare(*planted(), **settings)
    with joblib.parallel_config("threading"):
        spread = compare(*planted(), n_jobs=2, **settings)
    tables = (found.table.drop(columns="seconds") for found in (serial, spread))
    pd.testing.assert_frame_equal(*tables)
    assert serial.python == spread.python


def test_names_are_distinct_and_bare_ones_get_a_size():
    methods = ["MRMR", "mrmr", "pca", "embedded", FeatureSelector(LDA, "sffs", (1, 2))]
    table = compare(*planted(n_columns=9), methods=methods, model="logistic", cv=2).table
    wrapper = "wrapper LinearDiscriminantAnalysis sffs 1-2"
    assert list(table.index) == [ALL, "mrmr", "mrmr (2)", "pca", "embedded", wrapper]
    assert table["size"].tolist()[:5] == [9, 3, 3, 3, 3]


def test_names_stay_text_in_a_notebook():
    found = compare(*planted(), methods={"<b>x</b>": top(2)}, model=LDA)
    assert "<b>" not in found._repr_html_()
    assert "&lt;b&gt;x" in found._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": []}, "empty"),
        ({"methods": ["releif"]}, "Did you mean 'relieff'"),
        ({"methods": [SelectKBest]}, "Each of methods must be"),
        ({"methods": 3}, "Each of methods must be"),
        ({"time_limit": -1}, "time_limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"model": "linear"}, "is for regression"),
        (
            {"methods": [FeatureSelector(task="regression")], "task": "classification"},
            "same `task`",
        ),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        compare(*planted(), **settings)


def test_the_selector_reads_the_table_as_the_comparison_did():
    X, y = planted(shift=0, n_columns=4)
    X[:, 3] = 2 * np.random.default_rng(1).integers(3, size=150) + y
    found = compare(X, y, methods=["info-gain"], model="logistic", nominal=[3])
    assert clone(found.selector).nominal == [3]
    assert "nominal=[3]" in found.python


def kinds(found):
    return [name.split()[0] for name in found.table.index[1:]]


def test_defaults_find_an_interaction():
    X, y = datasets.make_xor(200, n_noise=6)
    found = compare(X, y, cv=3, random_state=0)
    assert set(kinds(found)) == {
        "auto", "anova-f", "cfs", "relieff", "jmi", "embedded", "wrapper", "pca", "fisher",
    }  # fmt: skip
    assert found.table["error"].isna().all()
    assert {0, 1} <= set(found.selector.get_support(indices=True))
    assert found.table.loc[found.recommended, "score"] > 0.8 > found.table.loc["cfs", "high"]


def test_defaults_for_a_mixed_regression_with_gaps_groups_and_weights():
    values, y = make_friedman1(120, 7, random_state=0)
    X = pd.DataFrame(values).add_prefix("x").assign(kind=np.where(values[:, 3] > 0.5, "a", "b"))
    X.loc[::9, "x6"], X["x3"] = np.nan, 0.0
    rows = {"groups": np.arange(120) % 4, "sample_weight": 1 + np.arange(120) % 3}
    found = compare(X, y, model="ridge", cv=4, **rows)
    assert set(kinds(found)) == {"auto", "correlation", "cfs", "jmi", "embedded", "wrapper", "pca"}
    assert found.table["error"].isna().all()
    assert "kind" in found.selector.get_feature_names_out()
    assert found.python.endswith("(X, y, groups=groups, sample_weight=sample_weight)")


def test_defaults_for_sparse_counts_of_three_classes():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.1, (90, 6)), np.arange(90) % 3
    X[np.arange(90), y] += 3
    found = compare(sparse.csr_array(X), y, cv=2, random_state=0)
    assert found.table["error"].isna().all()
    assert found.table.loc[found.recommended, "size"] == 2
    assert set(found.selector.get_support(indices=True)) <= {0, 1, 2}


def test_defaults_for_a_single_column():
    found = compare(*planted(60, 1), model=LDA, cv=2)
    assert found.table["error"].isna().all()
    assert "Keep all columns" in found.reason


def test_leave_one_out():
    found = compare(*planted(30, 5, shift=4), methods=[top(2)], model=LDA, cv=LeaveOneOut())
    assert found.recommended == "anova-f 2"


def test_a_tall_table_is_compared_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(comparison, "_MOST_ROWS", 200)
    monkeypatch.setattr(resampling, "_LEAST_OF_A_RIVAL_CLASS", 10)
    X, y = planted(2000, 5, shift=5)
    found = compare(X, y, model=LDA, cv=2, random_state=0)
    assert any("compared on 200 of the 2,000 rows" in note for note in found.notes)
    assert found.selector.score_ == clone(found.selector).fit(X, y).score_
    assert not any("rows" in note for note in compare(X, y, methods="cfs", model=LDA).notes)


@pytest.mark.parametrize("has_classes", [True, False])
def test_defaults_recommend_nothing_on_noise(has_classes):
    X, y = planted(*((40, 300) if has_classes else (200, 4)), shift=0)
    y = y if has_classes else np.random.default_rng(9).lognormal(size=200)
    found = compare(X, y, cv=3, random_state=0)
    assert found.recommended is None
    assert found.reason.startswith("No method beats chance")


def test_a_link_that_no_method_can_use_is_not_denied():
    rng, X = np.random.default_rng(0), planted(300, 3)[0]
    found = compare(X, X[:, 2] ** 2 + rng.normal(size=300), methods=[top(1)], model="linear")
    assert found.recommended is None
    assert "a test links 'x2' to the target" in found.reason


def test_the_error_controlled_methods_run_by_name():
    names = ["auto", "all-relevant", "knockoffs", "stability"]
    table = compare(*planted(n_columns=30), methods=names, model=LDA, cv=2, random_state=0).table
    assert table["error"].isna().all()
    assert (table.loc[names, "size"] < 5).all()
    assert (table.loc[names, "score"] > 0.8).all()


def test_madelon(reference):
    found = compare(*literature(reference, "madelon"), random_state=0)
    assert found.table.loc[found.recommended, "score"] > 0.85
    assert found.selector.get_support().sum() <= 25


def test_prostate(reference):
    found = compare(*literature(reference, "prostate_ge"), random_state=0)
    assert found.table.loc[found.recommended, "score"] > 0.85
    assert found.selector.get_support().sum() <= 20

"""`explain`: every reason, on every kind of table."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.neighbors import KNeighborsClassifier

import tamiz
from tamiz import FeatureSelector, datasets, explain
from tamiz.assessment.explain import summarise
from tamiz.stats.partial_correlation import ALPHA
from tamiz.utils.errors import InputError

SEEDS = range(4)
KNN = KNeighborsClassifier()
LINEAR = [("mahalanobis", None), ("bhattacharyya", None), (LDA(), "exhaustive"), ("jmi", "sbs")]
CURVED = [("bhattacharyya", None), (KNN, "sbs"), ("jmi", "exhaustive"), ("relieff", None)]


def told(reasons):
    """The reason and the partner of each column that is not irrelevant."""
    own = reasons[reasons["reason"] != "irrelevant"]
    return dict(zip(own.index, zip(own["reason"], own["partner"], strict=True), strict=True))


def cases(make, method, size):
    for seed in SEEDS:
        X, y = make(n_noise=4, random_state=seed)
        yield explain(FeatureSelector(*method, size, random_state=0), X, y)


def graded(n_rows=400, seed=0):
    """Three independent columns of falling worth, two of noise, and a numeric target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["a", "b", "c", "noise", "more noise"])
    return X, 3 * X["a"] + 2 * X["b"] + X["c"] + rng.normal(size=n_rows)


@pytest.mark.parametrize("method", [*LINEAR, ("cfs", None), ("anova-f", None)], ids=str)
def test_a_copy_adds_nothing(method):
    for reasons in cases(datasets.make_copy, method, 1):
        assert told(reasons) == {"signal": ("relevant", None), "copy": ("redundant", "signal")}
        assert reasons.loc["copy", "why"] == "It repeats 'signal', which is kept."


@pytest.mark.parametrize("method", [*LINEAR, ("cfs", None), ("anova-f", None)], ids=str)
def test_covariance_along_the_line_adds_little(method):
    for reasons in cases(datasets.make_redundant, method, 1):
        dropped, kept = reasons.iloc[:2].sort_values("kept").index
        assert told(reasons) == {kept: ("relevant", None), dropped: ("redundant", kept)}


@pytest.mark.parametrize("method", LINEAR, ids=str)
def test_covariance_across_the_line_is_not_redundancy(method):
    for reasons in cases(datasets.make_complementary, method, 2):
        assert told(reasons) == {"first": ("relevant", "second"), "second": ("relevant", "first")}
        assert "far more beside 'second'" in reasons.loc["first", "why"]
    for reasons in cases(datasets.make_complementary, ("anova-f", None), 1):
        dropped, kept = reasons.iloc[:2].sort_values("kept").index
        assert told(reasons) == {kept: ("relevant", None), dropped: ("left-out", kept)}


@pytest.mark.parametrize("method", LINEAR, ids=str)
def test_a_column_useless_alone_improves_another(method):
    for reasons in cases(datasets.make_useless_alone, method, 2):
        assert told(reasons) == {
            "signal": ("relevant", "background"),
            "background": ("complementary", "signal"),
        }
        assert reasons.loc["background", "alone"] < 0.02 < reasons.loc["signal", "alone"]
        assert reasons.loc["background", "change"] < 0


@pytest.mark.parametrize("method", CURVED, ids=str)
def test_xor_columns_name_each_other(method):
    for reasons in cases(datasets.make_xor, method, 2):
        assert told(reasons) == {
            "first": ("complementary", "second"),
            "second": ("complementary", "first"),
        }


@pytest.mark.parametrize(("squares", "n_columns"), [(2, 2), (4, 2), (2, 3)])
def test_chessboards_and_parity(squares, n_columns):
    for seed in SEEDS:
        X = np.random.default_rng(seed).random((600, 5))
        y = np.floor(squares * X[:, :n_columns]).sum(axis=1) % 2
        reasons = explain(FeatureSelector(KNN, "exhaustive", n_columns), X, y)
        assert list(told(reasons)) == [f"x{column}" for column in range(n_columns)]
        assert set(reasons["reason"][:n_columns]) == {"complementary"}
        assert set(reasons["partner"][:n_columns]) <= set(told(reasons))


@pytest.mark.filterwarnings("ignore:none is kept")
def test_what_a_filter_cannot_see_is_left_out_and_not_irrelevant():
    xor = explain(FeatureSelector("anova-f"), *datasets.make_xor(n_noise=3))
    assert told(xor) == {"first": ("left-out", "second"), "second": ("left-out", "first")}
    noisy = explain(FeatureSelector("cfs"), *datasets.make_useless_alone(n_noise=3))
    assert told(noisy)["background"] == ("left-out", "signal")
    assert noisy.loc["background", "why"].endswith("remaining variation that it would explain.")


def test_two_copies_that_are_both_kept_say_so():
    reasons = explain(FeatureSelector("anova-f", n_features=2), *datasets.make_copy())
    assert "much the same as 'signal'" in reasons.loc["copy", "why"]


def test_the_copy_of_a_helper_is_redundant():
    X, y = datasets.make_xor()
    reasons = explain(FeatureSelector(KNN, "sbs", 2), X.assign(twin=X["first"]), y)
    assert told(reasons)["twin"] == ("redundant", "first")


@pytest.mark.parametrize(
    ("settings", "obstacle"),
    [
        ({"n_features": 2}, "the size limit leaves no room"),
        ({"costs": {"c": 5}, "max_cost": 4}, "it does not fit within the cost limit"),
        ({"shortlist": 2}, "it did not make the shortlist"),
        ({"search": "sfs", "max_evaluations": 9}, "the search was stopped early"),
    ],
)
def test_a_left_out_column_names_what_kept_it_out(settings, obstacle):
    reasons = explain(FeatureSelector("bic", **settings), *graded())
    assert reasons["reason"].tolist() == ["relevant"] * 2 + ["left-out"] + ["irrelevant"] * 2
    assert reasons.loc["c", "why"] == f"It would add to what is kept, but {obstacle}."


@pytest.mark.parametrize(
    ("settings", "partner", "words"),
    [
        ({"keep": ["noise"]}, None, "You asked to keep it"),
        ({"feature_groups": [["a", "noise"]]}, "a", "in one group with 'a'"),
        ({"n_features": 5}, None, "makes up the size"),
    ],
)
def test_a_forced_column_names_the_setting(settings, partner, words):
    reasons = explain(FeatureSelector("bic", **settings), *graded())
    assert told(reasons)["noise"] == ("forced", partner)
    assert words in reasons.loc["noise", "why"]
    assert set(reasons["reason"][:3]) == {"relevant"}


def test_a_weak_effect_shows_beside_a_strong_one():
    X, y = graded(100)
    reasons = explain(FeatureSelector("bic"), X, y + 30 * X["a"])
    assert reasons.loc["c", "alone"] < 0.05
    assert told(reasons)["c"] == ("relevant", None)
    assert reasons.loc["c", "p_value"] < ALPHA


def test_noise_that_a_search_chose_is_not_vouched_for():
    X, y = np.random.default_rng(0).normal(size=(80, 3000)), np.arange(80) % 2
    reasons = explain(FeatureSelector(LDA(), shortlist=100), X, y)
    kept = reasons[reasons["kept"]]
    assert len(kept) > 2
    assert kept["why"].str.contains("could be chance").all()
    assert set(reasons["reason"][~reasons["kept"]]) == {"irrelevant"}
    lines = summarise(reasons)
    assert [line[:2] for line in lines] == [
        ("unconfirmed", len(kept)),
        ("irrelevant", 3000 - len(kept)),
    ]
    assert lines[0][2].startswith("Kept, though that could be chance")
    assert len(lines[1][2]) < 120


@pytest.mark.parametrize("criterion", ["mahalanobis", "cfs", LDA()], ids=str)
def test_the_change_is_that_of_the_criterion(criterion):
    X, y = graded(200)
    reasons = explain(FeatureSelector(criterion, n_features=2), X, y > 0)
    kept = set(X.columns[reasons["kept"]])
    now = tamiz.score(criterion, X, y > 0, list(kept))
    moved = [tamiz.score(criterion, X, y > 0, list(kept ^ {name})) - now for name in X]
    assert reasons["change"].tolist() == pytest.approx(moved, abs=1e-9)


def test_a_rankings_change_is_the_columns_score():
    selector = FeatureSelector("correlation", n_features=2).fit(*graded())
    signs = [-1, -1, 1, 1, 1]
    assert explain(selector, *graded())["change"].tolist() == list(signs * selector.feature_scores_)


def test_worth_and_p_values_are_those_of_the_f_test_at_a_false_discovery_rate():
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(200) % 2, (4, 1)), axis=1).T
    y = X @ [2, 1.5, 1, 0] + rng.uniform(-2, 2, 200)
    reasons = explain(FeatureSelector("correlation", n_features=3), X, y)
    tests = [stats.pearsonr(column, y) for column in X.T]
    assert reasons["alone"].tolist() == pytest.approx([test.statistic**2 for test in tests])
    # A number has three terms, which for a column of two values are all the same.
    adjusted = stats.false_discovery_control([min(3 * test.pvalue, 1) for test in tests])
    assert reasons["p_value"][:3].tolist() == pytest.approx(adjusted[:3], rel=1e-6, abs=0)


def mixed(n_rows=600):
    rng = np.random.default_rng(0)
    colour, size = rng.choice(["red", "green", "blue"], n_rows), rng.normal(size=n_rows)
    unanswered, swing = rng.random(n_rows) < 0.3, rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "id": [f"customer {row}" for row in range(n_rows)],
            "colour": colour,
            "is red": colour == "red",
            "size": size,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((size * 100).round(), "D"),
            "income": np.where(unanswered, np.nan, rng.normal(size=n_rows)),
            "swing": swing,
            "town": pd.Categorical(rng.integers(0, 40, n_rows)),
            "same": 1,
            "empty": np.nan,
        }
    )
    effect = pd.Series(colour).map({"red": 2, "green": 0, "blue": -2}) + 1.5 * size
    return X, effect + 3 * unanswered + 2 * abs(swing) + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_mixed_table(n_classes):
    X, y = mixed()
    y = pd.qcut(y, n_classes, labels=list("abc")[:n_classes]) if n_classes else y
    reasons = explain(FeatureSelector("cfs", n_features=2, keep=["colour", "size"]), X, y)
    assert told(reasons) == {
        "id": ("identifier", None),
        "colour": ("forced", None),
        "is red": ("redundant", "colour"),
        "size": ("forced", None),
        "day": ("redundant", "size"),
        "income": ("left-out", None),
        "swing": ("left-out", None),
        "same": ("constant", None),
        "empty": ("constant", None),
    }


def test_the_worth_of_a_nominal_column_is_its_share_of_the_variance():
    X, y = mixed()
    reasons = explain(FeatureSelector("cfs"), X, y)
    for name in ("colour", "town"):
        between = y.groupby(X[name], observed=True).transform("mean").var()
        assert reasons.loc[name, "alone"] == pytest.approx(between / y.var())


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, np.array])
def test_word_counts(kind):
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    X = rng.poisson(0.02, (900, 400))
    X[:, :3] = rng.poisson(0.02 + np.array([1, 0.6, 0.2]) * (y[:, None] == np.arange(3)))
    X[:, 3], X[:, 4] = X[:, 0], 0
    assert told(explain(FeatureSelector("mrmr", n_features=2), kind(X), y)) == {
        "x0": ("relevant", None),
        "x1": ("relevant", None),
        "x2": ("left-out", None),
        "x3": ("redundant", "x0"),
        "x4": ("constant", None),
    }


@pytest.mark.parametrize(("n_rows", "n_noise"), [(200, 10_000), (25_000, 3)])
def test_wide_and_tall_tables(n_rows, n_noise):
    X, y = datasets.make_useless_alone(n_rows, n_noise=n_noise, random_state=1)
    assert told(explain(FeatureSelector("mahalanobis", "sfs", 2), X, y)) == {
        "signal": ("relevant", "background"),
        "background": ("complementary", "signal"),
    }


def test_no_column_that_the_f_test_keeps_is_called_irrelevant():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = rng.normal(size=(100, 600)) + np.outer(y, np.arange(600) < 300) * 0.5
    significant = FeatureSelector("anova-f").fit(X, y).get_support()
    reasons = explain(FeatureSelector("anova-f", n_features=3), X, y)["reason"]
    assert significant.sum() > 100
    assert "irrelevant" not in set(reasons[significant])
    assert (reasons[300:] == "irrelevant").mean() > 0.95


def test_a_methods_own_verdicts_take_part():
    X, y = graded()
    selector = FeatureSelector("correlation", n_features=4).fit(X, y)
    selector.set_params(n_features=None)
    kept, dropped = X.columns[3:] if selector.get_support()[3] else X.columns[:2:-1]
    for verdict, expected in {
        "confirmed": ["relevant", "left-out"],
        "tentative": ["unconfirmed", "tentative"],
        "rejected": ["unconfirmed", "irrelevant"],
    }.items():
        selector.result_.verdicts.update({3: verdict, 4: verdict})
        assert explain(selector, X, y)["reason"][[kept, dropped]].tolist() == expected


def test_more_kept_columns_than_rows():
    X, y = datasets.make_copy(40, n_noise=100)
    reasons = explain(FeatureSelector("anova-f", n_features=60), X, y)
    assert reasons["reason"].value_counts().to_dict() == {
        "forced": 58,
        "irrelevant": 42,
        "relevant": 2,
    }


NOISE = {
    "normal": lambda rng, z, y: (z, y),
    "few rows": lambda rng, z, y: (z[:24], y[:24]),
    "heavy tails": lambda rng, z, y: (np.exp(2 * z), np.exp(2 * rng.normal(size=len(y)))),
    "rare words, rare class": lambda rng, z, y: (z > 2, np.arange(len(y)) < 8),
    "many levels": lambda rng, z, y: (pd.DataFrame(10 * z[:, :8]).round().astype("category"), y),
    "gaps": lambda rng, z, y: (np.where(z > 1, np.nan, z), np.arange(len(y)) % 5),
}


@pytest.mark.parametrize("draw", NOISE.values(), ids=NOISE)
def test_noise_seldom_gets_a_reason(draw):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        X, y = draw(rng, rng.normal(size=(200, 40)), np.arange(200) % 2)
        reasons = explain(FeatureSelector("mrmr", n_features=3), X, y)
        alarms += not reasons["reason"].isin(["irrelevant", "forced", "constant"]).all()
    assert alarms <= 2


def test_like_rows_of_a_group_are_no_evidence():
    rng, groups = np.random.default_rng(0), np.arange(300) // 10
    X, y = rng.normal(size=(30, 30))[groups] + rng.normal(0, 0.3, (300, 30)), groups % 2
    X[:, 0] += 2.5 * y
    selector = FeatureSelector("anova-f", n_features=1, independent_rows=True)
    assert len(told(explain(selector, X, y))) > 5
    assert told(explain(selector, X, y, groups=groups)) == {"x0": ("relevant", None)}


def test_weights_are_repeated_rows():
    X, y = mixed(200)
    X, times = X.drop(columns="id"), np.random.default_rng(1).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), times)
    selector = FeatureSelector("cfs", independent_rows=True)
    weighted = explain(selector, X, y, sample_weight=times)
    pd.testing.assert_frame_equal(weighted, explain(selector, X.iloc[rows], y.iloc[rows]))


def test_scale_and_offset_change_nothing():
    X, y = datasets.make_useless_alone(n_noise=1)
    selector = FeatureSelector("mahalanobis", n_features=2)
    moved = explain(selector, X * [1e-9, 1, 1e9] + [0, 1e9, 0], y)
    pd.testing.assert_frame_equal(moved, explain(selector, X, y), rtol=1e-2)


def test_columns_are_matched_by_name_and_the_selector_is_not_fitted():
    X, y = graded()
    X.columns, selector = [4, 3, 2, 1, 0], FeatureSelector("bic", n_features=2)
    reasons = explain(selector, X, y)
    assert not hasattr(selector, "result_")
    assert list(reasons) == ["kept", "reason", "alone", "change", "partner", "p_value", "why"]
    assert reasons.index[reasons["kept"]].tolist() == [4, 3]
    pd.testing.assert_frame_equal(explain(selector.fit(X, y), X.iloc[:, ::-1], y), reasons[::-1])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("X", "expected"),
    [
        ([[0, 1], [1, 1]], ["forced", "constant"]),
        ([[0, 1], [1, 1], [5, 1]], ["forced", "constant"]),
        ([[1, 1]] * 4, ["forced", "constant"]),
    ],
)
def test_tables_too_small_to_test(X, expected):
    reasons = explain(FeatureSelector("cfs", n_features=1), X, np.arange(len(X)) % 2)
    assert reasons["reason"].tolist() == expected


def test_the_wrong_table_or_method_is_refused():
    X, y = graded()
    selector = FeatureSelector("cfs").fit(X, y)
    with pytest.raises(InputError, match="selector is of a table of 5 columns, and X has 4"):
        explain(selector, X.iloc[:, 1:], y)
    with pytest.raises(InputError, match="X has no column 'a'"):
        explain(selector, X.rename(columns={"a": "z"}), y)
    with pytest.raises(InputError, match="needs a FeatureSelector"):
        explain("cfs", X, y)


def test_columns_that_only_share_their_gaps_are_no_copies():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(400, 2)), columns=["a", "b"])
    y = X["a"] + 2 * (X.index < 100) + random.normal(size=400)
    X.iloc[:100] = np.nan
    order = random.permutation(400)
    X, y = X.iloc[order].assign(copy=X["a"]), y.iloc[order]
    reasons = explain(FeatureSelector(n_features=1, keep=["a"]).fit(X, y), X, y).to_string()
    assert reasons.count("repeats") == 1


def test_categories_that_only_share_their_gaps_are_no_copies():
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.choice(list("abc"), 400) for name in ("height", "view")})
    left = random.random(400) < 0.3
    X[left] = None
    y = (X["height"] == "a") + 2 * left + random.normal(0, 0.3, 400)
    assert "repeats" not in explain(FeatureSelector(independent_rows=True), X, y).to_string()


def test_nothing_would_add_to_a_perfect_prediction():
    random = np.random.default_rng(0)
    age, y = random.normal(size=500), random.random(500) < 0.5
    X = pd.DataFrame({"age": age, "score": y + 0.02 * age + random.normal(0, 0.002, 500)})
    with pytest.warns(UserWarning, match="leak"):
        assert explain(FeatureSelector(), X, y).loc["age", "reason"] == "irrelevant"


def test_a_column_that_the_held_out_score_needs_is_no_chance():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (2000, 3))
    reasons = explain(FeatureSelector(), X, np.cos(6 * np.pi * X[:, 0]) + random.normal(size=2000))
    assert reasons["reason"].tolist() == ["relevant", "irrelevant", "irrelevant"]


def test_a_gene_that_is_only_like_a_kept_one_is_not_redundant():
    random = np.random.default_rng(0)
    signal, background, *noise = random.normal(size=(22, 300))
    X = np.c_[signal + 3 * background, background, background[:, None] + 0.6 * np.transpose(noise)]
    reasons = explain(FeatureSelector("r2", n_features=2), X, signal + random.normal(size=300))
    assert "redundant" not in set(reasons["reason"])


def test_a_perfect_column_covers_those_that_tell_alone():
    random = np.random.default_rng(0)
    y = random.integers(2, size=200)
    X = pd.DataFrame({"weak": 0.7 * y + random.normal(size=200), "noise": random.normal(size=200)})
    X["whole"] = (2 * y - 1) * random.lognormal(0, 2, size=200)
    reasons = explain(FeatureSelector(keep=["whole"], n_features=1).fit(X, y), X, y)
    assert told(reasons)["weak"] == ("redundant", "whole")


def test_shared_gaps_do_not_choose_the_partner():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 2)), columns=["cause", "other"])
    X["echo"], is_missing = X["cause"] + random.normal(size=600), random.random(600) < 0.3
    y = X["cause"] + X["other"] + random.normal(size=600)
    X.loc[is_missing, ["other", "echo"]] = np.nan
    reasons = explain(FeatureSelector("r2", n_features=2, keep=["cause", "other"]), X, y)
    assert told(reasons)["echo"] == ("redundant", "cause")

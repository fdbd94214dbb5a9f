"""The dropped columns that could take a kept one's place."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import tamiz
from tamiz import FeatureSelector
from tamiz.assessment.resemblance import resemblances
from tamiz.data.validation import make_table


def keeping(*names):
    return FeatureSelector("anova-f", n_features=len(names), keep=list(names))


def pairs(found):
    return list(zip(found["kept"], found["substitute"], strict=True))


@pytest.fixture(scope="module")
def proxies():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1000, 8)), columns=[*"abcdefgh"])
    X["near"], X["far"] = X["a"] + 0.2 * X.pop("g"), X["a"] + 0.8 * X.pop("h")
    X["like_b"] = X["b"] + 0.01 * X.pop("f")
    X["like_noise"] = X["d"] + 0.01 * X.pop("e")
    return X, 2 * X["a"] + X["b"] + X["c"] + random.normal(size=1000)


def test_the_losses_are_those_of_the_swaps(proxies):
    X, y = proxies
    found = tamiz.substitutes(keeping(*"abcd"), X, y)
    assert pairs(found) == [("a", "near"), ("a", "far"), ("b", "like_b")]

    def score(names):
        return cross_val_score(LinearRegression(), X[names], y, cv=3).mean()

    for kept, substitute, loss, loss_without, _ in found.itertuples(index=False):
        others = [name for name in "abcd" if name != kept]
        assert loss == pytest.approx(score([*"abcd"]) - score([*others, substitute]), abs=0.02)
        assert loss_without == pytest.approx(score([*"abcd"]) - score(others), abs=0.04)
    assert found.attrs["scoring"] == "r2"


def test_a_total_replaces_any_of_its_parts():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 6)), columns=[*"abcdef"])
    y = X @ np.array([1, -1, 1, -1, 1, -1]) + random.normal(size=600)
    found = tamiz.substitutes(keeping(*"abcdef"), X.assign(total=X.sum(axis=1)), y)
    assert pairs(found) == [(name, "total") for name in "abcdef"]
    assert found["loss"].abs().max() < 0.01


def test_a_category_replaces_a_number_and_the_reverse():
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, 600)
    band = np.array([*"qzbmxa"])[(age // 10 - 2).astype(int)]
    X = pd.DataFrame({"age": age, "band": band, "town": random.choice([*"uvwxyz"], 600)})
    y = age + random.normal(0, 10, 600) > 50
    assert pairs(tamiz.substitutes(keeping("age"), X, y)) == [("age", "band")]
    assert pairs(tamiz.substitutes(keeping("band"), X, y)) == [("band", "age")]


def test_a_column_that_tells_only_with_another_has_its_substitute():
    X, y = tamiz.datasets.make_xor(500, n_noise=3)
    X["twin"] = X["first"] + np.random.default_rng(0).normal(0, 0.01, 500)
    assert pairs(tamiz.substitutes(keeping("first", "second"), X, y)) == [("first", "twin")]


def test_nothing_is_listed_for_noise_however_alike_its_columns_are():
    random, n_listing = np.random.default_rng(0), 0
    for _ in range(30):
        X = random.normal(size=(80, 100)).repeat(3, axis=1) + random.normal(0, 0.3, (80, 300))
        selector = FeatureSelector("anova-f", n_features=2)
        found = tamiz.substitutes(selector, X, random.normal(size=80), top=1)
        n_listing += not found.empty
    assert n_listing <= stats.binom.ppf(0.99, 30, 0.05)
    assert list(found.columns[:3]) == ["kept", "substitute", "loss"]


def test_a_sparse_table():
    random = np.random.default_rng(0)
    X = (random.random((500, 200)) < 0.1) * 1.0
    X[:, 7] = np.where(random.random(500) < 0.02, 1, X[:, 3])
    y = 3 * X[:, 3] + random.normal(size=500)
    assert pairs(tamiz.substitutes(keeping(3), sparse.csr_array(X), y)) == [("x3", "x7")]


def test_resemblance_is_spearmans_cramers_and_the_partial_correlation(proxies):
    X, y = proxies
    X = X.assign(third=pd.qcut(X["a"], 3, [*"xyz"]), fourth=pd.qcut(X["far"], 4, [*"wxyz"]))
    table = make_table(X, y)

    def found(kept, dropped):
        return resemblances(table, *(np.array(table.find(names, "")) for names in (kept, dropped)))

    ranks = X[["a", "near", "far"]].rank()
    inverse = np.linalg.inv(ranks.corr())
    plain, partial = found(["a", "far"], ["near", "c"])
    assert plain[0] == pytest.approx([ranks.corr().iloc[0, 1] ** 2, 0])
    assert partial[0, 0] == pytest.approx(inverse[0, 1] ** 2 / inverse[0, 0] / inverse[1, 1], 1e-3)
    cramers = stats.contingency.association(pd.crosstab(X["third"], X["fourth"]))
    assert found(["third"], ["fourth"])[0].item() == pytest.approx(cramers**2)

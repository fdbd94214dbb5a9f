from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tamiz
from benchmarks import simulated_rows
from benchmarks.error_control_tables import chain, confounded, linear, simulate
from benchmarks.simulated_rows import Simulated
from tamiz import FeatureSelector
from tamiz.criteria import AllRelevant
from tamiz.stats import relevance
from tamiz.utils.errors import InputError, TamizWarning


def chosen(X, y, keywords=None, **settings):
    selector = FeatureSelector(AllRelevant(0.01), **settings).fit(X, y, **(keywords or {}))
    return selector.get_support(indices=True).tolist()


@pytest.mark.parametrize(
    ("rule", "n_true", "n_columns"),
    [
        (lambda X: X[:, 0] * X[:, 1] > 0, 2, 200),
        (lambda X: X[:, :3].prod(axis=1) > 0, 3, 20),
        (lambda X: np.sign(X[:, :4]).prod(axis=1), 4, 8),
        (lambda X: np.floor(2 * X[:, :2]).sum(axis=1) % 2, 2, 20),
        (lambda X: X[:, 0] ** 2, 1, 20),
        (lambda X: 100 * X[:, 0] + X[:, 1], 2, 20),
        (lambda X: (X[:, 0] > 0) + 2 * (X[:, 1] > 0), 2, 20),
    ],
    ids=["xor", "parity", "long parity", "chessboard", "curve", "masked", "four classes"],
)
def test_it_finds_every_kind_of_effect(rule, n_true, n_columns):
    X = np.random.default_rng(0).uniform(-1, 1, (600, n_columns))
    assert chosen(X, rule(X)) == list(range(n_true))


def test_copies_and_a_column_that_cancels_noise_are_relevant():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 12)), random.integers(2, size=300)
    X[:, 0] = X[:, 2] = X[:, 1] + y + 0.3 * X[:, 0]
    assert chosen(X, y) == [0, 1, 2]


def test_categories_and_missing_values_tell():
    random = np.random.default_rng(0)
    a, b, c = random.integers(3, size=(3, 600))
    y = (a + b) % 3 == 0
    X = pd.DataFrame({"a": a, "b": b, "c": c}).astype("category")
    X["noise"] = np.where(random.random(600) < 0.2, np.nan, random.normal(size=600))
    X["asked"] = np.where(random.random(600) < 0.1 + 0.3 * y, np.nan, random.normal(size=600))
    assert chosen(X, y) == [0, 1, 4]


def correlated_noise(seed, strength):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(np.c_[random.normal(size=(300, 2)), np.exp(chain(random, 300, 8, 0.9))])
    y = strength * (X[0] + X[1]) + random.logistic(size=300) > 2.5
    return Simulated(X, y, {}, [0, 1] if strength else [])


@pytest.mark.parametrize(
    ("make", "strength", "settings"),
    [
        (partial(linear, n_columns=10, n_true=3, shape="mixed"), 0.8, {}),
        (correlated_noise, 2, {}),
        (partial(simulated_rows.subjects, n_columns=10, n_rows=180), 1, {}),
        (partial(simulated_rows.series, n_columns=10), 1.5, {}),
        (partial(simulated_rows.sampling_weights, n_columns=10), 1, {}),
        (partial(confounded, n_columns=10), 0.6, {"adjust_for": ["age", "batch"]}),
    ],
    ids=["mixed", "skewed and rare", "subjects", "series", "weights", "covariates"],
)
def test_the_chance_of_a_false_column_is_bounded(make, strength, settings):
    noise, signal = (simulate("all-relevant", make, own, 10, **settings) for own in (0, strength))
    # At a true chance of 0.05, more than 3 of 20 has a chance of 0.016.
    assert 10 * (noise.any_false + signal.any_false) < 3.5
    assert signal.power > 0.7


def test_frequencies_are_repeated_rows_and_sparse_is_dense():
    X, y, _, _ = linear(0, 0.3, n_rows=100, n_columns=6, n_true=2, share=0.5)
    X, counts = X.mask(X.abs() < 0.5, 0).to_numpy(), np.arange(100) % 3 + 1
    fit = FeatureSelector("all-relevant", independent_rows=True).fit
    weighted = fit(sparse.csr_array(X), y, sample_weight=counts).feature_scores_
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts)).feature_scores_
    np.testing.assert_allclose(weighted, repeated, atol=1e-3)


def test_verdicts_follow_the_p_values_and_are_saved(tmp_path):
    X, y, _, _ = linear(0, 0.3, n_rows=500, n_columns=60, n_true=30)
    selector = FeatureSelector("all-relevant").fit(X, y)
    verdicts, p_values = np.array(list(selector.result_.verdicts.values())), selector.p_values_
    assert ((verdicts == "confirmed") == selector.get_support()).all()
    assert p_values[verdicts == "confirmed"].max() < p_values[verdicts == "tentative"].min()
    assert p_values[verdicts == "tentative"].max() < p_values[verdicts == "rejected"].min()
    threaded = FeatureSelector("all-relevant", n_jobs=2).fit(X, y)
    assert (threaded.feature_scores_ == selector.feature_scores_).all()
    selector.save(tmp_path / "saved.json")
    loaded = tamiz.load(tmp_path / "saved.json").result_
    assert (loaded.verdicts, loaded.guarantee) == (
        selector.result_.verdicts,
        selector.result_.guarantee,
    )


def test_limits_are_kept_and_only_padding_voids_the_guarantee():
    X = np.random.default_rng(0).normal(size=(300, 8))
    y = 3 * X[:, 0] + 2 * X[:, 1] + X[:, 2]
    assert chosen(X, y, keep=[7], feature_groups=[[2, 5]]) == [0, 1, 2, 5, 7]
    assert chosen(X, y, costs=[5, *[1] * 7], max_cost=4) == [1, 2]
    fewer = FeatureSelector("all-relevant", n_features=2).fit(X, y).result_
    assert (fewer.entry_order, fewer.guarantee[:10]) == ((0, 1), "The chance")
    with pytest.warns(TamizWarning, match="not guaranteed"):
        more = FeatureSelector("all-relevant", n_features=5).fit(X, y).result_
    assert (len(more.best.features), more.guarantee[:4]) == (5, "None")


@pytest.mark.parametrize("alpha", [0, 1, -1, "0.05", None])
def test_a_bad_level_is_refused(alpha):
    with pytest.raises(InputError, match="`alpha`"):
        FeatureSelector(AllRelevant(alpha)).fit(*linear(0, 1)[:2])


def test_a_screened_sparse_table_keeps_the_level(monkeypatch):
    monkeypatch.setattr(relevance, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(relevance, "_FEWEST_SCREENED", 20)
    n_false = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        X = random.poisson(0.2, (300, 200)) * 1.0
        y = 2 * X[:, 0] + X[:, 0] * X[:, 1] * 4 + random.normal(size=300)
        selector = FeatureSelector("all-relevant").fit(sparse.csr_array(X), y)
        assert selector.get_support()[0]
        n_false += selector.get_support()[2:].any()
    assert n_false <= 9  # 5, and two standard errors
    assert any("All but the strongest 20" in note for note in selector.result_.notes)

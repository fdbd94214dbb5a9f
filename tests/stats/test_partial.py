"""Partial F and partial correlation against least squares, and effects with their intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from tamiz import FeatureSelector
from tamiz.criteria import AnovaF, Correlation
from tamiz.data.validation import make_table
from tamiz.stats.effects import measure_effects
from tamiz.utils.parallel import Context

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def as_matrix(column):
    return (
        pd.get_dummies(column).to_numpy(float)
        if column.dtype.kind != "f"
        else column.to_numpy()[:, None]
    )


def by_least_squares(response, added, given):
    """The partial F, the partial correlation and the p-value."""
    fits = []
    for design in (given, np.c_[given, added]):
        coefficients, _, rank, _ = np.linalg.lstsq(design, response, rcond=1e-10)
        fits.append((np.square(response - design @ coefficients).sum(), rank))
    (before, fewer), (after, more) = fits
    f = (before - after) / (more - fewer) / (after / (len(response) - more))
    return f, np.sqrt(1 - after / before), stats.f.sf(f, more - fewer, len(response) - more)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_scores_are_those_of_nested_least_squares(n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(150, 3)), columns=["age", "whole", "partly"])
    X["batch"], X["ward"] = (pd.Categorical(random.integers(size, size=150)) for size in (3, 5))
    X["whole"] += X["age"] + X["batch"].astype(int)
    X.loc[(X["batch"] == 2) | (random.random(150) < 0.1), ["partly", "ward"]] = np.nan
    y = X["age"] + 0.3 * X["whole"] + random.normal(size=150)
    if n_classes:
        y = pd.qcut(y, n_classes, labels=[*"abcd"[:n_classes]]).cat.as_unordered()
    table = make_table(X, y, adjust_for=["age", "batch"])
    for name in ["whole", "partly", "ward"][: 3 if n_classes <= 2 else 2]:
        own, target = X[X[name].notna()], y[X[name].notna()]
        sides = as_matrix(own[name]), as_matrix(target)
        added, response = sides if name == "ward" else sides[::-1]
        given = np.c_[own["age"], as_matrix(own["batch"])]
        f, r, _ = by_least_squares(response[:, -1], added, given)
        view = table.select(table.find(name, "columns"))
        assert AnovaF().bind(view).scores == pytest.approx([f], rel=1e-9)
        assert Correlation().bind(view).scores == pytest.approx([r], rel=1e-9)


def test_normal_data_get_the_partial_f_test():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 41))
    X[:, 1:] += X[:, :1]
    y, given = X[:, 0] + 0.3 * X[:, 1] + random.normal(size=100), np.c_[np.ones(100), X[:, 0]]
    expected = [by_least_squares(y, x, given)[2] for x in X.T[1:]]
    found = AnovaF().bind(make_table(X, y, adjust_for=[0]).select(slice(1, None))).p_values()
    assert np.isclose(found, expected, rtol=1e-8, atol=0).mean() > 0.8


@pytest.mark.parametrize("criterion", ["anova-f", Correlation("spearman")], ids=str)
def test_genes_that_follow_only_the_batch_are_not_kept(criterion):
    random = np.random.default_rng(0)
    batch = random.integers(2, size=200)
    y = random.random(200) < 0.2 + 0.6 * batch
    X = pd.DataFrame(random.normal(size=(200, 100)) + 2 * batch[:, None]).add_prefix("gene")
    X["gene0"] += 1.5 * y
    X["batch"], X["twin"] = np.array(["a", "b"])[batch], batch * 3.0
    assert FeatureSelector(criterion).fit(X, y).get_support().sum() > 95
    selector = FeatureSelector(criterion, adjust_for=["batch"]).fit(X, y)
    assert selector.result_.best.names[0] == "gene0"
    assert selector.get_support().sum() <= 2
    assert (selector.feature_scores_[-1], selector.p_values_[-1]) == (0, 1)


@pytest.mark.parametrize("kind", ["independent", "weights", "units", "series"])
def test_the_interval_of_an_effect_covers_it(kind):
    covered = []
    for seed in range(60):
        random, groups = np.random.default_rng(seed), np.arange(200) % 25
        values = random.normal(size=(200, 11))
        keywords = {"sample_weight": random.lognormal(size=200)} if kind == "weights" else {}
        if kind == "units":
            values, keywords = values + 2 * random.normal(size=(25, 11))[groups], {"groups": groups}
        if kind == "series":
            values, keywords = signal.lfilter([1], [1, -0.9], values, 0), {"time": np.arange(200)}
        X, y = 0.8 * values[:, 1:] - 0.6 * values[:, :1], values[:, 0]
        found = measure_effects(make_table(X, y, independent_rows=True, **keywords), Context())
        covered.append((found.low < -0.6) & (found.high > -0.6))
        assert np.median(found.high) < 0
    assert 0.92 < np.mean(covered) < 0.995

"""The compiled exact searches against a fresh solve of every subset."""

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector
from tamiz.criteria.covariance_matrices import RIDGE
from tamiz.data.validation import make_table
from tamiz.selection.registry import as_criterion
from tests.naive import covariance as naive
from tests.naive.searches import subsets
from tests.problems import correlated, random_limits

both = pytest.mark.parametrize("search", ["exhaustive", "branch-and-bound"])
each_criterion = pytest.mark.parametrize("name", naive.CRITERIA)


def classes_for(name, seed=0):
    return 0 if name in ("r2", "bic") else 2 + seed % 3


def brute_force(name, X, y, candidates, **ridge):
    columns = [naive.design(X, [column]) for column in range(X.shape[1])]
    return {
        subset: naive.CRITERIA[name](np.hstack([columns[j] for j in subset]), y, **ridge)
        for subset in candidates
    }


def assert_best_of_each_size(result, scores, rel=1e-9, same_subset=True):
    assert result.proven_optimal
    for size in {len(subset) for subset in scores}:
        best = max((subset for subset in scores if len(subset) == size), key=scores.get)
        found = result.best_by_size[size]
        assert found.features == best or not same_subset
        assert scores[found.features] == pytest.approx(scores[best], rel=rel)
        assert found.score == pytest.approx(scores[best], rel=rel)
    assert result.best.score == pytest.approx(max(scores.values()), rel=rel)


@each_criterion
@pytest.mark.parametrize("seed", range(12))
def test_with_costs_groups_categories_and_forced_columns(name, seed):
    X, y = correlated(300, 10, seed, classes_for(name, seed), n_categories=seed % 4)
    sizes, limits, allowed = random_limits(10, seed)
    scores = brute_force(name, X, y, allowed)
    for search in ("exhaustive", "branch-and-bound"):
        result = FeatureSelector(name, search, sizes, **limits).fit(X, y).result_
        assert_best_of_each_size(result, scores)
        assert search != "exhaustive" or result.n_evaluations == len(allowed)


@each_criterion
def test_every_size_in_one_pass_and_each_on_its_own(name):
    X, y = correlated(60, 11, 1, classes_for(name))
    scores = brute_force(name, X, y, subsets(range(11), range(1, 12)))
    result = FeatureSelector(name, "branch-and-bound", (1, 11)).fit(X, y).result_
    assert_best_of_each_size(result, scores)
    for size in range(1, 12):
        alone = FeatureSelector(name, "branch-and-bound", size).fit(X, y).result_
        assert alone.best.features == result.best_by_size[size].features


@pytest.mark.parametrize("name", ["mahalanobis", "r2", "bic"])
@pytest.mark.parametrize("size", [4, 7, 10])
def test_enumerating_one_size_misses_no_subset(name, size):
    for seed, keep in enumerate([[], [5]]):
        X, y = correlated(60, 12, seed, classes_for(name))
        allowed = [subset for subset in subsets(range(12), [size]) if {*keep} <= {*subset}]
        selector = FeatureSelector(name, "exhaustive", size, keep=X.columns[keep]).fit(X, y)
        assert_best_of_each_size(selector.result_, brute_force(name, X, y, allowed))
        assert selector.result_.n_evaluations == len(allowed)


@each_criterion
@pytest.mark.parametrize("seed", range(4))
def test_pruning_loses_nothing_on_a_larger_tree(name, seed):
    X, y = correlated(120, 19, seed, classes_for(name, seed), n_categories=seed % 2 * 2)
    pruned, whole = (
        FeatureSelector(name, search, (1, 19)).fit(X, y).result_
        for search in ("branch-and-bound", "exhaustive")
    )
    assert dict(pruned.best_by_size) == dict(whole.best_by_size)
    assert pruned.n_evaluations < whole.n_evaluations


@both
@each_criterion
def test_a_cost_limit_with_no_size(name, search):
    for seed in range(4):
        X, y = correlated(150, 9, seed, classes_for(name), n_categories=1)
        costs = np.random.default_rng(seed).integers(1, 9, 9)
        allowed = [s for s in subsets(range(9), range(1, 10)) if costs[list(s)].sum() <= 18]
        scores = brute_force(name, X, y, allowed)
        selector = FeatureSelector(name, search, costs=dict(enumerate(costs)), max_cost=18)
        assert selector.fit(X, y).result_.best.features == max(scores, key=scores.get)


@both
def test_bic_chooses_its_size(search):
    for seed in range(4):
        X, y = correlated(50, 9, seed, n_classes=0, n_categories=2)
        scores = brute_force("bic", X, y, subsets(range(9), range(1, 10)))
        result = FeatureSelector("bic", search).fit(X, y).result_
        assert (result.best.features, result.proven_optimal) == (max(scores, key=scores.get), True)


@both
@pytest.mark.parametrize("seed", range(4))
def test_copied_constant_and_collinear_columns(search, seed):
    X, y = correlated(80, 7, seed)
    X[7], X[8], X[9], X[10] = X[2], 5.0, X[0] - 2 * X[1], 3 * X[4]
    searched = [0, 1, 2, 3, 4, 5, 6, 9, 10]
    result = FeatureSelector("mahalanobis", search, (1, 9)).fit(X, y).result_
    scores = brute_force("mahalanobis", X, y, subsets(searched, range(1, 10)), ridge=RIDGE)
    assert_best_of_each_size(result, scores, same_subset=False)
    assert result.set_aside == {7: "copy", 8: "constant"}
    assert any("regularised" in note for note in result.notes)


@both
@pytest.mark.parametrize("name", ["mahalanobis", "bhattacharyya"])
def test_more_columns_than_rows(name, search):
    for seed in range(3):
        X, y = correlated(8, 10, seed)
        result = FeatureSelector(name, search, (1, 10)).fit(X, y).result_
        scores = brute_force(name, X, y, subsets(range(10), range(1, 11)), ridge=RIDGE)
        # The ridge leaves a condition number near 1e9, in the plain solve too.
        assert_best_of_each_size(result, scores, rel=1e-6, same_subset=False)


@pytest.mark.parametrize("exponent", [4, 6, 8, 9, 10, 11, 12])
@pytest.mark.parametrize("name", ["mahalanobis", "bhattacharyya", "r2"])
def test_a_proof_holds_up_to_a_condition_number_of_1e12(name, exponent):
    random = np.random.default_rng(exponent)
    rotation = np.linalg.qr(random.normal(size=(9, 9)))[0]
    hidden = random.normal(size=(200, 9))
    X = pd.DataFrame(hidden * np.logspace(0, -exponent / 2, 9) @ rotation)
    y = hidden @ random.normal(size=9) + random.normal(size=200)
    y = y if name == "r2" else y > 0
    assert 10 ** (exponent - 1) < np.linalg.cond(np.corrcoef(X.T))
    result = FeatureSelector(name, "branch-and-bound", (1, 9)).fit(X, y).result_
    objective = as_criterion(name).bind(make_table(X, y))
    scores = {subset: objective.score(subset) for subset in subsets(range(9), range(1, 10))}
    assert_best_of_each_size(result, scores, rel=1e-12)
    is_regularised = any("regularised" in note for note in result.notes)
    assert is_regularised == (exponent >= 11) or exponent == 10
    if not is_regularised:
        plain = brute_force(name, X, y, [result.best.features])[result.best.features]
        assert result.best.score == pytest.approx(plain, rel=10.0 ** (exponent - 14))


def test_two_of_thousands_of_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 2000))
    X[:, 1500] = X[:, 30] + random.normal(size=100) / 10
    y = X[:, 1500] - X[:, 30] + random.normal(size=100) / 50
    result = FeatureSelector("r2", n_features=2).fit(X, y).result_
    assert (result.best.features, result.proven_optimal) == ((30, 1500), True)


def test_an_exact_fit_goes_to_the_smallest_subset_that_sorts_first():
    X, _ = correlated(60, 25, 0)
    selector = FeatureSelector("r2", "branch-and-bound", (1, 25)).fit(X, X[20] - X[7] + X[12])
    assert selector.result_.best.features == (7, 12, 20)
    assert selector.result_.best_by_size[5].features == (0, 1, 7, 12, 20)

"""The covariance criteria, and their steps, against their definitions."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tamiz
from tamiz.criteria import covariance_objective as module
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.selection.registry import as_criterion
from tests.naive import covariance as naive
from tests.problems import correlated

each_criterion = pytest.mark.parametrize("name", naive.CRITERIA)


def problem(name, seed, n_categories=2):
    return correlated(200, 9, seed, 0 if name in ("r2", "bic") else 2 + seed, n_categories)


@each_criterion
@pytest.mark.parametrize("seed", range(3))
def test_scores_additions_and_removals(name, seed):
    X, y = problem(name, seed)
    X.loc[::7, X.select_dtypes(float).columns[:2]] = np.nan
    objective, random = as_criterion(name).bind(make_table(X, y)), np.random.default_rng(seed)

    def plain(subsets):
        return pytest.approx([naive.CRITERIA[name](naive.design(X, one), y) for one in subsets])

    for size in (3, 7, 2, 5):
        inside, outside = map(np.sort, np.split(random.permutation(9), [size]))
        subset = tuple(inside.tolist())
        assert [objective.score(subset)] == plain([subset])
        assert objective.additions(subset, outside) == plain(plus(subset, [j]) for j in outside)
        assert objective.removals(subset, inside) == plain(minus(subset, [j]) for j in inside)
    assert any("Missing values were filled" in note for note in objective.notes)


@each_criterion
def test_a_weight_is_a_repeated_row(name):
    X, y = problem(name, 1)
    weights, columns = np.random.default_rng(0).integers(0, 4, len(y)), [0, 2, 5, 6]
    rows = np.repeat(np.arange(len(y)), weights)
    # BIC would count the copies once, unless it is told that they are observations.
    selector = tamiz.FeatureSelector(name, "sfs", 4, keep=columns, independent_rows=True)
    repeated = selector.fit(X.iloc[rows], y[rows]).score_
    assert tamiz.score(name, X, y, columns, sample_weight=weights) == pytest.approx(repeated)


@each_criterion
def test_genes_that_only_follow_a_batch_are_not_chosen_once_it_is_allowed_for(name):
    random = np.random.default_rng(0)
    batch, genes = random.integers(3, size=400), random.normal(size=(400, 20))
    signal = 3 * batch + genes[:, :2].sum(axis=1) + random.normal(size=400)
    genes[:, 10:] += 2 * batch[:, None]
    X = pd.DataFrame(genes).assign(batch=pd.Categorical.from_codes(batch, list("abc")))
    X.columns, y = X.columns.map(str), signal if name in ("r2", "bic") else signal > 3
    size = None if name == "bic" else 2
    plain = tamiz.FeatureSelector(name, n_features=size).fit(X.drop(columns="batch"), y)
    assert max(plain.result_.best.features) >= 10
    adjusted = tamiz.FeatureSelector(name, n_features=size, adjust_for=["batch"]).fit(X, y)
    assert adjusted.result_.best.features == (0, 1)


def test_a_category_of_many_levels_keeps_them_all():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"town": pd.Categorical(random.integers(90, size=900)), "x": random.random(900)}
    )
    y = random.normal(size=900)
    expected = naive.r2(naive.design(X, [0, 1]), y)
    assert tamiz.score("r2", X, y, ["town", "x"]) == pytest.approx(expected)


def test_a_large_subset():
    X, y = correlated(600, 150, 0)
    expected = naive.bhattacharyya(X.to_numpy(), y)
    assert tamiz.score("bhattacharyya", X, y, list(X)) == pytest.approx(expected)


def test_a_forward_search_on_wide_data_forms_no_square_matrix():
    X, y = np.random.default_rng(0).normal(size=(40, 6000)), np.arange(40) % 2
    selector = tamiz.FeatureSelector("mahalanobis", "sfs", 5).fit(X, y)
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 10
    assert selector.score_ == pytest.approx(naive.mahalanobis(selector.transform(X), y), rel=1e-6)


def test_losing_an_early_column_takes_no_second_copy_of_the_factor(monkeypatch):
    monkeypatch.setattr(module, "_CELLS_AT_ONCE", 30_000)
    X, y = np.random.default_rng(0).normal(size=(200, 1000)), np.arange(200) % 5
    objective = as_criterion("mahalanobis").bind(make_table(X, y))
    subset, candidates = tuple(range(1, 41)), np.array([50, 999])
    objective.additions(tuple(range(40)), candidates)
    tracemalloc.start()
    scores = objective.additions(subset, candidates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    factor_bytes = 8 * 10 * 40 * 1000  # pairs of classes, by the subset, by all columns
    assert peak < factor_bytes / 2
    expected = [naive.mahalanobis(X[:, [*subset, column]], y) for column in candidates]
    assert scores == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", ["mahalanobis", "bhattacharyya", "r2"])
def test_a_score_that_always_grows_needs_a_limit(name):
    with pytest.raises(ValueError, match="always prefers more columns"):
        tamiz.FeatureSelector(name).fit(*problem(name, 0))


@pytest.mark.parametrize(("noise", "bound"), [(1, 1e-2), (0.03, 1e-6), (3e-4, 1e-10)])
def test_a_large_matrix_gives_a_lower_bound_on_its_eigenvalues(noise, bound):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 501))
    X[:, 0] = X[:, 1] + noise * X[:, 0]
    form = as_criterion("r2").bind(make_table(X, random.normal(size=1500))).quadratic_form()
    assert form.least_eigenvalue == bound <= np.linalg.eigvalsh(np.corrcoef(X.T))[0]

"""The extended BIC: its definition, its exact search, and what it keeps of noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import tamiz
from tamiz import FeatureSelector
from tamiz.criteria import BIC
from tamiz.criteria.covariance_bic import automatic_gamma
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tests.naive import covariance as naive
from tests.naive.searches import subsets
from tests.problems import correlated, random_limits

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*so none is kept"),
    pytest.mark.filterwarnings("ignore:.*gives the target away"),
]


def kept(X, y, criterion="bic", **fit):
    return FeatureSelector(criterion).fit(X, y, **fit).result_.best.features


@pytest.mark.parametrize(
    ("n", "p", "gamma"),
    [(442, 10, 0), (569, 30, 0), (10**5, 1000, 0), (1000, 200, 1), (100, 50, 1), (50, 5000, 1)],
)
def test_plain_bic_stays_where_rows_far_outnumber_columns(n, p, gamma):
    assert automatic_gamma(n, p) == gamma


def test_gamma_is_checked():
    with pytest.raises(ValueError, match="from 0 to 1"):
        kept(*correlated(50, 4, 0, 0), BIC(gamma=2))


def test_the_penalty_counts_the_candidates_even_behind_a_shortlist():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 300))
    y = X[:, 3] + X[:, 7] + random.normal(size=60) / 2
    expected = naive.extended_bic(X[:, [3, 7]], y, 2, 300, 1)
    padded = np.column_stack([X, np.ones((60, 50))])
    for table, settings in [(X, {}), (padded, {}), (X, {"shortlist": 8})]:
        result = FeatureSelector("bic", **settings).fit(table, y).result_
        assert (result.best.features, result.best.score) == ((3, 7), pytest.approx(expected))
    assert tamiz.score(BIC(gamma=0), X, y, [3, 7]) == pytest.approx(naive.bic(X[:, [3, 7]], y))


@pytest.mark.parametrize("seed", range(8))
def test_branch_and_bound_is_exact(seed):
    X, y = correlated(40, 9, seed, 0, n_categories=seed % 3)
    columns, gamma = [naive.design(X, [column]) for column in range(9)], (1, 0.5)[seed % 2]
    scores = {
        subset: naive.extended_bic(
            np.hstack([columns[j] for j in subset]), y, len(subset), 9, gamma
        )
        for subset in subsets(range(9), range(1, 10))
    }
    scores[()] = naive.bic(np.empty((40, 0)), y)
    sizes, limits, allowed = random_limits(9, seed)
    for size, settings, among in [(None, {}, scores), (sizes, limits, allowed)]:
        selector = FeatureSelector(BIC(gamma=gamma), "branch-and-bound", size, **settings)
        result, best = selector.fit(X, y).result_, max(among, key=scores.get)
        assert (result.best.features, result.proven_optimal) == (best, True)
        assert result.best.score == pytest.approx(scores[best])


@pytest.mark.parametrize("seed", range(3))
def test_pruning_by_the_extended_penalty_loses_nothing(seed):
    X, y = correlated(26, 18, seed, 0)
    whole = FeatureSelector("bic", "exhaustive").fit(X, y).result_
    assert any("extended BIC" in note for note in whole.notes)
    pruned = FeatureSelector("bic", "branch-and-bound").fit(X, y).result_
    assert (pruned.best, pruned.proven_optimal) == (whole.best, True)
    stopped = FeatureSelector("bic", "branch-and-bound", max_evaluations=400).fit(X, y).result_
    assert stopped.upper_bound >= whole.best.score


def two_classes(seed, n=80, p=120):
    """Normal, skewed and mostly zero columns, with a category."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n, p))
    y = (random.random(n) < expit(values[:, :4].sum(axis=1) - seed % 2)).astype(int)
    values[:, 2::3], values[:, 4::3] = np.exp(values[:, 2::3]), values[:, 4::3] > 1.2
    X = pd.DataFrame(values)
    X[3] = pd.qcut(X[3], 3, labels=list("abc"))
    return X, y


def test_two_classes_on_a_wide_table_have_a_logistic_likelihood():
    X, y = two_classes(0)
    objective, subset, others = BIC().bind(make_table(X, y)), (0, 2, 3), np.array([1, 5, 6])

    def plain(some):
        scores = [naive.logistic_bic(naive.design(X, own), y, len(own), 120) for own in some]
        return pytest.approx(scores, rel=1e-8)

    assert [objective.score(subset)] == plain([subset])
    assert objective.additions(subset, others) == plain(plus(subset, [j]) for j in others)
    assert objective.additions((0,), np.array([1, 3])) == plain([(0, 1), (0, 3)])
    assert objective.removals(subset, np.array(subset)) == plain(minus(subset, [j]) for j in subset)


@pytest.mark.parametrize("seed", range(6))
def test_the_best_logistic_addition_is_always_a_contender(seed):
    X, y = two_classes(seed)
    objective, subset, n_spared = BIC().bind(make_table(X, y)), (), 0
    for _ in range(6):  # far enough to separate the classes
        outside = np.setdiff1d(np.arange(120), subset)
        best = outside[objective.additions(subset, outside).argmax()]
        contenders = objective.contenders(subset, outside)
        assert best in contenders
        subset, n_spared = plus(subset, [best]), n_spared + len(outside) - len(contenders)
    assert n_spared > 50


def test_a_column_that_separates_the_classes_is_kept_alone():
    X = np.random.default_rng(0).normal(size=(60, 200))
    assert kept(X, X[:, 9] > 0) == (9,)


def test_a_wide_table_gives_its_true_columns_and_hardly_any_other():
    true, n_false = range(0, 1000, 200), 0
    for random in map(np.random.default_rng, range(10)):
        X = lfilter([1], [1, -0.7], random.normal(size=(300, 1000)), axis=1)
        found = kept(X, X[:, true].sum(axis=1) + 2 * random.normal(size=300))
        assert {*found} >= {*true}
        n_false += len(found) - len(true)
    assert n_false <= 3


def noise(kind, random):
    """A table, a target that it does not tell about, and arguments of `fit`."""
    X, y = random.normal(size=(200, 150)), random.normal(size=200)
    groups = np.arange(200) // 10
    match kind:
        case "few rows":
            return X[:20, :22], y[:20], {}
        case "rare class":
            return random.random((150, 200)) < 0.03, np.arange(150) % 10 == 0, {}
        case "copies":
            rows = random.permutation(np.repeat(np.arange(50), 4))
            return X[rows], y[rows], {}
        case "weights":
            return X, y, {"sample_weight": 1000 * random.lognormal(size=200)}
        case "groups":
            return X[groups] + X / 2, y[groups] + y / 2, {"groups": groups}
        case "classes of groups":
            return X[groups] + X / 2, groups % 2, {"groups": groups}
        case "random walks":
            return X.cumsum(axis=0), y.cumsum(), {"time": np.arange(200)}
        case "trends under noise":
            return (
                X.cumsum(axis=0) / 5 + X[::-1],
                y.cumsum() / 5 + y[::-1],
                {"time": np.arange(200)},
            )
    return X, y, {}


@pytest.mark.parametrize(
    "kind",
    [
        *("wide", "few rows", "rare class", "copies", "weights", "groups", "classes of groups"),
        *("random walks", "trends under noise"),
    ],
)
def test_next_to_nothing_is_kept_of_noise(kind):
    problems = (noise(kind, np.random.default_rng(seed)) for seed in range(10))
    assert sum(len(kept(X, y, **fit)) for X, y, fit in problems) <= 3


def test_signal_is_still_found_among_groups_and_trends():
    random = np.random.default_rng(0)
    X, groups = random.normal(size=(400, 60)), np.arange(400) // 8
    y = X[:, 0] + X[:, 1] + random.normal(size=50)[groups] + random.normal(size=400)
    assert kept(X, y, groups=groups) == (0, 1)
    walks = X.cumsum(axis=0)
    y = walks[:, :3].sum(axis=1) + random.normal(size=400).cumsum()
    assert kept(walks, y, time=np.arange(400)) == (0, 1, 2)


def test_a_forward_search_fits_only_the_contenders(monkeypatch):
    X, y = two_classes(0)
    spared = FeatureSelector("bic").fit(X, y).result_
    monkeypatch.delattr("tamiz.criteria.covariance_logistic.LogisticBIC.contenders")
    whole = FeatureSelector("bic").fit(X, y).result_
    assert spared.best.features == whole.best.features
    assert spared.n_evaluations < whole.n_evaluations

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from tamiz import FeatureSelector
from tamiz.criteria import CFS, cfs, cfs_kernels, pair_sums
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.utils.parallel import Context
from tests.naive import entropy

TASKS = ["classification", "regression"]


def problem(seed, task):
    X, y, nominal = entropy.awkward_table(seed)
    noise = np.random.default_rng(seed).normal(size=len(y))
    return X, (y + noise if task == "regression" else y), nominal


def pair_merits(merit, n_columns):
    return np.array([merit.score((i, j)) for j in range(n_columns) for i in range(j)])


@pytest.mark.parametrize("missing", ["distribute", "separate"])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(2))
def test_every_pair_follows_the_definition(seed, task, missing):
    X, y, nominal = problem(seed, task)
    definition = entropy.correlations if task == "regression" else entropy.uncertainties
    terms = definition(X, y, nominal, missing)
    # Reversing the columns makes each of a pair the anchor in turn.
    for order in (np.arange(13), np.arange(13)[::-1]):
        expected = [entropy.merit(terms, order[[i, j]]) for j in range(13) for i in range(j)]
        for given in (X, sparse.csr_array(X)):
            merit = CFS(missing=missing).bind(make_table(given, y, nominal=nominal).select(order))
            np.testing.assert_allclose(pair_merits(merit, 13), expected, rtol=0, atol=1e-13)


def test_fractional_weights_follow_the_definition():
    X, y, nominal = problem(2, "classification")
    weights = np.random.default_rng(2).uniform(0.1, 4, len(y))
    terms = entropy.uncertainties(X, y, nominal, weights=weights)
    merit = CFS().bind(
        make_table(X, y, nominal=nominal, sample_weight=weights, weight_type="frequency")
    )
    assert merit.score(tuple(range(13))) == pytest.approx(
        entropy.merit(terms, range(13)), abs=1e-13
    )


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("task", TASKS)
def test_weights_are_repeated_rows(task, kind):
    X, y, nominal = problem(3, task)
    weights = np.random.default_rng(3).integers(4, size=len(y))
    weighted = make_table(kind(X), y, nominal=nominal, sample_weight=weights)
    repeated = make_table(X.repeat(weights, axis=0), y.repeat(weights), nominal=nominal)
    one, other = (pair_merits(CFS().bind(table), 13) for table in (weighted, repeated))
    np.testing.assert_allclose(one, other, rtol=0, atol=1e-13)


@pytest.mark.parametrize("most_cells", [1 << 20, 40, 1])
@pytest.mark.parametrize("task", TASKS)
def test_moves_equal_fresh_scores_whatever_the_cache_holds(task, most_cells, monkeypatch):
    X, y, nominal = problem(4, task)
    table = make_table(X, y, nominal=nominal)
    fresh = CFS().bind(table)
    monkeypatch.setattr(pair_sums, "_STORED_TERMS", most_cells)
    merit = CFS().bind(table)
    subset = (0, 1, 2, 3, 4, 5)
    for column in np.random.default_rng(4).integers(2, 12, 25).tolist():
        subset = minus(subset, [column]) if column in subset else plus(subset, [column])
        inside, outside = np.array(subset), np.setdiff1d(range(13), subset)
        assert merit.additions(subset, outside) == pytest.approx(
            [fresh.score(plus(subset, [other])) for other in outside], abs=1e-13
        )
        assert merit.removals(subset, inside) == pytest.approx(
            [fresh.score(minus(subset, [own])) for own in subset], abs=1e-13
        )
        assert merit.score(subset) == pytest.approx(fresh.score(subset), abs=1e-13)


def test_a_pair_is_computed_once_and_only_if_needed():
    asked = []

    def between(anchor, columns):
        asked.extend(sorted((anchor, other)) for other in columns.tolist())
        return np.full(len(columns), 0.5)

    pairs = pair_sums.PairSums(between, 1000)
    assert pairs.within(np.array([3, 5, 9])) == pairs.within(np.array([3, 5, 9])) == 1.5
    assert sorted(asked) == [[3, 5], [3, 9], [5, 9]]


@pytest.mark.parametrize("task", TASKS)
def test_threads_and_pickling_change_nothing(task, monkeypatch):
    X, y, nominal = problem(5, task)
    table, others = make_table(X, y, nominal=nominal), np.arange(2, 13)
    monkeypatch.setattr(cfs_kernels, "_STEPS_PER_SLICE", 100)
    monkeypatch.setattr(cfs, "_CELLS_PER_SLICE", 200)
    criterion = CFS(weka_zero_rule=True)
    expected = criterion.bind(table).additions((0, 1), others).tolist()
    with Context(2) as context:
        merit = criterion.bind(table, context)
        assert merit.additions((0, 1), others).tolist() == expected
    assert pickle.loads(pickle.dumps(merit)).additions((0, 1), others).tolist() == expected


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_offset_and_scale_change_no_correlation(kind):
    X, y, _ = problem(6, "regression")
    X, y = (X * 64).round() / 64, (y * 64).round() / 64  # so that adding 1e9 is exact
    expected = pair_merits(CFS().bind(make_table(X, y)), 13)
    for table in (make_table(kind(X + 1e9), y + 1e9), make_table(kind(X * 1e-9), y * 1e-9)):
        np.testing.assert_allclose(pair_merits(CFS().bind(table), 13), expected, atol=1e-13)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", ["many levels", "sparse"])
def test_memory_follows_the_data(task, shape):
    random = np.random.default_rng(7)
    y = random.integers(2, size=20_000)
    if shape == "sparse":
        X, nominal = (
            sparse.random_array((20_000, 5000), density=0.001, random_state=random) > 0,
            None,
        )
    else:
        X, nominal = random.integers(8000, size=(20_000, 3)), [0, 1, 2]
    CFS().bind(make_table(*problem(0, task)[:2])).additions((1,), np.array([2]))  # compiles
    table = make_table(X, y, nominal=nominal, task=task)
    tracemalloc.start()
    found = CFS().bind(table).additions((0, 1), np.array([2]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < found[0] < 1
    assert peak - 8 * min(table.n_columns**2, pair_sums._STORED_TERMS) < 30e6


def test_the_zero_rule_makes_an_unrelated_column_redundant():
    y = np.repeat([0, 1], 10)
    table = make_table(np.column_stack([y, np.ones(20)]), y)
    assert CFS().bind(table).score((0, 1)) == pytest.approx(1 / np.sqrt(2))
    assert CFS(weka_zero_rule=True).bind(table).score((0, 1)) == pytest.approx(1 / 2)


def test_the_last_pass_adds_what_is_locally_predictive():
    y = np.repeat([0, 1, 2], [40, 40, 4])
    table = make_table(np.column_stack([np.ones(84), y == 0, y == 0, y == 2, y == 2]), y)
    assert CFS().bind(table).completed((1,)).tolist() == []
    assert CFS(locally_predictive=True).bind(table).completed((1,)).tolist() == [3]


def test_filled_gaps_are_noted():
    X, y, _ = problem(8, "regression")
    assert "Missing values in 8 column(s)" in CFS().bind(make_table(X, y)).notes[0]
    assert not CFS().bind(make_table(X[:, [1, 3]], y)).notes


@pytest.mark.parametrize("option", ["missing", "cut_cost", "weka_zero_rule", "locally_predictive"])
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=f"`{option}` must be one of"):
        CFS(**{option: "perhaps"}).bind(make_table(*problem(9, "regression")[:2]))


@pytest.mark.parametrize("weka_zero_rule", [False, True])
def test_best_first_takes_the_same_path_without_its_surplus_of_inert_columns(weka_zero_rule):
    random, y = np.random.default_rng(0), np.arange(80) % 2
    X = random.normal(size=(80, 1500))
    X[:, 1400:1408] += y[:, None]
    spared, whole = (
        # A cost limit that any subset keeps makes the search consider every column.
        FeatureSelector(CFS(weka_zero_rule=weka_zero_rule), **limits).fit(X, y).result_
        for limits in ({}, {"costs": np.zeros(1500), "max_cost": 1})
    )
    assert spared.best == whole.best
    assert spared.trace["added"].tolist() == whole.trace["added"].tolist()
    assert spared.n_evaluations < whole.n_evaluations


def test_a_mostly_zero_column_has_the_correlations_of_a_dense_one():
    random = np.random.default_rng(0)
    X = random.lognormal(size=(300, 8)) * (random.random((300, 8)) < [0.04] * 6 + [0.5, 1])
    y, weights = random.normal(size=300), random.integers(1, 4, 300)
    dense, few = (
        pair_merits(CFS().bind(make_table(given, y, sample_weight=weights)), 8)
        for given in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(few, dense, rtol=0, atol=1e-13)

"""mRMR, JMI and consistency, against their definitions."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tamiz.criteria import JMI, MRMR, Consistency, consistency, information, pair_sums
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context
from tests.naive import information as naive

CASES = {
    "mrmr": (MRMR(), lambda columns, y: naive.mrmr(columns, y, spread=True)),
    "jmi": (JMI(), lambda columns, y: naive.jmi(columns, y, spread=True)),
    "mrmr-separate": (MRMR(missing="separate"), naive.mrmr),
    "jmi-separate": (JMI(missing="separate"), naive.jmi),
    "consistency": (Consistency(), naive.consistency),
}
each_case = pytest.mark.parametrize(("criterion", "definition"), CASES.values(), ids=CASES)
each_criterion = pytest.mark.parametrize("criterion", [MRMR(), JMI(), Consistency()], ids=repr)
NOMINAL = 3


def close_to(expected):
    return pytest.approx(expected, rel=0, abs=2e-13)


def mixed(n_rows=130):
    """Numbers, counts, many labels and gaps, in two columns never known together; constants."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, n_rows)
    X = rng.normal(size=(n_rows, 10)) + y[:, None] / 2
    X[:, 1], X[:, 2] = rng.poisson(0.5 + y / 2), X[:, 2] * (X[:, 2] > 1)
    X[:, NOMINAL] = rng.integers(0, 25, n_rows)
    X[:, 3:6][rng.random((n_rows, 3)) < 0.2] = np.nan
    X[:70, 6] = X[60:, 7] = X[:, 8] = np.nan
    X[:, 9] = 5
    columns = [naive.binned(x, 4, 99 if j == NOMINAL else 10) for j, x in enumerate(X.T)]
    return X, y, columns


def walk(objective, n_columns, n_steps=12, seed=0):
    """Subsets near to and far from each other, with the scores of all their moves."""
    rng, subset = np.random.default_rng(seed), ()
    for step in range(n_steps):
        outside = np.setdiff1d(np.arange(n_columns), subset)
        added = objective.additions(subset, outside)
        yield from zip([plus(subset, [j]) for j in outside], added, strict=True)
        if len(subset) > 1:
            inside = rng.permutation(subset)[: rng.integers(1, len(subset) + 1)]
            removed = objective.removals(subset, inside)
            yield from zip([minus(subset, [j]) for j in inside], removed, strict=True)
        subset = plus(subset, rng.permutation(outside)[:1])
        if step % 3 == 2:
            subset = minus(subset, rng.permutation(subset)[: rng.integers(1, 3)])


@each_case
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_scores_follow_the_definition(criterion, definition, kind):
    X, y, columns = mixed()
    objective = criterion.bind(make_table(kind(X), y, nominal=[NOMINAL]))
    subsets = [(0,), (3,), (4,), (8,), (0, 1), (4, 5), (6, 7), (8, 9), (2, 3, 5), tuple(range(10))]
    for subset in subsets:
        assert objective.score(subset) == close_to(definition([columns[j] for j in subset], y))


@each_criterion
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize("stored_terms", [10, 30, 1000])
def test_moves_equal_fresh_scores_whatever_is_stored(criterion, kind, stored_terms, monkeypatch):
    X, y, _ = mixed()
    table = make_table(kind(X), y, nominal=[NOMINAL])
    fresh = criterion.bind(table)
    monkeypatch.setattr(pair_sums, "_STORED_TERMS", stored_terms)
    objective = criterion.bind(table)
    for subset, score in walk(objective, 10):
        assert score == close_to(fresh.score(subset))
        assert score == close_to(objective.score(subset))


@each_criterion
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 0.3])
def test_weights_are_repeated_rows(criterion, kind, unit):
    X, y, _ = mixed()
    times = np.random.default_rng(1).integers(0, 4, len(y))
    weighted = criterion.bind(make_table(kind(X), y, sample_weight=times * unit))
    repeated = criterion.bind(make_table(np.repeat(X, times, axis=0), np.repeat(y, times)))
    assert dict(walk(weighted, 10)) == close_to(dict(walk(repeated, 10)))


@each_criterion
def test_threads_slices_and_pickling_change_nothing(criterion, monkeypatch):
    table = make_table(*mixed()[:2])
    serial = dict(walk(criterion.bind(table), 10))
    monkeypatch.setattr(information, "_STEPS_PER_SLICE", 200)
    monkeypatch.setattr(consistency, "_CELLS_PER_SLICE", 200)
    with Context(2) as context:
        objective = criterion.bind(table, context)
        assert dict(walk(objective, 10)) == serial
        assert dict(walk(pickle.loads(pickle.dumps(objective)), 10)) == serial


@each_case
def test_columns_with_very_many_levels(criterion, definition):
    rng = np.random.default_rng(2)
    X, y = rng.integers(0, [600, 500, 3], (1500, 3)), rng.integers(0, 2, 1500)
    objective = criterion.bind(make_table(X, y, nominal=[0, 1]))
    assert objective.score((0, 1, 2)) == close_to(definition(X.T.tolist(), y))


@pytest.mark.parametrize(("criterion", "definition"), [(MRMR, naive.mrmr), (JMI, naive.jmi)])
def test_a_numeric_target_is_binned(criterion, definition):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    expected = definition([naive.binned(x, 5) for x in X.T], naive.binned(y, 5))
    assert criterion(bins=5).bind(make_table(X, y)).score((0, 1, 2)) == close_to(expected)


@pytest.mark.parametrize("criterion", [MRMR(), JMI()], ids=repr)
def test_constant_and_empty_columns_score_zero(criterion):
    objective = criterion.bind(make_table(*mixed()[:2]))
    assert [objective.score(subset) for subset in [(8,), (9,), (8, 9)]] == [0, 0, 0]


def test_the_worked_table():
    X = pd.DataFrame({"x": list("AAABBCCDDDEEEFFF")})
    y = [1, 1, 1, 1, 2, 1, 1, 2, 2, 2, 3, 3, 2, 3, 3, 3]
    assert MRMR().bind(make_table(X, y)).score((0,)) == pytest.approx(1.2823, abs=5e-5)
    assert Consistency().bind(make_table(X, y)).score((0,)) == 14 / 16


@pytest.mark.parametrize("criterion", [MRMR(), JMI()], ids=repr)
def test_a_sparse_table_is_never_made_dense(criterion):
    rng = np.random.default_rng(4)
    cells = rng.integers(0, 5000, (2, 20_000))
    X = sparse.csr_array((rng.random(20_000), cells), shape=(5000, 5000))
    table = make_table(X, rng.integers(0, 2, 5000))
    criterion.bind(table).additions((0,), np.arange(1, 9))
    tracemalloc.start()
    criterion.bind(table).additions((0, 1), np.arange(2, 5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The store of pair terms is reserved at once, but takes memory only as it fills.
    assert peak - 8 * pair_sums._STORED_TERMS < 5000 * 5000 / 2


def test_consistency_is_monotone_with_gaps_and_weights():
    X, y, _ = mixed()
    weights = np.random.default_rng(5).random(len(y))
    objective = Consistency().bind(make_table(X, y, sample_weight=weights))
    assert Consistency().tags.monotone
    assert objective.empty_score == close_to(np.bincount(y, weights).max() / weights.sum())
    for subset, score in walk(objective, 10):
        if len(subset) > 1:
            assert objective.removals(subset, np.array(subset)).max() <= score + 1e-14
        assert score >= objective.empty_score - 1e-14


def test_refusals():
    X, y, _ = mixed()
    with pytest.raises(InputError, match="'consistency' is for classification"):
        Consistency().bind(make_table(X, X[:, 0]))
    with pytest.raises(InputError, match="`missing` must be one of"):
        JMI(missing="drop").bind(make_table(X, y))

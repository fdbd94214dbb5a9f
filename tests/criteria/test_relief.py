import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tamiz.criteria import ReliefF
from tamiz.criteria.relief import scaled_rows
from tamiz.criteria.relief_kernels import make_screen
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context
from tests.naive import relief as naive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N_ROWS = 140


def columns_of(case, rng):
    """A matrix, and its nominal columns."""
    X = rng.normal(size=(N_ROWS, 11))
    if case == "ties":
        return X[:, :4].round(), []
    if case == "near ties":
        return X[:, :3].round() + 1e-11 * X[:, 3:6], []
    if case == "copied rows":
        return X[rng.integers(0, 6, N_ROWS)], []
    if case == "wide":
        X = rng.normal(size=(N_ROWS, 203))
        X[:, :3] = X[:, :3].round()
        return X, [0, 1, 2]
    if case == "outliers":
        X[0] = 1e7
    if case in ("mixed", "nominal"):
        X *= rng.random(X.shape) < 0.5
        X[:, 0] += 1e9
        X[:, 1] = 3
        X[:, 7:] = X[:, 7:].round()
        X[rng.random(X.shape) < 0.15] = np.nan
        return (X, [7, 8, 9, 10]) if case == "mixed" else (X[:, 7:], [0, 1, 2, 3])
    return X, []


def target_of(n_classes, rng):
    """With more than two classes, one has a single row and one has four."""
    if not n_classes:
        return rng.normal(size=N_ROWS)
    y = rng.integers(0, 2, N_ROWS)
    if n_classes > 2:
        y[[3, 20, 50, 90, 139]] = [2, 3, 3, 3, 3]
    return y


def plain_scores(table, n_neighbors, queries=range(N_ROWS)):
    apart = naive.differences(table.block().T, table.n_levels)
    method = naive.relieff if table.target.is_classification else naive.rrelieff
    return method(apart, table.target.values, n_neighbors, queries)


every_case = pytest.mark.parametrize(
    "case", ["plain", "ties", "near ties", "copied rows", "outliers", "wide", "mixed", "nominal"]
)
every_kind = pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])


@every_case
@every_kind
@pytest.mark.parametrize("n_classes", [0, 4])
def test_scores_are_those_of_the_definition(case, kind, n_classes):
    rng = np.random.default_rng(0)
    X, nominal = columns_of(case, rng)
    table = make_table(kind(X), target_of(n_classes, rng), nominal=nominal)
    assert_allclose(ReliefF().bind(table).scores, plain_scores(table, 10), rtol=0, atol=1e-13)


@every_case
@every_kind
def test_rough_distances_keep_within_their_slack(case, kind):
    rng = np.random.default_rng(1)
    X, nominal = columns_of(case, rng)
    table = make_table(kind(X), target_of(2, rng), nominal=nominal)
    screen = make_screen(scaled_rows(table, Context()), N_ROWS, Context())
    exact = naive.distances(naive.differences(table.block().T, table.n_levels))
    assert np.abs(screen.distances(np.arange(N_ROWS)) - screen.unit * exact).max() < screen.slack
    assert screen.slack < 0.001 * table.n_columns * screen.unit


def test_very_wide_rows_do_not_overflow():
    X = np.ones((4, 300_000), np.int8)
    X[0], X[1, :100] = 0, 0
    screen = make_screen(scaled_rows(make_table(X, [0, 1, 0, 1]), Context()), 1, Context())
    assert_array_equal(screen.distances(np.array([2]))[0] / screen.unit, [300_000, 100, 0, 0])


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("n_neighbors", [1, 10**12])
def test_any_number_of_neighbours(n_classes, n_neighbors):
    rng = np.random.default_rng(2)
    table = make_table(columns_of("ties", rng)[0], target_of(n_classes, rng))
    bound = ReliefF(n_neighbors).bind(table)
    assert_allclose(bound.scores, plain_scores(table, n_neighbors), rtol=0, atol=1e-13)
    assert ((bound.p_values() > 0) & (bound.p_values() <= 1)).all()


def test_a_sample_follows_the_seed_and_finds_neighbours_among_all_rows():
    rng = np.random.default_rng(3)
    table = make_table(columns_of("plain", rng)[0], target_of(2, rng))
    first, other = (ReliefF(5, 30).bind(table, Context(seed=seed)).scores for seed in (7, 8))
    sample = np.random.default_rng(7).permutation(N_ROWS)[:30]
    assert_allclose(first, plain_scores(table, 5, sample), rtol=0, atol=1e-13)
    assert not np.allclose(first, other)
    assert_array_equal(ReliefF(sample_size=999).bind(table).scores, ReliefF().bind(table).scores)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0)])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_offsets_and_scales_change_nothing(scale, offset, n_classes):
    rng = np.random.default_rng(4)
    X, y = (1000 * columns_of("plain", rng)[0]).round(), target_of(n_classes, rng)
    moved = ReliefF().bind(make_table(X * scale + offset, y)).scores
    assert_allclose(moved, ReliefF().bind(make_table(X, y)).scores, rtol=0, atol=1e-13)


@every_kind
@pytest.mark.parametrize("n_useful", [0, 1])
def test_constant_and_empty_columns_score_zero(kind, n_useful):
    y = target_of(4, np.random.default_rng(5))
    X = np.c_[np.full(N_ROWS, 2.0), np.full(N_ROWS, np.nan), y][:, : 2 + n_useful]
    bound = ReliefF().bind(make_table(kind(X), y))
    assert_array_equal(bound.scores[:2], 0)
    assert_array_equal(bound.p_values()[:2], 1)
    assert (bound.scores[2:] > 0.3).all()


@pytest.mark.parametrize("y", [[0.5] * 20 + [1.5] * 20, [0.5, 1.5]])
def test_neighbours_whose_targets_all_agree_or_all_differ_give_a_finite_score(y):
    table = make_table(np.array(y)[:, None], y, task="regression")
    assert np.isfinite(ReliefF().bind(table).scores).all()


@every_kind
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_interaction_is_significant(kind, task):
    X = np.random.default_rng(6).normal(size=(200, 7))
    product = X[:, 2] * X[:, 5]
    bound = ReliefF().bind(make_table(kind(X), product if task == "regression" else product > 0))
    assert sorted(np.argsort(-bound.scores)[:2]) == [2, 5]
    assert (bound.p_values()[[2, 5]] < 0.005).all()


@pytest.mark.parametrize("n_classes", [0, 4])
def test_p_values_of_noise_are_uniform_or_conservative(n_classes):
    rng = np.random.default_rng(7)
    X = np.c_[rng.normal(size=(N_ROWS, 100)), rng.integers(0, 2, (N_ROWS, 100))]
    p_values = ReliefF().bind(make_table(X, np.sort(target_of(n_classes, rng)))).p_values()
    for level in (0.01, 0.05, 0.25, 0.5):
        assert np.mean(p_values <= level) < level + 3 * np.sqrt(level * (1 - level) / 200)


def test_noise_beside_useful_columns_is_not_significant():
    rng = np.random.default_rng(10)
    X, y = rng.normal(size=(1000, 8)), rng.integers(0, 2, 1000)
    X[:, :3] += y[:, None]
    p_values = ReliefF().bind(make_table(X, y)).p_values()
    assert (p_values[:3] < 0.005).all()
    assert np.median(p_values[3:]) > 0.1


@pytest.mark.parametrize("y", [np.arange(400) % 2, np.arange(400) // 200, np.arange(400) / 7])
def test_a_lone_weak_column_is_significant(y):
    x = np.random.default_rng(11).normal(size=400) + 0.6 * y / y.std()
    bound = ReliefF().bind(make_table(x[:, None], y))
    assert bound.p_values()[0] < 0.01


def test_repeated_measurements_are_not_evidence():
    rng = np.random.default_rng(12)
    groups = np.arange(20).repeat(7)
    X = rng.normal(size=(20, 60))[groups] + rng.normal(scale=0.1, size=(N_ROWS, 60))
    p_values = ReliefF().bind(make_table(X, groups % 2, groups=groups)).p_values()
    assert np.mean(p_values < 0.05) < 0.15


def test_threads_and_pickling_change_nothing():
    rng = np.random.default_rng(8)
    table = make_table(rng.normal(size=(300, 800)), rng.integers(0, 2, 300))
    with Context(2) as context:
        assert_array_equal(ReliefF().bind(table, context).scores, ReliefF().bind(table).scores)
        threaded = ReliefF().bind(table.select(slice(5)), context)
    copy = pickle.loads(pickle.dumps(threaded))
    assert_array_equal(copy.p_values(), threaded.p_values())


def test_sparse_rows_are_never_made_dense(monkeypatch):
    rng = np.random.default_rng(9)
    X, y = rng.random((N_ROWS, 30)) < 0.1, target_of(2, rng)
    table = make_table(sparse.csr_array(X), y)
    expected = plain_scores(table, 10)
    monkeypatch.delattr("tamiz.data.table.Table.block")
    assert_allclose(ReliefF().bind(table).scores, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("criterion", "weights", "message"),
    [
        (ReliefF(n_neighbors=0), None, "`n_neighbors` must be a whole number"),
        (ReliefF(sample_size=0.5), None, "`sample_size` must be a whole number"),
        (ReliefF(), [1, 2, 1, 1], "no meaning for the criterion 'relieff'"),
    ],
)
def test_refusals_name_the_cause(criterion, weights, message):
    with pytest.raises(InputError, match=message):
        criterion.bind(make_table(np.eye(4), [0, 1, 0, 1], sample_weight=weights))

from itertools import islice

import numpy as np
import pytest
from scipy import stats

from tamiz.data.validation import make_table
from tamiz.stats.permutation import permutation_p_values, pooled_p_values
from tamiz.utils.parallel import Context


def covariance(table, columns):
    y = table.target.values
    return np.abs(table.block(columns) @ (y - y.mean()))


def noise(n_rows, n_columns):
    random = np.random.default_rng(0)
    return random.normal(size=(n_rows, n_columns)), random.normal(size=n_rows)


def some_shuffles(y, **options):
    table = make_table(np.arange(len(y))[:, None], y, **options)
    return list(islice(table.shuffles(np.random.default_rng(0)), 20))


def test_noise_is_uniform_and_cheap_while_a_signal_gets_every_shuffle():
    X, y = noise(200, 2000)
    X[:, 0] += y
    scored = []

    def counted(table, columns):
        scored.append(len(columns))
        return covariance(table, columns)

    found = permutation_p_values(make_table(X, y), counted, Context(), most=2999)
    assert found[0] == 1 / 3000
    for level in (0.01, 0.1, 0.5):
        low, high = stats.binom.interval(0.999, 1999, level)
        assert low <= (found[1:] <= level).sum() <= high
    assert sum(scored) < 100 * 2000


def test_many_signals_need_fewer_shuffles():
    X, y = noise(50, 4)
    found = permutation_p_values(make_table(X + 3 * y[:, None], y), covariance, Context())
    assert found.tolist() == [1 / 1000] * 4


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_score_that_never_changes_has_the_p_value_one(value):
    table = make_table(*noise(10, 2))
    found = permutation_p_values(table, lambda _, some: np.full(len(some), value), Context())
    assert found.tolist() == [1, 1]


def test_the_seed_decides():
    table = make_table(*noise(30, 20))
    one, again, other = (
        permutation_p_values(table, covariance, Context(seed=seed)).tolist() for seed in (1, 1, 2)
    )
    assert one == again != other


def test_groups_with_one_label_swap_labels():
    groups = np.array(list("abcdabcdab"))
    labels = {
        tuple(t.target.values) for t in some_shuffles([0, 0, 1, 1] * 2 + [0, 0], groups=groups)
    }
    assert len(labels) > 2
    assert all(y[:6] == y[4:] and sum(y[:4]) == 2 for y in labels)


def test_mixed_groups_shuffle_within():
    y, groups = np.arange(12) + 0.5, np.arange(12) % 3
    for table in some_shuffles(y, groups=groups):
        assert sorted(table.target.values) == y.tolist() != table.target.values.tolist()
        np.testing.assert_array_equal(table.target.values // 1 % 3, groups)


def test_whole_weights_are_written_out_and_others_follow_their_label():
    X, y = noise(6, 2)
    repeated = make_table(X, y, sample_weight=[1, 2, 0, 3, 1, 1]).written_out()
    assert repeated.weights is None
    np.testing.assert_array_equal(repeated.target.values, y.repeat([1, 2, 0, 3, 1, 1]))
    assert (
        make_table(X, y, sample_weight=np.full(6, 1e9), weight_type="frequency")
        .written_out()
        .n_rows
        == 6
    )
    for table in some_shuffles(y, sample_weight=np.exp(y), weight_type="frequency"):
        np.testing.assert_allclose(table.weights, np.exp(table.target.values))


def pooled(X, y, *passes):
    table, centred = make_table(X, y), y - y.mean()
    return pooled_p_values(
        lambda donors: np.abs(centred[donors] @ X), table.rows, table.target, Context(), *passes
    )


def test_pooled_shuffles_reach_far_below_one_in_their_number_and_stay_valid():
    X, y = noise(100, 10_000)
    X[:, 0] += 2 * y
    X[:, 1::2] = np.exp(X[:, 1::2]) * 1000
    found = pooled(X, y)
    assert found[0] < 0.05 / 10_000
    for level in (3e-4, 0.003, 0.02, 0.5):
        low, high = stats.binom.interval(0.999, 9999, level)
        assert low <= (found[1:] <= level).sum() <= high


@pytest.mark.filterwarnings("error")
def test_a_strict_level_gets_more_shuffles_and_one_out_of_reach_a_warning():
    X, y = noise(50, 30)
    X[:, 0] += 5 * y
    assert pooled(X, y)[0] > 2e-5 >= pooled(X, y, lambda p: p <= 2e-5)[0]
    with pytest.warns(UserWarning, match="cannot give a p-value small enough"):
        pooled(X, y, lambda p: p <= 1e-9)

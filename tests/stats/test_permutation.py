from itertools import islice

import numpy as np
import pytest
from scipy import stats

from tamiz.data.validation import make_table
from tamiz.stats.permutation import permutation_p_values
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
    found = permutation_p_values(
        make_table(X + 3 * y[:, None], y), covariance, Context(), least=199
    )
    assert found.tolist() == [1 / 200] * 4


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
    assert make_table(X, y, sample_weight=np.full(6, 1e9)).written_out().n_rows == 6
    for table in some_shuffles(y, sample_weight=np.exp(y)):
        np.testing.assert_allclose(table.weights, np.exp(table.target.values))


def one_signal():
    X, y = noise(50, 30)
    X[:, 0] += 5 * y
    return make_table(X, y)


@pytest.mark.filterwarnings("error")
def test_it_goes_on_until_an_unmatched_column_can_be_significant():
    p_values = permutation_p_values(
        one_signal(), covariance, Context(), lambda p: p <= 0.002, least=99, most=99
    )
    assert 0.0015 < p_values[0] <= 0.002
    assert p_values[1:].min() > 0.002


def test_it_warns_of_a_level_that_it_cannot_reach():
    with pytest.warns(UserWarning, match="column.s. beat all 99 shuffles"):
        p_values = permutation_p_values(
            one_signal(), covariance, Context(), lambda p: p <= 1e-6, least=99, most=99
        )
    assert p_values[0] == 0.01

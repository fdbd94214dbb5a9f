"""The error rate and the power of the tests, by simulation, for each kind of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from benchmarks.simulated_rows import KINDS, N_TRUE, series
from tamiz.criteria import InfoGain, ReliefF
from tamiz.data.rows import Rows
from tamiz.data.validation import make_table
from tamiz.stats.column_tests import association_p_values, dependence_p_values, slope_p_values
from tamiz.stats.corrections import adjusted
from tamiz.utils.parallel import Context

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WIDTH = 500


def p_values(X, y, keywords, test=association_p_values):
    table = make_table(X, y, **keywords)
    return test(table.select(np.flatnonzero(table.is_candidate)), Context())


def assert_valid(found):
    for level in (0.001, 0.01, 0.05):
        assert (found <= level).sum() <= stats.binom.ppf(0.9999, len(found), level), level


def power(found):
    return (adjusted(found, "bh")[:N_TRUE] <= 0.05).mean()


def by(criterion):
    return lambda table, _: criterion.bind(table).p_values()


@pytest.mark.parametrize("kind", KINDS)
def test_noise_keeps_the_level_and_signal_is_found(kind):
    make = KINDS[kind]
    assert_valid(np.concatenate([p_values(*make(seed, 0, WIDTH)[:3]) for seed in range(4)]))
    assert np.mean([power(p_values(*make(seed, 1)[:3])) for seed in range(4)]) >= 0.7


@pytest.mark.parametrize("kind", ["Copies", "Subjects with one class", "Sampling weights"])
def test_the_contingency_criteria_follow_the_rows(kind):
    found = p_values(*KINDS[kind](0, 1.5, WIDTH)[:3], by(InfoGain()))
    assert_valid(found[N_TRUE:])
    assert power(found) >= 0.8


@pytest.mark.parametrize("kind", ["Copies", "Subjects with a changing target", "Series"])
def test_relieff_follows_the_rows(kind):
    found = p_values(*KINDS[kind](0, 2, 200)[:3], by(ReliefF()))
    assert_valid(found[N_TRUE:])
    assert power(found) >= 0.6


def normal(random, n_rows):
    return random.normal(size=(n_rows, WIDTH + 1))


def split(values, **keywords):
    return values[:, 1:], values[:, 0], keywords


def drifting(random, n_rows, memory):
    return signal.lfilter([1], [1, -memory], normal(random, n_rows), axis=0)


def spread_follows_target(random):
    y = random.normal(size=200)
    return normal(random, 200) * (0.2 + np.abs(y))[:, None], y, {}


def one_wide_class_of_four(random):
    y = random.permutation(np.repeat([0, 1, 2, 3], [10, 50, 70, 70]))
    return normal(random, 200) * (1 + 4 * (y == 0))[:, None], y, {}


def rare_levels(random):
    X = random.geometric(0.4, (150, 30))
    return X, random.lognormal(0, 2, 150), {"nominal": range(30), "independent_rows": True}


def weights_follow_the_spread(random):
    weights = random.lognormal(size=300)
    return split(normal(random, 300) * np.sqrt(weights)[:, None], sample_weight=weights)


def six_subjects(random):
    groups = np.arange(120) % 6
    return normal(random, 6)[groups] + 0.3 * normal(random, 120), groups % 2, {"groups": groups}


def slopes_of_their_own(random):
    groups, y = random.permutation(300) // 15, random.normal(size=300)
    return normal(random, 300) + normal(random, 20)[groups] * y[:, None], y, {"groups": groups}


def few_units_that_drift(random):
    return split(drifting(random, 300, 0.9), groups=np.arange(300) // 100)


def few_units_that_walk(random):
    walks = np.vstack([normal(random, 120).cumsum(axis=0) for _ in range(8)])
    return split(walks, groups=np.arange(960) // 120)


def shocks_to_a_whole_panel(random):
    groups, time = np.divmod(np.arange(300), 30)
    return split(normal(random, 30)[time] + normal(random, 300), groups=groups, time=time)


def shared_trend_and_season(random):
    time = np.arange(300)
    return split(normal(random, 300) + (time / 50 + np.sin(time / 5))[:, None], time=time)


def regimes(random):
    X, y, keywords = split(drifting(random, 300, 0.97), time=np.arange(300))
    return X, y > np.median(y), keywords


def batches_with_missing_values(random):
    batch = random.integers(3, size=200)
    X = normal(random, 200) * (1 + batch[:, None]) + 2 * normal(random, 3)[batch]
    X[random.random(X.shape) < 0.1] = np.nan
    y = random.random(200) < np.array([0.5, 0.1, 0.8])[batch]
    return np.c_[batch, X], y, {"adjust_for": [0], "nominal": [0]}


@pytest.mark.parametrize(
    "make",
    [
        spread_follows_target, one_wide_class_of_four, rare_levels, weights_follow_the_spread,
        six_subjects, slopes_of_their_own, few_units_that_drift, shocks_to_a_whole_panel,
        few_units_that_walk, shared_trend_and_season, regimes, batches_with_missing_values,
    ],
)  # fmt: skip
def test_awkward_noise_keeps_the_level(make):
    tables = (make(np.random.default_rng(seed)) for seed in range(3))
    assert_valid(np.concatenate([p_values(*table) for table in tables]))


@pytest.mark.parametrize("memory", [0.5, 0.9, 1])
def test_any_shape_of_link_is_tested_truly_in_a_series(memory):
    X, y, _, _ = series(0, 0, 200, memory=memory)
    assert_valid(p_values(X, y, {"time": "day"}, dependence_p_values))


@pytest.mark.parametrize(("n_rows", "n_covariates"), [(200, 3), (200, 10), (1000, 30)])
def test_walks_as_covariates_make_no_link_between_other_walks(n_rows, n_covariates):
    random, rows, found = np.random.default_rng(0), Rows(n_rows, time=np.arange(n_rows)), []
    for _ in range(10):
        walks = random.normal(size=(51 + n_covariates, n_rows)).cumsum(axis=1)
        found.append(slope_p_values(walks[:50], walks[50], rows, Context(), walks[51:]))
    assert_valid(np.concatenate(found))


def test_a_link_that_is_no_line_is_found_among_subjects():
    random = np.random.default_rng(0)
    groups, X = np.arange(400) % 40, random.normal(size=(400, 2))
    y = np.abs(X[:, 0]) + 0.3 * random.normal(size=400) > 0.7
    found = p_values(X, y, {"groups": groups}, dependence_p_values)
    assert found[0] < 1e-8 < 0.001 < found[1]


def test_one_label_for_each_subject_gives_the_t_test_of_their_means():
    random = np.random.default_rng(0)
    groups, X = np.arange(200) % 20, random.normal(size=(200, 3))
    means = X.reshape(10, 20, 3).mean(axis=0)
    expected = stats.ttest_ind(means[::2], means[1::2]).pvalue
    assert_allclose(p_values(X, groups % 2, {"groups": groups}), expected, rtol=1e-9)


def test_matched_pairs_give_the_paired_t_test():
    random = np.random.default_rng(0)
    groups, y = np.divmod(np.arange(60), 2)
    X = 5 * random.normal(size=(30, 3))[groups] + random.normal(size=(60, 3)) + y[:, None]
    expected = stats.ttest_rel(X[::2], X[1::2]).pvalue
    assert_allclose(p_values(X, y, {"groups": groups}), expected, rtol=1e-9)


def test_three_sites_sorted_by_class_keep_their_power():
    y = np.tile(np.repeat([0, 1], 50), 3)
    X = np.random.default_rng(0).normal(size=(300, 5)) + y[:, None]
    assert np.median(p_values(X, y, {"groups": np.arange(300) // 100})) < 1e-8


def test_a_noisy_copy_of_a_slow_series_is_found():
    random = np.random.default_rng(0)
    y = drifting(random, 400, 0.9)[:, 0]
    X = y[:, None] + 5 * random.normal(size=(400, 20))
    assert np.median(p_values(X, y, {"time": np.arange(400)})) < 1e-4


def test_the_scale_of_sampling_weights_changes_nothing():
    X, y, keywords = weights_follow_the_spread(np.random.default_rng(0))
    scaled = {"sample_weight": 1e6 * keywords["sample_weight"]}
    assert_allclose(p_values(X, y, scaled), p_values(X, y, keywords), rtol=1e-8)


def test_arrays_get_the_same_test_as_a_table():
    X, y, keywords = slopes_of_their_own(np.random.default_rng(0))
    found = slope_p_values(X.T[1:], y, Rows(len(y), **keywords), Context(), X.T[:1])
    assert_allclose(found, p_values(X, y, {**keywords, "adjust_for": [0]}), rtol=1e-8)


def test_a_few_ranks_that_agree_by_luck_are_no_proof():
    table = make_table(np.array([[1.0], [2.5], [3.0], [9.0]]), [0.5, 0.7, 2.5, 2.6])
    assert association_p_values(table, Context(), ranks=True)[0] >= 2 / 24


@pytest.mark.parametrize("is_classes", [True, False])
def test_skewed_columns_whose_spread_follows_the_target_have_few_tiny_p_values(is_classes):
    random, found = np.random.default_rng(0), []
    for _ in range(8):
        y = random.permutation(300) < 15 if is_classes else random.exponential(size=300)
        X = (random.exponential(size=(300, 1000)) - 1) * (0.5 + y)[:, None]
        found.append(p_values(X, y, {}))
    assert (np.concatenate(found) <= 0.001).mean() < 0.0025


def test_a_covariate_that_bends_is_allowed_for():
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, (200, 1))
    values = ((age - 50) / 15) ** 2 + random.normal(size=(200, 301))
    assert_valid(p_values(np.hstack([age, values[:, 1:]]), values[:, 0], {"adjust_for": [0]}))

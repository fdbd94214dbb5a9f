"""The tests by which rows are read, against their definitions and their levels."""

from itertools import combinations

import numpy as np
import pytest
from scipy import signal, stats

from tamiz.data.readings.row_tests import (
    are_crossed,
    intraclass_correlation,
    lack_of_fit,
    local_serial_correlation,
    serial_correlation,
)


def test_the_intraclass_correlation_is_that_of_an_analysis_of_variance():
    random = np.random.default_rng(0)
    codes = random.integers(400, size=4000)
    values = np.outer([0, 0.1, 1], random.normal(size=400)[codes]) + random.normal(size=(3, 4000))
    found = intraclass_correlation(values, codes)
    expected = stats.f_oneway(*(values[:, codes == code] for code in set(codes)), axis=1)
    np.testing.assert_allclose(found.p_value, expected.pvalue)
    np.testing.assert_allclose(found.size, [0, 0.01, 0.5], atol=0.04)


def test_matched_pairs_have_the_least_intraclass_correlation():
    found = intraclass_correlation(np.arange(40.0)[None] % 2, np.arange(40) // 2)
    assert (found.size[0], found.p_value[0]) == (-1, 1)


def test_serial_correlations_estimate_an_autoregression_and_only_the_local_one_ignores_a_drift():
    noise = np.random.default_rng(0).normal(size=5000)
    values = np.array([noise, signal.lfilter([1], [1, -0.5], noise), noise + np.arange(5000) / 500])
    np.testing.assert_allclose(serial_correlation(values).size, [0, 0.5, 0.89], atol=0.04)
    local = local_serial_correlation(values, np.zeros(5000, int))
    np.testing.assert_allclose(local.size, [0, 0.5, 0], atol=0.04)


@pytest.mark.parametrize(
    "test",
    [
        serial_correlation,
        lambda values: local_serial_correlation(values, np.zeros(200, int)),
        lambda values: lack_of_fit(values + np.arange(200) % 40, np.arange(200) % 40),
    ],
)
def test_a_test_keeps_about_its_level(test):
    p_values = test(np.random.default_rng(0).normal(size=(4000, 200))).p_value
    assert 0.03 < (p_values < 0.05).mean() < 0.08


def test_crossed_means_that_no_two_rows_share_both_where_chance_would_give_many():
    units, visits = np.divmod(np.arange(80), 4)
    shuffled = np.random.default_rng(0).permutation(visits)
    assert any(one == two for one, two in combinations(zip(units, shuffled, strict=True), 2))
    occasions = np.array([visits, shuffled, np.arange(80)]) / 100
    assert are_crossed(units, occasions).tolist() == [True, False, False]

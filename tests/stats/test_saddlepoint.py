import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from tamiz.stats.saddlepoint import Histogram, correlation_tail


def tail(x, y, correlations):
    many = np.zeros(len(correlations), int)
    shapes = (Histogram.of(own[None] * 1.0, np.ones(len(own))).take(many) for own in (x, y))
    return correlation_tail(np.asarray(correlations), *shapes)


@pytest.mark.parametrize("share", [0.03, 0.5])
def test_two_flags_get_about_the_hypergeometric_tail(share):
    x, y, hits = np.arange(1000) < 20, np.arange(1000) < 1000 * share, np.arange(3, 9)
    hits = hits + 12 * (share == 0.5)
    correlations = (hits - 20 * share) / (1000 * x.std() * y.std())
    exact = stats.hypergeom.sf(hits - 1, 1000, y.sum(), 20) * (2 if share == 0.5 else 1)
    ratios = tail(x, y, correlations) / exact
    assert exact.min() < 1e-5
    assert ratios.min() > 0.8
    assert ratios.max() < 3


def test_skewed_numbers_get_about_the_tail_of_their_shuffles():
    random = np.random.default_rng(0)
    x, y = stats.zscore(random.lognormal(size=(2, 150)), axis=1)
    shuffled = np.abs(random.permuted(np.tile(y, (40_000, 1)), axis=1) @ x) / 150
    levels = np.array([0.02, 0.005, 0.001])
    ratios = tail(x, y, np.quantile(shuffled, 1 - levels)) / levels
    assert ratios.min() > 0.7
    assert ratios.max() < 2.5


def test_a_sparse_histogram_is_the_dense_one():
    random = np.random.default_rng(0)
    block = random.normal(size=(5, 80)) * (random.random((5, 80)) < 0.2)
    counts = random.integers(1, 4, 80) * 1.0
    dense, stored = Histogram.of(block, counts), Histogram.of(sparse.csr_array(block), counts)
    assert_allclose(stored.counts, dense.counts)
    assert_allclose(stored.values, dense.values, atol=1e-12)

import numpy as np
import pytest
from scipy.stats import rankdata

from tamiz.utils.arrays import centred_ranks


@pytest.mark.parametrize("shape", [(0, 5), (3, 1), (4, 30), (40, 2000)])
def test_centred_ranks_are_scipys_mid_ranks_less_their_mean(shape):
    random = np.random.default_rng(0)
    block = np.asfortranarray(random.normal(size=shape).round(1))
    block[random.random(shape) < 0.2] = np.nan
    found = centred_ranks(block)
    assert found.shape == shape
    for values, ranks in zip(block, found, strict=True):
        is_known = ~np.isnan(values)
        expected = rankdata(values[is_known]) - (is_known.sum() + 1) / 2
        np.testing.assert_allclose(ranks[is_known], expected / len(values))
        assert not ranks[~is_known].any()

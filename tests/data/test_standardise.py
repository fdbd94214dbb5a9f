import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from tamiz.data.standardise import standardise


@pytest.mark.parametrize("most", [1, 4])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 2**40), (1e200, 0), (1e-200, 0)])
def test_it_is_scikit_learns_scaler_on_repeated_rows_at_any_scale(most, scale, offset):
    random = np.random.default_rng(0)
    X, weights = random.integers(99, size=(50, 3)) / 4, random.integers(1, most + 1, 50)
    X[::7, 1] = np.nan
    filled = SimpleImputer().fit(X.repeat(weights, axis=0)).transform(X)
    scaler, block = StandardScaler().fit(filled.repeat(weights, axis=0)), X.T * scale + offset
    centres, scales = standardise(block, weights * 1.0)
    assert_allclose(block.T, scaler.transform(filled), atol=1e-12)
    assert_allclose(centres, scaler.mean_ * scale + offset)
    assert_allclose(scales, scaler.scale_ * scale)


def test_what_does_not_vary_becomes_exactly_zero():
    block = np.array([[0.1] * 3, [np.nan] * 3, [1e9 + 0.1, np.nan, 1e9 + 0.1]])
    assert not standardise(block, np.array([0.3, 1, 7])).scales.any()
    assert not block.any()

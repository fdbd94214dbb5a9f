import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import f_classif

from tamiz.criteria import AnovaF
from tamiz.data.validation import make_table


@pytest.mark.parametrize("shape", [(40, 5000), (9001, 7)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("kind", "offset"), [(np.float64, 0), (np.float32, 100), (np.uint8, 100)])
def test_every_layout_gives_the_ranges_and_scikit_learns_f(shape, order, kind, offset):
    random = np.random.default_rng(0)
    X, y = (10 * random.normal(size=shape) + offset).astype(kind, order), np.arange(shape[0]) % 3
    table = make_table(X, y)
    assert_array_equal([table.low, table.high], [X.min(axis=0), X.max(axis=0)])
    expected = f_classif(X.astype(np.float64) - offset, y)[0]
    assert_allclose(AnovaF().bind(table).scores, expected, rtol=1e-9, atol=1e-11)

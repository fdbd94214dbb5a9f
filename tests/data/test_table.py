import numpy as np
import pytest

from tamiz.data.validation import make_table

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2]]


@pytest.mark.parametrize("layout", LAYOUTS, ids=["by rows", "by columns", "strided"])
@pytest.mark.parametrize("columns", [[], [7, 2], list(range(15))])
def test_a_sample_has_the_cells_asked_for_in_any_layout(layout, columns):
    X, rows = np.random.default_rng(0).normal(size=(30, 20)), np.array([29, 0, 4, 4])
    table = make_table(layout(X), X[:, 0]).select(np.arange(1, 20))
    np.testing.assert_array_equal(table.sample(rows, columns), X[:, 1:][rows][:, columns].T)

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tamiz.data.binning import bin_columns, bin_rule, bin_target
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context
from tests.naive import information as naive


def levels(X, bins=None, **options):
    """Each column's levels, renumbered as they first occur, with -1 for a gap."""
    table = make_table(X, np.arange(X.shape[0]) % 2, **options)
    binned = bin_columns(table, bin_rule(bins, table), Context())
    columns = []
    for j, count in enumerate(binned.n_levels):
        codes = binned.column(j)
        assert 0 <= codes.min() <= codes.max() < count
        is_missing = (codes == count - 1) & table.has_missing[j]
        columns.append(pd.factorize(np.where(is_missing, np.nan, codes))[0])
    return np.array(columns)


def expected(X, bins, few=None):
    columns = [naive.binned(column, bins, few) for column in X.T]
    return np.array([pd.factorize(np.array(column, float))[0] for column in columns])


@pytest.fixture
def awkward():
    rng, n = np.random.default_rng(0), 90
    X = np.column_stack([
        rng.normal(size=n), rng.normal(size=n).round(1), rng.integers(0, 3, n),
        rng.choice([-2, 0, 7], n), rng.integers(0, 25, n), rng.choice([0, 0.5, 1], n),
        rng.normal(size=n) * (rng.random(n) < 0.2), -rng.poisson(0.4, n), rng.integers(1, 9, n),
        np.minimum(rng.normal(size=n), -0.9), np.zeros(n), np.full(n, 3), np.full(n, np.nan),
    ])  # fmt: skip
    return np.hstack([X, np.where(rng.random(X.shape) < 0.2, np.nan, X)])


@pytest.mark.parametrize("kind", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("bins", "rule"), [(None, (4, 10)), (2, (2, 2)), (7, (7, 7))])
def test_bins_follow_the_definition(awkward, kind, bins, rule):
    np.testing.assert_array_equal(levels(kind(awkward), bins), expected(awkward, *rule))


@pytest.mark.parametrize("kind", [np.array, sparse.csc_array])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_weights_are_repeated_rows(awkward, kind, unit):
    times = np.random.default_rng(1).integers(1, 4, len(awkward))
    weighted = levels(kind(awkward), 4, sample_weight=times * unit)
    repeated = levels(np.repeat(awkward, times, axis=0), 4)
    np.testing.assert_array_equal(np.repeat(weighted, times, axis=1), repeated)


def test_offset_and_scale_change_nothing(awkward):
    np.testing.assert_array_equal(levels(awkward + 1e9), levels(awkward))
    np.testing.assert_array_equal(levels(awkward * 1e-9), levels(awkward))


@pytest.mark.parametrize("dtype", ["int8", "float32", ">i4"])
def test_small_integers_of_any_type(dtype):
    X = np.random.default_rng(2).choice([-3, 0, 1, 20], (200, 5))
    np.testing.assert_array_equal(levels(X.astype(dtype)), expected(X, 4))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize("count", [3, 20, 255, 256])
def test_nominal_columns_keep_their_levels(kind, count):
    X = np.append(np.arange(600) % count, np.nan)[:, None]
    np.testing.assert_array_equal(levels(kind(X), 2, nominal=[0])[0], pd.factorize(X[:, 0])[0])


@pytest.mark.parametrize(("n_rows", "count"), [(1072, 4), (1080, 6), (2560, 8)])
def test_a_numeric_target_gets_more_bins_with_more_rows(n_rows, count):
    y = np.random.default_rng(3).normal(size=n_rows)
    table = make_table(y[:, None], y)
    sizes = np.bincount(bin_target(table, bin_rule(None, table)))
    assert sizes.tolist() == [n_rows // count] * count


@pytest.mark.parametrize("bins", [1, 2.5, "auto", True])
def test_bad_bins_are_refused(bins):
    with pytest.raises(InputError, match="`bins` must be"):
        levels(np.eye(4), bins)


@pytest.mark.parametrize("order", ["C", "F"])
def test_whole_ends_do_not_make_a_column_whole(order):
    random = np.random.default_rng(4)
    X = random.choice([0.0, 1, 30], (150, 6)) + np.array([-95, 0, 95, -95, 0, 95])
    X[140, 3:] = X[:, 3:].min(axis=0) + 0.5
    X = np.insert(X, 2, 1e300 * random.normal(size=150), axis=1)
    np.testing.assert_array_equal(levels(np.asarray(X, order=order)), expected(X, 4))

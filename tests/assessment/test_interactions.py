import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tamiz import interactions
from tamiz.assessment.interactions import TooManyPairs, scan_pairs
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context
from tests.naive import information as naive


def listed(frame):
    return list(zip(frame["first"], frame["second"], strict=True))


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, rtol=1e-8, atol=1e-11)
    for name in ("significance_line", "alpha", "n_pairs"):
        assert left.attrs[name] == pytest.approx(right.attrs[name])


def small(n_rows=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    y = (X[:, 0] * X[:, 4] > 0) + (X[:, 1] > 1) * 1
    X[:, 2], X[:, 3] = rng.integers(0, 3, n_rows), np.where(X[:, 3] > 1, np.nan, X[:, 3])
    return X, y


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
# Large patterns take their chance information from a series.
@pytest.mark.parametrize(("n_rows", "tolerance"), [(30, 1e-11), (900, 1e-6)])
def test_gains_follow_the_definition(kind, n_rows, tolerance):
    X, y = small(n_rows)
    columns = [naive.binned(column, 3) for column in X.T]
    gains = {(i, j): naive.gain(columns[i], columns[j], y) for i, j in combinations(range(6), 2)}
    found = interactions(kind(X), y, bins=3)
    assert dict(zip(listed(found), found["gain"], strict=True)) == pytest.approx(
        gains, abs=tolerance
    )
    assert found["gain"].is_monotonic_decreasing


@pytest.mark.parametrize(("binary", "n_rows"), [(True, 60), (False, 200)])
def test_xor_comes_first_among_1500_noise_columns(binary, n_rows):
    X = np.random.default_rng(1).normal(size=(n_rows, 1502))
    found = interactions(X > 0 if binary else X, X[:, 700] * X[:, 1400] > 0, n_jobs=2)
    assert listed(found)[0] == (700, 1400)
    assert found["significant"].tolist() == [True] + [False] * 99
    assert found["gain"][1] < found.attrs["significance_line"] < found["gain"][0]
    assert found.attrs["n_pairs"] == 1502 * 1501 // 2


def test_a_product_is_found_for_a_numeric_target():
    X = np.random.default_rng(2).normal(size=(400, 40))
    found = interactions(X, X[:, 5] * X[:, 9])
    assert listed(found[found["significant"]]) == [(5, 9)]


def test_noise_with_many_levels_does_not_outrank_a_true_pair():
    rng = np.random.default_rng(3)
    X = rng.integers(0, [2, 2, 20, 20, 600, 600], (1000, 6))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(1000) < 0.25)
    found = interactions(X, y, nominal=range(6))
    assert listed(found)[0] == (0, 1)
    assert found["significant"].sum() == 1


NOISE = {
    "tiny": lambda rng, z: (z[:20], np.arange(20) % 2),
    "sparse cells": lambda rng, z: (z[:128], np.arange(128) % 2),
    "rare class": lambda rng, z: (z, np.arange(300) < 8),
    "rare values": lambda rng, z: (z > 1.3, np.arange(300) < 30),
    "correlated": lambda rng, z: (z + 2 * rng.normal(size=(300, 1)), np.arange(300) % 2),
    "each useful alone": lambda rng, z: (z + np.arange(300)[:, None] % 2 / 3, np.arange(300) % 2),
    "regression": lambda rng, z: (z, rng.normal(size=300)),
}


@pytest.mark.parametrize("draw", NOISE.values(), ids=NOISE)
def test_noise_is_significant_no_more_often_than_alpha(draw):
    rng = np.random.default_rng(4)
    tables = (draw(rng, rng.normal(size=(300, 12))) for _ in range(50))
    alarms = [interactions(X, y, top=3, alpha=0.2)["significant"].any() for X, y in tables]
    assert np.mean(alarms) <= 0.2


def test_the_line_is_where_the_p_value_equals_alpha():
    X, y = small()
    pair = interactions(X[:, [0, 4]], y)
    at_its_p_value = interactions(X[:, [0, 4]], y, alpha=pair["p_value"][0])
    assert at_its_p_value.attrs["significance_line"] == pytest.approx(pair["gain"][0])


def test_names_for_frames_and_positions_for_views_of_arrays():
    X, y = small()
    frame = pd.DataFrame(X, columns=[10, 11, 12, 13, "e", "f"])
    frame.insert(0, "constant", 1)
    frame.insert(0, "id", [f"row {row}" for row in range(len(y))])
    found = interactions(frame, y)
    assert (listed(found)[0], len(found)) == ((10, "e"), 15)
    assert listed(scan_pairs(make_table(X, y).select([0, 3, 4]), Context()))[0] == (0, 4)


def test_weights_are_repeated_rows():
    X, y = small(150)
    times = np.random.default_rng(5).integers(0, 4, len(y))
    repeated = interactions(np.repeat(X, times, axis=0), np.repeat(y, times), independent_rows=True)
    assert_same(interactions(X, y, sample_weight=times), repeated)


def test_the_top_is_the_head_of_all_pairs_on_any_threads():
    rng = np.random.default_rng(6)
    X, y = rng.integers(0, 2, (16, 150)), np.arange(16) % 2
    whole = interactions(X, y, top=20_000)
    assert listed(whole) == listed(
        whole.sort_values(["gain", "first", "second"], ascending=[0, 1, 1])
    )
    pd.testing.assert_frame_equal(interactions(X, y, top=50, n_jobs=2), whole.head(50))


def test_memory_does_not_grow_with_the_pairs():
    X, y = np.random.default_rng(7).integers(0, 2, (20, 900)), np.arange(20) % 2
    interactions(X[:, :5], y)
    tracemalloc.start()
    found = interactions(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * found.attrs["n_pairs"]


def test_one_varying_column_has_no_pair():
    found = interactions([[0, 1], [1, 1], [2, 1]], [0, 1, 0])
    assert found.empty
    assert list(found) == ["first", "second", "gain", "p_value", "significant"]


def test_too_much_work_is_refused():
    X = sparse.eye_array(200_000, format="csc")
    with pytest.raises(TooManyPairs, match=r"19,999,900,000 pairs.* shortlist of at most"):
        interactions(X, np.arange(200_000) % 2)


@pytest.mark.parametrize("option", [{"top": 0}, {"alpha": 2}, {"bins": 1}, {"n_jobs": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        interactions(*small(), **option)

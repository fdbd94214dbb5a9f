"""The four methods that scikit-learn has, or nearly has, against it."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.datasets import load_wine, make_circles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, scale

from tamiz import FeatureExtractor
from tamiz.extraction import kernel

WINE, KINDS = load_wine(return_X_y=True)


def assert_same_but_for_signs(ours, theirs, tolerance=1e-8):
    assert_allclose(ours, theirs * np.sign(np.sum(ours * theirs, axis=0)), rtol=0, atol=tolerance)


def on_new_rows(extractor, peer, X, y):
    """What each makes of the odd rows after learning from the even ones."""
    scaler = StandardScaler().fit(X[::2])
    peer.fit(scaler.transform(X[::2]), y[::2])
    ours = extractor.fit(X[::2], y[::2]).transform(X[1::2])
    return ours, peer.transform(scaler.transform(X[1::2]))


@pytest.mark.parametrize("shape", [(200, 8), (30, 60), (100, 400)])
def test_pca_is_scikit_learns(shape):
    X, y = np.random.default_rng(0).normal(3, 5, size=shape), np.arange(shape[0]) % 4 < 2
    peer = PCA(3, svd_solver="full")
    assert_same_but_for_signs(*on_new_rows(FeatureExtractor("pca", 3), peer, X, y))


def test_fisher_is_scikit_learns_discriminant():
    peer = LinearDiscriminantAnalysis(solver="eigen")
    assert_same_but_for_signs(*on_new_rows(FeatureExtractor("fisher"), peer, WINE, KINDS))


def test_fisher_keeps_a_direction_in_which_the_classes_have_no_spread():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 3))
    X[:, 1] = y - X[:, 0]
    extractor = FeatureExtractor("fisher").fit(X, y)
    values = extractor.transform(X)[:, 0]
    assert abs(np.corrcoef(values, y)[0, 1]) > 0.99
    assert "shrunk" in extractor.notes_[0]


def test_fisher_generalises_from_a_wide_table():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = rng.normal(size=(120, 2000)) + np.outer(y, np.arange(2000) < 100)
    values = FeatureExtractor("fisher").fit(X[:40], y[:40]).transform(X[40:])[:, 0]
    assert abs(np.corrcoef(values, y[40:])[0, 1]) > 0.8


@pytest.mark.parametrize("gamma", [None, 0.02])
def test_kernel_pca_is_scikit_learns(gamma):
    ours, peer = FeatureExtractor("kernel-pca", 4, gamma=gamma), KernelPCA(4, kernel="rbf")
    assert_same_but_for_signs(*on_new_rows(ours, peer.set_params(gamma=gamma), WINE, KINDS))


def test_kernel_fisher_solves_its_dual_problem():
    similarities = rbf_kernel(scale(WINE))
    same_class = (KINDS[:, None] == KINDS) / np.bincount(KINDS)[KINDS]
    between = similarities @ (same_class - 1 / len(KINDS)) @ similarities
    within = similarities @ (np.eye(len(KINDS)) - same_class) @ similarities
    coefficients = linalg.eigh(between, within + similarities)[1][:, :-3:-1]
    expected = similarities @ coefficients * np.sqrt(len(KINDS))
    ours = FeatureExtractor("kernel-fisher").fit_transform(WINE, KINDS)
    assert_same_but_for_signs(ours, expected - expected.mean(axis=0), 1e-6)


@pytest.mark.parametrize("n_rows", [300, 3000])
def test_kernel_fisher_separates_concentric_rings_and_fisher_cannot(n_rows):
    X, y = make_circles(n_rows, noise=0.05, factor=0.5, random_state=0)
    new, rings = make_circles(400, noise=0.05, factor=0.5, random_state=1)
    for method, separates in (("kernel-fisher", True), ("fisher", False)):
        values = FeatureExtractor(method).fit(X, y).transform(new)[:, 0]
        lower, upper = sorted((values[rings == 0], values[rings == 1]), key=np.mean)
        assert (lower.max() < upper.min()) == separates


@pytest.mark.parametrize("method", ["kernel-pca", "kernel-fisher"])
def test_the_approximation_is_near_the_exact_kernel_and_follows_the_seed(method, monkeypatch):
    X, y = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    X[:, 1] += X[:, 0]
    exact = FeatureExtractor(method).fit(X, y)
    monkeypatch.setattr(kernel, "MOST_LANDMARKS", 100)
    first, again, other = (
        FeatureExtractor(method, random_state=seed).fit(X, y) for seed in (1, 1, 2)
    )
    assert (exact.notes_, "from 100 of the 600 rows" in first.notes_[0]) == ([], True)
    expected = exact.transform(X)
    assert_same_but_for_signs(first.transform(X), expected, 0.01 * expected.std())
    assert_array_equal(first.transform(X), again.transform(X))
    assert not np.array_equal(first.transform(X), other.transform(X))


def test_the_kernel_of_100_000_rows_is_never_whole_in_memory(monkeypatch):
    # Fewer landmarks make this quick. benchmarks/bench_extraction.py measures the usual count.
    monkeypatch.setattr(kernel, "MOST_LANDMARKS", 300)
    X, y = make_circles(100_000, noise=0.03, factor=0.5, random_state=0)
    tracemalloc.start()
    try:
        values = FeatureExtractor("kernel-fisher").fit_transform(X, y)[:, 0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.7 * 8 * len(X) * 300
    assert abs(np.corrcoef(values, y)[0, 1]) > 0.99

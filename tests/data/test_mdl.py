import numpy as np
import pytest
from scipy import sparse

from tamiz.data import mdl
from tamiz.data.mdl import mdl_bins
from tamiz.data.validation import make_table
from tamiz.utils.parallel import Context
from tests.naive import entropy


def cuts(X, y, cut_cost="candidates", n_jobs=1, **options):
    table = make_table(X, y, task="classification", **options)
    with Context(n_jobs) as context:
        bins = mdl_bins(table, cut_cost, context)
    return [bins.cut_points(column).tolist() for column in range(table.n_columns)]


@pytest.mark.parametrize("cut_cost", ["rows", "candidates"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_cuts_follow_the_definition(seed, weighted, cut_cost):
    X, y, _ = entropy.awkward_table(seed, n_classes=2 + seed)
    weights = np.random.default_rng(seed).uniform(0.1, 4, len(y)) if weighted else None
    expected = [entropy.cut_points(x, y, cut_cost, weights) for x in X.T]
    assert any(expected)
    options = {"sample_weight": weights, "weight_type": "frequency"}
    assert cuts(X, y, cut_cost, **options) == expected
    assert cuts(sparse.csr_array(X), y, cut_cost, **options) == expected


@pytest.mark.parametrize("cut_cost", ["rows", "candidates"])
def test_weights_are_repeated_rows(cut_cost):
    X, y, _ = entropy.awkward_table(5)
    weights = np.random.default_rng(5).integers(4, size=len(y))
    repeated = cuts(X.repeat(weights, axis=0), y.repeat(weights), cut_cost)
    assert cuts(X, y, cut_cost, sample_weight=weights) == repeated


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_pieces_and_threads_change_nothing(kind, monkeypatch):
    X, y, _ = entropy.awkward_table(6)
    whole = cuts(kind(X), y)
    monkeypatch.setattr(mdl, "_ENTRIES_PER_PIECE", 50)
    assert cuts(kind(X), y, n_jobs=2) == whole


@pytest.mark.parametrize(
    ("low", "high"), [(1 + 2.0**-52, 1 + 2.0**-51), (1.5e308, 1.7e308), (5e-324, 1e-323)]
)
def test_a_cut_separates_its_neighbours(low, high):
    [[cut]] = cuts(np.repeat([[low], [high]], 10, axis=0), np.repeat([0, 1], 10))
    assert low <= cut < high


def test_hundreds_of_classes():
    y = np.arange(700).repeat(30)
    assert cuts(y[:, None], y) == [(np.arange(699) + 0.5).tolist()]

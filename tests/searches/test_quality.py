"""How near the heuristic searches come to proven optima."""

import numpy as np
import pytest

from tamiz import FeatureSelector, read_table

OPTIMA = {10: 3.484354880, 20: 4.990826025, 30: 5.959570605, 40: 6.378126649}


@pytest.fixture(scope="module")
def sonar(reference):
    return read_table(reference / "weka" / "sonar.arff")


def test_floating_search_is_within_two_percent_at_every_size(sonar):
    found = FeatureSelector("mahalanobis", "sffs", (1, 60)).fit(*sonar).result_.best_by_size
    assert all(0.98 < found[size].score / best < 1 + 1e-9 for size, best in OPTIMA.items())


def test_floating_search_goes_past_a_fixed_size_and_floats_back(sonar):
    plain, floating = (FeatureSelector("mahalanobis", s, 20).fit(*sonar) for s in ("sfs", "sffs"))
    assert plain.score_ < 0.9 * OPTIMA[20] < 0.98 * OPTIMA[20] < floating.score_


@pytest.mark.parametrize("search", ["annealing", "genetic"])
def test_the_stochastic_searches_are_within_two_percent(sonar, search):
    scores = [
        FeatureSelector("mahalanobis", search, 20, random_state=seed).fit(*sonar).score_
        for seed in range(5)
    ]
    assert np.median(scores) > 0.98 * OPTIMA[20]


@pytest.mark.parametrize("size", [10, 30, 40])
def test_branch_and_bound_proves_the_optima(sonar, size):
    selector = FeatureSelector("mahalanobis", "branch-and-bound", size, n_jobs=2).fit(*sonar)
    assert selector.score_ == pytest.approx(OPTIMA[size], abs=1e-9)
    assert selector.result_.proven_optimal

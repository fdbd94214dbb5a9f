"""An exact search that is stopped, shared among threads, or too large."""

import numpy as np
import pytest

from tamiz import FeatureSelector
from tests.problems import correlated


@pytest.mark.parametrize(("name", "size"), [("mahalanobis", 12), ("r2", (1, 30)), ("bic", None)])
def test_the_upper_bound_is_true_and_closes(name, size):
    X, y = correlated(90, 36, 0, n_classes=2 * (name == "mahalanobis"))
    whole = FeatureSelector(name, "branch-and-bound", size).fit(X, y).result_
    assert (whole.upper_bound, whole.gap) == (whole.best.score, 0)
    gaps = []
    for share in (0.002, 0.1, 0.5, 0.9):
        budget = int(share * whole.n_evaluations)
        part = FeatureSelector(name, "branch-and-bound", size, max_evaluations=budget).fit(X, y)
        result = part.result_
        assert (result.stop_reason, result.proven_optimal) == ("max_evaluations", False)
        assert result.n_evaluations <= budget
        assert result.best.score <= whole.best.score <= result.upper_bound
        assert "gap" in repr(result)
        gaps.append(result.gap)
    assert gaps == sorted(gaps, reverse=True)


@pytest.mark.parametrize(("search", "p"), [("branch-and-bound", 40), ("exhaustive", 21)])
def test_threads_change_nothing(search, p):
    X, y = correlated(100, p, 0)
    one, two = (
        FeatureSelector("mahalanobis", search, (8, 12), n_jobs=n_jobs).fit(X, y).result_
        for n_jobs in (1, 2)
    )
    assert dict(one.best_by_size) == dict(two.best_by_size)
    assert one.n_evaluations == two.n_evaluations


@pytest.mark.parametrize(
    ("criterion", "search", "p", "size", "message"),
    [
        ("mahalanobis", "exhaustive", 60, 30, r"1\.2e17 subsets.*'branch-and-bound'.*time_limit"),
        ("cfs", "exhaustive", 60, 30, r"1\.2e17 subsets.*100,000,000 with any other"),
        ("cfs", "exhaustive", 40, 20, r"1\.4e11 subsets.*'sffs'"),
        ("mahalanobis", "branch-and-bound", 500, 30, "prunes too little among 500 columns"),
        ("cfs", "sbs", 6000, 30, "backward search from 6,000 columns.*shortlist"),
    ],
)
def test_a_search_that_would_not_end_is_refused(criterion, search, p, size, message):
    X, y = np.random.default_rng(0).normal(size=(80, p)), np.arange(80) % 2
    with pytest.raises(ValueError, match=message):
        FeatureSelector(criterion, search, size).fit(X, y)
    result = FeatureSelector(criterion, search, size, max_evaluations=300).fit(X, y).result_
    assert (len(result.best.features), result.stop_reason) == (size, "max_evaluations")


@pytest.mark.parametrize(("p", "search"), [(30, "branch-and-bound"), (150, "sffs")])
def test_the_default_search_is_exact_where_that_is_quick(p, search):
    selector = FeatureSelector("mahalanobis", n_features=10).fit(*correlated(400, p, 0))
    assert selector.result_.search == search

"""A column that only sets which rows are observed, or for how long, is credited by no method."""

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector, explain
from tamiz.data.validation import make_table
from tamiz.stats.responses import responses_given

pytestmark = pytest.mark.filterwarnings("ignore:.*none is kept")
ENTRY, N_SEEDS = 3, 10


def columns(random):
    """The first three tell. `ENTRY` only goes with the first."""
    X = random.normal(size=(600, 6))
    X[:, ENTRY] = 0.7 * X[:, 0] + 0.7 * X[:, ENTRY]
    return X


def censored(seed):
    X = columns(random := np.random.default_rng(seed))
    times, ends = random.exponential(np.exp([-X[:, :3] @ [1, 0.5, 0.5], -1.5 * X[:, ENTRY]]))
    return X, np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="event,time")


def partly_missing(seed):
    X = columns(random := np.random.default_rng(seed))
    Y = np.c_[X[:, :2] @ [2, 0.5], 0.5 * X[:, 2]] + random.normal(size=(600, 2))
    Y[X[:, ENTRY] + 0.5 * random.normal(size=600) > 0.3, 0] = np.nan
    return X, Y


@pytest.mark.parametrize("make", [censored, partly_missing])
@pytest.mark.parametrize(
    ("method", "adjust_for"),
    [("anova-f", [0]), ("all-relevant", [0]), ("knockoffs", [0]), ("knockoffs", None)],
)
def test_no_test_credits_it(make, method, adjust_for):
    selector, n_kept, n_told = FeatureSelector(method, adjust_for=adjust_for), 0, 0
    for seed in range(N_SEEDS):
        X, y = make(seed)
        n_kept += selector.fit(X, y).get_support()
        n_told += explain(selector, X, y)["reason"].iloc[ENTRY] == "left-out"
    # At a chance of 0.1, more than 3 of 10 has a chance of 0.013.
    assert n_kept[ENTRY] + n_told <= 3
    assert n_kept[1:3].tolist() == [N_SEEDS] * 2


@pytest.mark.parametrize("make", [censored, partly_missing])
@pytest.mark.parametrize("method", ["stability", "knockoffs"])
def test_no_lasso_credits_it(make, method):
    kept = []
    for seed in range(4):
        X, y = make(seed)
        noise = np.random.default_rng([seed, 1]).normal(
            size=(600, 320 if method != "stability" else 9)
        )
        kept.append(FeatureSelector(method, random_state=0).fit(np.c_[X, noise], y).get_support())
    assert np.sum(kept, axis=0)[ENTRY] <= 1
    assert np.all(kept, axis=0)[:3].all()


def test_missing_cells_leave_the_residuals_of_the_known_rows():
    X, Y = partly_missing(0)
    is_known, table = ~np.isnan(Y[:, 0]), make_table(X, Y)
    design, known = np.c_[np.ones(600), X[:, :2]][is_known], Y[is_known, 0]
    plain = (known - design @ np.linalg.lstsq(design, known)[0]) / known.std()
    found = responses_given(table, X[:, :2].T)[0]
    assert found[is_known] == pytest.approx(plain)
    assert not found[~is_known].any()


def test_a_covariate_costs_ordered_classes_no_power():
    n_found = np.zeros(2)
    for seed in range(20):
        X = (random := np.random.default_rng(seed)).normal(size=(400, 10))
        y = pd.qcut(0.22 * X[:, 0] + random.normal(size=400), 7, labels=list("abcdefg"))
        for at, adjust_for in enumerate([None, [9]]):
            selector = FeatureSelector("all-relevant", adjust_for=adjust_for)
            n_found[at] += 0 in selector.fit(X, y).get_support(indices=True)
    assert n_found[1] >= n_found[0] - 3 > 10

from functools import partial

import joblib
import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest, SelectorMixin, f_regression
from sklearn.linear_model import lars_path
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import simulated_rows
from benchmarks.error_control_tables import concentrations, confounded, linear, simulate
from tamiz import FeatureSelector
from tamiz.criteria import Stability
from tamiz.data.validation import make_table
from tamiz.engine.budget import Stop
from tamiz.engine.space import SearchSpace
from tamiz.methods.stability import LassoChooser, expected_false, lowest_threshold
from tamiz.utils.errors import InputError, TamizWarning
from tamiz.utils.parallel import Context


@pytest.mark.parametrize(
    ("make", "strength", "settings"),
    [
        (partial(linear, n_columns=300), 1, {}),
        (partial(linear, n_columns=100, shape="mixed"), 1, {}),
        (partial(linear, n_rows=400, n_columns=100, n_true=3, shape="skewed", share=0.1), 2, {}),
        (partial(simulated_rows.subjects, n_columns=100, n_rows=180), 1.5, {}),
        (partial(confounded, n_columns=100), 0.6, {"adjust_for": ["age", "batch"]}),
    ],
    ids=["wide", "mixed", "skewed and rare", "subjects", "covariates"],
)
def test_the_number_of_false_columns_is_bounded(make, strength, settings):
    method = Stability(n_pairs=10)
    noise, signal = (simulate(method, make, own, 5, **settings) for own in (0, strength))
    assert (noise.n_false + signal.n_false) / 2 <= 1
    assert signal.power > 0.7


def test_the_bound_is_shah_and_samworths():
    assert expected_false(20, 1000, 0.6, 50) == pytest.approx(0.4 / (2 * (0.2 - 0.01)))
    assert expected_false(20, 1000, 0.9, 50) == pytest.approx(0.4 * 4 * 0.11 / 1.02)
    assert expected_false(8, 10, 0.9, 50) == pytest.approx(6.4 / 0.8)
    assert lowest_threshold(20, 1000, 1, 50) == 61


def test_the_default_takes_the_first_columns_on_the_lasso_path():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 30))
    y, rows = X[:, :4] @ [1, 8, 2, 4] + random.normal(size=400), np.arange(0, 400, 2)
    chooser = LassoChooser(make_table(X, y), SearchSpace(30, 0, 30), 4, Context())
    half = (X[rows] - X[rows].mean(axis=0)) / X[rows].std(axis=0)
    assert chooser(rows).tolist() == lars_path(half, y[rows], method="lasso")[1][:4]


def test_paths_rise_to_the_scores_whatever_the_threads():
    X, y, _, _ = linear(0, 1)
    one, two = (
        FeatureSelector(Stability(n_pairs=10), n_jobs=own, random_state=0).fit(X, y)
        for own in (1, 2)
    )
    paths = np.array(list(one.result_.paths.values()))
    assert one.result_.paths == two.result_.paths
    assert (np.diff(paths) >= 0).all()
    assert paths[:, 0].sum() == pytest.approx(1)
    assert (paths[:, -1] == one.feature_scores_).all()


def test_a_cluster_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    X, y, _, _ = linear(0, 1)
    selector = FeatureSelector(Stability(n_pairs=4), n_jobs=-1, random_state=0)
    expected = selector.fit(X, y).result_.paths
    options = {
        "processes": False,
        "n_workers": 1,
        "threads_per_worker": 2,
        "dashboard_address": None,
    }
    with distributed.Client(**options) as client, joblib.parallel_config(backend="dask"):
        from tamiz.utils.dask import got_tasks

        assert selector.fit(X, y).result_.paths == expected
        assert got_tasks(client)


@pytest.mark.parametrize(
    "selector", [FeatureSelector("correlation", n_features=4), SelectKBest(f_regression, k=4)]
)
def test_any_selector_serves(selector):
    X, y, _, true = linear(0, 2, n_true=3)
    outer = FeatureSelector(Stability(selector, 0.2, 10), random_state=0).fit(X, y)
    assert set(outer.result_.best.names) == set(true)
    assert outer.feature_scores_.sum() == pytest.approx(4)


def test_a_criterion_serves_by_its_name():
    X, y, _, true = linear(0, 2, n_true=3)
    selector = FeatureSelector(Stability("bic", 0.05, 10), random_state=0).fit(X, y)
    assert set(selector.result_.best.names) == set(true)
    with pytest.raises(InputError, match="cannot allow for covariates"):
        FeatureSelector(Stability("relieff"), adjust_for=["x0"]).fit(X, y)


def test_a_shortlist_voids_the_guarantee():
    with pytest.warns(TamizWarning, match="No error rate"):
        result = FeatureSelector(Stability(n_pairs=2), shortlist=10).fit(*linear(0, 1)[:2]).result_
    assert result.guarantee.startswith("No error rate")


class Spy(SelectorMixin, BaseEstimator):
    """Takes the first few columns, notes the first one's values, and stops at its eighth fit."""

    def __init__(self, seen=None, count=1):
        self.seen, self.count = seen, count

    def __sklearn_clone__(self):
        return self

    def fit(self, X, y):
        if len(self.seen) == 7:
            raise Stop("time_limit")
        self.seen.append(set(X[:, 0].round()))
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) < self.count


def test_halves_are_complementary_keep_groups_whole_and_count_when_stopped():
    random, groups, spy = np.random.default_rng(0), np.arange(100) % 20, Spy([])
    X = np.c_[groups + random.uniform(-0.1, 0.1, 100), random.normal(size=(100, 9))]
    result = FeatureSelector(Stability(spy)).fit(X, random.normal(size=100), groups=groups).result_
    assert (result.stop_reason, result.n_evaluations) == ("time_limit", 6)
    for one, other in zip(spy.seen[:6:2], spy.seen[1::2], strict=True):
        assert (len(one), len(other), len(one | other)) == (10, 10, 20)


def test_a_selector_that_takes_most_columns_gets_a_larger_bound():
    X, y, _, _ = linear(0, 1, n_columns=10)
    with pytest.warns(TamizWarning, match="more than `max_false`"):
        result = FeatureSelector(Stability(Spy([], 8), n_pairs=3)).fit(X.to_numpy(), y).result_
    assert "at most 6.4," in result.guarantee


def test_forced_columns_are_allowed_for_and_groups_move_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 40))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    y = X[:, 0] + X[:, 2] + 0.3 * random.normal(size=200)
    selector = FeatureSelector(
        Stability(max_false=0.1, n_pairs=10), keep=[0], feature_groups=[[2, 9]], random_state=0
    )
    assert selector.fit(X, y).result_.best.features == (0, 2, 9)


@pytest.mark.parametrize(
    ("criterion", "keywords", "message"),
    [
        (Stability(max_false=0), {}, "`max_false`"),
        (Stability(n_pairs=1), {}, "`n_pairs`"),
        (Stability(), {"time": np.arange(200)}, "are a series"),
        (Stability(), {"groups": np.arange(200) % 4}, "at least 8"),
        (Stability(SelectKBest), {}, "needs an instance"),
        (Stability(SelectKBest()), {}, "cannot read categories"),
        (Stability(SelectKBest()), {"sample_weight": np.linspace(1, 2, 200)}, "`sample_weight`"),
    ],
)
def test_what_would_void_the_bound_is_refused(criterion, keywords, message):
    with pytest.raises(InputError, match=message):
        FeatureSelector(criterion).fit(*linear(0, 1, shape="mixed")[:2], **keywords)


@pytest.mark.parametrize(
    ("n_columns", "n_true", "shared"), [(30, 15, 0), (30, 10, 1), (250, 25, 1)]
)
def test_many_true_columns_do_not_crowd_each_other_out(n_columns, n_true, shared):
    found = []
    for random in map(np.random.default_rng, range(3)):
        X = random.normal(size=(500, n_columns)) + shared * random.normal(size=(500, 1))
        y = 0.5 * X[:, :n_true].sum(axis=1) + random.normal(size=500)
        found.append(FeatureSelector(Stability(n_pairs=5), random_state=0).fit(X, y).get_support())
    shares = np.mean(found, axis=0)
    assert shares[:n_true].mean() > 0.9
    assert shares[n_true:].sum() <= 1


@pytest.mark.parametrize("n_true", [0, 10])
def test_noise_is_chosen_no_more_often_than_the_guarantee_assumes(n_true):
    counts = []
    for random in map(np.random.default_rng, range(40)):
        X = random.normal(size=(200, 60)) + bool(n_true) * random.normal(size=(200, 1))
        y = X[:, :n_true].sum(axis=1) + random.normal(size=200)
        chooser = LassoChooser(make_table(X, y), SearchSpace(60, 0, 60), 60, Context(), 0.2)
        counts.append((chooser(np.arange(200)) >= n_true).sum())
    assert (0 if n_true else 0.1) < np.mean(counts) / (60 - n_true) <= 0.2


def test_a_run_stops_at_its_evaluations_and_resumes_from_its_checkpoint(tmp_path):
    X, y, _, _ = linear(0, 1)
    selector = FeatureSelector(Stability(n_pairs=5), random_state=0)
    whole = selector.fit(X, y).result_
    selector.set_params(max_evaluations=7, checkpoint=tmp_path / "halves")
    first, second = selector.fit(X, y).result_, selector.fit(X, y).result_
    assert (first.stop_reason, first.n_evaluations) == ("max_evaluations", 6)
    assert (second.stop_reason, second.n_evaluations) == ("completed", 10)
    assert second.paths == whole.paths


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("criterion", [Stability(n_pairs=2), "all-relevant"])
def test_scikit_learns_checks(criterion):
    """Repeated rows equal weights only if they are not taken for copies of one record."""
    check_estimator(FeatureSelector(criterion, independent_rows=True, random_state=0))


def test_the_bound_holds_for_correlated_columns_that_act_on_a_log_scale():
    errors = simulate("stability", concentrations, 1.2, 5)
    assert errors.n_false <= 1
    assert errors.power > 0.7

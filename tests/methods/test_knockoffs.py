import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import simulated_rows
from benchmarks.error_control_tables import chain, concentrations, confounded, linear, simulate
from tamiz import FeatureSelector
from tamiz.criteria import Knockoffs
from tamiz.data.validation import make_table
from tamiz.methods.knockoffs.model_x import KnockoffModel, e_discoveries, e_values
from tamiz.stats.covariates import covariate_basis
from tamiz.stats.responses import Response
from tamiz.stats.terms import regressors
from tamiz.utils.capture import capture_warnings
from tamiz.utils.errors import InputError, TamizWarning
from tamiz.utils.parallel import Context

WIDE = {"n_rows": 120, "n_columns": 100, "correlation": 0.6}
TALL = {"n_rows": 300, "n_columns": 20, "correlation": 0.6}


@pytest.mark.parametrize(
    ("make", "strength", "settings"),
    [
        (partial(linear, **TALL, shape="mixed"), 0.5, {}),
        (partial(linear, **TALL, shape="skewed", share=0.1), 2, {}),
        (partial(linear, **WIDE, shape="skewed"), 1.5, {}),
        (partial(linear, **WIDE, shape="mixed"), 1.5, {}),
        (partial(simulated_rows.visits, n_columns=12, n_subjects=40), 1.5, {}),
        (partial(simulated_rows.subjects, n_columns=40, n_rows=180), 1.5, {}),
        (partial(simulated_rows.series, n_columns=20), 1, {}),
        (partial(simulated_rows.sampling_weights, n_columns=40), 1, {}),
        (concentrations, 1.2, {}),
        (partial(simulated_rows.panel, n_columns=14), 1.5, {}),
        (confounded, 0.5, {"adjust_for": ["age", "batch"]}),
    ],
    ids=[
        "mixed",
        "rare",
        "wide",
        "wide mixed",
        "visits",
        "subjects",
        "series",
        "weights",
        "logs",
        "panel",
        "age",
    ],
)
def test_the_share_of_false_columns_is_bounded(make, strength, settings):
    method = Knockoffs(n_draws=2)
    noise, signal = (simulate(method, make, own, 12, **settings) for own in (0, strength))
    # The rate of 0.1, and two and a half standard errors.
    assert (noise.false_share + signal.false_share) / 2 < 0.21
    assert signal.power > 0.5


@pytest.mark.parametrize("criterion", ["knockoffs", "stability", "all-relevant"])
def test_one_wild_cell_hides_no_column(criterion):
    X = np.random.default_rng(0).normal(size=(500, 7))
    y = 2 * X[:, 0] + X[:, 6]
    X[0, 0] = 500
    assert FeatureSelector(criterion, random_state=0).fit(X[:, :6], y).get_support()[0]


def model_of(X):
    table, context = make_table(X, np.arange(len(X)) % 2), Context()
    terms, basis = regressors(table, context), covariate_basis(table, context)
    return KnockoffModel(terms, basis, np.ones(len(X)), context)


def test_a_knockoff_has_the_correlations_of_its_column():
    random = np.random.default_rng(0)
    X = chain(random, 400, 500, 0.6) + 0.7 * random.normal(size=(400, 1))
    gram = np.corrcoef(model_of(X).draw(random))
    real, mixed, fake = gram[:500, :500], gram[:500, 500:], gram[500:, 500:]
    for lag in (-3, -2, -1, 1, 2, 3, 4, 50):
        for block in (mixed, fake):
            assert np.diag(block, lag).mean() == pytest.approx(np.diag(real, lag).mean(), abs=0.02)
    assert np.diag(mixed).mean() < 0.8


def test_an_independent_column_keeps_its_values():
    random = np.random.default_rng(0)
    real, fake = np.split(model_of(random.poisson(0.3, (200, 3))).draw(random), 2)
    np.testing.assert_allclose(np.sort(real), np.sort(fake), atol=1e-12)
    assert (np.abs((real * fake).sum(axis=1)) < 0.3).all()


def test_a_null_column_beats_its_knockoff_half_of_the_time():
    wins = losses = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = chain(random, 150, 200, 0.7)
        y = X[:, ::20].sum(axis=1) + random.normal(size=150)
        contrasts = model_of(X).contrasts([Response(y - y.mean(), None)], random)
        contrasts = np.delete(contrasts, np.s_[::20])
        wins, losses = wins + (contrasts > 0).sum(), losses + (contrasts < 0).sum()
    assert wins + losses > 200
    assert stats.binomtest(wins, wins + losses).pvalue > 0.01


def test_e_values_of_one_draw_give_the_knockoff_plus_selection():
    random = np.random.default_rng(0)
    for _ in range(20):
        contrasts = np.r_[random.normal(3, 1.5, 30), random.normal(size=100), np.zeros(50)]
        passing = [
            t
            for t in np.abs(contrasts[:130])
            if 1 + (contrasts <= -t).sum() <= 0.2 * (contrasts >= t).sum()
        ]
        if (contrasts <= -min(passing)).any():
            expected = contrasts >= min(passing)
            assert (e_discoveries(e_values(contrasts, 0.2), 0.2) == expected).all()
    assert not e_discoveries(e_values(np.r_[np.ones(9), np.zeros(50)], 0.1), 0.1).any()


def test_p_values_are_those_of_least_squares_or_a_little_larger():
    X, y, _, _ = linear(0, 0.1, 2000, 10, correlation=0.5)
    design = np.c_[X, np.ones(2000)]
    slopes, (rss,), _, _ = np.linalg.lstsq(design, y)
    t = np.abs(slopes / np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * rss / 1989))[:10]
    z = stats.norm.isf(FeatureSelector("knockoffs").fit(X, y).p_values_ / 2)
    assert (z <= t + 1e-3).all()
    assert (z > 0.93 * t).all()


def test_weighted_tails_find_more_than_plain_tests():
    make, plain = partial(linear, n_rows=500, n_columns=100, n_true=15, correlation=0.5), 0
    for seed in range(10):
        X, y, _, true = make(seed, 0.16)
        p_values = FeatureSelector("knockoffs").fit(X, y).p_values_
        plain += X.columns[stats.false_discovery_control(p_values) <= 0.1].isin(true).sum() / 150
    assert simulate("knockoffs", make, 0.16, 10).power > plain + 0.08


def test_a_wide_table_needs_no_square_matrix_and_may_yield_few_columns():
    X, y, _, true = linear(0, 2, n_rows=100, n_columns=8000, n_true=2)
    X = X.to_numpy()
    tracemalloc.start()
    found = FeatureSelector(Knockoffs(n_draws=1), random_state=0).fit(X, y).result_.best.names
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(true) <= set(found)
    assert peak < 8000**2 * 4 / 3


def test_the_seed_decides_and_the_threads_do_not():
    X, y, _, _ = linear(0, 1, **WIDE)
    one, two, other = (
        FeatureSelector("knockoffs", random_state=seed, n_jobs=n_jobs).fit(X, y).feature_scores_
        for seed, n_jobs in ((0, 1), (0, 2), (1, 1))
    )
    assert (one == two).all()
    assert (one != other).any()


@pytest.mark.parametrize("method", ["tests", "knockoffs"])
def test_near_copies_are_named_and_found_as_a_group(method):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 10))
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    y, criterion = X[:, 0] + X[:, 2] + random.normal(size=300), Knockoffs(0.02, method)
    alone = FeatureSelector(criterion, random_state=0).fit(X, y).result_
    assert alone.best.features == (2,)
    assert any("all but determine 'x0', 'x1'" in note for note in alone.notes)
    grouped = FeatureSelector(criterion, feature_groups=[[0, 1]], random_state=0).fit(X, y).result_
    assert grouped.best.features == (0, 1, 2)
    forced = FeatureSelector(criterion, keep=[1], random_state=0).fit(X, y).result_
    assert [forced.verdicts[at] for at in range(3)] == ["not selected", "forced", "selected"]


def test_several_classes_and_few_groups():
    random = np.random.default_rng(0)
    X, sites = chain(random, 600, 8, 0.5), np.arange(600) % 4
    X[:, 7] += 2 * sites
    y = (2 * np.c_[X[:, 0], X[:, 3], sites - 1.5] + random.gumbel(size=(600, 3))).argmax(axis=1)
    selector = FeatureSelector(Knockoffs(0.01)).fit(X, y, groups=sites)
    assert selector.result_.best.features == (0, 3)


def test_fewer_columns_void_the_rate():
    with pytest.warns(TamizWarning, match="not guaranteed"):
        result = FeatureSelector("knockoffs", n_features=2).fit(*linear(0, 1)[:2]).result_
    assert (len(result.best.features), result.guarantee[:4]) == (2, "None")


@pytest.mark.parametrize(
    ("criterion", "keywords", "message"),
    [
        (Knockoffs(fdr=0), {}, "`fdr`"),
        (Knockoffs(n_draws=0), {}, "`n_draws`"),
        (Knockoffs(method="exact"), {}, "`method`"),
        (Knockoffs(method="tests"), {}, "needs more rows"),
        (Knockoffs(), {"time": np.arange(30)}, "are a series"),
    ],
)
def test_what_would_void_the_rate_is_refused(criterion, keywords, message):
    with pytest.raises(InputError, match=message):
        FeatureSelector(criterion).fit(*linear(0, 1, n_rows=30)[:2], **keywords)


@pytest.mark.parametrize("criterion", ["knockoffs", "all-relevant"])
def test_options_without_a_meaning_are_named(criterion, tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 4))
    selector = FeatureSelector(criterion, max_evaluations=1, checkpoint=tmp_path / "work")
    notes = " ".join(selector.fit(X[:, 1:], X[:, 0] + X[:, 1]).result_.notes)
    assert "`max_evaluations` does not limit" in notes
    assert "keeps no work in a `checkpoint`" in notes


def test_an_empty_answer_gives_its_likely_cause():
    random = np.random.default_rng(0)
    noise, y = random.normal(size=(300, 400)), random.normal(size=300)
    for X, target, cause in [
        (noise[:40], y[:40], "40 rows for 400 columns"),
        (y[:, None] + 0.001 * noise[:, :4], y + 3 * noise[:, 9], "nearly repeat"),
        (noise[:, :4].cumsum(axis=0), y.cumsum(), "tested as a series"),
    ]:
        with pytest.warns(TamizWarning, match=f"{cause}.*'all-relevant' finds"):
            FeatureSelector(Knockoffs(0.01), random_state=0).fit(X, target)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "effect", "n_tables"), [(300, 20, 2.0, 100), (200, 80, 0.7, 25)]
)
def test_the_rate_holds_where_correlated_columns_nearly_separate_the_classes(
    n_rows, n_columns, effect, n_tables
):
    shares = []
    for random in map(np.random.default_rng, range(n_tables)):
        X = random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1))
        y = effect * X[:, : n_columns // 10 + 3].sum(axis=1) + random.logistic(size=n_rows) > 0
        with capture_warnings():
            kept = FeatureSelector("knockoffs").fit(X, y).get_support()
        shares.append(kept[n_columns // 10 + 3 :].sum() / max(kept.sum(), 1))
    assert np.mean(shares) <= 0.1

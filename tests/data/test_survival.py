"""Survival: Cox's likelihood and C against plain definitions, and the methods' error rates."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.data.alerts.follow_up import survival_pair
from tamiz.data.targets.cox_fit import fit_cox
from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.data.targets.survival import Survival
from tamiz.data.validation import make_table
from tamiz.models.cox import CoxElasticNetCV, CoxRidge
from tamiz.reporting.survival import kaplan_meier
from tamiz.stats.cox import hazard_ratios
from tests.problems import cohort, survival_array


@pytest.fixture
def tied():
    X, y = cohort(80, ties=True)
    weights = np.random.default_rng(0).integers(1, 4, 80) * 1.0
    return X.iloc[:, :4].to_numpy().T.copy(), CoxLoss(y["time"], weights, y["event"])


def partial_likelihood(loss, raw):
    totals = (loss.y >= loss.y[:, None]) @ (loss.weights * np.exp(raw))
    return (loss.weights * loss.events) @ (raw - np.log(totals))


def test_the_loss_and_its_gradient_are_breslows(tied):
    (raw, *_), loss = tied
    gain = (loss.mean(0 * raw[None]) - loss.mean(raw[None])) * loss.weights.sum()
    assert gain == pytest.approx(partial_likelihood(loss, raw) - partial_likelihood(loss, 0 * raw))
    slopes = optimize.approx_fprime(raw, lambda raw: -partial_likelihood(loss, raw))
    assert loss.derivatives(raw[None])[0][0] == pytest.approx(slopes, abs=1e-4)


def test_the_fit_maximises_the_likelihood(tied):
    terms, loss = tied
    best = optimize.minimize(lambda slopes: -partial_likelihood(loss, slopes @ terms), np.zeros(4))
    assert fit_cox(terms, loss)[0] == pytest.approx(best.x, abs=1e-4)


def test_concordance_counts_the_pairs(tied):
    (risks, *_), loss = tied
    risks, first, times = risks.round(), loss.events[:, None], loss.y
    pairs = first & ((times[:, None] < times) | ((times[:, None] == times) & ~loss.events))
    pairs = pairs * np.outer(loss.weights, loss.weights)
    plain = (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
    assert loss.concordance(risks) == pytest.approx(plain)
    assert np.average(loss.errors(risks[None]), weights=loss.weights) == pytest.approx(1 - plain)


def censored(y):
    return stats.CensoredData.right_censored(y["time"], ~y["event"])


def test_the_score_test_and_the_curve_are_scipys():
    X, y = cohort(200, ties=True)
    is_late = (X["stage"] == "late").to_numpy()
    log_rank = stats.logrank(censored(y[is_late]), censored(y[~is_late]))
    selector = FeatureSelector("anova-f").fit(is_late[:, None] * 1.0, y)
    assert selector.feature_scores_[0] == pytest.approx(log_rank.statistic**2)
    assert selector.p_values_[0] >= log_rank.pvalue * (1 - 1e-9)
    times, shares = kaplan_meier(CoxLoss(y["time"], np.ones(200), y["event"]))
    assert shares == pytest.approx(stats.ecdf(censored(y)).sf.evaluate(times))


def test_hazard_ratios_and_levels_agree_with_statsmodels():
    duration = pytest.importorskip("statsmodels.duration.api")
    X, y = cohort(200, ties=True)
    model = duration.PHReg(y["time"], X[["age", "a"]], y["event"]).fit()
    table = make_table(X, y, adjust_for=["a"], independent_rows=True).select([0])
    [found] = hazard_ratios(table, np.array([-1]))
    assert found == pytest.approx(np.exp([model.params[0], *model.conf_int()[0]]))
    statistic = duration.survdiff(y["time"], y["event"], X["stage"])[0]
    assert tamiz.score("anova-f", X, y, ["stage"]) == pytest.approx(statistic / 2)


def test_the_models_of_scikit_survival():
    linear, forests = (
        pytest.importorskip(f"sksurv.{name}") for name in ("linear_model", "ensemble")
    )
    X, y = cohort(200)
    numbers, model = X.iloc[:, :4], linear.CoxPHSurvivalAnalysis()
    folds = [(np.arange(100), np.arange(100, 200))]
    theirs = model.fit(numbers[:100], y[:100]).score(numbers[100:], y[100:])
    assert tamiz.score(
        criteria.Wrapper(model, cv=folds), numbers, y, list(numbers)
    ) == pytest.approx(theirs)
    for other in (model, forests.RandomSurvivalForest(10, min_samples_leaf=10)):
        assert FeatureSelector(criteria.Embedded(other), "rank", 2).fit(X, y).get_support()[0]
    lasso = CoxElasticNetCV(tol=1e-6).fit(numbers, y)
    net = linear.CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=[lasso.alpha_], tol=1e-12)
    assert lasso.coef_ == pytest.approx(net.fit(numbers, y).coef_[:, 0], abs=1e-3)


@pytest.mark.parametrize(
    "criterion",
    [
        None, "correlation", "all-relevant", "knockoffs", "stability",
        criteria.Wrapper(CoxRidge(), cv=3), criteria.Embedded(CoxElasticNetCV(cv=3), cv=3),
    ],
)  # fmt: skip
def test_a_method_finds_what_sets_the_hazard(criterion):
    selector = FeatureSelector(criterion).fit(*cohort(400))
    assert selector.result_.task == "survival"
    assert {"age", "stage"} <= set(selector.get_feature_names_out())


@pytest.mark.parametrize("ties", [False, True])
def test_the_ranking_keeps_its_level_under_censoring_that_a_column_sets(ties):
    draws = (cohort(200, seed, effect=0, ties=ties) for seed in range(100))
    is_found = [FeatureSelector("anova-f").fit(*draw).p_values_ < 0.05 for draw in draws]
    assert np.sum(is_found, axis=0)[1] <= stats.binom.isf(0.001, 100, 0.05)
    assert np.sum(is_found) <= stats.binom.isf(0.001, 500, 0.05)


def test_a_column_that_sets_only_the_censoring_is_not_relevant():
    """In the residuals of a model with no column, it would seem to interact with `age`."""
    n_confirmed = n_explained = 0
    for seed in range(10):
        X, y = cohort(600, seed)
        selector = FeatureSelector("all-relevant").fit(X, y)
        n_confirmed += selector.get_support()[1]
        n_explained += tamiz.explain(selector, X, y)["reason"]["site"] != "irrelevant"
    assert max(n_confirmed, n_explained) <= stats.binom.isf(0.001, 10, 0.05)


def test_frequencies_are_repeated_rows():
    (X, y), counts = cohort(100, ties=True), np.arange(100) % 3 + 1
    rows = np.repeat(np.arange(100), counts)
    weighted = make_table(X, y, sample_weight=counts, independent_rows=True)
    repeated = make_table(X.iloc[rows], y[rows], independent_rows=True)
    for responses in (weighted.target.responses[:, rows], weighted.written_out().target.responses):
        assert responses == pytest.approx(repeated.target.responses)
    first, second = (FeatureSelector("anova-f").fit_table(table) for table in (weighted, repeated))
    assert first.feature_scores_ == pytest.approx(second.feature_scores_)


def test_with_no_censoring_and_the_time_first():
    X, y = cohort(200)
    flipped = np.rec.fromarrays([y["time"] * np.exp(1.2 * X["site"]), np.ones(200, int)])
    assert FeatureSelector().fit(X, flipped).score_ > 0.55


@pytest.mark.parametrize(
    "cells", [[1, 0], [1.0, 0.0], [True, False], ["Dead", "alive"], ["1:DECEASED", "0:LIVING"]]
)
def test_a_plain_event_needs_no_value(cells):
    found = Survival.of(pd.Series([1, 2], name="time"), pd.Series(cells, name="status"))
    assert found.events.tolist() == [True, False]


@pytest.mark.parametrize(
    ("times", "events", "message"),
    [
        ([1, 2, -3], [1, 0, 1], "1 negative"),
        ([1, 2, np.nan], [1, 0, 1], "1 missing"),
        ([1, 2, 3], [1, 0, np.nan], "1 missing"),
        ([1, 2, 3], [0, 0, 0], "no events"),
        ([1, 2, 3], [0, 0, 1], "No row outlives"),
        ([1, 2, 3], [1, 2, 1], "Which value"),
        ([1, 2, 3], [0, 1, 2], "Which value"),
    ],
)
def test_a_bad_pair_is_refused(times, events, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector().fit(np.eye(3), np.rec.fromarrays([events, times], names="event,time"))


def test_a_fold_with_no_event_is_refused_plainly():
    X, y = cohort(60)
    y = survival_array(np.arange(60) < 2, y["time"])
    with pytest.raises(ValueError, match="fold"):
        tamiz.assess(FeatureSelector("anova-f", n_features=1), X, y)


@pytest.mark.parametrize(
    ("time", "event", "is_pair"),
    [
        ("OS_MONTHS", "OS_STATUS", True), ("futime", "fustat", True), ("edrel", "rel", True),
        ("years_employed", "status", False), ("duration", "subscribed", False),
    ],
)  # fmt: skip
def test_the_names_suggest_a_pair(time, event, is_pair):
    times = np.random.default_rng(0).exponential(size=200)
    ends = np.random.default_rng(1).uniform(1, 3, 200)
    X = pd.DataFrame({time: np.minimum(times, ends), "other": ends[::-1]})
    table = make_table(X, pd.Series(times < ends, name=event))
    assert survival_pair(table) == ((time, event) if is_pair else None)


@pytest.mark.parametrize("step", [1, 20])
def test_a_file_sorted_by_its_follow_up_is_no_series(step):
    random = np.random.default_rng(0)
    death, end = random.exponential(2000, 300), random.uniform(1500, 5000, 300)
    frame = pd.DataFrame({"time": np.minimum(death, end), "status": (death < end) * 1})
    frame = frame.assign(age=random.normal(size=300)).sort_values("time", ignore_index=True)
    frame["time"] = frame["time"] // step
    for y in frame["status"], frame[["status", "time"]].to_records(index=False):
        rows = make_table(frame.drop(columns="status"), y).rows
        assert not any(reading.times for reading in (rows.reading, *rows.second_readings))

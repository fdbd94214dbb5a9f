"""`assess` with the user's own test rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import tamiz
from tamiz import FeatureSelector
from tamiz.data.rows import Rows
from tamiz.stats.intervals import held_out_interval
from tamiz.utils.errors import InputError, TamizWarning

TOP_TWO = FeatureSelector("anova-f", n_features=2)


def rows(count, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(count, 5)), columns=list("abcde"))
    return X, 2 * X["a"] - X["b"] + random.normal(size=count)


def assess(X, y, *test, selector=TOP_TWO, **settings):
    return tamiz.assess(selector, X, y, test=test, cv=2, random_state=0, **settings)


def test_the_scores_are_those_of_a_model_of_the_first_table():
    (X, y), (later, truth) = rows(200, 0), rows(150, 1)
    truth += 1
    found = assess(X, y, later[list("edcba")].assign(more=1), truth, model=LinearRegression())
    kept, whole = (
        r2_score(truth, LinearRegression().fit(X[names], y).predict(later[names]))
        for names in (list("ab"), list("abcde"))
    )
    assert (found.score, found.all_features_score) == pytest.approx((kept, whole))
    assert found.chance_score == pytest.approx(r2_score(truth, np.full(150, y.mean())))
    assert found.interval[0] < kept < found.interval[1]
    assert found.difference_interval[0] < kept - whole < found.difference_interval[1]
    within = tamiz.assess(TOP_TWO, X, y, cv=2, model=LinearRegression())
    assert found.cross_validation.score == within.score
    assert (found.n_test_rows, found.alerts, found.facts()[0][0]) == (150, [], "Test score")


@pytest.mark.parametrize("bends", [False, True])
def test_the_default_models_learn_nothing_from_the_test_rows(bends):
    """Wild rows that weigh next to nothing must not change the predictions for the others."""
    (X, y), (later, truth) = rows(300, 0), rows(400, 1)
    if bends:
        y, truth = y + 4 * X["a"].abs(), truth + 4 * later["a"].abs()
    weights = np.where(np.arange(400) < 100, 1, 1e-30)
    wild = later.mul(np.where(weights < 1, 1e4, 1), axis=0)
    alone = assess(X, y, later[:100], truth[:100], {"sample_weight": weights[:100]})
    beside = assess(X, y, wild, truth, {"sample_weight": weights})
    assert ("trees" in alone.model) == bends
    assert beside.score == pytest.approx(alone.score, abs=1e-6)


def test_a_link_that_turned_round_scores_below_chance():
    (X, y), (later, truth) = rows(200, 0), rows(200, 1)
    found = assess(X, y > 0, later, truth < 0, selector=FeatureSelector())
    assert found.interval[1] < found.chance_score == 0.5 < found.cross_validation.interval[0]
    assert found.scores_beside["accuracy"][0] < 0.3


@pytest.mark.parametrize("kind", [np.asarray, pl.from_pandas, sparse.csr_array])
def test_other_kinds_of_table(kind):
    (X, y), (later, truth) = rows(100, 0), rows(80, 1)
    settings = {"model": LogisticRegression(), "scoring": "roc_auc"}
    found = assess(kind(X), (y > 0).to_numpy(), kind(later), (truth > 0).to_numpy(), **settings)
    model = LogisticRegression().fit(X[["a", "b"]], y > 0)
    expected = roc_auc_score(truth > 0, model.decision_function(later[["a", "b"]]))
    assert found.score == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("model", [None, "ridge"])
def test_levels_are_matched_by_their_labels(model):
    def graded(count, seed, grades):
        X, y = rows(count, seed)
        grade = np.random.default_rng(seed).choice(grades, count)
        return X.assign(grade=pd.Categorical(grade, grades)), y + 10 * (grade == 3)

    (X, y), (later, truth) = graded(200, 0, [1, 2, 3]), graded(200, 1, [3, 0, 2])
    later["grade"] = later["grade"].astype(str)
    selector = FeatureSelector("anova-f", n_features=3)
    assert assess(X, y, later, truth, selector=selector, model=model).score > 0.85


def test_test_rows_that_lack_a_class_or_have_a_new_one():
    (X, y), (later, truth) = rows(300, 0), rows(200, 1)
    y, truth = (
        pd.cut(part, [-99, -1, 1, 99], labels=list("xyz")).astype(str) for part in (y, truth)
    )
    default = {"selector": FeatureSelector()}
    assert assess(X, y, later[truth != "x"], truth[truth != "x"], **default).score > 0.7
    found = assess(X, y, later[truth != "x"], truth[truth != "x"], scoring="neg_log_loss")
    assert found.chance_score < found.score < 0
    with pytest.warns(TamizWarning, match="of one class"):
        found = assess(X, y, later[truth == "z"], truth[truth == "z"], **default)
    assert (found.scoring, found.cross_validation.scoring) == ("neg_brier_score", "roc_auc_ovr")
    with pytest.warns(TamizWarning, match="a class that the first table lacks: 'new'"):
        found = assess(X, y, later, truth.replace("x", "new"))
    assert found.n_test_rows == (truth != "x").sum()


def test_rows_in_both_tables_get_an_alert():
    X, y = rows(200, 0)
    with pytest.warns(TamizWarning):
        found = assess(X[:150], y[:150], X[147:], y[147:])
    assert found.alerts[0].startswith("3 of the 53 test rows are also in the first table")


@pytest.mark.parametrize("n_columns", [3, 8, 12, 16, 18, 19])
def test_rows_that_agree_by_nature_get_none(n_columns):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(900, n_columns))
    y = X[:, 0] + random.normal(size=900) > 0.5
    assert not assess(X[:600], y[:600], X[600:], y[600:], model="lda").alerts


@pytest.mark.filterwarnings("ignore:The score depends on what a new row is")
@pytest.mark.parametrize("given", [False, True])
def test_subjects_in_both_tables_get_an_alert(given):
    X, y = rows(400, 0)
    patients = np.arange(400) // 5
    y += 3 * np.random.default_rng(1).normal(size=80)[patients]
    X["patient"] = [f"p{number}" for number in patients]
    is_test = (patients >= 60) | (np.arange(400) % 100 == 0)
    groups = X["patient"][~is_test] if given else None
    with pytest.warns(TamizWarning, match="3 of the 23 (groups|values of 'patient') in the test"):
        assess(X[~is_test], y[~is_test], X[is_test], y[is_test], groups=groups)


def test_related_test_rows_widen_the_interval():
    (X, y), (later, truth) = rows(200, 0), rows(30, 1)
    visits = np.arange(600) // 20
    later = later.iloc[visits] + np.random.default_rng(2).normal(0, 0.01, (600, 5))
    truth = truth.iloc[visits]
    by_subject = assess(X, y, later, truth, {"groups": visits}, independent_rows=True)
    by_row = assess(X, y, later, truth, independent_rows=True)
    assert np.ptp(by_subject.interval) > 3 * np.ptp(by_row.interval)


@pytest.mark.parametrize("kind", ["independent", "groups", "series"])
def test_the_interval_covers(kind):
    """The R2 of a prediction that explains half of the variance."""
    random, count, n_covered = np.random.default_rng(0), 600, 0
    units = np.arange(count) // (1 if kind == "independent" else 10)
    about = {"groups": {"groups": units}, "series": {"time": np.arange(count)}}.get(kind, {})
    divisions = Rows(count, **about).blocks(50, 10)
    for _ in range(400):
        predicted, error = random.normal(size=(2, count))[:, units]

        def r2(rows, y=predicted + error, error=error):
            return 1 - np.square(error[rows]).mean() / y[rows].var()

        left_out = [np.array([r2(by != at) for at in range(by.max() + 1)]) for by in divisions]
        low, high = held_out_interval(r2(slice(None)), left_out, "r2", np.array([count]))
        n_covered += low < 0.5 < high
    assert stats.binom.ppf(0.001, 400, 0.95) <= n_covered < 398


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: X, "must be a pair"),
        (lambda X, y: (X.drop(columns="c"), y), "lacks the column 'c'"),
        (lambda X, y: (X.assign(a="high"), y), "'a' holds numbers in the first table"),
        (lambda X, y: (X, y[:-1]), "inconsistent numbers"),
        (lambda X, y: (X[:0], y[:0]), "no rows"),
        (lambda X, y: (X, y.where(y > 0)), "In `test`: The target y has"),
        (lambda X, y: (X.to_numpy()[:, :3], y), "matched by position"),
    ],
)
def test_bad_test_rows(spoil, message):
    with pytest.raises(InputError, match=message):
        tamiz.assess(TOP_TWO, *rows(50, 0), test=spoil(*rows(50, 1)))


@pytest.mark.parametrize("name", ["a", "kind", "price"])
def test_test_rows_in_other_units_or_codes_get_a_warning(name):
    first, later = (
        X.assign(kind=np.where(X["c"] > 0, "yes", "no"), price=y + 3 * (X["c"] > 0)).drop(
            columns="c"
        )
        for X, y in (rows(200, 0), rows(150, 1))
    )
    later[name] = (later[name] == "yes") * 1 if name == "kind" else later[name] * 100
    y, truth = first.pop("price"), later.pop("price")
    with pytest.warns(TamizWarning, match=f"test rows: Column '{name}' has moved"):
        assess(first, y, later, truth, selector=FeatureSelector("anova-f", n_features=3))

"""The kept columns over time."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import tamiz
from tamiz.assessment.periods import by_period
from tamiz.data.validation import make_table

COUNT = 900
DAYS = np.arange(COUNT)
STEADY = np.ones(COUNT)


def series(random, slope=STEADY, memory=0.0, count=COUNT):
    """`a` has the given slope by row, and `b` keeps its own."""
    noise = random.normal(size=(count + 100, 3))
    a, b, error = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[100:].T
    return pd.DataFrame({"a": a, "b": b}), slope * a + 0.5 * b + error


def followed(X, y, **rows):
    table = make_table(X, y, time=np.arange(len(X)), independent_rows=True, **rows)
    return by_period(table, np.arange(X.shape[1]))


@pytest.mark.parametrize("as_classes", [False, True])
@pytest.mark.parametrize(
    ("slope", "expected"),
    [
        (STEADY, {}),
        (1 + 2 * DAYS / COUNT, {}),
        (np.where(DAYS < 450, 1, 0.1), {"a": "fades"}),
        (np.where(DAYS < 750, 1, -1), {"a": "turns round"}),
    ],
)
def test_a_link_that_changes_is_named(slope, expected, as_classes):
    X, y = series(np.random.default_rng(0), 2 * slope if as_classes and expected else slope)
    found = followed(X, y > 0 if as_classes else y).changes
    assert found.get("a") == expected.get("a")
    assert as_classes or found == expected


def test_the_worth_and_the_index_are_the_plain_ones():
    X, y = series(np.random.default_rng(0), np.where(DAYS < 600, 1, -1))
    X["b"] += DAYS >= 750
    found = followed(X, y)

    def unexplained(rows, names):
        inputs = np.column_stack([np.ones(150), X[names][rows]])
        return np.linalg.lstsq(inputs, y[rows], rcond=None)[1][0] / (150 * y[rows].var())

    for period, sign in ((3, 1), (5, -1)):
        rows = period == DAYS // 150
        rise = unexplained(rows, ["b"]) - unexplained(rows, ["a", "b"])
        assert found.worth[0, period] == pytest.approx(sign * rise, abs=0.01)
        plain = tamiz.drift(X[:150], X[rows], independent_rows=True)["psi"][["a", "b"]]
        assert found.psi[:, period] == pytest.approx(plain.to_numpy())


def test_survival_times_and_several_targets():
    random = np.random.default_rng(0)
    X, risk = series(random, np.where(DAYS < 600, 1, -1))
    times, ends = random.exponential(np.exp(-risk)), random.exponential(2, COUNT)
    survival = np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="event,time")
    for y in (survival, pd.DataFrame({"risk": risk, "is_early": times < 1})):
        assert followed(X, y).changes == {"a": "turns round"}


def test_a_column_that_outgrows_its_first_values_keeps_its_worth():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=COUNT) + 5 * (DAYS >= 600)})
    found = followed(X, X["a"] + 3 * (X["a"] > 0) + random.normal(0, 0.3, COUNT))
    assert found.worth.min() > 0.6


def test_a_category_whose_levels_swap_their_effects():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": random.choice([*"abcde"], COUNT)})
    y = X["shop"].isin(["b", "d"]) * np.where(DAYS < 600, 2, -2) + random.normal(size=COUNT)
    assert followed(X, y).changes == {"shop": "turns round"}


@pytest.mark.parametrize("kind", ["slow", "subjects", "falling rate"])
def test_false_alarms(kind):
    random, n_alarms = np.random.default_rng(0), 0
    for _ in range(40):
        X, y = series(random, 1, memory=0.9 * (kind == "slow"), count=400)
        groups = np.arange(400) // 5 if kind == "subjects" else None
        if kind == "subjects":
            X, y = X.iloc[groups], y[groups]
        elif kind == "falling rate":
            y = y > np.linspace(-0.5, 2, 400)
        n_alarms += bool(followed(X, y, groups=groups).changes)
    assert n_alarms <= stats.binom.ppf(0.99, 40, 0.05)


def test_rows_with_no_time_or_too_few_have_no_periods():
    X, y = series(np.random.default_rng(0))
    assert by_period(make_table(X, y), np.arange(2)) is None
    assert followed(X[:60], y[:60]) is None


def test_the_report_shows_it(tmp_path):
    X, y = series(np.random.default_rng(0), np.where(DAYS < 750, 1, -1))
    X["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(DAYS, "D")
    selector = tamiz.FeatureSelector("anova-f", n_features=2)
    path = tamiz.report(selector, X, y, tmp_path / "page.html", assessment=False, time="day")
    head, rest = path.read_text("utf-8").split("</header>")
    assert "The link of &#39;a&#39; to the target turns round" in head
    assert "Worth by period" in rest
    assert "Drift by period" in rest

"""`tamiz.drift`: the index by its definition, what changed, and false alarms by simulation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import signal, sparse, stats

import tamiz
from tamiz.stats.batch_means import run_lengths
from tamiz.utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def mixed(random, n):
    return pd.DataFrame(
        {
            "a": random.normal(size=n),
            "amount": random.lognormal(0, 2, n),
            "count": random.poisson(0.3, n),
            "flag": random.random(n) < 0.2,
            "kind": random.choice(list("uvwxy"), n, p=[0.5, 0.3, 0.15, 0.04, 0.01]),
            "gappy": np.where(random.random(n) < 0.2, np.nan, random.normal(size=n)),
        }
    )


def series(random, n, memory=0.8):
    steps = random.normal(size=(n + 100, 4)) * np.sqrt(1 - memory**2)
    return pd.DataFrame(signal.lfilter([1], [1, -memory], steps, axis=0)[100:], columns=[*"abcd"])


def bursts(random, n):
    """About one burst of 15 rows in every 100."""
    starts = random.random((n + 15, 4)) < 0.01
    is_on = signal.lfilter(np.ones(15), [1], starts, axis=0)[15:] > 0
    return pd.DataFrame(random.normal(4 * is_on), columns=[*"abcd"])


def walks(random, n):
    return pd.DataFrame(random.normal(size=(n, 4)).cumsum(axis=0), columns=[*"abcd"])


def alike_in_runs(random, n, length):
    runs = np.arange(n) // length
    values = 0.8 * random.normal(size=(runs[-1] + 1, 4))[runs] + 0.6 * random.normal(size=(n, 4))
    return pd.DataFrame(values, columns=[*"abcd"]), runs


def patients(random, n):
    frame, runs = alike_in_runs(random, n, 10)
    names = [f"p{run}" for run in runs + random.integers(10**9)]
    return frame.assign(patient=names).sample(frac=1, random_state=random)


def days(random, n):
    frame, runs = alike_in_runs(random, n, 10)
    days.last = getattr(days, "last", 0) + 100
    dates = pd.Timestamp("1980") + pd.to_timedelta(runs + days.last, "D")
    return frame.assign(date=dates).sample(frac=1, random_state=random)


def copies(random, n):
    return (
        mixed(random, n // 4).loc[np.arange(n // 4).repeat(4)].sample(frac=1, random_state=random)
    )


def sorted_rows(random, n):
    frame = mixed(random, n)
    return frame.assign(key=frame["a"] + random.normal(size=n)).sort_values("key")


def drifted(*tables, **options):
    found = tamiz.drift(*tables, **options)
    return set(found.index[found["drifted"]])


def plain_psi(old, new):
    a, b = (np.asarray(counts) / np.sum(counts) for counts in (old, new))
    return np.sum((a - b) * np.log(a / b))


def test_the_index_is_the_plain_one():
    random = np.random.default_rng(0)
    old, new = mixed(random, 1003), mixed(random, 2000).eval("gappy = gappy * 1.3 + 0.2")
    psi = tamiz.drift(old, new)["psi"]
    cuts = [
        -np.inf,
        *np.nanquantile(old["gappy"], np.arange(1, 10) / 10, method="inverted_cdf"),
        np.inf,
    ]
    binned = (
        pd.cut(part["gappy"], cuts).value_counts(sort=False, dropna=False) for part in (old, new)
    )
    assert psi["gappy"] == pytest.approx(plain_psi(*binned))
    for name in "kind", "flag":
        levels = (part[name].value_counts().sort_index() for part in (old, new))
        assert psi[name] == pytest.approx(plain_psi(*levels))


def test_an_empty_bin_counts_half_a_row():
    old, new = pd.DataFrame({"kind": ["u"] * 100}), pd.DataFrame({"kind": ["u"] * 80 + ["v"] * 20})
    expected = 0.2 * np.log(1 / 0.8) + (0.2 - 0.005) * np.log(0.2 / 0.005)
    assert tamiz.drift(old, new)["psi"]["kind"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "n_old", "n_new"),
    [
        (mixed, 20, 20),
        (mixed, 500, 40),
        (series, 200, 200),
        (series, 50, 500),
        (series, 8, 8),
        (bursts, 100, 100),
        (patients, 30, 30),
        (patients, 200, 200),
        (days, 200, 200),
        (copies, 200, 200),
        (sorted_rows, 100, 100),
    ],
)
def test_two_samples_of_one_source_seldom_drift(source, n_old, n_new):
    random, n_runs = np.random.default_rng(0), 60
    alarms = [bool(drifted(source(random, n_old), source(random, n_new))) for _ in range(n_runs)]
    assert sum(alarms) <= stats.binom.ppf(0.99, n_runs, 0.05)


@pytest.mark.parametrize("source", [mixed, series, patients, days, copies, sorted_rows])
def test_a_shift_is_found_whatever_the_rows(source):
    random = np.random.default_rng(0)
    assert "a" in drifted(source(random, 1000), source(random, 1000).eval("a = a + 1.5"))


def test_a_slow_level_under_noise_shows_in_a_short_series():
    """Its autocorrelations are too weak to show it reliably."""
    random, n_seen = np.random.default_rng(0), {0.0: 0, 0.97: 0}
    for memory in [*n_seen] * 200:
        block = (series(random, 30, memory) + random.normal(0, 0.7, (30, 4))).to_numpy().T
        lengths = run_lengths(block, block[:, :1], np.ones(4, bool), np.zeros(30, np.int64), False)
        n_seen[memory] += lengths.max() > 1
    assert n_seen[0.0] < 40 < 120 < n_seen[0.97]


@pytest.mark.parametrize("scale", [np.asarray, np.negative, np.exp])
@pytest.mark.parametrize("n_old", [100, 180])
def test_a_steady_trend_that_leaves_the_old_range_has_drifted(scale, n_old):
    frame = series(np.random.default_rng(0), 200, memory=0.3)
    frame["a"] = scale(frame["a"] / 4 + np.arange(200) / 50)
    assert drifted(frame[:n_old], frame[n_old:]) == {"a"}


def test_a_random_walk_has_no_trend():
    random, n_runs = np.random.default_rng(0), 60
    halves = ((walk[:60], walk[60:]) for walk in (walks(random, 120) for _ in range(n_runs)))
    assert sum(bool(drifted(*both)) for both in halves) <= stats.binom.ppf(0.99, n_runs, 0.05)


def test_a_step_within_the_new_rows_is_no_burst():
    frame = mixed(np.random.default_rng(0), 600)
    frame.loc[480:, "a"] += 3
    assert drifted(frame[:300], frame[300:]) == {"a"}


def test_a_trifle_is_no_drift_however_sure():
    random = np.random.default_rng(0)
    old, new = (random.normal(shift, size=(30_000, 1)) for shift in (0, 0.1))
    (row,) = tamiz.drift(old, new).itertuples()
    assert (row.Index, row.p_value < 1e-6, row.drifted) == ("x0", True, False)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("a", lambda values: values + 1, ["place"]),
        ("a", lambda values: values * 2, ["spread"]),
        ("amount", lambda values: values * 1000, ["place", "spread"]),
        ("a", lambda values: values.clip(-0.8, 0.8), ["shape"]),
        ("a", lambda values: values.mask(values.index % 3 == 0), ["missing"]),
        ("a", lambda values: None, ["missing"]),
        ("kind", lambda values: None, ["missing"]),
        ("count", lambda values: values * 100, ["place", "spread"]),
        ("flag", lambda values: ~values, ["levels"]),
        ("kind", lambda values: values.replace("v", "V"), ["new levels", "levels"]),
    ],
)
def test_what_changed_is_named(name, change, words):
    random = np.random.default_rng(0)
    old, new = mixed(random, 1000), mixed(random, 1000)
    found = tamiz.drift(old, new.assign(**{name: change(new[name])}))
    assert found.index[found["drifted"]].tolist() == [name] == [found.index[0]]
    assert [part.split(":")[0] for part in found["change"][name].split("; ")] == words


def test_a_gross_change_shows_in_one_month_of_a_seasonal_series():
    random, day = np.random.default_rng(0), np.arange(3900) // 10
    season = np.sin(2 * np.pi * day / 360)
    frame = pd.DataFrame({name: season + random.normal(size=len(day)) for name in "abc"})
    frame["kind"] = np.where(season + random.normal(size=len(day)) > 0, "u", "v")
    frame["date"] = pd.Timestamp("2024") + pd.to_timedelta(day, "D")
    old, new = frame[:3600], frame[3600:]
    assert not drifted(old, new)
    wrong = new.assign(a=new["a"] + 273, b=np.nan, kind=new["kind"].str.upper())
    assert drifted(old, wrong) == {"a", "b", "kind"}


def test_what_is_not_compared_is_named():
    random = np.random.default_rng(0)
    frame = patients(random, 400).reset_index(drop=True)
    frame = frame.assign(
        row_id=np.arange(400), step=np.arange(400) / 7, text=[f"n{n}" for n in range(400)]
    )
    found = tamiz.drift(frame[:200].assign(y=1), frame[200:].assign(z=1), time="step")
    assert sorted(found.index) == [*"abcd"]
    assert found.attrs["notes"][:5] == [
        "Only in the old table: 'y'.",
        "Only in the new table: 'z'.",
        "Not compared, as the groups: 'patient'.",
        "Not compared, as the time: 'step'.",
        "Not compared, as identifiers: 'row_id', 'text'.",
    ]


def test_given_groups_are_the_units():
    old, new = (
        pd.DataFrame({"a": np.repeat(means, 50), "site": np.repeat(means, 50)})
        for means in ([1, 2], [3, 4])
    )
    random = np.random.default_rng(0)
    old, new = (part.assign(a=part["a"] + random.normal(size=100)) for part in (old, new))
    assert "a" in drifted(old, new, independent_rows=True)
    assert not drifted(old, new, groups="site")


def test_the_kind_of_table_changes_nothing():
    random = np.random.default_rng(0)
    old, new = mixed(random, 300), mixed(random, 200)
    expected = tamiz.drift(old, new)
    other = new.astype({"kind": "category", "count": float}).assign(flag=new["flag"].astype(str))
    pd.testing.assert_frame_equal(tamiz.drift(pl.from_pandas(old), other.iloc[:, ::-1]), expected)
    counts = [part[["count"]].to_numpy() for part in (old, new)]
    assert tamiz.drift(*map(sparse.csr_array, counts))["psi"].item() == expected["psi"]["count"]


def test_single_precision_is_no_drift():
    old = pd.DataFrame({"rate": np.random.default_rng(0).choice([0.1, 0.7], 500)})
    assert tamiz.drift(old.astype("float32"), old)["psi"].item() == 0


@pytest.mark.parametrize(("n_old", "n_new"), [(1, 1), (2, 1), (1, 50), (50, 1), (3, 3)])
def test_a_few_rows_prove_nothing(n_old, n_new):
    random = np.random.default_rng(0)
    old, new = (mixed(random, n).assign(same=1, empty=np.nan) for n in (n_old, n_new))
    found = tamiz.drift(old, new)
    assert found["p_value"].between(0, 1).all()
    assert (found["psi"] >= 0).all()
    assert not found["drifted"].any()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda new: new.head(0), {}, "new table has no rows"),
        (lambda new: new.add_prefix("_"), {}, "share no column"),
        (lambda new: new.assign(a="high"), {}, "'a' holds numbers in the old table, and labels"),
        (lambda new: new.assign(a=pd.Timestamp("2024")), {}, "and dates in the new one"),
        (lambda new: new.assign(a=np.inf), {}, "Infinity in column 'a'"),
        (lambda new: np.zeros((5, 2)), {}, "matched by position"),
        (lambda new: new, {"groups": "who"}, "Unknown column in `groups`"),
        (lambda new: new, {"groups": np.arange(50)}, "must name one column"),
        (lambda new: new, {"time": "kind"}, "'kind' has labels"),
    ],
)
def test_bad_input_is_named(change, options, message):
    old = mixed(np.random.default_rng(0), 50)
    with pytest.raises(InputError, match=message):
        tamiz.drift(old, change(old), **options)


def test_the_plot_has_a_bar_for_each_index():
    old = mixed(np.random.default_rng(0), 300)
    found = tamiz.drift(old, old.eval("a = a + 2"))
    ax = tamiz.plot.drift(found, top=3, ax=Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == found["psi"].head(3).tolist()
    assert ax.get_yticklabels()[0].get_text() == "a"


def test_the_year_of_a_panel_is_not_compared():
    random = np.random.default_rng(0)
    shops, years = np.divmod(np.arange(40 * 14), 14)
    frame = pd.DataFrame({"shop": [f"S{at}" for at in shops], "year": 2000 + years})
    frame[["a", "b"]] = random.normal(size=(40, 2))[shops] + random.normal(size=(len(frame), 2))
    found = tamiz.drift(frame[years < 12], frame[years >= 12])
    assert "year" not in found.index
    assert not found["drifted"].any()

"""The error-controlled methods beside BorutaPy and knockpy, and their guarantees by simulation."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks import simulated_rows
from benchmarks.bench_default import planted
from benchmarks.error_control_tables import concentrations, errors_of, linear, simulate
from benchmarks.harness import IF_GENERATED, Report, duration, in_fresh_process, literature, timed
from tamiz import FeatureSelector
from tamiz.utils.errors import InputError

MADELON_TRAINING_ROWS, MADELON_LEAST_CORRELATION = 2000, 0.5
KNOCKOFF_SEEDS = 30


def select(criterion, X, y):
    return FeatureSelector(criterion, random_state=0).fit(X, y).get_support(indices=True)


def race_boruta(report):
    X, y = literature("madelon") or make_classification(
        2600, 500, n_informative=5, n_redundant=15, n_clusters_per_class=16, random_state=0
    )
    # The 20 relevant columns are mixtures of five, and the rest are independent.
    true = np.flatnonzero((np.abs(np.corrcoef(X.T)) > MADELON_LEAST_CORRELATION).sum(axis=1) > 1)
    X, y = X[:MADELON_TRAINING_ROWS], y[:MADELON_TRAINING_ROWS]

    def counts(found):
        return f"{np.isin(found, true).sum()} true, {(~np.isin(found, true)).sum()} false"

    job = "`all-relevant`, Madelon, 2,000 by 500"
    seconds, found = timed(partial(select, "all-relevant", X, y))
    try:
        from boruta import BorutaPy
    except ImportError:
        report.skip(f"{job}: {counts(found)}", "BorutaPy", seconds)
        return
    peer = BorutaPy(RandomForestClassifier(max_depth=5), 100, max_iter=50, random_state=0)
    peer_seconds, _ = timed(partial(peer.fit, X, y), repeats=1, warm=False)
    answers = f"{counts(found)}; the peer {counts(np.flatnonzero(peer.support_))}"
    report.race(job, "BorutaPy", peer_seconds, seconds, same=answers)


def race_knockpy(report):
    tables = []
    for seed in range(KNOCKOFF_SEEDS):
        X, y, _, true = linear(seed, 3.5 / np.sqrt(1000), 1000, 200, 30, correlation=0.5)
        tables.append((X.to_numpy(), y, X.columns.get_indexer(true)))

    def trial(choose):
        choose(*tables[0][:2])
        runs = [timed(partial(choose, X, y), repeats=1, warm=False) for X, y, _ in tables]
        errors = [errors_of(run[1], table[2]) for run, table in zip(runs, tables, strict=True)]
        power, _, false_share, _ = np.mean(errors, axis=0)
        return np.median([run[0] for run in runs]), f"power {power:.2f}, false {false_share:.2f}"

    job = f"`knockoffs`, 1,000 by 200, 30 true, {KNOCKOFF_SEEDS} seeds"
    seconds, answer = trial(partial(select, "knockoffs"))
    try:
        from knockpy import KnockoffFilter
    except ImportError:
        report.skip(f"{job}: {answer}", "knockpy", seconds)
        return

    def by_knockpy(X, y):
        return np.flatnonzero(
            KnockoffFilter(ksampler="gaussian", fstat="lasso").forward(X, y, fdr=0.1)
        )

    np.random.seed(0)
    peer_seconds, peer_answer = trial(by_knockpy)
    answers = f"{answer}; the peer {peer_answer}"
    report.race(job, "knockpy", peer_seconds, seconds, same=answers)


def fit_widest():
    X, y, _, true = linear(0, 1, 500, 20_000, 20, correlation=0.5)
    seconds, found = timed(partial(select, "knockoffs", X, y), repeats=1, warm=False)
    return seconds, errors_of(X.columns[found], true)


def wide_tables():
    report = Report(
        "Error control on wide tables",
        "Linear targets with unit coefficients and unit noise. The memory is the process's peak.",
        ("Job", "Method", "True", "False", "Time and memory"),
    )
    make = partial(linear, n_rows=200, n_columns=2000)
    for method in ("stability", "cfs"):
        seconds, errors = timed(partial(simulate, method, make, 1, 10), repeats=1, warm=False)
        counts = f"{5 * errors.power:.1f}", f"{errors.n_false:.1f}"
        job = "200 by 2,000, 5 true, 10 seeds"
        report.rows.append((job, f"`{method}`", *counts, duration(seconds / 10)))
    (seconds, (power, n_false, _, _)), megabytes = in_fresh_process(fit_widest)
    cost = f"{duration(seconds)}, {megabytes:,.0f} MB"
    report.rows.append(("500 by 20,000, 20 true", "`knockoffs`", round(20 * power), n_false, cost))
    return report


def sparse_words():
    """A million stored values. The first 20 columns are far commoner in one class."""
    random, (n_rows, n_columns) = np.random.default_rng(0), (20_000, 100_000)
    y = np.arange(n_rows) % 2
    rows, columns = (random.integers(size, size=1_000_000) for size in (n_rows, n_columns))
    rows[:4000], columns[:4000] = rows[:4000] | (np.arange(4000) % 10 > 0), np.arange(4000) // 200
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_rows, n_columns)), y, 20


def many_levels():
    """A category and a number tell, and eight numbers do not."""
    random, n_rows, n_levels = np.random.default_rng(0), 500_000, 50_000
    X = pd.DataFrame(random.normal(size=(n_rows, 9))).add_prefix("x")
    levels = random.integers(n_levels, size=n_rows)
    X.insert(0, "kind", pd.Categorical(levels))
    return X, random.normal(size=n_levels)[levels] + X["x0"] + random.normal(size=n_rows) > 0, 2


def fit_large(make):
    """The first `n_true` columns tell. The rows are independent, so the category is no subject."""
    X, y, n_true = make()
    selector = FeatureSelector("all-relevant", independent_rows=True, random_state=0)
    seconds, _ = timed(partial(selector.fit, X, y), repeats=1, warm=False)
    kept = selector.get_support()
    return seconds, f"{kept[:n_true].sum()} of {n_true}", kept[n_true:].sum()


def at_scale():
    report = Report(
        "Error control at scale",
        "One run on one core. The memory is the process's peak. For `knockoffs`, ten columns place "
        "each row among the classes.",
        ("Job", "Method", "True", "False", "Time", "Memory, or growth"),
    )
    for job, make in {
        "Sparse, 20,000 by 100,000, a million values": sparse_words,
        "500,000 by 10, a category of 50,000 levels": many_levels,
    }.items():
        (seconds, *counts), megabytes = in_fresh_process(fit_large, make)
        cost = duration(seconds), f"{megabytes:,.0f} MB"
        report.rows.append((job, "`all-relevant`", *counts, *cost))
    select("knockoffs", *planted(300, 20, 3))
    times = []
    for n_classes in 5, 50:
        work = partial(select, "knockoffs", *planted(5000, 100, n_classes))
        seconds, found = timed(work, repeats=1, warm=False)
        times.append(seconds)
        counts = f"{(found < 10).sum()} of 10", (found >= 10).sum()
        cost = duration(seconds), f"{seconds / times[0]:.1f} times as long as with 5"
        report.rows.append((f"5,000 by 100, {n_classes} classes", "`knockoffs`", *counts, *cost))
    return report


def guarantees():
    report = Report(
        "The guarantees, by simulation",
        "Each cell has the error on noise, the error with signal, and in brackets the share of "
        "the true columns found. The errors are the chance of any false column (at most 0.05, 20 "
        "seeds), the mean share of false ones (0.1, 30 seeds) and their mean number (1, 5 seeds). "
        "With so few seeds a rate of 0.1 has a standard error of up to 0.05. For `knockoffs`, "
        "neighbouring columns are correlated 0.5 in the first five rows, and share four factors in "
        "the sixth.",
        ("Table", "`all-relevant`", "`knockoffs`", "`stability`"),
    )
    shapes = {
        "Normal, 200 by 40": ({}, 0.5),
        "Skewed": ({"shape": "skewed"}, 0.5),
        "Categories and missing values": ({"shape": "mixed", "n_rows": 300}, 0.5),
        "Skewed, a class of 8%": ({"shape": "skewed", "share": 0.08, "n_rows": 500}, 1),
        "Wide and skewed, 150 by 200": ({"shape": "skewed", "n_rows": 150, "n_columns": 200}, 1),
    }
    kinds = {
        label: (partial(linear, **own), partial(linear, correlation=0.5, **own), strength)
        for label, (own, strength) in shapes.items()
    }
    apart = partial(concentrations, shared=0)
    kinds["Skewed, acting on a log scale"] = (apart, concentrations, 1.2)
    for label in ("Subjects with one class", "Matched sets", "Series", "Panel", "Sampling weights"):
        kinds[label] = (simulated_rows.KINDS[label], simulated_rows.KINDS[label], 1)

    def cell(method, error, n_seeds, make, strength):
        try:
            noise, signal = (simulate(method, make, own, n_seeds) for own in (0, strength))
        except InputError:
            return "refused"
        return f"{getattr(noise, error):.2f}, {getattr(signal, error):.2f} ({signal.power:.2f})"

    for label, (make, correlated, strength) in kinds.items():
        cells = (
            cell("all-relevant", "any_false", 20, make, strength),
            cell("knockoffs", "false_share", 30, correlated, strength),
            cell("stability", "n_false", 5, make, strength),
        )
        report.rows.append((label, *cells))
    return report


def run():
    report = Report(
        "Selection with error control",
        "A whole warm `fit` on one core. BorutaPy has 100 trees of depth 5 and 50 rounds. knockpy "
        "draws Gaussian knockoffs for the lasso. In its job neighbouring columns are correlated "
        "0.5, the coefficients are 3.5 over the root of the rows, and the rate is 0.1."
        + IF_GENERATED,
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        race_boruta(report)
        race_knockpy(report)
        reports = report, wide_tables(), at_scale(), guarantees()
    yield from reports

"""The default method on real tables: what it loses, what it keeps, and how long it takes."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import RFECV
from threadpoolctl import threadpool_limits

import tamiz
from benchmarks import real_tables
from benchmarks.harness import Report, duration, in_fresh_process, peak_memory, timed
from benchmarks.real_tables import PROTOCOL, folds, has_classes, lightgbm, summary

MOST_NARROW = 200
FROM_R = "The tables are from the R packages modeldata, ISLR, MASS, AER and openintro."
FRESH = (
    "The tables are from the UCI repository, Weka's, Torgo's and DELVE's collections, "
    "scikit-feature and datamicroarray. Under 700 rows, there are two sets of folds."
)
PEER = "`RFECV` is around default LightGBM with total gains, `step=0.1` and three folds."


def by_tamiz(X, y):
    task = "classification" if has_classes(y) else "regression"
    return tamiz.FeatureSelector(task=task).fit(X, y).get_support()


def by_rfecv(X, y):
    codes = X.apply(lambda own: own.cat.codes if own.dtype == "category" else own).to_numpy(float)
    scoring = "roc_auc" if has_classes(y) else "r2"
    model = lightgbm(y, importance_type="gain")
    return RFECV(model, step=0.1, cv=folds(y), scoring=scoring).fit(codes, y).get_support()


def quality(title, source, tables, with_peer=False):
    """The report, and tamiz's trials."""
    report = Report(
        title,
        f"{PROTOCOL} In brackets is the mean number of columns. Times are processor seconds on one "
        f"core. {source}",
        ("Table", "All columns", "tamiz", "Time", *(("RFECV", "Time") if with_peer else ())),
    )
    found = {method: [] for method in [by_tamiz, by_rfecv][: 1 + with_peer]}
    for table in tables:
        row = [table.name, f"{table.with_all_columns[0]:.3f} ({table.X.shape[1]:,})"]
        for method, trials in found.items():
            trials.append(trial := table.trial(method))
            row += [f"{trial.loss:.3f} ({trial.sizes.mean():.0f})", duration(trial.seconds)]
        report.rows.append(row)
    if not report.rows:
        return report, []
    summaries = [summary(trials) for trials in found.values()]
    for label in summaries[0]:
        report.rows.append((f"**{label}**", "", *np.ravel([(own[label], "") for own in summaries])))
    for label, most in ("All", np.inf), ("Narrow", MOST_NARROW):
        times = [
            sum(trial.seconds for trial in trials if trial.n_columns <= most)
            for trials in found.values()
        ]
        cells = [
            (f"{times[-1] / own:.1f} times as fast" * with_peer, duration(own)) for own in times
        ]
        report.rows.append((f"**{label} tables' time**", "", *np.ravel(cells)))
    return report, found[by_tamiz]


def real():
    every = []
    for title, *rest in (
        ("twelve real tables", f"{FROM_R} {PEER}", real_tables.first_tables(), True),
        ("twelve more", FROM_R, real_tables.from_r(real_tables.SECOND)),
        ("the tables of `fresh/`", FRESH, real_tables.fresh_tables()),
    ):
        report, trials = quality(f"The default on {title}", *rest)
        every += trials
        yield report
    figures = summary(every)
    title = f"The default on all {len(every)} real tables"
    yield Report(title, "Those above, together.", tuple(figures), [tuple(figures.values())])


def noise_table(shape, task, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=shape), random.normal(size=shape[0])
    return X, (y > 0) * 1 if task == "classes" else y


def noise():
    report = Report(
        "The default on noise",
        "Independent normal columns. The test is at 5%.",
        ("Shape", "Target", "Tables that keep something"),
    )
    for shape, count in ((40, 10), 100), ((500, 20), 100), ((3000, 10), 100), ((80, 3000), 50):
        for task in "classes", "numbers":
            n_kept = sum(by_tamiz(*noise_table(shape, task, seed)).any() for seed in range(count))
            report.rows.append((f"{shape[0]:,} x {shape[1]:,}", task, f"{n_kept} of {count}"))
    return report


def planted(n_rows, n_columns, n_classes):
    """Ten columns place each row among the classes, and the rest are noise."""
    random = np.random.default_rng(0)
    X, y = random.standard_normal((n_rows, n_columns)), random.integers(n_classes, size=n_rows)
    centres = random.normal(size=(n_classes, 10)) if n_classes > 2 else [[0.2] * 10, [-0.2] * 10]
    for column, means in enumerate(np.transpose(centres)):
        X[:, column] += means[y]
    return X, y


def tall_table():
    with threadpool_limits(1):
        by_tamiz(*planted(2000, 20, 2))
        before = peak_memory()
        X, y = planted(1_000_000, 100, 2)
        seconds, kept = timed(lambda: by_tamiz(X, y), 1, warm=False)
        memory = (peak_memory() - before) / (X.nbytes / 1e6)
        peer = timed(lambda: HistGradientBoostingClassifier().fit(X, y), 1, warm=False)[0]
    return seconds, peer, memory, kept


def scale():
    report = Report(
        "The default at scale",
        "Ten true columns among noise, on one core.",
        ("Table", "Time", "Against", "True and false columns kept"),
    )
    (seconds, peer, memory, kept), _ = in_fresh_process(tall_table)
    against = (
        f"{seconds / peer:.2f} fits of `HistGradientBoostingClassifier`; peak memory {memory:.2f} "
        "times the table, which counts too"
    )
    report.rows.append(
        ("1,000,000 x 100", duration(seconds), against, f"{kept[:10].sum()}, {kept[10:].sum()}")
    )
    first = None
    for n_classes in 10, 50, 200:
        X, y = planted(10_000, 30, n_classes)
        seconds, kept = timed(lambda X=X, y=y: by_tamiz(X, y), 1, warm=False)
        first = first or seconds / n_classes
        against = f"{seconds / n_classes / first:.2f} of the time per class with 10"
        found = f"{kept[:10].sum()}, {kept[10:].sum()}"
        report.rows.append((f"10,000 x 30, {n_classes} classes", duration(seconds), against, found))
    return report


def run():
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        by_tamiz(*planted(500, 20, 2))
        yield from real()
        yield noise()
        yield scale()

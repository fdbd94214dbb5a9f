"""The boosting kernel against LightGBM, and its wrapper against scikit-learn's selector."""

from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.bench_wrappers import by_scikit_learn, chosen, select
from benchmarks.harness import Report, timed, timed_in_turns
from tamiz.data.targets.losses import usual_loss
from tamiz.data.validation import make_table
from tamiz.models.boosting import Settings, bin_table, boost

N_LEAVES, N_BINS, N_TEST = 15, 63, 500
# The rows, the columns, the classes and the iterations.
SHAPES = [
    (200, 5000, 2, 20),
    (4000, 30, 2, 100),
    (4000, 30, 0, 100),
    (50_000, 100, 2, 30),
    (5000, 30, 50, 10),
]


def problem(n_rows, n_columns, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + X[:, 4] + rng.normal(size=n_rows)
    return X, y.argsort().argsort() * n_classes // n_rows if n_classes else y


def forward_selection():
    report = Report(
        "Forward selection around histogram boosting",
        "SFS, 3 of 8 columns, five folds, the model's defaults, one core each, the whole `fit`, "
        "warm. *Same* means the same subset, and a score within 1e-9 of `cross_val_score`'s.",
    )
    jobs = {
        "Two classes, 2,000 rows": (HistGradientBoostingClassifier, 2000, 2),
        "Numbers, 2,000 rows": (HistGradientBoostingRegressor, 2000, 0),
        "Two classes, 20,000 rows": (HistGradientBoostingClassifier, 20_000, 2),
    }
    for name, (kind, n_rows, n_classes) in jobs.items():
        model, (X, y) = kind(random_state=0), problem(n_rows, 8, n_classes)
        select(model, X[:200], y[:200], size=1)
        seconds, selector = timed(partial(select, model, X, y, size=3), 1, False)
        theirs, subset = timed(partial(by_scikit_learn, model, X, y, 3), 1, False)
        gap = abs(cross_val_score(model, X[:, subset], y).mean() - selector.score_)
        same = chosen(selector) == subset and bool(gap < 1e-9)
        report.race(name, "scikit-learn", theirs, seconds, same=same)
    return report


def by_lightgbm(X, y, n_classes, n_iterations):
    """A call that trains on ready bins."""
    import lightgbm

    parameters = {
        "objective": {0: "l2", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "num_leaves": N_LEAVES,
        "max_bin": N_BINS,
        "num_threads": 1,
        "verbose": -1,
    }
    data = lightgbm.Dataset(X, y, params=parameters).construct()
    return partial(lightgbm.train, parameters, data, n_iterations)


def quality(raw, y, n_classes):
    """R2 or accuracy, from predictions by output and row."""
    if n_classes == 0:
        return 1 - np.mean((raw[0] - y) ** 2) / y.var()
    return np.mean((raw[0] > 0 if n_classes == 2 else raw.argmax(axis=0)) == y)


def training():
    report = Report(
        "Training boosted trees",
        f"On ready bins, one core each: {N_LEAVES} leaves, {N_BINS} bins, best of three. The "
        f"answers are tamiz's and the peer's accuracy or R2 on {N_TEST} new rows.",
    )
    for n_rows, n_columns, n_classes, n_iterations in SHAPES:
        X, y = problem(n_rows + N_TEST, n_columns, n_classes)
        train, test = np.split(np.arange(len(y)), [n_rows])
        binned = bin_table(make_table(X, y), train, N_BINS)
        settings = Settings(max_iter=n_iterations, max_leaf_nodes=N_LEAVES)
        loss = usual_loss(y, np.ones(len(y)), n_classes)
        ours = partial(boost, binned, range(n_columns), loss, train, test, settings)
        name = f"{n_rows:,} by {n_columns:,}, {f'{n_classes} classes' if n_classes else 'numbers'}"
        if not find_spec("lightgbm"):
            report.skip(name, "LightGBM", timed(ours)[0])
            continue
        peer = by_lightgbm(X[train], y[train], n_classes, n_iterations)
        (seconds, boosted), (theirs, booster) = timed_in_turns(ours, peer, repeats=3)
        raws = boosted.raw, np.atleast_2d(booster.predict(X[test], raw_score=True).T)
        scores = " and ".join(f"{quality(raw, y[test], n_classes):.2f}" for raw in raws)
        report.race(name, "LightGBM", theirs, seconds, same=scores)
    return report


def run():
    for measure in (forward_selection, training):
        with threadpool_limits(1):
            report = measure()
        yield report

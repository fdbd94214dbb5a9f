"""BIC on wide tables beside abess, which also chooses the size by an information criterion."""

import importlib.util
import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.harness import Report, timed
from tamiz import FeatureSelector

N_ROWS, N_COLUMNS, N_TRUE, N_TABLES = 500, 5000, 10, 10


def neighbours_correlated(random, n_rows, n_columns, correlation):
    """Standard normal columns, whose correlation is ``correlation ** distance``."""
    shocks = random.normal(size=(n_rows, n_columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=1)


def problem(kind, seed):
    random = np.random.default_rng(seed)
    X = neighbours_correlated(random, N_ROWS, N_COLUMNS, 0.7)
    true = random.choice(N_COLUMNS, N_TRUE * (kind != "noise"), replace=False)
    signal = X[:, true].sum(axis=1)
    if kind == "logistic":
        return X, (random.random(N_ROWS) < expit(signal)).astype(int), {*true}
    return X, signal + np.sqrt(N_TRUE / 3) * random.normal(size=N_ROWS), {*true}


def by_tamiz(kind, X, y):
    with warnings.catch_warnings(action="ignore"):  # that nothing is kept of noise
        return {*FeatureSelector("bic", n_jobs=1).fit(X, y).get_support(indices=True)}


def by_abess(kind, X, y):
    import abess

    model = abess.LogisticRegression if kind == "logistic" else abess.LinearRegression
    return {*np.flatnonzero(model(thread=1).fit(X, y).coef_)}


def run():
    report = Report(
        "A size that stops",
        f"{N_ROWS} rows by {N_COLUMNS:,} columns, neighbours correlated 0.7, {N_TRUE} of them with "
        "a coefficient of 1. A numeric target's signal has three times the variance of its noise. "
        f"The whole `fit`, told no size, on one thread: means over {N_TABLES} tables.",
    )
    sides = [by_tamiz, by_abess] if importlib.util.find_spec("abess") else [by_tamiz]
    jobs = {"linear": "A numeric target", "logistic": "A logistic target", "noise": "Pure noise"}
    for kind, job in jobs.items():
        runs, n_same = [], 0
        for seed in range(N_TABLES):
            X, y, true = problem(kind, seed)
            with threadpool_limits(1):
                timings = [timed(partial(side, kind, X, y), 1, warm=not seed) for side in sides]
            runs.append([(time, len(own & true), len(own - true)) for time, own in timings])
            n_same += timings[0][1] == timings[-1][1]
        ours, *peer = np.mean(runs, axis=0)
        if not peer:
            report.skip(job, "abess", ours[0])
            continue
        found, theirs = (f"{own[1]:.1f} true, {own[2]:.1f} false" for own in (ours, *peer))
        same = f"{found}; abess {theirs}; the same on {n_same}"
        report.race(job, "abess", peer[0][0], ours[0], same=same)
    yield report

"""Exact search beside R's leaps, a NumPy solve for each subset, a plain tree, and OKRidge.

OKRidge needs NumPy 1, so it runs in the interpreter that `TAMIZ_OKRIDGE_PYTHON` names: that of a
virtual environment with ``pip install okridge requests 'numpy<2'``.
"""

import math
import os
import shutil
import subprocess
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from threadpoolctl import threadpool_limits

from benchmarks.bench_bic import neighbours_correlated
from benchmarks.harness import IF_GENERATED, REFERENCE, Report, duration, in_fresh_process, timed
from benchmarks.top_down import best_subset
from tamiz import FeatureSelector, read_table

LEAPS = """
cells <- as.matrix(read.csv(commandArgs(trailingOnly = TRUE)[1], header = FALSE))
taken <- system.time(
    fit <- leaps::regsubsets(cells[, -1], cells[, 1], nvmax = ncol(cells) - 1, really.big = TRUE)
)
cat(taken[["elapsed"]], as.integer(t(summary(fit)$which[, -1])))
"""

# With unit columns and target, its loss is minus R2. Its ridge is too small to show in four digits.
OKRIDGE = """
import sys
import numpy as np
from okridge.tree import BNBTree

cells = np.load(sys.argv[1])
cells -= cells.mean(axis=0)
cells /= np.linalg.norm(cells, axis=0)
tree = BNBTree(cells[:, 1:], cells[:, 0], lambda2=1e-8)
loss, _, _, bound, seconds = tree.solve(int(sys.argv[2]), 1e-6, time_limit=float(sys.argv[3]))
print()
print(-loss, -bound, seconds)
"""


def sonar():
    """Without the reference folder, a smooth spectrum of the same shape."""
    if (path := REFERENCE / "weka" / "sonar.arff").exists():
        X, y = read_table(path)
        return X.to_numpy(), y.cat.codes.to_numpy()
    random, y = np.random.default_rng(0), np.arange(208) % 2
    X = random.normal(size=(208, 60)) + 0.25 * y[:, None] * random.normal(size=60)
    return X + 0.8 * np.roll(X, 1, axis=1), y


def fit(criterion, search, size, X, y):
    return FeatureSelector(criterion, search, size, n_jobs=2).fit(X, y).result_


def moments(X, y):
    first, second = X[y == 0] / X.std(0), X[y == 1] / X.std(0)
    return (np.cov(first.T) + np.cov(second.T)) / 2, first.mean(0) - second.mean(0)


def leaps(X, y):
    """Its own time and the best subset of each size, or None where it is not installed."""
    probe = ["Rscript", "-e", "library(leaps)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, cells = Path(folder, "best.R"), Path(folder, "cells.csv")
        script.write_text(LEAPS)
        np.savetxt(cells, np.column_stack([y, X]), delimiter=",")
        done = subprocess.run(["Rscript", script, cells], capture_output=True, check=True)
    seconds, *flags = map(float, done.stdout.split())
    return seconds, [tuple(np.flatnonzero(row)) for row in np.reshape(flags, (-1, X.shape[1]))]


def solve_each(X, y, size):
    covariance, difference = moments(X, y)

    def distance(subset):
        at = np.array(subset)
        return difference[at] @ np.linalg.solve(covariance[at[:, None], at], difference[at])

    return max(combinations(range(X.shape[1]), size), key=distance)


def enumerate_cancer(n_columns):
    X, y = load_breast_cancer(return_X_y=True)
    return fit("mahalanobis", "exhaustive", 10, X[:, :n_columns], y)


def races():
    report = Report(
        "The time to a proof",
        "The whole `fit`, warm, on two threads, best of five; each peer once, on one thread. The "
        "plain tree (`benchmarks/top_down.py`) is compiled, orders each node's children, updates "
        "its inverse by rank one and starts from the same floating search." + IF_GENERATED,
    )
    X, y = sonar()
    job = "Best R2 of every size, sonar's first 40 columns"
    seconds, result = timed(partial(fit, "r2", "branch-and-bound", (1, 40), X[:, :40], y), 5)
    if (peer := leaps(X[:, :40], y)) is None:
        report.skip(job, "R's leaps", seconds)
    else:
        same = peer[1] == [best.features for best in result.best_by_size.values()]
        report.race(job, "R's leaps", peer[0], seconds, same=same)

    cancer, diagnosis = load_breast_cancer(return_X_y=True)
    seconds, result = timed(partial(enumerate_cancer, 25), 5)
    peer_seconds, best = timed(partial(solve_each, cancer[:, :25], diagnosis, 10), 1, warm=False)
    job, same = "Exhaustive Mahalanobis, 10 of 25", best == result.best.features
    report.race(job, "a NumPy `solve` each", peer_seconds, seconds, same=same)

    best_subset(*moments(X[:, :5], y), 2, 0.0)
    for size in 10, 20, 30:
        seconds, result = timed(partial(fit, "mahalanobis", "branch-and-bound", size, X, y), 5)
        start = fit("mahalanobis", "sffs", size, X, y).best.score * (1 - 1e-9)
        peer_seconds, best = timed(partial(best_subset, *moments(X, y), size, start), 1, warm=False)
        job, same = f"Mahalanobis, {size} of sonar's 60", math.isclose(best, result.best.score)
        report.race(job, "a plain top-down tree", peer_seconds, seconds, same=same)
    return report


def memory():
    report = Report(
        "Memory of exhaustive search",
        "Mahalanobis, 10 of the breast cancer columns. The first fit of a fresh process.",
        ("Columns", "Subsets", "Time", "Peak memory"),
    )
    for n_columns in 15, 25, 30:
        result, peak = in_fresh_process(enumerate_cancer, n_columns)
        row = n_columns, f"{result.n_evaluations:,}", duration(result.seconds), f"{peak:.0f} MB"
        report.rows.append(row)
    return report


def okridge(X, y, size, seconds):
    """Its R2, upper bound and time; or None where it is not installed."""
    if not (python := os.environ.get("TAMIZ_OKRIDGE_PYTHON")):
        return None
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        np.save(cells := Path(folder, "cells.npy"), np.column_stack([y, X]))
        words = [python, "-c", OKRIDGE, cells, str(size), str(seconds)]
        done = subprocess.run(words, env=one_thread, capture_output=True, check=True)
    return tuple(map(float, done.stdout.split()[-3:]))


def bounds(seconds=30, seeds=(0, 1)):
    report = Report(
        "The best 10 of 200 by R2",
        "1,000 rows, neighbours correlated 0.9, ten true columns, signal equal to noise. Each side "
        f"has one thread, and is stopped at {seconds} s. A bound equal to the R2 is a proof.",
        ("True columns", "Solver", "R2", "Upper bound", "Time"),
    )
    for seed, layout in zip(seeds, ("evenly spaced", "at random"), strict=True):
        random = np.random.default_rng(seed)
        X = neighbours_correlated(random, 1000, 200, 0.9)
        true = random.choice(200, 10, replace=False) if layout == "at random" else slice(0, 200, 20)
        signal = X[:, true].sum(axis=1)
        y = signal + signal.std() * random.normal(size=1000)
        FeatureSelector("r2", "branch-and-bound", 10, time_limit=1).fit(X, y)
        selector = FeatureSelector("r2", "branch-and-bound", 10, time_limit=seconds, n_jobs=1)
        with threadpool_limits(1):
            result = selector.fit(X, y).result_
        peer = okridge(X, y, 10, seconds)
        ours = f"{result.best.score:.4f}", f"{result.upper_bound:.4f}", duration(result.seconds)
        theirs = peer and (f"{peer[0]:.4f}", f"{peer[1]:.4f}", duration(peer[2]))
        report.rows.append((layout, "tamiz", *ours))
        report.rows.append((layout, "OKRidge", *(theirs or ("not installed", "", ""))))
    return report


def run():
    yield races()
    yield bounds()
    yield memory()

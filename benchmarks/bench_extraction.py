"""Extraction from 100,000 rows: time and peak memory, and scikit-learn's answer beside it."""

import time

import numpy as np
from sklearn.datasets import make_circles, make_classification
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Report, duration, in_fresh_process, timed_in_turns
from tamiz import FeatureExtractor
from tamiz.extraction.registry import METHODS

N_ROWS = 100_000


def rings(n_rows, seed):
    """Two concentric rings, turned at random among 18 columns of noise."""
    X, y = make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed)
    noise = np.random.default_rng(seed).normal(scale=0.3, size=(n_rows, 18))
    return np.hstack([X, noise]) @ np.linalg.qr(np.random.default_rng(0).random((20, 20)))[0], y


def extract(method):
    """Seconds, and how well the first component alone parts the rings on new rows."""
    (X, y), (new, labels) = rings(N_ROWS, 1), rings(5000, 2)
    FeatureExtractor(method).fit(X[:200], y[:200])
    start = time.perf_counter()
    extractor = FeatureExtractor(method).fit(X, y)
    extractor.transform(X)
    seconds = time.perf_counter() - start
    area = roc_auc_score(labels, extractor.transform(new)[:, 0])
    return seconds, max(area, 1 - area)


def large():
    report = Report(
        "Extraction from 100,000 rows",
        "Two rings hidden in 20 columns; `fit`, then `transform` of all rows, in a fresh process. "
        "The area under the ROC curve is that of the first component, on new rows.",
        ("Method", "Time", "Peak memory", "Area"),
    )
    for method in METHODS:
        (seconds, area), peak = in_fresh_process(extract, method)
        report.rows.append((method, duration(seconds), f"{peak:,.0f} MB", f"{area:.3f}"))
    return report


def race(report, method, peer, X, y):
    pipeline, extractor = make_pipeline(StandardScaler(), peer), FeatureExtractor(method, 2)
    (peer_seconds, theirs), (seconds, ours) = timed_in_turns(
        lambda: pipeline.fit_transform(X, y), lambda: extractor.fit_transform(X, y), repeats=4
    )
    least = np.abs(np.diag(np.corrcoef(ours.T, theirs.T), 2)).min()
    is_approximate = any("Nystroem" in note for note in extractor.notes_)
    same = f"correlation {least:.4f}" if is_approximate else bool(least > 1 - 1e-9)
    job = f"{method}, {len(X):,} rows"
    report.race(job, type(peer).__name__, peer_seconds, seconds, same=same)


def run():
    yield large()
    report = Report(
        "Extraction beside scikit-learn",
        "Two components from 20 columns and three classes, behind a `StandardScaler`. tamiz also "
        "checks the table and computes J.",
    )
    X, y = make_classification(N_ROWS, n_informative=6, n_classes=3, random_state=0)
    race(report, "pca", PCA(2), X, y)
    race(report, "fisher", LinearDiscriminantAnalysis(), X, y)
    for n_rows in (1000, 8000):
        race(report, "kernel-pca", KernelPCA(2, kernel="rbf"), X[:n_rows], y[:n_rows])
    yield report

"""ReliefF beside fast-select, F and correlation beside scikit-learn, and how they scale."""

import time
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_selection import f_classif, f_regression

from benchmarks.harness import Report, duration, in_fresh_process, literature, timed
from tamiz import FeatureSelector
from tamiz.criteria import AnovaF, Correlation, ReliefF

MADELON_TRAINING_ROWS = 2000


def fit_scores(criterion, X, y):
    selector = FeatureSelector(criterion, n_features=20, n_jobs=2, random_state=0)
    return selector.fit(X, y).feature_scores_


def madelon_like(n_rows, n_columns):
    return make_classification(
        n_rows, n_columns, n_informative=5, n_redundant=15, n_clusters_per_class=16, random_state=0
    )


def words(n_rows, n_columns):
    """Counts in one cell of a thousand, and two classes."""
    rng = np.random.default_rng(0)
    count = n_rows * n_columns // 1000
    cells = tuple(rng.integers(0, size, count, dtype=np.int32) for size in (n_rows, n_columns))
    X = sparse.csr_array((rng.geometric(0.6, count).astype(float), cells), (n_rows, n_columns))
    return X, rng.integers(0, 2, n_rows)


def race_relief(report):
    X, y = literature("madelon") or madelon_like(MADELON_TRAINING_ROWS, 500)
    X, y = X[:MADELON_TRAINING_ROWS], y[:MADELON_TRAINING_ROWS]
    job = "ReliefF, Madelon, 2,000 by 500"
    seconds, scores = timed(partial(fit_scores, ReliefF(), X, y), repeats=5)
    try:
        import fast_select
    except ImportError:
        report.skip(job, "fast-select", seconds)
        return
    # By default it reads a column of few values as nominal, which is another job, and slower.
    peer = fast_select.ReliefF(n_neighbors=10, discrete_limit=0, backend="cpu", n_jobs=2)
    peer_seconds, _ = timed(partial(peer.fit, X, y), repeats=5)
    same = np.allclose(scores, peer.feature_importances_, rtol=0, atol=1e-4)
    report.race(job, "fast-select", peer_seconds, seconds, same=same, target=3)


def race_statistics(report):
    rng = np.random.default_rng(0)
    tables = {
        "200 by 20,000": lambda: (rng.normal(size=(200, 20_000)), rng.integers(0, 2, 200)),
        "200,000 by 100": lambda: madelon_like(200_000, 100),
        "sparse 20,000 by 200,000": partial(words, 20_000, 200_000),
    }
    for shape, make in tables.items():
        X, classes = make()
        numbers = classes + rng.normal(size=len(classes))
        for what, peer, y in (("classes", f_classif, classes), ("numbers", f_regression, numbers)):
            seconds, scores = timed(partial(fit_scores, AnovaF(), X, y))
            peer_seconds, (expected, _) = timed(partial(peer, X, y))
            same = np.allclose(scores, np.nan_to_num(expected), rtol=1e-7, atol=1e-8)
            report.race(
                f"F, {what}, {shape}", f"`{peer.__name__}`", peer_seconds, seconds, same=same
            )


def time_one_fit(criterion, make, shape):
    X, y = make(*shape)
    fit_scores(criterion, X[:300, :300], y[:300])
    start = time.perf_counter()
    fit_scores(criterion, X, y)
    return time.perf_counter() - start


def scale():
    report = Report(
        "ReliefF, F and correlation at scale",
        "One warm `fit` on two threads. The peak is that of a fresh process, with its imports and "
        "the making of the data. A tenth is a tenth of the rows, or of the sparse columns.",
        ("Job", "Time", "Peak", "Time at a tenth", "Peak at a tenth", "Limit"),
    )
    tall = ("50,000 by 100", madelon_like, (50_000, 100), (5_000, 100), 2000)
    wide = ("sparse 20,000 by 200,000", words, (20_000, 200_000), (20_000, 20_000), 1000)
    for name, criterion, (label, make, whole, tenth, limit) in (
        ("ReliefF", ReliefF(), tall),
        ("ReliefF, `sample_size=1000`", ReliefF(sample_size=1000), tall),
        ("ReliefF", ReliefF(), wide),
        ("F", AnovaF(), wide),
        ("Pearson", Correlation(), wide),
        ("Spearman", Correlation("spearman"), wide),
    ):
        seconds, peak = in_fresh_process(time_one_fit, criterion, make, whole)
        tenth_seconds, tenth_peak = in_fresh_process(time_one_fit, criterion, make, tenth)
        measured = duration(seconds), f"{peak:,.0f} MB", duration(tenth_seconds)
        goal = f"{limit / 1000:g} GB" + ("" if peak < limit else " (missed)")
        report.rows.append((f"{name}, {label}", *measured, f"{tenth_peak:,.0f} MB", goal))
    return report


def run():
    report = Report(
        "ReliefF and F",
        "A whole warm `fit` that keeps 20 columns, on two threads. fast-select works in single "
        "precision, so its weights count as the same within 1e-4. scikit-learn's functions only "
        "score the columns.",
    )
    race_relief(report)
    race_statistics(report)
    yield report
    yield scale()

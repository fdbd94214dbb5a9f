"""Selection without a target, beside the usual filters by correlation and by variance inflation."""

import importlib.util
import time

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from threadpoolctl import threadpool_limits

from benchmarks.harness import Report
from tamiz import FeatureSelector

R2 = 0.9
N_ROWS, N_COLUMNS, N_REDUNDANT = 600, 300, 10


def by_tamiz(X):
    return FeatureSelector("redundancy", n_jobs=1).fit(X).get_support(indices=True).tolist()


def by_pairs(X):
    """Drop each column that has the R2 with an earlier one that is kept."""
    squares, kept = np.corrcoef(X.T) ** 2, []
    for column in range(X.shape[1]):
        if not (squares[column, kept] >= R2).any():
            kept.append(column)
    return kept


def by_inflation(X):
    """Drop the column with the highest factor, until none is over ``1 / (1 - R2)``."""
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    kept = list(range(X.shape[1]))
    while True:
        design = np.column_stack([X[:, kept], np.ones(len(X))])
        factors = [variance_inflation_factor(design, at) for at in range(len(kept))]
        if max(factors) <= 1 / (1 - R2):
            return kept
        del kept[np.argmax(factors)]


def lowest_r2(X, kept):
    dropped, folds = np.delete(X, kept, axis=1), KFold(20, shuffle=True, random_state=0)
    predicted = cross_val_predict(LinearRegression(), X[:, kept], dropped, cv=folds)
    return r2_score(dropped, predicted, multioutput="raw_values").min()


def cpu_timed(select, X):
    with threadpool_limits(1):
        start = time.process_time()
        kept = select(X)
        return time.process_time() - start, kept


def run():
    has_peer = importlib.util.find_spec("statsmodels") is not None
    report = Report(
        "Breast cancer's 30 columns",
        f"Each method asks for an R2 of {R2}. The last column is the lowest R2 of a dropped column "
        "from all kept ones, by least squares in 20 folds.",
        ("Method", "Kept", "Lowest R2"),
    )
    X = load_breast_cancer().data
    methods = {"tamiz": by_tamiz, "One of each correlated pair": by_pairs}
    for name, select in (methods | ({"The VIF loop": by_inflation} if has_peer else {})).items():
        kept = select(X)
        report.rows.append((name, len(kept), f"{lowest_r2(X, kept):.3f}"))
    yield report

    report = Report(
        "Speed",
        f"{N_ROWS} rows. Of {N_COLUMNS} columns, {N_REDUNDANT} are sums of three others with a "
        "little noise. The loop drops the column with the highest variance inflation factor until "
        "none is over 10, so its time grows with the columns dropped. CPU time of one run, on one "
        "thread.",
    )
    random = np.random.default_rng(0)
    base = random.normal(size=(N_ROWS, N_COLUMNS - N_REDUNDANT))
    sums = base[:, : 3 * N_REDUNDANT].reshape(N_ROWS, -1, 3).sum(axis=2)
    X = np.hstack([base, sums + 0.1 * random.normal(size=sums.shape)])
    job, peer = f"{N_COLUMNS} columns", "A loop around statsmodels' VIF"
    seconds, kept = cpu_timed(by_tamiz, X)
    if has_peer:
        peer_seconds, peer_kept = cpu_timed(by_inflation, X)
        same = f"keeps {len(kept)}; the loop {len(peer_kept)}"
        report.race(job, peer, peer_seconds, seconds, same=same)
    else:
        report.skip(job, peer, seconds)
    yield report

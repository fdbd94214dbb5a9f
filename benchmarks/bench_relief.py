"""ReliefF beside fast-select."""

from functools import partial

import numpy as np

from benchmarks.filter_tables import madelon_like
from benchmarks.harness import IF_GENERATED, Report, literature, timed
from tamiz import FeatureSelector
from tamiz.criteria import ReliefF

MADELON_TRAINING_ROWS = 2000


def fit_scores(criterion, X, y):
    selector = FeatureSelector(criterion, n_features=20, n_jobs=2, random_state=0)
    return selector.fit(X, y).feature_scores_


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
    # By default it reads a column of few values as nominal, which is another job.
    peer = fast_select.ReliefF(n_neighbors=10, discrete_limit=0, backend="cpu", n_jobs=2)
    peer_seconds, _ = timed(partial(peer.fit, X, y), repeats=5)
    same = np.allclose(scores, peer.feature_importances_, rtol=0, atol=1e-4)
    report.race(job, "fast-select", peer_seconds, seconds, same=same)


def run():
    report = Report(
        "ReliefF",
        "A whole warm `fit` that keeps 20 columns, on two threads. fast-select works in single "
        "precision, so its weights count as the same within 1e-4." + IF_GENERATED,
    )
    race_relief(report)
    yield report

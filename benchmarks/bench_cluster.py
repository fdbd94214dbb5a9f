"""A wrapper around a forest on one Dask worker and on two, and what a task costs the client."""

import importlib.util
import time
from contextlib import contextmanager

import joblib
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Report, duration, timed
from tamiz import FeatureSelector, criteria
from tamiz.support.cluster import cluster_for, using_cluster

N_TURNS = 4
N_TASKS = 500
TASK_SECONDS = (0.25, 1, 10)


@contextmanager
def on_workers(count):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=count, **settings) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        yield


def select(n_columns=10, n_features=2, n_jobs=None):
    X, y = make_classification(1000, n_columns, random_state=0)
    forest = criteria.Wrapper(RandomForestClassifier(50), cv=4)
    selector = FeatureSelector(forest, n_features=n_features, n_jobs=n_jobs, random_state=0)
    selector.fit(X, y)
    return selector.result_.best.features, selector.score_


def time_select(n_jobs=None):
    select(4, 1, n_jobs)  # The workers import scikit-learn.
    return timed(lambda: select(n_jobs=n_jobs), repeats=1, warm=False)


def seconds_per_task():
    """The processor time of this process, which holds both the client and the scheduler."""
    with using_cluster():
        start = time.process_time()
        list(cluster_for(None).map(len, [("nothing",)] * N_TASKS))
        return (time.process_time() - start) / N_TASKS


def one_turn():
    """All sides close together in time, so that a slow spell of the machine hits them alike."""
    here = time_select(n_jobs=1)
    with on_workers(1):
        one = time_select()
    with on_workers(2):
        return here, one, time_select(), seconds_per_task()


def run():
    speed = Report(
        "A wrapper on a Dask cluster",
        "SFS for 2 of 10 columns around a forest of 50 trees, on 1,000 rows in 4 folds. The "
        "workers are processes of one thread on the same machine as the scheduler. Best of "
        f"{N_TURNS}, in turns, each on a new cluster.",
    )
    if importlib.util.find_spec("distributed") is None:
        speed.skip("No cluster", "Dask", time_select(n_jobs=1)[0])
        yield speed
        return
    *sides, costs = zip(*(one_turn() for _ in range(N_TURNS)), strict=True)
    (here, expected), (one, by_one), (two, by_two) = map(min, sides)
    cost = min(costs)
    speed.race("One worker", "tamiz without a cluster", here, one, same=by_one == expected)
    speed.race("Two workers", "tamiz on one worker", one, two, same=by_two == expected, target=1.6)
    speed.race("Two workers", "tamiz without a cluster", here, two, same=by_two == expected)
    yield speed

    limits = Report(
        "Where more workers stop helping",
        f"Each of {N_TASKS} empty tasks cost the client and the scheduler {duration(cost)} of "
        "processor time. The estimate is a task's length over that cost.",
        ("A task takes", "Workers that one client can keep busy"),
    )
    limits.rows += [(duration(own), f"{float(f'{own / cost:.2g}'):,.0f}") for own in TASK_SECONDS]
    yield limits

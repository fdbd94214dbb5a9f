"""A wrapper around a forest on one Dask worker and on two, and what a task costs the client."""

import importlib.util
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import fmean

import joblib
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Report, duration, runs_in_turns
from tamiz import FeatureSelector, criteria
from tamiz.utils.cluster import cluster_for, using_cluster

N_TURNS = 6
N_TASKS = 500
TASK_SECONDS = (0.25, 1, 10)


@contextmanager
def client_of(n_workers):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=n_workers, **settings) as cluster, Client(cluster) as client:
        yield client


def on(client):
    return nullcontext() if client is None else joblib.parallel_config("dask", client=client)


def select(client, n_columns=10, n_features=2):
    X, y = make_classification(1000, n_columns, random_state=0)
    forest = criteria.Wrapper(RandomForestClassifier(50), cv=4)
    selector = FeatureSelector(forest, n_features=n_features, random_state=0)
    with on(client):
        selector.fit(X, y)
    return selector.result_.best.features, selector.score_


def mean_times(*clients):
    """For each client, or None, the mean time and the answer.

    The least time would go to whichever side met the machine in a rare fast spell.
    """
    for client in clients:
        select(client, 4, 1)  # The workers import scikit-learn.
    sides = runs_in_turns(*(partial(select, own) for own in clients), repeats=N_TURNS)
    return [(fmean(run[0] for run in runs), runs[-1][1]) for runs in sides]


def seconds_per_task(client):
    """The processor time of this process, which holds both the client and the scheduler."""
    with on(client), using_cluster():
        start = time.process_time()
        list(cluster_for(None).map(len, [("nothing",)] * N_TASKS))
        return (time.process_time() - start) / N_TASKS


def run():
    speed = Report(
        "A wrapper on a Dask cluster",
        "SFS for 2 of 10 columns around a forest of 50 trees, on 1,000 rows in 4 folds. The "
        "workers are processes of one thread on the same machine as the scheduler. The mean "
        f"of {N_TURNS} runs, in turns, with both clusters up throughout.",
    )
    if importlib.util.find_spec("distributed") is None:
        speed.skip("No cluster", "Dask", mean_times(None)[0][0])
        yield speed
        return
    with client_of(2) as pair:
        with client_of(1) as single:
            (here, expected), (one, by_one), (two, by_two) = mean_times(None, single, pair)
        cost = seconds_per_task(pair)
    speed.race("One worker", "tamiz without a cluster", here, one, same=by_one == expected)
    speed.race("Two workers", "tamiz on one worker", one, two, same=by_two == expected)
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

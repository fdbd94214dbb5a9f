"""On a real cluster: a scheduler and two worker processes on the loopback interface."""

import os
import pickle
import socket
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import tamiz
from tamiz import FeatureSelector, criteria, searches
from tamiz.cli import main, runtime
from tamiz.utils.errors import ClusterError, InputError

distributed = pytest.importorskip("distributed")

X, y = make_classification(90, 5, n_informative=3, n_redundant=0, random_state=0)


def note(log, *words):
    with open(log, "a") as file:
        print(os.getpid(), *words, file=file)


def noted(log):
    """The lines that other processes wrote: a process id, then words."""
    lines = [line.split() for line in Path(log).read_text().splitlines()]
    return [(int(pid), *words) for pid, *words in lines if int(pid) != os.getpid()]


class Tree(DecisionTreeClassifier):
    """Calls `before` at the start of every fit."""

    def __init__(self, before=None):
        super().__init__(max_depth=3, random_state=0)
        self.before = before

    def fit(self, X, y):
        if self.before:
            self.before(X)
        return super().fit(X, y)


class TracedFrame(pd.DataFrame):
    """A table that notes each process in which it is unpickled."""

    def __reduce_ex__(self, protocol):
        return arrive, (self.attrs["log"], pd.DataFrame(self))


def arrive(log, frame):
    note(log)
    return frame


def wrapper(before=None, **settings):
    criterion = criteria.Wrapper(Tree(before), cv=3)
    return FeatureSelector(criterion, **{"n_features": 3, "random_state": 0} | settings)


def found(selector):
    result = selector.result_
    by_size = {size: (own.features, own.score) for size, own in result.best_by_size.items()}
    return by_size, result.n_evaluations, result.stop_reason


def local_cluster(n_workers, threads=1, processes=True):
    return distributed.LocalCluster(
        n_workers=n_workers, threads_per_worker=threads, processes=processes, memory_limit=0,
        protocol="tcp", host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )  # fmt: skip


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as own, distributed.Client(own, set_as_default=False) as client:
        client.run(lambda: Tree.__name__)  # imports this module, so that both start level
        yield client


@pytest.fixture
def dask(client):
    return lambda: joblib.parallel_config(backend="dask", client=client)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return str(tmp_path / "log")


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(tmp_path / "t.csv", index=False)

    def run(*words):
        method = ["--model", "tree", "--cv", "3", "-k", "2", "--json", "--quiet"]
        monkeypatch.setattr(
            sys, "argv", ["tamiz", "select", str(tmp_path / "t.csv"), *method, *words]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def worker_ids(client):
    return set(client.run(os.getpid).values())


def parcels(client):
    """The plugins that hold tables, on the scheduler and on the workers."""
    held = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    names = [*client.cluster.scheduler.worker_plugins, *(name for own in held for name in own)]
    return [name for name in names if name.startswith("tamiz")]


def tasks_run(log):
    return Counter(pid for pid, *_ in noted(log))


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_wrapper_runs_on_the_workers_with_no_n_jobs_and_finds_the_same(client, dask, log):
    with dask():
        there = wrapper(lambda _: note(log)).fit(X, y)
    assert found(there) == found(wrapper().fit(X, y))
    assert set(tasks_run(log)) == worker_ids(client)
    assert tasks_run(log).total() == 3 * there.result_.n_evaluations
    assert not parcels(client)


def test_one_job_stays_in_this_process(dask, log):
    with dask():
        wrapper(lambda _: note(log), n_jobs=1).fit(X, y)
    assert not noted(log)


def test_elimination_trains_its_folds_on_the_workers(dask, log):
    def eliminate(before=None):
        return FeatureSelector(criteria.Embedded(Tree(before), cv=3), random_state=0).fit(X, y)

    with dask():
        there = eliminate(lambda _: note(log))
    assert found(there) == found(eliminate())
    assert noted(log)


def test_the_table_travels_to_each_worker_once(client, dask, log, monkeypatch):
    monkeypatch.setattr("tamiz.utils.dask._BYTES_PER_PIECE", 100_000)
    frame = TracedFrame(np.random.default_rng(0).normal(size=(3000, 6)), columns=list("abcdef"))
    frame.attrs["log"] = log
    sizes = {"register_plugin": [], "submit": [], "scatter": []}

    def weigh(door, method, *args, **settings):
        sizes[door].append(len(pickle.dumps(args)))
        return method(*args, **settings)

    for door in sizes:
        monkeypatch.setattr(client, door, partial(weigh, door, getattr(client, door)))
    with dask():
        selector = wrapper().fit(frame, frame["a"] > frame["b"])
    assert selector.result_.n_evaluations == 15
    assert tasks_run(log) == dict.fromkeys(worker_ids(client), 1)
    # The frame, its numbers, the target and the folds, once; no task holds even half a column.
    assert 1 < sum(sizes["register_plugin"]) / frame.to_numpy().nbytes < 4
    assert max(sizes["submit"]) < frame["a"].nbytes / 2
    assert not sizes["scatter"]


def test_folds_and_permutations_share_one_table_and_give_the_local_answer(client, dask, log):
    frame = TracedFrame(X, columns=list("abcde"))
    frame.attrs["log"] = log
    selector = FeatureSelector("anova-f", n_features=2, random_state=0)
    settings = {"model": Tree(), "cv": 3, "permutations": 4}
    with dask():
        there = tamiz.assess(selector, frame, y, **settings)
    here = tamiz.assess(selector, frame, y, **settings)
    pd.testing.assert_frame_equal(there.folds, here.folds)
    assert (there.permutation_scores, there.p_value) == (here.permutation_scores, here.p_value)
    assert tasks_run(log) == dict.fromkeys(worker_ids(client), 1)
    assert not parcels(client)


def test_a_comparison_gives_the_local_answer(client, dask, log):
    def compare(before=None):
        methods = {"ranked": FeatureSelector("anova-f", n_features=2), "tree": wrapper()}
        return tamiz.compare(X, y, methods=methods, model=Tree(before), cv=3, random_state=0)

    with dask():
        there = compare(lambda _: note(log))
    here = compare()
    pd.testing.assert_frame_equal(*(own.table.drop(columns="seconds") for own in (there, here)))
    assert there.recommended == here.recommended
    assert set(tasks_run(log)) == worker_ids(client)


@pytest.mark.parametrize(
    ("method", "n_folds", "tasks"),
    [
        (wrapper(n_features=1), 2, {"_assess_fold"}),
        (wrapper(n_features=1), 1, {"_run_batch"}),
        (FeatureSelector("anova-f", n_features=1), 1, {"_assess_fold"}),
    ],
)
def test_work_is_split_at_the_outermost_level_that_fills_the_workers(
    dask, monkeypatch, method, n_folds, tasks
):
    from tamiz.utils.dask import Cluster

    sent, send = [], Cluster.map

    def noting(self, work, *rest):
        sent.append(work.__name__)
        return send(self, work, *rest)

    monkeypatch.setattr(Cluster, "map", noting)
    folds = [(np.arange(60), np.arange(60, 90)), (np.arange(30, 90), np.arange(30))]
    with dask():
        method.fit(X, y)
        n_for_all_rows = len(sent)
        tamiz.assess(method, X, y, model=Tree(), cv=folds[:n_folds])
    assert set(sent[2 * n_for_all_rows :]) == tasks


def test_a_model_gets_one_thread_whatever_it_and_the_worker_ask_for(client, dask, log):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    client.run(lambda: threadpool_limits(2, "blas") and None)
    selector = wrapper(lambda _: note(log, joblib.effective_n_jobs(-1), *blas_threads()))
    with dask():
        selector.fit(X, y)
    assert {tuple(words) for _, *words in noted(log)} == {("1", "1")}
    assert list(client.run(blas_threads).values()) == [{2}, {2}]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_workers_threads_do_not_draw_from_liblinears_one_generator_at_once():
    rng = np.random.default_rng(0)
    noise, labels = 100 * rng.normal(size=(600, 4)), rng.integers(2, size=600)

    def slope(model, *_):
        return model.coef_.sum()

    def fit():
        unsettled = criteria.Wrapper(LinearSVC(dual=True, max_iter=500), slope, cv=3)
        return found(FeatureSelector(unsettled, n_features=2, random_state=0).fit(noise, labels))

    with (
        local_cluster(1, threads=4, processes=False) as own,
        distributed.Client(own, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        there = fit()
    assert there == fit()


def test_under_an_outer_level_on_the_cluster_a_fit_stays_on_its_worker(dask):
    pipeline = make_pipeline(wrapper(n_features=1), Tree())
    with dask():
        there = cross_val_score(pipeline, X, y, cv=2, n_jobs=-1)
    assert there.tolist() == cross_val_score(pipeline, X, y, cv=2).tolist()


def test_a_failing_model_is_reported_as_it_is_locally(client, dask):
    with dask(), pytest.raises(InputError, match=r"Tree failed on the columns 'x0' \(ZeroDiv"):
        wrapper(lambda _: 1 / 0).fit(X, y)
    assert not parcels(client)


def test_a_time_limit_cancels_the_fits_that_are_left(dask, log):
    wide = np.random.default_rng(0).normal(size=(len(y), 100))
    slow = wrapper(lambda _: (note(log), time.sleep(0.05)), n_features=1, time_limit=0.5)
    with dask():
        assert slow.fit(wide, y).result_.stop_reason == "time_limit"
        wrapper(n_features=1).fit(X, y)  # would queue behind them
    assert len(noted(log)) < 100  # of 300


def test_the_command_finds_the_same_with_a_scheduler(client, command):
    n_before = client.cluster.scheduler.n_tasks
    there = command("--scheduler", client.scheduler.address)
    assert client.cluster.scheduler.n_tasks > n_before
    assert there[0] == 0
    assert there == command("--jobs", "1")


def test_the_command_says_if_it_had_no_work_for_the_cluster(client, command):
    status, _, err = command("--scheduler", client.scheduler.address, "--model", "knn")
    assert status == 0
    assert err.startswith("Warning: The cluster got no work.")


def test_the_table_of_a_client_that_vanishes_is_freed(client):
    from tamiz.utils.dask import Broadcast

    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        Broadcast(other, X).send()
        assert len(parcels(client)) == 3
    wait_for(lambda: not parcels(client))


def test_a_worker_killed_in_mid_search_loses_nothing(client, dask, log):
    ours = worker_ids(client)

    def die_once(X):
        if X.shape[1] == 2 and os.getpid() == min(ours):
            note(log)
            psutil.Process().kill()

    with dask():
        there = wrapper(die_once).fit(X, y)
    assert noted(log) == [(min(ours),)]
    assert found(there) == found(wrapper().fit(X, y))
    client.wait_for_workers(2)


def test_a_connection_lost_in_mid_search_is_an_error(client):
    own = distributed.Client(client.scheduler.address, set_as_default=False)

    class Severing(searches.Search):
        def run(self, evaluator, space):
            evaluator.score((0,))
            own.close()
            evaluator.score((1,))

    lost = pytest.raises(ClusterError, match=r"was lost.*`checkpoint`")
    with joblib.parallel_config(backend="dask", client=own), lost:
        wrapper(search=Severing(), n_features=1).fit(X, y)
    wait_for(lambda: not parcels(client))


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_is_an_error(command, monkeypatch, listens):
    monkeypatch.setattr(runtime, "_SECONDS_TO_ANSWER", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        status, out, err = command("--scheduler", address)
    assert (status, out) == (2, "")
    assert err.startswith(f"Error: Cannot reach a Dask scheduler at '{address}' (no answer in 0.3")


def test_a_scheduler_without_workers_is_an_error():
    with (
        local_cluster(0) as empty,
        distributed.Client(empty, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client, wait_for_workers_timeout=0.2),
        pytest.raises(ClusterError, match=r"no workers.*dask worker tcp://127"),
    ):
        wrapper().fit(X, y)


def test_without_dask_the_message_names_the_install_command(command, monkeypatch):
    monkeypatch.delitem(sys.modules, "tamiz.utils.dask", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        status, _, err = command("--scheduler", f"127.0.0.1:{silent.getsockname()[1]}")
    assert status == 2
    assert "pip install 'dask[distributed]'" in err
    assert "pip install '.[dask]'" in err

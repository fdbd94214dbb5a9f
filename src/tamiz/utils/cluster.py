"""Find the Dask cluster that joblib was told to use."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import joblib

if TYPE_CHECKING:
    from tamiz.utils.dask import Cluster

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def using_cluster() -> Iterator[None]:
    """Let `cluster_for` find joblib's Dask cluster, and at the end free what was sent to it.

    Meanwhile joblib itself stays on this machine: its Dask backend heeds no `n_jobs`, and would
    send every forest's trees, with their rows, to the cluster one by one.
    """
    backend = _dask_backend()
    if backend is None:
        yield
        return
    from tamiz.utils.dask import Cluster

    with ExitStack() as stack:
        if is_in_worker():  # of an outer level, such as a grid search, which has the cluster
            stack.enter_context(joblib.parallel_config(backend="sequential"))
        else:
            stack.enter_context(joblib.parallel_config(backend="threading", n_jobs=1))
            cluster = stack.enter_context(closing(Cluster(backend)))
            stack.callback(_current.reset, _current.set(cluster))
        yield


def cluster_for(n_jobs: int | None) -> "Cluster | None":
    """The cluster in use. One job means this process; any other count means all of its workers."""
    return None if n_jobs == 1 else _current.get()


def count_workers(n_jobs: int | None) -> int:
    """How many tasks can run at once, on the cluster or else on joblib's backend."""
    cluster = cluster_for(n_jobs)
    return int(joblib.effective_n_jobs(n_jobs)) if cluster is None else cluster.n_workers()


def is_in_worker() -> bool:
    """Whether this code runs in a task of a Dask worker."""
    if (distributed := sys.modules.get("distributed")) is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def _dask_backend() -> object:
    """joblib's Dask backend, if this fit or one around it was started under it."""
    if (outer := _current.get()) is not None:
        return outer.backend
    backend, _ = joblib.parallel.get_active_backend()
    return backend if hasattr(backend, "client") else None  # only Dask's has one

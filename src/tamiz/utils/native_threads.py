"""Keep BLAS and OpenMP to one thread for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_changing = threading.Lock()
# One for each task that is running, oldest first.
_blas_limits: list[Any] = []


@cache
def _blas_pools() -> Any:
    """NumPy's and SciPy's. A loop that calls them in turn is ten times slower on their threads,
    since each one's idle threads keep the cores from the other's."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or a function with many small products, as the learners and the tests have.

    BLAS's threads spin while they wait for each other. Where one lacks a core, each product waits
    for the scheduler, and the work takes ten times as long.
    """
    with one_thread(_blas_pools()):
        yield


@contextmanager
def one_thread(pools: Any) -> Iterator[None]:
    """Limit the libraries of a `ThreadpoolController`. Several threads may do so at once.

    OpenMP has a limit for each thread. BLAS has one for the process, so the last task to end
    restores what the first one found.
    """
    with _controlling_blas():
        _blas_limits.append(pools.select(user_api="blas").limit(limits=1))
    try:
        with pools.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _controlling_blas():
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@contextmanager
def _controlling_blas() -> Iterator[None]:
    """Let this thread limit OpenBLAS. Recent threadpoolctl lets only the first to do so."""
    free = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    with _changing:
        free(force=True)
        try:
            yield
        finally:
            free(force=True)

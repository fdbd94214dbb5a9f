"""Keep BLAS and OpenMP to one thread while tasks run in a process that is not ours."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import OpenBLASController

_changing = threading.Lock()
# One for each task that is running, oldest first.
_blas_limits: list[Any] = []


@contextmanager
def one_thread(pools: Any) -> Iterator[None]:
    """Limit the libraries of a `ThreadpoolController`. Several threads may do so at once.

    OpenMP has a limit for each thread. BLAS has one for the process, so the last task to end
    restores what the first one found.
    """
    with _in_control():
        _blas_limits.append(pools.select(user_api="blas").limit(limits=1))
    try:
        with pools.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _in_control():
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@contextmanager
def _in_control() -> Iterator[None]:
    """Recent threadpoolctl heeds only the thread that first limited OpenBLAS, until it is freed."""
    free = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    with _changing:
        free(force=True)
        try:
            yield
        finally:
            free(force=True)

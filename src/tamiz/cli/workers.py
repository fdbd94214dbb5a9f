"""Keep Ctrl-C from joblib's workers, which would each print a traceback. The command ends them."""

import signal
from multiprocessing import resource_tracker
from typing import Any

import joblib
from joblib.parallel import LokyBackend


class _Shielded(LokyBackend):  # type: ignore[misc]
    """Workers start when a task is submitted, and inherit the signals that are blocked then."""

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        resource_tracker.ensure_running()  # or its start would lift the block
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return super().submit(*args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def shield_workers() -> None:
    if hasattr(signal, "pthread_sigmask"):
        joblib.register_parallel_backend("loky", _Shielded)

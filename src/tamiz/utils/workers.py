"""Worker processes for a command: they leave Ctrl-C to it, and end when it does.

Each worker imports this module as it starts, so it imports little.
"""

import os
import signal
import threading
import time
from multiprocessing import resource_tracker
from typing import Any

import psutil
from joblib.parallel import LokyBackend

_SECONDS_BETWEEN_LOOKS = 0.5


class CommandWorkers(LokyBackend):  # type: ignore[misc]
    """joblib's usual backend, for `joblib.parallel_config`, with workers tied to this process."""

    def configure(self, *args: Any, **kwargs: Any) -> Any:
        return super().configure(*args, **kwargs, initializer=_follow, initargs=(os.getpid(),))

    if os.name == "posix":

        def submit(self, *args: Any, **kwargs: Any) -> Any:
            """Workers start here. With SIGINT blocked, they are deaf to it while they import."""
            resource_tracker.ensure_running()  # or its start would lift the block
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                return super().submit(*args, **kwargs)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    """End this process once its parent has: it then has another parent, or on Windows none."""
    while (found := psutil.Process().parent()) is not None and found.pid == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)

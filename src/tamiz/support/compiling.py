"""Watch Numba compile, which takes seconds on a first run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Watcher(event.Listener):  # type: ignore[misc]
    """Compilations nest, and Numba runs them under one lock."""

    def __init__(self) -> None:
        self.depth = 0
        self.began = self.seconds = 0.0
        self.callbacks: list[Callable[[], None]] = []

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.began = time.monotonic()
            for callback in self.callbacks:
                callback()

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.monotonic() - self.began


_watcher = _Watcher()
event.register("numba:compile", _watcher)


def compile_seconds() -> float:
    """The time that this process has spent compiling."""
    return _watcher.seconds + (time.monotonic() - _watcher.began if _watcher.depth else 0)


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    _watcher.callbacks.append(callback)
    try:
        yield
    finally:
        _watcher.callbacks.remove(callback)

"""Collect the warnings of some work, to give them again in another place or process."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tamiz.support.errors import TamizWarning

Heard = list[tuple[type[Warning], str]]


class _Listener:
    """Python keeps one warning state for all threads, so those that listen share one hook."""

    def __init__(self) -> None:
        self._lock, self._own = threading.Lock(), threading.local()
        self._count, self._hooked, self._show = 0, ExitStack(), warnings.showwarning

    @contextmanager
    def __call__(self) -> Iterator[Heard]:
        heard: Heard = []
        before, self._own.heard = getattr(self._own, "heard", None), heard
        with self._lock:
            self._count += 1
            if self._count == 1:
                self._hook()
        try:
            yield heard
        finally:
            self._own.heard = before
            with self._lock:
                self._count -= 1
                if self._count == 0:
                    self._hooked.close()

    def _hook(self) -> None:
        self._hooked.enter_context(warnings.catch_warnings(action="always", category=TamizWarning))
        if warnings.showwarning != self._hear:
            self._show, warnings.showwarning = warnings.showwarning, self._hear

    def _hear(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if (heard := getattr(self._own, "heard", None)) is None:
            self._show(message, category, *place, **more)
        else:
            heard.append((category, str(message)))


listening = _Listener()


def repeat(heard: Heard) -> None:
    """Warn the caller of the function that calls this."""
    for category, text in heard:
        warnings.warn(text, category, stacklevel=3)

"""Collect the warnings of each fold, so that one that repeats is shown once."""

import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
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


def once_each(overall: Heard, by_fold: Sequence[Heard] = (), prefix: str = "") -> Heard:
    """One warning of each kind; one that only folds gave says in how many of them."""
    kinds = {_kind(text): (category, prefix + text) for category, text in overall}
    folds = [{_kind(text): (category, text) for category, text in own} for own in by_fold]
    counts = Counter(kind for fold in folds for kind in fold)
    for kind, (category, text) in (pair for fold in folds for pair in fold.items()):
        where = f"In {counts[kind]} of {len(folds)} folds: "
        kinds.setdefault(kind, (category, prefix + where + text))
    return list(kinds.values())


def repeat(heard: Heard) -> None:
    """Warn the caller of the function that calls this."""
    for category, text in heard:
        warnings.warn(text, category, stacklevel=3)


def _kind(text: str) -> str:
    """Folds differ in the counts and the names that a warning quotes."""
    return re.sub(r"'[^']*'(, )?|\d[\d,.]*", "", text)

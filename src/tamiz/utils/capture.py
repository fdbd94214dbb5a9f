"""Capture the warnings of some work, to give them again in another place or process, once each."""

import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from tamiz.utils.errors import InputError, TamizWarning

Captured = list[tuple[type[Warning], str]]


class _Capture:
    """Collects the warnings of the calling thread in a list, for the length of a block.

    Python keeps one warning state for all threads, so those that capture share one hook.
    """

    def __init__(self) -> None:
        self._lock, self._per_thread = threading.Lock(), threading.local()
        self._count, self._hooked, self._show = 0, ExitStack(), warnings.showwarning

    @contextmanager
    def __call__(self) -> Iterator[Captured]:
        captured: Captured = []
        before, self._per_thread.captured = getattr(self._per_thread, "captured", None), captured
        with self._lock:
            self._count += 1
            if self._count == 1:
                self._hook()
        try:
            yield captured
        finally:
            self._per_thread.captured = before
            with self._lock:
                self._count -= 1
                if self._count == 0:
                    self._hooked.close()

    def _hook(self) -> None:
        self._hooked.enter_context(warnings.catch_warnings(action="always", category=TamizWarning))
        if warnings.showwarning != self._record:
            self._show, warnings.showwarning = warnings.showwarning, self._record

    def _record(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if (captured := getattr(self._per_thread, "captured", None)) is None:
            self._show(message, category, *place, **more)
        else:
            captured.append((category, str(message)))


capture_warnings = _Capture()


def warn_again(captured: Captured) -> None:
    """Issue captured warnings, as coming from the line that called the calling function."""
    for category, text in captured:
        warnings.warn(text, category, stacklevel=3)


@contextmanager
def recording_warnings() -> Iterator[Captured]:
    """Capture the warnings of a block, and issue them when it ends, also by an error."""
    captured: Captured = []
    try:
        with capture_warnings() as captured:
            yield captured
    finally:
        warn_again(captured)


def once_each(overall: Captured, by_fold: Sequence[Captured] = ()) -> Captured:
    """One warning of each kind; one that only folds gave says in how many of them."""
    kinds = {_kind(text): (category, text) for category, text in overall}
    folds = [{_kind(text): (category, text) for category, text in captured} for captured in by_fold]
    counts = Counter(kind for fold in folds for kind in fold)
    for kind, (category, text) in (pair for fold in folds for pair in fold.items()):
        where = f"In {counts[kind]} of {len(folds)} folds: "
        kinds.setdefault(kind, (category, where + text))
    return list(kinds.values())


def _kind(text: str) -> str:
    """A warning's text without its counts and quoted names, in which folds differ."""
    return re.sub(r"'[^']*'(, )?|\d[\d,.]*", "", text)


def as_notes(captured: Captured) -> list[str]:
    """The texts of tamiz's own warnings."""
    return [text for category, text in captured if category is TamizWarning]


def one_line(error: Exception) -> str:
    """An error on one line, without its full stop."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split()).rstrip(".")

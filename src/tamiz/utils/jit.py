"""The one decorator that compiles a kernel, and a watch on the time that Numba spends compiling.

A kernel may call kernels of its own file only: Numba's disk cache does not notice a change in
another file. Kernels never use `prange`, which can abort the process under `fork` or concurrent
callers; they release the GIL and run on the threads of a `Context`.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with Numba, as ``@kernel`` or with Numba's options: ``@kernel(inline="always")``."""
    settings = {"nogil": True, "error_model": "numpy", **options}

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # nowhere to write the cache, as in a read-only install
            return cast(Function, numba.njit(**settings)(function))

    return compiled if function is None else compiled(function)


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

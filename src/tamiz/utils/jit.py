"""The one decorator that compiles a kernel, and a watch on the time that Numba spends compiling.

A kernel may call kernels of its own file only: Numba's disk cache does not notice a change in
another file. Kernels never use `prange`, which can abort the process under `fork` or concurrent
callers; they release the GIL and run on the threads of a `Context`.

The subclasses here use private names of Numba, which is why `pyproject.toml` caps its version.
Other code that the process compiles is not affected.
"""

import gc
import pickle
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core import caching, event, registry

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKSUM_MARK = b"crc32"


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with Numba, as ``@kernel`` or with Numba's options: ``@kernel(inline="always")``."""

    def compiled(function: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return function
        dispatcher = _Kernel(function, locals={}, targetoptions=_OPTIONS | options)
        with suppress(RuntimeError):  # nowhere to write the cache, as in a read-only install
            dispatcher._cache = _DiskCache(function)
        return dispatcher

    return compiled if function is None else compiled(function)


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Other kernels call a twin of this one, which compiles no wrapper for Python.

    The twin becomes part of its caller, and is cached with that.
    """

    @cached_property
    def _twin(self) -> Any:
        return numba.jit(self.py_func, **self.targetoptions, no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        return self._twin._numba_type_


class _DiskCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, in which a damaged file or a full disk only costs a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, *args: Any) -> Any:
        try:
            return super().load_overload(*args)
        except Exception:  # unpickling damaged bytes can raise anything
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, *args: Any) -> None:
        with suppress(OSError):
            super().save_overload(*args)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code would crash the process, so a checksum follows each pickle."""

    def _dump(self, content: Any) -> bytes:
        data: bytes = super()._dump(content)
        return data + _CHECKSUM_MARK + zlib.crc32(data).to_bytes(4)

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        body, mark, checksum = data[:-9], data[-9:-4], data[-4:]
        if mark == _CHECKSUM_MARK and zlib.crc32(body).to_bytes(4) != checksum:
            return None
        return pickle.loads(data)


class _Watcher(event.Listener):  # type: ignore[misc]
    """Times the compilation of kernels, which Numba runs one at a time.

    It also pauses the garbage collector, which would scan the compiler's objects again and again.
    """

    def __init__(self) -> None:
        self.is_busy = self._was_collecting = False
        self.began = self.seconds = 0.0
        self.callbacks: list[Callable[[], None]] = []

    def on_start(self, compilation: Any) -> None:
        if isinstance(compilation.data["dispatcher"], _Kernel):
            self.began, self._was_collecting = time.monotonic(), gc.isenabled()
            self.is_busy = True
            gc.disable()
            for callback in self.callbacks:
                callback()

    def on_end(self, compilation: Any) -> None:
        if isinstance(compilation.data["dispatcher"], _Kernel):
            self.is_busy = False
            self.seconds += time.monotonic() - self.began
            if self._was_collecting:
                gc.enable()


_watcher = _Watcher()
event.register("numba:compile", _watcher)


def compile_seconds() -> float:
    """The time that this process has spent compiling kernels."""
    return _watcher.seconds + (time.monotonic() - _watcher.began if _watcher.is_busy else 0)


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Within a block, call `callback` whenever a kernel starts to compile."""
    _watcher.callbacks.append(callback)
    try:
        yield
    finally:
        _watcher.callbacks.remove(callback)

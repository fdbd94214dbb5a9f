"""The one decorator that compiles a kernel.

A kernel may call kernels of its own file only: Numba's disk cache does not notice a change in
another file. Kernels never use `prange`, which can abort the process under `fork` or concurrent
callers; they release the GIL and run on the threads of a `Context`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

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

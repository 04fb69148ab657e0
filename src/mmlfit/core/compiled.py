"""The decorators behind every compiled kernel."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_stamps: dict[str, set[str]] = {}


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division follows NumPy: no exceptions."""
    return _compile(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered so that loops use SIMD. NaN and inf still work."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inner(function: Function) -> Function:
    """A kernel that only other kernels may call. It needs no wrapper, so it compiles sooner."""
    _source_stamps(function)
    return cast(Any, njit)(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(
        function
    )


def _compile(function: Any, fastmath: bool | set[str]) -> Any:
    kernel = cast(Any, njit)(
        nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
    )(function)
    if not isinstance(kernel, Dispatcher):  # NUMBA_DISABLE_JIT
        return kernel
    # With nowhere writable the kernel still runs, compiled afresh in each process.
    with suppress(RuntimeError):
        kernel.enable_caching()
    # Numba stamps a cache with one file only, so a caller would keep an edited helper's old code.
    with suppress(AttributeError):
        cast(Any, kernel)._cache._cache_file._source_stamp = sorted(_source_stamps(function))
    return kernel


def _source_stamps(function: Any) -> set[str]:
    """Stamp the function's file, and the kernels and records that its module imports."""
    if function.__module__ not in _stamps:
        stamps = {_digest(function.__code__.co_filename)}
        for value in function.__globals__.values():
            if isinstance(value, Dispatcher):
                stamps |= _stamps.get(value.py_func.__module__, set())
            elif isinstance(value, type) and hasattr(value, "_fields"):
                stamps.add(repr(value._fields))
        _stamps[function.__module__] = stamps
    return _stamps[function.__module__]


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()

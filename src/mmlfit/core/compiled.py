"""The decorators behind every compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.dispatcher import Dispatcher

from mmlfit.core.fingerprint import source_digest
from mmlfit.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division follows NumPy: no exceptions."""
    return _cached(_kernel(function, nogil=True, fastmath=False))


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered so that loops use SIMD. NaN and inf still work."""
    return _cached(_kernel(function, nogil=True, fastmath={"reassoc", "contract", "nsz"}))


def inner(function: Function) -> Function:
    """A kernel that only other kernels may call. It needs no wrapper, so it compiles sooner."""
    return _kernel(function, no_cpython_wrapper=True)


def _kernel(function: Any, **options: Any) -> Any:
    with suppress(OSError):  # Not every function comes from a file.
        source_digest(function.__module__)  # Now, while the file is what was loaded.
    return cast(Any, njit)(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _cached(kernel: Any) -> Any:
    if isinstance(kernel, Dispatcher):  # It is not under NUMBA_DISABLE_JIT.
        cast(Any, kernel)._cache = KernelCache(kernel)
    return kernel

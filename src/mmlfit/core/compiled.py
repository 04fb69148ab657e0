"""The decorators behind every compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from llvmlite import binding
from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.dispatcher import Dispatcher

from mmlfit.core.fingerprint import source_digest
from mmlfit.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division follows NumPy: no exceptions."""
    return _cached(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """As `compiled`, but sums may be reordered so that loops use SIMD. NaN and inf still work."""
    return _cached(function, fastmath={"reassoc", "contract", "nsz"})


def inner(function: Function) -> Function:
    """A kernel that only other kernels may call. It has no machine code of its own to compile."""
    return _kernel(function, no_cpython_wrapper=True, pipeline_class=_ForLinking)


def helper(function: Function) -> Function:
    """An `inner` kernel, compiled once. Numba would compile it for each constant passed to it.

    Its public `overload` ignores constants too, but compiles again for each caller's options.
    """
    kernel: Any = inner(function)
    if resolve := getattr(kernel, "get_call_template", None):  # Not under NUMBA_DISABLE_JIT.
        kernel.get_call_template = lambda args, kws: resolve(tuple(map(types.unliteral, args)), kws)
    return kernel


def bare_helper(function: Function) -> Function:
    """A `helper` that makes and returns no array, and so need not count references to any."""
    kernel = helper(function)
    getattr(kernel, "targetoptions", {}).update(_nrt=False, fastmath={"contract"})
    return kernel


class _LinkedLibrary(JITCodeLibrary):
    """Each caller optimises its own copy and makes machine code of it, so neither is done here."""

    def _optimize_final_module(self: Any) -> None:
        pass

    def _finalize_final_module(self: Any) -> None:
        self._finalize_dynamic_globals()
        # Numba writes to each function's environment, which must therefore exist.
        names = (one.name for one in self._final_module.global_variables if "NumbaEnv" in one.name)
        text = "\n".join(f'@"{name}" = common global ptr null' for name in names)
        self._codegen._add_module(binding.parse_assembly(text))
        self._finalized = True


class _SealedLibrary(JITCodeLibrary):
    """It calls its own copies of its callees, and never those that the process already has.

    Those may sum in another order, so a result would depend on what was compiled or loaded first.
    """

    def _optimize_final_module(self: Any) -> None:
        cast(Any, super())._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr and function.name.startswith("_Z"):
                function.linkage = binding.Linkage.internal


class _ForLinking(Compiler):
    library_type: Any = _LinkedLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library_type(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return cast(Any, super()).compile_extra(func)


class _ForCalling(_ForLinking):
    library_type = _SealedLibrary


def _kernel(function: Any, **options: Any) -> Any:
    with suppress(OSError):  # Not every function comes from a file.
        source_digest(function.__module__)  # Now, while the file is what was loaded.
    return cast(Any, njit)(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _cached(function: Any, fastmath: bool | set[str]) -> Any:
    kernel = _kernel(function, nogil=True, fastmath=fastmath, pipeline_class=_ForCalling)
    if isinstance(kernel, Dispatcher):  # It is not under NUMBA_DISABLE_JIT.
        cast(Any, kernel)._cache = KernelCache(kernel)
    return kernel

"""What keeps kernels that pass large records about quick to compile, and to run."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from mmlfit.core.compiled import bare_helper

NO_LOGS = (0.0, 1.0)
"""A sum of logarithms, held as a part that is done and a product whose logarithm is still due."""
_FLUSH = 1e100


@bare_helper
def with_log(logs: tuple[float, float], value: float) -> tuple[float, float]:
    done, product = logs[0], logs[1] * value
    return (done, product) if 1 / _FLUSH < product < _FLUSH else (done + math.log(product), 1.0)


@bare_helper
def log_sum(logs: tuple[float, float]) -> float:
    return logs[0] + math.log(logs[1])


def on_stack(size: int) -> Any:
    """Like ``np.empty(size)``, but for indexing alone.

    No array can overlap it, so with a size known at compile time it is held in registers.
    """
    return np.empty(size)


@intrinsic
def _allocate(_: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.alloca(context.get_value_type(types.float64), size=arguments[0])

    return types.CPointer(types.float64)(types.intp), generate


@overload(on_stack, inline="always")
def _on_stack(size: Any) -> Any:
    def allocate(size: Any) -> Any:
        return _allocate(size)  # type: ignore[call-arg]

    return allocate

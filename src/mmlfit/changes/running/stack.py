"""A few floats that live only as long as a kernel's call."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload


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

"""What lets one filter run in registers, on floats or on `Lanes` of them."""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic, overload

from mmlfit.core.compiled import bare_helper, helper
from mmlfit.kernels import lanes

Number = Any
"""A float, or `Lanes`."""
NO_LOGS = (0.0, 1.0)
"""A sum of logarithms, held as a part that is done and a product whose logarithm is still due."""
_FLUSH = 1e100


def logarithm(value: Number) -> Number:
    return math.log(value)


def at_least(value: Number, floor: float) -> Number:
    return max(value, floor)


def _is_moderate(value: Number) -> bool:
    return 1 / _FLUSH < value < _FLUSH


@overload(logarithm, strict=False)
def _logarithm(value: Any) -> Any:
    log = math.log if value == types.float64 else lanes.positive_log
    return lambda value: log(value)


@overload(at_least, strict=False)
def _at_least(value: Any, floor: Any) -> Any:
    larger = max if value == types.float64 else lanes.maximum
    return lambda value, floor: larger(value, floor)


@overload(_is_moderate, strict=False)
def _are_moderate(value: Any) -> Any:
    if value == types.float64:
        return _is_moderate
    return lambda value: lanes.largest(lanes.maximum(value, 1 / value)) < _FLUSH


@bare_helper
def with_log(logs: tuple[Number, Number], value: Number) -> tuple[Number, Number]:
    done, product = logs[0], logs[1] * value
    if not _is_moderate(product):
        done, product = done + logarithm(product), 1.0
    return done, product


@bare_helper
def log_sum(logs: tuple[Number, Number]) -> Number:
    return logs[0] + logarithm(logs[1])


@helper
def in_lanes(table: Any) -> lanes.LaneArray:
    """A view of a table whose rows hold a multiple of `LANES` floats."""
    return lanes.lanes(table.reshape(len(table), table.shape[1] // lanes.LANES, lanes.LANES))


def _on_stack(_: Any, size: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.alloca(context.get_value_type(like), size=arguments[0])

    return types.CPointer(like)(types.intp, like), generate


on_stack: Any = intrinsic(_on_stack)
"""Room for ``size`` numbers ``like`` one, for indexing alone.

No array can overlap it, so with a size known at compile time it is held in registers.
"""

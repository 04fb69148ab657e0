"""A Numba number type that holds eight floats, one for each of eight parameter points.

A filter is a recursion in time, which a compiler cannot vectorise, but every search and sampler
wants it at many points. A kernel written as plain scalar code on `Lanes` runs eight points in
SIMD registers for little more than the cost of one. Python sees an array of lanes as a float
array whose last axis has length `LANES`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, ir_utils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model
from numba.extending import type_callable as typing_of
from numba.np.arrayobj import populate_array

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import inner

LANES = 8  # one AVX-512 register, or two of AVX2, or four of NEON

Lanes = Any
LaneArray = Any

# Callers leave out the first argument, which a type checker cannot know.
_intrinsic: Any = intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_SCALARS = (types.Float, types.Integer)
_LOWEST = -1e100  # stands for a failed point's log weight: below any real one, yet finite
_MANTISSA_BITS, _ROOT_HALF_BITS = 52, int(np.sqrt(0.5).view(np.int64))
_LAST_POWER = 19  # With m within a factor of root 2 of 1, the next term is below rounding.


class _LanesType(types.Type):
    """Plain numbers convert to it, so ``total = 0.0`` can start a sum of lanes."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _SCALARS) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, _SCALARS) else None


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@lower_cast(types.Float, _LanesType)
@lower_cast(types.Integer, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define_arithmetic(function: Callable[..., Any], instruction: str) -> None:
    @typing_of(function)
    def _(context: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        left, right = (context.cast(builder, value, kind, _lanes) for value, kind in pairs)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    lower_builtin(function, _LanesType, _LanesType)(lower)
    lower_builtin(function, _LanesType, types.Number)(lower)
    lower_builtin(function, types.Number, _LanesType)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_arithmetic(getattr(operator, _name), _instruction)
    _define_arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _operation(name: str, result: Any, *first: Any) -> Any:
    """What generates a call of one of LLVM's own functions, with ``first`` before its values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = [*first, *values]
        kind = ir.FunctionType(context.get_value_type(result), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, values)

    return generate


def _unary(name: str, result: Any = _lanes, *first: Any) -> Any:
    return _intrinsic(lambda typing, value: (result(_lanes), _operation(name, result, *first)))


log, exp, sqrt = _unary("log"), _unary("exp"), _unary("sqrt")

# Across the lanes: the largest, ignoring NaN, and the sum.
largest = _unary("vector.reduce.fmax", types.float64)
total = _unary("vector.reduce.fadd", types.float64, ir.DoubleType()(0))


@_intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    """The larger in each lane. A NaN gives way to the other value."""
    return _lanes(_lanes, _lanes), _operation("maxnum", _lanes)


@_intrinsic
def positive_log(typing: Any, value: Any) -> Any:
    """As `log` for finite values above 1e-300, and four times as fast: it stays in the registers.

    With ``value = m 2**e`` and ``s = (m - 1) / (m + 1)``, it is ``e ln 2 + 2 arctanh s``.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, fused = ir.VectorType(ir.IntType(64), LANES), {"flags": ["contract"]}
        bits, shift, one = builder.bitcast(values[0], whole), whole(_MANTISSA_BITS), _VECTOR(1.0)
        exponent = builder.ashr(builder.sub(bits, whole(_ROOT_HALF_BITS)), shift)
        m = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _VECTOR)
        s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        # Zero, unless the value is NaN or infinite.
        square, series = builder.fmul(s, s), builder.fsub(values[0], values[0])
        for power in range(_LAST_POWER, 0, -2):
            series = builder.fadd(
                builder.fmul(series, square, **fused), _VECTOR(2 / power), **fused
            )
        e = builder.sitofp(builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES)), _VECTOR)
        return builder.fadd(builder.fmul(e, _VECTOR(math.log(2))), builder.fmul(series, s))

    return _lanes(_lanes), generate


@_intrinsic
def lane(typing: Any, value: Any, index: Any) -> Any:
    """The float in one lane."""
    signature = types.float64(_lanes, types.intp)
    return signature, lambda context, builder, _, values: builder.extract_element(*values)


@_intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """View a contiguous float array, whose last axis has length `LANES`, as an array of lanes."""
    if array.dtype != types.float64 or array.layout != "C":
        return None
    view_type = types.Array(_lanes, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(view_type)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=8 * LANES,
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, array, values[0])
        return view._getvalue()

    return view_type(array), generate


def _note_view(view: str, arguments: Any, *aliases: Any) -> None:
    ir_utils._add_alias(view, arguments[0].name, *aliases)


# Unless Numba knows that a view shares its array's memory, it may drop writes as dead code.
ir_utils.alias_func_extensions["lanes", __name__] = _note_view


@inner
def vector(size: int) -> LaneArray:
    """A vector of lanes, all zero."""
    return lanes(np.zeros((size, LANES)))


@inner
def matrix(rows: int, columns: int) -> LaneArray:
    """A matrix of lanes, all zero."""
    return lanes(np.zeros((rows, columns, LANES)))


@inner
def defined(value: Lanes) -> Lanes:
    """A point where a kernel failed has no weight, and its NaN must not spread."""
    return maximum(value, _LOWEST)


@inner
def normalise(weight: LaneArray) -> tuple[float, float]:
    """Turn log weights into shares, in place. Returns the log of their sum, and its error."""
    top, mass, squares = _LOWEST, 0.0, 0.0
    for block in range(weight.size):
        top = max(top, largest(weight[block]))
    for block in range(weight.size):
        weight[block] = exp(defined(weight[block]) - top)
        mass += total(weight[block])
    for block in range(weight.size):
        weight[block] /= mass
        squares += total(weight[block] * weight[block])
    return top + math.log(mass), math.sqrt(max(squares - 1 / (weight.size * LANES), 0.0))


def to_blocks(points: FloatArray) -> FloatArray:
    """Lay (m, k) points out as (blocks, k, LANES), padded with copies of the last point."""
    count = -(-len(points) // LANES)
    padded = points.take(np.arange(count * LANES), axis=0, mode="clip")
    return padded.reshape(count, LANES, points.shape[1]).transpose(0, 2, 1).copy()


def from_blocks(blocks: FloatArray) -> FloatArray:
    """Undo `to_blocks`, padding included: (blocks, k, LANES) to (blocks * LANES, k)."""
    return blocks.transpose(0, 2, 1).reshape(len(blocks) * LANES, blocks.shape[1])

"""Array types, and the one door through which users' numbers come in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
ComplexArray = NDArray[np.complex128]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

# Past this, log-gamma would lose the digits that rank models.
_MOST_WEIGHT = 1e13


def as_floats(
    values: Any, name: str = "y", *, ndim: tuple[int, ...] = (1,), gaps: bool = False
) -> FloatArray:
    """Copy numbers into a writable, contiguous float64 array, or say what is wrong and where.

    With ``gaps``, missing values become NaN; otherwise they are refused. Where only one
    dimension is allowed, a table of one column counts as that column.
    """
    array = _convert(values, name)
    if ndim == (1,) and array.ndim == 2 and array.shape[1] == 1:
        array = array.ravel()
    if array.ndim not in ndim:
        allowed = " or ".join(map(str, ndim))
        raise ValueError(f"{name} must have {allowed} dimension(s), but has shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if np.isfinite(array).all():
        return array
    infinite, missing = np.isinf(array), np.isnan(array)
    if infinite.any():
        raise ValueError(f"{name} has an infinite value at {_place(np.argwhere(infinite)[0])}")
    if missing.all():
        raise ValueError(f"{name} has no numbers: all {array.size} values are missing")
    if not gaps:
        raise ValueError(f"{name} has a missing value (NaN) at {_place(np.argwhere(missing)[0])}")
    return array


def as_frequencies(weights: Any, values: FloatArray) -> FloatArray:
    """Check how often each value was seen. A missing value's weight becomes 0."""
    weights = as_floats(weights, "weights")
    if len(weights) != len(values):
        raise ValueError(f"there are {len(weights)} weights for {len(values)} values")
    if (weights < 0).any():
        raise ValueError(f"weights has a negative value at position {np.argmax(weights < 0)}")
    weights[np.isnan(values)] = 0
    if not 1 - 1e-9 <= weights.sum() <= _MOST_WEIGHT:
        raise ValueError(
            "weights are frequencies, so they must sum to the number of observations "
            f"(from 1 to 1e13), not {weights.sum():g}"
        )
    return weights


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    """Check an option that must be a whole number."""
    whole = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def as_positive(value: Any, name: str) -> float | None:
    """Check an option that must be a positive number, if it is given."""
    if value is None:
        return None
    if not isinstance(value, int | float | np.number) or not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def as_level(level: Any) -> float:
    """Turn an interval's level in percent into a probability."""
    if not isinstance(level, int | float | np.number) or not 1 <= level < 100:
        raise ValueError(f"level is a percentage from 1 to below 100, such as 95, not {level!r}")
    return float(level) / 100


def _convert(values: Any, name: str) -> FloatArray:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind in "biuf":
        return np.array(array, dtype=np.float64, order="C")
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    cells = np.asarray(values, dtype=object)
    numbers = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells):
        # pandas' missing value is known by name, so that pandas need not be imported.
        missing = cell is None or type(cell).__name__ == "NAType"
        try:
            numbers[index] = np.nan if missing else float(cell)
        except (TypeError, ValueError):
            kind = "text" if isinstance(cell, str) else "a value"
            message = f"{name} has {kind} that is not a number, {cell!r}, at {_place(index)}"
            raise ValueError(message) from None
    return numbers


def _place(index: Any) -> str:
    if len(index) == 2:
        return f"row {index[0]}, column {index[1]}"
    return f"position {index[0] if len(index) else 0}"

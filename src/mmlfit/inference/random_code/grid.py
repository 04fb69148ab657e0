"""Continuous data as whole multiples of their precision."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.inference.random_code.laws import FARTHEST_CELL

# Larger powers of ten are not exact as floats.
_LARGEST_POWER = 22


@dataclass(frozen=True)
class PrecisionGrid:
    """Multiples of ``digits * 10**exponent``.

    Cell 7 of 0.01 is 0.07 as it would be typed, or with ``multiplied`` the float ``7 * 0.01``,
    which differs in its last bit. Data made either way come back exactly.
    """

    digits: int
    exponent: int
    multiplied: bool = False

    @property
    def step(self) -> float:
        return float(f"{self.digits}e{self.exponent}")

    def values(self, cells: IntArray) -> FloatArray:
        floats = cells.astype(np.float64)
        if self.multiplied or not -_LARGEST_POWER <= self.exponent < 0:
            return floats * self.step
        return floats * float(self.digits) / float(10**-self.exponent)


def grid_for(y: FloatArray, precision: float) -> PrecisionGrid:
    """The grid of this precision, in the form that returns the data unchanged if one does."""
    _, digits, exponent = Decimal(repr(precision)).as_tuple()
    number = int("".join(map(str, digits)))
    multiplied = PrecisionGrid(number, int(exponent), multiplied=True)
    exact = np.array_equal(multiplied.values(nearest_cells(y, precision)), y)
    return multiplied if exact else PrecisionGrid(number, int(exponent))


def nearest_cells(y: FloatArray, step: float) -> IntArray:
    with np.errstate(over="ignore"):
        cells = np.rint(y / step)
    if np.abs(cells).max() >= FARTHEST_CELL:
        place = int(np.argmax(np.abs(cells)))
        raise ValueError(
            f"y has {y.flat[place]:g} at position {place}, which is over 2**52 steps of {step:g} "
            "from zero: a float does not hold it to that precision"
        )
    return cells.astype(np.int64)

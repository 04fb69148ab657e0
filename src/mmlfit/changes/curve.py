"""A gentle curve, which lines could only tell as a bend or a few steps."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.transforms import gaussian_transform

# Over a time from 0 to 1, with their chances: a parabola, rises that slow down or level off, and
# growth.
_SHAPES: tuple[tuple[Callable[[FloatArray], Any], float], ...] = (
    (np.square, 0.5),
    (np.sqrt, 0.15),
    (lambda time: np.log(0.01 + time), 0.1),
    (lambda time: np.exp(-4 * time), 0.15),
    (lambda time: np.exp(3 * time), 0.1),
)


class Arc(NamedTuple):
    """Each column's line gains a multiple of one shape. ``spread`` is the ``sizes``' prior sd."""

    shape: int
    sizes: FloatArray
    spread: FloatArray

    @property
    def cost(self) -> float:
        return -math.log(_SHAPES[self.shape][1])

    def at(self, time: FloatArray) -> FloatArray:
        """(columns, n), for all of a series' rows."""
        return np.outer(self.sizes, _shape(self.shape, time))

    def log_z(self, b: Any, rows: FloatArray, precision: FloatArray) -> Any:
        """``precision`` is the noise's inverse spectrum at 0, since the curve far outlasts it."""
        return gaussian_transform(b, rows * precision * self.spread**2, self.sizes / self.spread)


def best_curve(value: FloatArray, time: FloatArray, spread: FloatArray) -> tuple[Arc, FloatArray]:
    """By least squares, for columns with no gaps. Also return what it and the lines leave."""
    rest, n = _off_line(value, time), len(time)
    squares, found = (rest**2).mean(axis=1), []
    for shape in range(len(_SHAPES)):
        curve = Arc(shape, rest @ _shape(shape, time) / n, spread)
        left = np.maximum(squares - curve.sizes**2, np.spacing(squares))
        found.append((n / 2 * np.log(left).sum() + curve.cost, curve))
    best = min(found, key=lambda pair: pair[0])[1]
    return best, rest - best.at(time)


def _shape(shape: int, time: FloatArray) -> FloatArray:
    """With a mean square of 1, and none of a line in it."""
    own = _off_line(_SHAPES[shape][0]((time - time[0]) / (time[-1] - time[0])), time)
    return own / math.sqrt(own @ own / len(own))


def _off_line(value: FloatArray, time: FloatArray) -> FloatArray:
    away = time - time.sum() / len(time)
    slopes = value @ away / (away @ away)
    return value - value.sum(axis=-1, keepdims=True) / len(time) - np.multiply.outer(slopes, away)

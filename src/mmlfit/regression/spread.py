"""How the size of the noise follows a model's output. It serves predictions alone."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray

_SPREAD_DEGREE, _SPREAD_STEPS = 2, 8  # of the polynomial for the log variance; Fisher's scoring
_LARGEST_COEF = 20  # of that polynomial: rows that are fitted exactly would drive it on for ever
_TRUSTED = (0.02, 0.98)  # Beyond these quantiles of the outputs, the spread stays as it is there.


class Spread(NamedTuple):
    """A polynomial for the log of the noise's relative variance, in the output's place between
    ``low`` and ``high``."""

    polynomial: tuple[float, ...] = (0.0,)
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, outputs: FloatArray, misses: FloatArray, weight: FloatArray) -> "Spread":
        (low, high), squares = np.quantile(outputs, _TRUSTED).tolist(), misses**2
        if not (low < high and squares.any()):
            return cls()
        even, squares = cls(low=low, high=high), squares / np.average(squares, weights=weight)
        return even._replace(polynomial=_log_variance(even._places(outputs), squares, weight))

    def at(self, outputs: FloatArray) -> FloatArray:
        """The variance there, over the average."""
        return np.exp(np.polyval(self.polynomial, self._places(outputs)))

    def _places(self, outputs: FloatArray) -> FloatArray:
        return (outputs.clip(self.low, self.high) - self.low) / (self.high - self.low)


def _log_variance(places: FloatArray, squares: FloatArray, weight: FloatArray) -> tuple[float, ...]:
    """The polynomial whose exponential is the mean of the squares, of the degree that pays.

    Heavy tails make the squares vary more than normal noise would, and so say less.
    """
    best: tuple[float, ...] = (0.0,)
    shortest, degree_cost = 0.0, math.log(weight.sum()) / 2
    for degree in range(1, _SPREAD_DEGREE + 1):
        powers = np.vander(places, degree + 1)
        solver = np.linalg.pinv((powers.T * weight) @ powers) @ (powers.T * weight)
        coef = np.zeros(degree + 1)
        for _ in range(_SPREAD_STEPS):
            coef += solver @ (squares * np.exp(-powers @ coef) - 1)
            coef = coef.clip(-_LARGEST_COEF, _LARGEST_COEF)
        ratios = squares * np.exp(-powers @ coef)
        variance = max(np.average((ratios - 1) ** 2, weights=weight), 2)
        nats = float((ratios + powers @ coef - 1) @ weight / variance + degree * degree_cost)
        if nats < shortest:
            best, shortest = tuple(coef.tolist()), nats
    return best

"""The cheap first look at a candidate: its posterior mode, and Laplace's one-part length there."""

import math
from functools import lru_cache

import numpy as np

from mmlfit.arima.design import Design
from mmlfit.arima.newton import minimise
from mmlfit.arima.posterior import Shape, evaluate
from mmlfit.core.arrays import FloatArray

_SETTLED = 0.15


def find_mode(
    design: Design, shape: Shape, start: FloatArray, bar: float = math.inf
) -> tuple[FloatArray, FloatArray, float]:
    """The mode, the posterior's axes and the length; rough, if the length is well above ``bar``."""
    axes = _first_axes(start.size, shape.first_group, design.size)
    return minimise(
        lambda points: evaluate(design, shape, points, 0)[0], start, axes, _SETTLED, bar
    )


@lru_cache(maxsize=1024)
def _first_axes(dimension: int, stated: int, n: int) -> FloatArray:
    return np.diag(np.where(np.arange(dimension) < stated, (1 + n / 4) ** -0.5, 0.5))

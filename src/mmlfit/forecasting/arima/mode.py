"""The cheap first look at a candidate: its posterior mode, and Laplace's one-part length there."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima.design import Design, without_regression
from mmlfit.forecasting.arima.newton import minimise
from mmlfit.forecasting.arima.posterior import Evaluation, Shape, evaluate, solve_coefficients
from mmlfit.kernels.lanes import to_blocks

_SETTLED = 0.15
_MANY_COLUMNS, _HEAVY = 14, 300_000
_SCALES_CAN_SAVE = 15.0


def find_mode(
    design: Design, shape: Shape, start: FloatArray, bar: float = math.inf
) -> tuple[FloatArray, FloatArray, float]:
    """The mode, the posterior's axes and the length; rough, if the length is well above ``bar``."""
    axes = _first_axes(start.size, shape.first_group, design.size)
    if design.groups.size > _MANY_COLUMNS and design.work > _HEAVY:
        return _find_by_turns(design, shape, start, axes, bar)
    return minimise(_energy(design, shape), start, axes, _SETTLED, bar)


def _energy(design: Design, shape: Shape) -> Callable[[FloatArray], FloatArray]:
    return lambda points: evaluate(design, shape, points, 0)[0]


def _find_by_turns(
    design: Design, shape: Shape, start: FloatArray, axes: FloatArray, bar: float
) -> tuple[FloatArray, FloatArray, float]:
    """Move the ARMA part with the regression held, which filters one column; then the scales."""
    stated, axes, block = shape.first_group, axes.copy(), to_blocks(start[None])
    found = Evaluation(*evaluate(design, shape, block, 0))
    beta = solve_coefficients(found.factors[0, :, :, 0])[:, 0]
    held = _energy(without_regression(design, beta), shape)
    rest = found.energy[0, 0] - held(block)[0, 0]
    point, own, length = minimise(held, start, axes[:stated, :stated].copy(), _SETTLED, bar - rest)
    axes[:stated, :stated] = own
    if not length + rest < bar + _SCALES_CAN_SAVE:
        return point, axes, length + rest
    whole = _energy(design, shape)
    rolled, axes[stated:, stated:], length = minimise(
        lambda points: whole(np.roll(points, stated, axis=1)),
        np.roll(point, -stated),
        axes[stated:, stated:].copy(),
        _SETTLED,
    )
    return np.roll(rolled, stated), axes, length - np.log(own.diagonal()).sum()


@lru_cache(maxsize=1024)
def _first_axes(dimension: int, stated: int, n: int) -> FloatArray:
    return np.diag(np.where(np.arange(dimension) < stated, (1 + n / 4) ** -0.5, 0.5))

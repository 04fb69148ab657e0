"""The cheap first look at a candidate: its posterior mode, and Laplace's one-part length there."""

import math
from functools import lru_cache, partial

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima.design import ArimaDesign, gaps_as_columns, without_regression
from mmlfit.forecasting.arima.posterior import Shape, evaluate, solve_coefficients
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.kernels.lanes import to_blocks

_SETTLED = 0.15  # The search stops when fewer nats than this are left to win.
# Past so many columns, and multiplications for a block, it is too slow to filter all at each step.
_FEW_COLUMNS, _HEAVY = 2, 200_000
_SCALES_CAN_SAVE = 15.0  # the most nats that moving the priors' scales is expected to win
# A first guess at the posterior: so many values tell as much of an ARMA term as its prior does,
# and a scale is known to this share of its prior's spread.
_VALUES_PER_PRIOR, _SCALE_SPREAD = 4, 0.5


def find_mode(
    design: ArimaDesign, shape: Shape, start: FloatArray, limit: float = math.inf
) -> tuple[FloatArray, FloatArray, float]:
    """The mode, the posterior's axes and the length; rough, if that is well above ``limit``."""
    axes = _first_axes(start.size, shape.first_group, design.size)
    design = gaps_as_columns(design, shape.lags)
    columns = design.groups.size
    if columns > _FEW_COLUMNS and design.size * columns * (columns + shape.lags) > _HEAVY:
        return _find_by_turns(design, shape, start, axes, limit)
    return minimise(partial(_energy, design, shape), start, axes, _SETTLED, limit)


def _energy(design: ArimaDesign, shape: Shape, points: FloatArray) -> FloatArray:
    return evaluate(design, shape, points).energy


def _find_by_turns(
    design: ArimaDesign, shape: Shape, start: FloatArray, axes: FloatArray, limit: float
) -> tuple[FloatArray, FloatArray, float]:
    """Move the ARMA part with the regression held, which filters one column; then the scales."""
    stated, axes, block = shape.first_group, axes.copy(), to_blocks(start[None])
    found = evaluate(design, shape, block)
    beta = solve_coefficients(found.factors[0, :, :, 0])[:, 0]
    held = partial(_energy, without_regression(design, beta), shape)
    rest = found.energy[0, 0] - held(block)[0, 0]
    point, own, length = minimise(
        held, start, axes[:stated, :stated].copy(), _SETTLED, limit - rest
    )
    axes[:stated, :stated] = own
    if not length + rest < limit + _SCALES_CAN_SAVE:
        return point, axes, length + rest
    rolled, axes[stated:, stated:], length = minimise(
        lambda points: _energy(design, shape, np.roll(points, stated, axis=1)),
        np.roll(point, -stated),
        axes[stated:, stated:].copy(),
        _SETTLED,
    )
    return np.roll(rolled, stated), axes, length - np.log(own.diagonal()).sum()


@lru_cache(maxsize=1024)
def _first_axes(dimension: int, stated: int, n: int) -> FloatArray:
    spread = (1 + n / _VALUES_PER_PRIOR) ** -0.5
    return np.diag(np.where(np.arange(dimension) < stated, spread, _SCALE_SPREAD))

"""The priors and codes that put every regression and network on one scale.

All code the same data, the target given the columns. A numeric target is standardised; its noise
is log-uniform over the default range, and the fixed columns' coefficients are uniform.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.codes import log_choose
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.regression.design import ROUNDING
from mmlfit.regression.rows import Rows

FIXED_WIDTH = 10.0
"""The range of the intercept, in standard deviations of the target."""

FIXED_DECAY = 2 * math.pi / FIXED_WIDTH**2
"""The precision of the normal prior that stands in for it where the loss is not quadratic."""

PRIOR_VARIANCES = (1e-8, 1e14)
"""The range in which a prior's variance is sought, in standard units."""

TWO_FAMILIES = math.log(2)

_SIGNAL_SPREAD = 2.0
_UNIFORM_SIZE = 0.01


def least_squares_floor(n: float) -> float:
    """What is added to the residual sum of squares, so that an exact fit has a finite length.

    A length is ``n / 2`` times the logarithm of that sum, so more rows magnify its rounding.
    """
    return 1e-14 * n * max(n, 100)


def penalty_cost(count: Any, signal: Any = 1.0) -> Any:
    """The length that names the prior variance shared by ``count`` coefficients.

    ``signal`` is the variance that the prior gives a weighted sum of standard inputs. Its
    logarithm has a Cauchy prior around 0. That is known to ``sqrt(2 / count)``, so it is stated
    on a grid ``sqrt(12)`` times as wide, which costs half a nat of rounding.
    """
    centre, half = np.log(signal) / _SIGNAL_SPREAD, np.sqrt(6 / count) / _SIGNAL_SPREAD
    return 0.5 - np.log((np.arctan(centre + half) - np.arctan(centre - half)) / np.pi)


def decay_step(decay: float, inputs: float, determined: float, norm: float) -> float:
    """MacKay's change of ``ln(decay)`` towards the most probable, with the pull of its prior.

    ``norm`` is the weights' sum of squares, and ``determined`` how many the data determine.
    """
    log_signal = math.log(inputs / decay)
    pull = 4 * log_signal / (_SIGNAL_SPREAD**2 + log_signal**2)
    tiny = 1e-12
    return math.log((determined + max(pull, tiny)) / (decay * norm + max(-pull, tiny)))


def support_cost(columns: int, size: int) -> float:
    """The length that names ``size`` of the columns.

    Mostly the size is geometric, which charges a stray column a bit more than a uniform size
    does. The uniform part keeps large supports within reach.
    """
    chance = (1 - _UNIFORM_SIZE) * 0.5 ** (size + 1) + _UNIFORM_SIZE / (columns + 1)
    return log_choose(columns, size) - math.log(chance)


def flat_log_mass(n: float, fixed: int) -> float:
    """The log of the flat priors' density, times the fixed coefficients' volume at unit noise."""
    return fixed * (math.log(2 * math.pi / n) / 2 - math.log(FIXED_WIDTH)) - math.log(
        SCALE_LOG_WIDTH
    )


@dataclass(frozen=True)
class Target:
    """A numeric target in standard units. A constant one is all zeros."""

    values: FloatArray
    mean: float
    scale: float

    @classmethod
    def of(cls, rows: Rows) -> "Target":
        shifted = rows.y - rows.y[0]
        centre = np.average(shifted, weights=rows.weight)
        spread = math.sqrt(np.average((shifted - centre) ** 2, weights=rows.weight))
        mean = float(rows.y[0] + centre)
        if spread <= ROUNDING * abs(mean):
            return cls(np.zeros(rows.y.size), mean, abs(mean) or 1.0)
        return cls((shifted - centre) / spread, mean, spread)

"""The weight of one segment: ``ln E_prior exp(-b L)``, in closed form for each kind.

L is the segment's negative log-likelihood, less terms that no cut can change. At b = 1 this is
the marginal likelihood. On a track of expected values, L is the divergence from the stated
point up to a constant, so the same formula gives the transform of MML08.
"""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner, vectorised
from mmlfit.kernels.cutpoints.moments import Moments, load
from mmlfit.kernels.cutpoints.priors import (
    CHANCE,
    HURDLE,
    LEVEL,
    RATE,
    SLOPE_VARIANCE,
    VARIANCE,
    ChancePrior,
    LevelPrior,
    RatePrior,
)
from mmlfit.kernels.cutpoints.track import Track


@inner
def prior_row(priors: FloatArray, c: int) -> tuple[float, ...]:
    """The fields of one column's prior, of whatever kind."""
    return priors[c, 0], priors[c, 1], priors[c, 2], priors[c, 3], priors[c, 4]


@vectorised
def log_weight(kind: int, row: Any, seen: Moments, b: Any) -> Any:
    """The weight of one column of a segment, for real or complex b."""
    if kind == LEVEL:
        misfit, volume = _normal_terms(LevelPrior(*row[:4]), seen, b)
        return -0.5 * (b * misfit + np.log(volume))
    return _other_weight(kind, row, seen, b)


@compiled
def table_weights(track: Track, table: FloatArray) -> FloatArray:
    """The marginal likelihood of each piece as a whole segment, (pieces, columns)."""
    kind, priors, weights = track.kind, track.prior, np.empty((len(table), len(track.prior)))
    for i in range(len(table)):
        for c in range(len(priors)):
            weights[i, c] = log_weight(kind, prior_row(priors, c), load(table, i, 0, c), 1.0)
    return weights


@vectorised
def _normal_terms(prior: LevelPrior, seen: Moments, b: Any) -> Any:
    ratio = prior.precision * prior.spread**2
    volume = 1 + b * (ratio * seen.weight)
    misfit = seen.squares + seen.weight * (seen.mean - prior.centre) ** 2 / volume
    if seen.leverage > 0:
        tilt = 1 + b * (SLOPE_VARIANCE * ratio * seen.leverage / seen.rows**2)
        misfit += seen.leverage * seen.slope**2 / tilt
        volume *= tilt
    return prior.precision * misfit, volume


@compiled
def _other_weight(kind: int, row: Any, seen: Moments, b: Any) -> Any:
    total = b * (seen.weight * seen.mean)
    if kind == VARIANCE:
        normal = LevelPrior(*row[:4])
        misfit, volume = _normal_terms(normal, seen, b)
        misfit += normal.precision * normal.jitter * seen.rows
        shape = 1 + b * (seen.rows / 2)
        return _log_gamma(shape) - shape * np.log(1 + b * misfit / 2) - 0.5 * np.log(volume)
    if kind == HURDLE:
        misfit, volume = _normal_terms(LevelPrior(*row[:4]), seen, b)
        present, rows = b * seen.weight, b * seen.rows
        chances = _log_gamma(1 + present) + _log_gamma(1 + rows - present) - _log_gamma(2 + rows)
        return chances - 0.5 * (b * misfit + np.log(volume))
    if kind == RATE:
        gamma = RatePrior(*row[:3])
        shape = gamma.shape + total
        return _log_gamma(shape) - shape * np.log(gamma.rate + b * seen.weight) + gamma.log_constant
    if kind == CHANCE:
        beta = ChancePrior(*row)
        wins = beta.successes + total
        losses = beta.failures + b * (beta.size * seen.weight) - beta.bounded * total
        return _log_gamma(wins) + _log_gamma(losses) - _log_gamma(wins + losses) + beta.log_constant
    return _log_gamma(1 + total) - total * math.log(seen.weight)


@compiled
def _log_gamma(z: Any) -> Any:
    """Stirling's series, since Numba has no complex log-gamma. From 6 on it is good to 1e-10."""
    product = z * 0 + 1
    while z.real < 6:
        product *= z
        z += 1
    r = 1 / (z * z)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680)))) / z
    result = (z - 0.5) * np.log(z) - z + math.log(2 * math.pi) / 2 + series
    return result if product == 1 else result - np.log(product)

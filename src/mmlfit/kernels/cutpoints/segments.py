"""The weight of one segment: ``ln E_prior exp(-b L)``, in closed form for each kind.

L is the segment's negative log-likelihood, less terms that no cut can change. At b = 1 this is
the marginal likelihood. On a track of expected values, L is the divergence from the stated
point up to a constant, so the same formula gives the transform of MML08.
"""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, vectorised
from mmlfit.kernels.cutpoints.moments import (
    COUNT,
    LEVERAGE,
    MEAN,
    SLOPE,
    SQUARES,
    WEIGHT,
    Moments,
    load,
)

NORMAL, OWN_VARIANCE, POISSON, BETA, BIN = range(5)

Prior = tuple[float, float, float, float, float]


def normal_prior(precision: Any, centre: Any, level_sd: Any, jitter: Any = 0.0) -> FloatArray:
    """Levels, and the root mean square of a line about its level, are normal with ``level_sd``.

    For `OWN_VARIANCE`, each segment's precisions are these times a standard exponential, and
    ``jitter`` is added to each squared residual.
    """
    return _columns(precision, centre, precision * np.square(level_sd), jitter, 0.0)


def poisson_prior(shape: Any, rate: Any) -> FloatArray:
    """Rates are gamma."""
    return _columns(shape, rate, 0.0, 0.0, shape * np.log(rate) - gammaln(shape))


def beta_prior(successes: Any, failures: Any, size: Any = None) -> FloatArray:
    """The chance of success is beta, for 0/1 data, or negative binomial counts of this size."""
    trials = (1.0, -1.0) if size is None else (size, 0.0)
    return _columns(successes, failures, *trials, -betaln(successes, failures))


def bin_prior() -> FloatArray:
    """Masses are uniform on the simplex. The factor that ties them is left to the caller."""
    return np.zeros((1, 5))


@compiled
def prior_of(priors: FloatArray, c: int) -> Prior:
    return priors[c, 0], priors[c, 1], priors[c, 2], priors[c, 3], priors[c, 4]


@vectorised
def log_weight(kind: int, prior: Prior, moments: Moments, b: Any) -> Any:
    """The weight of one column of a segment, for real or complex b."""
    if kind == NORMAL:
        misfit, volume = _normal_terms(prior, moments, b)
        return -0.5 * (b * misfit + np.log(volume))
    return _other_weight(kind, prior, moments, b)


@compiled
def table_weights(kind: int, priors: FloatArray, table: FloatArray) -> FloatArray:
    """The marginal likelihood of each piece as a whole segment, (pieces, columns)."""
    weights = np.empty((len(table), len(priors)))
    for piece in range(len(table)):
        for c in range(len(priors)):
            weights[piece, c] = log_weight(kind, prior_of(priors, c), load(table, piece, 0, c), 1.0)
    return weights


@vectorised
def _normal_terms(prior: Prior, moments: Moments, b: Any) -> Any:
    precision, centre, ratio = prior[:3]
    volume = 1 + b * (ratio * moments[WEIGHT])
    misfit = moments[SQUARES] + moments[WEIGHT] * (moments[MEAN] - centre) ** 2 / volume
    if moments[LEVERAGE] > 0:
        tilt = 1 + b * (12 * ratio * moments[LEVERAGE] / moments[COUNT] ** 2)
        misfit += moments[LEVERAGE] * moments[SLOPE] ** 2 / tilt
        volume *= tilt
    return precision * misfit, volume


@compiled
def _other_weight(kind: int, prior: Prior, moments: Moments, b: Any) -> Any:
    total = b * (moments[WEIGHT] * moments[MEAN])
    if kind == OWN_VARIANCE:
        misfit, volume = _normal_terms(prior, moments, b)
        misfit += prior[0] * prior[3] * moments[COUNT]
        shape = 1 + b * (moments[COUNT] / 2)
        return _log_gamma(shape) - shape * np.log(1 + b * misfit / 2) - 0.5 * np.log(volume)
    if kind == POISSON:
        shape = prior[0] + total
        return _log_gamma(shape) - shape * np.log(prior[1] + b * moments[WEIGHT]) + prior[4]
    if kind == BETA:
        wins = prior[0] + total
        losses = prior[1] + b * (prior[2] * moments[WEIGHT]) + prior[3] * total
        return _log_gamma(wins) + _log_gamma(losses) - _log_gamma(wins + losses) + prior[4]
    return _log_gamma(1 + total) - total * math.log(moments[WEIGHT])


@compiled
def _log_gamma(z: Any) -> Any:
    """Stirling's series, since Numba has no complex log-gamma. It is good to 1e-10."""
    product = z * 0 + 1
    while z.real < 6:
        product *= z
        z += 1
    r = 1 / (z * z)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680)))) / z
    result = (z - 0.5) * np.log(z) - z + 0.9189385332046727 + series
    return result if product == 1 else result - np.log(product)


def _columns(*fields: Any) -> FloatArray:
    priors = np.empty((np.broadcast(*fields).size, len(fields)))
    for index, field in enumerate(fields):
        priors[:, index] = field
    return priors

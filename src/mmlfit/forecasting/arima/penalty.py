"""The MML08 penalty of a candidate, by the gamma form over a sample of its latent coordinates.

Coefficients and noise scale are integrated in closed form. For a stated ``(beta*, sd*)`` and one
sampled process with Gram matrix ``A``, prior covariance ``V`` and ``a = (b n - flat) / 2``,

    ln Z(b) = G(b) - ln |I + b V A| / 2 - b (ln |S| - ln |S*|) / 2 - a ln tau(b)
    tau(b) = (tr(S^-1 S*) + beta*' (A^-1 + b V)^-1 beta* / sd*^2) / n

where ``G`` holds what depends on neither. The gamma form needs its first two derivatives at 1.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import gamma_penalty
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.forecasting.arima.posterior import eliminate
from mmlfit.kernels.lanes import LANES, defined, lanes, log, matrix, normalise, total, vector

_STEP = 0.02  # in b, for central differences: far above rounding, and ln Z is smooth on this scale


class CoefficientTerms(NamedTuple):
    """The two terms in ``V``. Each is (blocks, 3, LANES): its value and two derivatives in b."""

    log_det: FloatArray
    squares: FloatArray


class Penalties(NamedTuple):
    """An entry for each stated point, and the sample's weights under the last one's tilt."""

    penalty: FloatArray
    round_off: FloatArray  # the mean of D under the prior tilted by exp(-D)
    error: FloatArray
    tilted: FloatArray


@compiled
def coefficient_terms(
    grams: FloatArray, priors: FloatArray, beta: FloatArray, flat: int
) -> CoefficientTerms:
    blocks, last = len(grams), beta.size
    result = np.zeros((2, blocks, 3, LANES))
    terms, work, values = lanes(result), matrix(last + 1, last + 1), matrix(2, 3)
    for block in range(blocks if last else 0):
        gram, precision = lanes(grams)[block], lanes(priors)[block]
        for side in range(3):
            b = 1 + (side - 1) * _STEP
            work[last, last] = 0.0
            for c in range(last):
                for other in range(c + 1):
                    work[c, other] = b * gram[c, other]
                work[last, c] = precision[c] * beta[c]
                work[last, last] += precision[c] * beta[c] * beta[c]
            values[0, side] = -0.5 * eliminate(work, precision, flat)
            values[1, side] = work[last, last] / b
        for term in range(2):
            below, centre, above = values[term, 0], values[term, 1], values[term, 2]
            terms[term, block, 0] = centre
            terms[term, block, 1] = (above - below) / (2 * _STEP)
            terms[term, block, 2] = (above - 2.0 * centre + below) / _STEP**2
    return CoefficientTerms(result[0], result[1])


@compiled
def penalties(
    terms: CoefficientTerms,
    log_mass: FloatArray,
    log_det: FloatArray,
    traces: FloatArray,
    stated_log_det: FloatArray,
    variance: FloatArray,
    n: int,
    flat: int,
) -> Penalties:
    """For s stated points. ``traces`` is (s, blocks, LANES), ``variance`` each ``sd*^2``."""
    count, blocks, half = traces.shape[0], traces.shape[1], (n - flat) / 2
    found = Penalties(np.zeros(count), np.zeros(count), np.zeros(count), np.zeros((blocks, LANES)))
    below, above = _shared(1 - _STEP, n, flat), _shared(1 + _STEP, n, flat)
    centre, own, squares = _shared(1.0, n, flat), lanes(terms.log_det), lanes(terms.squares)
    weight, slope, bend = lanes(found.tilted), vector(blocks), vector(blocks)
    for s in range(count):
        for j in range(blocks):
            whole = lanes(traces)[s, j] * variance[s] + squares[j, 0]
            log_tau = log(whole / (n * variance[s]))
            first, second = squares[j, 1] / whole, squares[j, 2] / whole
            excess = 0.5 * (lanes(log_det)[j] - stated_log_det[s])
            weight[j] = lanes(log_mass)[j] + own[j, 0] - excess - half * log_tau
            slope[j] = defined(own[j, 1] - excess - n / 2 * log_tau - half * first)
            bend[j] = defined(own[j, 2] - n * first - half * (second - first * first))
        log_z, found.error[s] = normalise(weight)
        mean, spread = 0.0, 0.0
        for j in range(blocks):
            mean += weight[j] * slope[j]
            spread += weight[j] * (bend[j] + slope[j] * slope[j])
        drift = total(mean)
        shape = total(spread) - drift * drift + (above - 2 * centre + below) / _STEP**2
        log_z += centre + flat * math.log(variance[s]) / 2
        found.penalty[s] = gamma_penalty(log_z, max(shape, 0.0))
        found.round_off[s] = -drift - (above - below) / (2 * _STEP)
    return found


@inner
def _shared(b: float, n: int, flat: int) -> float:
    half = (b * n - flat) / 2
    constant = flat * math.log(2 * math.pi) / 2 - math.log(2 * SCALE_LOG_WIDTH)
    return b * n / 2 + math.lgamma(half) - half * math.log(b * n / 2) + constant

"""The MML08 penalty of a candidate, by the gamma form over a sample of its latent coordinates.

Coefficients and noise scale are integrated in closed form. For a stated ``(beta*, sd*)`` and one
sampled process with Gram matrix ``A``, prior covariance ``V`` and ``a = (b n - flat) / 2``,

    ln Z(b) = G(b) - ln |I + b V A| / 2 - b (ln |S| - ln |S*|) / 2 - a ln tau(b)
    tau(b) = (tr(S^-1 S*) + beta*' (A^-1 + b V)^-1 beta* / sd*^2) / n

where ``G`` holds what depends on neither. The gamma form needs its first two derivatives at 1.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import gamma_penalty
from mmlfit.core.compiled import compiled, inner
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.forecasting.arima.posterior import eliminate
from mmlfit.forecasting.arima.sampling import defined, normalise
from mmlfit.kernels.lanes import LANES, lanes, log, matrix, total, vector

_STEP = 0.02


@compiled
def coefficient_terms(
    grams: FloatArray, priors: FloatArray, beta: FloatArray, flat: int
) -> FloatArray:
    """The two terms in ``V``, each with two derivatives in b, as (blocks, 6, LANES)."""
    blocks, last = len(grams), beta.size
    result = np.zeros((blocks, 6, LANES))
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
            terms[block, 3 * term] = centre
            terms[block, 3 * term + 1] = (above - below) / (2 * _STEP)
            terms[block, 3 * term + 2] = (above - 2.0 * centre + below) / _STEP**2
    return result


@compiled
def penalties(
    terms: FloatArray,
    log_mass: FloatArray,
    log_det: FloatArray,
    traces: FloatArray,
    stated_log_det: FloatArray,
    variance: FloatArray,
    n: int,
    flat: int,
) -> tuple[FloatArray, FloatArray]:
    """For s stated points: the penalty, the tilted mean of D, and the sampling error; (3, s).

    Also the sample's weights under the prior tilted by the last point's ``exp(-D)``.
    ``traces`` is (s, blocks, LANES), and ``variance`` holds each stated point's ``sd*^2``.
    """
    count, blocks = traces.shape[:2]
    result, half = np.zeros((3, count)), (n - flat) / 2
    below, centre, above = (
        _shared(1 - _STEP, n, flat),
        _shared(1.0, n, flat),
        _shared(1 + _STEP, n, flat),
    )
    tilted = np.zeros((blocks, LANES))
    table, weight, slope, bend = lanes(terms), lanes(tilted), vector(blocks), vector(blocks)
    for s in range(count):
        for j in range(blocks):
            whole = lanes(traces)[s, j] * variance[s] + table[j, 3]
            log_tau = log(whole / (n * variance[s]))
            first, second = table[j, 4] / whole, table[j, 5] / whole
            excess = 0.5 * (lanes(log_det)[j] - stated_log_det[s])
            weight[j] = lanes(log_mass)[j] + table[j, 0] - excess - half * log_tau
            slope[j] = defined(table[j, 1] - excess - n / 2 * log_tau - half * first)
            bend[j] = defined(table[j, 2] - n * first - half * (second - first * first))
        log_z, result[2, s] = normalise(weight)
        mean, spread = 0.0, 0.0
        for j in range(blocks):
            mean += weight[j] * slope[j]
            spread += weight[j] * (bend[j] + slope[j] * slope[j])
        drift = total(mean)
        shape = total(spread) - drift * drift + (above - 2 * centre + below) / _STEP**2
        log_z += centre + flat * math.log(variance[s]) / 2
        result[0, s] = gamma_penalty(log_z, max(shape, 0.0))
        result[1, s] = -drift - (above - below) / (2 * _STEP)
    return result, tilted


@inner
def _shared(b: float, n: int, flat: int) -> float:
    half = (b * n - flat) / 2
    constant = flat * math.log(2 * math.pi) / 2 - math.log(2 * SCALE_LOG_WIDTH)
    return b * n / 2 + math.lgamma(half) - half * math.log(b * n / 2) + constant

"""A weighted sample of a candidate's latent coordinates."""

from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.posterior import Evaluation, Shape, coefficients, evaluate
from mmlfit.forecasting.latent.proposal import LatentProposal
from mmlfit.kernels.lanes import LANES, defined, lanes, normalise, total

WEIGHTLESS = 1e-10  # A point with less of the posterior changes no length.


class ArimaSample(NamedTuple):
    """Weighted latent points, in blocks."""

    points: FloatArray
    found: Evaluation
    log_mass: FloatArray  # of the prior
    weight: FloatArray  # of the posterior; sums to 1
    one_part: float
    error: float  # as of independent draws, which overstates a lattice's
    coefficients: FloatArray  # posterior mean


def draw_sample(
    design: ArimaDesign, shape: Shape, proposal: LatentProposal, blocks: int
) -> ArimaSample:
    points, log_mass = proposal.draw(blocks)
    found = evaluate(design, shape, points)
    weighed = _weigh(points, log_mass, found.energy, found.factors)
    return ArimaSample(points, found, log_mass, *weighed)


@compiled
def _weigh(
    blocks: FloatArray, log_mass: FloatArray, energy: FloatArray, factors: FloatArray
) -> tuple[FloatArray, float, float, FloatArray]:
    """The posterior weights, the one-part length, its error, and the mean coefficients."""
    count, size = blocks.shape[:2]
    result, beta = np.zeros((count, LANES)), np.zeros(factors.shape[1] - 1)
    points, weight = lanes(blocks), lanes(result)
    for block in range(count):
        weight[block] = lanes(log_mass)[block] - lanes(energy)[block]
        for c in range(size):
            weight[block] += 0.5 * points[block, c] * points[block, c]
    log_total, error = normalise(weight)
    for block in range(count):
        conditional = coefficients(lanes(factors)[block])
        for c in range(beta.size):
            beta[c] += total(weight[block] * defined(conditional[c]))
    return result, -log_total, error, beta

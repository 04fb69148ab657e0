"""A candidate's estimate and lengths, with as large a sample as their accuracy needs."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.core.length import Codelength
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.message import ArimaMessage
from mmlfit.forecasting.arima.model import DRAWS, ArimaModel
from mmlfit.forecasting.arima.posterior import Shape
from mmlfit.forecasting.arima.priors import shape_of
from mmlfit.forecasting.arima.sampling import ArimaSample, draw_sample
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.latent.proposal import LatentProposal, even_draws
from mmlfit.kernels.lanes import to_blocks

TOLERANCE = 0.028  # The sampling error at which a length is good enough, in nats.

# All as seen against far larger samples and a dense check: by dimension, a lattice's error as a
# share of that of independent draws; and what the gamma form and the traces with gaps add.
_LATTICE_GAIN = (0.0, 0.15, 0.3, 0.45, 0.9)
_FORM_ERROR, _GAP_ERROR = 0.03, 0.03

# A sample has a block for each turn of the proposal. It may grow to the second size whatever the
# work, and then to the third, within so many multiplications.
_FEWEST_BLOCKS, _ALLOWED_BLOCKS, _MOST_BLOCKS, _MOST_WORK = 8, 32, 1024, 1e9
_ROUGH = 0.12  # The error, in nats, of a sample that is good enough to place the estimate.
_FAR_OVER = 1.7  # An error of this many tolerances needs more than twice the points.


def measure(
    design: ArimaDesign,
    structure: Structure,
    mode: FloatArray,
    axes: FloatArray,
    seed: int,
    brief: bool,
) -> tuple[ArimaModel, Codelength]:
    """If ``brief``, from one small sample, and with the posterior mean as the stated point."""
    shape = shape_of(structure)
    proposal, gain = LatentProposal(mode, axes, seed), _LATTICE_GAIN[min(mode.size, 4)]
    most = min(_MOST_BLOCKS, max(_MOST_WORK / design.work, _ALLOWED_BLOCKS))
    most = _FEWEST_BLOCKS if brief else most
    sample = _explore(design, shape, proposal, most)
    beta = sample.coefficients
    message = ArimaMessage(design, shape, sample, beta)
    latent = proposal.mean if brief else message.shortest(proposal.mean, proposal.axes)
    while True:
        (variance, log_likelihood, stated), blocks = message.state(latent), len(sample.points)
        excess = gain * max(sample.error, stated.error[0]) / TOLERANCE
        if not excess > 1 or 2 * blocks > most:
            break
        # The ball lies nearer the prior than the posterior does, so the next sample covers both.
        proposal.adapt(sample.points, (sample.weight + stated.tilted) / 2)
        blocks *= 4 if excess > _FAR_OVER and 4 * blocks <= most else 2
        sample = draw_sample(design, shape, proposal, blocks)
        message = ArimaMessage(design, shape, sample, beta)
    if design.gaps:
        stated = message.with_gaps(stated, latent, seed)
    error = math.hypot(gain * stated.error[0], _FORM_ERROR, _GAP_ERROR * design.gaps)
    ball = Ball((stated.penalty - stated.round_off).item(), stated.round_off.item(), error)
    length = Codelength.from_ball(ball, log_likelihood, sample.one_part, gain * sample.error)
    points = np.vstack([latent, even_draws(sample.points, sample.weight, DRAWS)])
    return ArimaModel(structure, to_blocks(points), beta, variance), length


def _explore(
    design: ArimaDesign, shape: Shape, proposal: LatentProposal, most: float
) -> ArimaSample:
    """Fit the proposal to the posterior, and return a sample good enough to place the estimate."""
    blocks, dimension = _FEWEST_BLOCKS, proposal.mean.size
    enough = blocks if dimension < 2 else 2 * blocks
    while True:
        sample = draw_sample(design, shape, proposal, blocks)
        proposal.adapt(sample.points, sample.weight)
        if (blocks >= enough and not sample.error > _ROUGH) or 2 * blocks > most:
            return sample
        blocks *= 2

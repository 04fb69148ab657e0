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
from mmlfit.forecasting.latent.proposal import FEWEST_BLOCKS, LatentProposal, even_draws
from mmlfit.kernels.lanes import to_blocks

# The sampling error at which the best length is good enough, in nats; or so much for each value
# of a long series, where points cost more. The last is enough for any length.
_TOLERANCE, _TOLERANCE_PER_VALUE, _LOOSEST = 0.028, 2e-4, 0.25
BRIEF_TOLERANCE = 0.5  # Beside other families the shares are tempered.

# All as seen against far larger samples and a dense check. By dimension, a lattice's error over
# that which its weights suggest; the same for a rough sample, which can miss the heaviest weights;
# and what the gamma form and the traces with gaps add.
_LATTICE_GAIN, _ROUGH_GAIN = (0.0, 0.15, 0.3, 0.45, 0.9), (0.0, 0.4, 0.55, 0.8, 1.3)
_FORM_ERROR, _GAP_ERROR = 0.03, 0.03

# A sample may grow to the first size whatever the work, and then to the second, within so many
# multiplications.
_ALLOWED_BLOCKS, _MOST_BLOCKS, _MOST_WORK = 16, 1024, 2e7
_ROUGH = 0.12  # The error, in nats, of a sample that is good enough to place the estimate.
_FAR_OVER = 1.7  # An error of this many tolerances needs more than twice the points.


def tolerance_for(values: int, behind: float) -> float:
    """A candidate that is so many nats behind the best can err by more, as it weighs less."""
    return min(max(_TOLERANCE, _TOLERANCE_PER_VALUE * values) * math.exp(behind), _LOOSEST)


def measure(
    design: ArimaDesign,
    structure: Structure,
    mode: FloatArray,
    axes: FloatArray,
    seed: int,
    tolerance: float,
) -> tuple[ArimaModel, Codelength]:
    """Under a rough tolerance the first sample may do, and the posterior mean is stated."""
    shape, rough = shape_of(structure), tolerance > _ROUGH
    gain = (_ROUGH_GAIN if rough else _LATTICE_GAIN)[min(mode.size, 4)]
    most = min(_MOST_BLOCKS, max(_MOST_WORK / design.work, _ALLOWED_BLOCKS))
    proposal = LatentProposal(mode, axes, seed)
    sample = _explore(design, shape, proposal, tolerance, most)
    beta = sample.coefficients
    message = ArimaMessage(design, shape, sample, beta)
    latent = proposal.mean if rough else message.shortest(proposal.mean, proposal.axes)
    while True:
        (variance, log_likelihood, stated), blocks = message.state(latent), len(sample.points)
        excess = gain * max(sample.error, stated.error[0]) / tolerance
        if not excess > 1 or 2 * blocks > most:
            break
        # The ball lies nearer the prior than the posterior does, so the next sample covers both.
        proposal.adapt(sample.points, (sample.weight + stated.tilted) / 2)
        blocks *= 4 if excess > _FAR_OVER and 4 * blocks <= most else 2
        sample = draw_sample(design, shape, proposal, blocks)
        message = ArimaMessage(design, shape, sample, beta)
    # Gaps take their share of the information, which moves the penalty by about this much.
    of_gaps = design.gaps and _GAP_ERROR + (1 - design.observed.mean()) * stated.round_off.item()
    if of_gaps > tolerance / 2:
        stated, of_gaps = message.with_gaps(stated, latent, seed), _GAP_ERROR
    error = math.hypot(gain * stated.error[0], _FORM_ERROR, of_gaps)
    ball = Ball((stated.penalty - stated.round_off).item(), stated.round_off.item(), error)
    length = Codelength.from_ball(ball, log_likelihood, sample.one_part, gain * sample.error)
    points = np.vstack([latent, even_draws(sample.points, sample.weight, DRAWS)])
    return ArimaModel(structure, to_blocks(points), beta, variance), length


def _explore(
    design: ArimaDesign, shape: Shape, proposal: LatentProposal, tolerance: float, most: float
) -> ArimaSample:
    """Fit the proposal to the posterior, and return a sample good enough to place the estimate."""
    blocks, once = FEWEST_BLOCKS, proposal.mean.size < 2 or tolerance > _ROUGH
    while True:
        sample = draw_sample(design, shape, proposal, blocks)
        proposal.adapt(sample.points, sample.weight)
        adapted = once or blocks > FEWEST_BLOCKS
        if (adapted and not sample.error > max(_ROUGH, tolerance)) or 2 * blocks > most:
            return sample
        blocks *= 2

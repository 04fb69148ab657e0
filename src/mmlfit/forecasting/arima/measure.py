"""A candidate's estimate and lengths, with as large a sample as their accuracy needs."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball
from mmlfit.core.length import Codelength
from mmlfit.forecasting.arima.beliefs import shape_of
from mmlfit.forecasting.arima.design import Design
from mmlfit.forecasting.arima.message import Message
from mmlfit.forecasting.arima.predictive import DRAWS, Fitted
from mmlfit.forecasting.arima.sampling import Sample, Sampler
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.kernels.lanes import LANES, to_blocks

TOLERANCE = 0.028
"""The sampling error at which a length is good enough, in nats."""

# All as seen against far larger samples and a dense check: by dimension, a lattice's error as a
# share of that of independent draws; and what the gamma form and the probes for gaps add.
_LATTICE_GAIN = (0.0, 0.15, 0.3, 0.45, 0.9)
_FORM_ERROR, _PROBE_ERROR = 0.03, 0.03

_FEWEST_BLOCKS, _MOST_BLOCKS, _MOST_WORK = 8, 1024, 1e9
_ROUGH = 0.12
_QUANTILES = (np.arange(-1, DRAWS) + 0.5) / DRAWS


def measure(
    design: Design,
    structure: Structure,
    mode: FloatArray,
    axes: FloatArray,
    jacobian: float,
    seed: int,
) -> tuple[Fitted, Codelength]:
    """``jacobian`` turns lengths in working units into the series' own."""
    shape = shape_of(structure)
    sampler, gain = Sampler(design, shape, mode, axes, seed), _LATTICE_GAIN[min(mode.size, 4)]
    most = min(_MOST_BLOCKS, max(_MOST_WORK / design.work, 32))
    sample = _explore(sampler, most)
    beta = sample.coefficients
    message = Message(design, shape, sample, beta)
    latent = message.shortest(sampler.mean, sampler.axes)
    while True:
        stated, blocks = message.state(latent), len(sample.points)
        excess = gain * max(sample.error, stated.ball.error) / TOLERANCE
        if not excess > 1 or 2 * blocks > most:
            break
        # The ball lies nearer the prior than the posterior does, so the next sample covers both.
        sampler.adapt(sample, (sample.weight + stated.tilted) / 2)
        sample = sampler.draw(blocks * (4 if excess > 1.7 and 4 * blocks <= most else 2))
        message = Message(design, shape, sample, beta)
    assertion, round_off = stated.ball.assertion, stated.ball.round_off
    if design.gaps:
        assertion, round_off = message.gap_correction(latent, seed) + np.array(
            [assertion, round_off]
        )
    error = math.hypot(gain * stated.ball.error, _FORM_ERROR, _PROBE_ERROR * design.gaps)
    length = Codelength.from_ball(
        Ball(assertion, round_off, error),
        stated.log_likelihood - jacobian,
        sample.one_part + jacobian,
        gain * sample.error,
    )
    return Fitted(structure, _with_draws(latent, sample), beta, stated.variance), length


def _explore(sampler: Sampler, most: float) -> Sample:
    """Fit the proposal to the posterior, and return a sample good enough to place the estimate."""
    blocks, dimension = _FEWEST_BLOCKS, sampler.mean.size
    enough = blocks if dimension < 2 else 2 * blocks
    while True:
        sample = sampler.draw(blocks)
        sampler.adapt(sample, sample.weight)
        if (blocks >= enough and not sample.error > _ROUGH) or 2 * blocks > most:
            return sample
        blocks *= 2


def _with_draws(latent: FloatArray, sample: Sample) -> FloatArray:
    """Blocks of the stated point, then evenly spaced draws from the posterior."""
    block, slot = np.divmod(sample.weight.cumsum().searchsorted(_QUANTILES), LANES)
    points = sample.points[block, :, slot]
    points[0] = latent
    return to_blocks(points)

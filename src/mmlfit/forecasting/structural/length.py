"""A structural candidate's MML08 length, by the gamma form over a sample of its parameters.

The noise learns its size, so the divergence has no closed form. It is averaged over series drawn
from the stated model. With ``r`` a value's density at another point over that at the stated one,
given the values before, ``r - 1 - ln r`` has the divergence as its mean and is never negative.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, gamma_ball
from mmlfit.core.length import Codelength
from mmlfit.forecasting.latent.proposal import LatentProposal, even_draws
from mmlfit.forecasting.structural.model import StructuralModel, StructuralSeries
from mmlfit.kernels.lanes import LANES, to_blocks

_BLOCKS, _TOLERANCE = (16, 32, 32), 0.6  # Samples are drawn until the error is below this, in nats.
_UNSEEN = 1.5  # A small sample understates its error by this factor, as seen against large ones.
_SERIES = 3  # drawn from the stated model
_DRAWS = 2 * LANES - 1  # With the stated point, they fill two blocks.
_FORM_ERROR = 0.5  # What the gamma form and so few series add, as seen against a slow check.
_LARGEST_LOG_RATIO = 50.0  # keeps a far point's divergence finite


def measure(
    series: StructuralSeries, proposal: LatentProposal
) -> tuple[StructuralModel, Codelength]:
    """The stated point is the posterior mean, as the priors shrink."""
    for blocks in _BLOCKS:
        points, log_mass = proposal.draw(blocks)
        log_evidence, weight = _normalised(log_mass - series.costs(points).sum(axis=(1, 2)))
        proposal.adapt(points, weight)
        if _sampling_error(weight) < _TOLERANCE:
            break
    kept = to_blocks(np.vstack([proposal.mean, even_draws(points, weight, _DRAWS)]))
    # The first blocks are a sample of their own.
    points, log_mass = points[: blocks // 2], log_mass[: blocks // 2] + math.log(2)
    each = divergences(series, kept[:1], points, _SERIES, np.random.default_rng(proposal.seed))
    ball = _ball(each.mean(axis=1), log_mass)
    # The jackknife over the series.
    others = [
        _ball((each.sum(axis=1) - one) / (_SERIES - 1), log_mass) for one in each.swapaxes(0, 1)
    ]
    drawn = np.std([one.penalty for one in others]) * math.sqrt(_SERIES - 1)
    ball = Ball(ball.assertion, ball.round_off, math.hypot(ball.error, drawn, _FORM_ERROR))
    model, detail = series.fitted(kept)
    return model, Codelength.from_ball(ball, -detail, -log_evidence, _sampling_error(weight))


def divergences(
    series: StructuralSeries,
    stated: FloatArray,
    points: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """(blocks, count, LANES) estimates, from the first lane of ``stated`` to each point."""
    drawn = series.draw(stated, 1, count, rng)[0, :, :, 0]
    costs = series.costs(np.concatenate([stated, points]), drawn)
    log_ratio = np.fmin(costs[0, :, :, :1] - costs[1:], _LARGEST_LOG_RATIO)
    return np.asarray((np.exp(log_ratio) - 1 - log_ratio).sum(axis=1))


def _ball(divergence: FloatArray, log_mass: FloatArray) -> Ball:
    log_z, tilted = _normalised(log_mass - divergence)
    divergence = np.where(tilted > 0, divergence, 0.0)
    mean = float(np.vdot(tilted, divergence))
    ball = gamma_ball(log_z, mean, float(np.vdot(tilted, (divergence - mean) ** 2)))
    return Ball(ball.assertion, ball.round_off, _sampling_error(tilted))


def _normalised(log_weight: FloatArray) -> tuple[float, FloatArray]:
    """The log of the weights' sum, and their shares. A point that failed has none."""
    log_weight = np.fmax(log_weight, -np.finfo(float).max)
    weight = np.exp(log_weight - (top := log_weight.max()))
    return float(top + math.log(total := weight.sum())), weight / total


def _sampling_error(weight: FloatArray) -> float:
    return _UNSEEN * math.sqrt(max(np.vdot(weight, weight) - 1 / weight.size, 0.0))

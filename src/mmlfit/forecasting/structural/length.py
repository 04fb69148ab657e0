"""A structural candidate's MML08 length, by the gamma form over a sample of its parameters.

The noise learns its size, so the divergence has no closed form. It is averaged over series drawn
from the stated model. With ``r`` a value's density at another point over that at the stated one,
given the values before, ``r - 1 - ln r`` has the divergence as its mean and is never negative.

The ball needs a sample of its own. Where the data are unlike the model's own series, as with a few
wild values, it lies many standard deviations from the posterior.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, gamma_ball
from mmlfit.core.length import Codelength
from mmlfit.forecasting.latent.proposal import FEWEST_BLOCKS, LatentProposal, even_draws
from mmlfit.forecasting.structural.model import StructuralModel, StructuralSeries
from mmlfit.kernels.lanes import LANES, to_blocks

# Samples of these sizes are drawn in turn, until one's error is below the tolerance, in nats.
_POSTERIOR_BLOCKS, _BALL_BLOCKS, _TOLERANCE = (16, 32, 32), (FEWEST_BLOCKS, 16, 16), 0.6
# Weights and divergences have long tails, so a small sample understates its error by this factor.
_UNSEEN = 1.5
_DRAWS = 2 * LANES - 1  # With the stated point, they fill two blocks.
_STEP = 0.3  # of the prior's spread, over which scores are taken: about the ball's width
_CACHED = 100_000  # costs that are worked out at once, so that they stay in the cache
_LARGEST_LOG_RATIO = 50.0  # keeps a far point's divergence finite


def measure(
    series: StructuralSeries, proposal: LatentProposal
) -> tuple[StructuralModel, Codelength]:
    """The stated point is the posterior mean, as the priors shrink."""
    for blocks in _POSTERIOR_BLOCKS:
        points, log_mass = proposal.draw(blocks)
        log_evidence, weight, error = _weighed(log_mass - series.costs(points).sum(axis=(1, 2)))
        proposal.adapt(points, weight)
        if error < _TOLERANCE:
            break
    kept = to_blocks(np.vstack([proposal.mean, even_draws(points, weight, _DRAWS)]))
    model, detail = series.fitted(kept)
    return model, Codelength.from_ball(_ball(series, proposal), -detail, -log_evidence, error)


def _ball(series: StructuralSeries, posterior: LatentProposal) -> Ball:
    stated, rng = posterior.mean, np.random.default_rng(posterior.seed)
    drawn = series.draw(to_blocks(stated[None]), 1, 1, rng)[0, :, 0]  # a series from each lane
    steps = np.where(stated > 0, -_STEP, _STEP)
    costs = series.costs(to_blocks(np.vstack([stated, stated + np.diag(steps)])), drawn)
    own, proposal = costs[0, :, :, :1], LatentProposal(stated, posterior.axes, posterior.seed)
    proposal.mean, proposal.axes = _normal_form(_log_ratios(own, costs), stated, steps)
    for blocks in _BALL_BLOCKS:
        points, log_mass = proposal.draw(blocks)
        parts = np.array_split(points, min(blocks, -(-blocks * LANES * drawn.size // _CACHED)))
        each = np.concatenate([_divergences(own, series.costs(part, drawn)) for part in parts])
        log_z, tilted, error = _weighed(log_mass - each.mean(axis=1))
        if error < _TOLERANCE:
            break
        proposal.adapt(points, tilted)
    each = np.where(tilted[:, None] > 0, each, 0.0)
    by_series = np.einsum("bl,bsl->s", tilted, each)  # each one's part in the penalty
    mean = float(by_series.mean())
    ball = gamma_ball(log_z, mean, float(np.vdot(tilted, (each.mean(axis=1) - mean) ** 2)))
    few_series = _UNSEEN * by_series.std(ddof=1) / math.sqrt(LANES)
    return Ball(ball.assertion, ball.round_off, math.hypot(error, few_series))


def _normal_form(
    log_ratios: NDArray[np.float32], stated: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean and axes of the prior tilted by exp(-D), were D the quadratic of the scores."""
    changes = np.moveaxis(log_ratios, -1, 1).reshape(len(log_ratios) * LANES, -1)
    # The tanh keeps a wild value from standing for all.
    scores = 2 * np.tanh(changes[1 : 1 + steps.size] / 2) / steps[:, None]
    axes = np.linalg.inv(np.linalg.cholesky(np.eye(steps.size) + scores @ scores.T / LANES))
    return stated - axes.T @ (axes @ stated), axes


def _divergences(own: FloatArray, costs: FloatArray) -> FloatArray:
    """(blocks, series, LANES) estimates."""
    log_ratios = _log_ratios(own, costs)
    return (np.exp(log_ratios) - 1 - log_ratios).sum(axis=1).astype(np.float64)


def _log_ratios(own: FloatArray, costs: FloatArray) -> NDArray[np.float32]:
    """Single precision is ample, and its exponential several times as fast."""
    return np.fmin((own - costs).astype(np.float32), np.float32(_LARGEST_LOG_RATIO))


def _weighed(log_weight: FloatArray) -> tuple[float, FloatArray, float]:
    """The log of the weights' sum, their shares and its error. A point that failed has no share."""
    log_weight = np.fmax(log_weight, -np.finfo(float).max)
    weight = np.exp(log_weight - (top := log_weight.max()))
    weight /= (total := weight.sum())
    return float(top + math.log(total)), weight, _UNSEEN * math.sqrt(np.vdot(weight, weight))

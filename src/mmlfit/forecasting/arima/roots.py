"""A model's poles and zeros, and those of its uncertainty region, for looking at."""

import numpy as np

from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.forecasting.arima.columns import design_of
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.mode import find_mode
from mmlfit.forecasting.arima.model import ArimaModel, arma_coefficients
from mmlfit.forecasting.arima.posterior import Shape, expand
from mmlfit.forecasting.arima.priors import shape_of
from mmlfit.forecasting.arima.sampling import WEIGHTLESS, draw_sample
from mmlfit.forecasting.history import History
from mmlfit.forecasting.latent.proposal import LatentProposal
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums
from mmlfit.kernels.lanes import from_blocks, to_blocks

_BLOCKS, _MOST_SHOWN = 128, 500  # enough points to fill a cloud, and few enough to see through


def inverse_roots(
    model: ArimaModel, history: History, radius: float, seed: int
) -> tuple[ComplexArray, ComplexArray]:
    """The poles and the zeros: a row for the stated point, then one for each in its region."""
    structure, shape = model.structure, shape_of(model.structure)
    region = _region(design_of(history, structure), shape, model.stated, radius, seed)
    factors = arma_coefficients(shape, np.vstack([model.stated, region]))
    poles = _roots(factors["ar"], 1), _roots(factors["seasonal_ar"], structure.period)
    zeros = _roots(-factors["ma"], 1), _roots(-factors["seasonal_ma"], structure.period)
    return np.hstack(poles), np.hstack(zeros)


def _region(
    design: ArimaDesign, shape: Shape, stated: FloatArray, radius: float, seed: int
) -> FloatArray:
    """Latent points, (m, k), whose divergence at the best noise scale is within the radius."""
    mode, axes, _ = find_mode(design, shape, stated)
    sample = draw_sample(design, shape, LatentProposal(mode, axes, seed), _BLOCKS)
    points, n = from_blocks(sample.points)[sample.weight.ravel() > WEIGHTLESS], design.observed.size
    sampled, own = (expand(design, shape, to_blocks(some)) for some in (points, stated[None]))
    sums, log_det = inverse_sums(sampled.ar, sampled.ma, n)
    covariances, stated_log_det = autocovariances(own.ar, own.ma, n, len(sums))
    divergence = (n * np.log(covariances[0] @ sums / n) + log_det - stated_log_det[0]) / 2
    return points[divergence[: len(points)] * design.observed.mean() <= radius][:_MOST_SHOWN]


def _roots(coefficients: FloatArray, period: int) -> ComplexArray:
    """The inverse roots of each row's ``1 - c(B**period)``."""
    roots = np.array([np.roots(np.append(1, -row)) for row in coefficients], dtype=np.complex128)
    turns = np.exp(2j * np.pi * np.arange(period) / period)
    return np.multiply.outer(roots ** (1 / period), turns).reshape(len(roots), -1)

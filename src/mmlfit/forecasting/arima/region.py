"""The uncertainty region of a candidate's ARMA coefficients, for looking at."""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima.design import Design
from mmlfit.forecasting.arima.mode import find_mode
from mmlfit.forecasting.arima.posterior import Shape, expand
from mmlfit.forecasting.arima.sampling import Sampler
from mmlfit.kernels.arma.traces import autocovariances, inverse_sums
from mmlfit.kernels.lanes import from_blocks, to_blocks

_BLOCKS, _MOST_SHOWN = 128, 500


def sample_region(
    design: Design, shape: Shape, stated: FloatArray, radius: float, seed: int
) -> FloatArray:
    """Latent points, (m, k), whose divergence at the best noise scale is within the radius."""
    mode, axes, _ = find_mode(design, shape, stated)
    sample = Sampler(design, shape, mode, axes, seed).draw(_BLOCKS)
    points = from_blocks(sample.points)[sample.weight.ravel() > 1e-9]
    n = design.observed.size
    sums, log_det = inverse_sums(*expand(design, shape, to_blocks(points))[:2], n)
    ar, ma, _ = expand(design, shape, to_blocks(stated[None]))
    covariances, stated_log_det = autocovariances(ar, ma, n, len(sums))
    divergence = (n * np.log(covariances[0] @ sums / n) + log_det - stated_log_det[0]) / 2
    observed_share = design.observed.mean()
    return points[divergence[: len(points)] * observed_share <= radius][:_MOST_SHOWN]

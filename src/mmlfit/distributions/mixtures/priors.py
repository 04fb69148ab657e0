"""The priors of a mixture's means and widths. `walk` has their density, compiled."""

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_ndtr, ndtri_exp

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.models.prior_maps import Prior, default_scale

MEANS_SPREAD, FARTHEST_MEAN = 1.5, 3
"""The means' prior is so many times as wide as the data, and holds EM's within so many widths."""

# A limit on the log-ratios of scales, which keeps every term finite.
_MOST_LOG_RATIO = 50
# A smaller share of the blur is lost to rounding.
_LEAST_OWN = 1e-12


class SortedMeans(Prior):
    """Independent normals, put in order. That leaves one of the relabelled copies of a mixture.

    Each is the least of those that remain, and so takes its share of the tail above the last.
    """

    def __init__(self, centre: float, spread: float, count: int) -> None:
        super().__init__((count,))
        self.centre, self.spread, self.remaining = centre, spread, np.arange(count, 0, -1)

    def from_latent(self, latent: FloatArray) -> FloatArray:
        above = np.cumsum(log_ndtr(-latent) / self.remaining, axis=1)
        return self.centre - self.spread * ndtri_exp(np.minimum(above, -TINY))

    def to_latent(self, values: FloatArray) -> FloatArray:
        above = log_ndtr((self.centre - values) / self.spread)
        return -ndtri_exp(np.minimum(np.diff(above, prepend=0) * self.remaining, -TINY))


class SimilarScales(Prior):
    """A log-uniform scale, about which each component's is log-normal; then blurred by ``least``.

    A component that could shrink onto tied values would have no bound to its likelihood.
    """

    def __init__(self, unit: float, count: int, least: float) -> None:
        super().__init__((count,))
        self.common, self.contrasts, self.least = default_scale(unit), helmert(count), least

    def from_latent(self, latent: FloatArray) -> FloatArray:
        ratios = np.exp(np.clip(latent[:, 1:] @ self.contrasts, -_MOST_LOG_RATIO, _MOST_LOG_RATIO))
        return np.hypot(self.common.from_latent(latent[:, :1]) * ratios, self.least)

    def to_latent(self, values: FloatArray) -> FloatArray:
        logs = unblurred_logs(values, self.least**2)
        common = self.common.to_latent(np.exp(logs.mean(axis=1, keepdims=True)))
        return np.hstack([common, logs @ self.contrasts.T])


def unblurred_logs(sds: FloatArray, blur: float) -> FloatArray:
    """The log-deviations before each variance gained ``blur``."""
    return np.log(np.maximum(sds**2 - blur, _LEAST_OWN * blur)) / 2

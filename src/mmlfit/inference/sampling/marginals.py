"""Give one coordinate a normal distribution, by a map through its quantiles.

A scale that may be nil has a plateau, a peak and a tail. In many dimensions there are too few
points to give each of those a Gaussian of its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mmlfit.core.arrays import FloatArray

# The normal scores of the knots. A few hundred points place the outermost.
_SCORES = np.linspace(-2.4, 2.4, 9)


class Marginal(NamedTuple):
    """The map is linear between the knots, and goes on as it ends."""

    axis: int
    knots: FloatArray

    @classmethod
    def of(cls, axis: int, latent: FloatArray, weights: FloatArray) -> "Marginal | None":
        order = np.argsort(latent[:, axis])
        levels = np.cumsum(weights[order]) - weights[order] / 2
        knots = np.interp(ndtr(_SCORES), levels, latent[order, axis])
        return cls(axis, knots) if (np.diff(knots) > 0).all() else None

    def straight(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The new coordinates, and the log of the factor by which volumes grew."""
        return self._mapped(latent, self.knots, _SCORES)

    def latent(self, straight: FloatArray) -> FloatArray:
        return self._mapped(straight, _SCORES, self.knots)[0]

    def _mapped(
        self, points: FloatArray, old: FloatArray, new: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        points, slopes = points.copy(), np.diff(new) / np.diff(old)
        piece = np.searchsorted(old[1:-1], points[:, self.axis])
        points[:, self.axis] = new[piece] + slopes[piece] * (points[:, self.axis] - old[piece])
        return points, np.log(slopes)[piece]

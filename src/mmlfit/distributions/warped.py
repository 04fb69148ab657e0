"""Families whose centre is sampled by its distance from the lowest value.

On values that span many decades, the centre itself has a posterior that is a thin, curved sheet.
"""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import exprel

from mmlfit.core.arrays import FloatArray
from mmlfit.distributions.formulas import shaped_log
from mmlfit.distributions.single import SingleFamily

# The index of `loc`, among both the parameters and the coordinates.
_CENTRE = 1
# The least of n Gumbel scores is -ln ln n, give or take so much.
_LEAST_OF_MANY = np.array([-0.5, 0.0, 0.5])


class _Warped(SingleFamily):
    """The centre's prior is normal, and its coordinate is some other than the normal score."""

    has_free_end = True

    @abstractmethod
    def rise(self, own: FloatArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The centre's height above the anchor at its coordinate, and the log of that's slope."""

    @abstractmethod
    def coordinate(self, rise: FloatArray, points: FloatArray) -> FloatArray:
        """The inverse of `rise`."""

    @abstractmethod
    def centres(self) -> Any:
        """Values of that coordinate from which to seek the peak."""

    def choices(self) -> list[Any]:
        choices = super().choices()
        choices[_CENTRE] = self.centres()
        return choices

    def from_coordinates(
        self, coordinates: FloatArray, anchor: float
    ) -> tuple[FloatArray, FloatArray]:
        points, log_prior = super().from_coordinates(coordinates, anchor)
        own, prior = coordinates[:, _CENTRE], self.free[_CENTRE]
        with np.errstate(all="ignore"):
            rise, log_slope = self.rise(own, points)
            points[:, _CENTRE] = anchor + rise
            scores = prior.to_latent(points[:, _CENTRE])
            log_prior += (own**2 - scores**2) / 2 + log_slope - np.log(prior.sd)
        return points, np.fmax(log_prior, -np.inf)

    def to_coordinates(self, points: FloatArray, anchor: float) -> FloatArray:
        coordinates = super().to_coordinates(points, anchor)
        with np.errstate(all="ignore"):
            coordinates[:, _CENTRE] = self.coordinate(points[:, _CENTRE] - anchor, points)
        return coordinates


class ShiftedFamily(_Warped):
    """The coordinate is logarithmic, down to the width of a cell."""

    def rise(self, own: FloatArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.step * np.sinh(own), np.log(self.step * np.cosh(own))

    def coordinate(self, rise: FloatArray, points: FloatArray) -> FloatArray:
        return np.arcsinh(rise / self.step)

    def centres(self) -> Any:
        """The median, the mean and somewhat more."""
        above = self.free[_CENTRE].from_latent(np.array([0.0, 1.0]))
        return np.arcsinh((np.append(self.middle, above) - self.anchor) / self.step)


class ExtremeValues(_Warped):
    """The coordinate is the Gumbel score of the anchor, which so never lies below the support."""

    def rise(self, own: FloatArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        arguments = self.arguments(points)
        power, scale = -arguments["c"][:, 0] * own, arguments["scale"][:, 0]
        return -scale * own * exprel(power), np.log(scale) + power

    def coordinate(self, rise: FloatArray, points: FloatArray) -> FloatArray:
        arguments = self.arguments(points)
        return shaped_log(-rise / arguments["scale"][:, 0], -arguments["c"][:, 0])

    def centres(self) -> Any:
        return _LEAST_OF_MANY - np.log(np.log(self.total))

"""A fit of levels, lines or variances, in noise that may be autocorrelated or heavy-tailed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import loggamma

from mmlfit.changes import autocorrelation, tails
from mmlfit.changes.data import LONG
from mmlfit.changes.families import Family
from mmlfit.changes.fits import Fit
from mmlfit.changes.noise import Noise
from mmlfit.changes.seasons import pattern_transform
from mmlfit.changes.weights import even_weights
from mmlfit.core.arrays import ComplexArray, FloatArray, IntArray
from mmlfit.core.transforms import scale_transform
from mmlfit.kernels.cutpoints.estimates import Stated, per_row
from mmlfit.kernels.cutpoints.segments import normal_prior
from mmlfit.kernels.cutpoints.track import NO_ROWS, Track


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalFit(Fit):
    noise: Noise

    @cached_property
    def innovations(self) -> FloatArray:
        return innovations_of(self.track, self.bounds, self.stated)

    @cached_property
    def leftover_pacf(self) -> FloatArray:
        """The innovations' first two partial autocorrelations."""
        scale = np.sqrt(self.noise.weight) if self.family.heavy else 1.0
        return autocorrelation.sample_pacf(self.innovations * scale, 2)

    @cached_property
    def tail_gain(self) -> float:
        """The nats that heavy tails would save on these innovations."""
        squares = self.innovations**2 + self.data.jitter[:, None]
        return sum(tails.best_tail(column[~np.isnan(column)])[2] for column in squares)

    def hints_at(self, family: Family) -> bool:
        """Whether this fit has, or its innovations show, each trait of a family's noise."""
        if family.order > self.family.order and not self._shows_lag(family.order):
            return False
        if self.family.heavy or not family.heavy:
            return True
        # A very short segment may be an outlier that was cut out.
        return np.diff(self.bounds).min() <= 3 or self.tail_gain > 0.5

    def _shows_lag(self, order: int) -> bool:
        # Once one lag is taken out, a second shows at both lags, and faintly.
        lags = self.leftover_pacf if self.family.order else self.leftover_pacf[:, [order - 1]]
        enough = 1 if self.family.order else 3
        # A long series shows its noise plainly, and each family tried on it takes a while.
        enough = 10 if self.data.n > LONG else enough
        return bool((self.data.observed @ lags**2).max() >= enough * len(lags))

    def shared_transform(self, b: Any, exponent: float) -> ComplexArray:
        data, noise, log_z = self.data, self.noise, b * 0
        if self.family.season > 1:
            precision = noise.precision * (1 / self.stated.variance).mean(axis=0)
            log_z = pattern_transform(b, data, noise.pattern, precision, self.track.filters)
        if self.family.shape == "variance":
            return log_z
        power = exponent / len(data.value) + (self.family.season - 1) / 2
        # Student's t says less of its scale than a normal does, by this factor.
        log_z -= len(data.value) * math.log(1.5 * self.information - 0.5) / 2
        return log_z + sum(_tied_scale_transform(b, n, min(power, 0.45 * n)) for n in data.observed)

    def expected(self) -> Track:
        track = super().expected()._replace(weight=NO_ROWS)
        if self.family.shape != "variance":
            return track
        spread = per_row(self.stated.variance / self.noise.precision, self.bounds)
        prior = normal_prior(self.noise.precision, self.noise.centre, self.noise.spread)
        return track._replace(spread=spread, prior=prior)

    def even_track(self) -> Track:
        if self.family.order or not self.family.heavy or not len(self.cuts):
            return self.track
        weight = even_weights(self.track, self.bounds, self.stated, self.details["tails"])
        return self.track._replace(weight=weight)

    def pin(self) -> float:
        return self.noise.pin()

    def is_settled(self, before: Fit) -> bool:
        return isinstance(before, NormalFit) and self.is_near(before.noise)

    def is_near(self, old: Noise) -> bool:
        new = self.noise
        if old.pacf.shape != new.pacf.shape or self.family.heavy or self.family.season > 1:
            return False
        moved = np.abs(np.arctanh(old.pacf) - np.arctanh(new.pacf)).max(initial=0)
        return bool(max(np.abs(old.precision / new.precision - 1).max(), 2 * moved) < 0.03)


def _tied_scale_transform(b: Any, n: float, power: float) -> ComplexArray:
    """As `scale_transform`, where the other parameters' Z falls as this power of the precision."""
    shape = b * n / 2
    return scale_transform(b, n) + power * np.log(shape) + loggamma(shape - power) - loggamma(shape)


def innovations_of(track: Track, bounds: IntArray, stated: Stated) -> FloatArray:
    """The whitened residuals, with each segment's own variance taken out."""
    residual = track.value - stated.curve(track.time, bounds)
    if track.filters.shape[1] > 1:
        residual = autocorrelation.whiten(residual, bounds, track.filters)
    if (stated.variance != 1).any():
        residual *= per_row(stated.variance**-0.5, bounds)
    return residual

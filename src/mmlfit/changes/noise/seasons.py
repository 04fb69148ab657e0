"""A seasonal pattern that all segments share."""

import math
from typing import Any

import numpy as np

from mmlfit.changes.contract import NoiseType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.segments.normal import NormalSegments, first_track
from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.extremes import TINY
from mmlfit.core.transforms import gaussian_transform
from mmlfit.kernels.cutpoints.stated import per_row
from mmlfit.kernels.cutpoints.track import Filter

# A period is tried if it saves this many nats for each value of its pattern, which chance does not.
_PRICE = 1.5


class SharedSeason(NoiseType):
    """Its state is the pattern, (columns, period), with mean 0."""

    suits, iterates = NormalSegments, True

    def __init__(self, period: int) -> None:
        self.period, self.size, self.clause = period, period - 1, f"season {period}"

    def guess(self, setup: Setup) -> Setup:
        data, pattern = setup.data, self.first_pattern(setup.data)
        value = data.value - self.shared_mean(data, pattern)
        return setup.updated(self, pattern, first_track(data, value))

    def first_pattern(self, data: StandardSeries) -> FloatArray:
        """Sum the median step into each phase, which neither cuts nor trends disturb."""
        positions, columns = data.positions(), len(data.value)
        grid = np.full((columns, (positions[-1] // self.period + 1) * self.period), np.nan)
        grid[:, positions] = data.value
        steps = np.sort(np.diff(grid, prepend=np.nan).reshape(columns, -1, self.period), axis=1)
        seen = np.count_nonzero(~np.isnan(steps), axis=1)[:, None]
        low, high = (np.take_along_axis(steps, i, axis=1) for i in ((seen - 1) // 2, seen // 2))
        median = np.nan_to_num((low + high)[:, 0] / 2)
        pattern = np.cumsum(median - median.mean(axis=1, keepdims=True), axis=1)
        return pattern - pattern.mean(axis=1, keepdims=True)

    def complete(self, fit: CutFit) -> CutFit:
        # The pattern is tied to the segments by terms of the order of 1 / n.
        return fit.charged(error=fit.dimension * self.size / fit.data.n)

    def improve(self, fit: CutFit) -> CutFit:
        """Take each phase's mean innovation to 0."""
        data, phase, weight = fit.data, fit.data.positions() % self.period, fit.track.weight
        innovations = fit.innovations * np.sqrt(per_row(fit.stated.variance, fit.bounds))
        weight = np.where(np.isnan(innovations), 0, weight if weight.size else 1.0)
        means = [
            np.bincount(phase, row * w, self.period) / (np.bincount(phase, w, self.period) + TINY)
            for row, w in zip(np.nan_to_num(innovations), weight, strict=True)
        ]
        waves = np.fft.fft(means)[:, 1:] / self._response(fit)
        pattern = fit.state[self] + np.fft.ifft(np.insert(waves, 0, 0, axis=1)).real
        value = data.value - self.shared_mean(data, pattern)
        return fit.updated(self, pattern, fit.track._replace(value=value))

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        """The pattern's waves are independent normals with the data's spread."""
        data, precision = fit.data, fit.prior.precision * (1 / fit.stated.variance).mean(axis=0)
        scale = data.observed / self.period * precision * data.spread**2
        curvature = scale[:, None] * np.abs(self._response(fit)) ** 2
        sizes = np.abs(np.fft.fft(fit.state[self])[:, 1:]) / math.sqrt(self.period)
        return gaussian_transform(b, curvature.ravel(), (sizes / data.spread[:, None]).ravel())

    def shared_mean(self, data: StandardSeries, state: FloatArray) -> FloatArray:
        return state.take(data.positions() % self.period, axis=1)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        return {"season": fit.state[self] * fit.data.unit[:, None]}

    def _response(self, fit: CutFit) -> ComplexArray:
        """What whitening does to each of the pattern's waves."""
        lags, turn = Filter.of(fit.track.filters), np.arange(1, self.period) / self.period
        lag = np.exp(-2j * np.pi * turn)
        return 1 - lags.last[:, -1:] * lag - lags.before[:, -1:] * lag**2


def likely_season(data: StandardSeries, periods: tuple[int, ...]) -> int:
    """The period whose pattern best explains the steps between rows, or 1 if none helps."""

    def roughness(values: FloatArray) -> FloatArray:
        return np.nansum(np.abs(np.diff(values)), axis=1) + data.n * 1e-12

    gains = {1: 0.0}
    for season in (SharedSeason(p) for p in periods if 2 * p <= data.observed.min()):
        rest = data.value - season.shared_mean(data, season.first_pattern(data))
        saved = data.observed * np.log(roughness(data.value) / roughness(rest))
        gains[season.period] = (saved - _PRICE * season.size).sum()
    return max(gains, key=gains.__getitem__)

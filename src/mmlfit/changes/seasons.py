"""A seasonal pattern that all segments share, (columns, period), with mean 0."""

import math

import numpy as np

from mmlfit.changes.data import Data
from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.transforms import gaussian_transform


def first_pattern(data: Data, period: int) -> FloatArray:
    """Sum the median step into each phase, which neither cuts nor trends disturb."""
    positions = data.positions()
    cycles = positions[-1] // period + 1
    grid = np.full((len(data.value), cycles * period), np.nan)
    grid[:, positions] = data.value
    steps = np.sort(np.diff(grid, prepend=np.nan).reshape(len(grid), cycles, period), axis=1)
    seen = np.count_nonzero(~np.isnan(steps), axis=1)[:, None]
    middle = [np.take_along_axis(steps, index, axis=1) for index in ((seen - 1) // 2, seen // 2)]
    median = np.nan_to_num((middle[0] + middle[1])[:, 0] / 2)
    pattern = np.cumsum(median - median.mean(axis=1, keepdims=True), axis=1)
    return pattern - pattern.mean(axis=1, keepdims=True)


def pattern_step(
    data: Data, period: int, innovations: FloatArray, weight: FloatArray, filters: FloatArray
) -> FloatArray:
    """The change of pattern that takes each phase's mean innovation to 0."""
    phase = data.positions() % period
    weight = np.where(np.isnan(innovations), 0, weight if weight.size else 1.0)
    means = [
        np.bincount(phase, row * w, period) / (np.bincount(phase, w, period) + 1e-300)
        for row, w in zip(np.nan_to_num(innovations), weight, strict=True)
    ]
    waves = np.fft.fft(means)
    waves[:, 1:] /= _response(filters, period)
    waves[:, 0] = 0
    return np.fft.ifft(waves).real


def pattern_transform(
    b: ComplexArray, data: Data, pattern: FloatArray, precision: FloatArray, filters: FloatArray
) -> ComplexArray:
    """``ln Z(b)`` for the pattern, whose waves are independent normals with the data's spread."""
    period = pattern.shape[1]
    scale = data.observed / period * precision * data.spread**2
    curvature = scale[:, None] * np.abs(_response(filters, period)) ** 2
    offset = np.abs(np.fft.fft(pattern)[:, 1:]) / (math.sqrt(period) * data.spread[:, None])
    return gaussian_transform(b, curvature.ravel(), offset.ravel())


def likely_season(data: Data, periods: tuple[int, ...]) -> int:
    """The period whose pattern best explains the steps between rows, or 1 if none helps."""
    steps = np.diff(data.value)
    best, most = 1, 0.0
    for period in (period for period in periods if 2 * period <= data.observed.min()):
        adjusted = np.diff(data.value - first_pattern(data, period)[:, data.positions() % period])
        before, after = (np.nansum(np.abs(s), axis=1) + data.n * 1e-12 for s in (steps, adjusted))
        gain = (data.observed * np.log(before / after) - 1.5 * (period - 1)).sum()
        if gain > most:
            best, most = period, gain
    return best


def _response(filters: FloatArray, period: int) -> ComplexArray:
    """What whitening does to each of the pattern's waves."""
    lag = np.exp(-2j * np.pi * np.arange(1, period) / period)
    return 1 - filters[:, -1, :1] * lag - filters[:, -1, 1:2] * lag**2

"""What the search knows of the noise, and a first guess at it that needs no cuts."""

from dataclasses import dataclass, replace

import numpy as np

from mmlfit.changes.autocorrelation import restart_cost, restart_divergence
from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.changes.seasons import first_pattern
from mmlfit.changes.tails import USUAL_TAIL, tail_terms
from mmlfit.core.arrays import FloatArray
from mmlfit.kernels.cutpoints.segments import NORMAL, OWN_VARIANCE, normal_prior
from mmlfit.kernels.cutpoints.track import NO_PLACES, NO_ROWS, Track, noise_filters

_SAMPLE = 20_000


@dataclass(frozen=True)
class Noise:
    """For each column: the innovations' precision, the partial autocorrelations, the seasonal
    pattern, and the centre and spread of the levels' prior. Heavy tails add a weight for each row.
    """

    precision: FloatArray
    pacf: FloatArray
    pattern: FloatArray
    centre: FloatArray
    spread: FloatArray
    weight: FloatArray

    def track(self, data: Data, family: Family) -> Track:
        return Track(
            OWN_VARIANCE if family.shape == "variance" else NORMAL,
            normal_prior(self.precision, self.centre, self.spread, data.jitter),
            adjusted(data, self.pattern),
            noise_filters(self.pacf),
            weight=self.weight,
            time=data.time if family.shape == "line" else NO_PLACES,
            gaps=data.gaps,
            min_size=data.min_size,
        )

    def restart(self) -> float:
        return float(restart_cost(noise_filters(self.pacf)).sum())

    def pin(self) -> float:
        return restart_divergence(self.pacf)


def first_noise(data: Data, family: Family) -> Noise:
    """White noise, sized by the steps between rows, which cuts hardly disturb."""
    pattern = first_pattern(data, family.season) if family.season > 1 else NO_ROWS
    value = adjusted(data, pattern)
    variance = np.array(list(map(_step_variance, value, data.step))) + data.jitter
    pacf = np.zeros((len(value), 0))
    noise = Noise(1 / variance, pacf, pattern, data.centre, data.spread, NO_ROWS)
    return _without_spikes(noise, value, data.jitter) if family.heavy else noise


def adjusted(data: Data, pattern: FloatArray) -> FloatArray:
    """The values without their season."""
    if not pattern.size:
        return data.value
    return data.value - pattern.take(data.positions() % pattern.shape[1], axis=1)


def _step_variance(column: FloatArray, grid: float) -> float:
    stride = max(1, len(column) // _SAMPLE) | 1
    steps = column[1::stride] - column[:-1:stride]
    if np.isnan(steps).all():
        steps = np.diff(column[~np.isnan(column)])
    squares = np.sort(steps[~np.isnan(steps)] ** 2 / 2)
    if not len(squares):
        return 0.0
    # The smallest nine tenths of a chi-squared variable have this mean. Where more steps than the
    # other tenth are cuts, the median limits the harm.
    trimmed = squares[: len(squares) * 9 // 10 + 1].mean() / 0.623
    return float(min(trimmed, 4 * squares[len(squares) // 2] + grid**2))


def _without_spikes(noise: Noise, value: FloatArray, jitter: FloatArray) -> Noise:
    """Weigh rows by their distance from a running median, and keep spikes out of the prior."""
    weight, centre, spread = np.ones_like(value), [], []
    for c, column in enumerate(value):
        seen = ~np.isnan(column)
        median = _running_median(column[seen])
        squares = (column[seen] - median) ** 2 * noise.precision[c]
        weight[c, seen] = np.minimum(tail_terms(squares, USUAL_TAIL)[1], 1)
        tame = np.where(squares > 25, median, column[seen])
        centre.append(tame.mean())
        spread.append(np.sqrt(tame.var() + 12 * jitter[c]))
    return replace(noise, weight=weight, centre=np.array(centre), spread=np.array(spread))


def _running_median(values: FloatArray) -> FloatArray:
    """The median of each five values; the first and last five serve for the ends."""
    if len(values) < 5:
        return np.full(len(values), np.median(values))
    a, b, middle, c, d = (values[i : len(values) - 4 + i] for i in range(5))
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    median = np.clip(middle, np.minimum(low, high), np.maximum(low, high))
    return np.concatenate((median[[0, 0]], median, median[[-1, -1]]))

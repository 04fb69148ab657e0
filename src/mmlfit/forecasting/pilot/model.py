"""The pilot: a scale, a season, a drift and a noise, chosen by a robust length."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.pilot.filter import PilotNoise, innovations
from mmlfit.forecasting.pilot.season import other_cycles, seasonal_effects
from mmlfit.forecasting.transforms import step_size

# From white noise, through a walk, to a smooth curve.
_NOISES = [
    PilotNoise(*map(float, variances))
    for variances in [
        (1, 1e-4, 0),
        (1, 0.1, 0),
        (1, 1, 0),
        (0, 1, 0),
        (1, 0.1, 0.02),
        (0.1, 1, 0.5),
    ]
]
_JUDGED = 4000  # So many of the latest rows are enough to choose among a few dozen pilots.
_LEAST_NOISE = 1e-6  # of the typical change: less is rounding
_ZERO = 0.01  # On logs a zero is taken as this share of the median, or half the least value.
_DRIFT_CLIP = 5  # A change of more than so many median changes counts as that many in the drift.
_ROOT_OF_NORMAL = 0.8222  # the mean of the square root of a standard normal's size
LOGS_FAVOURED = 2.0  # in nats: an effect on positive data is more often a factor than a sum
FEWEST_VALUES, _ROWS_FOR_EACH_REGRESSOR = 10, 4  # Fewer cannot show what is usual.
_MOST_ZEROS = 0.2  # With a larger share of zeros a series is intermittent, and needs counts.
_CLOSED, _FEWEST_CYCLES = 0.9, 3  # A phase with this share of zeros is one when nothing is sold.


class PilotScale(NamedTuple):
    """Logs, or plain values over ``unit``. An effect is added on this scale."""

    log: bool
    unit: float
    least: float = 0.0  # what stands in for 0 on logs

    def forward(self, y: FloatArray) -> FloatArray:
        return np.log(np.maximum(y, self.least) / self.unit) if self.log else y / self.unit

    def backward(self, values: FloatArray) -> FloatArray:
        return (np.exp(values) if self.log else values) * self.unit

    def moved(self, y: FloatArray, effects: FloatArray | float) -> FloatArray:
        return y * np.exp(effects) if self.log else y + effects * self.unit

    def slopes(self, y: FloatArray) -> FloatArray:
        """The derivative of `forward`; NaN at gaps."""
        return 1 / (np.maximum(y, self.least) if self.log else self.unit + 0 * y)


def pilot_history(history: History) -> History | None:
    """With gaps for the zeros of closed days or hours; None if no pilot could describe it."""
    y = history.y
    for season in history.seasons if (y == 0).any() else ():
        if _FEWEST_CYCLES * season <= y.size:
            phases = (np.arange(y.size) % season).astype(np.int64)
            closed = np.bincount(phases, y == 0) >= _CLOSED * np.bincount(phases, y == y)
            y = np.where(closed[phases] & (y == 0), np.nan, y)
    seen = y[y == y]
    few = seen.size < max(FEWEST_VALUES, _ROWS_FOR_EACH_REGRESSOR * len(history.names))
    if few or np.count_nonzero(seen == 0) > _MOST_ZEROS * seen.size or np.ptp(seen) == 0:
        return None
    return replace(history, y=y)


def open_scales(y: FloatArray) -> list[PilotScale]:
    values = y[~np.isnan(y)]
    scales = [PilotScale(False, step_size(values) or 1.0)]
    if values.min() >= 0 and (positive := values[values > 0]).size > values.size / 2:
        typical = float(np.partition(positive, positive.size // 2)[positive.size // 2])
        scales.append(PilotScale(True, typical, min(positive.min() / 2, _ZERO * typical)))
    return scales


@dataclass(frozen=True, eq=False)
class Pilot:
    """On its scale, the values less ``pattern`` are white noise about a wandering level."""

    scale: PilotScale
    season: float  # 0 for none
    noise: PilotNoise
    pattern: FloatArray  # the season and the drift
    rest: FloatArray
    unsure: FloatArray  # the sd of the pattern, where no other cycle shows it
    spread: float  # the sd of the errors, were they normal

    @classmethod
    def choose(cls, history: History, robust: bool = True) -> tuple[Self, FloatArray]:
        """The best pilot, and the values that it describes: on its scale, and less X's effects."""
        y, seasons = history.y, history.seasons
        recent = y[-_JUDGED - 2 * int(max(seasons, default=0)) :]
        recent = recent if np.count_nonzero(recent == recent) > _JUDGED / 2 else y
        scales, found = open_scales(y), []
        if len(scales) > 1:  # A zero has no log, so it cannot vote.
            recent = np.where(recent == 0, np.nan, recent)
        first = int(np.argmax(recent == recent))
        for season in [0.0, *(one for one in seasons if 2 * one <= recent.size)]:
            for scale in scales:
                length, pilot = cls.fit(scale.forward(recent), scale, season, robust)
                jacobian = np.nansum(np.log(scale.slopes(recent[first + 1 :])))
                found.append((length - jacobian - LOGS_FAVOURED * scale.log, pilot))
        best = min(found, key=lambda pair: pair[0])[1]
        if recent.size < y.size or (y == 0).any():
            best = cls.fit(best.scale.forward(y), best.scale, best.season, robust)[1]
        values = best.unexplained(history)
        if history.names:
            best = cls.fit(values, best.scale, best.season, robust)[1]
        return best, values

    @classmethod
    def fit(
        cls, values: FloatArray, scale: PilotScale, season: float, robust: bool = True
    ) -> tuple[float, Self]:
        """The best noise, after the length that it gives under a density exp(-sqrt|error|)."""
        pattern, unsure, time = np.zeros(values.size), np.zeros(values.size), np.arange(values.size)
        effects = seasonal_effects(values, season, robust) if season else pattern
        if not (lacking := np.isnan(effects)).all():
            pattern = effects
            if lacking.any():
                pattern = np.interp(time, time[~lacking], effects[~lacking])
                unsure[lacking] = step_size(pattern)
        seen = np.flatnonzero(values == values)
        rest = (values - pattern)[seen]
        changes = rest[1:] - rest[:-1]
        most = _DRIFT_CLIP * np.partition(np.abs(changes), changes.size // 2)[changes.size // 2]
        pattern += np.minimum(np.maximum(changes, -most), most).sum() / (seen[-1] - seen[0]) * time
        rest, found = values - pattern, []
        for noise in _NOISES:
            errors, log_spread = innovations(rest[None], rest, noise)
            spread = (
                np.sqrt(np.abs(errors)).sum() / changes.size / _ROOT_OF_NORMAL
            ) ** 2 + _LEAST_NOISE
            found.append((changes.size * math.log(spread) + log_spread, noise, spread))
        length, noise, spread = min(found)
        return length, cls(scale, season, noise, pattern, rest, unsure, spread)

    def unexplained(self, history: History) -> FloatArray:
        """The values that were fitted, less the effects of the regressors."""
        values = self.scale.forward(history.y)
        if not history.names:
            return values
        columns = self.whitened(self.unseasoned(history.regressors.T)).T
        effects = np.linalg.lstsq(columns, self.whitened(self.rest), rcond=None)[0]
        return values - history.regressors @ effects

    def whitened(self, columns: FloatArray) -> FloatArray:
        """Each row of ``columns``, or the one row, as the filter's errors."""
        rows = np.ascontiguousarray(np.atleast_2d(columns), dtype=np.float64)
        return innovations(rows, self.rest, self.noise)[0].reshape(columns.shape)

    def unseasoned(self, columns: FloatArray) -> FloatArray:
        """Each row of ``columns`` less what the season would take of it."""
        if not self.season:
            return columns
        masked = np.ascontiguousarray(np.where(np.isnan(self.rest), np.nan, columns))
        return columns - np.nan_to_num([other_cycles(one, self.season, False) for one in masked])

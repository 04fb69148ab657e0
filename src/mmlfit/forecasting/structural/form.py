"""The parts that a series' structural model has, and the prior of their sizes.

The priors were set on the M1 and Tourism competitions, and none has units. Moving any centre by
half its spread changed the forecasts' errors by under 1%.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.history import History
from mmlfit.forecasting.noise import Noise
from mmlfit.forecasting.patterns import Waves, waves
from mmlfit.forecasting.structural import filter as kalman
from mmlfit.kernels.lanes import LANES

# The centre and spread of a log, and how the centre falls with the log of the steps in a year.
# The walk and the swing are beside the white noise, and the last six beside those three together.
# The memory, tail and rate are odds. The last six are in the filter's order.
_PRIORS = {
    "walk": (0.6, 1.2, 0.5),
    "swing": (-0.4, 1.0, 0.0),
    "memory": (0.9, 0.9, 0.0),
    "tail": (-1.5, 1.2, 0.0),
    "rate": (-2.1, 1.0, 0.0),
    "slope": (-1.2, 1.0, 0.6),
    "season": (0.0, 1.1, 0.0),
    "wander": (-1.45, 0.8, 0.0),
    "drift": (-0.7, 0.7, 0.75),
    "pattern": (-1.0, 1.0, 0.0),
    "regressors": (0.0, 1.3, 0.0),
}
_COMPOUNDING = {"slope": (-2.0, 1.0, 0.5), "drift": (-2.2, 0.4, 0.25)}  # A trend in logs is risky.
_FIRST_SIZE = list(_PRIORS).index("slope")
_MOVING = ("walk", "swing", "memory", "slope", "wander", "drift")  # A steady model has none.
_FINEST = 52  # A longer season is seldom a year.

# The share of the slope that a step loses, which falls as this power of the steps in a year.
_DAMPING, _DAMPING_POWER = 0.12, 0.3
_LONGEST_PERIOD, _HARMONICS = 24, 8  # A longer season has a fixed pattern, to save time.
_HEAVIEST_TAIL, _FASTEST_RATE = 0.4, 0.6  # The first leaves 2.5 degrees, and so a variance.
_TAIL, _FARTHEST = 120, 7.0  # ``x + x**5 / _TAIL`` reaches exact fits, as far as rounding lets it.


@dataclass(frozen=True)
class StructuralForm:
    period: int  # of the season that wanders; 1 if there is none
    seasons: tuple[float, ...]  # those that get a fixed pattern
    regressors: int
    compounds: bool
    fineness: float  # the steps in the longest season
    steady: bool = False

    @classmethod
    def of(cls, history: History, compounds: bool) -> Self:
        seasons = history.usable_seasons
        period = next((int(s) for s in seasons if s.is_integer() and s <= _LONGEST_PERIOD), 1)
        others = tuple(season for season in seasons if season != period)
        fineness = min(max(history.seasons, default=1), _FINEST)
        return cls(period, others, len(history.names), compounds, fineness)

    def steady_forms(self) -> list[Self]:
        """Noise about a level that never moves: with the season held too, and without it."""
        held = replace(self, steady=True)
        return [held, replace(held, period=1, seasons=())] if self.seasonal else [held]

    @property
    def seasonal(self) -> bool:
        return self.period > 1 or bool(self.seasons)

    @property
    def name(self) -> str:
        if self.steady:
            return "Steady level and season" if self.seasonal else "Steady level"
        return "Level, slope and season" if self.seasonal else "Level and slope"

    @property
    def waves(self) -> Waves:
        return waves(self.seasons, (_HARMONICS,) * len(self.seasons), self.period)

    @property
    def phases(self) -> int:
        return self.period if self.period > 1 else 0

    @property
    def states(self) -> int:
        return kalman.FIRST_PHASE + self.phases + 1 + self.waves.turns.size + self.regressors

    @cached_property
    def prior(self) -> dict[str, tuple[float, float]]:
        """The centre and spread of each latent coordinate."""
        has = {"season": self.phases, "wander": self.phases, "regressors": self.regressors}
        has["pattern"] = self.waves.turns.size
        has |= dict.fromkeys(_MOVING if self.steady else (), 0)
        rows = {}
        for name, (centre, spread, fall) in (
            _PRIORS | (_COMPOUNDING if self.compounds else {})
        ).items():
            if has.get(name, True):
                rows[name] = centre - fall * math.log(self.fineness), spread
        return rows

    def design(self, history: History) -> kalman.StructuralDesign:
        time = np.arange(history.y.size, dtype=np.float64)
        columns = np.column_stack(
            [time, self.waves.at(history.first, time.size), history.regressors]
        )
        counts = 1, self.waves.turns.size, self.regressors
        groups = kalman.FIRST_GROUP + np.repeat(np.arange(len(counts)), counts)
        damping = 1 - _DAMPING / self.fineness**_DAMPING_POWER
        season = _phase_correlations(self.phases)
        return kalman.StructuralDesign(history.observed, columns, groups, season, damping)

    def settings(self, points: FloatArray, floor: float) -> tuple[FloatArray, Noise]:
        """What blocks of latent points stand for."""
        centre, spread, places = self._layout
        logs = centre + spread * points * (1 + np.square(points * points) / _TAIL)
        odds = np.zeros((len(_PRIORS), len(points), LANES))
        odds[places] = np.exp(np.minimum(np.maximum(logs, -_FARTHEST), _FARTHEST)).swapaxes(0, 1)
        (walk, swing, memory, tail, rate), sizes = odds[:_FIRST_SIZE], odds[_FIRST_SIZE:]
        settings = np.empty((len(points), kalman.SLOPE + len(sizes), LANES))
        white = settings[:, kalman.WHITE] = 1 / (1 + walk**2 + swing**2)
        settings[:, kalman.WALK], settings[:, kalman.SWING] = white * walk**2, white * swing**2
        settings[:, kalman.MEMORY] = memory / (1 + memory)
        settings[:, kalman.SLOPE :] = sizes.swapaxes(0, 1) ** 2
        noise = Noise(_HEAVIEST_TAIL * tail / (1 + tail), _FASTEST_RATE * rate / (1 + rate), floor)
        return settings, noise

    @cached_property
    def _layout(self) -> tuple[FloatArray, FloatArray, list[int]]:
        centre, spread = np.array([*self.prior.values()]).T[:, :, None]
        return centre, spread, [at for at, name in enumerate(_PRIORS) if name in self.prior]


@cache
def _phase_correlations(phases: int) -> FloatArray:
    shapes = waves((float(phases),), (phases,)).at(0, phases)
    covariance = shapes @ shapes.T
    return covariance / covariance[:1, :1]

"""A year has 52.18 weeks, so a pattern of 52 slips by a week in under six years."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from mmlfit.forecasting.history import History
from mmlfit.forecasting.pilot.model import Pilot, open_scales
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions

WEEKS_IN_YEAR = 365.2425 / 7
_WHOLE = 52.0
_FEWEST_YEARS, _MOST_YEARS = 3, 20  # Before three the slip is slight, and twenty show it plainly.
_HARMONICS = np.arange(1, 14)
_FAVOURED = 2.0  # nats: for the true year where there are dates, else for the 52 that was given


class YearOfWeeks(Treatment):
    """A season of 52 becomes the true year, if that pattern gives the shorter message."""

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        if _WHOLE not in history.seasons:
            return None
        recent = history.rows(max(history.y.size - int(_MOST_YEARS * _WHOLE), 0)).trimmed()
        if (count := np.count_nonzero(recent.observed)) < _FEWEST_YEARS * _WHOLE:
            return None
        scale = open_scales(recent.y)[-1]
        pilot = Pilot.fit(scale.forward(recent.y), scale, 0.0)[1]
        whole, true = (_squares_left(pilot, year) for year in (_WHOLE, WEEKS_IN_YEAR))
        gain = count / 2 * math.log(whole / true) + (_FAVOURED if history.dated else -_FAVOURED)
        return cls(history) if gain > 0 else None

    def apply(self, history: History) -> History:
        seasons = (WEEKS_IN_YEAR if one == _WHOLE else one for one in history.seasons)
        return replace(history, seasons=tuple(seasons))


def _squares_left(pilot: Pilot, year: float) -> float:
    turns = np.outer(_HARMONICS, np.arange(pilot.rest.size)) * (2 * np.pi / year)
    rows = pilot.whitened(np.vstack([np.cos(turns), np.sin(turns), pilot.rest]))
    columns, errors = rows[:-1], rows[-1]
    effects = np.linalg.lstsq(columns @ columns.T, columns @ errors, rcond=None)[0]
    return float(np.square(errors - effects @ columns).sum()) + np.finfo(float).tiny

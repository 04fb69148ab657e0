"""From a user's series and options to its `Changes`. The estimator and the command share this."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.changes.contract import SegmentType
from mmlfit.changes.cut_code import CutCode, cut_rate
from mmlfit.changes.data import StandardSeries, prepare
from mmlfit.changes.descent import CutDescent
from mmlfit.changes.families import NOISE_TYPES, SEGMENT_TYPES, family_costs
from mmlfit.changes.noise.seasons import likely_season
from mmlfit.changes.result import Changes
from mmlfit.changes.search import search
from mmlfit.core.arrays import IntArray, as_count, as_floats
from mmlfit.times.calendar import infer_calendar

# At 65 to 140 bytes a value, more would not fit in an ordinary machine's memory.
_MOST_VALUES = 100_000_000
_SHORT_NAMES = {"ar": "autocorrelated", "heavy": "heavy-tailed"}


@dataclass(frozen=True)
class Detector:
    """The options of `ChangePoints`, checked."""

    segments: str = "auto"
    noise: str = "auto"
    n_changes: int | None = None
    min_size: int = 2
    season_length: int | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"noise": _SHORT_NAMES.get(str(self.noise), self.noise)}
        noises = sorted({noise.name for row in NOISE_TYPES for noise in row})
        _check_choice("segments", self.segments, [kind.name for kind in SEGMENT_TYPES])
        _check_choice("noise", checked["noise"], ["white", *noises])
        for name, least in (("n_changes", 0), ("min_size", 1), ("season_length", 1)):
            if getattr(self, name) is not None or name == "min_size":
                checked[name] = as_count(getattr(self, name), name, least)
        vars(self).update(checked)
        if not family_costs(self._segment_types(), self.noise, (self.season_length or 1,)):
            other = "a season" if (self.season_length or 1) > 1 else f"{self.noise} noise"
            raise ValueError(f"{self.segments} segments cannot have {other}; level segments can")

    def __call__(self, y: Any, times: Any = None, zone: tzinfo | None = None) -> Changes:
        """``y`` is (n,) or (n, columns). ``times`` are its rows' dates or numbers, if known."""
        values = as_floats(y, ndim=(1, 2), gaps=True)
        if values.size > _MOST_VALUES:
            raise ValueError(f"y has {values.size:,} values, and the limit is {_MOST_VALUES:,}")
        ticks, periods = _calendar(times, zone)
        data = prepare(values.reshape(len(values), -1), ticks, self.min_size)
        self._check_room(data)
        readings = self._readings(data)
        seasons = (self.season_length,) if self.season_length else (1, likely_season(data, periods))
        costs = family_costs(tuple(readings), self.noise, seasons)
        code = CutCode(data.n, data.min_size, cut_rate(data.n, costs))
        finalists = search(CutDescent(code, costs, self.n_changes), readings)
        return Changes.of(finalists, code, times, zone)

    def _check_room(self, data: StandardSeries) -> None:
        if (self.n_changes or 0) > data.most_cuts():
            raise ValueError(
                f"n_changes={self.n_changes} does not fit: {data.n} values make room for "
                f"{data.most_cuts()} with min_size={self.min_size}"
            )
        if 2 * (self.season_length or 1) > max(data.observed.min(), 2):
            raise ValueError(
                f"season_length={self.season_length} needs two whole seasons, "
                f"but there are only {data.observed.min():.0f} values"
            )

    def _segment_types(self) -> tuple[SegmentType, ...]:
        return tuple(kind for kind in SEGMENT_TYPES if self.segments in ("auto", kind.name))

    def _readings(self, data: StandardSeries) -> dict[SegmentType, StandardSeries]:
        kinds, chosen = self._segment_types(), self.segments != "auto"
        if readings := {kind: seen for kind in kinds if (seen := kind.read(data, chosen))}:
            return readings
        raise ValueError(f"{self.segments} segments need {kinds[0].needs} in each column of y")


def _check_choice(name: str, value: object, choices: list[str]) -> None:
    if not isinstance(value, str) or value not in ("auto", *choices):
        raise ValueError(f"{name} must be one of auto, {', '.join(choices)}; not {value!r}")


def _calendar(times: Any, zone: tzinfo | None) -> tuple[IntArray | None, tuple[int, ...]]:
    """The rows' places on a regular grid and its seasons. Other times count as equal steps."""
    if times is not None:
        with suppress(ValueError):
            calendar = infer_calendar(times, zone)
            ticks = np.abs(calendar.positions - calendar.positions[0])
            if (np.diff(ticks) > 0).all():
                return ticks if calendar.size > len(ticks) else None, calendar.seasons
    return None, ()

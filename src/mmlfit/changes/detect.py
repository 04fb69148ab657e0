"""From a user's series and options to its `Changes`. The estimator and the command share this."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.changes.counts import Counts, as_counts
from mmlfit.changes.cut_code import cut_rate
from mmlfit.changes.data import Data, prepare
from mmlfit.changes.families import NORMAL_SHAPES, checked_choices, family_costs
from mmlfit.changes.finds import Finds
from mmlfit.changes.length import Ranking
from mmlfit.changes.report import report
from mmlfit.changes.result import Changes
from mmlfit.changes.search import search
from mmlfit.changes.seasons import likely_season
from mmlfit.core.arrays import IntArray, as_count, as_floats
from mmlfit.times.calendar import infer_calendar

MOST_VALUES = 100_000_000


@dataclass(frozen=True)
class Detector:
    """The options of `ChangePoints`, checked."""

    segments: str = "auto"
    noise: str = "auto"
    n_changes: int | None = None
    min_size: int = 2
    season_length: int | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"noise": checked_choices(self.segments, self.noise)[1]}
        for name, least in (("n_changes", 0), ("min_size", 1), ("season_length", 1)):
            if getattr(self, name) is not None or name == "min_size":
                checked[name] = as_count(getattr(self, name), name, least)
        vars(self).update(checked)
        if not family_costs(self._shapes(None), self.noise, [self.season_length or 1]):
            other = "a season" if (self.season_length or 1) > 1 else f"{self.noise} noise"
            raise ValueError(f"{self.segments} segments cannot have {other}; level segments can")

    def __call__(self, y: Any, times: Any = None, zone: tzinfo | None = None) -> Changes:
        """``y`` is (n,) or (n, columns). ``times`` are its rows' dates or numbers, if known."""
        values = as_floats(y, ndim=(1, 2), gaps=True)
        if values.size > MOST_VALUES:
            raise ValueError(f"y has {values.size:,} values, and the limit is {MOST_VALUES:,}")
        values = values.reshape(len(values), -1)
        ticks, periods = _calendar(times, zone)
        data = prepare(values, ticks, self.min_size)
        self._check_room(data)
        counts = self._counts(data)
        seasons = [self.season_length] if self.season_length else [1, likely_season(data, periods)]
        costs = family_costs(self._shapes(counts), self.noise, seasons)
        data = replace(data, cut_rate=cut_rate(data.n, costs))
        finalists = search(Finds(data, costs, self.n_changes), counts)
        return report(Ranking(finalists), len(values), times, zone)

    def _check_room(self, data: Data) -> None:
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

    def _counts(self, data: Data) -> Counts | None:
        if self.segments in NORMAL_SHAPES:
            return None
        counts = as_counts(data, self.segments)
        if counts is None and self.segments != "auto":
            needs = "only two values" if self.segments == "binary" else "whole numbers from 0"
            raise ValueError(f"{self.segments} segments need {needs} in each column of y")
        return counts

    def _shapes(self, counts: Counts | None) -> list[str]:
        if self.segments != "auto":
            return [self.segments]
        discrete = [] if counts is None else ["binary" if counts.is_binary else "counts"]
        return [*NORMAL_SHAPES, *discrete]


def _calendar(times: Any, zone: tzinfo | None) -> tuple[IntArray | None, tuple[int, ...]]:
    """The rows' places on a regular grid and its seasons. Other times count as equal steps."""
    if times is not None:
        with suppress(ValueError):
            calendar = infer_calendar(times, zone)
            ticks = np.abs(calendar.positions - calendar.positions[0])
            if (np.diff(ticks) > 0).all():
                return ticks if calendar.size > len(ticks) else None, calendar.seasons
    return None, ()

"""From a user's series and options to its `Changes`. The estimator and the command share this."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from mmlfit.changes.data import StandardSeries, prepare
from mmlfit.changes.families import OWN_TYPES, family_costs
from mmlfit.changes.finalists import shortlisted
from mmlfit.changes.plan import SearchPlan
from mmlfit.changes.regressors import as_regressors
from mmlfit.changes.result import NO_NAMES, Changes, Names
from mmlfit.changes.running.course import FEWEST_ROWS
from mmlfit.core.arrays import IntArray, as_count, as_floats
from mmlfit.core.text import counted
from mmlfit.times.calendar import infer_calendar

# At 65 to 140 bytes a value, more would not fit in an ordinary machine's memory.
_MOST_VALUES = 100_000_000
_SEGMENTS = ["level", "line", "bend", "variance", *(kind.name for kind in OWN_TYPES)]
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
        _check_choice("segments", self.segments, _SEGMENTS)
        _check_choice("noise", checked["noise"], ["white", *_SHORT_NAMES.values()])
        for name, least in (("n_changes", 0), ("min_size", 1), ("season_length", 1)):
            if getattr(self, name) is not None or name == "min_size":
                checked[name] = as_count(getattr(self, name), name, least)
        vars(self).update(checked)
        own = tuple(kind for kind in OWN_TYPES if kind.name == self.segments)
        if own and not family_costs(own, self.noise, ((),)):
            raise ValueError(
                f"{self.segments} segments cannot have {self.noise} noise; level segments can"
            )

    def __call__(
        self,
        y: Any,
        times: Any = None,
        zone: tzinfo | None = None,
        X: Any = None,
        names: Names = NO_NAMES,
    ) -> Changes:
        """``y`` is (n,) or (n, columns). ``times`` are its rows' dates or numbers, if known."""
        values = as_floats(y, ndim=(1, 2), gaps=True)
        if values.size > _MOST_VALUES:
            raise ValueError(f"y has {values.size:,} values, and the limit is {_MOST_VALUES:,}")
        table = None if X is None else as_regressors(X, len(values), names.regressors)
        ticks, clock, periods = _calendar(times, zone)
        data = prepare(values.reshape(len(values), -1), ticks, self.min_size, table, clock)
        self._check_room(data)
        plan = SearchPlan(
            data, self.segments, self.noise, self.n_changes, self.season_length, periods
        )
        if not (found := plan.found()):
            raise ValueError(f"n_changes={self.n_changes} leaves too few values to show the noise")
        return Changes.of(shortlisted(found), data, times, zone, names)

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
        regressors = data.regressors.value.shape[1] if data.regressors else 0
        if regressors and self.segments in (kind.name for kind in OWN_TYPES):
            raise ValueError(f"{self.segments} segments cannot have regressors; level segments can")
        if (regressors or self.segments == "bend") and data.n < FEWEST_ROWS + regressors:
            what = (
                f"a regression on {counted(regressors, 'column')} needs"
                if regressors
                else "bends need"
            )
            raise ValueError(
                f"{what} {FEWEST_ROWS + regressors} whole rows, but there are {data.n}"
            )


def _check_choice(name: str, value: object, choices: list[str]) -> None:
    if not isinstance(value, str) or value not in ("auto", *choices):
        raise ValueError(f"{name} must be one of auto, {', '.join(choices)}; not {value!r}")


def _calendar(
    times: Any, zone: tzinfo | None
) -> tuple[IntArray | None, IntArray | None, tuple[float, ...]]:
    """The rows' places on a regular grid, those by the local clock if they differ, and its seasons.

    Other times count as equal steps.
    """
    if times is not None:
        with suppress(ValueError):
            calendar = infer_calendar(times, zone)
            ticks, clock = np.abs(calendar.positions - calendar.positions[0]), None
            # Times with no zone are the local clock's, which may pass an hour twice.
            again = calendar.shared_rows().max(axis=1)
            if (np.diff(np.delete(ticks, again)) > 0).all():
                if len(again):
                    ticks, clock = np.diff(ticks, prepend=-1).clip(1).cumsum() - 1, ticks
                elif zone is not None and (wall := calendar.wall_times()) is not None:
                    clock = _local_ticks(wall, calendar.positions)
                return ticks if ticks[-1] >= len(ticks) else None, clock, tuple(calendar.seasons)
    return None, None, ()


def _local_ticks(wall: Any, positions: IntArray) -> IntArray | None:
    """Only steps of an hour or less are moved by a change of the clock."""
    steps = np.diff(wall)
    if (
        not len(steps)
        or (step := np.median(steps)) > np.timedelta64(1, "h")
        or (steps == step).all()
    ):
        return None
    return np.abs(np.rint((wall[positions] - wall[positions[0]]) / step)).astype(np.int64)

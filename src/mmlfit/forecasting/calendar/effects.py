"""The calendar's effects, taken out of a history and put back in its forecast."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.calendar.holiday_lists import holiday_lists, is_automatic
from mmlfit.forecasting.calendar.search import CalendarFit, find_effects
from mmlfit.forecasting.calendar.terms import (
    HolidayTerms,
    Spans,
    easter_terms,
    month_terms,
    trading_day_terms,
    year_end_terms,
)
from mmlfit.forecasting.history import History
from mmlfit.forecasting.pilot.model import Pilot, PilotScale, pilot_history
from mmlfit.forecasting.transforms import zeros_length
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions
from mmlfit.times.clocks import DAY, WEEK, Months, OpeningHours, first_day, month_of, weekday_of

# The rows needed and the latest that are used, by their length in days; 0 is for months.
_FEWEST, _MOST = {1: 28, 7: 78, 0: 30}, {1: 3653, 7: 1044, 0: 480}
_LONGEST_MONTHS = 3  # Longer rows hold Easter in the same one each year.
_WHOLE_DAY = 0.8  # A day that has a smaller share of its rows is a gap.
_CLOSED = -1.5  # A zero on a day whose effect on logs is below this tells nothing of the level.
_PROFILE_SPREAD = 0.7  # the prior sd of an hour's part in its day's effect, about 1
_LARGE = 2.0  # A day whose effect is so many sd of the noise is as likely as not to err widely.
_WEEKS_ABOUT = np.array([-2, -1, 1, 2])
_NAMES: dict[Any, str] = {
    month_terms: "days of the month",
    easter_terms: "Easter",
    year_end_terms: "the year's end",
    trading_day_terms: "trading days",
}


@dataclass(frozen=True, repr=False)
class CalendarReport:
    """The calendar's part in a forecast.

    Attributes
    ----------
    country : the country or region whose holidays are used, such as "GB-ENG", or None.
    parts : what is used: holidays, days of the month, Easter or trading days.
    effects : each effect by name. Those that fall on one day add up.
    log : whether they are added to the log of the series, or else to the series.
    """

    country: str | None
    parts: list[str]
    effects: dict[str, float]
    log: bool

    def __repr__(self) -> str:
        return f"The calendar allows for: {', '.join(self.parts)}."

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class CalendarEffects(Treatment):
    """Rows shorter than a day share its effect, each as much as ``profile`` says."""

    def __init__(
        self, history: History, row_days: int, scale: PilotScale, found: CalendarFit
    ) -> None:
        super().__init__(history)
        self.row_days, self.scale, self.blocks, self.cost = (
            row_days,
            scale,
            found.blocks,
            found.cost,
        )
        self.spread = found.spread
        self.profile: tuple[IntArray, FloatArray] | None = None
        if _spans(history, row_days)[1][-1] + 1 < history.y.size:
            self.profile = self._profile(history)
        if scale.log:
            treated = self.apply(history)
            self.length = float(self._effects(history)[treated.coded].sum())
            self.length += zeros_length(history, treated)
        regions = [one.holidays.region for one in self.blocks if isinstance(one, HolidayTerms)]
        country = regions[0] if regions else None
        parts = [
            _NAMES.get(one) or "holidays" + f" in {country}" * bool(country) for one in self.blocks
        ]
        sizes = {
            name: size * (1 if scale.log else scale.unit)
            for one in self.blocks.values()
            for name, size in one.items()
        }
        self.report = CalendarReport(country, parts, sizes, scale.log)
        self.notes = (str(self.report),)

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        if options.holidays is None or options.holidays is False:
            return None
        row_days = _row_days(history)
        if not is_automatic(options.holidays):
            holiday_lists(options.holidays)  # A bad option is an error on any series.
            if not history.dated:
                raise ValueError("holidays need a series with dates")
        if row_days is None or (usable := pilot_history(history)) is None:
            return None
        coarse, spans = _coarse(usable, row_days)
        if np.count_nonzero(coarse.observed) < _FEWEST[row_days] or not pilot_history(coarse):
            return None
        pilot, values = Pilot.choose(coarse, robust=row_days == 1)
        found = find_effects(values, pilot, spans, options.holidays)
        return found and cls(history, row_days, pilot.scale, found)

    def moved_to(self, history: History) -> Self:
        if _row_days(history) != self.row_days:
            raise ValueError("the model has effects of the calendar, so y needs dates as before")
        return self

    def apply(self, history: History) -> History:
        effects = self._effects(history)
        closed = self.scale.log & (effects < _CLOSED) & (history.y == 0)
        return history.revalued(np.where(closed, np.nan, self.scale.moved(history.y, -effects)))

    def restore(self, values: FloatArray, history: History) -> FloatArray:
        return self.scale.moved(values, self._effects(history)[-values.shape[-1] :])

    def unrest(self, history: History, count: int) -> FloatArray:
        """An effect varies from year to year, and was fitted to the few years that show it."""
        squares = self._effects(history)[-count:] ** 2
        return squares / (squares + (_LARGE * self.spread) ** 2)

    def _effects(self, history: History) -> FloatArray:
        """Each row's sum."""
        if self not in history.shared:
            spans, owners = _spans(history, self.row_days)
            sums = np.zeros(spans.days.size)
            for block, sizes in self.blocks.items():
                for name, term in block(spans).items():
                    sums[term.rows] += sizes.get(name, 0.0) * term.amounts
            effects = sums[owners]
            if self.profile:
                effects *= np.interp(history.wall_moments() % DAY, *self.profile)
            history.shared[self] = effects
        return history.shared[self]

    def _profile(self, history: History) -> tuple[IntArray, FloatArray]:
        """For each time of day, the slope on the day's effect of the change from weeks near by."""
        moments, values = history.wall_moments(), self.scale.forward(history.y)
        effects = self._effects(history)
        del history.shared[self]
        others = moments.searchsorted(moments + WEEK * _WEEKS_ABOUT[:, None]).clip(
            0, values.size - 1
        )
        changes, causes = values - values[others], effects - effects[others]
        known = (moments[others] - moments) % WEEK == 0
        known &= (others != np.arange(values.size)) & ~np.isnan(changes)
        times, slots = np.unique(moments % DAY, return_inverse=True)
        slots, changes, causes = (
            np.broadcast_to(slots, known.shape)[known],
            changes[known],
            causes[known],
        )
        prior = (
            _WEEKS_ABOUT.size * np.mean((changes - causes) ** 2) / _PROFILE_SPREAD**2
            + np.finfo(float).tiny
        )
        pulls, squares = (np.bincount(slots, one * causes, times.size) for one in (changes, causes))
        return times, (pulls + prior) / (squares + prior)


def _row_days(history: History) -> int | None:
    """1 for rows of a day or less, 7 for weeks and 0 for months; None for any other."""
    calendar: Any = history.calendar
    if not history.dated:
        return None
    clock: Any = getattr(calendar.clock, "clock", calendar.clock)
    if isinstance(clock, Months):
        return 0 if clock.step <= _LONGEST_MONTHS else None
    if isinstance(clock, OpeningHours) or clock.step <= DAY:
        return 1
    return 7 if clock.step == WEEK else None


def _spans(history: History, row_days: int) -> tuple[Spans, IntArray]:
    """The days, weeks or months of a history, and the one that holds each row."""
    moments = history.wall_moments()
    if row_days:
        days, owners = np.unique(moments // DAY, return_inverse=True)
        return Spans(days, row_days), owners
    months = month_of(moments)
    step = months[1] - months[0] if months.size > 1 else 1
    # A quarter may be dated by any of its months.
    months -= months[0] % step
    return Spans(first_day(np.append(months, months[-1] + step)), 0), np.arange(months.size)


def _coarse(history: History, row_days: int) -> tuple[History, Spans]:
    """The latest rows, with those of one day averaged, and the only season that the pilot needs."""
    spans, owners = _spans(history, row_days)
    y, regressors = history.y, history.regressors
    if owners[-1] + 1 < y.size:
        rows, seen = np.bincount(owners), history.observed
        filled = np.interp(np.arange(y.size), np.flatnonzero(seen), y[seen])
        counts = np.bincount(owners, seen)
        y = np.where(
            counts >= _WHOLE_DAY * counts.max(), np.bincount(owners, filled) / rows, np.nan
        )
        regressors = (
            np.array([np.bincount(owners, one) / rows for one in regressors.T])
            .reshape(-1, y.size)
            .T
        )
    seasons = history.seasons
    if row_days == 1:
        seasons = (float(np.unique(weekday_of(spans.days * DAY)).size),)
    start = max(y.size - _MOST[row_days], 0)
    coarse = replace(history, y=y, regressors=regressors, seasons=seasons).rows(start)
    return coarse, Spans(spans.days[start:], row_days)

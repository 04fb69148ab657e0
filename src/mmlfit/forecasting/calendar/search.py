"""Which of the calendar's blocks shorten the pilot's message, and their effects."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.forecasting.calendar.holiday_lists import (
    NamedDays,
    holiday_lists,
    is_automatic,
)
from mmlfit.forecasting.calendar.shrinkage import Shrunk, shrunk
from mmlfit.forecasting.calendar.terms import (
    Block,
    HolidayTerms,
    Spans,
    easter_terms,
    month_terms,
    table_of,
    trading_day_terms,
    year_end_terms,
)
from mmlfit.forecasting.pilot.model import Pilot

_SHORTEST_FOR_COUNTRY = 180  # days; fewer hold too few holidays to tell countries apart
_SCREENED_DAYS = 4 * 365  # Countries are told apart on the latest, since each year takes a load.
_TRIED = 2  # of the lists, in full
_CLIP = 4.0  # In the screening, an error counts as at most so many sd.
_ODD, _ODD_SHARE = 3.0, 0.012  # Normal noise has a quarter of this share beyond so many sd.
_FREEDOM = 5.0  # of the noise, so that a stray spike does not pass for an effect
_RARE_IN_MONTHS = 1.0  # nats: most monthly series show neither trading days nor Easter
# In months, only years that differ tell a term from the season. If they differ by less than this,
# as where a day of Easter week once fell in March, a chance error would be scaled up later.
_LEAST_MOVED = 0.7
_HOPELESS = -3.0  # A block that gains fewer nats alone will not gain among the others.


class CalendarFit(NamedTuple):
    """Each block's effects by name, on the pilot's scale, and the nats that state them."""

    blocks: dict[Block, dict[str, float]]
    cost: float
    spread: float  # of the errors that they leave


class BlockColumns(NamedTuple):
    block: Block
    names: list[str]
    groups: list[str]
    table: FloatArray
    unseasoned: FloatArray


def find_effects(
    values: FloatArray, pilot: Pilot, spans: Spans, holidays: Any
) -> CalendarFit | None:
    """``values`` are on the pilot's scale. Each block in turn joins those before it, if it pays."""
    fit, refused = EffectsFit(values, pilot, spans), []
    for rivals in _choices(fit, spans, holidays):
        fit.naming += math.log(2)
        if not fit.offer(rivals):
            refused.append((rivals, len(fit.chosen)))
    for rivals, then in refused:
        if len(fit.chosen) > then:  # What a larger effect hid may now show.
            fit.offer(rivals)
    if not fit.chosen:
        return None
    columns, found = fit.refined()
    effects = iter(found.effects.tolist())
    blocks = {
        one.block: {name: size for name in one.names if (size := next(effects))}
        for one in fit.chosen
    }
    blocks = {block: sizes for block, sizes in blocks.items() if sizes}
    if not blocks:
        return None
    return CalendarFit(blocks, fit.naming + found.cost(columns), fit.pilot.spread)


class EffectsFit:
    """The blocks chosen so far, what they explain, and the pilot of what they leave."""

    def __init__(self, values: FloatArray, pilot: Pilot, spans: Spans) -> None:
        self.values, self.pilot, self.spans = values, pilot, spans
        self.chosen: list[BlockColumns] = []
        self.explained, self.naming = np.zeros(values.size), 0.0

    def errors(self) -> FloatArray:
        return self.pilot.whitened(self.pilot.rest) / self.pilot.spread

    def offer(self, rivals: dict[Block, float]) -> bool:
        """Take the rival that adds most to those chosen, if it pays the nats that name it."""
        # What a rival explains alone says which rows are stray; then all are fitted together.
        before, fits = self.errors(), []
        for block, cost in rivals.items():
            columns, _, groups = self._regression([own := self._columns(block)])
            alone = shrunk(columns, before, groups)
            fits.append((alone.gain, cost, own, before - alone.effects @ columns))
        gain, cost, own, left = max(fits, key=lambda fit: fit[0] - fit[1])
        if gain < _HOPELESS:
            return False
        (columns, errors, groups), stop = self._regression([*self.chosen, own]), -len(own.names)
        gain, found = _robust_gain(columns, errors, groups, left)
        if self.chosen:
            gain -= _robust_gain(columns[:stop], errors, groups[:stop], before)[0]
        if gain > cost:
            self.chosen, self.naming = [*self.chosen, own], self.naming + cost
            self._take(found)
        return gain > cost

    def refined(self) -> tuple[FloatArray, Shrunk]:
        """The chosen blocks' columns and effects, under the latest pilot."""
        (columns, errors, groups), weights = self._regression(self.chosen), _weights(self.errors())
        return columns * weights, shrunk(columns * weights, errors * weights, groups)

    def _take(self, found: Shrunk) -> None:
        scale, season, daily = self.pilot.scale, self.pilot.season, self.spans.length == 1
        explained = found.effects @ np.concatenate([one.table for one in self.chosen])
        self.pilot = Pilot.fit(self.values - explained, scale, season, robust=daily)[1]
        self.explained = found.effects @ np.concatenate([one.unseasoned for one in self.chosen])

    def _columns(self, block: Block) -> BlockColumns:
        terms = block(self.spans)
        table = table_of(terms, self.values.size)
        if not self.spans.length:
            year = self.spans.in_a_year
            table[np.abs(table[:, year:] - table[:, :-year]).max(axis=1) < _LEAST_MOVED] = 0.0
        # A median over weeks takes nothing of an odd day, but years share their Easters.
        unseasoned = table if self.spans.length == 1 else self.pilot.unseasoned(table)
        return BlockColumns(
            block, list(terms), [term.group for term in terms.values()], table, unseasoned
        )

    def _regression(self, blocks: list[BlockColumns]) -> tuple[FloatArray, FloatArray, IntArray]:
        """The columns and the values as standard errors of the pilot's filter, and the groups."""
        rows = np.vstack([*(one.unseasoned for one in blocks), self.pilot.rest + self.explained])
        rows = self.pilot.whitened(rows) / self.pilot.spread
        labels = [(index, group) for index, one in enumerate(blocks) for group in one.groups]
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        return rows[:-1], rows[-1], np.array([numbers[label] for label in labels])


def _robust_gain(
    columns: FloatArray, errors: FloatArray, groups: IntArray, left: FloatArray
) -> tuple[float, Shrunk]:
    """The nats saved under Student's t, by a fit that weighs rows by the errors ``left`` so far."""
    weights = _weights(left)
    found = shrunk(columns * weights, errors * weights, groups)
    after = errors - found.effects @ columns
    normal = weights**2 @ (errors**2 - after**2) / 2
    student = (_FREEDOM + 1) / 2 * np.log((_FREEDOM + errors**2) / (_FREEDOM + after**2)).sum()
    return found.gain - normal + student, found


def _weights(errors: FloatArray) -> FloatArray:
    """The roots of those that Student's t gives the rows."""
    return np.sqrt(np.minimum((_FREEDOM + 1) / (_FREEDOM + errors**2), 1))


def _choices(fit: EffectsFit, spans: Spans, holidays: Any) -> Iterator[dict[Block, float]]:
    """Rivals, of which one may be taken, with the nats that name each. Each sees the fit so far."""
    if not spans.length:
        yield {trading_day_terms: _RARE_IN_MONTHS}
        yield {easter_terms: _RARE_IN_MONTHS}
        return
    yield {month_terms: 0.0}
    plain = fit.errors()
    # These two come before any country, or one would be named for no more than its Christmas Eve.
    yield {easter_terms: 0.0}
    yield {year_end_terms: 0.0}
    lists, last, errors = holiday_lists(holidays), spans.days[-1], fit.errors()
    if is_automatic(holidays) and not _has_holidays(fit, errors):
        return
    ranks = 1 + np.arange(len(lists))  # A list's chance is in inverse proportion to its rank.
    costs, tried = np.log(ranks * (1 / ranks).sum()), ranks - 1
    if len(lists) > _TRIED:
        named = [one.between(max(spans.days[0], last - _SCREENED_DAYS), last) for one in lists]
        gains = [_screened([plain, errors], spans, one) for one in named]
        tried = np.argsort(costs - gains, kind="stable")[:_TRIED]
    yield {HolidayTerms(lists[index]): float(costs[index]) for index in tried}


def _has_holidays(fit: EffectsFit, errors: FloatArray) -> bool:
    """Whether days are odd enough for the countries' lists to be worth loading."""
    spans = fit.spans
    if spans.length > 1 or spans.days[-1] - spans.days[0] < _SHORTEST_FOR_COUNTRY:
        return False
    signs = any(one.block is not month_terms for one in fit.chosen)
    return signs or bool(np.mean(np.abs(errors) > _ODD) > _ODD_SHARE)


def _screened(rounds: list[FloatArray], spans: Spans, named: NamedDays) -> float:
    """Roughly the nats that a shared effect and each holiday's own would save, each about 1 sd.

    They are summed over the errors of several rounds.
    """
    owners = np.repeat(np.arange(len(named)), [days.size for days in named.values()])
    days = np.concatenate([np.zeros(0, np.int64), *named.values()])
    days, unique = np.unique(days, return_index=True)
    rows, held = spans.locate(days)
    rows, owners, gain = rows[held], owners[unique][held], 0.0
    for errors in rounds:
        found = errors[rows].clip(-_CLIP, _CLIP)
        counts, sums = np.bincount(owners, found != 0), np.bincount(owners, found)
        shared, weight = (sums / (1 + counts)).sum(), 1 + (counts / (1 + counts)).sum()
        own = (sums**2 / (1 + counts) - np.log1p(counts)).sum()
        gain += float(own + shared**2 / weight - math.log(weight)) / 2
    return gain

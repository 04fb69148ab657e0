"""Which searches a series gets.

Normal families are searched with noise that runs on across cuts. Independent segments, which a
recursion sums exactly and faster, serve where that cannot: for counts, 0/1 data and zeros, for the
classic problem, for series with no noise, and for long ones whose noise does not wander.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from mmlfit.changes.contract import Finalist, SegmentType
from mmlfit.changes.cut_code import CutCode, cut_rate
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.descent import CutDescent
from mmlfit.changes.families import NORMAL_TYPES, OWN_TYPES, family_costs
from mmlfit.changes.loudness import rough_loudness
from mmlfit.changes.noise.exposure import DiscreteSeason
from mmlfit.changes.pattern import SEASON_NAMES
from mmlfit.changes.readings import likely_readings, scales, uncurved
from mmlfit.changes.running.course import FEWEST_ROWS
from mmlfit.changes.running.families import running_costs
from mmlfit.changes.running.hints import CROWD, is_walk
from mmlfit.changes.running.search import RunningSearch
from mmlfit.changes.search import search_normal, search_own
from mmlfit.changes.seasons import SeasonGuess
from mmlfit.changes.segments.counts import CountSegments, CountSeries

# Counts, 0/1 data and zeros have this prior chance together, where any of them applies.
_OWN_CHANCE = 0.15
# Counts are as good as normal if their noise is under this part of their mean, unless it is so near
# a Poisson's, which needs no sd of its own.
_SKEWED, _NEAR_POISSON = 0.3, 3.0
# Where none is under this figure, or this share of the mean, their noise hardly varies in size. The
# normal families then tell a trend, memory or season as well.
_LARGE, _NARROW = 10, 1 / 3
# A curve with no cuts has this prior chance. It is tried in place of so many cuts or fewer, in so
# many rows or more.
_CURVE_CHANCE, _CURVE_CUTS, _CURVE_ROWS = 0.015, 6, 2 * FEWEST_ROWS
# So many rows of a long series show whether it wanders.
_GLANCE = 20_000
# Naming their number costs each of a few cuts about so many nats, and each of very many nothing.
_NAMING_EACH = 1.0
# A reading is searched unless, with no cuts, it is so many nats behind another.
_BEHIND = 4.0


@dataclass(frozen=True)
class SearchPlan:
    """The options of `ChangePoints`, with the periods that a calendar suggests."""

    data: StandardSeries
    segments: str
    noise: str
    count: int | None
    season_length: int | None
    periods: tuple[float, ...]

    def found(self) -> list[Finalist]:
        chosen = self.segments != "auto"
        kinds = [kind for kind in OWN_TYPES if self.segments in ("auto", kind.name)]
        kinds = [] if self.data.regressors else kinds
        own = {kind: seen for kind in kinds if (seen := kind.read(self.data, chosen))}
        if chosen and kinds:
            if not own:
                raise ValueError(
                    f"{self.segments} segments need {kinds[0].needs} in each column of y"
                )
            return self._own(own, self._readings(self.data)[1], 0.0, math.inf)
        found, guesses = self._normal(-math.log(1 - _OWN_CHANCE) * bool(own))
        if not (found and own):
            return found
        lead = _shortest(found)
        own = {kind: seen for kind, seen in own.items() if _could_win(kind, seen, lead)}
        return found + (self._own(own, guesses, -math.log(_OWN_CHANCE), lead.length) if own else [])

    @cached_property
    def _code(self) -> CutCode:
        return CutCode(self.data.n, self.data.min_size, cut_rate(self.data.n, self._is_classic))

    @property
    def _is_classic(self) -> bool:
        return (self.segments, self.noise) == ("level", "white")

    def _readings(self, data: StandardSeries) -> tuple[list[StandardSeries], list[SeasonGuess]]:
        # The classic problem takes no season that nothing suggests.
        return likely_readings(data, self.periods, self.season_length, not self._is_classic)

    def _normal(self, cost: float) -> tuple[list[Finalist], list[SeasonGuess]]:
        """Search each reading that could win. Also return the seasons of the last scale."""
        growing = self.segments in ("auto", "line", "bend") and not self.data.regressors
        curving = growing and self.segments != "bend" and self.count is None
        plain = -math.log(1 - _CURVE_CHANCE) * curving
        readings = []
        for scaled in scales(self.data) if growing else [self.data]:
            more, guesses = self._readings(scaled)
            readings += more
        found: list[Finalist] = []
        searches = []
        for data in readings:
            own, search = self._opened(
                replace(data, rewriting=data.rewriting.charged(cost + plain))
            )
            found += own
            searches += [search] if search else []
        for search in searches:
            if search.opening < min(one.opening for one in searches) + _BEHIND:
                fits = search.finished()
                lost = not self._must_run and (not fits or _shortest(fits).is_noiseless)
                found += self._independent(search.descent.data) if lost else fits
        if curving and found:
            found += self._curved(_shortest(found), -math.log(_CURVE_CHANCE) - plain)
        return found, guesses

    def _curved(self, lead: Finalist, cost: float) -> list[Finalist]:
        """A few cuts may only follow a curve. Noise that wanders makes curves of its own."""
        fewest = 1 if lead.label.segment_type == "line" else 2
        if not fewest <= len(lead.cuts) <= _CURVE_CUTS or lead.wanders or lead.data.n < _CURVE_ROWS:
            return []
        if lead.data.exact.any() or not (data := uncurved(lead.data, lead.cuts)):
            return []
        data = replace(data, rewriting=data.rewriting.charged(cost))
        search = RunningSearch(
            data, self._code, running_costs("line", self.noise), 0, lead.cuts[:0]
        )
        return [fit for fit in search.finished() if not fit.wanders]

    @property
    def _must_run(self) -> bool:
        """Independent segments have no regressors, and their lines do not meet."""
        return bool(self.data.regressors) or self.segments == "bend"

    def _opened(self, data: StandardSeries) -> tuple[list[Finalist], RunningSearch | None]:
        """A reading's fits of independent segments, and any running search that it needs."""
        options = self._code, running_costs(self.segments, self.noise), self.count
        plain = self._is_classic or data.n < FEWEST_ROWS or data.exact.all()
        if plain and not self._must_run:
            return self._independent(data), None
        if self._must_run or not data.is_long or is_walk(data.first(_GLANCE)):
            return [], RunningSearch(data, *options)
        # Independent segments can follow noise whose size has a season only by their cuts.
        if data.rewriting.seasons and (seasonal := rough_loudness(data)):
            data = replace(data, rewriting=data.rewriting.charged(seasonal[1]))
            return [], RunningSearch(data, *options, loudness=seasonal[0])
        lead = _shortest(own := self._independent(data))
        if lead.wanders or self._follows_noise(lead):
            return [], RunningSearch(data, *options, lead.cuts)
        return own, None

    def _follows_noise(self, lead: Finalist) -> bool:
        """Whether most of its first cuts go once their noise may run on, and so wander."""
        if self.count is not None or "autocorrelated" not in lead.label.noise_type:
            return False
        head = lead.data.first(min([_GLANCE, *lead.cuts[CROWD : CROWD + 1].tolist()]))
        cuts = lead.cuts[lead.cuts <= head.n - lead.data.min_size]
        if not len(cuts) or head.observed.min() < FEWEST_ROWS:
            return False
        costs = running_costs(self.segments, self.noise)
        # On their own scale: that of a level which has strayed far would make each step dear.
        head, code = head.holding(head.value), self._code._replace(n=head.n)
        fits = RunningSearch(head, code, costs, None, cuts).finished()
        kept = min((fit.length for fit in fits if 2 * len(fit.cuts) >= len(cuts)), default=math.inf)
        return bool(fits) and _shortest(fits).length < kept - _NAMING_EACH * len(cuts)

    def _independent(self, data: StandardSeries) -> list[Finalist]:
        kinds = tuple(kind for kind in NORMAL_TYPES if self.segments in ("auto", kind.name))
        return search_normal(self._descent(kinds, ((),), data.rewriting.cost), data)

    def _own(
        self,
        readings: dict[SegmentType, StandardSeries],
        guesses: list[SeasonGuess],
        cost: float,
        bar: float,
    ) -> list[Finalist]:
        seasons = tuple(
            DiscreteSeason(guess.pattern.period, guess.cost, guess.pattern.pace, name)
            for guess, name in zip(guesses, SEASON_NAMES, strict=False)
        )
        sure = not guesses or self.season_length or guesses[-1].is_clear(len(guesses) > 1)
        descent = self._descent(
            tuple(readings), (seasons,) if sure else (seasons, seasons[:-1]), cost
        )
        return search_own(descent, readings, bar) if descent.costs else []

    def _descent(self, kinds: tuple[SegmentType, ...], seasons: tuple, cost: float) -> CutDescent:
        costs = family_costs(kinds, self.noise, seasons)
        return CutDescent(self._code, {one: own + cost for one, own in costs.items()}, self.count)


def _shortest(found: Any) -> Any:
    return min(found, key=lambda one: one.length)


def _could_win(kind: SegmentType, data: StandardSeries, lead: Finalist) -> bool:
    """Large counts that are nearly normal, or that wander, gain nothing from their own family."""
    if not isinstance(kind, CountSegments):
        return True
    counts, mean = cast(CountSeries, data).counts, cast(CountSeries, data).mean
    flat = lead.label.segment_type != "line" and "autocorrelated" not in lead.label.noise_type
    if (lead.data.rewriting.seasons or not flat) and np.nanmin(counts) >= max(
        _LARGE, _NARROW * mean.max()
    ):
        return False
    steps = np.diff(lead.data.value)  # Without any season.
    size = mean if lead.data.rewriting.logged else 1 / np.where(data.step > 0, data.step, 1)
    variance = np.nansum(steps**2, axis=1) / 2 / data.observed * size**2
    if (variance < _NEAR_POISSON * mean).any():
        return not (lead.wanders and (variance < mean / _NEAR_POISSON).all())
    return bool((variance > (_SKEWED * mean) ** 2).any())

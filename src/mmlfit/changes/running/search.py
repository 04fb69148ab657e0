"""Which families to search, and from where."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.running.course import FEWEST_ROWS, course_of, seasonal_loudness, tamed
from mmlfit.changes.running.descent import RunningDescent, is_faint
from mmlfit.changes.running.families import BEND, STEP, STEP_AND_BEND, RunningFamily
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.hints import CROWD, is_hinted, is_overcut, jumps_gain, level_lag
from mmlfit.changes.running.noise import VARIANCE
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    FIRST_ORDER,
    NORMAL,
    SECOND_ORDER,
    STUDENT,
    WHITE,
    WILD,
)
from mmlfit.changes.segments.normal import first_track
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.priors import VariancePrior, prior_of, with_prior
from mmlfit.kernels.cutpoints.search import find_count, quick_cuts

# Steps between rows with a higher correlation than this understate the noise by about so much.
_NOT_WHITE, _UNDERSTATED = -0.35, 2.5
# The best fit is varied at most so many times, and only while that gains so many nats.
_MOST_LEADS, _WORTHWHILE = 6, 1.0
# Another fit's descent has tried much the same cuts, if it differs only in its memory or has no
# cuts either. So a fit of that kind descends only from within so many nats of the best.
_CLOSE = 1.5
# A line that gains more nats than this over a level stands in for no step that it would not offer.
_MIMICKED = 30.0
# Heavy tails that gain so many nats more than a walk's jumps seem to could not be caught by them.
_OUTWEIGHED = 30.0
# From so many rows on, a descent costs far more time than a look at whether it is needed.
_COSTLY = 1000
# Innovations under so many times the variance that second differences show may be white noise about
# a curve. A walk's are 3 times it.
_NEARLY_WHITE = 2.4
# At up to 1,400 bytes and 30 microseconds a value, more would outgrow a machine and its user.
_MOST_VALUES = 10_000_000


class RunningSearch:
    """It opens with the fits that have no cuts, whose length is a cheap guide to a reading's worth.

    ``known`` holds another search's cuts, to start from.
    """

    def __init__(
        self,
        data: StandardSeries,
        code: CutCode,
        costs: dict[RunningFamily, float],
        count: int | None,
        known: IntArray | None = None,
        loudness: FloatArray | None = None,
    ) -> None:
        if data.value.size > _MOST_VALUES:
            raise ValueError(
                f"y has {data.value.size:,} values, and the limit is {_MOST_VALUES:,} with "
                "regressors, bends, or noise that wanders or follows a season: average or split it"
            )
        self.track, self.wild = tamed(data)
        self.variance = 1 / prior_of(self.track).precision
        self.descent = RunningDescent(
            data, course_of(data, self.track, loudness), code, costs, count
        )
        self.known, self.loudness, self.tried = known, loudness, set[object]()
        first = next(iter(costs))
        if self.wild.any() and not first.tails and first.but(tails=WILD) in costs:
            first = first.but(tails=WILD)
        self.firsts = [first, first.but(mean="line")] if self._offers(first, "line") else [first]
        self.uncut = [self._with_memory(self._fresh(self.firsts[-1], np.empty(0, np.int64)))]
        if len(self.firsts) > 1:
            self.uncut.append(self._changed(self.uncut[0], mean=first.mean))
        self.opening = min(fit.length for fit in self.uncut)

    def finished(self) -> list[RunningFit]:
        """All the fits that were found."""
        descent = self.descent
        self.uncut += self._with_tails(min(self.uncut, key=lambda fit: fit.length))
        for fit in self.uncut if descent.count is None else ():
            if self._is_close(fit) or (fit is self.uncut[0] and not self._is_outweighed(fit)):
                self._descend(fit)
        for family, cuts in zip(self.firsts, self._first_cuts(), strict=False):
            if len(cuts):
                fit = self._with_memory(self._fresh(family, cuts))
                fit = min([fit, *self._with_tails(fit)], key=lambda one: one.length)
                if descent.is_near(fit) or (family == self.firsts[0] and is_overcut(fit)):
                    self._descend(fit)
        if descent.count is None:
            self._start_from_steps(varied=False)
        if not descent.found:
            return []
        spreads_due = descent.count is None
        for _ in range(_MOST_LEADS):
            self._vary(lead := descent.lead)
            if spreads_due and descent.lead.drifts:
                spreads_due = False
                self._start_from_steps(varied=True)
            if descent.lead.length > lead.length - _WORTHWHILE:
                break
        found = list(descent.found.values())
        found = [fit for fit in found if not fit.is_twin] or found
        if self.loudness is None and (seasonal := seasonal_loudness(descent.lead)):
            data = replace(descent.data, rewriting=descent.data.rewriting.charged(seasonal[1]))
            options = descent.code, descent.costs, descent.count, self.known, seasonal[0]
            found += RunningSearch(data, *options).finished()
        return found

    def _offers(self, family: RunningFamily, mean: str) -> bool:
        return family.mean != mean and family.but(mean=mean) in self.descent.costs

    def _fresh(self, family: RunningFamily, cuts: IntArray) -> RunningFit:
        state = self.descent.fresh(family, self.variance, self.wild)
        both = family.mean == "line"
        state.kinds[cuts] = 2 * STEP_AND_BEND if both else self.descent.plain_kind(family)
        state.kinds[cuts] += family.varied
        return self.descent.measure(family, state)

    def _changed(self, fit: RunningFit, **part: Any) -> RunningFit:
        family = fit.family.but(**part)
        self.tried.add((family, fit.cuts.tobytes()))
        if family.varied > fit.family.varied and family.tails != STUDENT:
            return self.descent.varied(fit, family)
        return self.descent.measure(family, self.descent.adapted(fit, family))

    def _first_cuts(self) -> list[IntArray]:
        """The best cuts of independent segments in white noise: one at a time, a bump is missed."""
        descent, track = self.descent, self.track
        if self.known is not None:
            return [self.known] * len(self.firsts)
        if descent.count is None:
            if descent.data.regressors or (lagged := level_lag(track, self.variance)) is None:
                return []
            if lagged > _NOT_WHITE:
                louder = _UNDERSTATED * self.variance
                track = with_prior(track, prior_of(track)._replace(precision=1 / louder))
        tracks = [
            track._replace(time=descent.data.time) if one.sloped else track for one in self.firsts
        ]
        if descent.count is None:
            return [quick_cuts(one, descent.code.price) for one in tracks]
        return [find_count(one, descent.count, descent.code.price).cuts for one in tracks]

    def _start_from_steps(self, varied: bool) -> None:
        """A walk's bends, or changes of spread, are plain changes in the steps between its rows.

        One at a time they gain little, as the noise's memory or drift stands in for the rest.
        """
        descent, uncut = self.descent, min(self.uncut, key=lambda fit: fit.length)
        family = uncut.family.but(mean=self.firsts[-1].mean, memory=FIRST_ORDER, varied=varied)
        if not (family.sloped and family in descent.costs and uncut.wanders):
            return
        steps = (self.track.value[:, 1:] - self.track.value[:, :-1]) / descent.course.steps[1:]
        if self.track.gaps and np.isnan(steps).all(axis=1).any():
            return
        track = first_track(descent.data.holding(steps), steps)
        if varied:
            track = with_prior(track, VariancePrior(*prior_of(track)))
            track = track._replace(min_size=max(track.min_size, FEWEST_ROWS))
        if len(cuts := quick_cuts(track, descent.code.price)):
            state = descent.adapted(uncut, family)
            state.kinds[cuts] = 1 if varied else 2 * BEND
            self._pursue(self._with_memory(descent.measure(family, state)))

    def _with_memory(self, fit: RunningFit) -> RunningFit:
        """The same cuts with the shortest memory that their innovations hint at."""
        for memories in ((FIRST_ORDER,), (SECOND_ORDER, BLURRED)):
            due = [memory for memory in memories if self._is_due(fit, memory=memory)]
            fits = [self._changed(fit, memory=memory) for memory in due]
            fit = min([fit, *fits], key=lambda one: one.length)
            if len(fit.cuts) and not self.descent.is_near(fit):
                break
        return fit

    def _with_tails(self, fit: RunningFit) -> list[RunningFit]:
        """A descent with too light a tail would be long in making a cut of each large jump."""
        due = fit.data.n >= _COSTLY and self._is_due(fit, tails=STUDENT)
        return [self._changed(fit, tails=STUDENT)] if due else []

    def _descend(self, fit: RunningFit) -> None:
        fit = self.descent.descend(fit)
        # Cuts can leave too faint a walk to offer. They must then be offered in white noise.
        if is_faint(fit) and self._is_due(fit, memory=WHITE):
            self._descend(self._changed(fit, memory=WHITE))

    def _is_close(self, fit: RunningFit) -> bool:
        return fit.length < self.descent.least + _CLOSE

    def _is_outweighed(self, fit: RunningFit) -> bool:
        """Whether a walk's heavy tails gain more than a cut at each of its jumps could."""
        if not (fit.wanders and fit.data.n >= _COSTLY):
            return False
        return fit.length - jumps_gain(fit) > self.descent.least + _OUTWEIGHED

    def _pursue(self, fit: RunningFit) -> None:
        if self.descent.is_near(fit):
            self._descend(fit)

    def _vary(self, lead: RunningFit) -> None:
        """Try each family that differs from the best in one part."""
        self._curve_through(lead)
        if self.descent.least < lead.length - _WORTHWHILE:
            return
        mean = "level" if lead.family.sloped else "line"
        # Other kinds of cut may gain any amount, but lines have been offered every clear step.
        if self._is_due(lead, mean=mean):
            fit = self._changed(lead, mean=mean)
            if len(fit.cuts) or mean == "line" or fit.length < lead.length + _MIMICKED:
                self._descend(fit)
        # The steps between rows show at once the changes of spread that a drift stands in for.
        spared = lead.drifts and lead.wanders and lead.data.n >= _COSTLY
        if not spared and self._is_due(lead, varied=not lead.family.varied):
            self._descend(self._changed(lead, varied=not lead.family.varied))
        memories = ({"memory": memory} for memory in (WHITE, FIRST_ORDER, SECOND_ORDER, BLURRED))
        for other in (*memories, {"tails": NORMAL}):
            if self._is_due(lead, **other) and self._is_close(fit := self._changed(lead, **other)):
                self._descend(fit)
        self._curve(lead)
        # Cuts and wild rows can hide each other, so the best fit with or without cuts is asked too.
        found = self.descent.found.values()
        cut = (fit for fit in found if len(fit.cuts) and not fit.family.memory)
        rivals = self.uncut if len(lead.cuts) else cut
        for fit in lead, *sorted(rivals, key=lambda one: one.length)[:1]:
            for tails in WILD, STUDENT:
                if self._is_due(fit, tails=tails):
                    fit = self._changed(fit, tails=tails)
                    if fit.jump and not len(fit.cuts):
                        self._descend(fit)
                    elif not fit.is_twin and (len(fit.cuts) or self._is_close(fit)):
                        self._pursue(fit)

    def _curve(self, lead: RunningFit) -> None:
        """Bends, or a smooth AR(2), may only follow a slope that changes a little at every row."""
        family = lead.family.but(memory=CURVING, mean=self.firsts[-1].mean)
        smooth = lead.family.memory == SECOND_ORDER and max(lead.state.shape[:, 1].tolist()) < 0
        hinted = lead.is_bent or (smooth and lead.wanders)
        if not hinted or family not in self.descent.costs:
            return
        # The AR may end as a walk or as white noise, and a climb seldom crosses between them.
        starts = [lead.family.memory in (WHITE, BLURRED)]
        if not starts[0] and lead.family.tails != STUDENT:
            ratio = min((lead.parts[:, VARIANCE] / self._rough_variance).tolist())
            starts += [True] * (ratio < _NEARLY_WHITE)
        for white in starts:
            if (family, white) in self.tried:
                continue
            self.tried.add((family, white))
            state = self.descent.adapted(lead, family)
            if white:
                # The white noise stays, and the slope takes over all that wandered.
                state.shape[:, 0] = 0
                state.squares[:] = state.freedom * self._rough_variance[:, None]
            state.kinds[state.kinds == 2 * BEND] = 0
            state.kinds[state.kinds == 2 * STEP_AND_BEND] = 2 * STEP
            self._pursue(self.descent.refit(family, state))

    def _curve_through(self, lead: RunningFit) -> None:
        """A crowd of steps with a memory may follow such a slope, and then none can go alone.

        It is also how Student's noise can lie about a level that wanders.
        """
        family = lead.family.but(memory=CURVING, mean=self.firsts[-1].mean, varied=False)
        if spiky := lead.family.memory == BLURRED and lead.has_wild_rows:
            family = family.but(tails=STUDENT)
        due = family in self.descent.costs and family not in self.tried
        if (
            due
            and (spiky or (lead.family.memory and len(lead.cuts) >= CROWD))
            and self.descent.count is None
        ):
            self.tried.add(family)
            state = self.descent.adapted(lead, family)
            state.kinds.fill(0)
            self._pursue(self.descent.refit(family, state))

    @cached_property
    def _rough_variance(self) -> FloatArray:
        """That of white noise, from second differences, which a slope leaves alone."""
        steps = self.track.value[:, 1:] - self.track.value[:, :-1]
        squares = (steps[:, 1:] - steps[:, :-1]) ** 2
        return np.fmin(squares.mean(axis=1) / 6 + self.descent.course.jitter, self.variance)

    def _is_due(self, fit: RunningFit, **part: Any) -> bool:
        family = fit.family.but(**part)
        offered = family != fit.family and family in self.descent.costs
        untried = offered and (family, fit.cuts.tobytes()) not in self.tried
        return untried and is_hinted(fit, family)

"""Find cuts for the noise, and noise for the cuts, until neither changes."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.running.families import STEP, RunningFamily, kind_costs
from mmlfit.changes.running.fits import RunningFit
from mmlfit.changes.running.moves import NO_CUTS, CutSurvey, best_additions, survey_cuts
from mmlfit.changes.running.noise import FIRST_LAG, settle
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    SLOPE,
    STUDENT,
    WHITE,
    Course,
    RunningState,
)
from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.extremes import TINY

# A descent that has not settled in this many rounds stops.
_ROUNDS = 24
# A new noise may change a cut's worth by so many nats: more if it has a memory or heavy tails.
_DOUBT, _RICH_DOUBT = 1.0, 3.0
# Student's t takes over a wild row nearer than so many sd. A memory would make it pay twice.
_TAME, _TAME_WITH_MEMORY = 30.0, 8.0
# In noise that wanders, cuts more frequent than one in so many rows are the noise's own jumps, if
# there are more than a few. More changes of spread than the last figure are its own drift.
_RARE, _FEW, _MOST_SPREADS = 20, 4, 2
# A walk whose steps are fainter than this log ratio to its white noise would pass for many small
# changes of level, so it is not offered.
_FAINTEST = math.log(5)
# A first guess at a partial autocorrelation is no nearer 1, and these start a second noise.
_NEAR_ONE, _FIRST_SIZES = 0.995, {BLURRED: -0.3, CURVING: -1.2}


@dataclass
class RunningDescent:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given."""

    data: StandardSeries
    course: Course
    code: CutCode
    costs: dict[RunningFamily, float]
    count: int | None = None
    found: dict[tuple[RunningFamily, int], RunningFit] = field(default_factory=dict)

    @property
    def lead(self) -> RunningFit:
        return min(self.found.values(), key=lambda fit: fit.length)

    def fresh(self, family: RunningFamily, variance: FloatArray, wild: BoolArray) -> RunningState:
        """No cuts, in white noise of about this variance but for some wild rows."""
        (columns, n), widths = self.course.value.shape, np.ones_like(self.course.start)
        widths[:, SLOPE], rows = family.sloped, np.repeat(variance[:, None], n, axis=1)
        tail, jump = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
        return RunningState(
            family.memory, family.tails, self._kind_costs(family), np.zeros(n, np.int64), widths,
            np.zeros((columns, 3)), tail, jump, np.zeros(columns), rows,
            np.where(wild, float(not family.tails), 1.0), np.zeros((columns, n)), rows.copy(),
            np.ones((columns, n)),
        )  # fmt: skip

    def adapted(self, fit: RunningFit, family: RunningFamily) -> RunningState:
        """A copy of a fit's state that a family which differs in one part can start from."""
        old = fit.family
        arrays: list[Any] = [array.copy() for array in fit.state[3:]]
        state = RunningState(family.memory, family.tails, self._kind_costs(family), *arrays)
        if family.sloped != old.sloped:
            state.widths[:, SLOPE] = family.sloped
        if family[:2] != old[:2] and len(fit.cuts):
            kinds = state.kinds[fit.cuts]
            kinds = np.where(state.kind_costs[kinds] < np.inf, kinds, kinds // 2 * 2)
            shifted = (state.kind_costs[kinds] == np.inf) & (kinds > 1)
            state.kinds[fit.cuts] = np.where(shifted, self.plain_kind(family), kinds)
        if family.memory != old.memory:
            if old.memory == WHITE:
                state.shape[:, 0] = np.arctanh(fit.parts[:, FIRST_LAG].clip(-_NEAR_ONE, _NEAR_ONE))
                state.squares[:] /= np.cosh(state.shape[:, :1]) ** 2
            state.shape[:, 1] = _FIRST_SIZES.get(family.memory, 0.0)
        if family.tails != old.tails:
            tame = _TAME_WITH_MEMORY if family.memory else _TAME
            far = np.abs(state.innovation) > tame * (family.tails == STUDENT)
            state.weight[:] = ~((state.weight == 0) & far & bool(family.tails))
            state.slack[:] = 0
        return state

    def plain_kind(self, family: RunningFamily) -> int:
        """The kind of cut that a family starts with: a step, if it has those."""
        return 2 * (STEP + (family.mean == "bend"))

    def measure(
        self,
        family: RunningFamily,
        state: RunningState,
        parts: FloatArray | None = None,
        survey: CutSurvey | None = None,
    ) -> RunningFit:
        """Fit the noise to the state's cuts, and keep the fit if it is the shortest of its kind."""
        parts = settle(self.course, state) if parts is None else parts
        if survey is None:
            cut = np.count_nonzero(state.kinds)
            survey = survey_cuts(self.course, state, False, 0.0)[0] if cut else NO_CUTS
        k, code = len(survey.cuts), self._code(family)
        cost = self.costs[family] + (self.count is None) * code.number_cost(k)
        fit = RunningFit(self.data, self.course, code, family, state, parts, survey, cost)
        old = self.found.get((family, k))
        offered = k == self.count or (self.count is None and not _is_restless(fit))
        if offered and not is_faint(fit) and (not old or fit.length < old.length):
            self.found[family, k] = fit
        return fit

    def descend(
        self, family: RunningFamily, state: RunningState, parts: FloatArray | None = None
    ) -> RunningFit:
        """``parts`` says that the state's noise is already fitted."""
        fit, nearest = self._settled(family, state, parts)
        for _ in range(_ROUNDS if self.count is None and not _is_restless(fit) else 0):
            tried = (self._trial(fit, *change) for change in self._doubts(fit, nearest))
            if not (better := next((one for one in tried if one.length < fit.length), None)):
                break
            other, nearest = self._settled(family, self.adapted(better, family), better.parts)
            fit = min(better, other, key=lambda one: one.length)
            if fit is better and other.length > better.length + _DOUBT:
                break
        return fit

    def _settled(
        self, family: RunningFamily, state: RunningState, parts: FloatArray | None
    ) -> tuple[RunningFit, tuple[int, int, float]]:
        """Also return the best cut that was not added: its place, kind and what it would save."""
        seen, nearest, survey = set(), (0, 0, -np.inf), None
        code = self._code(family)
        for _ in range(_ROUNDS):
            parts = settle(self.course, state) if parts is None else parts
            k, survey = int(np.count_nonzero(state.kinds)), None
            if (key := hash(state.kinds.tobytes())) in seen:
                break
            seen.add(key)
            price = code.price(max(k, 1)) if self.count is None else -np.inf
            found, changed = survey_cuts(self.course, state, True, price) if k else (NO_CUTS, 0)
            if not changed:
                survey, nearest = found, self._add(state, k, code.price(k + 1))
                if not nearest[2] > 0:
                    break
            parts = survey = None
        return self.measure(family, state, parts, survey), nearest

    def _add(self, state: RunningState, k: int, price: float) -> tuple[int, int, float]:
        """Add each cut that pays, unless a better one lies in the next segment."""
        room = (self._most_cuts if self.count is None else self.count) - k
        if room <= 0:
            return 0, 0, -np.inf
        places, kinds, savings = best_additions(self.course, state)
        savings = savings - price
        if self.count is not None:
            savings = np.where(savings > -np.inf, savings - savings.max() + TINY, -np.inf)
        best = savings.argmax()
        if savings[best] > 0:
            padded = np.concatenate(((0,), savings, (0,)))
            peaks = np.flatnonzero((savings > padded[:-2].clip(0)) & (savings >= padded[2:]))[:room]
            state.kinds[places[peaks]] = kinds[peaks]
        return places[best], kinds[best], savings[best]

    def _doubts(self, fit: RunningFit, nearest: tuple[int, int, float]) -> list[tuple[int, int]]:
        """The places and kinds of the changes that a new noise might make worthwhile."""
        family, doubts = fit.family, []
        doubt = _RICH_DOUBT if family.memory or family.tails else _DOUBT
        if len(fit.cuts):
            weakest = fit.savings.argmin()
            # Noise with a memory can take over much of what a cut explains.
            if family.memory or fit.savings[weakest] < doubt:
                doubts.append((fit.cuts[weakest], 0))
        if nearest[2] > -doubt:
            doubts.append(nearest[:2])
        if family.memory and family.tails == STUDENT and family.mean != "bend":
            place, bounds = fit.state.jump.max(), np.concatenate(((0,), fit.cuts, (self.data.n,)))
            if np.abs(bounds - place).min() >= self.course.min_size:
                doubts.append((place, 2 * STEP))
        return doubts

    def _trial(self, fit: RunningFit, place: int, kind: int) -> RunningFit:
        state = self.adapted(fit, fit.family)
        state.kinds[place] = kind
        if kind and fit.family.memory:
            weights = state.weight[:, place]
            weights[weights > 0] = 1
        return self.measure(fit.family, state)

    def _kind_costs(self, family: RunningFamily) -> FloatArray:
        return kind_costs(family, self.course.design.shape[1])

    def _code(self, family: RunningFamily) -> CutCode:
        return CutCode(self.code.n, self.code.min_size, self.code.rate * family.rate_factor)

    @cached_property
    def _most_cuts(self) -> int:
        """Some rows must be left to show the noise."""
        free = self.data.n - self.course.shared - self.course.design.shape[1]
        return min(math.floor(free / 2) - 2, self.data.most_cuts())


def is_faint(fit: RunningFit) -> bool:
    return fit.family.memory == BLURRED and bool(fit.state.shape[:, 1].max() >= _FAINTEST)


def _is_restless(fit: RunningFit) -> bool:
    if len(fit.cuts) <= _MOST_SPREADS or not fit.wanders:
        return False
    frequent = len(fit.cuts) > max(fit.data.n / _RARE, _FEW)
    return frequent or int(np.count_nonzero(fit.survey.kinds % 2)) > _MOST_SPREADS

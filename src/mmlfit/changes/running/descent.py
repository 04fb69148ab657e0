"""Find cuts for the noise, and noise for the cuts, until neither changes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.running.families import STEP, RunningFamily, kind_costs
from mmlfit.changes.running.fits import FitKey, RunningFit, fit_key
from mmlfit.changes.running.moves import NO_CUTS, CutSurvey, add_cuts, survey_cuts
from mmlfit.changes.running.noise import FIRST_LAG, ROOT, settle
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

# A descent that has not settled in this many rounds stops.
_ROUNDS = 24
# A fit is searched further unless it is behind by so many nats, and so many more for each cut.
# One that has none may yet gain much from its first.
_BEHIND, _BEHIND_EACH, _BEHIND_UNCUT = 3.0, 2.5, 8.0
# A new noise may change a cut's worth by so many nats: more if it has a memory or heavy tails.
_DOUBT, _RICH_DOUBT = 1.0, 3.0
# Student's t takes over a wild row nearer than so many sd. A memory would make it pay twice.
_TAME, _TAME_WITH_MEMORY = 30.0, 8.0
# In noise that wanders, cuts more frequent than one in so many rows are the noise's own jumps, if
# there are more than a few. More than a few changes of spread are its own drift.
_RARE, _FEW = 20, 4
# A walk whose steps are fainter than this log ratio to its white noise would pass for many small
# changes of level, so it is not offered.
_FAINTEST = math.log(5)
# A first guess at a partial autocorrelation is no nearer 1, and these start a second noise.
_NEAR_ONE, _FIRST_SIZES = 0.995, {BLURRED: -0.3, CURVING: -1.2}


class _Addition(NamedTuple):
    place: int = 0
    kind: int = 0
    saving: float = -np.inf


@dataclass
class RunningDescent:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given.

    ``found`` has the shortest fit for each family and number of cuts, and ``least`` their length.
    """

    data: StandardSeries
    course: Course
    code: CutCode
    costs: dict[RunningFamily, float]
    count: int | None = None
    found: dict[tuple[RunningFamily, int], RunningFit] = field(default_factory=dict)
    least: float = np.inf
    descended: set[FitKey] = field(default_factory=set)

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
        state = _copied(fit.state, family.memory, family.tails, self._kind_costs(family))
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
        """Fit the noise to the state's cuts, and keep the fit if it is the shortest of its kind.

        ``parts`` says that the noise is fitted already. Otherwise a known fit may be returned.
        """
        cuts = state.kinds.nonzero()[0]
        k, key = len(cuts), fit_key(family, state.kinds, cuts)
        old = self.found.get((family, k))
        if old and old.key == key and parts is None:
            return old
        parts = settle(self.course, state) if parts is None else parts
        survey = survey or (survey_cuts(self.course, state, False, 0.0)[0] if k else NO_CUTS)
        wanders = self.data.outlasts(max(parts[:, ROOT].tolist()))
        code = family.cut_code(self.code, wanders)
        cost = self.costs[family] + (self.count is None) * code.number_cost(k)
        fit = RunningFit(
            self.data, self.course, code, family, state, parts, survey, cost, key, wanders
        )
        offered = k == self.count or (self.count is None and not _is_restless(fit))
        if offered and not is_faint(fit) and (not old or fit.length < old.length):
            self.found[family, k], self.least = fit, min(self.least, fit.length)
        return fit

    def is_near(self, fit: RunningFit) -> bool:
        """Whether other cuts could yet make it the shortest."""
        behind = _BEHIND + _BEHIND_EACH * len(fit.cuts) if len(fit.cuts) else _BEHIND_UNCUT
        return fit.length < self.least + behind

    def descend(self, fit: RunningFit) -> RunningFit:
        for _ in range(_ROUNDS):
            if fit.key in self.descended:
                break
            other, nearest = self._settled(fit)
            self.descended.add(fit.key)
            if other is fit or other.key not in self.descended:
                self.descended.add((fit := other).key)
            else:
                nearest = _Addition()
            if self.count is not None or _is_restless(fit):
                break
            tried = (self._trial(fit, *change) for change in self._doubts(fit, nearest))
            if not (better := next((one for one in tried if one.length < fit.length), None)):
                break
            fit = better
        return fit

    def _settled(self, fit: RunningFit) -> tuple[RunningFit, _Addition]:
        """Move, drop and add cuts. Also return the best cut that was not added."""
        family, code, parts, seen = fit.family, fit.code, fit.parts, {fit.key}
        state, k = fit.state._replace(kinds=fit.state.kinds.copy()), len(fit.cuts)
        for _ in range(_ROUNDS):
            price = code.price(max(k, 1)) if self.count is None else -np.inf
            survey, changed = survey_cuts(self.course, state, True, price) if k else (NO_CUTS, 0)
            if not changed and (nearest := self._add(state, k, code.price(k + 1))).saving <= 0:
                own = fit if parts is fit.parts else self.measure(family, state, parts, survey)
                return own, nearest
            if parts is fit.parts:
                state = _copied(state)
            cuts = state.kinds.nonzero()[0]
            k, key = len(cuts), fit_key(family, state.kinds, cuts)
            if key in seen or key in self.descended:
                break
            seen.add(key)
            parts = settle(self.course, state)
        return self.measure(family, state), _Addition()

    def _add(self, state: RunningState, k: int, price: float) -> _Addition:
        room = (self._most_cuts if self.count is None else self.count) - k
        if room <= 0:
            return _Addition()
        price = price if self.count is None else -np.inf
        return _Addition(*add_cuts(self.course, state, price, room))

    def _doubts(self, fit: RunningFit, nearest: _Addition) -> Iterator[tuple[int, int]]:
        """The places and kinds of the changes that a new noise might make worthwhile."""
        family = fit.family
        doubt = _RICH_DOUBT if family.memory or family.tails else _DOUBT
        if len(fit.cuts) and self.is_near(fit):
            weakest = fit.savings.argmin()
            # Noise with a memory can take over much of what a cut explains.
            if family.memory or fit.savings[weakest] < doubt:
                yield fit.cuts[weakest], 0
        if nearest.saving + doubt > max(fit.length - self.least - _DOUBT, 0):
            yield nearest.place, nearest.kind
        if family.memory and family.tails == STUDENT and family.mean != "bend":
            place, room = fit.state.jump.max(), self.course.min_size
            if room <= place <= self.data.n - room and (np.abs(fit.cuts - place) >= room).all():
                yield place, 2 * STEP

    def _trial(self, fit: RunningFit, place: int, kind: int) -> RunningFit:
        state = _copied(fit.state)
        state.kinds[place] = kind
        if kind and fit.family.memory and fit.family.tails:
            weights = state.weight[:, place]
            weights[weights > 0] = 1
        return self.measure(fit.family, state)

    def _kind_costs(self, family: RunningFamily) -> FloatArray:
        return kind_costs(family, self.course.design.shape[1])

    @cached_property
    def _most_cuts(self) -> int:
        """Some rows must be left to show the noise."""
        free = self.data.n - self.course.shared - self.course.design.shape[1]
        return min(math.floor(free / 2) - 2, self.data.most_cuts())


def _copied(state: RunningState, *family: Any) -> RunningState:
    """``family`` may replace the first three fields."""
    arrays: Any = state[3:]
    return RunningState(*(family or state[:3]), *map(np.ndarray.copy, arrays))


def is_faint(fit: RunningFit) -> bool:
    return fit.family.memory == BLURRED and bool(fit.state.shape[:, 1].max() >= _FAINTEST)


def _is_restless(fit: RunningFit) -> bool:
    if len(fit.cuts) <= _FEW or not fit.wanders:
        return False
    return len(fit.cuts) > fit.data.n / _RARE or int(np.count_nonzero(fit.survey.kinds % 2)) > _FEW

"""Find cuts for the noise, and noise for the cuts, until neither changes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.running.families import STEP, RunningFamily, kind_costs, return_cost
from mmlfit.changes.running.fits import FitKey, RunningFit, copied
from mmlfit.changes.running.harmonics import harmonics_of
from mmlfit.changes.running.moves import MOVE
from mmlfit.changes.running.noise import FIRST_LAG, PARTS
from mmlfit.changes.running.prices import CutCosts, cut_costs, memory_rows
from mmlfit.changes.running.records import (
    BLURRED,
    CURVING,
    SLOPE,
    STUDENT,
    WHITE,
    Course,
    RunningState,
)
from mmlfit.changes.running.spikes import (
    bursts_set_aside,
    rows_given_back,
    shocks_uncut,
    spike_set_aside,
    too_wild,
)
from mmlfit.changes.running.turns import HELD, CutTask, Turn, take_turn
from mmlfit.core.arrays import BoolArray, FloatArray

# A descent that has not settled in this many rounds stops.
_ROUNDS = 24
# A fit is searched further unless it is behind by so many nats, and so many more for each cut.
# One that has none may yet gain much from its first.
_BEHIND, _BEHIND_EACH, _BEHIND_UNCUT = 3.0, 4.0, 8.0
# A new noise may change a cut's worth by so many nats: more if it has a memory or heavy tails.
# A memory can take over as much as the last figure of what a cut explains.
_DOUBT, _RICH_DOUBT, _MEMORY_DOUBT = 1.0, 2.4, 6.0
# In noise that wanders, cuts more frequent than one in so many rows are the noise's own jumps, if
# there are more than a few. More than a few changes of spread are its own drift.
_RARE, _FEW = 20, 4
# A walk whose steps are fainter than this log ratio to its white noise would pass for many small
# changes of level, so it is not offered.
_FAINTEST = math.log(5)
# A first guess at a partial autocorrelation is no nearer 1, and these start a second noise.
_NEAR_ONE, _FIRST_SIZES = 0.995, {BLURRED: -0.3, CURVING: -1.2}


@dataclass
class RunningDescent:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given.

    ``found`` has the shortest fit for each family and number of cuts, and ``lead`` is the shortest
    of all, whose length is ``least``.
    """

    data: StandardSeries
    course: Course
    code: CutCode
    costs: dict[RunningFamily, float]
    count: int | None = None
    found: dict[tuple[RunningFamily, int], RunningFit] = field(default_factory=dict)
    least: float = np.inf
    lead: RunningFit = field(init=False)
    descended: set[FitKey] = field(default_factory=set)

    def fresh(self, family: RunningFamily, variance: FloatArray, wild: BoolArray) -> RunningState:
        """No cuts, in white noise of about this variance but for some wild rows."""
        (columns, n), widths = self.course.value.shape, np.full(self.course.start.shape, 1.0)
        widths[:, SLOPE], rows = family.sloped, variance.repeat(n).reshape(columns, n)
        tail, jump = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
        ones = np.full((columns, n), 1.0)
        return RunningState(
            family.memory, family.tails, self._kind_costs(family), np.zeros(n, np.int8), widths,
            np.zeros((columns, 3)), tail, jump, np.zeros(columns), rows,
            ones - wild if family.tails else ones.copy(), np.zeros((columns, n)), rows.copy(), ones,
        )  # fmt: skip

    def adapted(self, fit: RunningFit, family: RunningFamily) -> RunningState:
        """A copy of a fit's state that a family which differs in one part can start from."""
        old = fit.family
        state = copied(fit.state, family.memory, family.tails, self._kind_costs(family))
        if family.sloped != old.sloped:
            state.widths[:, SLOPE] = family.sloped
        if family[:2] != old[:2]:
            offered = (state.kind_costs < np.inf).tolist()
            for cut, kind in zip(fit.cuts.tolist(), fit.survey.kinds.tolist(), strict=True):
                kind -= kind % 2 * (not offered[kind])
                state.kinds[cut] = kind if offered[kind] or not kind else self.plain_kind(family)
        for c, row in enumerate(fit.rows if family.memory != old.memory else ()):
            if old.memory == WHITE:
                lag = min(max(row[FIRST_LAG], -_NEAR_ONE), _NEAR_ONE)
                state.shape[c, 0] = math.atanh(lag)
                state.squares[c] *= 1 - lag**2
            state.shape[c, 1] = _FIRST_SIZES.get(family.memory, 0.0)
        if family.tails != old.tails:
            state.weight.fill(1)
            state.slack.fill(0)
            if family.tails and fit.has_wild_rows:
                state.weight[
                    too_wild(fit) if family.tails == STUDENT else fit.state.weight == 0
                ] = 0
        return state

    def plain_kind(self, family: RunningFamily) -> int:
        """The kind of cut that a family starts with: a step, if it has those."""
        return 2 * (STEP + (family.mean == "bend"))

    def measure(self, family: RunningFamily, state: RunningState) -> RunningFit:
        """As `refit`, unless a fit with these cuts is known."""
        old = self.found.get((family, int(np.count_nonzero(state.kinds))))
        known = old and old.key[1] == state.kinds.tobytes()
        return old if old and known else self.refit(family, state)

    def refit(self, family: RunningFamily, state: RunningState) -> RunningFit:
        """Fit the noise to the state's cuts."""
        parts = self._new_parts()
        return self._kept(family, state, parts, take_turn(self.course, state, parts, False, HELD))

    def varied(self, fit: RunningFit, family: RunningFamily) -> RunningFit:
        """The same fit, in a family whose spreads may change. Until one does, its noise stands."""
        state = fit.state._replace(kind_costs=self._kind_costs(family))
        turn = take_turn(self.course, state, fit.parts, True, HELD) if len(fit.cuts) else fit.turn
        return self._kept(family, state, fit.parts, turn)

    def _kept(
        self, family: RunningFamily, state: RunningState, parts: FloatArray, turn: Turn
    ) -> RunningFit:
        """The fit, which is kept if it is the shortest of its kind."""
        k, key = len(turn.survey.cuts) if turn.survey else 0, (family, state.kinds.tobytes())
        memory = math.inf if self.data.outlasts(turn.root) else memory_rows(turn.root)
        costs = cut_costs(self.code, family, memory, k)
        cost = self.costs[family] + (self.count is None) * costs.number
        cost += return_cost(family, self.costs) if memory < math.inf else 0.0
        fit = RunningFit(
            self.data,
            self.course,
            family,
            state,
            parts,
            turn,
            costs,
            cost,
            key,
            memory,
            self._harmonics,
        )
        old = self.found.get((family, k))
        if not old or fit.length < old.length:
            offered = k == self.count or (
                self.count is None and not (_is_restless(fit) or fit.is_padded)
            )
            if offered and not is_faint(fit):
                self.found[family, k] = fit
                if fit.length < self.least:
                    self.lead, self.least = fit, fit.length
        return fit

    def is_near(self, fit: RunningFit) -> bool:
        """Whether other cuts could yet make it the shortest."""
        behind = _BEHIND + _BEHIND_EACH * len(fit.cuts) if len(fit.cuts) else _BEHIND_UNCUT
        return fit.length < self.least + behind

    def descend(self, fit: RunningFit) -> RunningFit:
        for _ in range(_ROUNDS):
            if fit.key in self.descended:
                break
            other, last = self._settled(fit)
            self.descended.add(fit.key)
            if other is fit or other.key not in self.descended:
                self.descended.add((fit := other).key)
            elif other.key != fit.key and other.length < fit.length:
                return other
            else:
                last = None
            if self.count is not None or _is_restless(fit):
                break
            trials = (self._trial(fit, place, kind) for place, kind in self._doubts(fit, last))
            for other in chain(self._rewilded(fit), trials):
                if (other.is_padded, other.length) < (fit.is_padded, fit.length):
                    if other.key == fit.key:
                        self.descended.remove(fit.key)
                    fit = other
                    break
        return fit

    def _settled(self, fit: RunningFit) -> tuple[RunningFit, Turn | None]:
        """Move, drop and add cuts. Also return the last turn, if that changed none."""
        family, parts, seen, k = fit.family, fit.parts, {fit.key}, len(fit.cuts)
        state, costs = fit.state._replace(kinds=fit.state.kinds.copy()), fit.cut_costs
        for _ in range(_ROUNDS):
            first = parts is fit.parts
            turn = take_turn(self.course, state, parts, first, self._task(costs, k))
            if not turn.changed and turn.saving <= 0:
                return fit if first else self._kept(family, state, parts, turn), turn
            if self.count is None and turn.respreads > 2 * _FEW and self.data.outlasts(turn.root):
                break  # It will end too restless to offer.
            if first:
                state, parts = copied(state), self._new_parts()
            k, key = int(np.count_nonzero(state.kinds)), (family, state.kinds.tobytes())
            if key in seen or key in self.descended:
                break
            seen.add(key)
            costs = cut_costs(self.code, family, fit.memory, k)
        return self.measure(family, state), None

    def _task(self, costs: CutCosts, k: int) -> CutTask:
        if self.count is None:
            return CutTask(MOVE, costs.last, costs.next, self._most_cuts - k)
        return CutTask(MOVE, -np.inf, -np.inf, self.count - k)

    def _new_parts(self) -> FloatArray:
        return np.empty((len(self.course.value), PARTS))

    def _doubts(self, fit: RunningFit, last: Turn | None) -> Iterator[tuple[int, int]]:
        """The places and kinds of the changes that a new noise might make worthwhile."""
        family = fit.family
        doubt = _RICH_DOUBT if family.memory or family.tails else _DOUBT
        if len(fit.cuts) and self.is_near(fit):
            least = min(savings := fit.savings())
            if least < (_MEMORY_DOUBT if family.memory else doubt):
                yield fit.cuts[savings.index(least)], 0
        if last and last.saving + doubt > max(fit.length - self.least - _DOUBT, 0):
            yield last.place, last.kind
        place, room = fit.jump, self.course.min_size
        inside = room <= place <= self.data.n - room
        if inside and not fit.state.kinds[place - room + 1 : place + room].any():
            yield place, 2 * STEP

    def _rewilded(self, fit: RunningFit) -> Iterator[RunningFit]:
        """Under a memory, a spike and a step look alike, and the noise's fit cannot swap them."""
        near = (spike_set_aside, bursts_set_aside, shocks_uncut) if self.is_near(fit) else ()
        for states in rows_given_back, *near:
            yield from (self.refit(fit.family, state) for state in states(fit))

    def _trial(self, fit: RunningFit, place: int, kind: int) -> RunningFit:
        state = copied(fit.state)
        state.kinds[place] = kind
        if kind and fit.family.memory and fit.family.tails:
            weights = state.weight[:, place]
            weights[weights > 0] = 1
        return self.measure(fit.family, state)

    def _kind_costs(self, family: RunningFamily) -> FloatArray:
        return kind_costs(family, self.course.design.shape[1])

    @cached_property
    def _harmonics(self) -> list[FloatArray | None]:
        return [harmonics_of(season, self.data.observed) for season in self.data.rewriting.seasons]

    @cached_property
    def _most_cuts(self) -> int:
        """Some rows must be left to show the noise."""
        free = self.data.n - self.course.shared - self.course.design.shape[1]
        return min(math.floor(free / 2) - 2, self.data.most_cuts())


def is_faint(fit: RunningFit) -> bool:
    return fit.family.memory == BLURRED and max(fit.state.shape[:, 1].tolist()) >= _FAINTEST


def _is_restless(fit: RunningFit) -> bool:
    if len(fit.cuts) <= _FEW or not fit.wanders:
        return False
    return len(fit.cuts) > fit.data.n / _RARE or fit.turn.respreads > _FEW

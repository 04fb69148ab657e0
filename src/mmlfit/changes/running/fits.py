"""One family fitted with given cuts, as the search compares it."""

import math
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.changes.contract import Label
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.running.families import BEND, STEP, STEP_AND_BEND, RunningFamily
from mmlfit.changes.running.harmonics import harmonics_cost, season_precision
from mmlfit.changes.running.moves import NO_CUTS
from mmlfit.changes.running.noise import LEAST_VARIANCE, WILD_ROWS
from mmlfit.changes.running.prices import CutCosts
from mmlfit.changes.running.records import (
    DRIFT,
    LEVEL,
    STUDENT,
    WILD,
    Course,
    RunningState,
    noise_terms,
)
from mmlfit.changes.running.turns import Turn
from mmlfit.core.arrays import FloatArray
from mmlfit.kernels import tails

if TYPE_CHECKING:
    from mmlfit.changes.segmentation import Segmentation
    from mmlfit.kernels.cutpoints.ranking import CutMessage

_ONE = np.ones(1)
# Noise at the filter's floor comes out up to this many times it, as the mean takes some freedom.
_NEAR_FLOOR = 4

FitKey = tuple[RunningFamily, bytes]
"""A family and each row's kind of cut. The noise follows from them, so they tell fits apart."""


@dataclass(eq=False)
class RunningFit:
    """A `Finalist`. ``parts`` are `settle`'s. ``cost`` names the family and the number of cuts.

    ``memory`` is as `cut_costs` takes it, and ``harmonics`` are `harmonics_of` each season.
    """

    data: StandardSeries
    course: Course
    family: RunningFamily
    state: RunningState
    parts: FloatArray
    turn: Turn
    cut_costs: CutCosts
    cost: float
    key: FitKey
    memory: float
    harmonics: InitVar[list[FloatArray | None]]

    slack = 0.0

    def __post_init__(self, harmonics: list[FloatArray | None]) -> None:
        turn, rewriting = self.turn, self.data.rewriting
        self.survey, self.rows = turn.survey or NO_CUTS, self.parts.tolist()
        self.cuts = self.survey.cuts
        self.wanders = self.memory == math.inf
        self.model_cost = self.cost + rewriting.cost + turn.naming
        self.one_part = turn.one_part + self.cut_costs.placings - self.data.log_cell
        for season, waves in zip(rewriting.seasons, harmonics, strict=True):
            precision = self._season_precision(season.period)
            if waves is None:
                self.one_part -= season.log_z(_ONE, self.data.observed, precision)[0]
            else:
                self.one_part += harmonics_cost(waves, precision)
        if rewriting.curve:
            self.one_part -= self._curve_log_z(_ONE)[0]
        self.length = self.model_cost + self.one_part

    @property
    def label(self) -> Label:
        family, regressed = self.family, self.course.design.shape[1] > 0
        clauses = ["regression"] * regressed + family.clauses + self.data.rewriting.clauses
        return Label(family.segment_type, family.noise_type, clauses)

    @property
    def terms(self) -> FloatArray:
        """Each column's two AR coefficients, and the relative variances of its other noises."""
        return np.array([noise_terms(self.family.memory, row)[:4] for row in self.state.shape])

    def savings(self) -> list[float]:
        """Without a cut, the noise would be taken to be larger, or its tail would take the jump."""
        half = step_half = sum(self.data.observed.tolist()) / 2
        if self.family.tails == STUDENT and self.wanders:
            step_half = (sum(tails.freedom(self.state.tail).tolist()) + 1) / 2
        found = []
        for evidence, kind in zip(
            self.survey.evidence.tolist(), self.survey.kinds.tolist(), strict=True
        ):
            if evidence > 0 and kind % 2 == 0:
                own = step_half if kind == 2 * STEP else half
                evidence = own * math.log1p(evidence / own)
            found.append(evidence - self.cut_costs.last + self.cut_costs.margin)
        return found

    @property
    def is_padded(self) -> bool:
        """Whether a cut saves less than its margin. Such a fit is not offered."""
        return self.cut_costs.margin > 0 and min(self.savings()) < self.cut_costs.margin

    @property
    def is_bent(self) -> bool:
        return any(kind // 2 in (BEND, STEP_AND_BEND) for kind in self.survey.kinds.tolist())

    @property
    def drifts(self) -> bool:
        """Whether the noise's variance does."""
        return any(self.state.shape[:, DRIFT].tolist())

    @property
    def jump(self) -> int:
        """The row of any very large innovation, or 0. As a step, it may gain any amount."""
        steps = self.family.memory and self.family.tails == STUDENT and self.family.mean != "bend"
        return max(self.state.jump.tolist()) if steps else 0

    @property
    def has_wild_rows(self) -> bool:
        return any(row[WILD_ROWS] for row in self.rows)

    @property
    def is_twin(self) -> bool:
        """Whether a plainer family gives the very same model."""
        unvaried = self.family.varied and not self.turn.respreads
        return unvaried or (self.family.tails == WILD and not self.has_wild_rows)

    @property
    def is_noiseless(self) -> bool:
        """Whether the noise is too small for the filter to measure."""
        least = LEAST_VARIANCE * self.course.start[:, LEVEL]
        return bool((self.state.variance.max(axis=1) < _NEAR_FLOOR * least).all())

    def shared_log_z(self, b: Any) -> Any:
        """That of any seasons and curve."""
        rows, seasons = self.data.observed, self.data.rewriting.seasons
        own = sum(one.log_z(b, rows, self._season_precision(one.period)) for one in seasons)
        return own + self._curve_log_z(b)

    def _curve_log_z(self, b: Any) -> Any:
        curve = self.data.rewriting.curve
        return curve.log_z(b, self.data.observed, self._season_precision(1)[:, 0]) if curve else 0

    def _season_precision(self, period: int) -> FloatArray:
        noise = self.family.memory, self.state.shape, self.parts, self.turn.information
        return season_precision(period, *noise)

    @cached_property
    def message(self) -> "CutMessage":
        from mmlfit.changes.running.length import running_message

        return running_message(self)

    def segmentation(self) -> "Segmentation":
        from mmlfit.changes.running.reading import running_segmentation

        return running_segmentation(self)


def copied(state: RunningState, *family: Any) -> RunningState:
    """``family`` may replace the first three fields."""
    arrays: Any = state[3:]
    return RunningState(*(family or state[:3]), *map(np.ndarray.copy, arrays))

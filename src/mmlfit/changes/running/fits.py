"""One family fitted with given cuts, as the search compares it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mmlfit.changes.contract import Label
from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.pattern import noise_precision
from mmlfit.changes.running.families import STEP, RunningFamily
from mmlfit.changes.running.moves import CutSurvey
from mmlfit.changes.running.noise import KNOWN, LEAST_VARIANCE, NAMING, SCALES, SIZE
from mmlfit.changes.running.records import (
    LEVEL,
    STUDENT,
    WILD,
    Course,
    RunningState,
    noise_terms,
)
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels import tails

if TYPE_CHECKING:
    from mmlfit.changes.segmentation import Segmentation
    from mmlfit.kernels.cutpoints.ranking import CutMessage

_ONE = np.ones(1)
# Noise at the filter's floor comes out up to this many times it, as the mean takes some freedom.
_NEAR_FLOOR = 4


FitKey = tuple[RunningFamily, bytes, bytes]


def fit_key(family: RunningFamily, kinds: IntArray, cuts: IntArray) -> FitKey:
    """What tells fits apart, since the noise follows from it."""
    return family, cuts.tobytes(), kinds[cuts].tobytes()


@dataclass(eq=False)
class RunningFit:
    """A `Finalist`. ``parts`` come from `settle`. ``cost`` names the family and the number of cuts.

    In ``one_part`` each cut is summed over its places, given the others. ``information`` is the
    share of a normal's information about the mean that the noise has.
    """

    data: StandardSeries
    course: Course
    code: CutCode
    family: RunningFamily
    state: RunningState
    parts: FloatArray
    survey: CutSurvey
    cost: float
    key: FitKey
    wanders: bool

    slack = 0.0

    def __post_init__(self) -> None:
        self.cuts, self.rows, self.information = self.survey.cuts, self.parts.tolist(), 1.0
        totals, k = list(map(sum, zip(*self.rows, strict=True))), len(self.cuts)
        self.model_cost = self.cost + self.data.rewriting.cost + totals[NAMING]
        self.one_part = totals[KNOWN] + totals[SCALES] - self.data.log_cell
        if k:
            self.model_cost += sum(self.state.kind_costs[self.survey.kinds].tolist())
            self.one_part += self.code.log_placings(k) - sum(self.survey.looseness.tolist())
        if self.family.tails == STUDENT:
            self.information = sum(tails.INFORMATION[self.state.tail].tolist()) / len(self.rows)
            scales = len(self.rows) * (1 + np.count_nonzero(self.survey.kinds % 2))
            self.one_part += totals[SIZE] / 2 * math.log(self.information)
            self.one_part += scales / 2 * math.log((3 * self.information - 1) / 2)
        if self.data.rewriting.season:
            self.one_part -= self.season_log_z(_ONE)[0]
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

    @cached_property
    def savings(self) -> FloatArray:
        # Without the cut, the noise would be taken to be larger, or its tail would take the jump.
        evidence, half = self.survey.evidence, np.full(len(self.cuts), self.data.observed.sum() / 2)
        if self.family.tails == STUDENT and self.wanders:
            half[self.survey.kinds == 2 * STEP] = (tails.freedom(self.state.tail).sum() + 1) / 2
        softened = half * np.log1p(np.abs(evidence) / half)
        kept = (evidence < 0) | (self.survey.kinds % 2 > 0)
        return np.where(kept, evidence, softened) - self.code.price(max(len(self.cuts), 1))

    @property
    def is_twin(self) -> bool:
        """Whether a plainer family gives the very same model."""
        unvaried = self.family.varied and not (self.survey.kinds % 2).any()
        return bool(unvaried or (self.family.tails == WILD and self.state.weight.all()))

    @property
    def is_noiseless(self) -> bool:
        """Whether the noise is too small for the filter to measure."""
        least = LEAST_VARIANCE * self.course.start[:, LEVEL]
        return bool((self.state.variance.max(axis=1) < _NEAR_FLOOR * least).all())

    def season_log_z(self, b: Any) -> Any:
        if not (season := self.data.rewriting.season):
            return 0 * b
        variance = len(self.state.kinds) / (1 / self.state.variance).sum(axis=1) / self.information
        return season.log_z(
            b, self.data.observed, noise_precision(season.period, self.terms, variance)
        )

    @cached_property
    def message(self) -> "CutMessage":
        from mmlfit.changes.running.length import running_message

        return running_message(self)

    def segmentation(self) -> "Segmentation":
        from mmlfit.changes.running.reading import running_segmentation

        return running_segmentation(self)

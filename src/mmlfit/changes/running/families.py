"""The families whose noise runs on across a cut, and what it costs to name one and its cuts."""

import math
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.running.records import (
    BLURRED,
    COEFFICIENTS,
    CURVING,
    FIRST_ORDER,
    LEVEL,
    NORMAL,
    SECOND_ORDER,
    SLOPE,
    STUDENT,
    WHITE,
    WILD,
)
from mmlfit.core.arrays import BoolArray, FloatArray

NO_SHIFT, STEP, BEND, STEP_AND_BEND = range(4)
"""Kinds of shift. With regressors, one for each follows, and then one for all together."""

# A family's prior is in proportion to the product of its parts' odds.
_VARIED = {False: 0.88, True: 0.12}
_MEMORIES = {WHITE: 0.6, FIRST_ORDER: 0.22, SECOND_ORDER: 0.12, BLURRED: 0.06, CURVING: 0.04}
# These are for noise that keeps coming back, and for noise that wanders. Real series that wander
# mostly drift.
_MEANS = {"level": (0.68, 0.39), "line": (0.32, 0.61), "bend": (0.32, 0.61)}
# These are without a memory and with one. Real series that have one seldom have normal innovations.
_TAILS = {NORMAL: (0.65, 0.45), WILD: (0.1, 0.1), STUDENT: (0.25, 0.45)}
_ADJECTIVES = {
    WHITE: "",
    FIRST_ORDER: "AR(1)",
    SECOND_ORDER: "AR(2)",
    BLURRED: "AR(1) and white",
    CURVING: "curving AR(1)",
}
# The odds of a step, a bend, and both. With regressors, a change in one of their coefficients and
# a change in all have the last two. Where the spread may change, it does so alone at these odds.
_SHIFTS = {"level": (1.0, 0.0, 0.0), "line": (0.4, 0.35, 0.25), "bend": (0.0, 1.0, 0.0)}
_ONE_COEFFICIENT, _ALL_COEFFICIENTS, _SPREAD_ALONE = 1.5, 0.75, 0.7
# Lines in noise with a memory, which makes jumps by chance, are mostly cut by bends.
_MEMORY_SHIFTS = 0.12, 0.8, 0.08


class RunningFamily(NamedTuple):
    """``mean`` is "level", "line" (steps and bends) or "bend". If ``varied``, spreads change."""

    mean: str
    varied: bool
    memory: int
    tails: int

    @property
    def sloped(self) -> bool:
        return self.mean != "level"

    @cache  # noqa: B019 (there are few families)
    def but(self, **part: Any) -> "RunningFamily":
        """`_replace`, which is too slow for the search's inner loop."""
        return self._replace(**part)

    @property
    def shifts(self) -> tuple[float, float, float]:
        return _MEMORY_SHIFTS if self.memory and self.mean == "line" else _SHIFTS[self.mean]

    @property
    def segment_type(self) -> str:
        return "variance" if self.varied and not self.sloped else self.mean

    @property
    def noise_type(self) -> str:
        names = ["autocorrelated"] * bool(self.memory) + ["heavy-tailed"] * bool(self.tails)
        return ", ".join(names) or "white"

    @property
    def clauses(self) -> list[str]:
        words = " ".join(
            filter(None, ["heavy-tailed" * bool(self.tails), _ADJECTIVES[self.memory]])
        )
        return ["changing spread"] * (self.varied and self.sloped) + [f"{words or 'white'} noise"]


@lru_cache
def running_costs(segments: str, noise: str) -> dict[RunningFamily, float]:
    """Every family that these choices allow, simplest first, with a code that obeys Kraft."""
    odds = {}
    for parts in product(_MEANS, _VARIED, _MEMORIES, _TAILS):
        family = RunningFamily(*parts)
        chosen = segments == family.segment_type and family.varied == (segments == "variance")
        wanted = family.mean != "bend" if segments == "auto" else chosen
        wanted &= family.sloped or family.memory != CURVING
        # Under white noise the innovations are not seen, so no weights give them Student's density.
        wanted &= (family.memory, family.tails) != (BLURRED, STUDENT)
        if wanted and noise in ("auto", family.noise_type):
            own = _MEANS[family.mean][family.memory > 0] * _VARIED[family.varied]
            odds[family] = own * _MEMORIES[family.memory] * _TAILS[family.tails][family.memory > 0]
    return {family: math.log(sum(odds.values()) / own) for family, own in odds.items()}


def return_cost(family: RunningFamily, costs: dict[RunningFamily, float]) -> float:
    """What naming the mean adds to these costs, if noise with a memory does not wander."""
    if not family.memory or family.but(mean="level" if family.sloped else "line") not in costs:
        return 0.0
    returning, wandering = _MEANS[family.mean]
    return math.log(wandering / returning)


@lru_cache
def moved_states(regressors: int) -> BoolArray:
    """A coefficient moves with the level, so that its lines may cross anywhere."""
    size = STEP_AND_BEND + 1 + regressors + (regressors > 1)
    moved = np.zeros((size, COEFFICIENTS + regressors), dtype=bool)
    moved[STEP:, LEVEL], moved[[BEND, STEP_AND_BEND], SLOPE], moved[BEND, LEVEL] = True, True, False
    moved[STEP_AND_BEND + 1 :, COEFFICIENTS:][:regressors] = np.eye(regressors)
    moved[-1, COEFFICIENTS:] = True
    return moved


@lru_cache
def kind_costs(family: RunningFamily, regressors: int) -> FloatArray:
    """What it costs to name each kind of cut. The code 0, for no cut, is never named."""
    shifts = [0.0, *family.shifts, *[_ONE_COEFFICIENT / max(regressors, 1)] * regressors]
    odds = np.outer(shifts + [_ALL_COEFFICIENTS] * (regressors > 1), [1, family.varied])
    odds[NO_SHIFT, 1] = family.varied * _SPREAD_ALONE * odds.sum()
    with np.errstate(divide="ignore"):
        return -np.log(odds.ravel() / odds.sum())

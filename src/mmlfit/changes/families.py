"""The types of independent segments and of their noise, and what it costs to name a family."""

import math
from functools import lru_cache
from itertools import product

from mmlfit.changes.contract import ChangeFamily, NoiseType, SegmentType
from mmlfit.changes.noise.autoregression import Autoregression
from mmlfit.changes.noise.tails import HeavyTails
from mmlfit.changes.noise.terms import RateMemory, RateTrend
from mmlfit.changes.segments.counts import BinarySegments, CountSegments, Overdispersion
from mmlfit.changes.segments.normal import LevelSegments, Lines, Variances
from mmlfit.changes.segments.zeros import MostlyZero

NORMAL_TYPES = (LevelSegments(), Lines(), Variances())
OWN_TYPES: tuple[SegmentType, ...] = (CountSegments(), BinarySegments(), MostlyZero())
"""Each of these reads the series in its own way, if it applies at all."""
NOISE_TYPES = (
    (HeavyTails(), Overdispersion()),
    (
        Autoregression(1, odds=0.25 / 0.6),
        Autoregression(2, odds=0.15 / 0.6),
        RateTrend(),
        RateMemory(),
    ),
)
"""A family takes at most one from each row, and applies them in this order, after any season."""


@lru_cache
def family_costs(
    segment_types: tuple[SegmentType, ...], noise: str, seasons: tuple[tuple[NoiseType, ...], ...]
) -> dict[ChangeFamily, float]:
    """Every family that these choices allow, simplest first, with a code that obeys Kraft."""
    odds = {}
    for shared, *choices in product(seasons, *((None, *row) for row in NOISE_TYPES)):
        for segments in segment_types:
            family = ChangeFamily(segments, (*shared, *filter(None, choices)))
            suited = all(isinstance(segments, part.suits) for part in family.noise)
            if suited and noise in ("auto", family.noise_name):
                odds[family] = math.prod(part.odds for part in family.parts)
    return {family: math.log(sum(odds.values()) / own) for family, own in odds.items()}

"""The one list of segment types and noise types, and what it costs to name a family of them."""

import math
from functools import lru_cache
from itertools import product

from mmlfit.changes.contract import ChangeFamily, SegmentType
from mmlfit.changes.noise.autoregression import Autoregression
from mmlfit.changes.noise.seasons import SharedSeason
from mmlfit.changes.noise.tails import HeavyTails
from mmlfit.changes.segments.counts import BinarySegments, CountSegments, Overdispersion
from mmlfit.changes.segments.normal import Levels, Lines, Variances

SEGMENT_TYPES = (Levels(), Lines(), Variances(), CountSegments(), BinarySegments())
NOISE_TYPES = (
    (HeavyTails(), Overdispersion()),
    (Autoregression(1, odds=0.25 / 0.6), Autoregression(2, odds=0.15 / 0.6)),
)
"""A family takes at most one from each row, and applies them in this order, after any season."""


@lru_cache
def family_costs(
    segment_types: tuple[SegmentType, ...], noise: str, periods: tuple[int, ...]
) -> dict[ChangeFamily, float]:
    """Every family that these choices allow, simplest first, with a code that obeys Kraft."""
    seasons = [SharedSeason(period) if period > 1 else None for period in periods]
    odds = {}
    for choices in product(seasons, *((None, *row) for row in NOISE_TYPES)):
        for segments in segment_types:
            family = ChangeFamily(segments, tuple(filter(None, choices)))
            suited = all(isinstance(segments, part.suits) for part in family.noise)
            if suited and noise in ("auto", family.noise_name):
                odds[family] = math.prod(part.odds for part in family.parts)
    return {family: math.log(sum(odds.values()) / own) for family, own in odds.items()}

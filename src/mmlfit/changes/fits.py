"""One family fitted with given cuts: what the search compares, and what the message states."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.core.arrays import ComplexArray, FloatArray, IntArray
from mmlfit.kernels.cutpoints.estimates import Stated, stated_cost
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.track import Track


@dataclass(frozen=True, eq=False)
class Fit:
    """``table`` summarises ``track`` between ``bounds``, and ``stated`` holds the segments.

    ``log_likelihood`` is exact at the stated point. ``hyper_cost`` names the noise's shape.
    Under heavy tails the track is a weighted normal stand-in, with ``information`` times as much
    to say about the segments as it claims. Each segment's noise restarts at ``restart`` nats.
    """

    data: Data
    family: Family
    bounds: IntArray
    track: Track
    table: FloatArray
    stated: Stated
    log_likelihood: float
    hyper_cost: float = 0.0
    information: float = 1.0
    restart: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def cuts(self) -> IntArray:
        return self.bounds[1:-1]

    def margins(self, evidence: FloatArray) -> FloatArray:
        """What each cut saves, given the evidence for it."""
        return evidence - self.data.code.price(max(len(self.cuts), 1)) - self.restart

    @cached_property
    def stated_cost(self) -> float:
        return stated_cost(self.track, self.table, self.stated)

    @cached_property
    def fixed_length(self) -> float:
        """The one-part length, for a receiver who knows the cuts."""
        weights = table_weights(self.track.kind, self.track.prior, self.table)
        shared = self.shared_transform(np.ones(1), self.dimension / 2)[0].real
        occam = weights.sum() + self.stated_cost - self.dimension / 2 * np.log(self.information)
        return float(-self.log_likelihood - occam - shared)

    @property
    def dimension(self) -> int:
        """The number of levels and slopes."""
        return self.stated.level.size * (2 if self.track.time.size else 1)

    def shared_transform(self, b: Any, exponent: float) -> ComplexArray:
        """``ln Z(b)`` for parameters that segments share, given that theirs is ``b**-exponent``."""
        return b * 0

    def expected(self) -> Track:
        """The track of the values that the stated point expects."""
        value = self.stated.curve(self.track.time, self.bounds)
        if self.track.gaps:
            value[np.isnan(self.track.value)] = np.nan
        return self.track._replace(value=value)

    def hints_at(self, family: Family) -> bool:
        """Whether the residuals make a family's noise worth a try."""
        return True

    def even_track(self) -> Track:
        """The track on which to ask where each cut lies, if not whether it exists."""
        return self.track

    def pin(self) -> float:
        """The divergence of moving a cut at all, beyond that of the segments' parameters."""
        return 0.0

    def is_settled(self, before: "Fit") -> bool:
        """Whether the noise is so near an earlier fit's that a new search would find the same."""
        return self.details == before.details

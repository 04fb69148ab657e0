"""One family fitted with given cuts: what the search compares, and what the message states."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mmlfit.changes.contract import ChangeFamily, NoiseType
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.pattern import noise_precision
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.kernels.cutpoints.moments import Moments
from mmlfit.kernels.cutpoints.priors import prior_of, with_prior
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.stated import Stated
from mmlfit.kernels.cutpoints.track import Filter, Track

SMALL_GAIN = 0.1
"""A turn that gains fewer nats than this is the last."""

# A long series says so much of its noise that a first guess is nearly right.
_MOST_TURNS, _LONG_TURNS = 12, 2


@dataclass(frozen=True, eq=False)
class Setup:
    """A family with its noise as far as that is known, and the track that weighs its segments.

    A memory makes each cut dearer, by ``restart`` nats. AR noise starts afresh there, so moving a
    cut at all has a divergence, ``move_cost``, whatever the segments' parameters are. An
    `Exposure` adds ``offsets`` to each row's log rate or log odds.
    """

    data: StandardSeries
    family: ChangeFamily
    track: Track
    state: dict[NoiseType, Any] = field(default_factory=dict)
    restart: float = 0.0
    move_cost: float = 0.0
    offsets: FloatArray | None = None

    @cached_property
    def prior(self) -> Any:
        return prior_of(self.track)

    def track_with(self, **prior: Any) -> Track:
        return with_prior(self.track, self.prior._replace(**prior))

    def updated(self, noise: NoiseType, state: Any, track: Track, **fields: Any) -> Self:
        return replace(self, state=self.state | {noise: state}, track=track, **fields)

    def with_noise_of(self, other: "Setup") -> "Setup":
        """Take what a fit to other rows of the series says of the noise's size and memory."""
        track = self.track_with(precision=other.prior.precision)
        track, state = track._replace(filters=other.track.filters), other.state | self.state
        return Setup(self.data, self.family, track, state, other.restart, other.move_cost)

    def fit(self, bounds: IntArray) -> "CutFit":
        """Fit the segments and the noise in turn."""
        fit, turns = self._fit_once(bounds), _LONG_TURNS if self.data.is_long else _MOST_TURNS
        for _ in range(turns * any(part.iterates for part in self.family.parts)):
            before = fit.log_likelihood
            for noise in self.family.noise:
                fit = noise.improve(fit)
            fit = fit._fit_once(bounds)
            if fit.log_likelihood < before + SMALL_GAIN:
                break
        return fit

    def estimated(self, track: Track, bounds: IntArray, table: FloatArray, rest: Any) -> "CutFit":
        """State each segment. ``rest`` is the part of the log-likelihood that no cut changes."""
        prior, seen = prior_of(track), Moments.of(table)
        stated = prior.estimate(seen)
        setup = self.data, self.family, track, self.state, self.restart, self.move_cost
        total = float(rest - prior.cost(seen, stated).sum())
        return CutFit(
            *setup, self.offsets, bounds=bounds, table=table, stated=stated, log_likelihood=total
        )

    def _fit_once(self, bounds: IntArray) -> "CutFit":
        setup = self
        for noise in self.family.noise:
            setup = noise.prepare(setup, bounds)
        fit = self.family.segments.fit(setup, bounds)
        for noise in self.family.noise:
            fit = noise.complete(fit)
        return fit


@dataclass(frozen=True, eq=False, kw_only=True)
class CutFit(Setup):
    """``table`` summarises the track between ``bounds``, and ``stated`` holds the segments.

    ``log_likelihood`` is exact at the stated point. ``cost`` names the noise's shape. The track
    may be a stand-in, with ``information`` times as much to say about the segments as it claims;
    ``error`` is what such shortcuts may do to a length.
    """

    bounds: IntArray
    table: FloatArray
    stated: Stated
    log_likelihood: float
    cost: float = 0.0
    information: float = 1.0
    error: float = 0.0

    @property
    def cuts(self) -> IntArray:
        return self.bounds[1:-1]

    @property
    def dimension(self) -> int:
        """The number of levels and slopes."""
        return len(self.table) * len(self.data.value) * self.family.segments.size

    @cached_property
    def innovations(self) -> FloatArray:
        return self.stated.innovations(self.track, self.bounds)

    @cached_property
    def stated_cost(self) -> float:
        return float(self.prior.cost(Moments.of(self.table), self.stated).sum())

    @cached_property
    def shared_evidence(self) -> float:
        return self.shared_log_z(np.ones(1), self.dimension / 2)[0].real

    @property
    def fixed_length(self) -> float:
        """The one-part length, for a receiver who knows the cuts."""
        occam = table_weights(self.track, self.table).sum() + self.stated_cost
        occam += self.shared_evidence - self.dimension / 2 * np.log(self.information)
        return float(-self.log_likelihood - occam)

    def shared_log_z(self, b: Any, exponent: float) -> Any:
        log_z = sum(part.log_z(self, b, exponent) for part in self.family.parts)
        for season in self.data.rewriting.seasons:
            lags, own = Filter.of(self.track.filters), (1 / self.stated.variance).mean(axis=0)
            terms = np.column_stack([lags.last[:, -1], lags.before[:, -1], 0 * own, 0 * own])
            variance = 1 / (self.prior.precision * own * self.information)
            log_z += season.log_z(
                b, self.data.observed, noise_precision(season.period, terms, variance)
            )
        return log_z

    def charged(self, cost: float = 0.0, error: float = 0.0, misfit: float = 0.0) -> Self:
        fit = self.log_likelihood - misfit
        return replace(self, cost=self.cost + cost, error=self.error + error, log_likelihood=fit)

    def hints_at(self, family: ChangeFamily) -> bool:
        """Whether this fit has, or its residuals show, each of a family's noise types."""
        return all(self.family.includes(one) or one.is_hinted(self) for one in family.noise[::-1])

    def measured(self, measure: Callable[["CutFit"], Any]) -> Any:
        """A statistic that several families may ask for, worked out once."""
        known = vars(self).setdefault("_measures", {})
        if measure not in known:
            known[measure] = measure(self)
        return known[measure]

    def even_track(self) -> Track | None:
        return next(filter(None, (noise.even_track(self) for noise in self.family.noise)), None)

    def is_settled(self, before: Setup) -> bool:
        return all(part.is_settled(self, before) for part in self.family.parts)

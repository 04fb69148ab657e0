"""Rank messages by the gamma form, then invert the transform for those that could be best."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmlfit.core.ball import Ball, gamma_ball, transform_ball
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, rank

Moments = tuple[float, float, float]

# Past this many links there are many parameters, and the gamma form is as good as the rest.
_MOST_LINKS = 1000


@dataclass(frozen=True)
class Message:
    """All that a length needs. ``error`` is that of the transform, which sums over ``links``."""

    transform: Callable[[Any], Any]
    moments: Moments
    links: int
    error: float
    log_likelihood: float
    one_part: float
    one_part_error: float

    def rough(self) -> Codelength:
        return self._length(gamma_ball(*self.moments))

    def exact(self) -> Codelength:
        if self.links > _MOST_LINKS:
            return self.rough()
        return self._length(transform_ball(self.transform, 2e-3, most_terms=128))

    def _length(self, ball: Ball) -> Codelength:
        ball = replace(ball, error=ball.error + self.error)
        return Codelength.from_ball(ball, self.log_likelihood, self.one_part, self.one_part_error)


def rank_messages(
    entries: Sequence[tuple[str, float, Message, Mapping[str, Any]]],
) -> list[Candidate]:
    """As `rank`, for entries with distinct names."""
    rough: list[Candidate[Any]] = rank(
        Candidate(name, cost, message.rough(), message, rest)
        for name, cost, message, rest in entries
    )

    refined, shortest = [], math.inf
    for one in rough:
        least = max(one.mml08 - gamma_ball(*one.model.moments).error, one.one_part)
        could_win = one.model_cost + least < shortest
        refined.append(replace(one, codelength=one.model.exact()) if could_win else one)
        shortest = min(shortest, refined[-1].score)
    return rank(replace(candidate, model=None) for candidate in refined)


def real_moments(log_z: Callable[[Any], Any]) -> Moments:
    """As `transform_moments`, but from real b, which is several times faster here."""
    step = 1 / 64
    below, centre, above = log_z(np.array([1 - step, 1, 1 + step])).real
    return centre, (below - above) / (2 * step), max((below - 2 * centre + above) / step**2, 0.0)

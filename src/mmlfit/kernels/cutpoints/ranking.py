"""Rank messages by the gamma form, then invert the transform for those that could be best."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.ball import Ball, gamma_ball, transform_ball
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, Fitted, rank

# Inversion takes forty sums or more, so past this many links the gamma form stands, with its error.
_MOST_LINKS = 1000
# Inversion stops well inside the error of the sums themselves.
_TOLERANCE, _MOST_TERMS = 2e-3, 128


@dataclass(frozen=True)
class CutMessage:
    """All that a length needs. ``error`` is that of the transform, which sums over ``links``.

    ``rough`` is the transform's gamma form.
    """

    transform: Callable[[Any], Any]
    rough: Ball
    links: int
    error: float
    log_likelihood: float
    one_part: float
    one_part_error: float

    def length(self, exact: bool = False) -> Codelength:
        ball = self._inverted if exact and self.links <= _MOST_LINKS else self.rough
        ball = replace(ball, error=ball.error + self.error)
        return Codelength.from_ball(ball, self.log_likelihood, self.one_part, self.one_part_error)

    @cached_property
    def _inverted(self) -> Ball:
        return transform_ball(self.transform, _TOLERANCE, _MOST_TERMS)


def score_range(model_cost: float, message: CutMessage) -> tuple[float, float]:
    """The least and the most that inverting the transform could make a candidate's score."""
    rough, error = message.rough.penalty - message.log_likelihood, message.rough.error
    least, most = (max(rough + one, message.one_part) for one in (-error, error))
    return model_cost + least, model_cost + most


def rank_messages(rough: Iterable[tuple[Candidate[Fitted], CutMessage]]) -> list[Candidate[Fitted]]:
    """A candidate keeps its rough length only if no error of the gamma form could make it win."""
    refined, shortest = [], math.inf
    for one, message in sorted(rough, key=lambda pair: pair[0].score):
        if score_range(one.model_cost, message)[0] < shortest:
            one = replace(one, codelength=message.length(exact=True))
        refined.append(one)
        shortest = min(shortest, one.score)
    return rank(refined)


class TiltedMoments(NamedTuple):
    log_z1: float
    mean: float
    variance: float


def rough_ball(moments: Any, held: float) -> Ball:
    """The gamma form. ``held`` is the variance that is left if the cuts are held in place."""
    log_z1, mean, variance = moments
    return gamma_ball(log_z1, mean, variance, held / variance if variance else 1.0)


def real_moments(log_z: Callable[[Any], Any]) -> TiltedMoments:
    """As `transform_moments`, but from real b, which is several times faster here."""
    step = 1 / 64
    below, centre, above = log_z(np.array([1 - step, 1, 1 + step])).real
    variance = max((below - 2 * centre + above) / step**2, 0.0)
    return TiltedMoments(centre, (below - above) / (2 * step), variance)

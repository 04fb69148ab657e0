"""The sender's search for the first draw that lies in the uncertainty region."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.progress import progress
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.fitting import estimate_point
from mmlfit.inference.random_code.draws import Draws
from mmlfit.models.contract import Problem

MOST_DRAWS = 10**8
MOST_SECONDS = 600
"""By default, a search that is expected to pass either of these is refused."""

# A search outlasts this multiple of its expected length once in exp(50) tries.
_MOST_MULTIPLE = 50
_SHORT_SEARCH = 1000  # So many draws cost too little to screen, or to give up on.
_FIRST_BATCH = 16  # Few, so that a slow likelihood is timed before it has taken long.
_ADVICE = "narrow the priors, send the data in shorter pieces, or set max_draws"


@dataclass(frozen=True)
class SoughtRegion:
    """An uncertainty region: which points it holds, and ``-ln`` of its prior mass.

    A region of high likelihood lies where the posterior does. Given ``posterior`` draws, a long
    search tests only the points in a wide box around them.
    """

    holds: Callable[[FloatArray], BoolArray]
    assertion: float
    posterior: Callable[[], FloatArray] | None = None

    def box(self) -> tuple[Any, Any]:
        if self.posterior is None or self.assertion < math.log(_SHORT_SEARCH):
            return -math.inf, math.inf
        draws = self.posterior()
        low, high = draws.min(axis=0), draws.max(axis=0)
        return low - (high - low) / 2, high + (high - low) / 2


def uncertainty_region(problem: Problem, criterion: str) -> SoughtRegion:
    """The region that `fit` reports. It does not depend on the message's seed."""
    analysis = Analysis(problem)
    if criterion == "mmld":
        ball = analysis.mmld_ball()
        return SoughtRegion(
            lambda points: -problem.log_likelihood(points) <= ball.radius,
            ball.assertion,
            lambda: analysis.draws,
        )
    stated = estimate_point(analysis)
    ball = analysis.ball(stated, near_posterior=True)
    return SoughtRegion(lambda at: problem.divergence(stated, at) <= ball.radius, ball.assertion)


def first_inside(
    region: SoughtRegion, draws: Draws, max_draws: float | None
) -> tuple[int, FloatArray]:
    """Return the index of the first draw in the region, and that draw."""
    limit = max_draws or MOST_DRAWS
    if not region.assertion <= math.log(limit):
        digits = region.assertion / math.log(10)
        raise ValueError(
            f"the region is out of reach: it would take about 10^{digits:.1f} draws from the "
            f"prior, and the limit is {limit:.3g}; {_ADVICE}"
        )
    expected, done, started = math.exp(region.assertion), 0, None
    low, high = region.box()
    with progress("Drawing from the prior", expected) as advance:
        for points in _batches(draws, max(_FIRST_BATCH, int(expected))):
            usable = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
            if usable.size and (inside := usable[region.holds(points[usable])]).size:
                return done + int(inside[0]) + 1, points[inside[0]]
            done += len(points)
            advance(len(points))
            if done > _MOST_MULTIPLE * expected + _SHORT_SEARCH:
                break
            # The clock starts after the first batch, which may have compiled something.
            started = started or time.thread_time()
            if max_draws is None:
                _check_pace(time.thread_time() - started, done, expected)
    raise ValueError(
        f"none of {done:,} draws fell in the region, where one in {expected:.3g} should have: "
        "its mass was misjudged, so try the other criterion"
    )


def _batches(draws: Draws, largest: int) -> Iterator[FloatArray]:
    """The draws in order, in batches that double in size but never span two blocks."""
    size = _FIRST_BATCH
    for number in count():
        block = draws.block(number, sending=True)
        while len(block):
            yield block[:size]
            block, size = block[size:], min(2 * size, largest)


def _check_pace(seconds: float, done: int, expected: float) -> None:
    if seconds > 1 and (projected := seconds / done * expected) > MOST_SECONDS:
        raise ValueError(
            f"the region is out of reach: about {expected:.2g} draws from the prior would take "
            f"{projected / 60:,.0f} minutes under this likelihood; {_ADVICE}"
        )

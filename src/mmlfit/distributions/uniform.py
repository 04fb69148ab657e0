"""The uniform distribution, whose likelihood peaks in a corner where no descent leads."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import Ball, best_ball
from mmlfit.core.intervals import Intervals, NormalTails
from mmlfit.core.quadrature import log_sum
from mmlfit.core.transforms import SCALE_LOG_WIDTH, SCALE_RANGE
from mmlfit.distributions.laws import Arguments, Formulas
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.single import SciPyLayout
from mmlfit.models.contract import Problem

if TYPE_CHECKING:
    from mmlfit.distributions.families import DistributionFamily

# The integral's nodes, and the range of the divergence that they span: beyond it no mass is left.
_NODES, _DEPTH_RANGE = 4000, (1e-9, 30)


class UniformProblem(Problem):
    """Points hold a centre and a width. Only an interval that covers another is near it.

    So the ball, like the posterior around the ``tightest`` interval, is an integral over widths.
    """

    layout: SciPyLayout

    def __init__(self, family: "DistributionFamily", data: SampleValues) -> None:
        super().__init__(np.empty(0), SciPyLayout(family, data), data.precision)
        self.total, self.n = data.n, round(data.n)
        span, self.moments = data.high - data.low, data.moments
        self.tightest = np.array([data.low + span / 2, span + data.precision])
        self.log_peak = self.total * math.log(data.precision / self.tightest[1])

    @property
    def law(self) -> Formulas:
        return self.layout.family.law

    def arguments(self, points: FloatArray) -> Arguments:
        return self.layout.arguments(points)

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        return self.log_peak - self.divergence(self.tightest, points)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        covers = 2 * np.abs(points[:, 0] - stated[0]) <= points[:, 1] - stated[1]
        return np.where(covers, self.total * np.log(points[:, 1] / stated[1]), np.inf)

    def ball(self, stated: FloatArray) -> Ball:
        return best_ball(*self._widths(stated))

    def one_part(self) -> float:
        divergence, log_mass = self._widths(self.tightest)
        return -self.log_peak - float(log_sum(log_mass - divergence))

    def posterior(self, size: int, rng: np.random.Generator) -> FloatArray:
        return self.tilted(self.tightest, size, rng)

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        divergence, log_mass = self._widths(stated)
        shares = np.exp(log_mass - divergence - log_sum(log_mass - divergence))
        slack = stated[1] * np.expm1(rng.choice(divergence, size, p=shares) / self.total)
        mean, sd = self.moments
        low, high = ((stated[0] + side * slack / 2 - mean) / sd for side in (-1, 1))
        centre = mean + sd * _truncated_normal(low, high, rng)
        return np.column_stack([centre, stated[1] + slack])

    def _widths(self, stated: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Nodes of the divergence, each with the prior mass of the intervals that cover."""
        mean, sd = self.moments
        widest = self.total * math.log(SCALE_RANGE[1] * sd / stated[1])
        step = np.clip(widest, *_DEPTH_RANGE) / _NODES
        divergence = step * (np.arange(_NODES) + 0.5)
        slack = stated[1] * np.expm1(divergence / self.total)
        centres = Intervals.of(stated[:1]).rounded(slack).log_probabilities(NormalTails(mean, sd))
        return divergence, centres + math.log(step / self.total / SCALE_LOG_WIDTH)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.rounded(self.distribution(stated).rvs(self.n, random_state=rng))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        return self.for_each_row(points[:, :1], X)

    def distribution(self, stated: FloatArray) -> Any:
        return self.layout.family.scipy(**self.layout.named(stated))


def _truncated_normal(low: FloatArray, high: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Drawn in the lower tail, which keeps its digits. Where even that underflows, evenly."""
    side, shares = np.where(low + high > 0, -1, 1), rng.random(len(low))
    below = (1 - shares) * ndtr(side * low) + shares * ndtr(side * high)
    return np.where(below > 0, side * ndtri(below), low + shares * (high - low)).clip(low, high)

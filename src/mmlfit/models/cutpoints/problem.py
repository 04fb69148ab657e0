"""What `Steps` and `Bins` share: lengths, draws and the estimate, all from the recursion."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import Ball, Transform, gamma_penalty, transform_ball
from mmlfit.core.codes import log_choose
from mmlfit.core.descent import minimise
from mmlfit.kernels.cutpoints.chains import chain_around, fixed_chain
from mmlfit.kernels.cutpoints.ranking import real_moments
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.search import find_count
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.models.contract import Problem

# The segments weighed in one sum: for the one-part code and draws, for a ball, and for a search.
_MIXTURE_BUDGET, _BALL_BUDGET, _SEARCH_BUDGET = 1_500_000, 30_000, 2000
# Where some cut is very weak, this many times as many may be.
_RESERVE = 8
# Draws keep the weights between every two places of neighbouring cuts, so they get fewer.
_DRAW_BUDGET, _MOST_DRAWN_PLACES = _MIXTURE_BUDGET // 4, 1000
# Inversion stops at so many nats or terms. Over the nodes of a scale, each term is dear, and more
# would oscillate faster than the nodes can follow.
_INVERSION, _INVERSION_ON_NODES = (1e-4, 256), (0.01, 64)
# A descent stops with this many nats left to gain.
_LEAST_GAIN = 2e-3
# A search tries the cuts drawn most often, if any repeat enough to mean something, each at the
# mean of some draws. It descends from the best few, if they could win by gaining so many times
# what the first did.
_LIKELIEST, _REPEATS, _START_DRAWS, _DESCENTS, _REACH = 4, 5, 400, 3, 2
# Up to this many links, a search can afford to invert the transform.
_MOST_INVERTED = 300
# With more continuous parameters than this, the posterior's centre is as good as any search.
_MOST_SEARCHED = 12


class CutProblem(Problem):
    """A model of ``size`` rows with a parameter ``cuts``.

    Without ``conjugate`` priors the general samplers do the work. One sum over the cuts takes
    ``passes`` runs of the recursion.
    """

    size: int
    conjugate: bool
    passes = 1
    likelihood_only: tuple[str, ...] = ("y",)

    @abstractmethod
    def track(self, stated: FloatArray | None) -> Track:
        """The values that a stated point expects, or else the data."""

    @abstractmethod
    def integral(self, chain: Chain, stated: FloatArray | None) -> Transform:
        """``ln`` of the sum over a chain of ``E exp(-b D)``, or else of ``E likelihood^b``."""

    @abstractmethod
    def draw(
        self, chain: Chain, stated: FloatArray | None, size: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Each parameter's draws, in proportion to the terms of `integral` at b = 1."""

    def bounds(self, points: FloatArray) -> IntArray:
        cuts = self.layout.split(points)["cuts"]
        bounds = np.zeros((len(cuts), cuts.shape[1] + 2), dtype=np.int64)
        bounds[:, 1:-1], bounds[:, -1] = cuts, self.size
        return bounds

    def ball(self, stated: FloatArray) -> Ball | None:
        if not self.conjugate:
            return None
        chain = self._chain(stated, _BALL_BUDGET)
        limits = _INVERSION if self.passes == 1 else _INVERSION_ON_NODES
        ball = transform_ball(self._mean(chain, stated), *limits)
        return replace(ball, error=ball.error + chain.error)

    def likelihood_transform(self) -> Transform | None:
        return self._mean(self._chain(None, _BALL_BUDGET), None) if self.conjugate else None

    def one_part(self) -> float | None:
        if not self.conjugate:
            return None
        one: Any = np.ones(1)  # Real, which is quicker than complex.
        return -float(self._mean(self._chain(None, _MIXTURE_BUDGET), None)(one)[0].real)

    def posterior(self, size: int, rng: np.random.Generator) -> FloatArray | None:
        return self.tilted(None, size, rng)

    def tilted(
        self, stated: FloatArray | None, size: int, rng: np.random.Generator
    ) -> FloatArray | None:
        if not self.conjugate:
            return None
        chain = self._chain(stated, _DRAW_BUDGET)
        if np.diff(chain.offsets).max() > _MOST_DRAWN_PLACES:
            chain = self._chain(stated, _MOST_DRAWN_PLACES * self.passes)
        return self._points(chain, stated, size, rng)

    def estimate(self, draws: FloatArray) -> FloatArray | None:
        """Descend from the best and the likeliest cuts, with the other parameters free."""
        if not self.conjugate:
            return None
        drawn, counts = np.unique(self.bounds(draws)[:, 1:-1], axis=0, return_counts=True)
        tried = _LIKELIEST if counts.max() > _REPEATS else 0
        likeliest = drawn[np.argsort(-counts, kind="stable")[:tried]]
        starts = [self._start(cuts) for cuts in np.unique([self._best_cuts, *likeliest], axis=0)]
        starts.sort(key=lambda start: start[0])
        found = [self._descend(*starts[0])]
        reach = found[0][0] + _REACH * (starts[0][0] - found[0][0])
        found += [self._descend(*start) for start in starts[1:_DESCENTS] if start[0] < reach]
        return min(found, key=lambda pair: pair[0])[1]

    @cached_property
    def _best_cuts(self) -> IntArray:
        if "cuts" in self.layout.known:
            return self.layout.known["cuts"].astype(np.int64)
        count = self.layout.priors["cuts"].dimension
        return find_count(self.track(None), count, lambda k: np.log(self.size)).cuts

    def _chain(self, stated: FloatArray | None, budget: int) -> Chain:
        cuts = self._best_cuts if stated is None else self.bounds(stated)[0, 1:-1]
        if "cuts" in self.layout.known:
            return fixed_chain(self.track(stated), cuts)
        budget //= self.passes
        return chain_around(self.track(stated), cuts, budget, _RESERVE * budget)

    def _points(self, *arguments: Any) -> FloatArray:
        draws = self.draw(*arguments)
        return np.column_stack([draws[name] for name in self.layout.priors]).astype(np.float64)

    def _mean(self, chain: Chain, stated: FloatArray | None) -> Transform:
        count = 0 if "cuts" in self.layout.known else len(chain.anchors) - 2
        integral, placings = self.integral(chain, stated), log_choose(self.size - 1, count)
        return lambda b: integral(b) - placings

    def _start(self, cuts: IntArray) -> tuple[float, FloatArray, FloatArray, Chain]:
        """The length at the posterior's centre for these cuts, that centre, and its spread."""
        held = fixed_chain(self.track(None), cuts)
        points = self._points(held, None, _START_DRAWS, np.random.default_rng(0))
        stated, spread = points.mean(axis=0), self.layout.to_latent(points).std(axis=0)
        chain = self._chain(stated, _SEARCH_BUDGET)
        return self._length(stated, chain), stated, spread, chain

    def _descend(
        self, length: float, stated: FloatArray, spread: FloatArray, chain: Chain
    ) -> tuple[float, FloatArray]:
        free = ~self.layout.discrete
        if not 0 < free.sum() <= _MOST_SEARCHED:
            return length, stated

        def lengths(latent: FloatArray) -> FloatArray:
            points = self.layout.from_latent(latent)
            return np.array([self._length(row, chain, steering=True) for row in points])

        start = self.layout.to_latent(stated[None])[0]
        best = minimise(lengths, start, np.diag(spread)[:, free], _LEAST_GAIN)
        moved = self.layout.from_latent(best.point[None])[0]
        return min((self._length(moved, chain), moved), (length, stated), key=lambda pair: pair[0])

    def _length(self, stated: FloatArray, chain: Chain, steering: bool = False) -> float:
        """MML08 on fixed places, so that it is smooth; its gamma form to steer, or for many."""
        log_z = self._mean(chain.on(self.track(stated)), stated)
        if chain.links * self.passes < _MOST_INVERTED and not steering:
            penalty = transform_ball(log_z, np.inf).penalty
        else:
            log_z1, _, variance = real_moments(log_z)
            penalty = gamma_penalty(float(log_z1), float(variance))
        return penalty - float(self.log_likelihood(stated[None])[0])


def segment_sums(values: FloatArray, bounds: IntArray) -> FloatArray:
    """The sums between each row of bounds."""
    return np.diff(np.append(0, values.cumsum())[bounds])

"""A divergence estimated from simulated data, with the same random numbers at every point."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.extremes import LOG_ZERO, NO_WEIGHT, overflowed
from mmlfit.core.quadrature import log_sum
from mmlfit.models.contract import Divergences, in_blocks
from mmlfit.models.general.functions import FunctionsProblem

# Data sets enough for so many terms are drawn, within these limits, or the last for a tolerance.
_TERMS, _FEWEST_SETS, _USUAL_MOST_SETS, _MOST_SETS = 4096, 8, 256, 4096
# A total is one term a set, and balancing the scores uses up one for each parameter.
_FEWEST_TOTALS, _TOTALS_PER_PARAMETER = 32, 6
# Numbers that may be kept between the steps of a search.
_MOST_KEPT = 1 << 24
# Scores are differences over this latent step. Those outside the range are rounding or `LOG_ZERO`,
# and a direction with less than this share of their spread repeats the others.
_STEP, _SCORE_RANGE, _LEAST_SPREAD = 1e-6, (1e-13, 1e100), 1e-5
# A chi-square beyond the first plus the second for each score is no chance.
_CHI_SQUARE, _CHI_SQUARE_PER_SCORE = 25, 3
# Newton's method reaches this squared mean within so many steps, or the weights do not exist.
_BALANCED, _MOST_STEPS = 1e-20, 20


class Simulated(FunctionsProblem):
    """The mean log-likelihood ratio over data sets drawn at the stated point.

    The true score has mean zero. Weighing the simulated terms so that theirs has too removes the
    first-order noise, which would otherwise shift the whole ball.
    """

    likelihood_only = ("y", "_last")
    _last: "tuple[Any, _Simulation] | None" = None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.term_count > 1:
            wanted, fewest = _TERMS // self.term_count, _FEWEST_SETS
        else:
            wanted = _TERMS // self.n
            fewest = _FEWEST_TOTALS + _TOTALS_PER_PARAMETER * self.layout.dimension
        self.sets = min(max(wanted, fewest), _USUAL_MOST_SETS)
        self.cost = self.sets * self.y.size

    def simulation(self, stated: FloatArray) -> "_Simulation":
        key = stated.tobytes(), self.seed, self.sets
        if self._last is None or self._last[0] != key:
            self._last = key, _Simulation(self, stated)
        return self._last[1]

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        run = self.simulation(stated)
        return overflowed(run.weights @ run.own - run.weighted(run.weights[None], points)[0])

    def divergence_to(self, points: FloatArray, near: FloatArray | None = None) -> Divergences:
        """Near one point, its data serve all others, reweighted by the likelihood ratio."""
        if near is None:
            return super().divergence_to(points)
        run = self.simulation(near)
        kept = run.terms(points) if len(points) * len(run.own) <= _MOST_KEPT else None

        def divergences(stated: FloatArray) -> FloatArray:
            own = run.terms(stated)
            ratio = own - run.own + np.log(run.weights)
            weights = self.term_count * np.exp(ratio - log_sum(ratio)[:, None])
            others = run.weighted(weights, points) if kept is None else weights @ kept.T
            return overflowed((weights * own).sum(axis=1, keepdims=True) - others)

        return divergences

    def divergence_error(self, stated: FloatArray, points: FloatArray) -> float:
        run = self.simulation(stated)
        means = [self.terms(y, points).clip(LOG_ZERO).mean(axis=0) for y in run.data]
        ratios = run.own - np.concatenate(means)
        ratios -= ratios.mean()
        residuals = ratios - run.scores @ (run.scores.T @ ratios) / len(ratios)
        by_set = residuals.reshape(self.sets, -1).sum(axis=1)
        fitted = run.scores.shape[1] / self.term_count
        return math.sqrt(by_set @ by_set / (self.sets - 1 - fitted) / self.sets)

    def simulate_more(self, factor: float) -> bool:
        before, self.sets = self.sets, min(math.ceil(self.sets * factor), _MOST_SETS)
        return self.sets > before


class _Simulation:
    """Data sets from one point, with each term's log-density there, its score and its weight."""

    def __init__(self, problem: Simulated, stated: FloatArray) -> None:
        self.problem, layout = problem, problem.layout
        seeds = ([problem.seed, 2, index] for index in range(problem.sets))
        self.data = [problem.simulate(stated, np.random.default_rng(seed)) for seed in seeds]
        latent, steps = layout.to_latent(stated[None]), _STEP * np.eye(layout.dimension)
        around = layout.from_latent(np.vstack([latent + steps, latent - steps]))
        terms = self.terms(np.vstack([stated, around]))
        self.own = terms[0]
        if self.own.min() <= LOG_ZERO:
            raise ValueError(
                f"log_likelihood calls the data from simulate impossible, at {layout.named(stated)}"
            )
        self.scores = _whitened(np.subtract(*np.split(terms[1:], 2)).T)
        self.weights = problem.term_count * _balanced(self.scores)

    def terms(self, points: FloatArray) -> FloatArray:
        return np.maximum(np.hstack([self.problem.terms(y, points) for y in self.data]), LOG_ZERO)

    def weighted(self, weights: FloatArray, points: FloatArray) -> FloatArray:
        """``weights @ terms(points).T``, without holding all the terms."""

        def of_block(block: FloatArray) -> Any:
            pairs = zip(self.data, np.split(weights.T, len(self.data)), strict=True)
            return sum(np.maximum(self.problem.terms(y, block), LOG_ZERO) @ w for y, w in pairs)

        return in_blocks(of_block, points, self.problem.term_count).T


def _whitened(scores: FloatArray) -> FloatArray:
    """Orthonormal scores; none if their mean is plainly not zero, as where a support moves."""
    sizes = np.abs(scores).max(axis=0)
    usable = (sizes > _SCORE_RANGE[0]) & (sizes < _SCORE_RANGE[1])
    left, values, _ = np.linalg.svd(scores[:, usable] / sizes[usable], full_matrices=False)
    white = left[:, values > _LEAST_SPREAD * values.max(initial=0)] * math.sqrt(len(scores))
    chi_square = len(white) * (white.mean(axis=0) ** 2).sum()
    limit = min(_CHI_SQUARE + _CHI_SQUARE_PER_SCORE * white.shape[1], len(white) / 2)
    return white if chi_square < limit else white[:, :0]


def _balanced(scores: FloatArray) -> FloatArray:
    """The most even weights under which the scores have mean zero, by Newton's method."""
    tilt = np.zeros(scores.shape[1])
    for _ in range(_MOST_STEPS):
        exponent = np.maximum(scores @ tilt, NO_WEIGHT)
        weights = np.exp(exponent - log_sum(exponent))
        mean = weights @ scores
        if mean @ mean < _BALANCED:
            return weights
        centred = scores - mean
        tilt -= np.linalg.lstsq((centred.T * weights) @ centred, mean, rcond=None)[0]
    return np.full(len(scores), 1 / len(scores))

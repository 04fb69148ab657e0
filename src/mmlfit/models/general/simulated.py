"""A divergence estimated from simulated data, with the same random numbers at every point."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.quadrature import log_sum
from mmlfit.models.contract import Divergences
from mmlfit.models.general.functions import FunctionsProblem

_TERMS, _MOST_SETS, _MOST_KEPT = 4096, 4096, 1 << 24
_LOG_ZERO = -1e200


class Simulated(FunctionsProblem):
    """The mean log-likelihood ratio over data sets drawn at the stated point.

    The true score has mean zero. Weighing the simulated terms so that theirs has too removes the
    first-order noise, which would otherwise shift the whole ball.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.term_count > 1:
            self.sets = int(np.clip(_TERMS // self.term_count, 8, 256))
        else:
            self.sets = int(np.clip(_TERMS // self.n, 32 + 6 * self.layout.dimension, 256))
        self.cost = self.sets * self.y.size
        self._last: tuple[Any, _Simulation] | None = None

    def simulation(self, stated: FloatArray) -> "_Simulation":
        key = stated.tobytes(), self.seed, self.sets
        if self._last is None or self._last[0] != key:
            self._last = key, _Simulation(self, stated)
        return self._last[1]

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        run = self.simulation(stated)
        return _overflowed(run.weights @ run.own - run.weighted(run.weights[None], points)[0])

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
            return _overflowed((weights * own).sum(axis=1, keepdims=True) - others)

        return divergences

    def divergence_error(self, stated: FloatArray, points: FloatArray) -> float:
        run = self.simulation(stated)
        ratios = run.own - sum(
            run.terms(row).sum(axis=0) for row in np.array_split(points, 16)
        ) / len(points)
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
        latent, steps = layout.to_latent(stated[None]), 1e-6 * np.eye(layout.dimension)
        around = layout.from_latent(np.vstack([latent + steps, latent - steps]))
        terms = self.terms(np.vstack([stated, around]))
        self.own = terms[0]
        if self.own.min() <= _LOG_ZERO:
            raise ValueError(
                f"log_likelihood calls the data from simulate impossible, at {layout.named(stated)}"
            )
        self.scores = _whitened(np.subtract(*np.split(terms[1:], 2)).T)
        self.weights = problem.term_count * _balanced(self.scores)

    def terms(self, points: FloatArray) -> FloatArray:
        return np.maximum(np.hstack([self.problem.terms(y, points) for y in self.data]), _LOG_ZERO)

    def weighted(self, weights: FloatArray, points: FloatArray) -> FloatArray:
        """``weights @ terms(points).T``, without holding all the terms."""
        total, rows = (
            np.zeros((len(weights), len(points))),
            1 + (1 << 20) // self.problem.term_count,
        )
        for y, part in zip(self.data, np.split(weights, len(self.data), axis=1), strict=True):
            for i in range(0, len(points), rows):
                terms = np.maximum(self.problem.terms(y, points[i : i + rows]), _LOG_ZERO)
                total[:, i : i + rows] += part @ terms.T
        return total


def _whitened(scores: FloatArray) -> FloatArray:
    """Orthonormal scores; none if their mean is plainly not zero, as where a support moves."""
    sizes = np.abs(scores).max(axis=0)
    usable = (sizes > 1e-13) & (sizes < 1e100)
    left, values, _ = np.linalg.svd(scores[:, usable] / sizes[usable], full_matrices=False)
    white = left[:, values > 1e-5 * values.max(initial=0)] * math.sqrt(len(scores))
    surprise = len(white) * (white.mean(axis=0) ** 2).sum()
    return white if surprise < min(25 + 3 * white.shape[1], len(white) / 2) else white[:, :0]


def _balanced(scores: FloatArray) -> FloatArray:
    """The most even weights under which the scores have mean zero, by Newton's method."""
    tilt = np.zeros(scores.shape[1])
    for _ in range(20):
        exponent = np.maximum(scores @ tilt, -50)
        weights = np.exp(exponent - log_sum(exponent))
        mean = weights @ scores
        if mean @ mean < 1e-20:
            return weights
        centred = scores - mean
        tilt -= np.linalg.lstsq((centred.T * weights) @ centred, mean, rcond=None)[0]
    return np.full(len(scores), 1 / len(scores))


def _overflowed(values: FloatArray) -> FloatArray:
    return np.where(values > 1e150, np.inf, values)

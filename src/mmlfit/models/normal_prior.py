"""Closed forms for a linear model whose coefficients have a normal prior.

The negative log-likelihood and the divergence are both, but for a constant,
``n ln sd + (squares + |fitted - target|^2) / (2 sd^2)``. The coefficients integrate out exactly,
and ``sd`` by quadrature.
"""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import ComplexArray, FloatArray
from mmlfit.core.ball import Ball, Transform, gamma_ball, transform_ball, transform_moments
from mmlfit.core.descent import minimise
from mmlfit.core.extremes import TINY
from mmlfit.core.quadrature import live_range, log_sum, normal_cells
from mmlfit.core.transforms import gaussian_transform
from mmlfit.models.contract import in_blocks
from mmlfit.models.least_squares import RANK_TOLERANCE, LeastSquares

# Gains within this share of each other count as equal.
_EVEN = 1e-7
# A smaller sd would overflow the squares that are divided by its own.
_LEAST_SD = 1e-100
# Nodes of sd: usually, for so few observations that its posterior is wide, and to draw from.
_NODES, _WIDE_NODES, _FEW_OBSERVATIONS, _DRAWING_NODES = 256, 1024, 8, 4096
# More terms of the inversion would oscillate faster than those nodes can follow.
_BALL_TOLERANCE, _MOST_TERMS = 1e-5, 128
# From so many observations or coefficients on, the quicker gamma form steers the search.
_GAMMA_FORM_FROM = 20
# The search's tolerance in nats, the draws that place its start, and a step for differences.
_SEARCH_TOLERANCE, _STARTING_DRAWS, _STEP = 1e-6, 200, 1e-4


class NormalPrior(LeastSquares):
    """In the prior's whitened eigenbasis, ``fitted = mean + left @ (gains * z)``."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.size = self.X.shape[1]
        prior: Any = next(iter(self.layout.priors.values()))
        self.prior = prior
        self.sd_prior: Any = self.layout.priors.get("sd")
        mean = self.prior.from_latent(np.zeros((1, self.size)))
        factor = prior.factor if hasattr(prior, "factor") else np.diag(prior.sd)
        self.left, gains, self.right = np.linalg.svd(self.root @ factor)
        self.gains = gains[gains > RANK_TOLERANCE * gains[0]]
        self.mean = self.fitted(mean)[0]
        self.even = len(self.gains) > 0 and self.gains[-1] > (1 - _EVEN) * gains[0]

    def transform(self, stated: FloatArray) -> Transform:
        return self._around(stated).log_z

    def ball(self, stated: FloatArray) -> Ball:
        if self.sd_prior is None:
            return transform_ball(self.transform(stated))
        return transform_ball(self.transform(stated), _BALL_TOLERANCE, _MOST_TERMS)

    def likelihood_transform(self) -> Transform:
        return self._of_data().log_z

    def posterior(self, size: int, rng: np.random.Generator) -> FloatArray:
        return self._of_data().draw(size, rng)

    def tilted(self, stated: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
        return self._around(stated).draw(size, rng)

    def log_fisher(self, stated: FloatArray) -> float:
        if len(self.gains) < self.size:
            return -math.inf
        total = 2 * np.log(self.gains / self.parts(stated)[1].item()).sum()
        if self.sd_prior is not None:
            around = self.layout.to_latent(stated[None])[0, -1] + np.array([[_STEP], [-_STEP]])
            rise = np.subtract(*np.log(self.sd_prior.from_latent(around)[:, 0])) / (2 * _STEP)
            total += math.log(2 * self.n) + 2 * math.log(max(rise, TINY))
        return float(total)

    def estimate(self, draws: FloatArray) -> FloatArray:
        """Start where ``-ln Z(1)`` would put the coefficients, then tune their shrinkage and sd."""
        sd = float(np.median(self.parts(draws)[1]))
        shrinkage = 1 / (2 + (self.gains / sd) ** 2)
        axes, best = self.right[: len(self.gains)].T, self._of_data().offsets
        start, change = axes @ (best * (1 - shrinkage)), best * shrinkage * (1 - shrinkage)
        factor = axes @ change[:, None] * sd / (np.linalg.norm(change * self.gains) or 1.0)
        if self.sd_prior is not None:
            spread = self.sd_prior.to_latent(draws[:_STARTING_DRAWS, -1:])
            start = np.append(start, np.median(spread))
            factor = np.block([[factor, np.zeros((self.size, 1))], [0.0, spread.std()]])
        found = minimise(self._lengths, start, factor, _SEARCH_TOLERANCE)
        return self.layout.from_latent(found.point[None])[0]

    def _lengths(self, latent: FloatArray) -> FloatArray:
        points = self.layout.from_latent(latent)
        if self.sd_prior is None or max(self.n, self.size) < _GAMMA_FORM_FROM:
            balls = [self.ball(point) for point in points]
        else:
            balls = [gamma_ball(*transform_moments(self.transform(point))) for point in points]
        return np.array([ball.penalty for ball in balls]) - self.log_likelihood(points)

    def _around(self, stated: FloatArray) -> "_TiltedPrior":
        coef, sd = self.parts(stated)
        constant = -self.n * (math.log(sd.item()) + 0.5)
        return _TiltedPrior(self, self.fitted(coef)[0], self.n * sd.item() ** 2, constant)

    def _of_data(self) -> "_TiltedPrior":
        constant = self.n * math.log(2 * math.pi) / 2 - self.log_cell
        return _TiltedPrior(self, self.target, self.squares, constant)


class _TiltedPrior:
    """The prior times ``exp(-b * energy)``, for one target."""

    def __init__(
        self, model: NormalPrior, target: FloatArray, squares: float, constant: float
    ) -> None:
        self.model, self.constant, rank = model, constant, len(model.gains)
        along = model.left.T @ (target - model.mean)
        self.offsets = along[:rank] / model.gains
        self.squares = squares + float(along[rank:] @ along[rank:])
        if model.sd_prior is None:
            self.sd, self.log_mass = model.layout.known["sd"].reshape(1), np.zeros(1)
            return
        self.range = live_range(lambda nodes: self._given_sd(np.ones(1), self._sd(nodes))[0])
        self.sd, self.log_mass = self._nodes(_NODES if model.n > _FEW_OBSERVATIONS else _WIDE_NODES)

    def log_z(self, b: ComplexArray) -> ComplexArray:
        columns = len(self.sd) * (1 if self.model.even else self.model.size)
        terms = in_blocks(lambda block: self._given_sd(block, self.sd), b, columns)
        return terms[:, 0] if len(self.sd) == 1 else log_sum(terms + self.log_mass)

    def draw(self, size: int, rng: np.random.Generator) -> FloatArray:
        model, sd = self.model, np.full((size, 1), self.sd[0])
        if model.sd_prior is not None:
            nodes, log_mass = self._nodes(_DRAWING_NODES)
            heights = self._given_sd(np.ones(1), nodes)[0] + log_mass
            sd = rng.choice(nodes, (size, 1), p=np.exp(heights - log_sum(heights)))
        noise, curvature = rng.standard_normal((size, model.size)), (model.gains / sd) ** 2
        rank, kept = len(model.gains), 1 / (1 + curvature)
        noise[:, :rank] = self.offsets * curvature * kept + noise[:, :rank] * np.sqrt(kept)
        coef = model.prior.from_latent(noise @ model.right)
        return coef if model.sd_prior is None else np.hstack([coef, sd])

    def _sd(self, nodes: FloatArray) -> FloatArray:
        return np.maximum(self.model.sd_prior.from_latent(nodes[:, None])[:, 0], _LEAST_SD)

    def _nodes(self, count: int) -> tuple[FloatArray, FloatArray]:
        nodes, log_mass = normal_cells(*self.range, (np.arange(count) + 0.5) / count)
        return self._sd(nodes), log_mass

    def _given_sd(self, b: Any, sd: FloatArray) -> Any:
        """``ln Z(b)`` at each value of sd, (len(b), len(sd))."""
        model, scaled = self.model, np.multiply.outer(b, sd**-2.0)
        if model.even:  # Equal curvatures, as under the default prior, make one term.
            offset = np.sqrt(np.mean(self.offsets**2, keepdims=True))
            spread = len(model.gains) * gaussian_transform(scaled, model.gains[:1] ** 2, offset)
        else:
            spread = gaussian_transform(scaled, model.gains**2, self.offsets)
        rest = model.n * np.log(sd) + self.squares / (2 * sd**2) + self.constant
        return spread - np.multiply.outer(b, rest)

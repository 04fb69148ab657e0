"""One logistic model: its mode and penalty by Newton's method, and its message."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrs, dtrtrs

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import gamma_ball
from mmlfit.core.length import Codelength
from mmlfit.regression.losses import Softmax, gauss_newton
from mmlfit.regression.priors import FIXED_DECAY, PRIOR_VARIANCES, decay_step, penalty_cost
from mmlfit.regression.quadratic import Gaussian, cholesky
from mmlfit.regression.rows import blocks

_NATS_PER_WEIGHT = 25
"""With this much loss for each weight, classes overlap so far that it is nearly quadratic."""

_MOST_SAMPLED = 100
"""Importance sampling fails where the data determine more weights than this."""

_NOISE_VARIANCE = 4.0
"""What one observation leaves unknown of even log odds: the unit of the signal."""


class Logit:
    """``outputs = weights @ features``, with one normal prior on all but the fixed features.

    ``inputs`` is the number of standard columns that the free features stand for.
    """

    def __init__(self, loss: Softmax, features: FloatArray, fixed: int, inputs: int) -> None:
        self.loss, self.features, self.fixed = loss, features, fixed
        self.inputs = inputs / _NOISE_VARIANCE
        self._single: Any = features.astype(np.float32)

    def fit(
        self, weights: FloatArray, alpha: float, rival: float = math.inf, tolerance: float = 0.02
    ) -> "Logit":
        """Move to the posterior mode, and ``alpha`` to its most probable value.

        The further the length is behind ``rival``, the less exactly that is done.
        """
        tolerance *= max(weights.size / 50, 1)
        self.weights, self.alpha, self.outputs = weights, alpha, weights @ self.features
        self.surprise = self.loss.value(self.outputs)
        for turns_left in range(40, -1, -1):
            self.slope, self.roots = self.loss.expand(self.outputs)
            gradient, curvature = (self.slope @ self.features.T).ravel(), self._curvature()
            self.normal = Gaussian(curvature, self._decay())
            pull = gradient + self.normal.decay * self.weights.ravel()
            step = self.normal.solve(pull)
            change, gain = self._alpha_change(self.weights - step.reshape(weights.shape))
            self.unfinished = float(step @ pull) / 2
            behind = self.surprise + self.normal.mixture_penalty(self.weights.ravel()) - rival
            if self.unfinished + gain < max(tolerance, behind / 20) or not turns_left:
                break
            if gain > tolerance / 4:
                self.alpha = 1 / np.clip(math.exp(-change) / self.alpha, *PRIOR_VARIANCES)
                pull = gradient + self._decay() * self.weights.ravel()
                step = dpotrs(cholesky(curvature, self._decay()), pull, lower=1)[0]
            self._advance(step.reshape(weights.shape))
        return self

    @property
    def penalty_cost(self) -> float:
        count = self.weights[:, self.fixed :].size
        return float(penalty_cost(count, self.inputs / self.alpha)) if count else 0.0

    def quadratic_length(self) -> Codelength:
        """The message if the divergence were quadratic."""
        point = self.weights.ravel()
        ball = gamma_ball(*self.normal.transform_moments(point), quadratic=1)
        one_part = self.surprise + self.normal.mixture_penalty(point) - self.unfinished
        return Codelength.from_ball(
            replace(ball, error=ball.error + self.unfinished), -self.surprise, one_part
        )

    def length(self, sample: bool = True) -> Codelength:
        """The message, with what is not quadratic measured by importance sampling if it can be."""
        length, determined = self.quadratic_length(), float(self.normal.determined.sum())
        # Annealed sampling of small problems finds the quadratic form to be within this.
        unsampled = 0.0, min(1 + determined / 20, 4 * determined**2 / self.surprise)
        mixture = ball = unsampled
        if sample and determined < _MOST_SAMPLED:
            count = 16 if self.surprise > _NATS_PER_WEIGHT * self.weights.size else 128
            mixture, ball = (_log_mean(-part) or unsampled for part in self._sample(count))
        return replace(
            length,
            assertion=length.assertion - ball[0],
            error=length.error + ball[1],
            one_part=length.one_part - mixture[0],
            one_part_error=mixture[1],
        )

    def _sample(self, count: int) -> FloatArray:
        """What is not quadratic in mirrored draws from the posterior, and then from the ball."""
        point = self.weights.ravel()
        draws = self._draws(count // 2)
        # The ball is drawn a little further towards 0 than the posterior is.
        offset = -self.normal.solve(self.normal.decay * point).reshape(self.weights.shape)
        excess = np.zeros((2, 2, count // 2))
        for rows in blocks(self.outputs.shape[1], 16 * count * len(self.outputs)):
            moves = (draws @ self._single[:, rows]).reshape(count // 2, len(self.outputs), -1)
            moves = np.stack([moves, -moves])
            excess[0] += self._excess(moves, rows)
            excess[1] += self._excess(moves + (offset @ self.features[:, rows]).astype("f"), rows)
        return excess

    def _excess(self, moves: FloatArray, rows: slice) -> FloatArray:
        """The divergence less its quadratic form, for each of some moves of the outputs."""
        outputs, weight = self.outputs[:, rows], self.loss.weight[rows]
        rise = self.loss.log_partition(outputs.astype("f") + moves) @ weight.astype("f")
        rise = rise - self.loss.log_partition(outputs) @ weight
        mean = self.slope[:, rows] + self.loss.y[:, rows] * weight
        rise -= moves.reshape(*rise.shape, -1) @ mean.ravel().astype("f")
        scaled = np.einsum("ron,...on->...rn", self.roots[:, :, rows].astype("f"), moves)
        return rise - np.einsum("...rn,...rn->...", scaled, scaled) / 2

    def _decay(self) -> FloatArray:
        decay = np.full(self.weights.shape, float(self.alpha))
        decay[:, : self.fixed] = FIXED_DECAY
        return decay.ravel()

    def _curvature(self) -> FloatArray:
        roots: Any = self.roots.astype(np.float32)
        curvature = np.zeros((self.weights.size,) * 2)
        for rows in blocks(self.outputs.shape[1], self.weights.size):
            curvature += gauss_newton([roots[:, :, rows]], [self._single[:, rows]])
        return curvature

    def _alpha_change(self, mode: FloatArray) -> tuple[float, float]:
        """The change of ``ln(alpha)``, and the nats that it should save."""
        determined = self.normal.determined.reshape(mode.shape)[:, self.fixed :]
        if not determined.size:
            return 0.0, 0.0
        count = max(float(determined.sum()), 1e-9)
        norm = float((mode[:, self.fixed :] ** 2).sum()) + max(self._flattening(), 0) / self.alpha
        step = decay_step(self.alpha, self.inputs, count, norm)
        # MacKay's step covers only the share of the way that the data determine.
        change = min(max(step / max(count / determined.size, 0.25), -2.0), 2.0)
        return change, max(count, 1) * step * change / 4

    def _flattening(self) -> float:
        """How fast the log determinant of the curvature falls as less decay moves the mode.

        Without this term the penalty is too strong where classes are nearly separable.
        """
        if self.surprise > _NATS_PER_WEIGHT * self.weights.size:
            return 0.0
        slope = self.alpha * self.weights
        slope[:, : self.fixed] = 0
        move = self.normal.solve(slope.ravel()).reshape(slope.shape) @ self.features
        draws = (self._draws(8) @ self._single).reshape(8, len(move), -1)
        return -self.loss.skew(self.outputs, draws, move)

    def _draws(self, count: int) -> FloatArray:
        """Departures of the weights from the mode, one row for each draw and output."""
        normals = np.random.default_rng(0).standard_normal((self.weights.size, count))
        draws = dtrtrs(self.normal.factor, normals, lower=1, trans=1)[0]
        return draws.T.reshape(-1, len(self.features)).astype(np.float32)

    def _advance(self, step: FloatArray) -> None:
        """Take the step, halved until it helps. Near separation it falls short, so try more."""
        decay, move = self._decay(), step @ self.features

        def moved(share: float) -> tuple[float, FloatArray, FloatArray, float]:
            weights, outputs = self.weights - share * step, self.outputs - share * move
            surprise = self.loss.value(outputs)
            return surprise + float(decay @ weights.ravel() ** 2) / 2, weights, outputs, surprise

        before = self.surprise + decay @ self.weights.ravel() ** 2 / 2
        share, best = 1.0, moved(1.0)
        while before - best[0] > 1 and share < 3 and (further := moved(1.5 * share))[0] < best[0]:
            share, best = 1.5 * share, further
        while best[0] > before and share > 1e-9:
            best = moved(share := share / 2)
        _, self.weights, self.outputs, self.surprise = best


def _log_mean(values: FloatArray) -> tuple[float, float] | None:
    """``ln mean exp(values)`` over mirrored pairs and its error, unless a few draws carry it."""
    top = values.max()
    pairs = np.exp(values - top).mean(axis=0)
    if pairs.sum() ** 2 < (pairs @ pairs) * max(pairs.size / 16, 3):
        return None
    return top + math.log(pairs.mean()), pairs.std() / pairs.mean() / math.sqrt(pairs.size)

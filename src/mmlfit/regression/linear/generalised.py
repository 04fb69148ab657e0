"""One linear model under any likelihood: its mode and penalties, and its message."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtrs

from mmlfit.core.arrays import FloatArray
from mmlfit.core.length import Codelength
from mmlfit.regression.layers import unflatten
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.linear.tempering import MOST_CELLS, Correction, Tempering, cells
from mmlfit.regression.newton import Newton
from mmlfit.regression.priors import Penalty
from mmlfit.regression.rows import blocks

# Nats left to gain for each so many weights: well within the error of the ball's gamma form.
TOLERANCE, _TOLERANCE_WEIGHTS = 0.02, 50
_MOST_ROUNDS = 40  # only a guard: the loss is convex
# Near separation a step falls short, so one that gains over a nat is stretched to each of these.
_STRETCHES = (1.5, 1.5**2, 1.5**3)
# With this much loss for each weight, classes overlap so far that it is nearly quadratic.
_NATS_PER_WEIGHT = 25
# Draws where the loss is nearly quadratic, where it is not, and for its third derivative.
_FEW_DRAWS, _MANY_DRAWS, _SKEW_DRAWS = 16, 128, 8
# Importance sampling fails where the data determine more weights than this, and is not trusted
# where under this share of the pairs of draws, or under this number, carry the mean.
_MOST_SAMPLED, _LEAST_SHARE, _LEAST_PAIRS = 100, 1 / 16, 3
# Near separation, each weight that the data determine may put the quadratic form out by so much.
_ERROR_PER_WEIGHT = 0.08
_MOST_AT_MODE = 3.0  # nats. A larger correction shows that the mode is a poor point to state.
_DRAW_COPIES = 16  # blocks of rows leave room for this many working copies of the draws


class GeneralisedLinear(Newton):
    """One layer, whose inputs are any features, (features, rows)."""

    most_lengthening, longest_change = 4.0, 2.0  # The loss is convex, so long changes are safe.

    def fit(self, rival: float = math.inf, tolerance: float = TOLERANCE) -> Self:
        """The further the length is behind ``rival``, the less exactly it is fitted."""
        self._linearise()
        tolerance *= max(self.weights.size / _TOLERANCE_WEIGHTS, 1)
        self._converge(_MOST_ROUNDS, tolerance, rival)
        del self.curvature  # A search holds many fits at once.
        return self

    def quadratic_length(self, log_copies: float = 0.0) -> Codelength:
        length, left = super().quadratic_length(log_copies), self.unfinished
        return replace(length, error=length.error + left, one_part=length.one_part - left)

    def length(self, sample: bool = True) -> Codelength:
        """The message. What is not quadratic is measured by importance sampling or, where that
        fails, by annealing."""
        length, determined = self.quadratic_length(), self.determined
        # Long annealing finds the quadratic form to be within both of these.
        overlap = 4 * determined**2 / self.loss if self.loss > 0 else math.inf
        unsampled = Correction(0, min(1 + _ERROR_PER_WEIGHT * determined, overlap))
        mixture, ball = None, None
        if sample and determined < _MOST_SAMPLED:
            excess = self._sample(_FEW_DRAWS if self._nearly_quadratic() else _MANY_DRAWS)
            mixture, ball = (_log_mean(-part) for part in excess)
        if (
            sample
            and not (mixture and ball and abs(ball.log_mass) < _MOST_AT_MODE)
            and (annealed := self._annealed(length, unsampled.error))
        ):
            return annealed
        return _corrected(length, mixture or unsampled, ball or unsampled)

    def _annealed(self, length: Codelength, limit: float) -> Codelength | None:
        """The quadratic ``length`` corrected, if there is time to bring its error under the limit.

        With many weights the posterior lies well beyond its mode, and the ball around the mode is
        small. So the message states the mode, stretched as far as the posterior's draws lie.
        """
        features, likelihood, pull = self.received[0], self.likelihood, self.decay * self.weights
        real = likelihood.partition()
        if not (real and real.offsets.size) or cells(features, self.weights) > MOST_CELLS:
            return None
        tempering = Tempering(features, self.weights, self.normal)
        if not (mixture := tempering.correction(real, limit)):
            return None
        drawn = self._moves(tempering.draws.mean(axis=0))[0]
        stated = self.outputs * np.vdot(drawn, self.outputs) / (np.vdot(*[self.outputs] * 2) or 1)
        expected = self._expected(stated)
        if not (ball := tempering.correction(expected.partition() or real, limit)):
            return None
        # The quadratic forms already allow for their modes' lying a little further down.
        allowed = expected.loss(self.outputs) - expected.loss(stated)
        allowed += pull @ self.normal.solve(pull) / 2
        return _corrected(
            replace(length, detail=length.detail + float(likelihood.loss(stated)) - self.loss),
            mixture._replace(log_mass=mixture.log_mass - self.unfinished),
            ball._replace(log_mass=ball.log_mass - float(allowed)),
        )

    def _expected(self, outputs: FloatArray) -> Likelihood:
        return replace(self.likelihood, y=self.likelihood.mean(outputs))

    def _linearise(self) -> None:
        known = self.likelihood.expand_linear(self.outputs, self.received[0])
        if known is None:
            return super()._linearise()
        self.slope, self.curvature = known
        self.gradient = (self.slope @ self.received[0].T).ravel()
        return None

    def _round(self) -> None:
        start, origin = self.weights, self.outputs
        gain = self._step()
        step, move = self.weights - start, self.outputs - origin
        for stretch in _STRETCHES if gain > 1 else ():
            weights, outputs = start + stretch * step, origin + stretch * move
            loss = float(self.likelihood.loss(outputs))
            if not self._objective(weights, loss) < self._objective(self.weights, self.loss):
                break
            self.weights, self.outputs, self.loss = weights, outputs, loss
            self.layers = unflatten(weights, self.layers)
        self._linearise()

    def _outlook(self) -> tuple[FloatArray, float]:
        pull = self.gradient + self.decay * self.weights
        step = self.normal.solve(pull)
        return self.weights - step, float(step @ pull) / 2

    def _flattening(self, penalty: Penalty) -> float:
        """Without this term the penalty is too strong where classes are nearly separable."""
        if self._nearly_quadratic():
            return 0.0
        slope = np.zeros(self.weights.size)
        slope[penalty.places] = (self.decay * self.weights)[penalty.places]
        move, draws = self._moves(self.normal.solve(slope))[0], self._draws(_SKEW_DRAWS)
        skew = sum(
            self.likelihood.on(rows).skew(
                self.outputs[:, rows], self._moves(draws, rows), move[:, rows]
            )
            for rows in blocks(move.shape[1], _SKEW_DRAWS * len(move))
        )
        return max(-skew, 0.0)

    def _nearly_quadratic(self) -> bool:
        return self.loss > _NATS_PER_WEIGHT * self.weights.size

    def _draws(self, count: int) -> FloatArray:
        """Rows of departures of the weights from the mode, in single precision."""
        normals = np.random.default_rng(0).standard_normal((self.weights.size, count))
        return dtrtrs(self.normal.factor, normals, lower=1, trans=1)[0].T.astype("f")

    def _moves(self, steps: FloatArray, rows: slice = slice(None)) -> FloatArray:
        """How each row of steps in the weights moves the outputs: (steps, outputs, rows)."""
        features = self.received[0][:, rows].astype(steps.dtype, copy=False)
        moves = steps.reshape(-1, len(features)) @ features
        return moves.reshape(-1, len(self.outputs), features.shape[1])

    def _sample(self, count: int) -> FloatArray:
        """What is not quadratic in mirrored draws: of the loss over the posterior, and then of
        the divergence over the ball."""
        draws, excess = self._draws(count // 2), np.zeros((2, 2, count // 2))
        expected = self._expected(self.outputs)
        # The ball is drawn a little further towards 0 than the posterior is.
        offset = -self.normal.solve(self.decay * self.weights).astype("f")
        for rows in blocks(self.outputs.shape[1], _DRAW_COPIES * count * len(self.outputs)):
            moves = self._moves(draws, rows)
            moves, slope = np.stack([moves, -moves]), self.slope[:, rows].ravel().astype("f")
            excess[0] += self._rise(self.likelihood, moves, rows)
            excess[0] -= moves.reshape(2, len(draws), -1) @ slope
            excess[1] += self._rise(expected, moves + self._moves(offset, rows), rows)
        steps = np.stack([draws, -draws]) + np.stack([0 * offset, offset])[:, None, None]
        return excess - (((steps @ self.normal.factor) ** 2).sum(-1) - steps**2 @ self.decay) / 2

    def _rise(self, likelihood: Likelihood, moves: FloatArray, rows: slice) -> FloatArray:
        """The loss's rise for each of some moves of the outputs."""
        outputs, likelihood = self.outputs[:, rows], likelihood.on(rows)
        return likelihood.loss(outputs.astype("f") + moves) - likelihood.loss(outputs)


def _corrected(length: Codelength, mixture: Correction, ball: Correction) -> Codelength:
    return replace(
        length,
        assertion=length.assertion - ball.log_mass,
        error=length.error + ball.error,
        one_part=length.one_part - mixture.log_mass,
        one_part_error=mixture.error,
    )


def _log_mean(values: FloatArray) -> Correction | None:
    """``ln mean exp(values)`` over mirrored pairs, unless a few draws carry it."""
    top = values.max()
    pairs = np.exp(values - top).mean(axis=0)
    if pairs.sum() ** 2 < (pairs @ pairs) * max(_LEAST_SHARE * pairs.size, _LEAST_PAIRS):
        return None
    return Correction(top + math.log(pairs.mean()), pairs.std() / pairs.mean() / pairs.size**0.5)

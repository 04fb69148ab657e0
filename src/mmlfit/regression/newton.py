"""The one penalised Newton's method, for any likelihood and any layers.

It minimises ``loss(outputs(weights)) + decay @ weights**2 / 2``, with the Fisher information for
curvature. As it goes, each group's penalty and the noise move to their most probable values.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import gamma_ball
from mmlfit.core.length import Codelength
from mmlfit.regression.layers import Layers, backward, flatten, forward, gauss_newton, unflatten
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.priors import FIXED_DECAY, PRIOR_VARIANCES, Penalty
from mmlfit.regression.quadratic import WeightPosterior, cholesky
from mmlfit.regression.rows import blocks

# A model that is behind its rival needs its length only to this share of the gap.
_SHARE_OF_GAP = 0.05
# Marquardt's damping starts at a share of the least decay, so as to matter. It grows after each
# step that fails, and after one that succeeds it shrinks by Nielsen's rule, down to a limit.
_FIRST_DAMPING, _DAMPING_GROWTH, _FASTEST_SHRINK = 0.1, 4, 0.2
# A step is given up after this many tries, or once it could gain too few nats to matter.
_MOST_TRIES, _LEAST_HOPE = 8, 1e-3
_ROUNDING = 1e-6  # A smaller gain is too near the loss's rounding to steer the damping by.
_MOST_ALPHA = 1 / PRIOR_VARIANCES[0]


class Tuning(NamedTuple):
    """Better penalties and noise, and the nats that they should save."""

    penalties: list[Penalty]
    likelihood: Likelihood
    gain: float


class Newton(ABC):
    """A subclass sets the pace, which differs between a convex loss and one that is not.

    Weights that are in no penalty's group get the intercept's wide prior.
    """

    # MacKay's change of ``ln(alpha)`` covers only the share of the way that the data determine.
    # It is lengthened to make up for that, by at most this factor and to at most this size.
    most_lengthening: ClassVar[float]
    longest_change: ClassVar[float]

    single_limit = math.inf  # of the rows times the precision, for curvature in single precision
    damping = 0.0  # relative to the curvature of a standard column
    stride = 1  # A step's curvature comes from every so many rows.

    def __init__(
        self, likelihood: Likelihood, inputs: FloatArray, layers: Layers, penalties: list[Penalty]
    ) -> None:
        self.likelihood, self.layers, self.penalties = likelihood, layers, penalties
        self.weights, (self.received, self.outputs) = flatten(layers), forward(layers, inputs)
        self.loss, self.decay = float(likelihood.loss(self.outputs)), self._decay()

    def quadratic_length(self, log_copies: float = 0.0) -> Codelength:
        """The message if the divergence were quadratic, around each of some copies of the mode."""
        log_z1, mean, variance = self.normal.transform_moments(self.weights)
        noise = self.likelihood.noise_cost(self.determined)
        half = noise.parameters / 2
        log_z1 += log_copies - noise.ball
        ball = gamma_ball(log_z1, mean + half, variance + half, quadratic=1)
        one_part = self._nats + self.normal.mixture_penalty(self.weights) + noise.one_part
        return Codelength.from_ball(ball, -self._nats, one_part - log_copies)

    @property
    def determined(self) -> float:
        """The effective number of weights."""
        return float(self.normal.determined.sum())

    @property
    def _nats(self) -> float:
        return self.loss + self.likelihood.n * math.log(self.likelihood.scale)

    @abstractmethod
    def _round(self) -> None:
        """Call `_step` once or more, and `_linearise` after each."""

    @abstractmethod
    def _outlook(self) -> tuple[FloatArray, float]:
        """Where the mode seems to be, and the nats that seem left to gain."""

    def _flattening(self, penalty: Penalty) -> float:
        """How fast the log determinant of the curvature falls as less penalty moves the mode."""
        return 0.0

    def _converge(self, rounds: int, tolerance: float, rival: float = math.inf) -> Tuning:
        """Go on until under ``tolerance`` nats are left. Return the tuning that was not made."""
        while True:
            self.normal = WeightPosterior(self.curvature, self.decay)
            mode, self.unfinished = self._outlook()
            tuning = self._tuning(mode)
            behind = self._nats + self.normal.mixture_penalty(self.weights) - rival
            if self.unfinished + tuning.gain < max(tolerance, _SHARE_OF_GAP * behind) or not rounds:
                return tuning
            self._tune(tuning)
            self._round()
            rounds -= 1

    def _linearise(self) -> None:
        """Set the loss's gradient and curvature. Single precision is twice as fast."""
        self.slope, self.curvature = (
            np.empty(self.outputs.shape),
            np.zeros((self.weights.size,) * 2),
        )
        single = self.likelihood.precision * self.likelihood.n < self.single_limit
        kind: Any = np.float32 if single else np.float64
        layers = [layer.astype(kind) for layer in self.layers]
        width = max(self.weights.size // self.stride, len(self.outputs) ** 2)
        for rows in (parts := blocks(self.outputs.shape[1], width)):
            likelihood = self.likelihood.on(rows) if len(parts) > 1 else self.likelihood
            self.slope[:, rows], roots = likelihood.expand(self.outputs[:, rows])
            some = slice(rows.start, rows.stop, self.stride)
            received = [np.ascontiguousarray(below[:, some], kind) for below in self.received]
            carried = backward(layers, received, roots[:, :, :: self.stride].astype(kind))
            self.curvature += gauss_newton(carried, received)
        signals = zip(backward(self.layers, self.received, self.slope), self.received, strict=True)
        self.gradient = flatten([signal @ below.T for signal, below in signals])
        if self.stride > 1:
            self.curvature *= self.stride

    def _step(self) -> float:
        """Take one step, damped until it helps, and return the nats that it gained."""
        pull = self.gradient + self.decay * self.weights
        before = self._objective(self.weights, self.loss)
        unit = self.likelihood.n * self.likelihood.precision
        for _ in range(_MOST_TRIES):
            damping = self.damping * unit
            step = dpotrs(cholesky(self.curvature, self.decay + damping), pull, lower=1)[0]
            weights, hoped = self.weights - step, step @ (pull + damping * step) / 2
            if hoped < _ROUNDING:
                break
            received, outputs = forward(layers := unflatten(weights, self.layers), self.received[0])
            with np.errstate(over="ignore"):  # A wild step has an infinite loss, and is refused.
                loss = float(self.likelihood.loss(outputs))
            gain = before - self._objective(weights, loss)
            if gain > 0:
                self.damping *= max(_FASTEST_SHRINK, 1 - (2 * gain / hoped - 1) ** 3)
                self.weights, self.layers, self.loss = weights, layers, loss
                self.received, self.outputs = received, outputs
                return gain
            if hoped < _LEAST_HOPE:
                break
            self.damping = max(_DAMPING_GROWTH * damping, _FIRST_DAMPING * self.decay.min()) / unit
        return 0.0

    def _objective(self, weights: FloatArray, loss: float) -> float:
        return loss + float(self.decay @ weights**2) / 2

    def _decay(self) -> FloatArray:
        decay = np.full(self.weights.size, FIXED_DECAY)
        for penalty in self.penalties:
            decay[penalty.places] = penalty.alpha * penalty.shares
        return decay

    def _tuning(self, mode: FloatArray) -> Tuning:
        likelihood, gain = self.likelihood.retuned(self.outputs, self.determined)
        penalties = list(self.penalties)
        for group, penalty in enumerate(self.penalties):
            if not penalty.places.size:
                continue
            determined = max(float(self.normal.determined[penalty.places].sum()), 0.0)
            step = penalty.step(mode, determined, self._flattening(penalty))
            share = max(determined / penalty.places.size, 1 / self.most_lengthening)
            change = min(max(step / share, -self.longest_change), self.longest_change)
            alpha = min(max(penalty.alpha * math.exp(change), penalty.least), _MOST_ALPHA)
            penalties[group] = penalty._replace(alpha=alpha)
            gain += determined * share * math.log(alpha / penalty.alpha) ** 2 / 4
        return Tuning(penalties, likelihood, gain)

    def _tune(self, tuning: Tuning) -> None:
        if tuning.likelihood is not self.likelihood:
            change = tuning.likelihood.precision / self.likelihood.precision
            self.gradient *= change
            self.curvature *= change
            self.loss = float(tuning.likelihood.loss(self.outputs))
        self.penalties, self.likelihood = tuning.penalties, tuning.likelihood
        self.decay = self._decay()

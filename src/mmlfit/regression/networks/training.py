"""Levenberg-Marquardt, with the noise and each layer's weight decay re-estimated as it goes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrs

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.losses import Loss, Softmax, SquaredError, gauss_newton
from mmlfit.regression.networks.layers import Layers, backward, flatten, forward, unflatten
from mmlfit.regression.priors import (
    FIXED_DECAY,
    PRIOR_VARIANCES,
    decay_step,
    least_squares_floor,
)
from mmlfit.regression.quadratic import Gaussian, cholesky
from mmlfit.regression.rows import blocks

_CURVATURE_ROWS = 2000
_ROWS_PER_WEIGHT = 8
_ROUND = 3
_SINGLE_LIMIT = 2e4


@dataclass(frozen=True)
class Task:
    """What a network learns from. ``inputs`` has the free columns in ``support``, or if
    ``rotated`` their principal axes, and then a row of ones."""

    inputs: FloatArray
    support: IntArray
    loss: Loss
    rotated: bool = False

    @property
    def n(self) -> float:
        return float(self.loss.weight.sum())


class Network:
    """Weights with a normal prior for each layer. ``precision`` is that of the noise, or 1."""

    def __init__(self, task: Task, layers: Layers, alphas: list[float], precision: float) -> None:
        self.task, self.layers, self.alphas, self.precision = task, layers, alphas, precision
        self.fan_ins = [task.support.size] + [len(layer) for layer in layers[:-1]]
        shares = [np.ones(layer.shape) for layer in layers]
        # A unit's bias may be as large as the sum of all its inputs.
        for share, fan_in in zip(shares, self.fan_ins, strict=True):
            share[:, -1] = 1 / max(fan_in, 1)
        shares[-1][:, -1] = 0
        self._share, self._sizes = flatten(shares), [layer.size for layer in layers]
        self.weights, self._damping = flatten(layers), 1e-3
        self.received, self.outputs = forward(layers, task.inputs)
        self.misfit = task.loss.value(self.outputs)

    @property
    def decay(self) -> FloatArray:
        own = np.repeat(self.alphas, self._sizes) * self._share
        return np.where(self._share > 0, own, FIXED_DECAY)

    def train(self, steps: int, tolerance: float) -> "Network":
        """Step until a round of steps gains less than ``tolerance`` nats. Then set ``normal``."""
        enough = max(_CURVATURE_ROWS, _ROWS_PER_WEIGHT * self.weights.size)
        stride = max(self.outputs.shape[1] // enough, 1) if steps else 1
        gradient, curvature = self._linearise(stride)
        for _ in range(0, steps, _ROUND):
            gain, decay = 0.0, self.decay
            for _ in range(_ROUND):
                gain += self._step(gradient, curvature, decay)
                gradient, curvature = self._linearise(stride)
            self.normal = Gaussian(self.precision * curvature, decay)
            if gain + self._re_estimate() < tolerance:
                break
        self.curvature = self.precision * (self._linearise(1)[1] if stride > 1 else curvature)
        self.normal = Gaussian(self.curvature, self.decay)
        return self

    def _linearise(self, stride: int) -> tuple[FloatArray, FloatArray]:
        """The loss's gradient from all rows, and its curvature from every ``stride``-th."""
        slope, roots = self.task.loss.expand(self.outputs)
        signals = backward(self.layers, self.received, slope)
        gradient = flatten([s @ below.T for s, below in zip(signals, self.received, strict=True)])
        curvature = np.zeros((gradient.size, gradient.size))
        # Single precision is twice as fast, and is enough unless the noise is tiny.
        kind: Any = np.float32 if self.precision * self.task.n < _SINGLE_LIMIT else np.float64
        layers = [layer.astype(kind) for layer in self.layers]
        for block in blocks(slope.shape[1], max(gradient.size // stride, 1)):
            rows = slice(block.start, block.stop, stride)
            received = [np.ascontiguousarray(below[:, rows], kind) for below in self.received]
            signals = backward(layers, received, roots[:, :, rows].astype(kind))
            curvature += gauss_newton(signals, received)
        return gradient, curvature * stride if stride > 1 else curvature

    def _step(self, gradient: FloatArray, curvature: FloatArray, decay: FloatArray) -> float:
        """Take one damped step, and return the nats that it gained."""
        decay, weights = decay / self.precision, self.weights
        pull, before = gradient + decay * weights, self.misfit + decay @ weights**2 / 2
        for _ in range(8):
            damping = self._damping * self.task.n
            step = dpotrs(cholesky(curvature, decay + damping), pull, lower=1)[0]
            moved = weights - step
            layers = unflatten(moved, self.layers)
            received, outputs = forward(layers, self.task.inputs)
            misfit = self.task.loss.value(outputs)
            gain, hoped = before - misfit - decay @ moved**2 / 2, step @ (pull + damping * step) / 2
            if gain > 0:
                self._damping *= max(0.2, 1 - (2 * gain / hoped - 1) ** 3)
                self.weights, self.layers, self.misfit = moved, layers, misfit
                self.received, self.outputs = received, outputs
                return float(gain * self.precision)
            if hoped * self.precision < 1e-3:
                break
            self._damping = max(4 * self._damping, 0.1 * decay.min() / self.task.n)
        return 0.0

    def _re_estimate(self) -> float:
        """MacKay's updates of the decays and the noise. Return the nats that they should gain."""
        determined, gain = self.normal.determined, 0.0
        starts = np.cumsum([0, *self._sizes[:-1]])
        counts = np.add.reduceat(determined * (self._share > 0), starts).clip(min=0)
        norms = np.add.reduceat(self._share * self.weights**2, starts)
        alphas = list(self.alphas)
        for depth in np.flatnonzero(self.fan_ins).tolist():
            step = decay_step(alphas[depth], self.fan_ins[depth], counts[depth], norms[depth])
            moved = alphas[depth] * math.exp(min(max(step, -1.0), 1.0))
            alphas[depth] = max(moved, self._least_alpha(depth))
            gain += counts[depth] * math.log(alphas[depth] / self.alphas[depth]) ** 2 / 4
        self.alphas = alphas
        if isinstance(self.task.loss, SquaredError):
            freedom = max(self.task.n - determined.sum(), 0.5)
            precision = freedom / (2 * self.misfit + least_squares_floor(self.task.n))
            gain += freedom * math.log(precision / self.precision) ** 2 / 4
            self.precision = precision
        return gain

    def _least_alpha(self, depth: int) -> float:
        """Hidden units and the standardised target both span about 1, and log odds about 4.

        Under a wider prior, training drifts to huge weights on nearly linear units, which cancel.
        """
        if depth == 0:
            return 1 / PRIOR_VARIANCES[1]
        log_odds = depth == len(self.layers) - 1 and isinstance(self.task.loss, Softmax)
        return max(self.fan_ins[depth] / 2, 1) / (16 if log_odds else 1)

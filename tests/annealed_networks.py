"""The slow way to a network's two integrals: sequential Monte Carlo from the prior.

``ln E_prior exp(-b loss)`` is followed from b = 0 to 1 with the targets that the stated network
expects, which gives the ball's ``ln Z(1)``. The loss is linear in the targets, so a second, short
path to the real ones gives the one-part length. Starting from the prior needs no count of the
network's copies, and no curvature: dead and repeated units are like any others.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmlfit.regression.layers import places

_ACCEPTANCE = 0.7  # near the best for Hamiltonian moves


class Effort(NamedTuple):
    particles: int
    leaps: int  # in each Hamiltonian move
    stride: float  # the standard deviation of the log weights in each stage


def anneal(network, effort, seed=0):
    """``ln E_prior exp(-rise)`` at the stated noise, for the divergence and then for the loss."""
    cloud = _Cloud(network, effort, np.random.default_rng(seed))
    ball = cloud.follow(0.0, network.likelihood.mean(network.outputs))
    return np.array([ball, ball + cloud.follow(1.0, network.likelihood.y)])


def excess(fast, network, effort, seed=0):
    """By how much an MML08 and one-part length exceed those with the slow masses."""
    plain, normal = network.quadratic_length(), network.normal
    masses = normal.transform_moments(network.weights)[0], -normal.mixture_penalty(network.weights)
    slow = np.add([plain.total, plain.one_part], masses) - anneal(network, effort, seed)
    return [fast.total, fast.one_part] - slow


class _Cloud:
    """Networks, (particles, weights), drawn from the prior times ``exp(-b rise)``."""

    def __init__(self, network, effort, rng):
        self.network, self.effort, self.rng = network, effort, rng
        self.inputs, self.decay = network.received[0].astype("f"), network.decay.astype("f")
        self.curvature = np.empty_like(self.decay)
        for where in places(network.layers):
            # Particles label their units in every way, so all of a layer's get one scale.
            diagonal = network.curvature.diagonal()[where]
            self.curvature[where] = diagonal.mean(axis=0)
            if where[0, 0]:
                self.curvature[where[:, :-1]] = diagonal[:, :-1].mean()
        self.weights = self._normal() / np.sqrt(self.decay)
        self.b, self.step = 0.0, self.decay.size**-0.25
        self.y = network.likelihood.mean(network.outputs)

    def follow(self, b, y):
        """Go to b = 1 and these targets. Return the log of the ratio of the masses."""
        start, done, log_mass = self.y, 0.0, 0.0
        while done < 1:
            outputs = self._forward(self.weights)[1]
            change = self._rise(outputs, y) - (b and self._rise(outputs, start))
            low, high = np.quantile(change, [0.16, 0.84])
            stage = min(2 * self.effort.stride / (high - low + 1e-12), 1 - done)
            chances = np.exp(-stage * (change - change.min()))
            log_mass += math.log(chances.mean()) - stage * float(change.min())
            done += stage
            self.b, self.y = b or done, start + done * (y - start)
            spokes = (self.rng.random() + np.arange(len(chances))) / len(chances)
            self.weights = self.weights[
                np.searchsorted(chances.cumsum()[:-1] / chances.sum(), spokes)
            ]
            self._move()
        return log_mass

    def _move(self):
        """One Hamiltonian move of each particle, with a step that adapts to their acceptance."""
        jitter = np.exp(self.rng.uniform(-1, 0.5, (self.effort.particles, 1)))
        step = (self.step * jitter / np.sqrt(self.decay + self.b * self.curvature)).astype("f")
        weights, momentum = self.weights.copy(), self._normal()
        with np.errstate(over="ignore", invalid="ignore"):
            outputs, gradient = self._gradient(weights)
            before = self._energy(weights, outputs, momentum)
            for leap in range(self.effort.leaps):
                momentum -= step * gradient * (1.0 if leap else 0.5)
                weights += step * momentum
                outputs, gradient = self._gradient(weights)
            after = self._energy(weights, outputs, momentum - step * gradient / 2)
            accepted = self.rng.exponential(size=len(weights)) > after - before
        self.weights[accepted] = weights[accepted]
        self.step *= math.exp(accepted.mean() - _ACCEPTANCE)

    def _energy(self, weights, outputs, momentum):
        return (
            self.b * self._rise(outputs, self.y)
            + (self.decay * weights**2 + momentum**2).sum(1) / 2
        )

    def _rise(self, outputs, y):
        likelihood = replace(self.network.likelihood, y=y)
        return likelihood.loss(outputs.astype(float)) - likelihood.loss(self.network.outputs)

    def _forward(self, weights):
        """Each later layer with its units, and the outputs, (particles, outputs, rows)."""
        first, *later = self.network.layers
        sums = weights[:, : first.size].reshape(-1, len(self.inputs)) @ self.inputs
        sums, start, passed = sums.reshape(len(weights), len(first), -1), first.size, []
        for like in later:
            layer = weights[:, start : (start := start + like.size)].reshape(-1, *like.shape)
            passed.append((layer[:, :, :-1], np.tanh(sums, out=sums)))
            sums = layer[:, :, :-1] @ sums + layer[:, :, -1:]
        return passed, sums

    def _gradient(self, weights):
        """The outputs, and the energy's gradient. It only steers the moves, so it need not be
        exact, as it is not where the likelihood's link is not the canonical one."""
        (passed, outputs), likelihood = self._forward(weights), self.network.likelihood
        across = outputs.swapaxes(0, 1)
        mean = likelihood.mean(across.reshape(len(across), -1)).reshape(across.shape).swapaxes(0, 1)
        scale = (self.b * likelihood.precision * likelihood.weight).astype("f")
        signal, parts = (mean.astype("f", copy=False) - self.y.astype("f")) * scale, []
        for layer, units in reversed(passed):
            parts.append(np.concatenate([signal @ units.mT, signal.sum(2, keepdims=True)], axis=2))
            carried = layer.mT * signal if layer.shape[1] == 1 else layer.mT @ signal
            units *= units
            units *= carried
            signal = np.subtract(carried, units, out=carried)
        parts.append(signal.reshape(-1, signal.shape[2]) @ self.inputs.T)
        gradient = np.hstack([part.reshape(len(weights), -1) for part in reversed(parts)])
        return outputs, gradient + self.decay * weights

    def _normal(self):
        return self.rng.standard_normal((self.effort.particles, self.decay.size), np.float32)

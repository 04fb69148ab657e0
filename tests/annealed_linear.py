"""A logistic model's lengths by long annealing, in double precision and with plain leapfrogs."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from mmlfit.core.ball import gamma_penalty

CHAINS, LEAPS = 16, 4


class Lengths(NamedTuple):
    total: float
    one_part: float


def annealed_length(fit, steps):
    """MML08 is stated at the mode, stretched as far as the posterior's draws lie."""
    likelihood, features = fit.likelihood, fit.received[0]
    evidence, draws = log_evidence(fit, likelihood.y, steps)
    drawn = draws.mean(axis=0).reshape(-1, len(features)) @ features
    stated = fit.outputs * (drawn * fit.outputs).sum() / (fit.outputs**2).sum()
    expected = likelihood.mean(stated)
    log_z1 = log_evidence(fit, expected, steps)[0] + loss(fit, stated[None], expected)[0]
    variance = fit.normal.transform_moments(fit.weights)[2]
    return Lengths(likelihood.loss(stated) + gamma_penalty(log_z1, variance), -evidence)


def loss(fit, outputs, y):
    scores = fit.likelihood.contrast @ outputs
    return (np.logaddexp.reduce(scores, axis=1) - (outputs * y).sum(axis=1)) @ fit.likelihood.weight


def log_evidence(fit, y, steps):
    """From the normal law around the mode, in whose standard coordinates the chains move."""
    rng, features, contrast = np.random.default_rng(1), fit.received[0], fit.likelihood.contrast
    axes = np.linalg.inv(fit.normal.factor)

    def excess(z):
        weights = fit.weights + z @ axes
        outputs = (weights.reshape(-1, len(features)) @ features).reshape(CHAINS, *y.shape)
        slope = (contrast.T @ softmax(contrast @ outputs, axis=1) - y) * fit.likelihood.weight
        gradient = (slope.reshape(-1, y.shape[1]) @ features.T).reshape(CHAINS, -1)
        energy = loss(fit, outputs, y) + weights**2 @ fit.decay / 2
        return energy - (z**2).sum(axis=1) / 2, (gradient + fit.decay * weights) @ axes.T - z

    z, logs, leap = rng.standard_normal((CHAINS, len(axes))), 0.0, 0.3
    (energy, pull), shares = excess(z), np.linspace(0, 1, steps + 1) ** 2
    for share, rise in zip(shares[1:], np.diff(shares), strict=True):
        logs, momenta = logs - rise * energy, rng.standard_normal(z.shape)
        before, moved, new_pull = (momenta**2 + z**2).sum(axis=1) / 2 + share * energy, z, pull
        for _ in range(LEAPS):
            momenta -= leap / 2 * (moved + share * new_pull)
            moved = moved + leap * momenta
            new_energy, new_pull = excess(moved)
            momenta -= leap / 2 * (moved + share * new_pull)
        after = (momenta**2 + moved**2).sum(axis=1) / 2 + share * new_energy
        taken = np.log(rng.random(CHAINS)) < before - after
        z[taken], energy[taken], pull[taken] = moved[taken], new_energy[taken], new_pull[taken]
        leap *= np.exp(0.3 * (taken.mean() - 0.8))
    volume = np.log(fit.decay).sum() / 2 - np.log(fit.normal.factor.diagonal()).sum()
    return logsumexp(logs, b=1 / CHAINS) + volume, fit.weights + z @ axes

"""The mass of a network whose weakest units are spare: a quick estimate, short of sampling.

The quadratic form sees such a unit at the one place where training left it, but it could lie
almost anywhere. So the network is trained without it, and its incoming weights are drawn from
their prior. Given those, and with the rest linearised, the integral is a normal one.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.layers import backward, jacobian, unflatten
from mmlfit.regression.networks.copies import log_copies
from mmlfit.regression.networks.edits import keep_units, least_useful_last
from mmlfit.regression.networks.training import Network
from mmlfit.regression.rows import blocks

_DRAWS = 512  # give a spare unit's mass to about a tenth of a nat
# A drawn unit that gains more nats is needed, and moves the others too far to linearise them.
_MOST_GAIN = 3.0


def spare_gains(network: Network) -> tuple[float, float]:
    """What the quadratic form misses of the log masses of the ball and of the posterior."""
    mixture = _gain(network, network.likelihood.y, -network.normal.mixture_penalty(network.weights))
    if not mixture:
        return 0.0, 0.0
    expected = network.likelihood.mean(network.outputs)
    return _gain(network, expected, network.normal.transform_moments(network.weights)[0]), mixture


def _gain(network: Network, y: FloatArray, log_mass: float) -> float:
    """Each way to count spare units covers much the same weights, so the largest stands."""
    likelihood = replace(network.likelihood, y=y)
    whole = log_mass + log_copies(network) - float(likelihood.loss(network.outputs))
    best = whole
    for depth, layer in enumerate(network.layers[:-1]):
        spread, rest = unflatten(network.decay, network.layers)[depth][0] ** -0.5, network
        for count in range(1, len(layer)):
            start = keep_units(rest, depth, least_useful_last(rest, depth)[:-1])
            rest = Network(start.inputs, start.layers, network.alphas, likelihood).descend()
            mass = log_copies(rest) - rest.loss - rest.normal.mixture_penalty(rest.weights)
            mass += math.log(math.comb(len(layer), count))
            if mass + _MOST_GAIN < best:
                break
            gain = _drawn_unit(rest, depth, spread)
            if gain > _MOST_GAIN:
                break
            # Only one of the spare units can take what is to be gained, but each pays its way.
            best = max(best, mass + gain + (count - 1) * min(gain, 0))
    return best - whole


def _drawn_unit(network: Network, depth: int, spread: FloatArray) -> float:
    """The log of the Bayes factor for one more unit, whose incoming weights have this spread."""
    layers, alpha = network.layers, network.alphas[depth + 1]
    drawn = np.random.default_rng(0).normal(0, spread, (_DRAWS, spread.size))
    fed, size = len(layers[depth + 1]), network.weights.size
    pull, own = np.zeros((_DRAWS, fed)), np.zeros((_DRAWS, fed, fed))
    shared = np.zeros((_DRAWS, fed, size))
    for rows in blocks(network.outputs.shape[1], max(_DRAWS, fed * size)):
        received = [below[:, rows] for below in network.received]
        units = np.tanh(drawn @ received[depth])
        pull += units @ backward(layers, received, network.slope[:, rows])[depth + 1].T
        signals = backward(
            layers, received, network.likelihood.on(rows).expand(network.outputs[:, rows]).roots
        )
        for place in range(fed):
            pairs = [np.einsum("rn,run->un", signals[depth + 1][:, place], one) for one in signals]
            own[:, place] += units**2 @ pairs[depth + 1].T
            shared[:, place] += units @ jacobian(pairs, received).T
    taken = solve_triangular(network.normal.factor, shared.reshape(-1, size).T, lower=True)
    taken = taken.T.reshape(shared.shape)
    # Where the noise is tiny, rounding can make what is left of the curvature negative.
    left, axes = np.linalg.eigh(own - taken @ taken.swapaxes(1, 2))
    precision, pull = left.clip(0) + alpha, np.einsum("df,dfa->da", pull, axes)
    return logsumexp((pull**2 / precision - np.log(precision / alpha)).sum(1) / 2, b=1 / _DRAWS)

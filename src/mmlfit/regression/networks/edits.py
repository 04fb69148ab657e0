"""Starting points for training: a trained network with more or fewer units, columns or layers."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.layers import Layers
from mmlfit.regression.likelihoods import Likelihood
from mmlfit.regression.networks.training import Network, NetworkInputs

# Spreads of a new unit's sum, bias and effect: where tanh bends a little, and is far from flat.
_FIRST_SUM, _FIRST_BIAS, _FIRST_EFFECT = 0.7, 0.3, 0.3
# Random units on trial, those added for each that is wanted, and the rows that they are tried on.
_TRIALS, _TRIALS_PER_UNIT, _TRIAL_ROWS = 48, 4, 4000
_LOG_SLOPES = (-0.5, 1.0)  # of those units, from gentle to sharp
_LEAST_NEW = 1e-3  # A trial with less variance of its own only repeats the units that are there.
_JITTER, _TINY = 1e-6, 1e-9  # keep variances and spreads positive, where units repeat or are dead


def no_hidden_layer(inputs: NetworkInputs, likelihood: Likelihood) -> Network:
    return Network(inputs, [np.zeros((len(likelihood.y), len(inputs.values)))], [1.0], likelihood)


def random_network(like: Network, width: int, rng: np.random.Generator) -> Network:
    """One hidden layer of small random weights, on the same inputs."""
    values, support = like.inputs
    hidden = rng.normal(0, _FIRST_SUM / math.sqrt(support.size), (width, len(values)))
    output = rng.normal(0, _FIRST_EFFECT / math.sqrt(width), (len(like.outputs), width + 1))
    return Network(like.inputs, [hidden, output], [support.size, width], like.likelihood)


def first_units(linear: Network, count: int, rng: np.random.Generator) -> Network:
    """One hidden layer whose nearly linear units carry the linear network's leading directions."""
    (layer,) = linear.layers
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(linear.outputs, bias=True)))
    axes, spread = axes[:, -count:], 2 * np.sqrt(variances[-count:].clip(min=_JITTER))
    biases = rng.normal(0, _FIRST_BIAS, spread.size)
    hidden = np.column_stack([axes.T @ layer[:, :-1] / spread[:, None], biases])
    output = np.column_stack([axes * spread, layer[:, -1]])
    alphas = [float(linear.inputs.support.size), 1 / max(float(np.mean(spread**2)), 1.0)]
    return Network(linear.inputs, [hidden, output], alphas, linear.likelihood)


def add_units(network: Network, depth: int, count: int, rng: np.random.Generator) -> Network:
    """Add the random units that best match what the network still gets wrong."""
    layers = list(network.layers)
    rows = slice(None, None, max(network.outputs.shape[1] // _TRIAL_ROWS, 1))
    below, present = (network.received[at][:, rows] for at in (depth, depth + 1))
    trials = _random_units(below, _TRIALS + _TRIALS_PER_UNIT * count, rng)
    values = np.tanh(trials @ below)
    gram = present @ present.T + _JITTER * np.eye(len(present))
    values -= np.linalg.solve(gram, present @ values.T).T @ present
    errors = network.likelihood.expand(network.outputs).slope[:, rows]
    chosen = []
    for _ in range(count):
        norms = np.einsum("tn,tn->t", values, values) + _LEAST_NEW * values.shape[1]
        best = np.argmax(((values @ errors.T) ** 2).sum(axis=1) / norms)
        values -= np.outer(values @ values[best] / norms[best], values[best])
        chosen.append(best)
    layers[depth] = np.vstack([layers[depth], trials[chosen]])
    above = layers[depth + 1]
    layers[depth + 1] = np.hstack([above[:, :-1], np.zeros((len(above), count)), above[:, -1:]])
    return Network(network.inputs, layers, network.alphas, network.likelihood)


def keep_units(network: Network, depth: int, kept: IntArray) -> Network:
    """Remove the other units of a layer. Those that stay make up for them by least squares."""
    layers = list(network.layers)
    units = network.received[depth + 1]
    gram, staying = units @ units.T, np.append(kept, len(units) - 1)
    own = gram[staying][:, staying] + _JITTER * units.shape[1] * np.eye(staying.size)
    layers[depth] = layers[depth][kept]
    layers[depth + 1] = np.linalg.solve(own, gram[staying] @ layers[depth + 1].T).T
    return Network(network.inputs, layers, network.alphas, network.likelihood)


def least_useful_last(network: Network, depth: int) -> IntArray:
    """A layer's units, ordered by how much of their effect the others cannot make up for."""
    units = network.received[depth + 1]
    inverse = np.linalg.inv(units @ units.T + _JITTER * units.shape[1] * np.eye(len(units)))
    loss = (network.layers[depth + 1] ** 2).sum(axis=0) / inverse.diagonal()
    return np.argsort(-loss[:-1])


def keep_inputs(network: Network, kept: IntArray, layers: Layers) -> Network:
    """Use only some inputs, starting from ``layers``."""
    rows = np.append(kept, -1)
    inputs = NetworkInputs(network.inputs.values[rows], network.inputs.support[kept])
    return Network(inputs, [layers[0][:, rows], *layers[1:]], network.alphas, network.likelihood)


def add_layer(network: Network, count: int, rng: np.random.Generator) -> Network:
    """Put ``count`` units between the hidden layer and the outputs."""
    hidden, output = network.layers
    inner = NetworkInputs(network.received[1], np.arange(len(hidden)))
    top = first_units(Network(inner, [output], [1.0], network.likelihood), count, rng)
    if len(top.layers[0]) < count:
        top = add_units(top, 0, count - len(top.layers[0]), rng)
    alphas = [network.alphas[0], *top.alphas]
    return Network(network.inputs, [hidden, *top.layers], alphas, top.likelihood)


def _random_units(below: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Units each of which is 0 at some row."""
    weights = rng.standard_normal((count, len(below) - 1))
    sums = weights @ below[:-1]
    gain = np.exp(rng.uniform(*_LOG_SLOPES, count)) / (sums.std(axis=1) + _TINY)
    bias = -np.sort(sums)[np.arange(count), rng.integers(below.shape[1], size=count)]
    return gain[:, None] * np.column_stack([weights, bias])

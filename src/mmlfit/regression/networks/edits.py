"""Starting points for training: a trained network with more or fewer units, columns or layers."""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.regression.networks.layers import Layers
from mmlfit.regression.networks.training import Network, Task

_TRIALS = 48
_TRIAL_ROWS = 4000


def no_hidden_layer(task: Task) -> Network:
    return Network(task, [np.zeros((task.loss.outputs, len(task.inputs)))], [1.0], 1.0)


def random_network(like: Network, width: int, rng: np.random.Generator) -> Network:
    """One hidden layer of small random weights, on the same task."""
    task = like.task
    hidden = rng.normal(0, 0.7 / math.sqrt(task.support.size), (width, len(task.inputs)))
    output = rng.normal(0, 0.3 / math.sqrt(width), (task.loss.outputs, width + 1))
    return Network(task, [hidden, output], [task.support.size, width], like.precision)


def first_units(linear: Network, count: int, rng: np.random.Generator) -> Network:
    """One hidden layer whose nearly linear units carry the linear network's leading directions."""
    task, coef = linear.task, linear.layers[0][:, :-1]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(linear.outputs, bias=True)))
    axes, spread = axes[:, -count:], 2 * np.sqrt(variances[-count:].clip(min=1e-6))
    hidden = np.column_stack([axes.T @ coef / spread[:, None], rng.normal(0, 0.3, spread.size)])
    output = np.column_stack([axes * spread, linear.layers[0][:, -1]])
    alphas = [float(task.support.size), 1 / max(float(np.mean(spread**2)), 1.0)]
    return Network(task, [hidden, output], alphas, linear.precision)


def add_units(network: Network, depth: int, count: int, rng: np.random.Generator) -> Network:
    """Add the random units that best match what the network still gets wrong."""
    task, layers = network.task, list(network.layers)
    rows = slice(None, None, max(network.outputs.shape[1] // _TRIAL_ROWS, 1))
    below, present = (network.received[at][:, rows] for at in (depth, depth + 1))
    trials = _random_units(below, _TRIALS + 4 * count, rng)
    values = np.tanh(trials @ below)
    gram = present @ present.T + 1e-6 * np.eye(len(present))
    values -= np.linalg.solve(gram, present @ values.T).T @ present
    errors = task.loss.expand(network.outputs)[0][:, rows]
    chosen = []
    for _ in range(count):
        norms = np.einsum("tn,tn->t", values, values) + 1e-3 * values.shape[1]
        best = np.argmax(((values @ errors.T) ** 2).sum(axis=1) / norms)
        values -= np.outer(values @ values[best] / norms[best], values[best])
        chosen.append(best)
    layers[depth] = np.vstack([layers[depth], trials[chosen]])
    above = layers[depth + 1]
    layers[depth + 1] = np.hstack([above[:, :-1], np.zeros((len(above), count)), above[:, -1:]])
    return Network(task, layers, network.alphas, network.precision)


def keep_units(network: Network, depth: int, kept: IntArray) -> Network:
    """Remove the other units of a layer. Those that stay make up for them by least squares."""
    layers = list(network.layers)
    units = network.received[depth + 1]
    gram, staying = units @ units.T, np.append(kept, len(units) - 1)
    own = gram[staying][:, staying] + 1e-6 * units.shape[1] * np.eye(staying.size)
    layers[depth] = layers[depth][kept]
    layers[depth + 1] = np.linalg.solve(own, gram[staying] @ layers[depth + 1].T).T
    return Network(network.task, layers, network.alphas, network.precision)


def least_useful_last(network: Network, depth: int) -> IntArray:
    """A layer's units, ordered by how much of their effect the others cannot make up for."""
    units = network.received[depth + 1]
    inverse = np.linalg.inv(units @ units.T + 1e-6 * units.shape[1] * np.eye(len(units)))
    loss = (network.layers[depth + 1] ** 2).sum(axis=0) / inverse.diagonal()
    return np.argsort(-loss[:-1])


def keep_inputs(network: Network, kept: IntArray, layers: Layers) -> Network:
    """Use only some inputs, starting from ``layers``."""
    task, rows = network.task, np.append(kept, len(network.task.inputs) - 1)
    task = Task(task.inputs[rows], task.support[kept], task.loss)
    return Network(task, [layers[0][:, rows], *layers[1:]], network.alphas, network.precision)


def add_layer(network: Network, count: int, rng: np.random.Generator) -> Network:
    """Put ``count`` units between the hidden layer and the outputs."""
    task, (hidden, output) = network.task, network.layers
    inner = Task(network.received[1], np.arange(len(hidden)), task.loss)
    top = first_units(Network(inner, [output], [1.0], network.precision), count, rng)
    if len(top.layers[0]) < count:
        top = add_units(top, 0, count - len(top.layers[0]), rng)
    return Network(task, [hidden, *top.layers], [network.alphas[0], *top.alphas], top.precision)


def _random_units(below: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Units of gentle to sharp slope, each of which is 0 at some row."""
    weights = rng.standard_normal((count, len(below) - 1))
    sums = weights @ below[:-1]
    gain = np.exp(rng.uniform(-0.5, 1.0, count)) / (sums.std(axis=1) + 1e-9)
    bias = -np.sort(sums)[np.arange(count), rng.integers(below.shape[1], size=count)]
    return gain[:, None] * np.column_stack([weights, bias])

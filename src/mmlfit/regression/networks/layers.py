"""A tanh network as a list of matrices, (units, inputs + 1), each with its biases last."""

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray

Layers = list[FloatArray]


def with_ones(values: FloatArray) -> FloatArray:
    """Append the row of ones that the biases multiply."""
    return np.vstack([values, np.ones(values.shape[1])])


def forward(layers: Layers, inputs: FloatArray) -> tuple[list[FloatArray], FloatArray]:
    """What each layer receives, and the outputs. ``inputs`` is (inputs + 1, rows)."""
    received = [inputs]
    for layer in layers[:-1]:
        units = np.empty((len(layer) + 1, inputs.shape[1]))
        np.tanh(np.dot(layer, received[-1], out=units[:-1]), out=units[:-1])
        units[-1] = 1
        received.append(units)
    return received, layers[-1] @ received[-1]


def backward(layers: Layers, received: list[FloatArray], signal: FloatArray) -> list[FloatArray]:
    """Carry derivatives in the outputs, (..., outputs, rows), back to every layer's sums."""
    signals = [signal]
    for layer, units in zip(layers[:0:-1], received[:0:-1], strict=True):
        weights = layer[:, :-1].T
        # A product of matrices is slow when the inner size is 1.
        carried = weights * signals[0] if len(layer) == 1 else weights @ signals[0]
        carried *= 1 - units[:-1] ** 2
        signals.insert(0, carried)
    return signals


def flatten(layers: Layers) -> FloatArray:
    return np.concatenate([layer.ravel() for layer in layers])


def unflatten(weights: FloatArray, like: Layers) -> Layers:
    layers, start = [], 0
    for layer in like:
        layers.append(weights[start : start + layer.size].reshape(layer.shape))
        start += layer.size
    return layers


def hidden_sizes(layers: Layers) -> tuple[int, ...]:
    return tuple(len(layer) for layer in layers[:-1])


def places(layers: Layers) -> list[IntArray]:
    """Each weight's position in the flat vector."""
    positions = np.arange(sum(layer.size for layer in layers), dtype=np.float64)
    return [layer.astype(np.int64) for layer in unflatten(positions, layers)]


def unit_places(layers: Layers, depth: int) -> IntArray:
    """For each unit of a hidden layer, the positions of its weights in and out."""
    into, out = places(layers)[depth : depth + 2]
    return np.hstack([into, out[:, :-1].T])

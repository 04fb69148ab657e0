"""A model's outputs and their derivatives, from its layers: matrices of (units, inputs).

A linear model is one layer. Later layers receive the tanh of the one before, and a row of ones.
"""

from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray

Layers = list[FloatArray]


def with_ones(values: FloatArray) -> FloatArray:
    """Append the row of ones that the biases multiply."""
    return np.vstack([values, np.ones(values.shape[1])])


def forward(layers: Layers, inputs: FloatArray) -> tuple[list[FloatArray], FloatArray]:
    """What each layer receives, and the outputs. ``inputs`` has a column for each row."""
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


def jacobian(signals: list[FloatArray], inputs: list[FloatArray]) -> FloatArray:
    """Derivatives in the weights, (weights, rows), from those in each layer's sums."""
    sizes = [len(signal) * len(below) for signal, below in zip(signals, inputs, strict=True)]
    result, start = np.empty((sum(sizes), inputs[0].shape[1]), inputs[0].dtype), 0
    for signal, below, size in zip(signals, inputs, sizes, strict=True):
        part = result[start : start + size].reshape(len(signal), *below.shape)
        np.multiply(signal[:, None], below, out=part)
        start += size
    return result


def gauss_newton(signals: list[FloatArray], inputs: list[FloatArray]) -> FloatArray:
    """The Fisher information in the weights. ``signals`` are the roots of the loss's curvature,
    carried back to each layer: (roots, units, rows)."""
    if len(signals[0]) == 1:
        derivatives = jacobian([signal[0] for signal in signals], inputs)
        return derivatives @ derivatives.T
    # Summing over the roots first costs the same for any number of classes.
    size = sum(signal.shape[1] * len(below) for signal, below in zip(signals, inputs, strict=True))
    upper, start = np.zeros((size, size), inputs[0].dtype), 0
    for layer, below in enumerate(inputs):
        for unit in range(signals[layer].shape[1]):
            later = [signals[layer][:, unit:], *signals[layer + 1 :]]
            shared = [np.einsum("rn,run->un", later[0][:, 0], signal) for signal in later]
            upper[start : start + len(below), start:] = below @ jacobian(shared, inputs[layer:]).T
            start += len(below)
    return np.where(np.tri(size, dtype=bool), upper.T, upper)


def flatten(layers: Layers) -> FloatArray:
    return np.concatenate([layer.ravel() for layer in layers])


def unflatten(weights: Any, like: Layers) -> list[Any]:
    layers, start = [], 0
    for layer in like:
        layers.append(weights[start : start + layer.size].reshape(layer.shape))
        start += layer.size
    return layers


def hidden_sizes(layers: Layers) -> tuple[int, ...]:
    return tuple(len(layer) for layer in layers[:-1])


def places(layers: Layers) -> list[IntArray]:
    """Each weight's position in the flat vector."""
    return unflatten(np.arange(sum(layer.size for layer in layers)), layers)

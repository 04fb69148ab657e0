"""Negative log-likelihoods as functions of a model's outputs, and their curvature in its weights.

Arrays have one column for each row of the table, so that every sum runs along memory.
"""

import math

import numpy as np

from mmlfit.core.arrays import FloatArray

Expansion = tuple[FloatArray, FloatArray]
"""A loss's slope, (outputs, rows), and roots of its curvature, (roots, outputs, rows)."""


class SquaredError:
    """Half the weighted sum of squares: the loss of normal noise with unit variance."""

    outputs = 1

    def __init__(self, y: FloatArray, weight: FloatArray) -> None:
        self.y, self.weight = y, weight

    def value(self, outputs: FloatArray, rows: slice = slice(None)) -> float:
        return float((outputs[0] - self.y[rows]) ** 2 @ self.weight[rows]) / 2

    def expand(self, outputs: FloatArray, rows: slice = slice(None)) -> Expansion:
        weight = self.weight[rows]
        return (outputs - self.y[rows]) * weight, np.sqrt(weight)[None, None]


class Softmax:
    """The loss of class codes. The outputs are contrasts, so that no class is special."""

    def __init__(self, y: FloatArray, weight: FloatArray, classes: int) -> None:
        self.weight, self.outputs, self.contrast = weight, classes - 1, contrasts(classes)
        self.y = self.contrast[y.astype(np.int64)].T.copy()

    def value(self, outputs: FloatArray, rows: slice = slice(None)) -> float:
        surprise = self.log_partition(outputs) - (outputs * self.y[:, rows]).sum(axis=0)
        return float(surprise @ self.weight[rows])

    def log_partition(self, outputs: FloatArray) -> FloatArray:
        """``ln sum exp(scores)``. The outputs may have further leading dimensions."""
        if self.outputs == 1:
            half = np.abs(outputs[..., 0, :]) / 2
            return half + np.log1p(np.exp(-2 * half))
        scores = self.contrast.astype(outputs.dtype) @ outputs
        top = scores.max(axis=-2, keepdims=True)
        return top[..., 0, :] + np.log(np.exp(scores - top).sum(axis=-2))

    def expand(self, outputs: FloatArray, rows: slice = slice(None)) -> Expansion:
        weight, chances = self.weight[rows], probabilities(outputs)
        mean = self.contrast.T @ chances
        if self.outputs == 1:
            roots = np.sqrt(chances[0] * chances[1] * weight)[None, None]
        else:
            roots = np.sqrt(chances * weight)[:, None] * (self.contrast[:, :, None] - mean)
        return (mean - self.y[:, rows]) * weight, roots

    def skew(self, outputs: FloatArray, draws: FloatArray, move: FloatArray) -> float:
        """The loss's third derivative along ``move`` and twice along a draw, on average."""
        chances = probabilities(outputs)
        scores, move = self.contrast @ draws, self.contrast @ move
        scores -= np.einsum("kn,dkn->dn", chances, scores)[:, None]
        move -= (chances * move).sum(axis=0)
        spread = np.einsum("dkn,dkn->kn", scores, scores) / len(draws)
        return float((chances * spread * move).sum(axis=0) @ self.weight)


Loss = SquaredError | Softmax


def contrasts(classes: int) -> FloatArray:
    """Helmert's contrasts, (classes, classes - 1). For two classes the output is the log odds."""
    steps = np.arange(1, classes)
    matrix = np.eye(classes, classes - 1, -1) * steps - np.triu(np.ones((classes, classes - 1)))
    return matrix / np.sqrt(steps * (steps + 1)) / math.sqrt(2)


def probabilities(outputs: FloatArray) -> FloatArray:
    """Class probabilities, (classes, rows)."""
    scores = contrasts(len(outputs) + 1) @ outputs
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def jacobian(signals: list[FloatArray], inputs: list[FloatArray]) -> FloatArray:
    """Derivatives in the weights, (weights, rows), from those in each layer's units."""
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

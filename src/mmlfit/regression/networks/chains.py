"""A Hamiltonian chain over a small network's weights, compiled, in single precision.

Its energy is ``decay @ weights**2 / 2`` plus a loss. Rows come last in every array, and nodes are
counted without a sign, so that the loops over rows use SIMD.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised

KEPT = 0.7
"""The share of the momenta that carries on from move to move."""

_ZERO, _HALF, _ONE, _TWO = np.array([0, 0.5, 1, 2], np.float32)
# Pade's fraction for tanh(x / 2) is x (a + b x^2 + c x^4) / (1 + d x^2 + e x^4), until it is 1.
_A, _B, _C, _D, _E, _FLAT = np.array([1 / 2, 1 / 72, 1 / 30240, 1 / 9, 1 / 1008, 7.29], np.float32)
_LEAPS = 4  # in a move. The momenta carry on, so short moves lose nothing.
# The bar that a move must clear drifts by this much, and is not drawn afresh. Refusals, which turn
# the chain round, then come together (Neal's non-reversible acceptance).
_DRIFT = 0.03


class Circuit(NamedTuple):
    """A network's shape, with room for its work on some rows.

    ``values`` has each layer's inputs and a row of ones, and then the outputs; ``starts`` says
    where each of those begins, and where they end. ``signals`` has the loss's derivatives in the
    same places. ``odds`` has two rows for each of a `Partition`'s ``offsets``, and two more.
    """

    starts: IntArray
    values: FloatArray
    signals: FloatArray
    odds: FloatArray
    contrast: FloatArray
    offsets: FloatArray
    decay: FloatArray


class Losses(NamedTuple):
    """The ``sizes`` and ``means`` of `Partition`s along a first axis: the chain's own loss, and
    then the two whose difference it records."""

    sizes: FloatArray
    means: FloatArray


class ChainRecord(NamedTuple):
    """After each move: the weights, the energy's gradient along the steps, and the difference."""

    weights: FloatArray
    pulls: FloatArray
    gaps: FloatArray


@vectorised
def run_chain(
    start: FloatArray,
    circuit: Circuit,
    losses: Losses,
    steps: FloatArray,
    kicks: FloatArray,
    draws: ChainRecord,
) -> int:
    """Fill in the ``draws``, and count the moves that were taken.

    Each row of ``steps`` is the move of the weights for a unit of one momentum. Before each move
    the momenta keep a share, and get a row of ``kicks``. The last row starts them.
    """
    size, decay = start.size, circuit.decay
    room = np.zeros((5, size), np.float32)
    weights, momenta, turned, gradient, pulls = room[0], room[1], room[2], room[3], room[4]
    for at in range(size):
        weights[at], momenta[at] = start[at], kicks[-1, at] / math.sqrt(1 - KEPT**2)
    energy, gap, bar, taken = math.inf, 0.0, 0.5, 0
    for move in range(len(draws.gaps)):
        before = energy
        for at in range(size):
            momenta[at] = KEPT * momenta[at] + kicks[move, at]
            turned[at] = -momenta[at]
            before += momenta[at] * momenta[at] / 2
        # The first move has no length: it only finds the gradient.
        half, whole = (_HALF, _ONE) if move else (_ZERO, _ZERO)
        for _ in range(_LEAPS):
            for at in range(size):
                momenta[at] -= half * pulls[at]
                speed = whole * momenta[at]
                for to in range(size):
                    weights[to] += speed * steps[at, to]
            _forward(weights, circuit.starts, circuit.values)
            _output_signals(circuit, losses)
            _backward(weights, circuit.starts, circuit.values, circuit.signals, gradient)
            for at in range(size):
                gradient[at] += decay[at] * weights[at]
            for at in range(size):
                pull = _ZERO
                for to in range(size):
                    pull += steps[at, to] * gradient[to]
                pulls[at], momenta[at] = pull, momenta[at] - half * pull
        after, new_gap = _measure(circuit, losses)
        for at in range(size):
            after += decay[at] * weights[at] * weights[at] / 2
            before -= momenta[at] * momenta[at] / 2
        odds, bar = math.exp(before - after), (bar + 1 + _DRIFT) % 2 - 1
        if abs(bar) < odds:
            energy, gap, bar, taken = after, new_gap, bar / odds, taken + 1
        else:
            for at in range(size):
                weights[at], pulls[at] = draws.weights[move - 1, at], draws.pulls[move - 1, at]
                momenta[at] = turned[at]
        for at in range(size):
            draws.weights[move, at], draws.pulls[move, at] = weights[at], pulls[at]
        draws.gaps[move] = gap
    return taken


@vectorised
def _tanh(x: np.float32) -> np.float32:
    """To within 1e-5, by doubling the angle. Unlike the library's, it runs in SIMD registers."""
    x = x if x < _FLAT else _FLAT
    x = x if x > -_FLAT else -_FLAT
    square = x * x
    above, below = x * (_A + square * (_B + square * _C)), _ONE + square * (_D + square * _E)
    return _TWO * above * below / (above * above + below * below)


@vectorised
def _forward(weights: FloatArray, starts: IntArray, values: FloatArray) -> None:
    at, rows = 0, values.shape[1]
    for layer in range(starts.size - 2):
        hidden, first, ones = layer < starts.size - 3, starts[layer], starts[layer + 1] - 1
        for unit in range(np.uint64(ones + 1), np.uint64(starts[layer + 2] - hidden)):
            bias, weight = weights[at + ones - first], weights[at]
            for row in range(rows):
                values[unit, row] = bias + weight * values[np.uint64(first), row]
            for source in range(1, ones - first):
                weight, node = weights[at + source], np.uint64(first + source)
                for row in range(rows):
                    values[unit, row] += weight * values[node, row]
            at += ones - first + 1
            for row in range(rows * hidden):
                values[unit, row] = _tanh(values[unit, row])


@vectorised
def _backward(
    weights: FloatArray, starts: IntArray, values: FloatArray, signals: FloatArray, into: FloatArray
) -> None:
    """From the outputs' signals to the loss's gradient."""
    end, rows = weights.size, values.shape[1]
    for layer in range(starts.size - 3, -1, -1):
        width = starts[layer + 1] - starts[layer]
        units = starts[layer + 2] - starts[layer + 1] - (layer < starts.size - 3)
        end -= units * width
        for unit in range(units):
            above = np.uint64(starts[layer + 1] + unit)
            for source in range(width):
                at, node, total = (
                    end + unit * width + source,
                    np.uint64(starts[layer] + source),
                    _ZERO,
                )
                for row in range(rows):
                    total += signals[above, row] * values[node, row]
                into[at], weight = total, weights[at]
                for row in range(rows if layer and source < width - 1 else 0):
                    slope = _ONE - values[node, row] * values[node, row]
                    earlier = signals[node, row] if unit else _ZERO
                    signals[node, row] = earlier + weight * signals[above, row] * slope


@vectorised
def _output_signals(circuit: Circuit, losses: Losses) -> None:
    """The loss's slope in the outputs. Here ``exp(x)`` is ``(1 + t) / (1 - t)``, with our own
    ``t = tanh(x / 2)``.

    The last two rows of ``odds`` are left with the largest score, and the odds' sum against it.
    """
    starts, values, signals, odds, contrast, offsets, _ = circuit
    rows, first, kinds = values.shape[1], np.uint64(starts[-2]), np.uint64(offsets.size)
    if not kinds:
        for row in range(rows):
            signals[first, row] = losses.sizes[0, row] * (
                values[first, row] - losses.means[0, 0, row]
            )
        return
    top, total = np.uint64(len(odds) - 2), np.uint64(len(odds) - 1)
    for kind in range(kinds):
        for row in range(rows):
            odds[kind, row] = offsets[kind]
        for out in range(np.uint64(contrast.shape[1])):
            factor = contrast[kind, out]
            for row in range(rows):
                odds[kind, row] += factor * values[first + out, row]
        for row in range(rows):
            lower = kind > 0 and odds[kind, row] < odds[top, row]
            odds[top, row], odds[total, row] = odds[top, row] if lower else odds[kind, row], _ZERO
    for kind in range(kinds):
        for row in range(rows):
            half = _tanh(_HALF * (odds[kind, row] - odds[top, row]))
            odds[kinds + kind, row] = (_ONE + half) / (_ONE - half)
            odds[total, row] += odds[kinds + kind, row]
    for out in range(np.uint64(contrast.shape[1])):
        for row in range(rows):
            signals[first + out, row] = -losses.sizes[0, row] * losses.means[0, out, row]
        for kind in range(kinds):
            factor = contrast[kind, out]
            for row in range(rows):
                chance = odds[kinds + kind, row] / odds[total, row]
                signals[first + out, row] += losses.sizes[0, row] * factor * chance


@vectorised
def _measure(circuit: Circuit, losses: Losses) -> tuple[float, float]:
    """The chain's own loss, and the last one less the middle one."""
    values, odds, (sizes, means) = circuit.values, circuit.odds, losses
    rows, first, kinds = values.shape[1], np.uint64(circuit.starts[-2]), circuit.offsets.size
    for row in range(rows if kinds else 0):
        odds[-1, row] = odds[-2, row] + math.log(odds[-1, row])
    own, start, end = 0.0, 0.0, 0.0
    for which in range(3):
        total = 0.0
        if kinds:
            for row in range(rows):
                total += sizes[which, row] * odds[-1, row]
            for out in range(np.uint64(means.shape[1])):
                for row in range(rows):
                    total -= sizes[which, row] * means[which, out, row] * values[first + out, row]
        else:
            for row in range(rows):
                miss = values[first, row] - means[which, 0, row]
                total += _HALF * sizes[which, row] * miss * miss
        own, start, end = start, end, total
    return own, end - start

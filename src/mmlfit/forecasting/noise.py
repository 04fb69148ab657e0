"""Noise with heavy tails and a drifting size, learnt as the errors arrive.

An error is ``sqrt(variance * size)`` times Student's t, where a model supplies the
variance. The size is the mean of a quick and a slow running average of the squared errors, each
tamed as Student's law says. After k errors, the t has ``1 / (1 / k + tail)`` degrees of freedom.
With no tail and no rate this is normal noise whose unknown scale is integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.core.mixture import Student
from mmlfit.kernels.lanes import LANES, lanes, maximum, positive_log, sqrt, vector

MOST_CELLS = 500_000  # rows times paths that are drawn at once, which bounds the memory

_SLOWER = 8  # The slow average remembers so many times as long as the quick one.
# A stated size counts for so many errors at first, and later for this share of each new one.
_USUAL_COUNT, _PULL = 20, 0.25
_UNSURE = 6  # With so few errors, a large one says as much of the size as of the tail.
_SHIFT = 2  # Half the degrees of freedom, plus this, is enough for the series of the gamma ratio.


class Errors(NamedTuple):
    """A model's one-step errors, at blocks of points."""

    values: FloatArray  # (blocks, rows, series, LANES)
    variances: FloatArray  # (blocks, rows, LANES), at unit size
    coded: BoolArray


class NoiseRun(NamedTuple):
    """Each array has blocks first and lanes last."""

    costs: FloatArray  # (blocks, rows, series): -ln density of each error, and 0 if not coded
    sizes: FloatArray  # the same shape: the size that each row was given
    settled: FloatArray  # (blocks, series): the mean to which the size returns after the last row


class Noise(NamedTuple):
    """``tail`` and ``rate`` are (blocks, LANES)."""

    tail: FloatArray  # 1 / the degrees of freedom once the size is known; below 1/2
    rate: FloatArray  # the share of the quick average that each error replaces
    floor: float  # the least square of an error's scale
    usual: float = 0.0  # a stated size, from which it starts and to which it returns; 0 if none

    def run(self, errors: Errors) -> NoiseRun:
        return _run(errors, self, errors.coded.size)

    def extended(self, errors: Errors, first: int, rng: np.random.Generator) -> Errors:
        """A copy of the errors, with draws in place of the rows from ``first`` on."""
        values, freedom = errors.values.copy(), self.freedom(errors.coded)[:, first:, None]
        values[:, first:] = rng.standard_t(freedom, values[:, first:].shape)
        _run(errors := errors._replace(values=values), self, first)
        return errors

    def futures(self, errors: Errors, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        """(count, h) draws of the last errors, for one block whose lanes are all alike."""
        rows, turns = errors.coded.size, -(-count // LANES)
        most, coded = max(MOST_CELLS // (rows * LANES), 1), errors.coded.copy()
        coded[-h:], parts = True, []
        for done in range(0, turns, most):
            values = errors.values.repeat(min(most, turns - done), axis=2)
            drawn = self.extended(Errors(values, errors.variances, coded), rows - h, rng)
            parts.append(drawn.values[0, -h:].reshape(h, -1).copy())
        return np.hstack(parts).T[:count].copy()

    def freedom(self, coded: BoolArray) -> FloatArray:
        """(blocks, rows, LANES) degrees of freedom."""
        earlier = np.maximum(np.cumsum(coded) - coded + (self.usual and _USUAL_COUNT), 1)
        return 1 / (1 / earlier[:, None] + self.tail[:, None])

    def one_step(self, centre: FloatArray, errors: Errors) -> Student:
        """The first lane's law for each row but the first."""
        squares = self.run(errors).sizes[0, 1:, 0, 0] * errors.variances[0, 1:, 0]
        freedom = self.freedom(errors.coded)[0, 1:, 0]
        return Student(centre[1:], np.sqrt(np.maximum(squares, self.floor)), freedom)

    def ahead(self, centres: FloatArray, errors: Errors) -> Student:
        """One law for the last rows, over all lanes. ``centres`` is (blocks, h, LANES)."""
        h, run = centres.shape[1], self.run(errors)
        steps = np.arange(h)[:, None]
        # The two averages draw together, and a value holds the errors of all steps up to its own.
        fading = ((1 - self.rate[:, None] * (1 + 1 / _SLOWER) / 2) ** steps).cumsum(axis=1)
        sizes = run.settled + (run.sizes[:, -h] - run.settled) * fading / (steps + 1)
        # A sum of many errors keeps their variance and loses their tails, so its middle is wider.
        tail, own = float(self.tail.mean()), errors.variances[:, -h:]
        widening = 1 + (1 - np.sqrt(np.minimum(own[:, :1] / own, 1))) * tail / (1 - tail)
        centre = centres.mean(axis=(0, 2))
        squares = np.maximum(own * sizes * widening, self.floor) + (centres - centre[:, None]) ** 2
        freedom = 1 / (1 / max(int(errors.coded.sum()), 1) + tail)
        return Student(centre, np.sqrt(squares.mean(axis=(0, 2))), freedom)

    def parameters(self, size: float, unit: float) -> dict[str, float]:
        """Of the first lane, for users."""
        tail, rate = float(self.tail[0, 0]), float(self.rate[0, 0])
        return {"sd": math.sqrt(size / (1 - 2 * tail)) * unit, "tail": tail, "size_rate": rate}


def on_lanes(rows: FloatArray, blocks: int = 1) -> FloatArray:
    """The same array in every lane of so many blocks."""
    result = np.empty((blocks, *rows.shape, LANES))
    result[:] = rows[..., None]
    return result


@compiled
def _run(errors: Errors, noise: Noise, drawn: int) -> NoiseRun:
    """From row ``drawn`` on, the errors hold draws of Student's t, which are scaled in place."""
    shape, coded, floor = errors.values.shape, errors.coded, noise.floor
    blocks, rows, count = shape[0], shape[1], shape[2]
    run = NoiseRun(np.zeros(shape), np.zeros(shape), np.zeros((blocks, count, LANES)))
    values, own = lanes(errors.values), lanes(errors.variances)
    costs, sizes = lanes(run.costs), lanes(run.sizes)
    start, known, pull = (noise.usual, _USUAL_COUNT, _PULL) if noise.usual else (1.0, 0, 0.0)
    for block in range(blocks):
        tail, rate = lanes(noise.tail)[block], lanes(noise.rate)[block]
        quick, slow, seen = vector(count), vector(count), known
        for series in range(count):
            quick[series] = slow[series] = start
        # The series are innermost, as they share each row's law and need not wait for each other.
        for t in range(rows):
            half = 0.5 / (1 / max(seen, 1) + tail)
            # (Gamma(half + 1/2) / Gamma(half))**2, by its series at a larger argument.
            x = 1.0 / (half + _SHIFT)
            peak = half + _SHIFT - 0.25 + x * (1 / 32 + x * (1 / 128 - x * (5 / 2048)))
            back = half * (half + 1.0) / ((half + 0.5) * (half + 1.5))
            width, thinness = 2 * math.pi * half / (peak * back * back), 0.5 / half
            taming = tail * (seen * seen / (seen * seen + _UNSURE * _UNSURE))
            variance, newest = own[block, t], 1 / (seen + 1)
            quick_rate, slow_rate = maximum(rate, newest), maximum(rate / _SLOWER, newest)
            for series in range(count):
                size = sizes[block, t, series] = 0.5 * (quick[series] + slow[series])
                square = maximum(variance * size, floor)
                if t >= drawn:
                    values[block, t, series] *= sqrt(square)
                if not coded[t]:
                    continue
                error = values[block, t, series]
                ratio = error * error / square
                cost = (half + 0.5) * positive_log(1.0 + ratio * thinness)
                costs[block, t, series] = cost + 0.5 * positive_log(width * square)
                tamed = error * error * (1.0 + taming) / (variance * (1.0 + taming * ratio))
                quick[series] += quick_rate * (tamed - quick[series])
                drifted = slow[series] + slow_rate * (tamed - slow[series])
                slow[series] = drifted + pull * rate / _SLOWER * (start - drifted)
            seen += coded[t]
        for series in range(count):
            mean = (quick[series] + _SLOWER * slow[series]) / (1 + _SLOWER)
            lanes(run.settled)[block, series] = mean
    return run

"""Take a mixed model's effects out of its shape, given the scales that multiply them.

Let w be the effects times their scales T, followed by the other coordinates. The energy is about
``gain * (w' H w / 2 - g' w)``, where only the gain hangs on anything else, as on the noise's
spread. Given those *hubs* the rest is then normal, with the precision ``I + gain T H T = L L'``,
and ``L' z - gain L^-1 T g`` is standard normal. For normal data that is exact, however the groups
are crossed or nested. Otherwise it is still a change of coordinates, and the fitted shapes that
follow it take up what is left.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import vectorised
from mmlfit.core.descent import Objective, curvature
from mmlfit.inference.sampling.multipliers import Multiplier

# Differences span this share of the points' spread. They are taken at this quantile of each scale,
# since at a scale near 0 the effects move nothing.
_STEP, _SCALE_QUANTILE = 0.1, 0.8
# A gain is measured at these multiples of a coordinate's spread, by so many moves of the effects.
# These must agree on it to the first share, and it must change by more than the second.
_NODES, _MOVES, _AGREEMENT, _LEAST_CHANGE = np.linspace(-6, 6, 25), 3, 1e-4, 1e-3
# A smaller correlation in H is rounding. Its zeros make the factor quick.
_LEAST_CORRELATION = 1e-4
# The square of a larger scale would overflow.
_MOST_SCALE = 1e60


class Gain(NamedTuple):
    """The log of the factor by which one coordinate multiplies the energy, at some nodes."""

    axis: int
    nodes: FloatArray
    logs: FloatArray


class MixedEffects(NamedTuple):
    """``bend`` is H and ``pull`` is g, on the ``axes`` that are no hubs."""

    multipliers: tuple[Multiplier, ...]
    gains: tuple[Gain, ...]
    axes: IntArray
    bend: FloatArray
    pull: FloatArray

    @classmethod
    def of(
        cls, multipliers: tuple[Multiplier, ...], energy: Objective, latent: FloatArray
    ) -> "MixedEffects | None":
        """Measured at the middle of these points. None if the energy has a wall there."""
        scaled = latent * _scales(multipliers, latent)
        centre = np.median(scaled, axis=0)
        spread = np.quantile(np.abs(scaled - centre), _SCALE_QUANTILE, axis=0)
        scales = [multiplier.axis for multiplier in multipliers]
        centre[scales] = np.quantile(latent[:, scales], _SCALE_QUANTILE, axis=0)

        def of_scaled(rows: FloatArray) -> FloatArray:
            return energy(rows / _scales(multipliers, rows))

        # The largest sets come first, as they are the sparsest in H.
        sets = sorted((one.axes for one in multipliers), key=len)[::-1]
        effects = list(dict.fromkeys(chain(*sets)))
        others = [axis for axis in range(len(centre)) if axis not in effects]
        gains = _find_gains(of_scaled, centre, spread, effects, others)
        hubs = {*scales, *(gain.axis for gain in gains)}
        axes = np.array(effects + [axis for axis in others if axis not in hubs])
        steps = np.diag(_STEP * spread)[:, axes]
        ahead, behind = of_scaled(centre + np.vstack([steps.T, -steps.T])).reshape(2, -1)
        with np.errstate(all="ignore"):
            bend, sizes = curvature(of_scaled, centre, steps), _STEP * spread[axes]
            bend[bend**2 < _LEAST_CORRELATION**2 * np.outer(np.diag(bend), np.diag(bend))] = 0
            bend /= np.outer(sizes, sizes)
            pull = bend @ centre[axes] - (ahead - behind) / (2 * sizes)
        return cls(multipliers, gains, axes, bend, pull) if np.isfinite(pull).all() else None

    @property
    def hubs(self) -> list[int]:
        return sorted({one.axis for one in self.multipliers} | {one.axis for one in self.gains})

    def straight(self, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The new coordinates, and the log of the factor by which volumes grew."""
        return self._mapped(latent, True)

    def latent(self, straight: FloatArray) -> FloatArray:
        return self._mapped(straight, False)[0]

    def _mapped(self, points: FloatArray, forward: bool) -> tuple[FloatArray, FloatArray]:
        logs = (np.interp(points[:, gain.axis], gain.nodes, gain.logs) for gain in self.gains)
        gains = np.exp(sum(logs, np.zeros(len(points))))
        scales = _scales(self.multipliers, points).take(self.axes, axis=1)
        points, own = points.copy(), points.take(self.axes, axis=1)
        growth = _whiten(own, scales, gains, self.bend, self.pull, forward)
        points[:, self.axes] = own
        return points, growth


def _scales(multipliers: tuple[Multiplier, ...], latent: FloatArray) -> FloatArray:
    """What multiplies each coordinate."""
    scales = np.ones(latent.shape)
    for multiplier in multipliers:
        scales[:, multiplier.effects] *= multiplier.scales(latent).clip(
            1 / _MOST_SCALE, _MOST_SCALE
        )
    return scales


def _find_gains(
    energy: Objective, centre: FloatArray, spread: FloatArray, effects: list[int], others: list[int]
) -> tuple[Gain, ...]:
    """The coordinates that change the cost of every move of the effects by the same factor."""
    moves = np.zeros((1 + _MOVES, len(centre)))
    moves[1:, effects] = np.random.default_rng(0).normal(0, spread[effects], (_MOVES, len(effects)))
    nodes = centre[others, None] + spread[others, None] * _NODES
    rows = np.tile(centre + moves, (*nodes.shape, 1, 1))
    rows[np.arange(len(others)), :, :, others] = nodes[..., None]
    energies = energy(rows.reshape(-1, len(centre))).reshape(*nodes.shape, -1)
    with np.errstate(all="ignore"):
        costs = energies[..., 1:] - energies[..., :1]
        logs = np.log(costs / costs[:, [len(_NODES) // 2]])
        agreed = np.ptp(logs, axis=2) < _AGREEMENT
    return tuple(
        Gain(axis, places[kept], own[kept, 0])
        for axis, places, own, kept in zip(others, nodes, logs, agreed, strict=True)
        if kept.sum() > len(_NODES) / 4 and np.ptp(own[kept, 0]) > _LEAST_CHANGE
    )


@vectorised
def _whiten(
    points: FloatArray,
    scales: FloatArray,
    gains: FloatArray,
    bend: FloatArray,
    pull: FloatArray,
    forward: bool,
) -> FloatArray:
    """Map each row in place, and return ``ln |L|``."""
    count, size = points.shape
    growth, shift = np.zeros(count), np.empty(size)
    upper, filled = np.empty((size, size)), np.empty(size, dtype=np.int64)
    for row in range(count):
        for i in range(size):
            own = gains[row] * scales[row, i]
            shift[i] = own * pull[i]
            for j in range(i, size):
                upper[i, j] = own * bend[i, j] * scales[row, j]
        for i in range(size):
            # No pivot is below the prior's 1, unless the energy bends the wrong way.
            pivot, used = math.sqrt(1 + max(upper[i, i], 0.0)), 0
            upper[i, i], shift[i] = pivot, shift[i] / pivot
            growth[row] += math.log(pivot)
            for j in range(i + 1, size):
                if upper[i, j] != 0:
                    upper[i, j] /= pivot
                    shift[j] -= upper[i, j] * shift[i]
                    filled[used], used = j, used + 1
                    for earlier in range(used):
                        upper[filled[earlier], j] -= upper[i, filled[earlier]] * upper[i, j]
        for step in range(size):
            i = step if forward else size - 1 - step
            rest = -shift[i]
            for j in range(i + 1, size):
                rest += upper[i, j] * points[row, j]
            own = points[row, i]
            points[row, i] = upper[i, i] * own + rest if forward else (own - rest) / upper[i, i]
    return growth

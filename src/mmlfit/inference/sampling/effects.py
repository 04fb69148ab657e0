"""Take a mixed model's effects out of its shape, given the scales that multiply them.

Let w be the effects times their scales T (a triangle, where they are correlated), followed by the
other coordinates. The energy is about ``gain * (w' H w / 2 - g' w)``, where only the gain hangs on
anything else, as on the noise's spread. Given those *hubs* the rest is then normal, with the
precision ``I + gain T' H T = L L'``, and ``L' z - gain L^-1 T' g`` is standard normal. For normal
data that is exact, however the groups are crossed or nested. Otherwise it is still a change of
coordinates, and the fitted shapes that follow it take up what is left.
"""

import math
from itertools import chain
from typing import Any, NamedTuple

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
    pairs: IntArray
    """Those of `_Scaling`, as places among the axes."""
    pattern: "_Pattern"

    @classmethod
    def of(
        cls, multipliers: tuple[Multiplier, ...], energy: Objective, latent: FloatArray
    ) -> "MixedEffects | None":
        """Measured at the middle of these points. None if the energy has a wall there."""
        scaling = _Scaling.at(multipliers, latent)
        scaled = scaling.applied(latent)
        centre = np.median(scaled, axis=0)
        spread = np.quantile(np.abs(scaled - centre), _SCALE_QUANTILE, axis=0)
        scales = [multiplier.axis for multiplier in multipliers]
        centre[scales] = np.quantile(latent[:, scales], _SCALE_QUANTILE, axis=0)

        def of_scaled(rows: FloatArray) -> FloatArray:
            return energy(_Scaling.at(multipliers, rows).undone(rows))

        # The largest sets come first, as they are the sparsest in H.
        sets = sorted((one.effects.tolist() for one in multipliers), key=len)[::-1]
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
        if not np.isfinite(pull).all():
            return None
        pairs = (scaling.pairs[..., None] == axes).argmax(axis=2)
        return cls(multipliers, gains, axes, bend, pull, pairs, _Pattern.of(bend, pairs))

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
        scales, _, weights = _Scaling.at(self.multipliers, points)
        scaling = _Scaling(scales.take(self.axes, axis=1), self.pairs, weights)
        points, own = points.copy(), points.take(self.axes, axis=1)
        growth = _whiten(own, scaling, gains, self.bend, self.pull, self.pattern, forward)
        points[:, self.axes] = own
        return points, growth


class _Scaling(NamedTuple):
    """T at each of some points. From the last pair to the first, an effect gains its source times
    a weight; then each coordinate is scaled."""

    scales: FloatArray
    pairs: IntArray
    weights: FloatArray

    @classmethod
    def at(cls, multipliers: tuple[Multiplier, ...], latent: FloatArray) -> "_Scaling":
        scales, added = np.ones(latent.shape[::-1]), dict[tuple[tuple[int, int], ...], Any]()
        for one in multipliers:
            own = one.scales(latent)
            if one.sources is None:
                scales[one.effects] *= np.abs(own.T).clip(1 / _MOST_SCALE, _MOST_SCALE)
            else:
                key = tuple(zip(one.effects.tolist(), one.sources.tolist(), strict=True))
                added[key] = added.get(key, 1.0) * own
        pairs = np.array(list(chain(*added)), dtype=np.int64).reshape(-1, 2)
        weights = [own / scales[[effect for effect, _ in key]].T for key, own in added.items()]
        return cls(scales.T, pairs, np.ascontiguousarray(np.hstack([latent[:, :0], *weights])))

    def applied(self, latent: FloatArray) -> FloatArray:
        mixed = latent.copy()
        np.add.at(mixed.T, self.pairs[:, 0], (self.weights * latent[:, self.pairs[:, 1]]).T)
        return mixed * self.scales

    def undone(self, scaled: FloatArray) -> FloatArray:
        latent = scaled / self.scales
        for (effect, source), weights in zip(self.pairs, self.weights.T, strict=True):
            latent[:, effect] -= weights * latent[:, source]
        return latent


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


class _Pattern(NamedTuple):
    """The entries of the precision and its factor that may not be 0. Row i has those in
    ``columns[starts[i]:starts[i + 1]]``, with its diagonal one at ``middles[i]``."""

    columns: IntArray
    starts: IntArray
    middles: IntArray

    @classmethod
    def of(cls, bend: FloatArray, pairs: IntArray) -> "_Pattern":
        used = (bend != 0) | np.eye(len(bend), dtype=bool)
        for effect, source in pairs:
            used[source] |= used[effect]
            used[:, source] |= used[:, effect]
        for i in range(len(used)):
            used[i:, i:] |= np.outer(used[i, i:], used[i, i:])
        rows, columns = np.divmod(np.flatnonzero(used), len(used))
        return cls(
            columns, rows.searchsorted(np.arange(len(used) + 1)), np.flatnonzero(rows == columns)
        )


@vectorised
def _whiten(
    points: FloatArray,
    scaling: _Scaling,
    gains: FloatArray,
    bend: FloatArray,
    pull: FloatArray,
    pattern: _Pattern,
    forward: bool,
) -> FloatArray:
    """Map each row in place, and return ``ln |L|``."""
    (count, size), (scales, pairs, weights) = points.shape, scaling
    columns, starts, middles = pattern
    growth, shift, upper = np.zeros(count), np.empty(size), np.zeros((size, size))
    for row in range(count):
        for i in range(size):
            own = gains[row] * scales[row, i]
            shift[i] = own * pull[i]
            for entry in range(starts[i], starts[i + 1]):
                j = columns[entry]
                upper[i, j] = own * bend[i, j] * scales[row, j]
        for pair in range(len(pairs)):
            effect, source, weight = pairs[pair, 0], pairs[pair, 1], weights[row, pair]
            shift[source] += weight * shift[effect]
            for entry in range(starts[source], starts[source + 1]):
                upper[source, columns[entry]] += weight * upper[effect, columns[entry]]
            for entry in range(starts[source], starts[source + 1]):
                upper[columns[entry], source] += weight * upper[columns[entry], effect]
        for i in range(size):
            # No pivot is below the prior's 1, unless the energy bends the wrong way.
            pivot = math.sqrt(1 + max(upper[i, i], 0.0))
            upper[i, i], shift[i] = pivot, shift[i] / pivot
            growth[row] += math.log(pivot)
            for entry in range(middles[i] + 1, starts[i + 1]):
                j = columns[entry]
                upper[i, j] /= pivot
                shift[j] -= upper[i, j] * shift[i]
                for earlier in range(middles[i] + 1, entry + 1):
                    upper[columns[earlier], j] -= upper[i, columns[earlier]] * upper[i, j]
        for step in range(size):
            i = step if forward else size - 1 - step
            rest = -shift[i]
            for entry in range(middles[i] + 1, starts[i + 1]):
                rest += upper[i, columns[entry]] * points[row, columns[entry]]
            own = points[row, i]
            points[row, i] = upper[i, i] * own + rest if forward else (own - rest) / upper[i, i]
    return growth

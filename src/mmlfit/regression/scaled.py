"""Normal noise on a target as it is, on its square roots or on its logs."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law, Student
from mmlfit.regression.likelihoods import NormalNoise
from mmlfit.regression.rows import Rows

SCALES = {1.0: "plain", 0.5: "roots", 0.0: "logs"}
"""Each power of the target, and its name. The logarithm stands for the power 0."""

_EXACT = 1e-5  # A fit is exact if its noise is under this share of the largest target.
# So many rows at the largest value show a limit, and so do proportions that come so near to 1.
_TIED_SHARE, _FEWEST_TIED, _NEARLY_ONE = 0.025, 5, 0.9
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class PoweredLaw:
    """A law of the working values, as one of the target. What it puts below a ``floor`` is at 0."""

    working: Student
    noise: "ScaledNoise"

    def cdf(self, values: FloatArray) -> FloatArray:
        if not self.noise.floor:
            return self.working.cdf(self.noise.forward(values))
        return np.where(values < 0, 0.0, self.working.cdf(self.noise.forward(values.clip(0))))

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.noise.backward(self.working.quantiles(probabilities))


@dataclass(frozen=True, eq=False)
class ScaledNoise(NormalNoise):
    """The working values are ``(target / unit) ** power``. With a ``floor`` no target is below 0,
    and ``zeros`` says if any is at it.

    For predictions only: ``gain`` makes the training rows' total right, and new rows' variance is
    ``optimism`` times what the training rows show.
    """

    power: float = 1.0
    unit: float = 1.0
    floor: bool = False
    zeros: bool = False
    top: float = math.inf
    ceiling: float = math.inf
    gain: float = 1.0
    optimism: float = 1.0

    @classmethod
    def at_power(cls, y: FloatArray, weight: FloatArray, power: float) -> Self:
        """Rows with no weight may hold anything."""
        y = np.where(weight > 0, y, y[weight.argmax()])
        # A power of 2 rounds nothing, and keeps the squares of any targets in range.
        unit = math.ldexp(1.0, math.frexp(float(np.abs(y).max()))[1] - 1)
        noise = cls(
            y[None], weight, power=power, unit=unit, floor=bool(y.min() >= 0), zeros=not y.all()
        )
        noise = replace(noise, ceiling=_ceiling(y[weight > 0], weight[weight > 0]))
        standard = NormalNoise.of(Rows(None, noise.forward(y), weight))
        return replace(
            noise,
            y=standard.y,
            origin=standard.origin,
            scale=standard.scale,
            top=float(standard.y.max()),
        )

    def of_targets(self, targets: FloatArray, weight: FloatArray) -> Self:
        return super().of_targets(self.forward(targets), weight)

    def forward(self, targets: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return (
                (targets / self.unit) ** self.power if self.power else np.log(targets / self.unit)
            )

    def backward(self, working: FloatArray) -> FloatArray:
        if not self.power:
            return self.unit * np.exp(np.minimum(working, _LARGEST_LOG))
        return self.unit * (working.clip(0) if self.floor else working) ** (1 / self.power)

    def predict(self, outputs: FloatArray) -> FloatArray:
        """The mean, which on roots or logs lies above the median."""
        centre, variance = self._centre(outputs), self.scale**2 * self._variance(outputs)
        if self.power == 1:
            return self.backward(centre)
        if self.power:
            return self.gain * (self.backward(centre) + self.unit * variance)
        return self.gain * self.backward(centre + variance / 2)

    def details(self) -> dict[str, Any]:
        noise = super().details()["noise"] * self.unit**self.power
        return {"scale": SCALES[self.power], "noise": noise}

    def law(self, outputs: FloatArray, variance: FloatArray, freedom: float) -> Any:
        spread = self.scale * np.sqrt(self.optimism * (variance + self._variance(outputs[0])))
        return PoweredLaw(Student(self._centre(outputs)[0], spread, freedom), self)

    def bounds(self, law: Law, chance: float) -> FloatArray:
        """Where the lower bound is a 0 that occurs, no target misses below, so all may miss above.
        A ``ceiling`` holds for the rows whose medians lie under it."""
        chances = np.array([(1 - chance) / 2, (1 + chance) / 2, chance, 0.5])
        low, high, one_sided, median = law.quantiles(chances)
        if self.floor:
            at_floor = law.cdf(np.zeros((1, low.size)))[0] >= chances[0]
            low, high = (
                np.where(at_floor, 0, low),
                np.where(at_floor & self.zeros, one_sided, high).clip(0),
            )
        return np.array(
            [low, np.where(median <= self.ceiling, np.minimum(high, self.ceiling), high)]
        )

    @property
    def effect_units(self) -> str:  # type: ignore[override]
        return "target" if self.power else "percent"

    def effect(self, change: FloatArray) -> FloatArray:
        """On roots it is the change of the target for an average row, to first order."""
        if not self.power:
            return 100 * np.expm1(np.minimum(self.scale * change, _LARGEST_LOG))
        return self.unit * self.scale * change * (1 if self.power == 1 else 2 * self.origin)

    def residuals(self, outputs: FloatArray, targets: FloatArray) -> FloatArray:
        """What the scale cannot take is infinitely far out."""
        with np.errstate(invalid="ignore", over="ignore"):
            residuals = super().residuals(outputs, self.forward(targets))
        return np.where(np.isnan(residuals), -np.inf, residuals)

    def calibrated(self, outputs: FloatArray, targets: FloatArray) -> Self:
        noise, used = super().calibrated(outputs, targets), self.weight > 0
        if self.power == 1:
            return noise
        weight = self.weight[used]
        total = (noise.predict(outputs[0, used]) / self.unit) @ weight
        return replace(noise, gain=float((targets[used] / self.unit) @ weight / total))

    def recording(self, outputs: FloatArray, targets: FloatArray, whole: bool) -> float:
        """The nats that turn a length of the working values into one of the targets.

        Mostly that is the log of the slope between them. But a density overrates values that are
        ``whole`` where the noise is small, and has no sense at a floor, so those get the chance
        of their cell, over its width. The cell of 0 takes all that lies below. An exact fit
        keeps its density, since with cells it would pay for digits and save nothing by them.
        """
        used = self.weight > 0
        y, weight, working = targets[used] / self.unit, self.weight[used], self.y[0, used]
        cells = np.full(y.size, True) if whole else (y == 0) & self.floor & y.any()
        if self.scale < _EXACT * math.sqrt(self.precision):
            cells &= self.power < 1 and y == 0
        nats = np.log(y[~cells]) * (1 - self.power) if self.power < 1 else np.zeros((~cells).sum())
        total = (nats - math.log(self.power or 1)) @ weight[~cells] + self.n * math.log(self.unit)
        if not cells.any():
            return float(total)
        width = 1 / self.unit if whole else y[y > 0].min()
        root, centre = math.sqrt(self.precision), outputs[0, used][cells]
        edges = np.maximum(y[cells] + [[-width / 2], [width / 2]], 0) * self.unit
        low, high = ((self.forward(edges) - self.origin) / self.scale - centre) * root
        low[y[cells] == 0] = -np.inf
        flip = low > 0  # The upper tail's chances are precise only as the lower one's.
        near, far = log_ndtr(np.where(flip, -low, high)), log_ndtr(np.where(flip, -high, low))
        log_chance = near + np.log(-np.expm1(far - near))
        log_density = -(((working[cells] - centre) * root) ** 2 + math.log(2 * math.pi)) / 2
        log_density += math.log(root / self.scale)
        return float(total + (log_density - log_chance + math.log(width)) @ weight[cells])

    def _centre(self, outputs: FloatArray) -> FloatArray:
        """On logs, a prediction above the ``top`` training target rises in a line, not a power."""
        if self.power:
            return super().predict(outputs)
        excess = self.scale * (outputs - self.top).clip(0)
        return super().predict(outputs) - excess + np.log1p(excess)


def _ceiling(y: FloatArray, weight: FloatArray) -> float:
    """A largest value that many rows share, such as full marks, or else the 1 of proportions."""
    top = float(y.max())
    if weight[y == top].sum() >= max(_TIED_SHARE * weight.sum(), _FEWEST_TIED) and y.min() < top:
        return top
    return 1.0 if y.min() >= 0 and _NEARLY_ONE < top <= 1 else math.inf

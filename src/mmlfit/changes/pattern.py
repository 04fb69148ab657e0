"""A seasonal pattern that all segments share, and its part of the message."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.codes import log_choose
from mmlfit.core.compiled import compiled
from mmlfit.core.transforms import gaussian_transform

SIZE_COST = math.log(12)
"""A pattern's prior sd is named to within a factor of 2, among so many."""
SEASON_NAMES = "season", "second_season"


@dataclass(frozen=True, eq=False)
class Pattern:
    """``values``, (columns, period), have mean 0, and an independent normal for each of ``size``
    orthonormal shapes. Those are the first ``waves`` harmonics or, with ``blocks`` that number each
    phase, the steps between blocks. Each tick moves on by ``pace`` phases, as 52.18 weeks fill 52.
    """

    values: FloatArray
    waves: int = 0
    blocks: IntArray | None = None
    pace: float = 1.0

    @property
    def period(self) -> int:
        return self.values.shape[1]

    @property
    def size(self) -> int:
        if self.blocks is None:
            return min(2 * self.waves, self.period - 1)
        return int(self.blocks.max())

    @property
    def cost(self) -> float:
        """A third of the chance each: any pattern, a few waves, and blocks."""
        if self.blocks is None:
            shape = 0 if self.size == self.period - 1 else math.log(self.waves * (self.waves + 1))
        else:
            shape = blocks_cost(self.period, self.size + 1)
        return math.log(3) + shape + len(self.values) * SIZE_COST

    def phases(self, ticks: IntArray) -> IntArray:
        return paced(ticks, self.pace) % self.period

    def at(self, ticks: IntArray) -> FloatArray:
        return self.values.take(self.phases(ticks), axis=1)

    def log_z(self, b: Any, rows: FloatArray, precision: FloatArray) -> Any:
        """``precision``, (columns, period), is `noise_precision`."""
        variance, sizes, shapes = self.prior
        scale = (variance * rows / self.period)[:, None]
        if self.blocks is None:
            curvature = precision[:, shapes]
        else:
            curvature, axes = np.linalg.eigh(((shapes * precision[:, None]) @ shapes.conj().T).real)
            sizes = (sizes[:, None] @ axes)[:, 0]
        return gaussian_transform(b, (scale * curvature).ravel(), sizes.ravel())

    @cached_property
    def prior(self) -> tuple[FloatArray, FloatArray, Any]:
        """Each column's variance, its shapes' sizes in those units, and the shapes' harmonics."""
        shapes: Any = np.arange(1, self.period)
        if self.blocks is None:
            shapes = shapes[np.minimum(shapes, self.period - shapes) <= self.waves]
            sizes = np.abs(np.fft.fft(self.values, norm="ortho")[:, shapes])
        else:
            members = self.blocks[:, None] == np.arange(1, self.size + 1)
            basis = np.linalg.qr(members - members.mean(axis=0))[0]
            sizes, shapes = self.values @ basis, np.fft.fft(basis.T, norm="ortho")
        variance = (sizes**2).mean(axis=1) + 1e-300
        return variance, sizes / np.sqrt(variance)[:, None], shapes


def paced(ticks: IntArray, pace: float) -> IntArray:
    return ticks if pace == 1 else np.rint(ticks * pace).astype(np.int64)


def blocks_cost(period: int, blocks: int) -> float:
    """Their number from 2, and where in the cycle each begins."""
    return math.log(blocks * max(blocks - 1, 1)) + log_choose(period, blocks)


@compiled
def noise_precision(period: int, terms: FloatArray, variance: FloatArray) -> FloatArray:
    """The inverse spectrum of AR noise at each harmonic. ``terms``, (columns, 4), are its two
    coefficients, and the relative variances of any white noise and of a slope's steps beside it.
    """
    precision = np.empty((len(terms), period))
    for wave in range(period):
        lag = cmath.exp(2j * math.pi * wave / period)
        for c in range(len(terms)):
            power = abs(1 - terms[c, 0] * lag - terms[c, 1] * lag * lag) ** 2
            beside = terms[c, 2] + (terms[c, 3] / abs(1 - lag) ** 4 if wave else 0.0)
            precision[c, wave] = power / (variance[c] * (1 + beside * power))
    return precision

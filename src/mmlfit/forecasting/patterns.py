"""Fixed seasonal patterns, as sums of waves."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray

HARMONIC_DECAY = 0.3
"""The prior scale of harmonic k is ``k ** -HARMONIC_DECAY`` times that of the first."""

_FREQUENCY_DIGITS = 12  # Frequencies that agree this far differ only by rounding.


class Waves(NamedTuple):
    """An entry for each column of a pattern."""

    turns: FloatArray  # radians a step
    phases: FloatArray
    harmonics: FloatArray
    seasons: FloatArray

    def at(self, first: int, rows: int) -> FloatArray:
        """A row for each time from the first, with each column at its prior's size."""
        if not self.turns.size:
            return np.empty((rows, 0))
        # Each time is a coarse part plus a fine one, so that few sines need computing.
        stride = math.isqrt(rows) + 1
        fine = np.arange(stride)[:, None] * self.turns
        coarse = np.arange(first, first + rows, stride)[:, None, None] * self.turns + self.phases
        sizes = self.harmonics**-HARMONIC_DECAY
        table = np.cos(coarse) * (sizes * np.cos(fine)) - np.sin(coarse) * (sizes * np.sin(fine))
        return np.asarray(table.reshape(len(coarse) * stride, sizes.size)[:rows])

    def parameters(self, effects: FloatArray) -> dict[str, FloatArray]:
        """For users: the pattern over the longest season, if there is one."""
        rows = round(self.seasons.max(initial=0))
        return {"pattern": self.at(0, rows) @ effects} if effects.size else {}


@lru_cache(maxsize=4096)
def waves(seasons: tuple[float, ...], harmonics: tuple[int, ...], period: int = 1) -> Waves:
    """So many harmonics of each season. None appears twice, and none repeats in ``period``."""
    taken = {round(k / period, _FREQUENCY_DIGITS) for k in range(period)}
    rows = []
    for season, count in zip(seasons, harmonics, strict=True):
        for k in range(1, min(count, int(season // 2)) + 1):
            if (frequency := round(k / season, _FREQUENCY_DIGITS)) not in taken:
                taken.add(frequency)
                phases = [0.0] if 2 * k == season else [0.0, -math.pi / 2]
                rows += [(2 * math.pi * k / season, phase, k, season) for phase in phases]
    return Waves(*np.array(rows, dtype=np.float64).reshape(-1, 4).T)

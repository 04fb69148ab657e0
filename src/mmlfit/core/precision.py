"""The one policy for the precision to which data were recorded."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, as_positive
from mmlfit.core.grids import NOISE_ULPS, coarser_grid, grid_step, hidden_lattice, without_strays
from mmlfit.core.heaps import Heaps

# Enough values to show the precision, and to show their typical size.
_SAMPLE, _SIZE_SAMPLE = 20_000, 2000
# Fewer distinct values than this can share a step by chance.
_FEW = 8
# Among unrounded values, so many that repeat, with this share of the data, show a rounded part.
_FEWEST_REPEATED, _REPEATED_SHARE = 5, 0.1
# Values may be off a grid by this share of the largest, if its step is so many times as long.
_LAST_DIGITS, _CLEAR_OF_DIGITS = 5e-7, 500
# Every second place of a lattice can pass for a comb, but one over so many places apart is real.
_WIDEST_COMB = 2.5


class _Gridded(NamedTuple):
    values: FloatArray
    counts: FloatArray
    step: float


class Precision:
    """How values were recorded: as ``given`` by a user, or else as an even sample of them shows.

    ``counts`` are their frequencies. ``finest`` is the step of the grid that holds every value. A
    step of 0 means that they lie on no grid.
    """

    def __init__(
        self, values: FloatArray, counts: FloatArray | None = None, given: Any = None
    ) -> None:
        self.given = as_positive(given, "precision")
        if counts is not None:
            # Rounding up inflates rare values, so the counts shrink by less than the sample asks.
            repeats = np.ceil(counts * min(4 * _SAMPLE / counts.sum(), 1))
            values = np.repeat(values, repeats.astype(np.int64))
        # An odd stride sees both of two sources that alternate.
        sample = values[:: len(values) // _SAMPLE + 1 | 1]
        self.noise = float_noise(sample)
        self._values, self._counts = _distinct(sample, self.noise)
        if len(self._values) < _FEW and len(sample) < len(values):
            self.noise = float_noise(values)
            self._values, self._counts = _distinct(values, self.noise)
        self.finest = grid_step(self._values, self.noise)
        if not self.given:
            self._forgive_last_digits()

    def _forgive_last_digits(self) -> None:
        """Values may be a little off their grid: printed short, once float32, or differences."""
        noise = _LAST_DIGITS * float(np.abs(self._values[[0, -1]]).max())
        first = np.flatnonzero(np.append(True, np.diff(self._values) > noise))
        values, least = self._values[first], _CLEAR_OF_DIGITS * noise
        if self.finest > noise or len(values) < _FEW or np.diff(values).min() < least:
            return
        if (step := grid_step(values, noise)) > least:
            self._values, self._counts = values, np.add.reduceat(self._counts, first)
            self.noise, self.finest = noise, step

    @cached_property
    def _regular(self) -> _Gridded:
        """All the values but a few strays, and their own finest step."""
        on = without_strays(self._values, self.finest, self.noise)
        step = self.finest if on.all() else grid_step(self._values[on], self.noise)
        return _Gridded(self._values[on], self._counts[on], step)

    @cached_property
    def _comb(self) -> tuple[float, float]:
        return coarser_grid(*self._regular)

    @cached_property
    def _lattice(self) -> tuple[float, float] | None:
        """A comb's teeth lie on lattices too, at each fraction of their spacing."""
        found = hidden_lattice(*self._regular) if self._regular.step and not self.given else None
        return found if found and self._comb[0] < _WIDEST_COMB * found[0] else None

    @cached_property
    def step(self) -> float:
        """The step at which to code. Where rounding is mixed, it is that of the coarser part.

        At any finer step the coarsely rounded values would stand out as a comb of spikes.
        """
        if self.given:
            return self.given if self.given > self.noise else 0.0
        if self._regular.step:
            return (self._lattice or self._comb)[0]
        repeated = self._counts > 1
        share = self._counts[repeated].sum() / self._counts.sum()
        partly = repeated.sum() >= _FEWEST_REPEATED and share > _REPEATED_SHARE
        return grid_step(self._values[repeated], self.noise) if partly else 0.0

    @property
    def width(self) -> float:
        """The width of each value's cell. It is never 0, since floats too are rounded."""
        return self.given or self.step or self.noise

    @property
    def edge(self) -> float:
        """An edge between two cells of `step`, that splits no cell of a finer part."""
        if self._lattice:
            return self._lattice[1] - self.step / 2
        values, counts, fine = self._regular
        finer = 0 < fine < self.step and round(self.step / fine) % 2 == 0
        place = self._comb[1] if fine and not self.given else values[np.argmax(counts)]
        return float(place - (self.step + finer * fine) / 2)

    @cached_property
    def heaps(self) -> Heaps:
        """Those that remain among the cells of `step`."""
        values, counts = self._values, self._counts
        if self.step:
            edge = self.edge
            cells, first = np.unique(np.floor((values - edge) / self.step), return_index=True)
            values, counts = edge + self.step * (cells + 0.5), np.add.reduceat(counts, first)
        return Heaps.among(values, counts, self.step or self.noise)

    def restored(self, values: FloatArray) -> FloatArray:
        """The values as they were before a second rounding, if they have had one."""
        if self._lattice is None:
            return values
        step, origin = self._lattice
        return origin + step * np.rint((values - origin) / step)

    @property
    def whole(self) -> bool:
        """Whether the values may be counts, whose step is 1 even if a few share a small factor."""
        by_chance = not self.given and len(self._values) < _FEW and 1 < self.step < 10
        return (self.step == 1 or by_chance) and not (self._values % 1).any()


def float_noise(x: FloatArray) -> float:
    """The difference below which two typical values are the same number, but for arithmetic."""
    sizes = np.abs(x[:: max(1, len(x) // _SIZE_SAMPLE)])
    sizes = sizes[sizes > 0] if sizes.any() else np.abs(x[x != 0])
    typical = np.sort(sizes)[int(0.9 * (sizes.size - 1))] if sizes.size else 1.0
    return NOISE_ULPS * float(np.spacing(typical))


def _distinct(x: FloatArray, noise: float) -> tuple[FloatArray, FloatArray]:
    """Sorted values and their counts, with those that differ only by noise merged."""
    ordered = np.sort(x)
    first = np.flatnonzero(np.append(True, np.diff(ordered) > noise))
    return ordered[first], np.diff(first, append=len(x)).astype(np.float64)

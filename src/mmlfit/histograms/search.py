"""Find the best bins for each of several numbers of them, and rank those by MML08."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, rank
from mmlfit.core.text import counted
from mmlfit.histograms.cells import FineCells
from mmlfit.histograms.placings import Placings
from mmlfit.histograms.weights import best_bounds, weight_matrix
from mmlfit.kernels.cutpoints import masses
from mmlfit.kernels.cutpoints.search import at_own_price, resize
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import bounds_of, find_windows

# A cut is offered these nats for being loose. Each offer gives the best bins of some number.
_OFFERS = (0.5, 1.5, 2.1, 2.5, 2.9)
# A path's cuts are priced to within this many nats.
_SAME_PRICE = 0.4
# Past some offer every place is taken, so a path has at most as many cuts as twice the first one's
# bounds and these. If the first has so few bounds, one bin is a rival too.
_SPARE, _FEW = 2, 5


class BinMasses(NamedTuple):
    """What a message states: the bins' bounds among the cells, and their masses."""

    bounds: IntArray
    mass: FloatArray


@dataclass(frozen=True)
class BinSearch:
    """Lengths are those of the data as recorded if there is a ``step``, and else of densities."""

    cells: FineCells
    step: float

    @cached_property
    def n(self) -> float:
        return float(self.cells.counts.sum())

    @cached_property
    def widths(self) -> FloatArray:
        return self.cells.widths / self._unit

    @cached_property
    def _unit(self) -> float:
        return self.step or float(np.median(self.cells.widths))

    @cached_property
    def track(self) -> Track:
        return masses.bin_track(self.cells.counts, self.widths, self.cells.log_mass)

    def run(self) -> list[Candidate[BinMasses]]:
        """The candidates, best first."""
        paths = {len(bounds) - 1: bounds for bounds in self._paths()}
        found = {bins: self.message(bounds) for bins, bounds in paths.items()}
        best = min(found, key=lambda bins: found[bins].score)
        # One bin more and one fewer than the best are the likeliest rivals.
        for bins in {max(best - 1, 1), min(best + 1, len(self.widths))} - set(found):
            cuts = resize(self.track, paths[best][1:-1], bins - 1)
            cuts = find_windows(self.track, cuts, move=True).cuts
            found[bins] = self.message(bounds_of(self.track, cuts))
        return rank([found[bins] for bins in sorted(found) if found[bins].score < math.inf])

    def price(self, k: int, offer: float = 0.0, most: float = math.inf) -> float:
        """What the k-th cut adds to the message, before its own place's mass.

        It stops falling after the ``most`` that are wanted, which ends a search that runs away.
        """
        k = int(min(k, most))
        return math.log1p(self.n / k) - math.log(k) + number_cost(k + 1) - number_cost(k) - offer

    def statement(self, bounds: IntArray) -> BinMasses:
        return BinMasses(bounds, masses.stated_masses(masses.bin_totals(self.cells.counts, bounds)))

    def message(self, bounds: IntArray) -> Candidate[BinMasses]:
        """A histogram too poor for its one-part length to be summed gets an infinite one."""
        counts, model, bins = self.cells.counts, self.statement(bounds), len(bounds) - 1
        expected = masses.expected_counts(self.widths, *model, self.n)
        ball = Placings.of(self.cells, expected, bounds, expected).ball()
        units = 0.0 if self.step else self.n * math.log(self._unit)
        log_likelihood = masses.log_likelihood(counts, self.widths, *model) - units
        gain = Placings.of(self.cells, counts, bounds, expected).log_z
        one_part = -log_likelihood - gain if math.isfinite(gain) else math.inf
        length = Codelength.from_ball(ball, log_likelihood, one_part)
        return Candidate(counted(bins, "bin"), number_cost(bins), length, model, {"bins": bins})

    def _paths(self) -> list[IntArray]:
        matrix, paths = weight_matrix(self.cells.before, self.cells.edges), []

        def find(price: float) -> tuple[IntArray, int]:
            # The cells' own masses are in the price, so a coarse cell counts as loose.
            bounds = best_bounds(matrix, self.cells.log_mass - price)
            return bounds, len(bounds) - 2

        count, most = round(self.n ** (1 / 3)), len(matrix)
        for offer in _OFFERS:
            price = partial(self.price, offer=offer, most=most)
            bounds, count = at_own_price(find, price, count, _SAME_PRICE)
            if count > most:
                break
            paths.append(bounds)
            most = 2 * len(paths[0]) + _SPARE
        return paths + [np.array([0, len(matrix) - 1])] * (len(paths[0]) <= _FEW)


def number_cost(bins: int) -> float:
    """The chance of a number of bins is 1 / (bins (bins + 1))."""
    return math.log(bins * (bins + 1))

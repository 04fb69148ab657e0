"""Find the best bins for each of several numbers of them, and rank those by MML08."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.score import Candidate, score
from mmlfit.histograms.cells import Cells
from mmlfit.kernels.cutpoints import masses
from mmlfit.kernels.cutpoints.chains import chain_around
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.paths import best_path
from mmlfit.kernels.cutpoints.ranking import Message, rank_messages, real_moments
from mmlfit.kernels.cutpoints.search import resize
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import bounds_of, find_windows

# A cut is offered these nats for being loose. Each offer gives the best bins of some number.
_OFFERS = (0.5, 1.5, 2.1, 2.5, 2.9)
_BALL_BUDGET, _MIXTURE_BUDGET = 400, 1500


@dataclass(frozen=True)
class Search:
    """Lengths are those of the data as recorded if there is a ``step``, and else of densities."""

    cells: Cells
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

    def run(self) -> tuple[list[Candidate], IntArray]:
        """The candidates, best first, and the best one's bounds among the cells."""
        found = {len(bounds) - 1: bounds for bounds in self._paths()}
        entries = {bins: self._entry(bounds) for bins, bounds in sorted(found.items())}
        best = min(entries, key=lambda bins: score(entries[bins][1], entries[bins][2].rough()))
        # One bin more and one fewer are the likeliest rivals.
        for bins in {max(best - 1, 1), min(best + 1, len(self.widths))} - set(found):
            cuts = resize(self.track, found[best][1:-1], bins - 1)
            found[bins] = bounds_of(self.track, find_windows(self.track, cuts, move=True).cuts)
            entries[bins] = self._entry(found[bins])
        candidates = rank_messages([entries[bins] for bins in sorted(entries)])
        return candidates, found[candidates[0].details["bins"]]

    def _entry(self, bounds: IntArray) -> tuple[str, float, Message, dict[str, int]]:
        bins = len(bounds) - 1
        name = f"{bins} bin{'s' * (bins > 1)}"
        return name, number_cost(bins), self.message(bounds), {"bins": bins}

    def price(self, k: int) -> float:
        """What the k-th cut adds to the message, before its own place's mass."""
        k = max(k, 1)
        return math.log1p(self.n / k) - math.log(k) + number_cost(k + 1) - number_cost(k)

    def message(self, bounds: IntArray) -> Message:
        counts, widths, cuts = self.cells.counts, self.widths, bounds[1:-1]
        mass = masses.stated_masses(masses.bin_totals(counts, bounds))
        # The places' masses sum to 1, so those of all sets of k places sum to at most 1 / k!.
        placings = -math.lgamma(len(cuts) + 1)
        expected = masses.expected_counts(widths, bounds, mass, self.n)
        chain = chain_around(
            masses.bin_track(expected, widths, self.cells.log_mass), cuts, _BALL_BUDGET
        )
        top = masses.log_likelihood(expected, widths, bounds, mass)

        def transform(b: Any) -> Any:
            return masses.simplex_sum(chain, self.n, b) - b * top - placings

        seen = chain_around(self.track, cuts, _MIXTURE_BUDGET)
        units = 0.0 if self.step else self.n * math.log(self._unit)
        return Message(
            transform=transform,
            moments=real_moments(transform),
            links=chain.links,
            error=chain.error,
            log_likelihood=masses.log_likelihood(counts, widths, bounds, mass) - units,
            one_part=units + placings - masses.simplex_sum(seen, self.n, np.ones(1))[0],
            one_part_error=seen.error,
        )

    def _paths(self) -> list[IntArray]:
        places = np.arange(len(self.widths) + 1)
        paths: list[IntArray] = []
        table = summarise(self.track, places)
        count = round(self.n ** (1 / 3))
        for offer in _OFFERS:
            for _ in range(4):
                price = self.price(count)
                # The cells' own masses are in the reward, so a coarse cell counts as loose.
                path = best_path(self.track, places, table, self.cells.log_mass + offer - price)
                count = len(path) - 2
                if abs(self.price(count) - price) < 0.4:
                    break
            # Past some offer, every place is taken: such a path is never the best.
            if not paths or len(path) <= 2 * len(paths[0]) + 4:
                paths.append(path)
        return paths + [places[[0, -1]]] * (len(paths[0]) < 6)


def number_cost(bins: int) -> float:
    """The chance of a number of bins is 1 / (bins (bins + 1))."""
    return math.log(bins * (bins + 1))

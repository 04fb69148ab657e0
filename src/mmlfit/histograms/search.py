"""Find the best bins for each of several numbers of them, and rank those by MML08."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.length import Codelength
from mmlfit.core.score import Candidate, rank
from mmlfit.core.text import counted
from mmlfit.histograms.cells import FineCells
from mmlfit.histograms.placings import Placings
from mmlfit.kernels.cutpoints import masses
from mmlfit.kernels.cutpoints.chains import chain_around
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.ranking import CutMessage, rank_messages, real_moments, rough_ball
from mmlfit.kernels.cutpoints.search import at_own_price, best_cuts, resize
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import bounds_of, find_windows

# A cut is offered these nats for being loose. Each offer gives the best bins of some number.
_OFFERS = (0.5, 1.5, 2.1, 2.5, 2.9)
# A path's cuts are priced to within this many nats.
_SAME_PRICE = 0.4
# Past some offer every place is taken, so a path has at most twice the first one's bounds and
# these. If the first has so few bounds, one bin is a rival too.
_SPARE, _FEW = 4, 5
# Up to so many bounds in the first path, lengths sum over every placing of the edges. With more,
# that would take ten times as long as the search.
_MOST_SUMMED = 22
# The most bins that a sum over windows weighs before it takes shortcuts. A ball needs forty sums.
_BALL_BUDGET, _MIXTURE_BUDGET = 400, 1500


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
        first = next(iter(paths.values()))
        if len(first) > _MOST_SUMMED:
            return rank_messages(
                self._with_rivals(paths, self.windowed, lambda pair: pair[0].score)
            )
        near = masses.expected_counts(self.widths, *self.statement(first), self.n)
        seen = Placings.of(
            self.cells, self.cells.counts, near, min(max(paths) + 1, len(self.widths))
        )
        return rank(self._with_rivals(paths, partial(self.message, seen=seen), attrgetter("score")))

    def _with_rivals(
        self,
        paths: dict[int, IntArray],
        weigh: Callable[[IntArray], Any],
        score: Callable[[Any], float],
    ) -> list[Any]:
        """Weigh each path; then one bin more and one fewer than the best, the likeliest rivals."""
        found = {bins: weigh(bounds) for bins, bounds in sorted(paths.items())}
        best = min(found, key=lambda bins: score(found[bins]))
        for bins in {max(best - 1, 1), min(best + 1, len(self.widths))} - set(found):
            cuts = resize(self.track, paths[best][1:-1], bins - 1)
            cuts = find_windows(self.track, cuts, move=True).cuts
            found[bins] = weigh(bounds_of(self.track, cuts))
        return [found[bins] for bins in sorted(found)]

    def price(self, k: int, offer: float = 0.0) -> float:
        """What the k-th cut adds to the message, before its own place's mass."""
        return math.log1p(self.n / k) - math.log(k) + number_cost(k + 1) - number_cost(k) - offer

    def statement(self, bounds: IntArray) -> BinMasses:
        return BinMasses(bounds, masses.stated_masses(masses.bin_totals(self.cells.counts, bounds)))

    def message(self, bounds: IntArray, seen: Placings) -> Candidate[BinMasses]:
        """``seen`` holds the data's own sums, which give the one-part code."""
        counts, model, bins = self.cells.counts, self.statement(bounds), len(bounds) - 1
        expected = masses.expected_counts(self.widths, *model, self.n)
        ball = Placings.of(self.cells, expected, expected, bins).ball()
        cell = self.n * math.log(self.step or 1)
        log_likelihood = masses.log_likelihood(counts, self.widths, *model) - self.n * math.log(
            self._unit
        )
        reference = counts @ seen.log_heights - self.n * math.log(self.n)
        length = Codelength.from_ball(
            ball, log_likelihood + cell, -(reference + cell + seen.log_z[bins])
        )
        return _candidate(model, length)

    def windowed(self, bounds: IntArray) -> tuple[Candidate[BinMasses], CutMessage]:
        """A rough message that sums over a window around each edge, and what refines it."""
        counts, widths, cuts, bins = self.cells.counts, self.widths, bounds[1:-1], len(bounds) - 1
        model = self.statement(bounds)
        # The places' masses sum to 1, so those of all sets of k places sum to at most 1 / k!.
        placings, expected = -math.lgamma(bins), masses.expected_counts(widths, *model, self.n)
        track = masses.bin_track(expected, widths, self.cells.log_mass)
        chain = chain_around(track, cuts, _BALL_BUDGET)
        top = masses.log_likelihood(expected, widths, *model)

        def log_z(b: Any) -> Any:
            return masses.simplex_sum(chain, self.n, b) - b * top - placings

        seen = chain_around(self.track, cuts, _MIXTURE_BUDGET)
        units = 0.0 if self.step else self.n * math.log(self._unit)
        message = CutMessage(
            transform=log_z,
            rough=rough_ball(real_moments(log_z), masses.held_variance(model.mass, self.n)),
            links=chain.links,
            error=chain.error,
            log_likelihood=masses.log_likelihood(counts, widths, *model) - units,
            one_part=units + placings - masses.simplex_sum(seen, self.n, np.ones(1))[0],
            one_part_error=seen.error,
        )
        return _candidate(model, message.length()), message

    def _paths(self) -> list[IntArray]:
        places = np.arange(len(self.widths) + 1)
        paths: list[IntArray] = []
        # The cells' own masses are in the price, so a coarse cell counts as loose.
        find = partial(best_cuts, self.track, places, summarise(self.track, places))
        count = round(self.n ** (1 / 3))
        for offer in _OFFERS:
            cuts, count = at_own_price(find, partial(self.price, offer=offer), count, _SAME_PRICE)
            path = bounds_of(self.track, cuts)
            if not paths or len(path) <= 2 * len(paths[0]) + _SPARE:
                paths.append(path)
        return paths + [places[[0, -1]]] * (len(paths[0]) <= _FEW)


def _candidate(model: BinMasses, length: Codelength) -> Candidate[BinMasses]:
    bins = len(model.mass)
    return Candidate(counted(bins, "bin"), number_cost(bins), length, model, {"bins": bins})


def number_cost(bins: int) -> float:
    """The chance of a number of bins is 1 / (bins (bins + 1))."""
    return math.log(bins * (bins + 1))

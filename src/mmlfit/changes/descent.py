"""The best cuts so far for each family and number of cuts, and the descent that finds them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mmlfit.changes.contract import ChangeFamily, Label
from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import StandardSeries
from mmlfit.changes.finalists import REACH
from mmlfit.changes.fits import SMALL_GAIN, CutFit, Setup
from mmlfit.changes.length import fit_message
from mmlfit.changes.segmentation import Segmentation
from mmlfit.changes.summary import independent_segmentation
from mmlfit.core.arrays import IntArray
from mmlfit.kernels.cutpoints.ranking import CutMessage
from mmlfit.kernels.cutpoints.search import find_count, first_cuts, refine, resize, thinned
from mmlfit.kernels.cutpoints.windows import Windows, bounds_of, find_windows

# A descent that has not settled in this many rounds stops.
_ROUNDS = 5
# From this many cuts on, one more or fewer is no rival: the messages' errors would hide which is
# the shorter.
_FEW = 6
# More cuts than this are mended as the noise settles, and not sought again.
_MANY = 20
# After its first round, a descent on a long series gains less than this for each cut.
_LATE_GAIN = 0.5


@dataclass(frozen=True, eq=False)
class ScreenedFit:
    """A fit and its cuts' windows, as a `Finalist`."""

    length: float
    model_cost: float
    fit: CutFit
    windows: Windows
    code: CutCode

    # A weak cut's window leaves out the other segments, where it could lie as well. On real
    # series that hid under 2 nats.
    slack = 3.0

    @property
    def data(self) -> StandardSeries:
        return self.fit.data

    @property
    def cuts(self) -> IntArray:
        return self.fit.cuts

    @property
    def label(self) -> Label:
        return self.fit.family.label(self.data.rewriting.clauses)

    @property
    def wanders(self) -> bool:
        return any(self.data.outlasts(one.persistence(self.fit)) for one in self.fit.family.noise)

    @cached_property
    def message(self) -> CutMessage:
        return fit_message(self.fit, self.windows, self.code)

    def segmentation(self) -> Segmentation:
        return independent_segmentation(self)


@dataclass
class CutDescent:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given."""

    code: CutCode
    costs: dict[ChangeFamily, float]
    count: int | None = None
    found: dict[tuple[ChangeFamily, int], ScreenedFit] = field(default_factory=dict)

    def shortest(self, keep: Callable[[ChangeFamily], bool] = bool) -> list[ScreenedFit]:
        """The fits whose family passes a test, shortest first."""
        kept = [found for (family, _), found in self.found.items() if keep(family)]
        return sorted(kept, key=lambda found: found.length)

    def keep(self, fit: CutFit, windows: Windows | None = None, force: bool = False) -> ScreenedFit:
        """Measure a fit, and keep it if it is the shortest of its kind."""
        k, family, found = len(fit.cuts), fit.family, self._measured(fit, windows)
        twin = not k and any(one.segments.name == family.segments.plainer for one in self.costs)
        old = self.found.get(key := (family, min(k, _FEW)))
        if self.count in (None, k) and not twin and (force or not old or found.length < old.length):
            self.found[key] = found
        return found

    def _measured(self, fit: CutFit, windows: Windows | None = None) -> ScreenedFit:
        k, windows = len(fit.cuts), windows or find_windows(fit.track, fit.cuts, move=False)
        code = self.code._replace(crowds=fit.family.segments.crowds)
        cost = self.costs[fit.family] + fit.cost + (self.count is None) * code.number_cost(k)
        placing = code.log_placings(k) - windows.credit(fit.move_cost).sum()
        return ScreenedFit(cost + placing + fit.fixed_length, cost, fit, windows, code)

    def forget(self, reach: float) -> None:
        """Free the memory of fits that are out of the running."""
        limit = self.shortest()[0].length + reach
        self.found = {key: found for key, found in self.found.items() if found.length < limit}

    def descend_from_guess(self, guess: Setup) -> CutFit:
        start = None
        if self.count is None and not guess.family.noise:
            guess, start = self._settled_noise(guess)
        windows = self._cuts(guess, start)
        fit = guess.fit(bounds_of(guess.track, windows.cuts))
        return self.keep(fit, windows).fit if fit.is_settled(guess) else self.descend(fit, True)

    def _settled_noise(self, guess: Setup) -> tuple[Setup, IntArray]:
        """Steps between rows understate noise with a memory. Each dropped cut then adds to it."""
        cuts = first_cuts(guess.track, self.code.price)
        for _ in range(_ROUNDS if _MANY < len(cuts) <= self._most_cuts(guess) else 0):
            if (fit := guess.fit(bounds_of(guess.track, cuts))).is_settled(guess):
                break
            guess, cuts = fit, thinned(fit.track, cuts, self.code.price)
        return guess, cuts

    def descend(self, fit: CutFit, searched: bool = False) -> CutFit:
        """Find cuts for the noise, and noise for the cuts, until neither changes.

        Many cuts that were ``searched`` for in this family are only mended.
        """
        shortest = np.inf
        for _ in range(_ROUNDS):
            windows = self._cuts(fit, fit.cuts if searched and len(fit.cuts) > _MANY else None)
            same, searched = np.array_equal(windows.cuts, fit.cuts), True
            before, fit = fit, fit if same else fit.fit(bounds_of(fit.track, windows.cuts))
            settled = same or fit.is_settled(before)
            length = self.keep(fit, windows if settled else None).length
            if settled or length > shortest - SMALL_GAIN or self._is_lost(fit, length):
                break
            shortest = length
        return fit

    def _is_lost(self, fit: CutFit, length: float) -> bool:
        """A long series shows noise with no memory at once, so later rounds move few cuts."""
        least = min((one.length for one in self.found.values()), default=length)
        far = length > least + REACH + _LATE_GAIN * len(fit.cuts)
        return far and fit.data.is_long and not fit.track.order

    def try_moves(self, fit: CutFit) -> None:
        """Move the cuts that a stand-in's weights have held in place."""
        if track := fit.even_track():
            cuts = find_windows(track, fit.cuts, move=True).cuts
            if not np.array_equal(cuts, fit.cuts):
                self.keep(fit.fit(bounds_of(track, cuts)), force=True)

    def try_neighbours(self, lead: ScreenedFit) -> None:
        """One cut more and one fewer are the likeliest rivals. None may win by its relief alone."""
        fit, k = lead.fit, len(lead.cuts)
        for count in (k - 1, k + 1) if self.count is None and k < _FEW else ():
            # Weighted rows may lead to other cuts than they did before.
            untried = (fit.family, count) not in self.found or fit.track.weight.size
            if untried and 0 <= count <= self._most_cuts(fit):
                other = fit.fit(bounds_of(fit.track, resize(fit.track, fit.cuts, count)))
                found = self._measured(other)
                if count < k or not 0 < lead.length - found.length < found.code.relief(count):
                    self.keep(other, found.windows)

    def _cuts(self, setup: Setup, start: IntArray | None) -> Windows:
        def price(k: int) -> float:
            return self.code.price(k) + setup.restart

        if self.count is not None:
            return find_count(setup.track, self.count, price)
        start = first_cuts(setup.track, price) if start is None else start
        windows = refine(setup.track, start, price, setup.move_cost)
        if len(windows.cuts) > (most := self._most_cuts(setup)):
            windows = find_windows(setup.track, resize(setup.track, windows.cuts, most), move=True)
        return windows

    def _most_cuts(self, setup: Setup) -> int:
        """Some rows must be left to show the noise."""
        segments = (setup.data.n - setup.data.rewriting.shared - 1) // setup.family.segments.size
        return max(min(segments - 1, setup.data.most_cuts()), 0)

"""The best cuts so far for each family and number of cuts, and the descent that finds them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mmlfit.changes.data import Data
from mmlfit.changes.families import Family
from mmlfit.changes.fits import Fit
from mmlfit.changes.fitting import fit_normal, refit
from mmlfit.changes.noise import Noise
from mmlfit.kernels.cutpoints.search import find_count, find_cuts, resize
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.kernels.cutpoints.windows import Windows, bounds_of, find_windows

_ROUNDS = 5
# Past this many cuts, one more or fewer is no rival worth showing.
_FEW = 20


class Found(NamedTuple):
    """A fit and its cuts' windows. ``length`` is its model's cost plus a quick one-part length."""

    length: float
    model_cost: float
    fit: Fit
    windows: Windows

    @property
    def name(self) -> str:
        return self.fit.family.describe(len(self.fit.cuts))


@dataclass
class Finds:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given."""

    data: Data
    costs: dict[Family, float]
    count: int | None = None
    found: dict[tuple[Family, int], Found] = field(default_factory=dict)

    def matching(self, **traits: object) -> list[Found]:
        """Those whose family has these traits, shortest first."""
        kept = [
            found
            for (family, _), found in self.found.items()
            if all(getattr(family, name) == value for name, value in traits.items())
        ]
        return sorted(kept, key=lambda found: found.length)

    def best(self, **traits: object) -> Found:
        return self.matching(**traits)[0]

    def keep(self, fit: Fit, windows: Windows | None = None, insist: bool = False) -> Found:
        """Measure a fit, and keep it if it is the shortest of its kind."""
        k, family = len(fit.cuts), fit.family
        windows = windows or find_windows(fit.track, fit.cuts, move=False)
        cost = self.costs[family] + fit.hyper_cost
        cost += self.data.code.number_cost(k) if self.count is None else 0.0
        placing = self.data.code.log_placings(k) - windows.credit(fit.pin()).sum()
        found = Found(cost + placing + fit.fixed_length, cost, fit, windows)
        # One variance throughout is the level family again.
        twin = not k and family.shape == "variance" and replace(family, shape="level") in self.costs
        old = self.found.get((family, k))
        if (
            self.count in (None, k)
            and not twin
            and (insist or not old or found.length < old.length)
        ):
            self.found[family, k] = found
        return found

    def forget(self, reach: float) -> None:
        """Free the memory of fits that are out of the running."""
        limit = self.best().length + reach
        self.found = {key: found for key, found in self.found.items() if found.length < limit}

    def descend_from_noise(self, family: Family, noise: Noise) -> Fit:
        track = noise.track(self.data, family)
        windows = self._cuts(track, family, noise.restart(), noise.pin())
        fit = fit_normal(self.data, family, bounds_of(track, windows.cuts), noise)
        return self.keep(fit, windows).fit if fit.is_near(noise) else self.descend(fit)

    def descend(self, fit: Fit) -> Fit:
        """Find cuts for the noise, and noise for the cuts, until neither changes."""
        shortest = np.inf
        for _ in range(_ROUNDS):
            windows = self._cuts(fit.track, fit.family, fit.restart, fit.pin())
            same = np.array_equal(windows.cuts, fit.cuts)
            before, fit = fit, fit if same else refit(fit, bounds_of(fit.track, windows.cuts))
            settled = same or fit.is_settled(before)
            length = self.keep(fit, windows if settled else None).length
            if settled or length > shortest - 0.1:
                break
            shortest = length
        return fit

    def try_moves(self, fit: Fit) -> None:
        """Move the cuts that heavy tails' weights have held in place."""
        if (track := fit.even_track()) is not fit.track:
            cuts = find_windows(track, fit.cuts, move=True).cuts
            if not np.array_equal(cuts, fit.cuts):
                self.keep(refit(fit, bounds_of(track, cuts)), insist=True)

    def try_neighbours(self, fit: Fit) -> None:
        """One cut more and one fewer are the likeliest rivals."""
        k = len(fit.cuts)
        for count in (k - 1, k + 1) if self.count is None and k < _FEW else ():
            untried = (fit.family, count) not in self.found or fit.family.heavy
            if untried and 0 <= count <= self._most_cuts(fit.family):
                self.keep(refit(fit, bounds_of(fit.track, resize(fit.track, fit.cuts, count))))

    def _cuts(self, track: Track, family: Family, restart: float, pin: float) -> Windows:
        code = self.data.code

        def price(k: int) -> float:
            return code.price(k) + restart

        if self.count is not None:
            return find_count(track, self.count, price)
        windows = find_cuts(track, price, min(max(int(2 * self.data.n**0.5), 96), 512), pin)
        if len(windows.cuts) > (most := self._most_cuts(family)):
            windows = find_windows(track, resize(track, windows.cuts, most), move=True)
        return windows

    def _most_cuts(self, family: Family) -> int:
        """Some rows must be left to show the noise."""
        segments = (self.data.n - family.season) // (2 if family.shape == "line" else 1)
        return max(min(segments - 1, self.data.most_cuts()), 0)

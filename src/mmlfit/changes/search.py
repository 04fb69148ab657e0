"""Search the families for their best cuts, then rank the ones that could matter by MML08."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mmlfit.changes.autocorrelation import sample_pacf
from mmlfit.changes.counts import Counts, fit_counts
from mmlfit.changes.cut_code import CutCode
from mmlfit.changes.data import Data
from mmlfit.changes.families import NORMAL_SHAPES, Family
from mmlfit.changes.fits import Fit
from mmlfit.changes.length import message
from mmlfit.changes.noise import Noise, first_noise
from mmlfit.changes.normal import NormalFit, fit_normal
from mmlfit.changes.tails import best_tail
from mmlfit.core.arrays import IntArray
from mmlfit.core.score import Candidate, rank
from mmlfit.models.cutpoints.search import find_count, find_cuts, resize
from mmlfit.models.cutpoints.track import Track
from mmlfit.models.cutpoints.windows import Windows, bounds_of, find_windows

_ROUNDS = 5
# A candidate gets its MML08 length if its one-part length is this near the best.
_REACH, _MOST_SCORED = 5.0, 6
# On a longer series, an excerpt shows which families are worth the whole of it.
_LONG, _EXCERPT = 20_000, (8, 1000)


class Found(NamedTuple):
    """A fit, its cuts' windows, and its cost plus an estimate of its one-part length."""

    length: float
    fit: Fit
    windows: Windows


@dataclass
class Search:
    """``costs`` holds the families on offer, and ``count`` the number of cuts if that is given."""

    data: Data
    costs: dict[Family, float]
    counts: Counts | None
    count: int | None = None
    found: dict[tuple[Family, int], Found] = field(default_factory=dict)

    def run(self) -> tuple[list[Candidate], Found]:
        """The candidates, best first, and the best one's fit."""
        normal = [family for family in self.costs if family.shape in NORMAL_SHAPES]
        if self.data.n > _LONG and len(normal) > 1:
            self._explore_long(normal)
        else:
            self._explore(normal)
        for family in self.costs:
            if family.shape not in NORMAL_SHAPES:
                assert self.counts is not None
                self._descend(fit_counts(self.data, self.counts, family, self._ends()))
        if self.count is None:
            self._try_neighbours(self.best())
        return self._ranked()

    def best(self, **wanted: object) -> Found:
        return min(self._matching(**wanted), key=lambda found: found.length)

    def _matching(self, **wanted: object) -> list[Found]:
        return [
            found
            for (family, _), found in self.found.items()
            if all(getattr(family, name) == value for name, value in wanted.items())
        ]

    def _explore(self, families: list[Family]) -> None:
        """Try each noise in turn, with every shape, if a simpler noise's residuals hint at it."""
        worth: dict[Family, Noise | None] = {}
        for family in families:
            key = replace(family, shape="level")
            if key not in worth:
                worth[key] = first_noise(self.data, family) if self._is_hinted(family) else None
            if (noise := worth[key]) is not None:
                self._start(family, noise)

    def _explore_long(self, families: list[Family]) -> None:
        trial = Search(self.data.excerpt(*_EXCERPT), {f: self.costs[f] for f in families}, None)
        if trial.data.observed.min() < _EXCERPT[1]:
            return self._explore(families)
        trial._explore(families)
        for shape in dict.fromkeys(family.shape for family in families):
            fit = trial.best(shape=shape).fit
            assert isinstance(fit, NormalFit)
            if trial.best(shape=shape).length < trial.best().length + 60:
                noise = replace(first_noise(self.data, fit.family), pacf=fit.noise.pacf)
                self._start_from(fit.family, replace(noise, precision=fit.noise.precision))
        # The excerpt may have missed rare outliers, or a faint autocorrelation.
        for family in families:
            lead = self.best().fit
            richer = family.order >= lead.family.order and family.heavy >= lead.family.heavy
            if richer and (family.shape, family.season) == (lead.family.shape, lead.family.season):
                if family != lead.family and _hints_at(lead, family):
                    self._start(family, first_noise(self.data, family))
        return None

    def _is_hinted(self, family: Family) -> bool:
        simpler = self._matching(season=family.season)
        if not simpler:
            return True
        best = min(simpler, key=lambda found: found.length)
        plain = [found for found in simpler if found.fit.family.shape != "variance"] or simpler
        fewest = min(plain, key=lambda found: (len(found.fit.cuts), found.length))
        fits = {best.fit, fewest.fit, min(plain, key=lambda found: found.length).fit}
        return any(_hints_at(fit, family) for fit in fits)

    def _start(self, family: Family, noise: Noise) -> None:
        """Come at a family from few cuts and from many, since either may hide the other."""
        others = self._matching(season=family.season)
        long = self.data.n > _LONG
        if not family.order:
            self._start_from(family, noise)
        elif others:
            bounds = min(others, key=lambda found: found.length).fit.bounds
            if len(bounds) > 2 or long:
                self._descend(fit_normal(self.data, family, bounds, noise), known=False)
        if long and self._matching(**vars(family)):
            return
        uncut = fit_normal(self.data, family, self._ends(), noise)
        if family.order or not self._matching(**vars(family)):
            self._descend(uncut)
        elif (family, 0) not in self.found and self._keep(uncut) is self.best(**vars(family)):
            self._descend(uncut)

    def _start_from(self, family: Family, noise: Noise) -> None:
        track = noise.track(self.data, family)
        windows = self._cuts(track, family, noise.restart(), noise.pin())
        fit = fit_normal(self.data, family, bounds_of(track, windows.cuts), noise)
        if fit.is_near(noise):
            self._keep(fit, windows)
        else:
            self._descend(fit, known=False)

    def _descend(self, fit: Fit, known: bool = True) -> None:
        """Find cuts for the noise, and noise for the cuts, until neither changes."""
        if known:
            self._keep(fit)
        shortest = np.inf
        for _ in range(_ROUNDS):
            windows = self._cuts(fit.track, fit.family, fit.restart, fit.pin())
            same = np.array_equal(windows.cuts, fit.cuts)
            before, fit = fit, fit if same else fit.refit(bounds_of(fit.track, windows.cuts))
            settled = same or fit.is_settled(before)
            length = self._keep(fit, windows if settled else None).length
            if settled or length > shortest - 0.1:
                break
            shortest = length

    def _cuts(self, track: Track, family: Family, restart: float, pin: float) -> Windows:
        code = CutCode.of(family, self.data.n, self.data.min_size)

        def price(k: int) -> float:
            return code.price(k) + restart

        if self.count is not None:
            return find_count(track, self.count, price)
        windows = find_cuts(track, price, int(np.clip(2 * self.data.n**0.5, 96, 512)), pin)
        most = self._most_cuts(family)
        if len(windows.cuts) > most:
            windows = find_windows(track, resize(track, windows.cuts, most), move=True)
        return windows

    def _most_cuts(self, family: Family) -> int:
        """Some rows must be left to show the noise."""
        rows = self.data.n - family.season
        return max(min(rows // (2 if family.shape == "line" else 1) - 1, self.data.most_cuts()), 0)

    def _keep(self, fit: Fit, windows: Windows | None = None) -> Found:
        k = len(fit.cuts)
        windows = windows or find_windows(fit.track, fit.cuts, move=False)
        length = self._model_cost(fit) - fit.hyper_cost + fit.fixed_length
        length += fit.code.log_placings(k) - windows.credit(fit.pin()).sum()
        found = Found(length, fit, windows)
        # One variance throughout is the level family again.
        twin = k == 0 and fit.family.shape == "variance"
        twin = twin and replace(fit.family, shape="level") in self.costs
        old = self.found.get((fit.family, k))
        if self.count in (None, k) and (old is None or found.length < old.length):
            self.found[fit.family, k] = found._replace(length=found.length + 50) if twin else found
        return found

    def _try_neighbours(self, best: Found) -> None:
        """One cut more and one fewer are the likeliest rivals."""
        fit, k = best.fit, len(best.fit.cuts)
        margins = fit.margins(best.windows.evidence)
        counts = [k - 1] * bool(k and (k < 20 or margins.min() < _REACH))
        counts += [k + 1] * (k < min(self._most_cuts(fit.family), 20))
        for count in counts if self.data.n <= _LONG else ():
            if (fit.family, count) not in self.found or fit.family.heavy:
                self._keep(fit.refit(bounds_of(fit.track, resize(fit.track, fit.cuts, count))))

    def _ranked(self) -> tuple[list[Candidate], Found]:
        ordered = sorted(self.found.values(), key=lambda found: found.length)[:_MOST_SCORED]
        least = 3 if self.data.n <= _LONG else 1
        near = ordered[:least] + [f for f in ordered[least:] if f.length < ordered[0].length + _REACH]
        named = {found.fit.family.describe(len(found.fit.cuts)): found for found in near}
        candidates = rank(
            (name, self._model_cost(fit), message(fit, windows), self._details(fit))
            for name, (_, fit, windows) in named.items()
        )
        return candidates, named[candidates[0].name]

    def _details(self, fit: Fit) -> dict[str, object]:
        cuts, family = self.data.in_y(fit.cuts), fit.family
        return {"segments": family.shape, "noise": family.noise, "change_points": cuts.tolist()}

    def _model_cost(self, fit: Fit) -> float:
        number = fit.code.number_cost(len(fit.cuts)) if self.count is None else 0.0
        return self.costs[fit.family] + fit.hyper_cost + number

    def _ends(self) -> IntArray:
        return np.array([0, self.data.n])


def _hints_at(fit: Fit, family: Family) -> bool:
    """Whether a fit has, or its innovations show, each trait of a family's noise."""
    assert isinstance(fit, NormalFit)
    data, innovations = fit.data, fit.innovations
    if family.order > fit.family.order:
        weighted = innovations * np.sqrt(fit.noise.weight) if fit.family.heavy else innovations
        pacf = sample_pacf(weighted, family.order)
        lags = pacf[:, -1:] if not fit.family.order else pacf
        if (data.observed @ lags**2).max() < (1 if fit.family.order else 3) * len(pacf):
            return False
    if family.heavy and not fit.family.heavy:
        squares = innovations**2 + data.jitter[:, None]
        return sum(best_tail(column[~np.isnan(column)])[2] for column in squares) > 0.5
    return True

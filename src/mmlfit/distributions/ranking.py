"""Which families and mixtures are fitted, in what order, and with how much effort."""

import math
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.progress import track
from mmlfit.core.score import Candidate
from mmlfit.distributions.families import FAMILIES, FLAT, POSITIVE, REAL
from mmlfit.distributions.integral import Effort
from mmlfit.distributions.message import fit_family, fit_uniform
from mmlfit.distributions.mixtures.problem import NormalMixture
from mmlfit.distributions.mixtures.screen import ROUGH_MARGIN, MixtureScreen
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.distributions.problem import CellProblem
from mmlfit.distributions.sample import SampleValues
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.inference.results.fit import Fit

MIXTURES = {"normal mixture": REAL, "lognormal mixture": POSITIVE}

# The error wanted by default of the leader's length, for each parameter. It grows by its own size
# for every so many nats that a family is behind, up to a limit.
_TOLERANCE_EACH, _NATS_BEHIND, _LOOSEST = 0.01, 0.7, 0.4
# A mixture needs chains, which take as long as six families to come this near.
_MIXTURE_TOLERANCE = 0.25
# The normal at a mixture's peak misses about so many nats for each component past the second.
_MISSED_EACH = 0.5
# So many mixtures have their peaks found, and they are fitted in turn if within so many nats of the
# best: further ones mostly add a component that changes nothing. A tolerance lifts both limits.
_MOST_PEAKS, _MARGINS = 5, (3.0, 2.0, 1.0)
# Where the logarithms have a smaller deviation, their components have no skew that could show.
_NARROW = 0.05
# A tolerance that the user gave is worth so many times the usual effort.
_PATIENCE = 20
# No score is below the one-part length. So a family whose one-part length is so many nats behind,
# beyond so many of its errors, has no share in any answer.
_NO_SHARE, _ERRORS = 9.5, 3
# The rest of its message waits until it is read, unless that would keep more values than this.
_MOST_KEPT = 2000


class _Entrant(NamedTuple):
    """A family whose peak has been found, which gives a ``rough`` score."""

    name: str
    cost: float
    problem: CellProblem
    peak: PosteriorPeak
    rough: float

    def candidate(self, *rest: Any) -> Candidate[Fit]:
        fit = fit_family(self.name, self.problem, self.peak, *rest)
        return Candidate(self.name, self.cost, fit.codelength, fit)


class Ranking:
    """The fits so far, and why others were left out. Each family has the same ``cost`` to name."""

    def __init__(self, data: SampleValues, cost: float, tolerance: float | None, seed: int) -> None:
        self.data, self.cost, self.tolerance, self.seed = data, cost, tolerance, seed
        self.fitted: list[Candidate[Fit]] = []
        self.outsiders: list[Callable[[], Candidate[Fit]]] = []
        self.left_out: dict[str, str] = {}
        self.entrants: list[_Entrant] = []

    @property
    def best(self) -> float:
        return min((candidate.score for candidate in self.fitted), default=math.inf)

    def add_families(self, names: list[str]) -> None:
        for family in (FAMILIES[name] for name in names):
            if (obstacle := family.obstacle(self.data)) is not None:
                self.left_out[family.name] = obstacle
            elif family.support is FLAT:
                fit = fit_uniform(family.name, UniformProblem(family, self.data), self.seed)
                self.fitted.append(Candidate(family.name, self.cost, fit.codelength, fit))
            else:
                problem = family.problem(family, self.data)
                cost = self.cost + problem.naming
                if (peak := problem.posterior_peak()) is None:
                    self.left_out[family.name] = "it cannot have given all of the values"
                else:
                    rough = cost - peak.log_mass
                    self.entrants.append(_Entrant(family.name, cost, problem, peak, rough))

    def add_mixtures(self, names: list[str], most: int) -> None:
        screened = []
        for name in names:
            if (obstacle := MIXTURES[name].obstacle(self.data)) is not None:
                self.left_out[name] = obstacle
                continue
            if MIXTURES[name] is POSITIVE and len(names) > 1 and self.data.log_moments[1] < _NARROW:
                self.left_out[name] = "the values vary so little that it is the normal mixture"
                continue
            self.left_out[name] = "the values show no second component"
            screen = MixtureScreen(self.data, MIXTURES[name] is POSITIVE)
            for found in screen.grown(most):
                self.left_out[name] = "a rough length puts it well behind"
                cost = self.cost + (found.size - 1) * math.log(2)
                screened.append(
                    (cost + found.length, f"{name} of {found.size}", cost, screen, found)
                )
        screened.sort(key=lambda entry: entry[0])
        # EM sees only stand-ins for censored values, so its lengths can then be far too long.
        margin = math.inf if self.data.censored else ROUGH_MARGIN
        peaks = None if self.tolerance or self.data.censored else _MOST_PEAKS
        for rough, name, cost, screen, found in screened[:peaks]:
            if rough < min([self.best, *(one.rough for one in self.entrants)]) + margin:
                problem = NormalMixture(screen, screen.exchanged(found))
                if (peak := problem.posterior_peak()) is not None:
                    rough = cost - peak.log_mass - _MISSED_EACH * (found.size - 2)
                    self.entrants.append(_Entrant(name, cost, problem, peak, rough))

    def fit_entrants(self) -> None:
        """The likeliest first, so that each knows how far behind it is."""
        margins = repeat(_MARGINS[0]) if self.tolerance else iter(_MARGINS)
        for entrant in track(sorted(self.entrants, key=lambda one: one.rough), "Fitting"):
            if entrant.name in FAMILIES:
                self._fit(entrant, _TOLERANCE_EACH * len(entrant.peak.centre))
            elif entrant.rough < self.best + next(margins, -math.inf):
                self.left_out.pop(entrant.name.rpartition(" of ")[0], None)
                self._fit(entrant, _MIXTURE_TOLERANCE)

    def _fit(self, entrant: _Entrant, usual: float) -> None:
        behind, rng = max(entrant.rough - self.best, 0), np.random.default_rng(self.seed)
        effort = Effort(min(usual * (1 + behind / _NATS_BEHIND), _LOOSEST), 1, rng)
        if self.tolerance is not None:
            effort = Effort(self.tolerance, _PATIENCE, rng)
        problem, whole = entrant.problem, entrant.problem.whole_tally(self.data)
        posterior = problem.integral(problem.observed, entrant.peak, effort)
        least = entrant.cost - posterior.points.log_z - _ERRORS * posterior.whole_error
        if least > self.best + _NO_SHARE and whole.size <= _MOST_KEPT:
            self.outsiders.append(partial(entrant.candidate, posterior, whole, effort))
        else:
            self.fitted.append(entrant.candidate(posterior, whole, effort))

"""`fit_distribution`: fit every family that can describe the values, and rank them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from mmlfit.core.arrays import as_count, as_positive
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.progress import track
from mmlfit.core.score import Candidate
from mmlfit.core.transforms import SCALE_LOG_WIDTH
from mmlfit.distributions.families import FAMILIES, FLAT, POSITIVE, REAL
from mmlfit.distributions.message import Effort, fit_family, fit_uniform
from mmlfit.distributions.mixture_screen import ROUGH_MARGIN, screened_mixtures
from mmlfit.distributions.peak import PosteriorPeak
from mmlfit.distributions.problem import CellProblem
from mmlfit.distributions.result import DistributionComparison
from mmlfit.distributions.sample import SampleValues, read_sample
from mmlfit.distributions.single import SingleFamily
from mmlfit.distributions.sketch import Sketch
from mmlfit.distributions.trials import trials_cost
from mmlfit.distributions.uniform import UniformProblem
from mmlfit.histograms.binning import find_bins
from mmlfit.inference.results.fit import Fit

MIXTURES = {"normal mixture": REAL, "lognormal mixture": POSITIVE}

# The error wanted by default of the leader's length, for each parameter. It grows by its own size
# for every so many nats that a family is behind, up to a limit.
_TOLERANCE_EACH, _NATS_BEHIND, _LOOSEST = 0.01, 2.0, 0.3
# A mixture's lesser modes leave about this much in any short sample.
_MIXTURE_TOLERANCE = 0.2
# A mixture is fitted if the normal at its peak brings it within this many nats of the best.
_MARGIN = 3.0
# Where the logarithms have a smaller deviation, their components have no skew that could show.
_NARROW = 0.05
# A tolerance that the user gave is worth so many times the usual effort.
_PATIENCE = 20


class _Entrant(NamedTuple):
    """A family whose peak has been found, which gives a rough score."""

    name: str
    cost: float
    problem: CellProblem
    peak: PosteriorPeak

    @property
    def rough(self) -> float:
        return self.cost - self.peak.log_mass


def fit_distribution(
    x: Any,
    families: Sequence[str] | None = None,
    *,
    weights: Any = None,
    precision: float | None = None,
    max_components: int = 6,
    tolerance: float | None = None,
    seed: int = 0,
) -> DistributionComparison:
    """Rank common distributions, and mixtures, by the length of their message for x.

    x holds values, or is SciPy's ``CensoredData``. ``weights`` say how often each was seen.
    ``families`` names those to try, by default all. The values are coded at their recording
    ``precision``, inferred unless given, so that counts and densities compete fairly.
    """
    names, data = _names(families), read_sample(x, weights, precision)
    tolerance, seed = as_positive(tolerance, "tolerance"), as_count(seed, "seed", 0)
    most = as_count(max_components, "max_components", 2) if MIXTURES.keys() & names else 1
    rounded = data.rounded
    if (spike := data.spike()) is not None:
        data = data.without(spike[0])
    ranking = _Ranking(data, math.log(len(names)), tolerance, seed)
    ranking.add_families([name for name in names if name in FAMILIES])
    ranking.add_mixtures([name for name in names if name in MIXTURES], most)
    if not ranking.fitted:
        raise ValueError("; ".join(f"{name}: {why}" for name, why in ranking.left_out.items()))
    misfit = _misfit(data, ranking.best - ranking.cost)
    ensemble, sketch = Ensemble.of(ranking.fitted), Sketch.of(data)
    return DistributionComparison(
        ensemble, data.precision, rounded, ranking.left_out, spike, misfit, data.censored, sketch
    )


class _Ranking:
    """The fits so far, and why others were left out. Each family has the same ``cost`` to name."""

    def __init__(self, data: SampleValues, cost: float, tolerance: float | None, seed: int) -> None:
        self.data, self.cost, self.tolerance, self.seed = data, cost, tolerance, seed
        self.fitted: list[Candidate[Fit]] = []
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
                problem = SingleFamily(family, self.data)
                cost = self.cost + sum(map(trials_cost, problem.layout.known.values()))
                if (peak := problem.posterior_peak()) is None:
                    self.left_out[family.name] = "it cannot have given all of the values"
                else:
                    self.entrants.append(_Entrant(family.name, float(cost), problem, peak))

    def add_mixtures(self, names: list[str], most: int) -> None:
        """Then fit every entrant, the likeliest first, so that each knows how far behind it is."""
        screened = []
        for name in names:
            if (obstacle := MIXTURES[name].obstacle(self.data)) is not None:
                self.left_out[name] = obstacle
                continue
            if MIXTURES[name] is POSITIVE and len(names) > 1 and self.data.log_moments[1] < _NARROW:
                self.left_out[name] = "the values vary so little that it is the normal mixture"
                continue
            self.left_out[name] = "a rough length puts it well behind"
            for rough, problem in screened_mixtures(self.data, most, MIXTURES[name] is POSITIVE):
                count = problem.layout.width // 3
                cost = self.cost + (count - 1) * math.log(2)
                screened.append((cost + rough, f"{name} of {count}", cost, problem))
        for rough, name, cost, problem in sorted(screened, key=lambda entry: entry[0]):
            leader = min([self.best, *(entrant.rough for entrant in self.entrants)])
            if rough < leader + ROUGH_MARGIN and (peak := problem.posterior_peak()) is not None:
                self.entrants.append(_Entrant(name, cost, problem, peak))
        for entrant in track(sorted(self.entrants, key=lambda one: one.rough), "Fitting"):
            kind = entrant.name.rpartition(" of ")[0]
            if not kind or entrant.rough < self.best + _MARGIN:
                self.left_out.pop(kind, None)
                self._fit(entrant)

    def _fit(self, entrant: _Entrant) -> None:
        usual = _TOLERANCE_EACH * len(entrant.peak.centre)
        usual = _MIXTURE_TOLERANCE if entrant.problem.multimodal else usual
        behind = max(entrant.rough - self.best, 0)
        effort = Effort(min(usual * (1 + behind / _NATS_BEHIND), _LOOSEST), 1, self.seed)
        if self.tolerance is not None:
            effort = Effort(self.tolerance, _PATIENCE, self.seed)
        fit = fit_family(entrant.name, entrant.problem, entrant.peak, self.data.observed, effort)
        self.fitted.append(Candidate(entrant.name, entrant.cost, fit.codelength, fit))


def _names(families: Sequence[str] | None) -> list[str]:
    known = [*FAMILIES, *MIXTURES]
    given = [families] if isinstance(families, str) else known if families is None else families
    # SciPy's name stands for the first family that it serves.
    spellings = {row.law.name: row.name for row in reversed(FAMILIES.values())}
    names = [str(name).lower().replace("generalized", "generalised") for name in given]
    names = [name if name in known else spellings.get(name, name) for name in names]
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        raise ValueError(f"families must be among {', '.join(known)}; not {unknown}")
    return list(dict.fromkeys(names))


def _misfit(data: SampleValues, length: float) -> float | None:
    """The nats by which a histogram's message is shorter than this one."""
    if data.censored:
        return None
    values, counts = data.observed.values, data.observed.counts
    bins = find_bins(values, None, counts, data.precision if data.rounded else None)
    cells = 0.0 if bins.precision else -data.n * math.log(data.precision)
    # The histogram takes its range as known. Like a family, it must name a scale; and each end.
    naming = math.log(SCALE_LOG_WIDTH) + 2 * math.log(data.n)
    return length - (bins.candidates[0].score + cells + naming)

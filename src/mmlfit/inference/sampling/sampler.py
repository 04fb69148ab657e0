"""Choose a route to weighted points: quadrature, importance sampling, or else tempering."""

import math
import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.quadrature import live_range, normal_cells
from mmlfit.inference.sampling import importance, tempering
from mmlfit.inference.sampling.importance import (
    ImportanceSampler,
    Witnesses,
    bounded,
    closeness,
    doubted,
    efficiency,
    pooled,
    refitted,
    trustworthy,
)
from mmlfit.inference.sampling.peaks import (
    Peak,
    across_ridges,
    climb,
    fenced,
    rugged_axes,
    scanned_starts,
    swept,
)
from mmlfit.inference.sampling.points import (
    NEGLIGIBLE_WEIGHT,
    WeightedPoints,
    effective_size,
    log_prior,
    normalised,
)
from mmlfit.inference.sampling.proposal import GaussianProposal, Symmetries, fit_proposal
from mmlfit.inference.sampling.tempering import POPULATIONS, Chains, NoSupportError
from mmlfit.models.contract import in_blocks

POINTS = 4096
"""The usual size of a first sample. With fewer, the default tolerances widen to match."""

DEFAULT_TOLERANCE = {"quadrature": 1e-4, "importance": 0.02, "tempering": 0.15}
"""The standard error at which each route stops, in nats, unless the user asks for another."""

# Limits on time and memory. Without a user's tolerance a sample grows by at most the last factor.
_MOST_DIMENSIONS, _MOST_NUMBERS, _DEFAULT_GROWTH = 200, 1 << 24, 4
# A larger sample is asked for with this margin, and grows by at most this factor at once. A user's
# tolerance keeps room for the error of a simulated divergence.
_MARGIN, _MOST_GROWTH, _TOLERANCE_SHARE = 1.1, 16, 0.8
# Shifted grids whose spread gives the error of quadrature.
_GRIDS = 8
# An exploring population, in all and for each coordinate; likewise its stages before it gives up.
_MOST_CHAINS, _CHAINS_PER_COORDINATE, _MOST_STAGES, _STAGES_PER_COORDINATE = 2048, 80, 80, 4
# Effects whose shape is measured, not fitted, need fewer chains by this share.
_KNOWN_SHARE = 0.8
# A single mode is sought from the best of so many draws.
_STARTING_DRAWS = 128
# A rough scan has a node for so many points of a first sample, and a fine one so many for each.
_POINTS_PER_NODE, _FINE_SCAN = 64, 4
# A sweep has so many points for each of a usual first sample. The best few are climbed from, if
# they lie so many nats below every chain.
_SWEEP, _SWEPT_STARTS, _DEEPER = 16, 3, 1
# A proposal lacks a peak if a draw there would outweigh the usual one by so many nats.
_UNCOVERED = 3
# An earlier chain may show a lost mode if it would by so many, and is among so many that most do.
_SUSPECT, _SUSPECTS = 1, 48
# Populations are added, up to so many, while each finds modes that the others missed, or there are
# too few chains for each mode to get a Gaussian of its own.
_MOST_POPULATIONS, _CHAINS_PER_MODE = 8, 200
# Tempering is repeated from its own result, at most so often, until two masses agree to so many
# standard errors.
_MOST_TEMPERINGS, _AGREEMENT = 4, 2
# A tempering from the prior is preferred if it finds more by its error, or else by so many nats.
_SURELY_MORE = 0.5
# A first sample needs so many points, and so many for each coordinate, however dear they are.
_FEWEST_POINTS, _FEWEST_EACH = 512, 100
# Within that, it may take about so many numbers: fewer for a ball, as no intervals hang on that.
_FIRST_NUMBERS, _FIRST_BALL_NUMBERS = 1 << 22, 1 << 20
# A proposal is refitted, at most so often, until its efficiency is good or gains under this factor.
# One that cannot be trusted may stall so many times.
_MOST_REFITS, _GOOD, _LEAST_GAIN, _MOST_STALLS = 14, 0.35, 1.2, 3
# Some tails stay heavy, as that of a spike on one datum does. So many stalled rounds are pooled.
_POOLED_ROUNDS = 5
# A proposal need not be refitted if its error is within this factor of the aim.
_NEAR_AIM = 1.4
# With fewer effective points than this after a refit, it is nowhere near. With this share of the
# fewest points, a sample can steer a search.
_LOST, _STEERING = 3, 0.25
# Below this efficiency a shape needs many components, and so many points to place them.
_POOR = 0.1
# Each coordinate's tail gets a guard in these dimensions. In more, the guards would cost too much.
_GUARDED_DIMENSIONS = range(3, 33)
# Components so many deviations apart are separate modes. From so many on, one may have been missed,
# which shows if this share of new chains would each take this share of the sample's weight.
_APART, _MANY_MODES, _STRAY_SHARE, _STRAY_WEIGHT = 5, 3, 0.02, 1 / 16


@dataclass(frozen=True)
class EnergySampler:
    """Samples the prior times ``exp(-energy)``, in so many dimensions, to a standard error.

    ``cost`` is the numbers that one point's energy needs. Unless ``for_ball``, only the total mass
    must meet the tolerance.
    """

    energy: Objective
    dimension: int
    rng: np.random.Generator
    tolerance: float | None = None
    points: int = POINTS
    cost: int = 1
    for_ball: bool = True
    symmetries: Symmetries = field(default_factory=Symmetries)

    def sample(
        self,
        unimodal: bool,
        guess: GaussianProposal | None = None,
        starts: FloatArray | None = None,
    ) -> WeightedPoints:
        """Take the cheapest route that passes its checks.

        A guess is a proposal to try first; starts are points near a peak, or near the only one.
        """
        if self.dimension > _MOST_DIMENSIONS:
            raise ValueError(
                f"the model has {self.dimension} free parameters and no closed form; the samplers "
                f"take at most {_MOST_DIMENSIONS}"
            )
        if self.dimension == 0:
            only = np.empty((1, 0))
            return WeightedPoints(only, self.energy(only), np.zeros(1), 1, "exact")
        if unimodal and self.dimension == 1:
            return self.by_quadrature()
        if guess is None and unimodal:
            draws = self.rng.standard_normal((_STARTING_DRAWS, self.dimension))
            guess = self.around_mode(draws if starts is None else starts)
        if guess is not None and self.symmetries.multipliers:
            guess = guess.with_effects(self.energy, self.symmetries.multipliers, self.rng)
        if guess is not None and self.accepts(sample := self.by_importance(guess)):
            return sample
        chains = self.explore()
        if chains.power < 1:
            return self.far_from_prior(chains)
        proposal, latent = self.with_missed_modes(self.with_hidden_peaks(chains, starts), chains)
        sample = self.by_importance(proposal, latent)
        if self.accepts(sample):
            return sample
        return self.checked_from_prior(self.by_tempering(proposal, sample), chains)

    @property
    def _effects(self) -> list[int]:
        return sorted({axis for one in self.symmetries.multipliers for axis in one.effects})

    @property
    def _chains(self) -> int:
        free = self.dimension - _KNOWN_SHARE * len(self._effects)
        return int(np.clip(_CHAINS_PER_COORDINATE * free, self.points // 8, _MOST_CHAINS))

    @property
    def _tempered_chains(self) -> int:
        return max(self.points // 2, self._chains)

    @property
    def _fewest(self) -> int:
        return max(_FEWEST_POINTS, _FEWEST_EACH * self.dimension)

    def affordable(self, size: int) -> int:
        """A first sample's size, halved while its points are dear."""
        most = _FIRST_BALL_NUMBERS if self.for_ball else _FIRST_NUMBERS
        while size * self.cost > most and size >= 2 * self._fewest:
            size //= 2
        return size

    def explore(self) -> Chains:
        stages = _MOST_STAGES + _STAGES_PER_COORDINATE * self.dimension
        brief = bool(self.symmetries.multipliers)
        return tempering.explore(
            self.energy, self.dimension, self._chains, self.rng, stages, self.symmetries, brief
        )

    def with_hidden_peaks(self, chains: Chains, starts: FloatArray | None) -> FloatArray:
        """The population, with draws from any peaks that scans find, each by its mass."""
        latent, best = chains.latent, chains.best
        rugged = rugged_axes(self.energy, best, self.points // _POINTS_PER_NODE)
        # A peak along one axis may show only once another is right, so they are scanned twice.
        for axis in np.tile(rugged, min(len(rugged), 2)):
            found = scanned_starts(self.energy, latent, axis, _FINE_SCAN * self.points, self.rng)
            latent = self.joined(latent, found if starts is None else np.vstack([starts, found]))
        size = min(_SWEEP * self.points**2 // POINTS, _MOST_NUMBERS // self.cost)
        found = swept(latent, self._effects, size, self.rng)
        found = found if starts is None else np.vstack([starts, found])
        if not len(found):
            return latent
        energies = in_blocks(self.energy, found, self.dimension)
        lowest = np.argsort(energies)[:_SWEPT_STARTS]
        deep = lowest[energies[lowest] < self.energy(latent).min() - _DEEPER]
        return self.joined(latent, found[deep])

    def joined(self, latent: FloatArray, starts: FloatArray) -> FloatArray:
        """A population that holds both the old one and the peaks above these points."""
        climbed = (climb(fenced(self.depth, start), start, strict=False) for start in starts)
        if not (peaks := list(filter(None, climbed))):
            return latent
        proposal, tops = self.fitted_to(latent), np.array([peak.mean for peak in peaks])
        # A peak that the population holds already would be counted twice.
        excess = self.excess(proposal, tops, latent)
        if not (peaks := list(compress(peaks, excess > _UNCOVERED))):
            return latent
        old, new = (
            ImportanceSampler(self.energy, own, self.rng).draw(self.points)
            for own in (proposal, self.around(peaks))
        )
        share = normalised(np.array([importance.usual_log_z(old), importance.usual_log_z(new)]))[1]
        count = round(share * len(latent))
        staying = self.rng.permutation(latent)[count:]
        return np.vstack([staying, importance.evened(new, count, self.rng)])

    def fitted_to(self, latent: FloatArray, repeats: int = 2) -> GaussianProposal:
        """A proposal for chains, of which about so many are worth one independent draw."""
        weights = np.full(len(latent), 1 / len(latent))
        return fit_proposal(latent, weights, len(latent) / repeats, self.energy, self.symmetries)

    def excess(self, proposal: GaussianProposal, new: FloatArray, chains: FloatArray) -> FloatArray:
        """By how many nats a draw at each new point would outweigh one at the median chain."""
        latent = np.vstack([new, chains])
        log_weights = proposal.log_masses(proposal.matched(latent)) - self.energy(latent)
        return log_weights[: len(new)] - np.median(log_weights[len(new) :])

    def depth(self, latent: FloatArray) -> FloatArray:
        return self.energy(latent) - log_prior(latent)

    def by_quadrature(self) -> WeightedPoints:
        low, high = live_range(lambda nodes: -self.energy(nodes[:, None]))

        def draw(size: int) -> WeightedPoints:
            each = size // _GRIDS
            places = (np.arange(each) + self.rng.random((_GRIDS, 1))).ravel() / each
            nodes, log_mass = normal_cells(low, high, places)
            latent = nodes[:, None]
            return WeightedPoints(latent, self.energy(latent), log_mass, _GRIDS, "quadrature")

        sample = draw(size := self.affordable(2 * self.points))
        if sample.log_z == -np.inf:
            raise NoSupportError("no point on a grid over the prior")
        return self.refined(sample, draw, size)

    def accepts(self, sample: WeightedPoints) -> bool:
        """Pooled rounds are kept if they are as good as tempering aims to be."""
        wanted = self.aim(replace(sample, route="tempering"))
        pooled_enough = sample.rounds > 1 and self.error(sample) < wanted
        return pooled_enough or self._steers(sample) or trustworthy(sample)

    def _steers(self, sample: WeightedPoints) -> bool:
        """Whether no error is asked for, and the points are enough to steer a search."""
        enough = effective_size(sample.weights) > _STEERING * self._fewest
        return self.tolerance == math.inf and enough

    def by_importance(
        self, proposal: GaussianProposal, chains: FloatArray | None = None
    ) -> WeightedPoints:
        """Adapt the proposal while that helps. The last sample may not be `trustworthy`.

        ``chains`` are draws from the target, which show what the proposal lacks.
        """
        # The usual size grows as the square root of the dimension, to the nearest power of 2.
        usual = self.points << int(math.log2(max(self.dimension / 4, 1)) / 2 + 0.5)
        size = self.points if self.symmetries.multipliers else self.affordable(usual)
        last, stalls, rounds = 0.0, 0, deque[WeightedPoints](maxlen=_POOLED_ROUNDS)
        known = None if chains is None else (chains, self.energy(chains))
        for attempt in range(1, _MOST_REFITS + 1):
            witnesses = known and Witnesses(*known, proposal)
            draw = ImportanceSampler(self.energy, proposal, self.rng, witnesses).draw
            sample, before = draw(size), last
            if sample.log_z == -np.inf or self._steers(sample):
                break
            if size < usual and efficiency(sample) * size < _GOOD * self._fewest:
                sample = draw(size := usual)  # A refit to few points would be worse still.
            last = closeness(sample)
            stalls += last < _LEAST_GAIN * before
            # Where only a thin horn is lacking, refits creep along it, and tempering would not.
            final = (stalls >= _MOST_STALLS and last < _POOR) or attempt == _MOST_REFITS
            # Chains that have not mixed give a first proposal too narrow for its error to show it.
            doubtful = chains is not None and attempt == 1 and not bounded(sample)
            settled = not doubtful and self._settled(sample, stalls > 0)
            if (final or settled) and trustworthy(sample):
                sample = self.refined(sample, draw, size, usual)
                if trustworthy(sample):  # More points may have met a region that it lacks.
                    break
            rounds.append(sample)
            if stalls >= _POOLED_ROUNDS and self.accepts(together := pooled(rounds)):
                return together
            if final or (attempt > 1 and efficiency(sample) * size < _LOST):
                break
            # A larger sample is still cheaper than tempering, where that would come next.
            if stalls and efficiency(sample) < _POOR and size < _DEFAULT_GROWTH * usual:
                size *= 2
            if stalls and not trustworthy(sample):
                spread = tempering.spread(self.energy, sample, self._chains, self.rng)
                witnesses = Witnesses(spread.latent, spread.energy, proposal)
            proposal = refitted(sample, self.energy, self.symmetries, witnesses)
            proposal = proposal.with_tails() if self.dimension in _GUARDED_DIMENSIONS else proposal
        return sample

    def _settled(self, sample: WeightedPoints, stalled: bool) -> bool:
        """Whether more points would now do more than a better proposal."""
        near = self.error(sample) < _NEAR_AIM * self.aim(sample)
        near &= self.for_ball or effective_size(sample.weights) > self.points / 2
        return sample.unseen < self.aim(sample) and (near or stalled or efficiency(sample) > _GOOD)

    def with_missed_modes(
        self, latent: FloatArray, chains: Chains
    ) -> tuple[GaussianProposal, FloatArray]:
        """Weights cannot show a mode that has no chain. The population's own past shows one that it
        lost on the way, and a new population one that it never met."""
        proposal, past = self.fitted_to(latent), chains.left_behind()
        excess = self.excess(proposal, past, latent)
        heaviest = np.argsort(-excess)[: min(_SUSPECTS, (excess > _SUSPECT).sum())]
        lost = across_ridges(self.energy, past[heaviest], chains.best)[:_SWEPT_STARTS]
        if (more := self.joined(latent, lost)) is not latent:
            proposal, latent = self.fitted_to(more), more
        for _ in range(_MOST_POPULATIONS):
            if (modes := _separate_modes(proposal)) < _MANY_MODES:
                break
            both = np.vstack([latent, self.explore().latent])
            stray = self.excess(proposal, both, latent) > math.log(_STRAY_WEIGHT * self.points)
            missed = stray[len(latent) :].mean() > stray[: len(latent)].mean() + _STRAY_SHARE
            proposal, latent = self.fitted_to(both), both
            if not missed and len(latent) > _CHAINS_PER_MODE * modes:
                break
        return proposal, latent

    def by_tempering(self, proposal: GaussianProposal, weighted: WeightedPoints) -> WeightedPoints:
        """Each result shapes a better proposal, which importance sampling may be able to use."""

        def draw(size: int) -> WeightedPoints:
            return tempering.tempered_sample(self.energy, proposal, size // POPULATIONS, self.rng)

        size, last = self._tempered_chains, None
        for _ in range(_MOST_TEMPERINGS):
            sample = draw(size)
            if last and abs(sample.log_z - last.log_z) < _AGREEMENT * math.hypot(
                sample.log_z_error, last.log_z_error
            ):
                break
            last, proposal = sample, self.fitted_to(sample.latent, repeats=8)
            if self.accepts(weighted := self.by_importance(proposal, sample.latent)):
                return weighted
        return doubted(self.refined(sample, draw, size), weighted)

    def checked_from_prior(self, sample: WeightedPoints, explorer: Chains) -> WeightedPoints:
        """Temperings from a proposal agree in missing what it lacks. The prior shows it."""
        if sample.route == "importance" and trustworthy(sample):
            return sample

        def draw(size: int) -> WeightedPoints:
            return tempering.retraced_sample(explorer, size // POPULATIONS, self.rng)

        other = draw(size := self._tempered_chains)
        # Any sampler can miss mass, but none invents it.
        if (more := other.log_z - sample.log_z) > min(other.log_z_error, _SURELY_MORE):
            return self.refined(other, draw, size)
        return sample.lacking(max(more, 0.0))

    def far_from_prior(self, chains: Chains) -> WeightedPoints:
        """Cooling would take too long to arrive, so descend the rest of the way."""
        guess = self.around_mode(chains.latent)
        if guess is None or not self.accepts(sample := self.by_importance(guess)):
            raise ValueError("the data lie too far out in the prior's tail: widen the priors")
        return sample

    def around_mode(self, starts: FloatArray) -> GaussianProposal | None:
        """The Gaussian at the mode below the best of these points, if there is one."""
        peak = climb(self.depth, starts[np.argmin(self.depth(starts))])
        return peak and self.around([peak])

    def around(self, peaks: list[Peak]) -> GaussianProposal:
        means, factors, log_masses = map(np.array, zip(*peaks, strict=True))
        shares = normalised(log_masses)
        kept = shares > NEGLIGIBLE_WEIGHT
        mixture = GaussianProposal(shares[kept], means[kept], factors[kept])
        if self.symmetries.components is None:
            return mixture.guarded()
        return self.fitted_to(mixture.draws(self._chains, self.rng), repeats=1)

    def error(self, sample: WeightedPoints) -> float:
        return sample.error if self.for_ball else sample.log_z_error

    def aim(self, sample: WeightedPoints) -> float:
        if self.tolerance:
            return _TOLERANCE_SHARE * self.tolerance
        return DEFAULT_TOLERANCE[sample.route] * math.sqrt(POINTS / self.points)

    def refined(
        self,
        sample: WeightedPoints,
        draw: Callable[[int], WeightedPoints],
        size: int,
        usual: int = 0,
    ) -> WeightedPoints:
        """Draw larger samples until the error is small enough, or a limit is reached."""
        aim, most = self.aim(sample), _DEFAULT_GROWTH * max(size, usual)
        if self.tolerance:
            most = _MOST_NUMBERS // (self.dimension + 3)
        while self.error(sample) > aim and 2 * size <= most:
            wanted = min(_MARGIN * (self.error(sample) / aim) ** 2, _MOST_GROWTH)
            if size < usual:  # The points are dear, and a sample grows without waste.
                wanted = 2
            size <<= min(math.ceil(math.log2(wanted)), int(math.log2(most / size)))
            sample = draw(size)
        if self.tolerance and self.error(sample) > self.tolerance:
            message = f"the error is {self.error(sample):.2g} nats at the limit of {size:,} points"
            warnings.warn(f"tolerance={self.tolerance:g} was not reached: {message}", stacklevel=2)
        return sample


def _separate_modes(proposal: GaussianProposal) -> int:
    """The number of groups of components that do not touch."""
    from scipy.sparse.csgraph import connected_components

    count = proposal.fitted
    if count < _MANY_MODES:
        return count
    terms = replace(proposal, warp=None).log_terms(proposal.means[:count])[:count]
    distance = np.sqrt(np.maximum(2 * (proposal.log_heights[:count, None] - terms), 0))
    touching = distance < _APART + math.sqrt(proposal.means.shape[1])
    return int(connected_components(touching, directed=False)[0])

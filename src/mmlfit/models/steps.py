"""A level that jumps, in normal noise."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray, as_count
from mmlfit.core.ball import Ball, Transform
from mmlfit.core.extremes import LOG_ZERO
from mmlfit.core.intervals import Intervals, NormalTails
from mmlfit.core.quadrature import live_range, log_sum, normal_cells
from mmlfit.kernels.cutpoints.chains import fixed_chain
from mmlfit.kernels.cutpoints.draws import draw_bounds
from mmlfit.kernels.cutpoints.priors import LevelPrior, new_track, prior_of
from mmlfit.kernels.cutpoints.recursion import Chain
from mmlfit.kernels.cutpoints.search import find_count
from mmlfit.kernels.cutpoints.track import Track
from mmlfit.models.contract import COARSE_NOISE, FINE_NOISE, Family, Problem, in_blocks
from mmlfit.models.cutpoints.positions import as_cuts
from mmlfit.models.cutpoints.problem import CutProblem, segment_sums
from mmlfit.models.general.densities import blurred
from mmlfit.models.layout import Layout
from mmlfit.models.linear import data_scale
from mmlfit.models.prior_maps import IndependentNormals, Prior, default_scale
from mmlfit.models.priors import TINY, as_parameter, bounded

# An unknown sd is integrated over this many nodes.
_NODES = 32
# Past this many values in all, sums of squares come from running sums, which lose a few digits.
_MOST_DIRECT = 100_000
# A divergence between rounded values is summed over the cells within so many deviations.
_CELL_REACH = 7
# Among more unknown cuts, the general samplers take minutes and can lose the best.
_MOST_SAMPLED_CUTS = 2


class Steps(Family):
    """A mean that takes a new ``level`` at each of ``changes`` cuts, with noise of one ``sd``.

    A cut is the index of a segment's first point, and all choices of ``cuts`` are equally
    likely. By default levels are normal with the data's mean and spread, and ``sd`` log-uniform.
    """

    scaled_defaults = ("level", "sd")

    def __init__(self, changes: int, level: Any = None, sd: Any = None, cuts: Any = None) -> None:
        super().__init__(cuts=cuts, level=level, sd=sd)
        self.changes = as_count(changes, "the number of changes", 0)
        self._level = None if level is None else as_parameter("level", level, (self.changes + 1,))
        self._sd = None if sd is None else bounded("sd", sd, TINY)

    def arguments(self) -> list[str]:
        return [str(self.changes)]

    def given(self, y: Any, X: Any = None, precision: float | None = None) -> Problem:
        y = self.observations(y, X)
        if len(y) <= self.changes:
            raise ValueError(f"{self.changes} changes need more than {len(y)} values")
        level, unit = self._level, data_scale(y)
        parameters = {
            "cuts": as_cuts(self.parameters["cuts"], self.changes, len(y)),
            "level": IndependentNormals(y.mean(), unit, (self.changes + 1,))
            if level is None
            else level,
            "sd": bounded("sd", default_scale(unit), TINY) if self._sd is None else self._sd,
        }
        layout = Layout(parameters)
        few = "cuts" in layout.known or self.changes <= _MOST_SAMPLED_CUTS
        if precision and few and _is_coarse(y, layout, FINE_NOISE * precision):
            return _RoundedLevels(y, layout, precision)
        return _Levels(y, layout, precision)


def _is_coarse(y: FloatArray, layout: Layout, least: float) -> bool:
    """Whether the noise may be below the least, so that values need their cells' probabilities."""
    if "sd" in layout.known:
        return bool(layout.known["sd"] < least)
    if y.std() < least:
        return True
    parts = np.split(y, _rough_cuts(y, layout))
    return sum(len(part) * part.var() for part in parts) < len(y) * least**2


def _rough_cuts(y: FloatArray, layout: Layout) -> IntArray:
    if "cuts" in layout.known:
        return layout.known["cuts"].astype(np.int64)
    noise = data_scale(np.diff(y, prepend=y[0])) / math.sqrt(2)
    track = new_track(LevelPrior(noise**-2, y.mean(), data_scale(y)), y[None])
    return find_count(track, layout.priors["cuts"].dimension, lambda k: math.log(len(y))).cuts


class _Levels(CutProblem):
    """An unknown sd is integrated over nodes. It scales b in the recursion for the levels."""

    varying = True

    def __init__(self, y: FloatArray, layout: Layout, precision: float | None) -> None:
        super().__init__(y, layout, precision)
        level, sd = layout.priors.get("level"), layout.priors.get("sd")
        alike = (
            isinstance(level, IndependentNormals)
            and not np.ptp(level.mean)
            and not np.ptp(level.sd)
        )
        self.size, self.conjugate = self.n, alike and not (sd and sd.discrete)
        self.passes = _NODES if sd else 1

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        sd = self.layout.split(points)["sd"][:, 0]
        misfit = self._squares(self.y, points) / sd**2
        return self.log_cell - self.n * np.log(math.sqrt(2 * math.pi) * sd) - misfit / 2

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        sd = self.as_recorded(self.layout.split(points)["sd"][:, 0])
        ratio = (self.as_recorded(self._sd(stated)) / sd) ** 2
        misfit = self._squares(self._curve(stated), points) / sd**2
        return (self.n * (ratio - 1 - np.log(ratio)) + misfit) / 2

    def as_recorded(self, sd: Any) -> Any:
        """The noise, as the divergence sees it."""
        return sd

    def ball(self, stated: FloatArray) -> Ball | None:
        if self.precision and self._sd(stated) < COARSE_NOISE * self.precision:
            raise ValueError(
                f"the noise, {self._sd(stated):.2g}, is under half the precision, at which Steps "
                f"finds at most {_MOST_SAMPLED_CUTS} cuts: give their places as cuts="
            )
        return super().ball(stated)

    def simulate(self, stated: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.rounded(rng.normal(self._curve(stated), self._sd(stated)))

    def predict(self, points: FloatArray, X: Any) -> FloatArray:
        if X is not None:
            raise ValueError("Steps takes no covariates X")
        return self._curves(points)

    def distribution(self, stated: FloatArray) -> Any:
        from scipy.stats import norm

        return norm(self._curve(stated), self._sd(stated))

    def track(self, stated: FloatArray | None) -> Track:
        if stated is None:
            return self._track(self.y, self._data_sd)
        return self._track(self._curve(stated), self._sd(stated))

    def integral(self, chain: Chain, stated: FloatArray | None) -> Transform:
        sd, log_mass = self._nodes(chain, stated)[1:]
        return lambda b: log_sum(self._terms(chain, stated, sd, b) + log_mass)

    def draw(
        self, chain: Chain, stated: FloatArray | None, size: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        latent, nodes, log_mass = self._nodes(chain, stated)
        terms = self._terms(chain, stated, nodes, np.ones(1))[0] + log_mass
        node = rng.choice(len(nodes), size, p=np.exp(terms - log_sum(terms)))
        bounds, values = np.tile(chain.places[chain.anchors], (size, 1)), chain.track.value[0]
        for j in np.unique(node) if len(chain.members) > len(chain.anchors) else ():
            scaled = chain.on(self._track(values, nodes[j]))
            bounds[node == j] = draw_bounds(scaled, (node == j).sum(), rng)
        sd = nodes[node, None]
        if len(nodes) > 1:
            within = (latent[1] - latent[0]) * rng.uniform(-0.5, 0.5, size)
            sd = self.layout.priors["sd"].from_latent((latent[node] + within)[:, None])
        centre, spread = self._level_prior
        variance = 1 / (np.diff(bounds) / sd**2 + 1 / spread**2)
        mean = centre + variance * segment_sums(values - centre, bounds) / sd**2
        level = rng.normal(mean, np.sqrt(variance))
        return {"cuts": bounds[:, 1:-1], "level": level, "sd": sd}

    def _terms(self, chain: Chain, stated: FloatArray | None, sd: FloatArray, b: Any) -> Any:
        """The integral over cuts and levels, (b, sd)."""
        scaled = np.multiply.outer(b, 1 / (sd**2 * prior_of(chain.track).precision[0]))
        if stated is None:
            own = self.log_cell - self.n * np.log(math.sqrt(2 * math.pi) * sd)
        else:
            ratio = (self._sd(stated) / sd) ** 2
            own = self.n * (np.log(ratio) + 1 - ratio) / 2
        return chain.log_sum(scaled.ravel()).reshape(scaled.shape) + np.multiply.outer(b, own)

    def _nodes(self, chain: Chain, stated: FloatArray | None) -> tuple[FloatArray, ...]:
        """Latent values of the sd, the sd there, and their masses."""
        if "sd" in self.layout.known:
            return np.zeros(1), np.ravel(self.layout.known["sd"]), np.zeros(1)
        prior: Prior = self.layout.priors["sd"]
        held = fixed_chain(chain.track, chain.places[chain.anchors[1:-1]])

        def height(latent: FloatArray) -> FloatArray:
            sd = prior.from_latent(latent[:, None])[:, 0].clip(1e-100, 1e100)
            return self._terms(held, stated, sd, np.ones(1))[0]

        latent, log_mass = normal_cells(*live_range(height), (np.arange(_NODES) + 0.5) / _NODES)
        return latent, prior.from_latent(latent[:, None])[:, 0], log_mass

    def _track(self, values: FloatArray, sd: float) -> Track:
        return new_track(LevelPrior(sd**-2, *self._level_prior), values[None])

    @cached_property
    def _level_prior(self) -> tuple[float, float]:
        prior = self.layout.priors["level"]
        assert isinstance(prior, IndependentNormals)
        return prior.mean[0], prior.sd[0]

    @cached_property
    def _data_sd(self) -> float:
        """The posterior's sd, roughly, from which the best cuts and their windows are found."""
        if "sd" in self.layout.known:
            return float(self.layout.known["sd"])
        chain = fixed_chain(
            self._track(self.y, data_scale(self.y)), _rough_cuts(self.y, self.layout)
        )
        _, sd, log_mass = self._nodes(chain, None)
        return float(sd[np.argmax(self._terms(chain, None, sd, np.ones(1))[0] + log_mass)])

    def _sd(self, stated: FloatArray) -> float:
        return float(self.layout.split(stated)["sd"][0, 0])

    def _curve(self, stated: FloatArray) -> FloatArray:
        return self._curves(stated)[0]

    def _curves(self, points: FloatArray) -> FloatArray:
        level, lengths = self.layout.split(points)["level"], np.diff(self.bounds(points))
        return np.repeat(level.ravel(), lengths.ravel()).reshape(len(level), -1)

    def _squares(self, values: FloatArray, points: FloatArray) -> FloatArray:
        """The sum of squares between some values and each point's means."""
        if len(points) * self.n < _MOST_DIRECT:
            return ((self._curves(points) - values) ** 2).sum(axis=1)
        bounds, level = self.bounds(points), self.layout.split(points)["level"]
        centred, level = values - values.mean(), level - values.mean()
        cross = level * (np.diff(bounds) * level - 2 * segment_sums(centred, bounds))
        return np.maximum(centred @ centred + cross.sum(axis=1), 0)


class _RoundedLevels(_Levels):
    """Each value has its cell's probability. No prior is conjugate to that."""

    likelihood_only = ("y", "values", "keys")
    precision: float

    def __init__(self, y: FloatArray, layout: Layout, precision: float) -> None:
        super().__init__(y, layout, precision)
        self.conjugate, self.origin = False, y[0]
        self.values, places = np.unique(y, return_inverse=True)
        # In this order, each value's rows within a segment lie together.
        self.keys = np.sort(places * self.n + np.arange(self.n))

    def log_likelihood(self, points: FloatArray) -> FloatArray:
        def of_block(block: FloatArray) -> FloatArray:
            counts = np.diff(self.keys.searchsorted(self.bounds(block)[..., None] + starts), axis=1)
            (point, segment, cell), (_, level, sd) = counts.nonzero(), self._parts(block)
            logs = self._log_masses(self.values[cell], level[point, segment], sd[point, 0])
            return np.bincount(point, counts[point, segment, cell] * logs).astype(np.float64)

        starts = self.n * np.arange(len(self.values))
        return in_blocks(of_block, points, len(starts) * self.layout.width)

    def divergence(self, stated: FloatArray, points: FloatArray) -> FloatArray:
        """Summed over the cells near each stated level, in each run where neither has a cut."""
        if self._sd(stated) >= self.precision:
            return super().divergence(stated, points)
        own_cuts, own_level, own_sd = self._parts(stated)
        reach = math.ceil(_CELL_REACH * own_sd.item() / self.precision)
        nearest = np.rint((own_level.T - self.origin) / self.precision)
        values = self.origin + self.precision * (nearest + np.arange(-reach, reach + 1))
        own = self._log_masses(values, own_level.T, own_sd)

        def of_block(block: FloatArray) -> FloatArray:
            cuts, level, sd = self._parts(block)
            ends = np.sort(np.hstack([self.bounds(block), own_cuts.repeat(len(block), axis=0)]))
            point, run = np.diff(ends).nonzero()
            first = own_cuts[0].searchsorted(ends[point, run], side="right")
            second = (cuts[point] <= ends[point, run, None]).sum(axis=1)
            others = self._log_masses(values[first], level[point, second, None], sd[point])
            terms = (np.exp(own)[first] * (own[first] - others)).sum(axis=1)
            return np.maximum(np.bincount(point, np.diff(ends)[point, run] * terms), 0)

        return in_blocks(of_block, points, 2 * values.size)

    def ball(self, stated: FloatArray) -> None:
        return None

    def as_recorded(self, sd: Any) -> Any:
        return blurred(sd, self.precision)

    def _parts(self, points: FloatArray) -> list[FloatArray]:
        return list(self.layout.split(points).values())

    def _log_masses(self, values: FloatArray, level: FloatArray, sd: FloatArray) -> FloatArray:
        cells = Intervals(values, np.ones(1)).rounded(self.precision)
        return np.maximum(cells.log_probabilities(NormalTails(level, sd)), LOG_ZERO)

"""Local searches for the point with the shortest message."""

import math
from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import best_ball, gamma_penalty
from mmlfit.core.compiled import compiled
from mmlfit.core.descent import Minimum, minimise
from mmlfit.core.extremes import HUGE, NO_WEIGHT
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.fisher import FisherCells
from mmlfit.inference.modes import Basin, find_basins
from mmlfit.inference.sampling.peaks import fenced
from mmlfit.inference.sampling.points import (
    WeightedPoints,
    effective_size,
    log_prior,
    moments,
    normalised,
)

# Discrete parameters are held at so many of their likeliest values, among so many draws.
_DISCRETE_STARTS, _DISCRETE_DRAWS = 4, 1000
# The gains in nats at which a search stops, each as fine as its lengths are smooth.
_MML87_GAIN, _EXACT_GAIN, _LIKELIHOOD_GAIN = 1e-11, 1e-7, 1e-6
# Draws whose best likelihood is a floor for the search's.
_LIKELIHOOD_DRAWS = 256
# A search keeps as many points as so many numbers allow, within this range, but no fewer than the
# last for each coordinate. Parts of a mode are compared on the first number of the range.
_MOST_NUMBERS, _POINTS_RANGE, _POINTS_EACH = 1 << 20, (512, 8192), 128
# They are redrawn, at most so often, when a ball has under this share of their effective size.
_MOST_SAMPLES, _LEAST_COVER = 4, 0.25
# After a descent of fewer nats, a second could gain nothing that matters.
_WORTH_REDRAWING = 0.3
# From so many dimensions on, few points fall in a ball, and the gamma form steers more steadily.
_GAMMA_FORM_FROM = 10
# So it does where their divergences have this variance, as they have far out in a prior's tail.
_WIDE_VARIANCE = 20
# A search on m effective points in k dimensions ends about k / 2m nats above the minimum.
_MOST_SHORTFALL = 0.015
# Another part of a mode is tried if it starts so many nats shorter than the centre's descent ended,
# and that ended twice as many above the one-part length.
_CLEARLY = 0.5


def shortest_mml08(analysis: Analysis, basin: Basin) -> Minimum:
    """Descend from a mode. Discrete parameters are held at each of their likeliest values."""
    found = [_descend(analysis, *start) for start in _starts(analysis, basin)]
    best = min(found, key=lambda minimum: minimum.value)
    if (other := _better_part(analysis, basin, best.value)) is not None:
        found += [_descend(analysis, *start) for start in _starts(analysis, other)]
    return min(found, key=lambda minimum: minimum.value)


def shortest_mml87(analysis: Analysis, basin: Basin) -> Minimum:
    cells = FisherCells(analysis.problem)

    def penalties(latent: FloatArray, points: FloatArray) -> FloatArray:
        return np.array([cells.cell(row).penalty for row in latent])

    return minimise(_with_likelihood(analysis, penalties), basin.peak, basin.factor, _MML87_GAIN)


def highest_likelihood(analysis: Analysis) -> float:
    """The greatest log-likelihood that the posterior's heaviest mode leads to."""
    best = analysis.problem.log_likelihood(analysis.draws[:_LIKELIHOOD_DRAWS]).max()
    if analysis.layout.discrete.all():
        return float(best)
    objective = _with_likelihood(analysis, lambda latent, points: np.zeros(len(latent)))
    start, factor = _starts(analysis, find_basins(analysis)[0])[0]
    return max(float(best), -minimise(objective, start, factor, _LIKELIHOOD_GAIN).value)


def _better_part(analysis: Analysis, basin: Basin, length: float) -> Basin | None:
    """A mode may hold a plateau, as where a scale is near 0, from which no descent gets away."""
    floor = analysis.one_part[0] - math.log(basin.weight)
    if len(basin.parts) < 2 or analysis.sampled is None or length < floor + 2 * _CLEARLY:
        return None
    near = analysis.layout.from_latent(basin.peak[None])[0]
    balls = _Balls(analysis, analysis.sampled.thinned(_POINTS_RANGE[0]), near)
    lengths = _with_likelihood(analysis, balls.penalties)(np.array([p for p, _ in basin.parts]))
    best = int(np.argmin(np.maximum(lengths, floor)))
    return Basin(*basin.parts[best], basin.weight) if lengths[best] < length - _CLEARLY else None


def _descend(analysis: Analysis, start: FloatArray, factor: FloatArray) -> Minimum:
    layout = analysis.layout
    stated = layout.from_latent(start[None])[0]
    if analysis.exact_ball(stated) is None:
        return _descend_on_points(analysis, start, factor)

    def penalties(latent: FloatArray, points: FloatArray) -> FloatArray:
        return np.array([ball.penalty for row in points if (ball := analysis.exact_ball(row))])

    return minimise(_with_likelihood(analysis, penalties), start, factor, _EXACT_GAIN)


def _descend_on_points(analysis: Analysis, latent: FloatArray, factor: FloatArray) -> Minimum:
    """Fixed weighted points make the penalty smooth. They are redrawn if the ball leaves them."""
    layout, sample, rough = analysis.layout, analysis.sampled, True
    for _ in range(_MOST_SAMPLES):
        stated = layout.from_latent(latent[None])[0]
        balls = None if sample is None else _Balls(analysis, sample, stated)
        if balls is None or not balls.cover(balls.size(stated)):
            sample = analysis.tilted(stated, analysis.guess(stated), rough)
            balls = _Balls(analysis, sample, stated)
        start, lengths = latent, _with_likelihood(analysis, balls.penalties)
        lengths = fenced(lengths, start) if analysis.problem.slow else lengths
        found = minimise(lengths, start, factor, balls.least_gain)
        latent, sample = found.point, None
        size = balls.size(layout.from_latent(latent[None])[0])
        if balls.cover(size) or lengths(start[None])[0] - found.value < _WORTH_REDRAWING:
            enough = max(2 * _MOST_SHORTFALL * size, _GAMMA_FORM_FROM)
            if not rough or layout.dimension < enough:
                break
            rough = False
    return found


class _Balls:
    """The best balls around nearby stated points, on one sample."""

    def __init__(self, analysis: Analysis, sample: WeightedPoints, near: FloatArray) -> None:
        size = int(np.clip(_MOST_NUMBERS // analysis.problem.cost, *_POINTS_RANGE))
        size = max(size, min(_POINTS_EACH * analysis.layout.dimension, _POINTS_RANGE[1]))
        self.sample, self.divergences = analysis.prepared(sample, near, size)
        self.integrated = analysis.integrated
        self.scanned = not self.integrated and analysis.layout.dimension < _GAMMA_FORM_FROM
        if self.scanned and self.sample.route != "quadrature":
            own = np.minimum(self.divergences(near[None]).T, HUGE)
            weights = normalised(self.sample.log_mass - own[:, 0])
            self.scanned = bool(weights.any() and moments(own, weights)[1].item() < _WIDE_VARIANCE)

    @property
    def least_gain(self) -> float:
        """Any less is lost in the noise of the points."""
        if self.sample.route == "quadrature":
            return max(self.sample.error**2, _EXACT_GAIN)
        return self.sample.latent.shape[1] / (4 * effective_size(self.sample.weights))

    def penalties(self, latent: FloatArray, points: FloatArray) -> FloatArray:
        """Each is raised by what a search can win from chance, so that it keeps to the points."""
        rows, log_mass = np.ascontiguousarray(self.divergences(points)), self.sample.log_mass
        best = np.array([best_ball(row, log_mass).penalty for row in rows if self.scanned])
        if self.scanned and self.sample.route == "quadrature":
            return best
        penalties, sizes = _gamma_form(rows, log_mass, *(self.integrated or (0.0, 0.0)))
        return (best if self.scanned else penalties) + latent.shape[1] / np.maximum(sizes, 1)

    def size(self, stated: FloatArray) -> float:
        """The independent draws that the points are worth for this ball."""
        return effective_size(normalised(self.sample.log_mass - self.divergences(stated[None])[0]))

    def cover(self, size: float) -> bool:
        """Whether the points suit a ball nearly as well as the target they were drawn for."""
        return size > _LEAST_COVER * effective_size(self.sample.weights)


@compiled
def _gamma_form(
    rows: FloatArray, log_mass: FloatArray, log_z: float, variance: float
) -> tuple[FloatArray, FloatArray]:
    """For each row of divergences, the penalty and the points' effective size.

    ``log_z`` and ``variance`` are added to the points' own.
    """
    penalties, sizes = np.full(len(rows), np.inf), np.zeros(len(rows))
    for place, row in enumerate(rows):
        top, origin = -np.inf, 0.0
        for i in range(row.size):
            if log_mass[i] - row[i] > top:
                top, origin = log_mass[i] - row[i], row[i]
        mass = squares = first = second = 0.0
        for i in range(row.size):
            if log_mass[i] - row[i] > top + NO_WEIGHT:
                weight, excess = math.exp(log_mass[i] - row[i] - top), row[i] - origin
                mass, squares = mass + weight, squares + weight * weight
                first, second = first + weight * excess, second + weight * excess * excess
        if mass:
            spread = max(second / mass - (first / mass) ** 2, 0.0)
            penalties[place] = gamma_penalty(log_z + top + math.log(mass), variance + spread)
            sizes[place] = mass * mass / squares
    return penalties, sizes


def _with_likelihood(
    analysis: Analysis, penalties: Callable[[FloatArray, FloatArray], FloatArray]
) -> Callable[[FloatArray], FloatArray]:
    """The length at latent rows. Penalties are asked for only where the data are possible."""

    def lengths(latent: FloatArray) -> FloatArray:
        points = analysis.layout.from_latent(latent)
        values = -analysis.problem.log_likelihood(points)
        possible = np.isfinite(values)
        if possible.any():
            values[possible] += penalties(latent[possible], points[possible])
        return np.where(possible & ~np.isnan(values), values, np.inf)

    return lengths


def _starts(analysis: Analysis, basin: Basin) -> list[tuple[FloatArray, FloatArray]]:
    layout = analysis.layout
    if not layout.discrete.any():
        return [(basin.peak, basin.factor)]
    points = analysis.draws[:_DISCRETE_DRAWS]
    latent = layout.to_latent(points)
    near = np.linalg.norm(np.linalg.solve(basin.factor, (latent - basin.peak).T), axis=0)
    inside = np.argsort(near)[: max(1, int(basin.weight * len(latent)))]
    latent, points = latent[inside], points[inside]
    heights = analysis.problem.log_likelihood(points) + log_prior(latent[:, ~layout.discrete])
    _, kinds, counts = np.unique(
        latent[:, layout.discrete], axis=0, return_inverse=True, return_counts=True
    )
    likeliest = np.argsort(-counts, kind="stable")[:_DISCRETE_STARTS]
    best = [np.argmax(np.where(kinds.ravel() == kind, heights, -np.inf)) for kind in likeliest]
    starts = [basin.peak, *latent[best]]
    return [(start, continuous_part(basin.factor, layout.discrete)) for start in starts]


def continuous_part(factor: FloatArray, discrete: np.ndarray) -> FloatArray:
    """Directions that leave the discrete coordinates alone."""
    return np.where(discrete[:, None], 0.0, factor)[:, ~discrete]

"""Local searches for the point with the shortest message, and for the posterior's centre."""

from collections.abc import Callable

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ball import best_ball
from mmlfit.core.descent import minimise
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.fisher import Quadratic
from mmlfit.inference.modes import Basin, find_basins
from mmlfit.inference.sampling.proposal import from_parts
from mmlfit.inference.sampling.sample import Sample, effective_size, log_prior, normalised

Found = tuple[FloatArray, float]
"""A latent point, and the length there."""

_DISCRETE_STARTS = 4


def shortest_mml08(analysis: Analysis, basin: Basin) -> Found:
    """Descend from a mode. Discrete parameters are held at each of their likeliest values."""
    found = [_descend(analysis, start, factor) for start, factor in _starts(analysis, basin)]
    return min(found, key=lambda pair: pair[1])


def shortest_mml87(analysis: Analysis, basin: Basin) -> Found:
    quadratic = Quadratic(analysis.problem)

    def penalties(latent: FloatArray, points: FloatArray) -> FloatArray:
        return np.array([quadratic.cell(row).penalty for row in latent])

    return minimise(_with_likelihood(analysis, penalties), basin.peak, basin.factor, 1e-11)[:2]


def highest_likelihood(analysis: Analysis) -> float:
    """The greatest log-likelihood that the posterior's heaviest mode leads to."""
    best = analysis.problem.log_likelihood(analysis.draws[:256]).max()
    if analysis.layout.discrete.all():
        return float(best)
    objective = _with_likelihood(analysis, lambda latent, points: np.zeros(len(latent)))
    start, factor = _starts(analysis, find_basins(analysis)[0])[0]
    return max(float(best), -minimise(objective, start, factor, 1e-6).value)


def ruled_out(analysis: Analysis, stated: FloatArray) -> bool:
    """Whether the point's mean divergence from posterior draws exceeds that of 99.9% of them."""
    draws = analysis.draws
    divergences = analysis.problem.divergence_to(draws[-64:])
    own, *others = divergences(np.vstack([stated, draws[:8]])).mean(axis=1)
    # Most points are plainly central, and a few draws show it.
    for more in (draws[8:64], draws[64:2000]):
        if own <= np.sort(others)[-2]:
            return False
        others.extend(divergences(more).mean(axis=1))
    return bool(own > np.quantile(others, 0.999, method="higher") + 1e-14)


def most_central(analysis: Analysis) -> FloatArray:
    """The point with the least mean divergence from posterior draws."""
    problem, layout, draws = analysis.problem, analysis.layout, analysis.draws
    best = draws[np.argmin(problem.divergence_to(draws[-64:])(draws[:128]).mean(axis=1))]
    divergences = problem.divergence_to(draws[-1024:], near=best)
    # In units of its own size, the mean divergence is as easy to minimise under any prior.
    unit = divergences(best[None]).mean() / layout.dimension
    if not 0 < unit < np.inf:
        return best
    latent = layout.to_latent(draws[:2000])
    factor = from_parts(latent, np.full((1, len(latent)), 1 / len(latent)), len(latent)).factors[0]
    centre = minimise(
        lambda rows: divergences(layout.from_latent(rows)).mean(axis=1) / unit,
        layout.to_latent(best[None])[0],
        _continuous(factor, layout.discrete),
        1e-4,
    )
    return layout.from_latent(centre.point[None])[0]


def _descend(analysis: Analysis, start: FloatArray, factor: FloatArray) -> Found:
    layout = analysis.layout
    stated = layout.from_latent(start[None])[0]
    if analysis.exact_ball(stated) is None:
        return _descend_on_points(analysis, start, factor)

    def penalties(latent: FloatArray, points: FloatArray) -> FloatArray:
        return np.array([ball.penalty for row in points if (ball := analysis.exact_ball(row))])

    return minimise(_with_likelihood(analysis, penalties), start, factor, 1e-7)[:2]


def _descend_on_points(analysis: Analysis, latent: FloatArray, factor: FloatArray) -> Found:
    """Fixed weighted points make the penalty smooth. They are redrawn if the ball leaves them."""
    layout, sample = analysis.layout, analysis.sampled
    found = None
    for _ in range(4):
        stated = layout.from_latent(latent[None])[0]
        balls = None if sample is None else _Balls(analysis, sample, stated)
        if balls is None or not balls.cover(stated):
            sample = analysis.tilted(stated, near_posterior=found is None, rough=True)
            balls = _Balls(analysis, sample, stated)
        # Gains below the square of the sample's error are noise.
        tolerance = max(balls.sample.error**2, 1e-7 if balls.sample.route == "quadrature" else 1e-4)
        found = minimise(_with_likelihood(analysis, balls.penalties), latent, factor, tolerance)
        latent = found.point
        if balls.cover(layout.from_latent(latent[None])[0]):
            break
        sample = None
    assert found is not None
    return found[:2]


class _Balls:
    """The best balls around nearby stated points, on one sample."""

    def __init__(self, analysis: Analysis, sample: Sample, near: FloatArray) -> None:
        self.sample = sample.thinned(int(np.clip(2**22 // analysis.problem.cost, 1024, 8192)))
        points = analysis.layout.from_latent(self.sample.latent)
        self.divergences = analysis.problem.divergence_to(points, near)

    def penalties(self, latent: FloatArray, points: FloatArray) -> FloatArray:
        rows = np.ascontiguousarray(self.divergences(points))
        return np.array([best_ball(row, self.sample.log_mass).penalty for row in rows])

    def cover(self, stated: FloatArray) -> bool:
        """Whether the points suit this ball nearly as well as the target they were drawn for."""
        weights = normalised(self.sample.log_mass - self.divergences(stated[None])[0])
        return effective_size(weights) > 0.25 * effective_size(self.sample.weights)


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
    points = analysis.draws[:1000]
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
    return [(start, _continuous(basin.factor, layout.discrete)) for start in starts]


def _continuous(factor: FloatArray, discrete: np.ndarray) -> FloatArray:
    """Directions that leave the discrete coordinates alone."""
    return np.where(discrete[:, None], 0.0, factor)[:, ~discrete]

"""The guard against tight priors: whether the posterior supports a point, and its centre."""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import minimise
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.peaks import fenced
from mmlfit.inference.sampling.proposal import from_parts
from mmlfit.inference.search import continuous_part

# The share of draws that must be more central than a point to rule it out, by more than rounding.
_LEVEL, _ROUNDING = 0.999, 1e-14
# Far out in a prior's tail, a point in the midst of the posterior undercuts the one-part code too.
# Its likelihood is below that of this share of the draws, and a spike's is not.
_FEW_REACH = 0.95
# Most points are plainly central, so draws are tried in batches that end at these counts.
_FIRST_BATCH, _SECOND_BATCH, _MOST_DRAWS = 8, 64, 2000
# The draws that a mean divergence is taken over: roughly, and in the search for the centre.
_ROUGH_DRAWS, _FINE_DRAWS = 64, 1024
# That search starts at the best of so many draws, and stops at this gain.
_STARTS, _TOLERANCE = 128, 1e-4


def ruled_out(analysis: Analysis, stated: FloatArray, length: float) -> bool:
    """Whether the point's mean divergence from posterior draws exceeds that of 99.9% of them, or
    it undercuts the one-part code by over a ball's radius, through a likelihood that few reach.

    Neither implies the other. A spike on one datum has too little weight to move a divergence, and
    one parameter under a tight prior can stray far from the posterior to save a fraction of a nat.
    """
    if not analysis.layout.dimension:
        return False
    draws = analysis.draws
    if length < np.inf and length < analysis.one_part[0] - analysis.usual_radius:
        heights = analysis.problem.log_likelihood(np.vstack([stated, draws[-_FINE_DRAWS:]]))
        if heights[0] > np.quantile(heights[1:], _FEW_REACH):
            return True
    divergences = analysis.problem.divergence_to(draws[-_ROUGH_DRAWS:])
    own, *others = divergences(np.vstack([stated, draws[:_FIRST_BATCH]])).mean(axis=1)
    for more in (draws[_FIRST_BATCH:_SECOND_BATCH], draws[_SECOND_BATCH:_MOST_DRAWS]):
        if own <= np.sort(others)[-2]:
            return False
        others.extend(divergences(more).mean(axis=1))
    return bool(own > np.quantile(others, _LEVEL, method="higher") + _ROUNDING)


def most_central(analysis: Analysis) -> FloatArray:
    """The point with the least mean divergence from posterior draws."""
    problem, layout, draws = analysis.problem, analysis.layout, analysis.draws
    best = draws[
        np.argmin(problem.divergence_to(draws[-_ROUGH_DRAWS:])(draws[:_STARTS]).mean(axis=1))
    ]
    divergences = problem.divergence_to(draws[-_FINE_DRAWS:], near=best)
    # In units of its own size, the mean divergence is as easy to minimise under any prior.
    unit = divergences(best[None]).mean() / layout.dimension
    if not 0 < unit < np.inf:
        return best
    latent = layout.to_latent(draws[:_MOST_DRAWS])
    factor = from_parts(latent, np.full((1, len(latent)), 1 / len(latent)), len(latent)).factors[0]
    start = layout.to_latent(best[None])[0]
    centre = minimise(
        fenced(lambda rows: divergences(layout.from_latent(rows)).mean(axis=1) / unit, start),
        start,
        continuous_part(factor, layout.discrete),
        _TOLERANCE,
    )
    return layout.from_latent(centre.point[None])[0]

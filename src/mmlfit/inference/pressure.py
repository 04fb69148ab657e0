"""Parameters whose posterior is held back by the edge of their prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from mmlfit.core.arrays import FloatArray
from mmlfit.models.contract import Problem
from mmlfit.models.prior_maps import FARTHEST

# In terms of the prior's mass beyond each draw, the posterior is piled at an edge if this share of
# the draws has under this share of the median. So it is once the likelihood peaks at the edge.
_PILED, _NEAR = 0.1, 0.25
# That median must be below the first of these at a bound, and below the second in an open tail.
_AT_BOUND, _IN_TAIL = 0.2, 1e-3
# The draws that show a pile, and the nearest of them, which show the likelihood's slope.
_DRAWS, _NEAREST = 4000, 200
# A slope is measured over this share of the draws' distance from the bound. Over all of it, the
# likelihood gains ln 2 nats if it peaks far outside and none if it peaks there; this lies between.
_STEP, _RISING = 1e-3, 0.35


@dataclass(frozen=True)
class Pressure:
    """The data would move this parameter past the ``"lower"`` or ``"upper"`` edge of its prior.

    ``bound`` is infinite where the prior has only a thin tail.
    """

    name: str
    side: str
    bound: float

    def __str__(self) -> str:
        edge = f"bound of its prior, {self.bound:g}"
        place = f"presses on the {self.side} {edge}"
        if not np.isfinite(self.bound):
            place = f"lies far out in the {self.side} tail of its prior"
        return (
            f"The posterior of {self.name} {place}, so its interval shows that prior more than "
            "the data: widen the prior, unless you are sure of it."
        )

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "bound": self.bound if np.isfinite(self.bound) else None}


def find_pressure(problem: Problem, draws: FloatArray) -> tuple[Pressure, ...]:
    """Every edge that the posterior is piled against, unless the model itself ends there."""
    layout, draws, found = problem.layout, draws[:_DRAWS], []
    for name, prior in layout.priors.items():
        if not prior.elementwise or not prior.dimension:
            continue
        columns = layout.columns[name]
        latent = prior.to_latent(draws[:, columns])
        for side, sign in (("lower", -1), ("upper", 1)):
            bounds = prior.limits()[int(sign > 0)]
            for place in np.flatnonzero(_piled(sign * latent, bounds, prior.discrete)):
                bound, column = float(bounds[place]), columns.start + int(place)
                if not np.isfinite(bound) or (
                    bound not in prior.bounds and _goes_on(problem, draws, column, bound, sign)
                ):
                    found.append(Pressure(layout.labels()[column], side, bound))
    return tuple(found)


def _piled(depth: FloatArray, bounds: FloatArray, discrete: bool) -> np.ndarray:
    """For each column of latent draws, whether they crowd the upper end of the prior."""
    near, middle = log_ndtr(-np.quantile(depth, [1 - _PILED, 0.5], axis=0))
    far_out = middle < np.log(np.where(np.isfinite(bounds), _AT_BOUND, _IN_TAIL))
    # Draws that are all on the edge itself, or on a last whole value, show no slope.
    on_edge = (np.median(depth, axis=0) >= FARTHEST) | (discrete & np.isfinite(bounds))
    return far_out & (on_edge | (near < middle + np.log(_NEAR)))


def _goes_on(problem: Problem, draws: FloatArray, column: int, bound: float, sign: int) -> bool:
    """Whether the likelihood exists past the bound, and is no lower there.

    At a bound of 0, as of a spread, the model often mirrors itself. There it must plainly rise.
    """
    distance = sign * (bound - draws[:, column])
    nearest, typical = draws[np.argsort(distance)[:_NEAREST]], float(np.median(distance))
    whole = bool((draws[:, column] % 1 == 0).all())
    if whole and typical > 0:
        return False

    def moved_to(values: Any) -> FloatArray:
        points = nearest.copy()
        points[:, column] = values
        return problem.log_likelihood(points)

    try:
        beyond = moved_to(bound + sign * (1 if whole else _STEP * typical))
    except ValueError:
        return False
    if not np.isfinite(beyond).all():
        return False
    if whole:
        return bool(np.median(beyond - moved_to(bound)) > 0)
    return bound != 0 or bool(
        np.mean(beyond - moved_to(-sign * _STEP * typical)) > 2 * _STEP * _RISING
    )

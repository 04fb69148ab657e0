"""The coding cell of a fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count
from mmlfit.core.extremes import TINY
from mmlfit.inference.regions import draw_from_cell
from mmlfit.models.contract import Problem

# More dots or panels than these cannot be read.
_DRAWS_PLOTTED, _MOST_PLOTTED = 2000, 6


@dataclass(frozen=True, repr=False)
class Region:
    """The parameters that the message does not tell apart. It is a coding cell, not an interval.

    It holds the points whose divergence from ``centre`` is at most ``radius``; under MMLD, which
    has no centre, those whose negative log-likelihood is. ``mass`` is its prior probability.
    MML87 has a lattice cell, which is sampled as the ball of the same round-off.
    """

    radius: float
    log_mass: float
    centre: Mapping[str, Any] | None
    criterion: str
    problem: Problem = field(compare=False)
    stated: FloatArray | None = field(compare=False)

    @property
    def mass(self) -> float:
        return math.exp(self.log_mass)

    def sample(self, size: int = 1000, seed: int = 0) -> dict[str, Any]:
        """Draws from the prior within the region, by parameter: (size,) or (size, k)."""
        size, seed = as_count(size, "size"), as_count(seed, "seed", 0)
        points = draw_from_cell(self.problem, self.stated, self.radius, size, seed)
        return self.problem.layout.draws(points)

    def __repr__(self) -> str:
        mass = f"{self.mass:.3g}" if self.mass > TINY else f"exp({self.log_mass:.1f})"
        name = self.criterion.upper()
        return f"{name} region of radius {self.radius:.3f} nats, prior mass {mass}"

    def to_dict(self) -> dict[str, Any]:
        return {"radius": self.radius, "mass": self.mass, "log_mass": self.log_mass}

    def plot(
        self, names: Sequence[str] | None = None, posterior: Mapping[str, Any] | None = None
    ) -> Any:
        """Draw each pair of parameters, or of those named, such as ``["coef[0]", "sd"]``."""
        from mmlfit.plots.region import plot_region

        draws = scalars(self.sample(_DRAWS_PLOTTED), leading=1)
        if not draws:
            raise ValueError("the model has no free parameter, so there is no region to draw")
        shown = [key for key in draws if names is None or {key, key.split("[")[0]} & set(names)]
        if not shown:
            raise ValueError(f"names must be among {list(draws)}, not {names}")
        return plot_region(
            {key: draws[key] for key in shown[:_MOST_PLOTTED]},
            scalars(self.centre or {}),
            scalars(posterior or {}, leading=1),
            f"{self.criterion.upper()} region",
        )


def scalars(values: Mapping[str, Any], leading: int = 0) -> dict[str, Any]:
    """Spread vectors out as ``coef[0]``, ``coef[1]``, keeping so many leading axes."""
    spread = {}
    for name, value in values.items():
        array = np.asarray(value)
        for index in np.ndindex(array.shape[leading:]):
            suffix = f"[{', '.join(map(str, index))}]" if index else ""
            spread[name + suffix] = array[(..., *index)]
    return spread

"""A change of coordinates in which a target looks more Gaussian."""

from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.sampling.funnels import Funnel, find_funnel
from mmlfit.inference.sampling.multipliers import Multiplier
from mmlfit.inference.sampling.points import effective_size
from mmlfit.inference.sampling.shears import Shear, bent, find_shears, straightened

# A warp is fitted to so many points for each coordinate, or the second number if that is more.
# Points with under this share of the mean weight are left out.
_WARP_POINTS_EACH, _WARP_POINTS, _LEAST_WEIGHT = 256, 2048, 1e-2


class Warp(NamedTuple):
    """Each part acts on what those before it leave."""

    multipliers: tuple[Multiplier, ...]
    funnel: Funnel | None
    shears: tuple[Shear, ...]

    @classmethod
    def of(
        cls,
        latent: FloatArray,
        weights: FloatArray,
        effective: float,
        known: tuple[Multiplier, ...],
    ) -> "Warp | None":
        kept = np.flatnonzero(weights > _LEAST_WEIGHT / len(weights))
        kept = kept[:: 1 + len(kept) // max(_WARP_POINTS_EACH * latent.shape[1], _WARP_POINTS)]
        latent, weights = latent[kept], weights[kept] / weights[kept].sum()
        effective = min(effective, effective_size(weights))
        multipliers = []
        for multiplier in known:
            if fitted := multiplier.fitted(latent, weights):
                multipliers.append(fitted)
                latent = fitted.stretched(latent)[0]
        # Shears follow a ridge past the points, where a funnel's polynomials stop.
        shears = find_shears(latent, weights, effective)
        funnel = None if shears else find_funnel(latent, weights, effective)
        return cls(tuple(multipliers), funnel, shears) if multipliers or funnel or shears else None

    @property
    def hubs(self) -> list[int]:
        """The coordinates that rule the others' spread."""
        own = self.funnel.hubs.tolist() if self.funnel else []
        return sorted({*own, *(multiplier.axis for multiplier in self.multipliers)})

    def straight(self, latent: FloatArray) -> tuple[FloatArray, Any]:
        """The new coordinates, and the log of the factor by which volumes grew."""
        total: Any = 0.0
        for multiplier in self.multipliers:
            latent, growth = multiplier.stretched(latent)
            total += growth
        opened, growth = self.funnel.opened(latent) if self.funnel else (latent, np.zeros(1))
        return straightened(opened, self.shears), total + growth

    def latent(self, straight: FloatArray) -> FloatArray:
        opened = bent(straight, self.shears)
        latent = self.funnel.closed(opened) if self.funnel else opened
        for multiplier in reversed(self.multipliers):
            latent = multiplier.stretched(latent, -1)[0]
        return latent

"""A change of coordinates in which a target looks more Gaussian."""

from typing import Any, NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.inference.sampling.effects import MixedEffects
from mmlfit.inference.sampling.funnels import Funnel, find_funnel
from mmlfit.inference.sampling.marginals import Marginal
from mmlfit.inference.sampling.points import effective_size
from mmlfit.inference.sampling.shears import Shear, bent, find_shears, straightened

# A warp is fitted to so many points for each coordinate, or the second number if that is more.
# Points with under this share of the mean weight are left out.
_WARP_POINTS_EACH, _WARP_POINTS, _LEAST_WEIGHT = 256, 2048, 1e-2


class Warp(NamedTuple):
    """Each part acts on what those before it leave."""

    effects: MixedEffects | None = None
    marginals: tuple[Marginal, ...] = ()
    funnel: Funnel | None = None
    shears: tuple[Shear, ...] = ()

    @classmethod
    def of(
        cls,
        latent: FloatArray,
        weights: FloatArray,
        effective: float,
        effects: MixedEffects | None,
    ) -> "Warp | None":
        kept = np.flatnonzero(weights > _LEAST_WEIGHT / len(weights))
        kept = kept[:: 1 + len(kept) // max(_WARP_POINTS_EACH * latent.shape[1], _WARP_POINTS)]
        latent, weights = latent[kept], weights[kept] / weights[kept].sum()
        effective = min(effective, effective_size(weights))
        hubs = effects.hubs if effects else []
        marginals = tuple(filter(None, (Marginal.of(axis, latent, weights) for axis in hubs)))
        latent = cls(effects, marginals).straight(latent)[0]
        # Shears follow a ridge past the points, where a funnel's polynomials stop.
        shears = find_shears(latent, weights, effective)
        funnel = None if shears else find_funnel(latent, weights, effective)
        return cls(effects, marginals, funnel, shears) if effects or funnel or shears else None

    @property
    def hubs(self) -> list[int]:
        """The coordinates that rule the others' spread."""
        own = self.funnel.hubs.tolist() if self.funnel else []
        return sorted({*own, *(marginal.axis for marginal in self.marginals)})

    @property
    def _parts(self) -> list[MixedEffects | Marginal | Funnel]:
        return [part for part in (self.effects, *self.marginals, self.funnel) if part]

    def straight(self, latent: FloatArray) -> tuple[FloatArray, Any]:
        """The new coordinates, and the log of the factor by which volumes grew."""
        total: Any = 0.0
        for part in self._parts:
            latent, growth = part.straight(latent)
            total += growth
        return straightened(latent, self.shears), total

    def latent(self, straight: FloatArray) -> FloatArray:
        latent = bent(straight, self.shears)
        for part in reversed(self._parts):
            latent = part.latent(latent)
        return latent

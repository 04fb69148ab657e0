"""Sample one of the K! copies that relabelling K components makes of every point.

No population keeps 24 or 120 equal modes, and weights cannot show those that it lost. A symmetric
integral is K! times that over any region that holds one copy of each point: here, the copy whose
components best match a template.
"""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import TINY
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import Prior

# A swap must keep the energy of so many points to this many nats, which allows for a solver's
# tolerance, or to this share.
CHECKED_POINTS, SAME, _ROUNDING = 8, 1e-3, 1e-8
# Rounds of matching the points to the template and refitting it.
_ROUNDS = 4
# No component's variance is taken as less than this share of that of all of them.
_LEAST_VARIANCE = 1e-6


class Components(NamedTuple):
    """Each row of ``columns`` is one component's part of a point. Any order of rows is as good."""

    layout: Layout
    columns: IntArray

    def reordered(self, latent: FloatArray, orders: IntArray) -> FloatArray:
        """Put each point's components in its own order, (m, K)."""
        values = self._values(latent)
        values[:, self.columns] = np.take_along_axis(values[:, self.columns], orders[..., None], 1)
        latent = latent.copy()
        for name, prior in self._priors():
            own = values[:, self.layout.columns[name]]
            own = own if prior.elementwise else prior.to_latent(own**2)
            latent[:, self.layout.axes[name]] = own
        return latent

    def hold(self, energy: Objective, latent: FloatArray) -> bool:
        """Whether the energy at a few of these points is indeed the same in other orders."""
        few, rng = latent[:: max(len(latent) // CHECKED_POINTS, 1)], np.random.default_rng(0)
        orders = rng.random((len(few), len(self.columns))).argsort(axis=1)
        own, other = energy(np.vstack([few, self.reordered(few, orders)])).reshape(2, -1)
        return bool(np.isclose(own, other, _ROUNDING, SAME).all())

    def features(self, latent: FloatArray) -> FloatArray:
        """Numbers that tell the components apart, (m, K, columns)."""
        return self._values(latent)[:, self.columns]

    def _values(self, latent: FloatArray) -> FloatArray:
        """Latent values where those can swap. Shares cannot, so they give their square roots."""
        values = np.zeros((len(latent), self.layout.width))
        for name, prior in self._priors():
            own = latent[:, self.layout.axes[name]]
            own = own if prior.elementwise else np.sqrt(prior.from_latent(own))
            values[:, self.layout.columns[name]] = own
        return values

    def _priors(self) -> list[tuple[str, Prior]]:
        taken = np.isin(np.arange(self.layout.width), self.columns)
        priors = self.layout.priors.items()
        return [(name, prior) for name, prior in priors if taken[self.layout.columns[name]].any()]


class Template(NamedTuple):
    """The mean and variance of each component's features."""

    components: Components
    means: FloatArray
    variances: FloatArray

    @classmethod
    def of(cls, components: Components, latent: FloatArray) -> "Template":
        features = components.features(latent)
        pooled = np.broadcast_to(features.var(axis=(0, 1)) + TINY, features.shape[1:])
        template = cls(components, features[len(latent) // 2], pooled)
        for _ in range(_ROUNDS):
            matched = np.take_along_axis(features, template._orders(features)[..., None], axis=1)
            template = cls(
                components, matched.mean(axis=0), matched.var(axis=0) + _LEAST_VARIANCE * pooled
            )
        return template

    def matched(self, latent: FloatArray) -> FloatArray:
        """Each point's copy within the region."""
        return self.components.reordered(latent, self._orders(self.components.features(latent)))

    def log_copies(self, latent: FloatArray) -> FloatArray:
        """For how many points each one stands: K! within the region, and none outside it."""
        orders, count = self._orders(self.components.features(latent)), len(self.means)
        return np.where((orders == np.arange(count)).all(axis=1), math.lgamma(count + 1), -np.inf)

    def _orders(self, features: FloatArray) -> IntArray:
        from scipy.optimize import linear_sum_assignment

        costs = np.einsum("kc,mjc->mkj", 0.5 / self.variances, features**2)
        costs -= np.einsum("kc,mjc->mkj", self.means / self.variances, features)
        return np.array([linear_sum_assignment(cost)[1] for cost in costs])

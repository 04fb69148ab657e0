"""Scales that multiply normal effects, as ``tau`` does in ``mu + tau * z``.

Where the data pin the product, z runs along ``1 / tau``: a thin, curved ridge with a long tail,
which no fitted shape follows far enough. Measured in units of ``1 / sqrt(1 + (tau / noise)**2)``,
which is its spread given tau, z lies straight for every tau.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.core.extremes import HUGE
from mmlfit.inference.sampling.points import moments
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import IndependentNormals, Prior

# A scale may be given as itself, as a variance or as a logarithm.
_LINKS = np.abs, np.sqrt, np.exp
# Longer vectors hold effects, not scales.
_MOST_SCALES = 8
# The test moves a scale between these latent values, with the other coordinates within the third.
# Undoing that in the effects must undo all but this share of the energy's change.
_FROM, _TO, _SPREAD, _LEFT_OVER = 0.1, 0.3, 0.3, 1e-6
# The noise is tried at these multiples of the typical scale, and must gain so many nats.
_NOISE_RATIOS, _LEAST_GAIN = 2.0 ** np.array([-12, -6, -3, -2, -1, 0, 1, 2, 4]), 0.01


class Multiplier(NamedTuple):
    """One entry of a prior, on a latent ``axis``, that multiplies the latent ``effects``."""

    axis: int
    effects: slice
    prior: Prior
    entry: int
    link: Callable[[FloatArray], FloatArray]
    noise: float = 1.0

    def scales(self, latent: FloatArray) -> FloatArray:
        own = latent[:, [self.axis] * self.prior.dimension]
        with np.errstate(all="ignore"):
            return np.minimum(self.link(self.prior.from_latent(own)[:, self.entry]), HUGE)

    def stretched(self, latent: FloatArray, power: int = 1) -> tuple[FloatArray, FloatArray]:
        """The new coordinates, and the log of the factor by which volumes grew; -1 undoes it."""
        return self._by(np.hypot(1, self.scales(latent) / self.noise) ** power, latent)

    def fitted(self, latent: FloatArray, weights: FloatArray) -> "Multiplier | None":
        """With the noise that leaves the points most Gaussian, if any is better than none."""

        def entropy(points: FloatArray, growth: FloatArray) -> float:
            return np.linalg.slogdet(moments(points, weights)[1])[1] / 2 - weights @ growth

        scales = self.scales(latent)
        noises = np.exp(weights @ np.log(scales + 1 / HUGE)) * _NOISE_RATIOS
        entropies = [entropy(*self._by(np.hypot(1, scales / noise), latent)) for noise in noises]
        gain = entropy(latent, np.zeros(len(latent))) - min(entropies)
        return self._replace(noise=noises[np.argmin(entropies)]) if gain > _LEAST_GAIN else None

    def _by(self, factors: FloatArray, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
        latent = latent.copy()
        latent[:, self.effects] *= factors[:, None]
        return latent, np.log(factors) * (self.effects.stop - self.effects.start)


def find_multipliers(energy: Objective, layout: Layout) -> tuple[Multiplier, ...]:
    """Those for which a larger scale with smaller effects leaves the energy as it was."""
    priors = layout.priors.items()
    candidates = [
        Multiplier(layout.axes[name].start + entry, layout.axes[other], prior, entry, link)
        for other, effects in priors
        if isinstance(effects, IndependentNormals) and effects.dimension and not effects.mean.any()
        for name, prior in priors
        if name != other and prior.elementwise and prior.dimension <= _MOST_SCALES
        for entry in range(0 if prior.discrete else prior.dimension)
        for link in (_LINKS if prior.limits()[0, entry] >= 0 else [np.exp])
    ]
    if not candidates:
        return ()
    base = np.random.default_rng(0).uniform(-_SPREAD, _SPREAD, layout.dimension)
    trials = np.tile(base, (len(candidates), 3, 1))
    for rows, candidate in zip(trials, candidates, strict=True):
        rows[:, candidate.axis] = _FROM, _TO, _TO
        with np.errstate(all="ignore"):
            ratio = np.divide(*candidate.scales(rows[:2]))
        rows[2, candidate.effects] *= ratio if 0 < ratio < 1 else 1
    first, moved, undone = energy(trials.reshape(-1, layout.dimension)).reshape(-1, 3).T
    with np.errstate(invalid="ignore"):
        passed = np.abs(undone - first) < _LEFT_OVER * np.abs(moved - first)
    return tuple(one for one, kept in zip(candidates, passed, strict=True) if kept)

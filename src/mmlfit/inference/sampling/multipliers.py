"""Scales that multiply normal effects, as ``tau`` does in ``mu + tau * z``.

Where the data pin the product, z runs along ``1 / tau``: a thin, curved ridge with a long tail,
which no fitted shape follows far enough.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.descent import Objective
from mmlfit.models.layout import Layout
from mmlfit.models.prior_maps import IndependentNormals, Prior

# A scale may be given as itself, as a variance or as a logarithm.
_LINKS = np.abs, np.sqrt, np.exp
# Longer vectors hold effects, not scales.
_MOST_SCALES = 8
# The test moves a scale between these latent values, with the other coordinates within the third.
# Undoing that in the effects must undo all but this share of the energy's change.
_FROM, _TO, _SPREAD, _LEFT_OVER = 0.1, 0.3, 0.3, 1e-6


class Multiplier(NamedTuple):
    """One entry of a prior, on a latent ``axis``, that multiplies the latent ``effects``."""

    axis: int
    effects: slice
    prior: Prior
    entry: int
    link: Callable[[FloatArray], FloatArray]

    @property
    def axes(self) -> range:
        return range(self.effects.start, self.effects.stop)

    def scales(self, latent: FloatArray) -> FloatArray:
        own = latent[:, [self.axis] * self.prior.dimension]
        with np.errstate(all="ignore"):
            return self.link(self.prior.from_latent(own)[:, [self.entry]])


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
            ratio = np.divide(*candidate.scales(rows[:2])[:, 0])
        rows[2, candidate.effects] *= ratio if 0 < ratio < 1 else 1
    first, moved, undone = energy(trials.reshape(-1, layout.dimension)).reshape(-1, 3).T
    with np.errstate(invalid="ignore"):
        passed = np.abs(undone - first) < _LEFT_OVER * np.abs(moved - first)
    return tuple(one for one, kept in zip(candidates, passed, strict=True) if kept)

"""A regression in which each group of effects has a normal prior whose variance the data choose."""

import math
from typing import NamedTuple

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.ball import gamma_ball, transform_moments
from mmlfit.core.transforms import gaussian_transform

_TINY, _ROUNDING = 1e-100, 1e-9  # The second parts columns that coincide, where there is no noise.
_STEPS = 4  # of MacKay's fixed point, after which the length changes by tenths of a nat
_FAINT = 0.5  # A group that saves under about so many nats is not worth a thought.
_IN_USE = 0.25  # the chance that a group is used, where there are several
_VARIANCE_COST = 1.0  # nats: the data tell a variance to within a third of its range in logs


class Shrunk(NamedTuple):
    """``gain`` is the nats saved, after those that name the groups in use and their variances."""

    gain: float
    naming: float
    effects: FloatArray
    variances: FloatArray

    def cost(self, columns: FloatArray) -> float:
        """The naming, and MML08's assertion and round-off of the effects."""
        used = self.variances > 0
        roots = np.sqrt(self.variances[used])
        scaled = columns[used] * roots[:, None]
        curvatures, axes = np.linalg.eigh(scaled @ scaled.T)
        offsets = self.effects[used] / roots @ axes
        moments = transform_moments(lambda b: gaussian_transform(b, curvatures.clip(0), offsets))
        return self.naming + gamma_ball(*moments).penalty


def shrunk(columns: FloatArray, errors: FloatArray, groups: IntArray) -> Shrunk:
    """``columns`` has a row for each effect. The errors' noise is independent, with variance 1."""
    gram, pulls, count = columns @ columns.T, columns @ errors, groups.max() + 1
    gram[np.diag_indices_from(gram)] *= 1 + _ROUNDING
    own = gram.diagonal()
    # Taken alone, an effect of variance v has a pull of variance own + v own**2.
    variances = np.bincount(groups, pulls**2 - own).clip(0) / (np.bincount(groups, own**2) + _TINY)
    steps = _STEPS if variances.any() else 0
    for step in range(steps + 1):
        roots = np.sqrt(variances[groups])
        used = np.flatnonzero(roots * own)
        precision = gram[used][:, used] * roots[used] * roots[used, None] + np.eye(used.size)
        covariance, (effects, known) = np.linalg.inv(precision), np.zeros((2, pulls.size))
        effects[used] = roots[used] * (covariance @ (roots * pulls)[used])
        known[used] = (1 - covariance.diagonal()).clip(0)
        if step < steps:
            freedom = np.bincount(groups, known)
            variances = np.bincount(groups, effects**2) / (freedom + _TINY)
            if step >= steps // 2:
                variances[freedom < _FAINT] = 0
    in_use = np.count_nonzero(variances)
    naming = _VARIANCE_COST * in_use
    if count > 1:
        naming -= in_use * math.log(_IN_USE) + (count - in_use) * math.log1p(-_IN_USE)
    saved = (effects @ pulls - np.linalg.slogdet(precision)[1]) / 2
    return Shrunk(float(saved - naming), float(naming), effects, variances[groups] * (own > 0))

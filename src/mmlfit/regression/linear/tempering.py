"""What a normal integral misses of a linear model's mass, by annealed importance sampling.

Chains start in the normal law around the mode, in coordinates where that is standard. The part of
the energy that is not quadratic is then turned on by steps, with a Hamiltonian move after each.
Unlike plain importance sampling, that still works with hundreds of weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from mmlfit.core.arrays import FloatArray
from mmlfit.regression.likelihoods import Partition
from mmlfit.regression.quadratic import WeightPosterior

_CHAINS, _LEAPS, _ACCEPTANCE = 8, 2, 0.8
_LONGEST_LEAP = math.pi / 2 / _LEAPS  # A quarter turn takes a normal draw to an independent one.
# A run has so many steps at first. While its log weights have a larger variance than this, it is
# made again with more, up to so many, and to so many steps times cells: about 0.05 s.
_FIRST_STEPS, _GOOD_VARIANCE, _MOST_STEPS, _MOST_WORK = 16, 2.0, 200, 12_000_000
_ERRORS = 3  # standard errors are stated, since so few chains tell their variance only roughly
_UNSEEN = 1.0  # nats more, for a lag that all the chains share
_LEAST_LOG = -30.0  # Smaller odds would be slow to work with, in single precision.

MOST_CELLS = 3_000_000
"""Past so many `cells`, even the first runs would take about half a second."""


class Correction(NamedTuple):
    log_mass: float
    error: float


class Tempering:
    """The energy is a loss of ``weights @ features``, and the prior of the ``normal``.

    ``draws`` are the rows of weights at which the last run's chains ended.
    """

    def __init__(self, features: FloatArray, weights: FloatArray, normal: WeightPosterior) -> None:
        self.features, self.weights = features.astype("f"), weights.astype("f")
        self.axes = dtrtri(normal.factor, lower=1)[0].astype("f")
        self.decay, self.rng = normal.decay.astype("f"), np.random.default_rng(0)

    def correction(self, loss: Partition, limit: float) -> Correction | None:
        """The log of the mass, less that of the normal law which is as high at the weights. None
        if its error cannot be brought under the ``limit``."""
        loss, self.centre = Partition(*(part.astype("f") for part in loss)), self.weights
        (height,), (pull,) = self._excess(loss, np.zeros((1, self.weights.size), "f"))
        self.centre = self.weights - pull @ self.axes
        logs = height + self._run(loss, _FIRST_STEPS)
        spread = _FIRST_STEPS * logs.var(ddof=1)
        most = min(_MOST_WORK / cells(self.features, self.weights), _MOST_STEPS)
        if (steps := int(min(spread / _GOOD_VARIANCE, most))) > 2 * _FIRST_STEPS:
            if _error(spread / steps) > limit:
                return None
            logs = height + self._run(loss, steps)
        log_mass, error = np.logaddexp.reduce(logs) - math.log(_CHAINS), _error(logs.var(ddof=1))
        return Correction(float(log_mass), error) if error < limit else None

    def _run(self, loss: Partition, steps: int) -> FloatArray:
        """Each chain's log weight. The first steps are short, since the normal law strays where
        the loss is steep."""
        places = self.rng.standard_normal((_CHAINS, self.weights.size), "f")
        excess, pull = self._excess(loss, places)
        logs, leap = np.zeros(_CHAINS), _LONGEST_LEAP / 2
        for step in range(1, steps + 1):
            share = (step / steps) ** 2
            logs -= (2 * step - 1) / steps**2 * excess
            momenta = self.rng.standard_normal(places.shape, "f")
            before = (momenta**2 + places**2).sum(axis=1) / 2 + share * excess
            moved, new_pull = places, pull
            for _ in range(_LEAPS):
                momenta -= leap / 2 * share * new_pull
                # Under the normal law alone the motion is a rotation, which is made exactly.
                cosine, sine = math.cos(leap), math.sin(leap)
                moved, momenta = cosine * moved + sine * momenta, cosine * momenta - sine * moved
                new_excess, new_pull = self._excess(loss, moved)
                momenta -= leap / 2 * share * new_pull
            after = (momenta**2 + moved**2).sum(axis=1) / 2 + share * new_excess
            taken = after - before < self.rng.exponential(size=_CHAINS)
            places[taken], excess[taken], pull[taken] = (
                new[taken] for new in (moved, new_excess, new_pull)
            )
            leap = min(leap * math.exp(taken.mean() - _ACCEPTANCE), _LONGEST_LEAP)
        self.draws = self.centre + places @ self.axes
        return logs

    def _excess(self, loss: Partition, places: Any) -> tuple[FloatArray, FloatArray]:
        """The energy less the normal law's, but for a constant, and its gradient."""
        weights, width = self.centre + places @ self.axes, len(self.features)
        outputs = (weights.reshape(-1, width) @ self.features).reshape(-1, *loss.means.shape)
        # A product of matrices is slow when the inner size is 1.
        scores = loss.contrast * outputs if len(loss.means) == 1 else loss.contrast @ outputs
        scores += loss.offsets[:, None]
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(scores - top, _LEAST_LOG))
        total = odds.sum(axis=1, keepdims=True)
        rows = (top + np.log(total))[:, 0] - (outputs * loss.means).sum(axis=1)
        energy = rows.astype(np.float64) @ loss.sizes + weights**2 @ self.decay / 2
        slope = (loss.contrast.T @ (odds / total) - loss.means) * loss.sizes
        gradient = (slope.reshape(-1, slope.shape[-1]) @ self.features.T).reshape(weights.shape)
        gradient += self.decay * weights
        return energy - (places**2).sum(axis=1) / 2, gradient @ self.axes.T - places


def _error(variance: float) -> float:
    """From the log weights' variance: a few chains can miss heavy ones that add half of it."""
    return float(_ERRORS * math.sqrt(variance / _CHAINS) + variance / 2 + _UNSEEN)


def cells(features: FloatArray, weights: FloatArray) -> int:
    """The numbers that a chain's leap goes through: features, contrasts and covariance."""
    return (
        features.shape[1] * (weights.size + (weights.size // len(features)) ** 2) + weights.size**2
    )

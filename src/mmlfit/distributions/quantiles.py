"""A quantile's posterior, over the families and the parameters of each."""

import math
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_floats
from mmlfit.core.ensemble import Ensemble

# Each family gives its share of so many draws, but enough to show its own spread.
_DRAWS, _FEWEST_DRAWS = 4096, 64


def as_probabilities(probabilities: Any) -> FloatArray:
    chances = as_floats(probabilities, "probabilities", ndim=(0, 1)).ravel()
    if (wrong := (chances <= 0) | (chances >= 1)).any():
        rule = "a quantile's probability must lie between 0 and 1, such as 0.99"
        raise ValueError(f"{rule}, not {chances[wrong][0]:g}")
    return chances


def averaged_quantiles(
    ensemble: Ensemble[Any],
    chances: FloatArray,
    level: float,
    spike: tuple[float, float] | None,
    n: int,
) -> FloatArray:
    """The posterior median of each quantile, and its central interval: shape (3, chances).

    ``n`` counts the values beside the spike. A mean would be infinite under a heavy tail.
    """
    values, weights = [], []
    for share, fit in ensemble.members:
        law, arguments = fit.drawn_laws(max(math.ceil(share * _DRAWS), _FEWEST_DRAWS))
        with np.errstate(all="ignore"):
            values.append(_quantiles(law, arguments, chances, spike, n))
        weights.append(np.full(len(values[-1]), share / len(values[-1])))
    draws, totals = np.vstack(values), np.concatenate(weights)
    order = np.argsort(draws, axis=0)
    wanted = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
    places = (totals[order].cumsum(axis=0)[:-1] < wanted[:, None, None]).sum(axis=1)
    return np.take_along_axis(np.take_along_axis(draws, order, axis=0), places, axis=0)


def spiked_quantiles(chances: Any, quantiles: Any, under: Any, value: float, share: Any) -> Any:
    """Beside a spike, the others have these ``quantiles``, and this mass ``under`` its value."""
    below = (1 - share) * under
    own = np.where(chances > below, np.maximum(chances - share, below), chances) / (1 - share)
    return np.where((chances > below) & (chances <= below + share), value, quantiles(own))


def _quantiles(
    law: Any, arguments: Any, chances: FloatArray, spike: tuple[float, float] | None, n: int
) -> FloatArray:
    if spike is None:
        return law.quantiles(chances, arguments)
    value, share = spike
    under = law.tail(np.array([value]), arguments, False)
    # The spike's share is uncertain too.
    shares = np.random.default_rng(0).beta(n * share / (1 - share), n, size=under.shape)
    return spiked_quantiles(
        chances, lambda own: law.quantiles(own, arguments), under, value, shares
    )

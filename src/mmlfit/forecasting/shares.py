"""The candidates' shares in a forecast.

A score measures forecasts one step ahead, and grows with the series, so exp(-score) soon puts all
the weight on one kind of model. None is true, and farther ahead the winner is often not the best.
So kinds share by their scores for each value, as if the series had `TRUSTED_VALUES` of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.score import Candidate, weights

TRUSTED_VALUES = 4  # From 2 to 16 did about as well, on M1, Tourism and earlier origins.
LEAST_SHARE = 0.05  # of the largest. A kind with less is left out, as it only adds wild tails.
# A missing cycle costs a model little in one step and much in many, so a few nats count against it.
_INCOMPLETE_TEMPERATURE = 4.0


def temperature(values: int) -> float:
    """The nats that change the odds between two kinds by a factor of e."""
    return max(values / TRUSTED_VALUES, 1.0)


def tempered_shares(candidates: Sequence[Candidate[Any]], values: int) -> list[float]:
    """For ranked candidates. Those whose model is `untempered` keep their weights."""
    shares = np.array([one.weight for one in candidates])
    if rest := [at for at, one in enumerate(candidates) if not one.model.untempered]:
        others = _by_family([candidates[at] for at in rest], values)
        shares[rest] = shares[rest].sum() * others
        # The rest count as one kind.
        kinds = shares.copy()
        kinds[rest] = shares[rest].sum()
        shares[kinds < LEAST_SHARE * kinds.max()] = 0.0
    return list(map(float, shares / shares.sum()))


def _by_family(candidates: Sequence[Candidate[Any]], values: int) -> FloatArray:
    """A family's share follows its best score, tempered.

    Within a family, the candidates of a search share by exp(-score), as they are many and alike.
    Those whose model is a `kind_apart` are tempered again.
    """
    families: dict[Any, dict[int, float]] = defaultdict(dict)
    for index, candidate in enumerate(candidates):
        families[candidate.details.get("family")][index] = candidate.score
    shares, between = np.zeros(len(candidates)), temperature(values)
    # Counts lead by the shape of their law, which holds at any horizon.
    across = 1.0 if candidates[0].details.get("family") == "counts" else between
    leads = [candidates[min(scores)] for scores in families.values()]
    wary = min(across, _INCOMPLETE_TEMPERATURE)
    lags = [
        (one.score - candidates[0].score) / (wary if one.model.incomplete else across)
        for one in leads
    ]
    for share, lead, scores in zip(_shares(lags), leads, families.values(), strict=True):
        within = between if lead.model.kind_apart else 1.0
        shares[list(scores)] = share * _shares(score / within for score in scores.values())
    return shares


def _shares(tempered: Iterable[float]) -> FloatArray:
    shares = np.array(weights(tempered))
    shares[shares < LEAST_SHARE * shares.max()] = 0.0
    return np.asarray(shares / shares.sum())

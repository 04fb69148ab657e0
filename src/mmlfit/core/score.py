"""The one score by which everything is ranked: ``model_cost + max(mml08, one_part)``.

Under a tight prior MML08 can promise a length that no code attains. The real random code is
never shorter on average than the one-part code, so that length is the floor.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mmlfit.core.length import Codelength


def score(model_cost: float, length: Codelength) -> float:
    return model_cost + max(length.total, length.one_part)


def weights(scores: Iterable[float]) -> list[float]:
    """Weights that follow ``exp(-score)`` and sum to 1."""
    scores = list(scores)
    best = min(scores)
    shares = [math.exp(best - value) for value in scores]
    total = sum(shares)
    return [share / total for share in shares]


@dataclass(frozen=True, repr=False)
class Candidate:
    """One model that was scored. ``details`` holds what its application knows of it."""

    name: str
    model_cost: float
    mml08: float
    one_part: float
    error: float
    score: float
    weight: float
    codelength: Codelength
    details: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        return f"{self.name}: score {self.score:.2f} nats, weight {self.weight:.3f}"

    def to_dict(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key not in _NESTED}
        return {**own, **self.details}


_NESTED = ("codelength", "details")

Entry = tuple[str, float, Codelength, Mapping[str, Any]]
"""A model to rank: its name, its cost, its message and its details."""


def rank(entries: Iterable[Entry]) -> list[Candidate]:
    """Score and weigh models. The best comes first; ties keep their order."""
    ordered = sorted(entries, key=lambda entry: score(entry[1], entry[2]))
    scores = [score(cost, length) for _, cost, length, _ in ordered]
    return [
        Candidate(
            name, cost, length.total, length.one_part, length.error, value, weight, length, rest
        )
        for (name, cost, length, rest), value, weight in zip(
            ordered, scores, weights(scores), strict=True
        )
    ]

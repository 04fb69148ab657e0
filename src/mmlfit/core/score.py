"""The one score by which everything is ranked: ``model_cost + max(mml08, one_part)``.

Under a tight prior MML08 can promise a length that no code attains. The real random code is
never shorter on average than the one-part code, so that length is the floor.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from mmlfit.core.text import aligned

if TYPE_CHECKING:  # It would load Numba, even for --help.
    from mmlfit.core.length import Codelength

Fitted = TypeVar("Fitted", covariant=True)

_REPORTED = ("name", "model_cost", "mml08", "one_part", "error", "score", "weight")
_WHY_SHARES = (
    "  weight follows exp(-score), which judges one step ahead; the forecast uses the more even\n"
    "  shares, since farther ahead a blend of unlike models beats the winner"
)


def score(model_cost: float, length: "Codelength") -> float:
    return model_cost + max(length.total, length.one_part)


def weights(scores: Iterable[float]) -> list[float]:
    """Weights that follow ``exp(-score)`` and sum to 1."""
    scores = list(scores)
    best = min(scores)
    shares = [math.exp(best - value) for value in scores]
    total = sum(shares)
    return [share / total for share in shares]


@dataclass(frozen=True, repr=False)
class Candidate(Generic[Fitted]):
    """A fitted model with its message. ``details`` are for users, and `rank` sets ``weight``."""

    name: str
    model_cost: float
    codelength: "Codelength"
    model: Fitted = field(compare=False)
    details: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 1.0
    share: float | None = None  # its part in the answer, where that does not follow the weight

    @property
    def mml08(self) -> float:
        return self.codelength.total

    @property
    def one_part(self) -> float:
        return self.codelength.one_part

    @property
    def error(self) -> float:
        return self.codelength.error

    @property
    def score(self) -> float:
        return score(self.model_cost, self.codelength)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        return f"{self.name}: score {self.score:.2f} nats, weight {self.weight:.3f}"

    def to_dict(self) -> dict[str, Any]:
        share = {} if self.share is None else {"share": self.share}
        return {**{key: getattr(self, key) for key in _REPORTED}, **share, **self.details}


def rank(candidates: Iterable[Candidate[Fitted]]) -> list[Candidate[Fitted]]:
    """Order and weigh candidates. The best comes first; ties keep their order."""
    ordered = sorted(candidates, key=lambda candidate: candidate.score)
    shares = weights(candidate.score for candidate in ordered)
    return [replace(one, weight=share) for one, share in zip(ordered, shares, strict=True)]


def candidates_table(candidates: Sequence[Candidate[Any]], most: int | None = None) -> str:
    """Ranked candidates as text, with every term of the score, so that each row adds up."""
    shown, criterion = candidates[:most], candidates[0].codelength.criterion.upper()
    shares = [f"{one.share:.1%}" for one in shown if one.share is not None]
    table = {
        "model": [str(one.name) for one in shown],
        **({"share": shares} if shares else {}),
        "weight": [f"{one.weight:.1%}" for one in shown],
        "score": [f"{one.score:.2f}" for one in shown],
        "naming": [f"{one.model_cost:.2f}" for one in shown],
        criterion: [f"{one.mml08:.2f} ± {one.error:.2f}" for one in shown],
        "one-part": [f"{one.one_part:.2f}" for one in shown],
    }
    columns = [aligned([name, *cells], right=name != "model") for name, cells in table.items()]
    among = f"The best {len(shown)} of {len(candidates)}" if len(shown) < len(candidates) else "The"
    return "\n".join(
        [
            f"{among} candidates, in nats (the lowest score wins):",
            *("  " + "  ".join(row) for row in zip(*columns, strict=True)),
            f"  score = naming + the longer of {criterion} and one-part",
            *([_WHY_SHARES] if shares else []),
        ]
    )

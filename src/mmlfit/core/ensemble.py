"""Ranked candidates that answer together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law, Mixture
from mmlfit.core.score import Candidate, Fitted, rank

NEGLIGIBLE = 1e-4
"""A smaller share moves no answer by as much as the lengths' own errors do."""


@dataclass(frozen=True, eq=False)
class Ensemble(Generic[Fitted]):
    """``candidates`` has the best first. ``shares`` are their parts in an answer, and sum to 1.

    A share is the candidate's weight, unless the candidate was left out or reweighed.
    """

    candidates: tuple[Candidate[Fitted], ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, candidates: Iterable[Candidate[Fitted]]) -> Self:
        """Rank candidates whose lengths are of the same data."""
        ranked = tuple(rank(candidates))
        return cls(ranked, ()).reweighed([candidate.weight for candidate in ranked])

    @property
    def members(self) -> list[tuple[float, Fitted]]:
        """The models that have a share, each after it."""
        pairs = zip(self.shares, self.candidates, strict=True)
        return [(share, candidate.model) for share, candidate in pairs if share]

    @property
    def best(self) -> Fitted:
        return self.members[0][1]

    def reweighed(self, shares: Sequence[float]) -> Self:
        """The same candidates with these relative shares, less any that are negligible."""
        least = NEGLIGIBLE * sum(shares)
        kept = [share if share > least else 0.0 for share in shares]
        total = sum(kept)
        return replace(self, shares=tuple(share / total for share in kept))

    def where(self, keep: Callable[[Fitted], bool]) -> Self | None:
        """Only the members that pass the test, or None if none does."""
        pairs = zip(self.shares, self.candidates, strict=True)
        shares = [share if share and keep(one.model) else 0.0 for share, one in pairs]
        return self.reweighed(shares) if any(shares) else None

    def mean(self, value_of: Callable[[Fitted], Any]) -> FloatArray:
        """The members' average of an array, or of a number."""
        return weighted_mean([(share, value_of(model)) for share, model in self.members])

    def mixture(self, law_of: Callable[[Fitted], Law]) -> Mixture:
        """The members' predictive laws, mixed."""
        return Mixture([(share, law_of(model)) for share, model in self.members])


def weighted_mean(parts: Sequence[tuple[float, Any]]) -> FloatArray:
    """Of values that each follow their share. One on which all agree stays exact."""
    (_, best), *others = parts
    first = np.asarray(best, dtype=np.float64)
    return first + sum(share * (value - first) for share, value in others)

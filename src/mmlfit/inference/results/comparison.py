"""Several fitted models of the same data, ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mmlfit.core.score import Candidate, candidates_table, rank
from mmlfit.inference.results.fit import Fit


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """``candidates`` holds the scores and ``fits`` the fits by name, both with the best first."""

    candidates: tuple[Candidate[Fit], ...]

    @classmethod
    def of(cls, fits: Mapping[str, Fit], costs: Mapping[str, float], **extra: Any) -> Self:
        ranked = rank(
            Candidate(name, costs[name], fit.codelength, fit) for name, fit in fits.items()
        )
        return cls(tuple(ranked), **extra)

    @property
    def fits(self) -> dict[str, Fit]:
        return {entry.name: entry.model for entry in self.candidates}

    @property
    def best(self) -> str:
        return self.candidates[0].name

    @property
    def weights(self) -> dict[str, float]:
        return {entry.name: entry.weight for entry in self.candidates}

    @property
    def scores(self) -> dict[str, float]:
        return {entry.name: entry.score for entry in self.candidates}

    def __repr__(self) -> str:
        return candidates_table(self.candidates)

    def to_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "weights": self.weights,
            "candidates": [entry.to_dict() for entry in self.candidates],
            "fits": {name: fit.to_dict() for name, fit in self.fits.items()},
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the weights of the models."""
        from mmlfit.plots.weights import plot_weights

        weights = self.weights
        return plot_weights(
            list(weights), list(weights.values()), ax, title="Weights of the models"
        )

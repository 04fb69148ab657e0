"""Several fitted models of the same data, ranked."""

from dataclasses import dataclass
from typing import Any

from mmlfit.core.ensemble import Ensemble
from mmlfit.core.score import Candidate, candidates_table
from mmlfit.inference.results.fit import Fit


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """``candidates`` holds the scores and ``fits`` the fits by name, both with the best first."""

    ensemble: Ensemble[Fit]

    @property
    def candidates(self) -> tuple[Candidate[Fit], ...]:
        return self.ensemble.candidates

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

        shares = list(self.weights.values())
        return plot_weights(list(self.weights), shares, ax, title="Weights of the models")

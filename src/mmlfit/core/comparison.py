"""Several fitted models of the same data, ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mmlfit.core.fit import Fit
from mmlfit.core.score import Candidate, rank


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """``candidates`` holds the scores and ``fits`` the fits by name, both with the best first."""

    candidates: tuple[Candidate, ...]
    fits: dict[str, Fit]

    @classmethod
    def of(cls, fits: Mapping[str, Fit], costs: Mapping[str, float], **extra: Any) -> Self:
        ranked = rank((name, costs[name], fit.codelength, {}) for name, fit in fits.items())
        return cls(tuple(ranked), {entry.name: fits[entry.name] for entry in ranked}, **extra)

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
        width = max(5, *(len(str(entry.name)) for entry in self.candidates))
        criterion = self.candidates[0].codelength.criterion.upper()
        lines = [f"{'model':<{width}}  weight  {'score':>11}  {criterion:>11}  error     one-part"]
        lines += [
            f"{entry.name!s:<{width}}  {entry.weight:6.3f}  {entry.score:11.2f}  "
            f"{entry.mml08:11.2f}  {entry.error:5.3f}  {entry.one_part:11.2f}"
            for entry in self.candidates
        ]
        return "\n".join(lines)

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

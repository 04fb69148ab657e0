"""The ranking of distributions for one sample."""

from dataclasses import dataclass
from typing import Any

from mmlfit.distributions.scipy_extensions import with_spike
from mmlfit.distributions.sketch import Sketch
from mmlfit.inference.results.comparison import Comparison

# The plot draws so many families, but none so many nats behind that it would only distract.
_MOST_DRAWN, _FARTHEST_DRAWN = 3, 200


@dataclass(frozen=True, repr=False, eq=False)
class DistributionComparison(Comparison):
    """A comparison of data coded at ``precision``. ``left_out`` says why a family has no fit.

    Unless they were ``rounded``, that precision is their floats' own. Where one value is a
    ``spike``, given with its share, the fits describe the other values.
    """

    precision: float
    rounded: bool
    left_out: dict[str, str]
    spike: tuple[float, float] | None
    _sketch: Sketch

    @property
    def note(self) -> str | None:
        if self.spike is None:
            return None
        value, share = self.spike
        return f"{share:.1%} of the values are exactly {value:g}; the fits describe the others."

    @property
    def params(self) -> dict[str, Any]:
        """The best family's parameters, as SciPy names them."""
        return self.ensemble.best.params or {}

    @property
    def distribution(self) -> Any:
        """The best family's frozen SciPy distribution, with the spike if there is one."""
        fitted = self.ensemble.best.distribution
        return fitted if self.spike is None else with_spike(fitted, *self.spike)

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.note, repr(self.ensemble.best), super().__repr__()]))

    def to_dict(self) -> dict[str, Any]:
        ranking = super().to_dict()
        params = ranking["fits"][self.best]["params"]
        spike = self.spike and dict(zip(("value", "share"), self.spike, strict=True))
        coding = {"precision": self.precision, "spike": spike, "left_out": self.left_out}
        return ranking | {"params": params} | coding

    def plot(self, ax: Any = None, name: str = "value") -> Any:
        """Draw the data under the best three distributions; without ``ax``, their tails too."""
        from mmlfit.plots.distribution import plot_distributions

        curves = {
            f"{entry.name}, {entry.weight:.0%}": entry.model.distribution.cdf
            for entry in self.candidates[:_MOST_DRAWN]
            if entry.score < self.candidates[0].score + _FARTHEST_DRAWN
        }
        if self.spike is not None:
            name += f", apart from the {self.spike[1]:.0%} at {self.spike[0]:g}"
        return plot_distributions(self._sketch, self.precision, curves, name, ax)

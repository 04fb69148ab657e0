"""The ranking of distributions for one sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mmlfit.core.arrays import FloatArray, as_level
from mmlfit.core.score import Candidate, rank
from mmlfit.distributions.quantiles import as_probabilities, averaged_quantiles
from mmlfit.distributions.sketch import Sketch
from mmlfit.inference.results.comparison import Comparison
from mmlfit.inference.results.fit import Fit

# The plot draws so many families, but none so many nats behind that it would only distract.
_MOST_DRAWN, _FARTHEST_DRAWN = 3, 200
# A histogram that is shorter by so many nats is twenty times as probable.
_CLEAR_MISFIT = 3.0


@dataclass(frozen=True, repr=False, eq=False)
class DistributionComparison(Comparison):
    """A comparison of data coded at ``precision``. ``left_out`` says why a family has no fit.

    Unless they were ``rounded``, that precision is their floats' own. Where one value is a
    ``spike``, given with its share, the fits describe the other values. ``misfit`` is the nats by
    which a histogram codes them more briefly than the best family. ``censored`` counts the values
    that are known only to lie within limits.
    """

    precision: float
    rounded: bool
    left_out: dict[str, str]
    spike: tuple[float, float] | None
    misfit: float
    censored: float
    _sketch: Sketch
    _outsiders: tuple[Callable[[], Candidate[Fit]], ...]

    @cached_property
    def candidates(self) -> tuple[Candidate[Fit], ...]:
        """The ensemble's, and the families that have no share, whose messages are found now."""
        return tuple(rank([*self.ensemble.candidates, *(fit() for fit in self._outsiders)]))

    @property
    def best(self) -> str:
        return self.ensemble.candidates[0].name

    @property
    def fits_badly(self) -> bool:
        return self.misfit > _CLEAR_MISFIT

    @property
    def note(self) -> str | None:
        notes = []
        if self.spike is not None:
            value, share = self.spike
            notes += [
                f"{share:.1%} of the values are exactly {value:g}; the fits describe the others."
            ]
        if self.fits_badly:
            shorter = f"a histogram codes the values in {self.misfit:,.0f} fewer nats"
            notes += [f"Even the best family fits badly: {shorter}."]
        return " ".join(notes) or None

    def quantiles(self, probabilities: Any, level: float = 95) -> dict[str, FloatArray]:
        """Quantiles averaged over the families and their parameters, with intervals.

        The keys are ``probability``, ``quantile`` and the ends, such as ``lo-95`` and ``hi-95``.
        """
        chances = as_probabilities(probabilities)
        bounds = averaged_quantiles(
            self.ensemble, chances, as_level(level), self.spike, self._sketch.n
        )
        names = "quantile", f"lo-{level:g}", f"hi-{level:g}"
        return {"probability": chances, **dict(zip(names, bounds, strict=True))}

    @property
    def params(self) -> dict[str, Any]:
        """The best family's parameters, as SciPy names them."""
        return self.ensemble.best.params or {}

    @property
    def distribution(self) -> Any:
        """The best family's frozen SciPy distribution, with the spike if there is one."""
        from mmlfit.distributions.scipy_extensions import with_spike

        fitted = self.ensemble.best.distribution
        return fitted if self.spike is None else with_spike(fitted, *self.spike)

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.note, repr(self.ensemble.best), super().__repr__()]))

    def to_dict(self) -> dict[str, Any]:
        ranking = super().to_dict()
        params = ranking["fits"][self.best]["params"]
        spike = self.spike and dict(zip(("value", "share"), self.spike, strict=True))
        coding = {
            "precision": self.precision,
            "censored": self.censored,
            "spike": spike,
            "left_out": self.left_out,
        }
        verdict = {"misfit": self.misfit, "fits_badly": self.fits_badly}
        return ranking | {"params": params} | coding | verdict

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

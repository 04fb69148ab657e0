"""A family's density, tails and quantiles as plain array formulas, with SciPy's arguments.

SciPy's own methods check and copy their arguments, which on a small sample takes ten times as
long as the arithmetic. Arguments are columns, (m, 1), and values a row, so results are (m, size).
Outside the support, or for arguments that name no distribution, a result may be NaN.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mmlfit.core.arrays import FloatArray

Arguments = Mapping[str, Any]
Formula = Callable[..., FloatArray]

# A count's quantile is bracketed by steps of this ratio, while floats still hold whole numbers.
_GROWTH, _MOST_COUNT = 4, 1e15
# These find a quantile to 1e-8 of its bracket.
_HALVINGS = 26


class Formulas(Protocol):
    """What the likelihood and the divergence need of a family."""

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray: ...

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        """The mass below each finite x, or above it."""

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray: ...


@dataclass(frozen=True)
class ContinuousLaw:
    """Formulas of ``z = (x - loc) / scale`` and the shapes, for z from ``low`` to ``high``.

    ``name`` is SciPy's, and ``inverse`` gives z from the mass below it. With no formula for the
    mass ``above``, the law is symmetric.
    """

    name: str
    density: Formula
    below: Formula
    above: Formula | None
    inverse: Formula
    low: float = -math.inf
    high: float = math.inf

    @property
    def scipy(self) -> Any:
        """Loaded only when asked for, since that takes longer than a whole ranking."""
        from scipy import stats

        from mmlfit.distributions import scipy_extensions

        return getattr(stats, self.name, None) or getattr(scipy_extensions, self.name)

    def log_density(self, x: FloatArray, arguments: Arguments) -> FloatArray:
        loc, scale, shapes = _split(**arguments)
        z = (x - loc) / scale
        logs = self.density(z, **shapes) - np.log(scale)
        return logs if self.low == -math.inf else np.where(z < self.low, -np.inf, logs)

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        loc, scale, shapes = _split(**arguments)
        z = (x - loc) / scale
        if self.low > -math.inf:
            z = np.minimum(np.maximum(z, self.low), self.high)
        if self.above is None:
            return self.below(-z if upper else z, **shapes)
        return (self.above if upper else self.below)(z, **shapes)

    def quantiles(self, chances: FloatArray, arguments: Arguments) -> FloatArray:
        loc, scale, shapes = _split(**arguments)
        return loc + scale * self.inverse(chances, **shapes)


@dataclass(frozen=True)
class CountLaw(ContinuousLaw):
    """Each count is spread evenly over its cell, so that any edge cuts it as it would a density."""

    def tail(self, x: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        whole, part = np.divmod(x - 0.5, 1)
        mass = self._whole_tail(whole, arguments, upper)
        if part.any():
            mass = mass + part * (self._whole_tail(whole + 1, arguments, upper) - mass)
        return mass

    def _whole_tail(self, k: FloatArray, arguments: Arguments, upper: bool) -> FloatArray:
        return np.where(k < 0, upper, super().tail(k, arguments, upper))


def _split(loc: Any = 0.0, scale: Any = 1.0, **shapes: Any) -> Any:
    return loc, scale, shapes


def by_hazard(
    name: str, density: Formula, hazard: Formula, inverse: Formula, low: float = 0.0
) -> ContinuousLaw:
    """The law whose mass above z is ``exp(-hazard)``. The ``inverse`` is the hazard's."""
    return ContinuousLaw(
        name,
        density,
        lambda z, **shapes: -np.expm1(-hazard(z, **shapes)),
        lambda z, **shapes: np.exp(-hazard(z, **shapes)),
        lambda chance, **shapes: inverse(-np.log1p(-chance), **shapes),
        low,
    )


def of_counts(
    name: str, density: Formula, below: Formula, above: Formula, low: float = 0.0
) -> CountLaw:
    def inverse(chances: FloatArray, **shapes: Any) -> FloatArray:
        """By growing and then halving, for all at once. SciPy can take a millisecond for each."""
        short = below(np.full(1, low), **shapes) < chances
        under, over = np.full(short.shape, low - 1), np.full(short.shape, low)
        while (short := short & (over < _MOST_COUNT)).any():
            under, over = np.where(short, over, under), np.where(short, _GROWTH * (over + 1), over)
            short = below(over, **shapes) < chances
        while (over - under > 1).any():
            middle = np.ceil((under + over) / 2)
            short = below(middle, **shapes) < chances
            under, over = np.where(short, middle, under), np.where(short, over, middle)
        return over

    return CountLaw(name, density, below, above, inverse, low)


def halved(cdf: Formula, chances: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Where a distribution function reaches each chance, between these bounds."""
    half = (high - low) / 2
    middle = low + half
    for _ in range(_HALVINGS):
        half = half / 2
        middle = middle + np.copysign(half, chances - cdf(middle))
    return middle

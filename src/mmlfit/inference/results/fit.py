"""A fitted model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray, as_count, as_level
from mmlfit.core.length import Codelength
from mmlfit.inference.pressure import Pressure
from mmlfit.inference.results.curve import draw_curve
from mmlfit.inference.results.region import Region, scalars
from mmlfit.models.contract import Problem, in_blocks

# More parameters than this would not fit on a screen.
_MOST_ROWS = 20
# Predictions are made at as many draws as so many numbers allow, but no fewer than the second.
# Where each needs a call of its own, they are made at the third.
_MOST_NUMBERS, _FEWEST_DRAWS, _SLOW_DRAWS = 1 << 23, 100, 500
_CENTRAL_NOTE = (
    "The posterior rules out the point with the shortest formula, so its most central point is "
    'stated; estimate="free" gives the other.'
)


@dataclass(frozen=True)
class Mode:
    """One explanation of the data, and its share of the posterior."""

    params: dict[str, Any]
    weight: float

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def to_dict(self) -> dict[str, Any]:
        return {"params": _plain(self.params), "weight": self.weight}


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The stated parameters with their message, region and posterior.

    ``params`` is None under MMLD, which states no point. ``modes`` holds the explanations that
    differ as distributions, the stated one first. ``central`` says that the posterior ruled out
    the shortest point, so its centre is stated. ``sampler`` names the route to the posterior:
    exact, quadrature, importance or tempering. ``pressed`` names the parameters that their priors
    hold back, and ``swappable`` those that are reported for one labelling of several.
    """

    model: str
    params: dict[str, Any] | None
    codelength: Codelength
    region: Region
    modes: tuple[Mode, ...]
    central: bool
    sampler: str
    _distinct_draws: tuple[FloatArray, Any]
    _rng: np.random.Generator
    pressed: tuple[Pressure, ...] = ()
    swappable: tuple[str, ...] = ()
    _edges: tuple[FloatArray, FloatArray] | None = None

    @property
    def posterior(self) -> dict[str, Any]:
        """Draws from the posterior, by parameter."""
        return self._problem.layout.draws(self._draws)

    @property
    def _problem(self) -> Problem:
        return self.region.problem

    @property
    def _draws(self) -> FloatArray:
        points, index = self._distinct_draws
        return points[index]

    @property
    def note(self) -> str | None:
        return " ".join(self._notes) or None

    @property
    def _notes(self) -> list[str]:
        swaps = (
            f"{', '.join(self.swappable)} can swap without changing the fit; the estimates and "
            "intervals are for one labelling."
        )
        notes = [*map(str, self.pressed), *[swaps] * bool(self.swappable)]
        return notes + [_CENTRAL_NOTE] * self.central

    @property
    def distribution(self) -> Any:
        """The fitted SciPy distribution, for a model of independent observations; else None."""
        stated = self.region.stated
        return None if stated is None else self._problem.distribution(stated)

    def interval(self, level: float = 95) -> dict[str, tuple[Any, Any]]:
        """Each free parameter's central posterior interval, as ``(low, high)``."""
        return {name: _bounds(draws, level) for name, draws in self.posterior.items()}

    def predict(self, X: Any = None, level: float | None = None) -> Any:
        """The posterior mean of the expected data, at covariates X or at those observed.

        With a level, a dict of ``mean`` and that expectation's posterior interval, such as
        ``lo-95`` and ``hi-95``.
        """
        problem, draws = self._problem, self._draws
        size = problem.predict(draws[:1], X).size
        count = _SLOW_DRAWS if problem.slow else max(_MOST_NUMBERS // size, _FEWEST_DRAWS)
        means = in_blocks(lambda block: problem.predict(block, X), draws[:count], size)
        if level is None:
            return means.mean(axis=0)
        low, high = _bounds(means, level)
        return {"mean": means.mean(axis=0), f"lo-{level:g}": low, f"hi-{level:g}": high}

    def simulate(self, seed: int | None = None) -> FloatArray:
        """A new data set from the fitted model. With no seed, each call gives the next one."""
        rng = self._rng if seed is None else np.random.default_rng(as_count(seed, "seed", 0))
        stated = self.region.stated
        return self._problem.simulate(rng.choice(self._draws) if stated is None else stated, rng)

    def __repr__(self) -> str:
        lines = [f"{self.model}, fitted to {self._problem.n:,} observations"]
        lines += [*self.parameter_lines(), repr(self.codelength)]
        if len(self.modes) > 1:
            weights = ", ".join(f"{mode.weight:.1%}" for mode in self.modes)
            lines.append(f"The posterior has {len(self.modes)} modes, of weights {weights}.")
        return "\n".join(lines + self._notes)

    def parameter_lines(self) -> list[str]:
        """A table of the estimates and their intervals."""
        draws, stated = scalars(self.posterior, leading=1), scalars(self.params or {})
        rows = [("", "estimate" if stated else "median", "95% interval")]
        for name in list(draws)[:_MOST_ROWS]:
            low, high = _bounds(draws[name], 95)
            value = stated[name] if stated else np.median(draws[name])
            shown = [_digits(float(number), high - low) for number in (value, low, high)]
            rows.append((name, shown[0], f"{shown[1]} to {shown[2]}"))
        first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
        lines = [f"  {name:<{first}}  {value:>{second}}  {span}" for name, value, span in rows]
        more = [f"  and {len(draws) - _MOST_ROWS} more"] * (len(draws) > _MOST_ROWS)
        return lines + more if draws else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "params": None if self.params is None else _plain(self.params),
            "interval": _plain(self.interval()),
            "codelength": self.codelength.to_dict(),
            "region": self.region.to_dict(),
            "modes": [mode.to_dict() for mode in self.modes],
            "central": self.central,
            "pressed": [pressure.to_dict() for pressure in self.pressed],
            "swappable": list(self.swappable),
            "note": self.note,
            "sampler": self.sampler,
        }

    def plot(self, names: Sequence[str] | None = None) -> Any:
        """Draw the fitted curve over the data, with its band and residuals.

        With names, or if the model has no curve, draw the region over the posterior for each pair
        of those parameters.
        """
        if names is None and self._edges is not None:
            X = getattr(self._problem, "X", None)
            return draw_curve(self.predict, X, self._edges, self.model)
        return self.region.plot(names, self.posterior) if self.posterior else self.codelength.plot()


def _bounds(draws: Any, level: float) -> tuple[Any, Any]:
    tail = (1 - as_level(level)) / 2
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method="inverted_cdf")
    return (low, high) if np.ndim(low) else (low.item(), high.item())


def _digits(value: float, spread: float) -> str:
    """Enough digits to show a hundredth of the spread."""
    extra = math.log10(abs(value) / spread) if 0 < spread < abs(value) < math.inf else 0
    return f"{value:.{min(4 + int(extra), 15)}g}"


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in values.items()}

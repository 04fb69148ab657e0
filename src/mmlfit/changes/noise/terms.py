"""A trend, or a memory of past values, in the log rate or log odds of counts, 0/1 data and zeros.

Without them, a drifting rate or a run of wet days could only be told by cuts.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mmlfit.changes.fits import CutFit, Setup
from mmlfit.changes.noise.exposure import Exposure, discrete, row_derivatives
from mmlfit.changes.segments.counts import LONGEST_STEP
from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.compiled import compiled
from mmlfit.core.extremes import TINY
from mmlfit.core.transforms import gaussian_transform
from mmlfit.kernels.cutpoints.stated import per_row

# A slope's prior variance. It lets a rate change many times over, or 0/1 data stay put for long.
_VARIANCE = 2.0
# Newton's method ends after a move of so many standard errors, or after so many moves.
_SETTLED, _NEWTON_STEPS = 0.3, 12
# For each slope, the error of a divergence that is quadratic, and is that of the values seen.
# Tests hold it against quadrature.
_ERROR = 0.5
# Trends, over a time from 0 to 1, with their chances: steady growth; straight lines that would
# reach 0 soon or late, before the start or after the end; and humps.
_TRENDS: dict[Callable[[FloatArray], Any], float] = {
    lambda time: 2 * time: 0.35,
    lambda time: np.log(0.1 + time): 0.15,
    lambda time: np.log(0.6 + time): 0.15,
    lambda time: np.log(1.1 - time): 0.1,
    lambda time: np.log(1.6 - time): 0.1,
    lambda time: 6 * (time - 0.4) ** 2: 0.05,
    lambda time: 6 * (time - 0.5) ** 2: 0.05,
    lambda time: 6 * (time - 0.6) ** 2: 0.05,
}
# The weight of each past row is this share of the next one's.
_DECAYS = 0.0, 0.5, 0.8, 0.95
# A rate with a memory makes long spells of its own, so each cut in it costs so many nats more.
_RARER = 3.0


class Slopes(NamedTuple):
    """Each column's multiple, (columns, 1), of the term with this ``shape``."""

    shape: int
    values: FloatArray


class SharedTerm(Exposure):
    """Its state is `Slopes`. All segments share them, and the shape is the best of a few."""

    chances: tuple[float, ...]  # Those of the shapes.

    @abstractmethod
    def term(self, setup: Setup, shape: int) -> FloatArray:
        """Its value at each row."""

    def added(self, setup: Setup) -> FloatArray:
        shape, values = setup.state[self]
        return values * self.term(setup, shape)

    def prepare(self, setup: Setup, bounds: IntArray) -> Setup:
        """A search that began far from the slopes would keep the cuts that stand in for them."""
        if self in setup.state:
            return setup
        segments, data = discrete(setup)
        fit = segments.fit(self.exposed(setup, Slopes(0, np.zeros((len(data.counts), 1)))), bounds)
        for _ in range(_NEWTON_STEPS):
            before, fit = fit, segments.fit(self._stepped(fit, range(len(self.chances))), bounds)
            if self.is_settled(fit, before):
                break
        return fit

    def improve(self, fit: CutFit) -> Any:
        return self._stepped(fit, [fit.state[self].shape])

    def _stepped(self, fit: CutFit, shapes: Iterable[int]) -> Setup:
        """One step of Newton's, as weighted least squares, to whichever shape then fits best."""
        (score, information), found = fit.measured(row_derivatives), []
        own, values = fit.measured(self._centred), fit.state[self].values
        target = score + information * own * values
        for shape in shapes:
            term = own if shape == fit.state[self].shape else self._centred(fit, shape)
            pull, curvature = _sums(target * term), _sums(information * term**2) + 1 / _VARIANCE
            longest = LONGEST_STEP / (np.abs(term).max(axis=1, keepdims=True) + TINY)
            slopes = values + (pull / curvature - values).clip(-longest, longest)
            gain = (pull**2 / curvature).sum() / 2 + math.log(self.chances[shape])
            found.append((gain, Slopes(shape, slopes)))
        return self.exposed(fit, max(found)[1])

    def is_settled(self, fit: CutFit, before: Setup) -> bool:
        (shape, values), old = fit.state[self], before.state[self]
        moved = (values - old.values) ** 2 * self._curvature(fit)
        return shape == old.shape and bool(moved.max() < _SETTLED**2)

    def complete(self, fit: CutFit) -> CutFit:
        shape, values = fit.state[self]
        return fit.charged(-math.log(self.chances[shape]), _ERROR * values.size)

    def log_z(self, fit: CutFit, b: Any, exponent: float) -> Any:
        sizes = fit.state[self].values / math.sqrt(_VARIANCE)
        return gaussian_transform(b, _VARIANCE * self._curvature(fit).ravel(), sizes.ravel())

    def _curvature(self, fit: CutFit) -> FloatArray:
        return _sums(fit.measured(row_derivatives)[1] * fit.measured(self._centred) ** 2)

    def _centred(self, fit: CutFit, shape: int | None = None) -> FloatArray:
        """The term less its mean in each segment, since the levels follow the slopes."""
        information = fit.measured(row_derivatives)[1]
        term = self.term(fit, fit.state[self].shape if shape is None else shape)
        weight, total = np.add.reduceat([information, information * term], fit.bounds[:-1], axis=2)
        return term - per_row((total / (weight + TINY)).T, fit.bounds)


def _sums(rows: FloatArray) -> FloatArray:
    return rows.sum(axis=1, keepdims=True)


class RateTrend(SharedTerm):
    """The term is a smooth curve in time."""

    clause, odds, chances, sloped = "trend", 0.08, tuple(_TRENDS.values()), True

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        """The factor from the first row to the last."""
        added = self.added(fit)[: len(fit.data.value)]
        return {"trend": np.exp(added[:, -1] - added[:, 0])}

    def term(self, setup: Setup, shape: int) -> FloatArray:
        time = setup.data.time - setup.data.time.min()
        term = list(_TRENDS)[shape](time / max(time.max(), 1))
        return (term - term.mean())[None]


class RateMemory(SharedTerm):
    """The term is how far recent rows have been from what any season expects of them."""

    name = clause = "autocorrelated"
    # A memory, and above all a long one, can follow real steps too. So it must gain much.
    odds, chances = 0.02, (0.78, 0.2, 0.01, 0.01)

    def term(self, setup: Setup, shape: int) -> FloatArray:
        segments, data = discrete(setup)
        usual = segments.mean_at(segments.usual(data) + self.earlier(setup))
        each: Any = np.where(data.seen, data.counts, 0), usual * data.seen, data.seen * 1.0
        totals, expected, rows = (_remembered(one, _DECAYS[shape]) for one in each)
        return segments.link(totals, rows) - segments.link(expected, rows)

    def exposed(self, setup: Setup, state: Any) -> Setup:
        return replace(super().exposed(setup, state), restart=_RARER)

    def complete(self, fit: CutFit) -> CutFit:
        return super().complete(fit).charged(len(fit.cuts) * _RARER)

    def parameters(self, fit: CutFit) -> dict[str, Any]:
        shape, values = fit.state[self]
        columns = len(fit.data.value)
        return {"memory": values[:columns, 0], "decay": [_DECAYS[shape]] * columns}


@compiled
def _remembered(value: FloatArray, decay: float) -> FloatArray:
    """The discounted sum of the rows before each."""
    sums = np.zeros(value.shape)
    for c in range(len(value)):
        for t in range(1, value.shape[1]):
            sums[c, t] = decay * sums[c, t - 1] + value[c, t - 1]
    return sums

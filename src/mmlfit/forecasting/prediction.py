"""From the models' laws to users' numbers: treatments undone, counts whole, limits kept."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from scipy.special import ndtr, roots_hermitenorm

from mmlfit.core.arrays import BoolArray, FloatArray
from mmlfit.core.ensemble import weighted_mean
from mmlfit.core.mixture import Law, Mixture
from mmlfit.forecasting.history import History
from mmlfit.forecasting.limits import Limits
from mmlfit.forecasting.preparation import Preparation
from mmlfit.forecasting.unrest import widened

_HALF = np.array([0.5])
# Where two futures are mixed, each is tabulated at these normal deviates, which are near enough
# for straight lines between them.
_DEVIATES = np.linspace(-5, 5, 41)
# An expected value is a quadrature over a density's quantiles. Student's t on logs has no finite
# mean, so values are held within these quantiles of the mixture. A lognormal whose log has an sd of
# 1 loses 1% by that.
_REACH = np.array([0.0025, 0.9975])
_NODES, _NODE_WEIGHTS = roots_hermitenorm(24)
_NODE_CHANCES = ndtr(_NODES.clip(-5, 5))  # Beyond these, the chances would round to 1.
_NODE_WEIGHTS = _NODE_WEIGHTS[:, None] / _NODE_WEIGHTS.sum()


class Prediction(dict[str, FloatArray]):
    """A forecast's columns by name.

    Attributes
    ----------
    at_limit : for each step, whether a limit holds ``mean``.
    notes : sentences on the shocks, the calendar and the limits behind this forecast.
    """

    at_limit: BoolArray
    notes: list[str]


class Outlook:
    """The last ``count`` rows of a history. The models speak of the last ``steps`` of ``seen``."""

    def __init__(
        self, preparation: Preparation, history: History, count: int, limits: Limits
    ) -> None:
        stages = preparation.stages(history)
        self.seen, self.limits = stages[-1], limits
        self._undone = list(zip(preparation.treatments, stages, strict=False))[::-1]
        rows = preparation.working_rows(stages, count)
        self.steps = min(-int(rows.min()), self.seen.y.size - 1)
        self._known = rows >= -self.steps
        self._rows = np.where(self._known, rows, -1)
        # The outermost treatment that is unsure of the future has the last word.
        self._unsure, self._doubt = None, np.zeros(self.steps)
        for treatment, stage in self._undone:
            if (doubt := treatment.doubt(stage, self.steps)) is not None:
                self._unsure, self._doubt = treatment, doubt
        self._unrest = sum(
            (one.unrest(stage, self.steps) for one, stage in self._undone), np.zeros(self.steps)
        )

    def prediction(self, mixture: Mixture, levels: Sequence[float], expected: bool) -> Prediction:
        """The weighted mean of the medians, then the bounds, in statsforecast's order."""
        chances = {"mean": 0.5} | {f"lo-{one:g}": (1 - one / 100) / 2 for one in reversed(levels)}
        chances |= {f"hi-{one:g}": (1 + one / 100) / 2 for one in levels}
        free = self._quantiles(mixture, np.array([*chances.values()]))
        free = self._picked(_rounded(free, _whole_step(mixture)))
        prediction = Prediction(zip(chances, self.limits.clip(free), strict=True))
        prediction.at_limit, prediction.notes = (
            self.limits.holds(free[0]),
            self.limits.notes(free[0]),
        )
        if expected:
            reach = cache(partial(mixture.quantiles, _REACH))
            means = [(share, self._expected(law, reach)) for share, law in mixture.parts]
            prediction["expected"] = self._picked(self.limits.clip(weighted_mean(means)))
        return prediction

    def paths(self, working: FloatArray, mixture: Mixture, rng: np.random.Generator) -> FloatArray:
        """From draws of the models whose laws make the mixture."""
        if self._unrest.any():
            working = widened(working, mixture.cdf(working), _centre(mixture), self._unrest)
        paths = self._restored(working)
        if self._unsure:
            other = rng.random((len(paths), 1)) < self._doubt
            paths = np.where(other, self._restored(working, other=True), paths)
        return self._picked(self.limits.clip(_rounded(paths, _whole_step(mixture))))

    def _quantiles(self, mixture: Mixture, chances: FloatArray) -> FloatArray:
        """The first chance is a half."""
        rows = [centre := _centre(mixture)]
        if self._unsure:
            table = self._widened(mixture.quantiles(ndtr(_DEVIATES)), ndtr(_DEVIATES), centre)
            futures = self._restored(table), self._restored(table, other=True)
            return _mixed_quantiles(*futures, self._doubt, chances)
        if (others := chances[1:]).size:
            bounds = self._widened(mixture.quantiles(others), others, centre)
            # The mixture's own median can differ, so a narrow interval could miss the forecast.
            below = others[:, None] < 0.5
            rows.append(np.where(below, np.minimum(bounds, centre), np.maximum(bounds, centre)))
        return self._restored(np.concatenate(rows))

    def _widened(self, values: FloatArray, chances: FloatArray, centre: FloatArray) -> FloatArray:
        if not self._unrest.any():
            return values
        return widened(values, chances[:, None], centre, self._unrest)

    def _expected(self, law: Law, reach: Callable[[], FloatArray]) -> FloatArray:
        if atoms := getattr(law, "atoms", None):
            values, weights = atoms()
        else:
            values, weights = law.quantiles(_NODE_CHANCES).clip(*reach()), _NODE_WEIGHTS
        outcomes = self.limits.clip(self._restored(values))
        if self._unsure:
            other = self.limits.clip(self._restored(values, other=True))
            outcomes += self._doubt * (other - outcomes)
        return (weights * outcomes).sum(axis=0)

    def _restored(self, values: FloatArray, other: bool = False) -> FloatArray:
        for treatment, history in self._undone:
            restore = (
                treatment.otherwise if other and treatment is self._unsure else treatment.restore
            )
            values = restore(values, history)
        return values

    def _picked(self, values: FloatArray) -> FloatArray:
        return np.where(self._known, values[..., self._rows], np.nan)


def _centre(mixture: Mixture) -> FloatArray:
    return weighted_mean([(share, law.quantiles(_HALF)) for share, law in mixture.parts])


def _whole_step(mixture: Mixture) -> float:
    """The ``step`` of the counts, if laws that have one hold most of the shares; or 0."""
    counts = [(share, law.step) for share, law in mixture.parts if hasattr(law, "step")]
    return counts[0][1] if sum(share for share, _ in counts) >= 0.5 else 0.0


def _rounded(values: FloatArray, step: float) -> FloatArray:
    return np.rint(values / step) * step if step else values


def _mixed_quantiles(
    usual: FloatArray, other: FloatArray, doubt: FloatArray, chances: FloatArray
) -> FloatArray:
    """Of two laws that are tabulated at `_DEVIATES`, where ``doubt`` is the share of the other."""
    quantiles = np.empty((chances.size, doubt.size))
    for column, (one, two, share) in enumerate(zip(usual.T, other.T, doubt, strict=True)):
        points = np.concatenate([one, two])
        # The point just below each is there to show any jump in the cdf.
        points = np.unique([points, np.nextafter(points, -np.inf)])
        cdfs = [ndtr(np.interp(points, law, _DEVIATES, -np.inf, np.inf)) for law in (one, two)]
        above = np.searchsorted(cdf := cdfs[0] + share * (cdfs[1] - cdfs[0]), chances)
        above = above.clip(1, points.size - 1)
        short = (cdf[above] - chances) / np.maximum(
            cdf[above] - cdf[above - 1], np.finfo(float).eps
        )
        gap = points[above] - points[above - 1]
        jump = np.nextafter(points[above], -np.inf) == points[above - 1]
        quantiles[:, column] = points[above] - np.where(jump, 0.0, short.clip(0, 1) * gap)
    return quantiles

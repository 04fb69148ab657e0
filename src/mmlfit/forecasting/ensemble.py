"""The weighted candidates, with the data from which they forecast."""

from dataclasses import dataclass, replace

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.forecasting.arima import predictive
from mmlfit.forecasting.arima.predictive import Fitted
from mmlfit.forecasting.arima.series import Series, Units
from mmlfit.forecasting.mixture import Component


@dataclass(frozen=True)
class Ensemble:
    """``y`` has NaN for gaps; ``regressors`` are in working units. The best member is first."""

    y: FloatArray
    regressors: FloatArray
    seasons: tuple[float, ...]
    units: dict[bool, Units]
    members: list[Fitted]
    weights: list[float]

    def with_data(self, y: FloatArray, regressors: FloatArray) -> "Ensemble":
        """The same models on other data. Those that cannot describe the data drop out."""
        positive, span = np.nanmin(y) > 0, y.size - int(np.argmax(~np.isnan(y)))
        kept = [
            (member, weight)
            for member, weight in zip(self.members, self.weights, strict=True)
            if (positive or not member.structure.log) and max(member.structure.lead, 1) < span
        ]
        if not kept:
            cause = "are too few" if positive else "are not all positive, and it models logs"
            raise ValueError(f"the fitted model cannot take these values, which {cause}; refit it")
        total = sum(weight for _, weight in kept)
        members, weights = [member for member, _ in kept], [weight / total for _, weight in kept]
        return replace(self, y=y, regressors=regressors, members=members, weights=weights)

    def ahead(self, future: FloatArray) -> list[Component]:
        """Each member's forecast for the rows of future regressors, which may have no columns."""
        series = self.series(future)
        return [
            Component(
                weight, self.units[m.structure.log], *predictive.ahead(m, series, len(future))
            )
            for m, weight in zip(self.members, self.weights, strict=True)
        ]

    def one_step(self) -> list[Component]:
        """Each member's prediction of each value from those before it."""
        series, parts = self.series(), []
        for member, weight in zip(self.members, self.weights, strict=True):
            median, scale, freedom = predictive.one_step(member, series)
            median, scale = (np.append(np.full(series.first, np.nan), a) for a in (median, scale))
            parts.append(
                Component(weight, self.units[member.structure.log], median, scale, freedom)
            )
        return parts

    def simulate(self, future: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        series, h = self.series(future), len(future)
        result, owners = np.empty((count, h)), rng.choice(len(self.members), count, p=self.weights)
        for index in np.unique(owners):
            member, own = self.members[index], owners == index
            working = predictive.paths(member, series, h, int(own.sum()), rng)
            result[own] = self.units[member.structure.log].from_working(working)
        return result

    def series(self, future: FloatArray | None = None) -> Series:
        """The data from the first observed value on, with a gap for each future row."""
        future = self.regressors[:0] if future is None else future
        first = int(np.argmin(np.isnan(self.y)))
        y = np.concatenate([self.y[first:], np.full(len(future), np.nan)])
        regressors = np.concatenate([self.regressors[first:], future])
        return Series(y, regressors, first, self.seasons, self.units)

"""What ``StatsForecast(models=[...])`` asks of a model, in terms of the estimator's own methods."""

import copy
from functools import partialmethod
from typing import Any, Self

from mmlfit.core.arrays import FloatArray


class StatsForecastModel:
    uses_exog = True
    alias: str

    def __repr__(self) -> str:
        return self.alias

    def new(self) -> Self:
        return copy.copy(self)

    def _in_one_call(
        self,
        advance: str,
        y: Any,
        h: int,
        X: Any = None,
        X_future: Any = None,
        level: Any = None,
        fitted: bool = False,
    ) -> dict[str, FloatArray]:
        model = getattr(self.new(), advance)(y, X)
        in_sample = model.predict_in_sample(level) if fitted else {}
        return model.predict(h, X_future, level) | in_sample

    # Each predicts from the given data, and leaves the fit as it was.
    forecast = partialmethod(_in_one_call, "fit")
    forward = partialmethod(_in_one_call, "_forwarded")

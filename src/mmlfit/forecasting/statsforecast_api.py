"""What ``StatsForecast(models=[...])`` asks of a model, in terms of the estimator's own methods."""

import copy
from typing import Any, Self

from mmlfit.core.arrays import FloatArray


class StatsForecastModel:
    uses_exog = True
    alias: str

    def __repr__(self) -> str:
        return self.alias

    def new(self) -> Self:
        return copy.copy(self)

    def forecast(
        self: Any,
        y: Any,
        h: int,
        X: Any = None,
        X_future: Any = None,
        level: Any = None,
        fitted: bool = False,
    ) -> dict[str, FloatArray]:
        """Fit and predict in one call, keeping nothing."""
        return _answer(self.new().fit(y, X), h, X_future, level, fitted)

    def forward(
        self: Any,
        y: Any,
        h: int,
        X: Any = None,
        X_future: Any = None,
        level: Any = None,
        fitted: bool = False,
    ) -> dict[str, FloatArray]:
        """Predict from other data with the fitted parameters."""
        return _answer(self.applied_to(y, X), h, X_future, level, fitted)


def _answer(model: Any, h: int, X: Any, level: Any, fitted: bool) -> dict[str, FloatArray]:
    return model.predict(h, X, level) | (model.predict_in_sample(level) if fitted else {})

"""`AutoARIMA`: the estimator, held to the ARIMA family."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

from mmlfit.forecasting.arima.family import arima_candidates, given_period
from mmlfit.forecasting.arima.roots import inverse_roots
from mmlfit.forecasting.estimator import Forecaster
from mmlfit.forecasting.history import History, as_seasons


class AutoARIMA(Forecaster):
    """Forecast with seasonal ARIMA models, chosen and weighted by the length of their messages.

    Parameters
    ----------
    order, seasonal_order : optional
        ``(p, d, q)`` and ``(P, D, Q)`` or ``(P, D, Q, period)``. A part that is None is chosen.
    drift : bool, optional
        Whether there is a linear trend; by default it is chosen.
    season_length, alias, transform, lower, upper, holidays, shocks, seed
        As in `Forecaster`.

    Attributes
    ----------
    order_, seasonal_order_, params_, codelength_ : those of the best candidate.
    candidates_ : every model whose MML08 length was computed, best first, with its weight.
    fitted_, residuals_ : one-step forecasts of y, and y less those. The first is NaN.
    """

    _gives_expected, _most_rows = False, None

    def __init__(
        self,
        season_length: Any = None,
        alias: str = "MMLARIMA",
        *,
        order: Any = None,
        seasonal_order: Any = None,
        drift: bool | None = None,
        transform: str = "auto",
        lower: float | str | None = "auto",
        upper: float | None = None,
        holidays: Any = "auto",
        shocks: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(
            season_length,
            alias,
            transform=transform,
            lower=lower,
            upper=upper,
            holidays=holidays,
            shocks=shocks,
            seed=seed,
        )
        self.order, self.seasonal_order, self.drift = order, seasonal_order, drift

    def fit_history(self, history: History) -> Self:
        if period := given_period(self.seasonal_order):
            history = replace(history, seasons=as_seasons([*history.seasons, period]))
        best = super().fit_history(history).candidates_[0].details
        self.order_, self.seasonal_order_ = best["order"], best["seasonal_order"]
        return self

    def plot_roots(self, ax: Any = None) -> Any:
        """Draw the best candidate's poles and zeros, with those of its uncertainty region."""
        from mmlfit.plots.forecast import plot_roots

        history, best = self._treated(self._past), cast(Any, self._ensemble.best)
        radius = self.codelength_.round_off + 1
        history = best.treatment.view(history)
        return plot_roots(*inverse_roots(best.model, history, radius, self.seed), ax)

    def _families(self) -> list[Callable[..., Any]]:
        given = {"order": self.order, "seasonal_order": self.seasonal_order, "drift": self.drift}
        return [partial(arima_candidates, **given)]

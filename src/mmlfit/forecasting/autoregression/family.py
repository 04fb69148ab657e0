"""The family of long autoregressions: a long season is carried by lags, or by a fixed pattern."""

import math
from collections.abc import Iterator

from mmlfit.core.score import Candidate
from mmlfit.forecasting.autoregression.design import LagDesign, LagForm
from mmlfit.forecasting.autoregression.fitting import LagFit
from mmlfit.forecasting.autoregression.length import measure
from mmlfit.forecasting.autoregression.model import LagModel
from mmlfit.forecasting.contract import ForecastModel, has_long_autoregression
from mmlfit.forecasting.history import History
from mmlfit.forecasting.transforms import DataTransform, is_constant, middle_first, worth_trying

# A season is short if it has under so many steps, and comes round so often. Lags and a full
# pattern can then share it; on a rarer one, each would only undo the other.
_SHORT_STEPS, _SHORT_TURNS = 50, 10
_OUTLINE = 4  # the harmonics that a long season keeps beside its lags
# A pattern has this many harmonics; or more, to reach this many of the season below it.
_HARMONICS, _OF_THE_SEASON_BELOW, _MOST_HARMONICS = 26, 6, 42
_STEPS, _STEPS_FROM_ANOTHER = 4, 2  # More changed the forecasts' errors by under 1%.
_MEASURED = 2  # transforms for each form; a third seldom has a share


def autoregression_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int
) -> Iterator[Candidate[ForecastModel]]:
    if not has_long_autoregression(history) or is_constant(history):
        return
    forms, seen = _forms(history), int(history.observed.sum())
    tried = middle_first(transforms.values())
    for name, form in forms.items():
        design, fits = LagDesign(history, form), dict[DataTransform, LagFit]()
        for transform in tried:
            like = next(iter(fits.values()), None)
            fit = fits[transform] = LagFit(design, transform.view(history), like)
            for left in reversed(range(_STEPS_FROM_ANOTHER if like else _STEPS)):
                fit.improve(last=not left)
        lengths = {transform: fit.cost + fit.one_part for transform, fit in fits.items()}
        tried = worth_trying(lengths, seen)[:_MEASURED]
        for transform in tried:
            fit = fits[transform]
            cost, details = fit.cost + math.log(len(forms)), {"family": "autoregression"}
            candidate = Candidate(name, cost, measure(fit, seed), _model(fit), details)
            yield transform.charge(candidate)


def _forms(history: History) -> dict[str, LagForm]:
    seasons, rows = history.usable_seasons, history.y.size
    short = tuple(one for one in seasons if one < _SHORT_STEPS and rows >= _SHORT_TURNS * one)
    reaching = (round(_OF_THE_SEASON_BELOW * one / seasons[0]) for one in seasons)
    full = tuple(
        max(count, _HARMONICS) if count <= _MOST_HARMONICS else _HARMONICS for count in reaching
    )
    outline = tuple(0 if one in short else _OUTLINE for one in seasons)
    if short == seasons:
        return {"Autoregression": LagForm(seasons, full, seasons, rows)}
    return {
        "Autoregression with seasonal lags": LagForm(seasons, outline, seasons, rows),
        "Autoregression with a seasonal pattern": LagForm(seasons, full, short, rows),
    }


def _model(fit: LagFit) -> LagModel:
    effects = fit.coefficients[fit.design.of_columns]
    learnt = fit.learnt + fit.variances.size
    return LagModel(fit.design.form, effects, fit.weights, fit.noise, fit.size, learnt)

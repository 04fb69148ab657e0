"""The families that compete, and what is done to a series before any of them sees it."""

from mmlfit.forecasting.arima.family import brief_arima_candidates
from mmlfit.forecasting.autoregression.family import autoregression_candidates
from mmlfit.forecasting.calendar.clock import WallClock
from mmlfit.forecasting.calendar.effects import CalendarEffects
from mmlfit.forecasting.calendar.year import YearOfWeeks
from mmlfit.forecasting.counts.family import count_candidates
from mmlfit.forecasting.latest import LatestRows
from mmlfit.forecasting.regressors import StandardRegressors
from mmlfit.forecasting.shocks.treatment import Shocks
from mmlfit.forecasting.shocks.zeros import ZeroSpells
from mmlfit.forecasting.structural.family import structural_candidates

FAMILIES = [
    count_candidates,
    structural_candidates,
    autoregression_candidates,
    brief_arima_candidates,
]
"""Each is as likely as the others. `contract` says what they provide."""

TREATMENTS = [
    WallClock,
    LatestRows,
    ZeroSpells,
    StandardRegressors,
    YearOfWeeks,
    CalendarEffects,
    Shocks,
]
"""Applied in this order, and undone in the forecast in the reverse."""

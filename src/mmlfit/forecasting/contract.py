"""What a family of forecasts provides.

A family is a function ``(history, transforms, seed)`` that gives its candidates. Each codes the
same data, in the series' own units: the observed values after the first, given the first. Over the
family, ``exp(-model_cost)`` sums to at most 1. To compete on a transform, fit a model to
``transform.view(history)`` and pass its candidate through ``transform.charge``.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.mixture import Law
from mmlfit.forecasting.history import History

# From so many values a long autoregression does what a search over ARIMAs with patterns does, and
# far sooner; from fewer, if a season has so many steps.
_LONG, _LONG_WITH_A_LONG_SEASON, _LONG_SEASON = 250, 60, 25
MOST_ROWS = 60_000  # With more, it takes too much memory.


def has_long_autoregression(history: History) -> bool:
    long_season = max(history.usable_seasons, default=0) >= _LONG_SEASON
    fewest = _LONG_WITH_A_LONG_SEASON if long_season else _LONG
    return bool(history.observed.sum() >= fewest and history.y.size <= MOST_ROWS)


class ForecastModel(ABC):
    """A candidate's fitted parameters. It keeps no data, so it can run on a longer history.

    The first row of every history is observed.
    """

    kind_apart = False  # whether it differs in kind from its family's others; see `shares`
    incomplete = False  # whether it may lack a cycle or season, and so be far wrong if it trails
    untempered = False  # whether it forecasts all steps alike, so its score holds at any horizon
    unrivalled = False  # whether it is so far ahead that later families need not be tried

    @abstractmethod
    def ahead(self, history: History, h: int) -> Law:
        """The law of each of the last ``h`` rows, which are gaps."""

    @abstractmethod
    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        """(count, h) joint draws of the same rows."""

    @abstractmethod
    def one_step(self, history: History) -> Law:
        """The law of each row but the first, given the rows before it."""

    @abstractmethod
    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        """Numbers and arrays for users, with each that is in the series' units times ``unit``.

        A level is called ``intercept``, and ``coef`` maps the regressors' columns to their effects.
        """

    def objection(self, history: History) -> str | None:
        """What is wrong with these values, if the model cannot run on them."""
        return "are too few" if history.y.size < 2 else None

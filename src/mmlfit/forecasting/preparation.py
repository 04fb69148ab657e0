"""The treatments that hold for every candidate, as one chain."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mmlfit.core.arrays import IntArray
from mmlfit.core.score import Candidate, Fitted
from mmlfit.forecasting.history import History
from mmlfit.forecasting.treatments import Treatment, TreatmentOptions


@dataclass(frozen=True)
class Preparation:
    """Each treatment sees what the one before it left, from its first observed row on."""

    treatments: tuple[Treatment, ...]

    @classmethod
    def fit(
        cls, kinds: Iterable[type[Treatment]], history: History, options: TreatmentOptions
    ) -> tuple[Self, History]:
        """The treatments that the history needs, and what they leave for the families to code."""
        treatments, history = [], history.trimmed(end=True)
        for kind in kinds:
            if treatment := kind.needed(history, options):
                treatments.append(treatment)
                history = treatment.apply(history).trimmed(end=True)
        return cls(tuple(treatments)), history

    def moved_to(self, history: History) -> Self:
        """The chain for other data, which the fitted models are to run on."""
        treatments, history = [], history.trimmed(end=True)
        for treatment in self.treatments:
            treatments.append(treatment.moved_to(history))
            history = treatments[-1].apply(history).trimmed(end=True)
        return type(self)(tuple(treatments))

    def stages(self, history: History) -> list[History]:
        """What each treatment sees, then what the models do. They share no work with others."""
        stages = [history.trimmed()]
        for treatment in self.treatments:
            stages.append(treatment.apply(stages[-1]).trimmed())
        return stages

    def charged(self, candidate: Candidate[Fitted], naming: float) -> Candidate[Fitted]:
        """A candidate of the treated history, with its message for the original."""
        cost = candidate.model_cost + naming + sum(one.cost for one in self.treatments)
        length = candidate.codelength.shifted(sum(one.length for one in self.treatments))
        return replace(candidate, model_cost=cost, codelength=length)

    def restate(self, parameters: dict[str, Any]) -> dict[str, Any]:
        for treatment in reversed(self.treatments):
            parameters = treatment.restate(parameters)
        return parameters

    def working_rows(self, stages: list[History], count: int) -> IntArray:
        """Where the last so many rows lie for the models, as indexes from the end."""
        rows = np.arange(-count, 0)
        for treatment, history in zip(self.treatments, stages, strict=False):
            rows = treatment.working_rows(history, rows)
        return rows

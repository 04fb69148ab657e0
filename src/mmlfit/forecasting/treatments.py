"""What is done to a history outside any family, and undone in the forecast."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mmlfit.core.arrays import FloatArray, IntArray
from mmlfit.core.mixture import Law
from mmlfit.core.score import Candidate
from mmlfit.forecasting.contract import ForecastModel
from mmlfit.forecasting.history import History
from mmlfit.forecasting.shocks.report import Shock


class TreatmentOptions(NamedTuple):
    """What users may say of the treatments, as the estimator's options of the same names."""

    holidays: Any = "auto"
    shocks: bool = True
    most_rows: int | None = None  # the estimator's own limit


class Treatment:
    """Made from the history that is fitted. Each default changes nothing.

    One that is listed in `registry.TREATMENTS` holds for every candidate. Any other competes:
    `charge` makes a candidate of the treated history into one of the original.
    """

    label = ""  # follows a candidate's name
    cost = 0.0  # the nats that name it
    length = 0.0  # the nats of the data that a model no longer codes, such as a Jacobian
    shocks: tuple[Shock, ...] = ()
    notes: tuple[str, ...] = ()  # for users, beside those of the shocks
    unit = 1.0  # the size of one working unit

    def __init__(self, history: History) -> None:
        self.details: dict[str, Any] = {}

    @classmethod
    def needed(cls, history: History, options: TreatmentOptions) -> Self | None:
        """The treatment of a history that is to be fitted, or None if it needs none."""
        return cls(history)

    def moved_to(self, history: History) -> Self:
        """The treatment of other data, which the fitted models are to run on."""
        return self

    def apply(self, history: History) -> History:
        """The history that models see. It may run on past the fitted one."""
        return replace(history, y=self.to_working(history.y))

    def to_working(self, values: FloatArray) -> FloatArray:
        return values

    def from_working(self, values: FloatArray) -> FloatArray:
        """It must not decrease, so that it takes quantiles to quantiles."""
        return values

    def restore(self, values: FloatArray, history: History) -> FloatArray:
        """`from_working` for the history's last rows, one a column, where the row matters."""
        return self.from_working(values)

    def doubt(self, history: History, count: int) -> FloatArray | None:
        """For each of the last rows, the chance that `otherwise` holds in place of `restore`."""
        return None

    def otherwise(self, values: FloatArray, history: History) -> FloatArray:
        return self.restore(values, history)

    def unrest(self, history: History, count: int) -> FloatArray:
        """For each of the last rows, the chance of a large error that the models never saw."""
        return np.zeros(count)

    def working_rows(self, history: History, rows: IntArray) -> IntArray:
        """Where `apply` puts these rows, counted from the end. One that moves any comes first."""
        return rows

    def restate(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """A model's parameters, for the history as it was."""
        return parameters

    @staticmethod
    def objection(history: History) -> str | None:
        """What is wrong with these values, if they cannot be treated."""
        return None

    def view(self, history: History) -> History:
        """`apply`, done once for all the models that need it."""
        if self not in history.shared:
            history.shared[self] = self.apply(history)
        return history.shared[self]

    def charge(self, inner: Candidate[ForecastModel]) -> Candidate["Treated"]:
        length = inner.codelength.shifted(self.length)
        model, details = Treated(self, inner.model), {**inner.details, **self.details}
        return Candidate(
            inner.name + self.label, inner.model_cost + self.cost, length, model, details
        )


@dataclass(frozen=True)
class Treated(ForecastModel):
    """A model of a treated history, as a model of the original."""

    treatment: Treatment
    model: ForecastModel

    def __post_init__(self) -> None:
        for name in "kind_apart", "incomplete", "untempered":
            object.__setattr__(self, name, getattr(self.model, name))

    def ahead(self, history: History, h: int) -> Law:
        return TreatedLaw(self.treatment, self.model.ahead(self.treatment.view(history), h))

    def paths(self, history: History, h: int, count: int, rng: np.random.Generator) -> FloatArray:
        working = self.model.paths(self.treatment.view(history), h, count, rng)
        return self.treatment.from_working(working)

    def one_step(self, history: History) -> Law:
        return TreatedLaw(self.treatment, self.model.one_step(self.treatment.view(history)))

    def parameters(self, unit: float = 1.0) -> dict[str, Any]:
        return self.treatment.restate(self.model.parameters(unit * self.treatment.unit))

    def objection(self, history: History) -> str | None:
        own = self.treatment.objection(history)
        return own or self.model.objection(self.treatment.view(history))


@dataclass(frozen=True)
class TreatedLaw:
    treatment: Treatment
    law: Law

    def cdf(self, values: FloatArray) -> FloatArray:
        return self.law.cdf(self.treatment.to_working(values))

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.treatment.from_working(self.law.quantiles(probabilities))

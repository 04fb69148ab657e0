"""What the model that won says of each column, whichever family it is from.

A column's effect is the change of the model's output as that column alone moves, averaged over a
sample of the rows, and measured from the average row.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from mmlfit.core.arrays import FloatArray
from mmlfit.core.ensemble import Ensemble
from mmlfit.core.text import quoted
from mmlfit.regression.additive.columns import GAP, NumberScale, Scale
from mmlfit.regression.additive.model import AdditiveModel
from mmlfit.regression.additive.terms import Condition, Rule
from mmlfit.regression.likelihoods import contrasts
from mmlfit.regression.model import FittedModel
from mmlfit.regression.rows import Rows
from mmlfit.tables.predictors import Predictor
from mmlfit.times.clocks import DAY

_REACH = float(ndtri(0.975))  # Intervals hold 95%.
_PLACES, _BACKGROUND_ROWS = 25, 200  # on a curve; for each place, where the column interacts
# A curve is straight unless it leaves its line by so many standard errors, and so much of its rise.
_BEND_ERRORS, _BEND_SHARE = 3.0, 0.02
_UNIT_SPANS = (1, 200)  # A slope is told for 1 more where the column spans about so much.
_SHUFFLE_SLACK = 2.0  # nats more that a column must save, where only a shuffle measures that
# Naming a column costs this many nats, and more among many: then about one random column in fifty
# passes, whatever its kind.
_LEAST_NAMING, _FEW_COLUMNS = 1.0, 12


class Estimate(NamedTuple):
    """Values with their 95% intervals. With over two classes, the last axis is the classes'."""

    value: Any
    low: Any
    high: Any

    def to_dict(self) -> dict[str, Any]:
        return {key: np.asarray(part).tolist() for key, part in self._asdict().items()}


@dataclass(frozen=True)
class Effect:
    """``shape`` is "straight", "curved" or "categories", and ``change`` the effect ``at`` each of
    some values or categories. A straight one has a ``slope`` for each unit, or day, and ``gap`` is
    the effect of a missing number. ``units`` is "target", "percent" or "log odds"."""

    column: str
    shape: str
    units: str
    at: list[Any]
    change: Estimate
    slope: Estimate | None = None
    gap: Estimate | None = None
    step: float = 1.0  # a round amount that suits the column
    rise: Estimate | None = None  # of a straight effect, for each step

    def to_dict(self) -> dict[str, Any]:
        parts = vars(self).items()
        return {key: part.to_dict() if isinstance(part, Estimate) else part for key, part in parts}


@dataclass(frozen=True)
class Interaction:
    """A "rule", with the ``change`` where its ``words`` hold; or a smooth "pair" or "remainder".

    ``size`` is the standard deviation of what it adds to the rows, in the ``units`` of effects.
    """

    kind: str
    columns: list[str]
    words: str
    units: str
    size: float
    change: Estimate | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"change": self.change and self.change.to_dict()}


@dataclass(frozen=True, eq=False)
class Reader:
    """``savings`` are the nats that each column saves the additive model of all ``n`` rows."""

    ensemble: Ensemble[FittedModel]
    predictors: Sequence[Predictor]
    scales: Sequence[Scale]
    classes: Sequence[str]
    sample: Rows
    savings: FloatArray
    n: float

    @property
    def model(self) -> FittedModel:
        return self.ensemble.best

    @cached_property
    def heads(self) -> FloatArray:
        """From the outputs to what is reported: the one output, or a score for each class."""
        return contrasts(len(self.classes)) if len(self.classes) > 2 else np.ones((1, 1))

    @cached_property
    def columns(self) -> pl.DataFrame:
        """A column's inclusion is the weight of the candidates that use it, times the chance that
        it pays for all its weights together. Its effect is how far it moves the predictions."""
        count = len(self.predictors)
        used = np.zeros(count)
        for candidate in self.ensemble.candidates:
            used[candidate.model.columns] += candidate.weight
        moves, nats = self._shuffles()
        if isinstance(self.model, AdditiveModel):
            nats = self.savings
        else:
            # Its weights for the column could gain about a nat each from noise.
            weights = [len(one.means) * len(self.heads) for one in self.predictors]
            nats = np.maximum(self.savings, nats - _SHUFFLE_SLACK - np.array(weights))
        naming = _LEAST_NAMING + math.log(max(count / _FEW_COLUMNS, 1))
        # A column of dates has several chances to matter, so each of its parts pays more.
        parts = Counter(one.column for one in self.predictors)
        nats = nats - np.log([parts[one.column] for one in self.predictors])
        inclusion = np.minimum(used * expit(nats - naming), 1)
        names = pl.Series([one.name for one in self.predictors], dtype=pl.String)
        table = {
            "column": names,
            "inclusion": inclusion,
            "effect": moves,
            "matters": inclusion > 0.5,
        }
        return pl.DataFrame(table).sort("matters", "effect", descending=True, maintain_order=True)

    def effect(self, name: str) -> Effect:
        at = [one.name for one in self.predictors].index(name)
        predictor, scale = self.predictors[at], self.scales[at]
        if not isinstance(scale, NumberScale):
            codes = np.arange(float(predictor.levels))
            mix = np.eye(codes.size) - scale.shares / scale.shares.sum()
            change = self._estimate(*self._contrast(at, codes, mix))
            return Effect(
                name, "categories", self.units, list(predictor.known[: codes.size]), change
            )
        chosen = np.abs(scale.places - np.linspace(0, 1, _PLACES)[:, None]).argmin(axis=1)
        values = scale.knots if scale.knots.size <= _PLACES else scale.knots[np.unique(chosen)]
        standard, size = (values - scale.mean) / scale.spread, values.size
        # Each value stands for the sample's rows that are nearest to it.
        own = self.sample.X[:, at]
        nearest = np.searchsorted(values[:-1] / 2 + values[1:] / 2, own[~np.isnan(own)])
        shares = (np.bincount(nearest, minlength=size) + 1 / size) / (nearest.size + 1)
        centred, standard = np.eye(size + 1) - np.append(shares, 0), standard - shares @ standard
        slope = np.append(shares * standard / (shares @ standard**2 or 1), 0)
        mix = np.vstack([centred, slope, centred[:size] - np.outer(standard, slope)])
        means, errors = self._contrast(at, np.append(values, np.nan), mix)
        bends, rise = np.abs(means[size + 2 :]), np.ptp(means[:size], axis=0).max()
        curved = (bends > np.maximum(_BEND_ERRORS * errors[size + 2 :], _BEND_SHARE * rise)).any()
        span = values[-1] - values[0]
        step = (
            1.0
            if _UNIT_SPANS[0] <= span < _UNIT_SPANS[1] or not span
            else 10 ** np.floor(np.log10(span / 2))
        )
        per_unit, per_step = (
            None
            if curved or size < 2
            else self._estimate(share * means[size + 1], share * errors[size + 1])
            for share in (1 / scale.spread, step / scale.spread)
        )
        return Effect(
            name,
            "curved" if curved else "straight",
            self.units,
            [_shown(predictor, value) for value in values],
            self._estimate(means[:size], errors[:size]),
            per_unit,
            self._estimate(means[size], errors[size]) if predictor.flagged else None,
            float(step),
            per_step,
        )

    def interactions(self) -> list[Interaction]:
        """The additive model's rules, pairs and remainder that pay for their names."""
        model, found = self.model, []
        if not isinstance(model, AdditiveModel):
            return []
        features, matter = model.features(self.sample.X), self.columns.filter("matters")["column"]
        for term, saving in model.savings.items():
            names, own = [self.predictors[at].name for at in term.columns], model.places(term)
            if term.kind == "remainder":
                names = [name for name in names if name in matter]
            if saving <= 0 or term.kind == "steps" or not names:
                continue
            spread = (self.heads @ model.weights[:, own] @ features[own]).std(axis=1).max()
            (size,) = model.likelihood.effect(spread[None])
            change, words = None, ", ".join(names)
            if isinstance(term, Rule):
                unit = np.eye(1, len(features), own.start)
                error = np.sqrt(model.variance_of(unit, self.heads))[:, 0]
                change = self._estimate(self.heads @ model.weights[:, own.start], error)
                words = " and ".join(map(self._words, term.conditions))
            found.append(Interaction(term.kind, names, words, self.units, float(size), change))
        return sorted(found, key=lambda one: -one.size)

    @property
    def units(self) -> str:
        return self.model.likelihood.effect_units

    def _estimate(self, means: FloatArray, errors: FloatArray) -> Estimate:
        ends = (self.model.likelihood.effect(means + side * _REACH * errors) for side in (0, -1, 1))
        return Estimate(*(end if len(self.heads) > 1 else end[..., 0][()] for end in ends))

    def _contrast(self, at: int, values: FloatArray, mix: FloatArray) -> tuple[FloatArray, ...]:
        """Each row of ``mix`` weighs the average outputs with the column at each of its values.
        Returns the results and their standard errors, both (rows of mix, heads)."""
        count = min(_BACKGROUND_ROWS, _BACKGROUND_ROWS * _PLACES * 2 // len(values))
        background = slice(count if self.model.interacts(at) else 1)
        rows, weight = self.sample.X[background], self.sample.weight[background]
        X = np.tile(rows, (len(values), 1))
        X[:, at], mix = np.repeat(values, len(rows)), np.kron(mix, weight / weight.sum())
        variance = self.model.contrast_variance(X, mix, self.heads)
        return mix @ (self.heads @ self.model.outputs(X)).T, np.sqrt(variance.clip(0)).T

    def _shuffles(self) -> tuple[FloatArray, FloatArray]:
        """Give each row another's value of a column. Half the mean square change is then the
        column's own: of the predictions, as its root; and as nats, over all the rows."""
        model, X = self.model, self.sample.X[: 2 * _BACKGROUND_ROWS]
        moves, nats = np.zeros((2, len(self.predictors)))
        usual, likelihood = model.outputs(X), model.likelihood
        expected = likelihood.expecting(usual)
        swapped = model.swapped_outputs(X, np.roll(X, 1, axis=0))
        for at, outputs in zip(model.columns, swapped, strict=True):
            change = (likelihood.predict(outputs) - likelihood.predict(usual)).ravel()
            moves[at] = np.hypot.reduce(change) / math.sqrt(2 * change.size)
            nats[at] = (expected.loss(outputs) - expected.loss(usual)) * self.n / len(X) / 2
        return moves, nats

    def _words(self, condition: Condition) -> str:
        at, bin, side, ordered = condition
        predictor, scale = self.predictors[at], self.scales[at]
        if ordered and isinstance(scale, NumberScale):
            low, high = scale.around[:, bin]
            dated = predictor.kind == "date"
            limit = _shown(predictor, low) if dated else f"{_round_between(low, high):.12g}"
            return f"{predictor.name} {'<=' if side else '>'} {limit}"
        label = None if bin == GAP else predictor.known[bin]
        what = "missing" if label is None else quoted(label)
        return f"{predictor.name} is {'not ' * (not side)}{what}"


def _shown(predictor: Predictor, value: float) -> Any:
    if predictor.kind != "date":
        return float(value)
    moment = np.datetime64(round(value * DAY / 1e6), "s")
    return str(np.datetime_as_string(moment, unit="auto"))


def _round_between(low: float, high: float) -> float:
    """The number with the fewest digits from ``low`` up to, but not at, ``high``."""
    for digits in range(17):
        for guess in (low, low / 2 + high / 2):
            if low <= (rounded := float(f"{guess:.{digits}e}")) < high:
                return rounded
    return low

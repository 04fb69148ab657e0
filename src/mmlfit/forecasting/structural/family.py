"""The structural family: a level that moves, or a steady one, on each transform."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmlfit.core.score import Candidate
from mmlfit.forecasting.contract import ForecastModel, has_long_autoregression
from mmlfit.forecasting.history import History
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.forecasting.latent.proposal import LatentProposal
from mmlfit.forecasting.shares import LEAST_SHARE
from mmlfit.forecasting.structural.form import StructuralForm
from mmlfit.forecasting.structural.length import measure
from mmlfit.forecasting.structural.model import StructuralSeries
from mmlfit.forecasting.transforms import DataTransform, is_constant, middle_first, worth_trying

_FEWEST_VALUES = 6  # With fewer, the noise's size is so unsure that the bounds say nothing.
# A row's work goes as the square of the states, plus this many for the rest. Past the limit,
# which is 50 years of months, a long autoregression does as well in less time.
_OTHER_WORK, _MOST_WORK = 8, 350_000
_FIRST_SPREAD = 0.6  # a guess at the posterior's spread, as a share of the prior's
_SETTLED = 0.4  # The search stops when fewer nats are left to win; the sample does the rest.
# The prior chance of a steady level. From 1/8 to 1/2 did about as well on real series of all kinds.
_STEADY_CHANCE = 1 / 3
_REACH = 1 - math.log(LEAST_SHARE)  # Farther behind, with a nat to spare, a weight gets no share.
_TRANSFORM_GAIN = 0.1  # nats a value, which another transform seldom gains on the roots


class _RoughFit(NamedTuple):
    transform: DataTransform
    series: StructuralSeries
    proposal: LatentProposal
    cost: float  # of naming the form
    score: float  # by Laplace's integral


def structural_candidates(
    history: History, transforms: dict[str, DataTransform], seed: int
) -> Iterator[Candidate[ForecastModel]]:
    forms = {one: StructuralForm.of(history, one.compounds) for one in transforms.values()}
    form, seen = next(iter(forms.values())), int(history.observed.sum())
    work = history.y.size * (form.states + _OTHER_WORK) ** 2
    if seen < _FEWEST_VALUES or work > _MOST_WORK or is_constant(history):
        return
    # A long autoregression fits a pattern better, and sooner.
    if form.seasons and has_long_autoregression(history):
        return
    fits = _rough_fits(history, forms, -math.log(1 - _STEADY_CHANCE), seed)
    moving = _best(fits)
    each = [one.steady_forms() for one in forms.values()]
    for steady in zip(*each, strict=True):
        cost = math.log(len(each[0]) / _STEADY_CHANCE)
        own = dict(zip(forms, steady, strict=True))
        # Transforms of so plain a model forecast alike, so the best stands for all.
        fits += _rough_fits(history, own, cost, seed, moving + _REACH)[:1]
    best = _best(fits)
    for fit in fits:
        # Moving models are tempered among themselves, so they stay or go together.
        if (fit.score if fit.series.form.steady else moving) < best + _REACH:
            model, length = measure(fit.series, fit.proposal)
            if math.isfinite(length.total):
                details = {"family": "structural"}
                candidate = Candidate(model.form.name, fit.cost, length, model, details)
                yield fit.transform.charge(candidate)


def _rough_fits(
    history: History,
    forms: dict[DataTransform, StructuralForm],
    cost: float,
    seed: int,
    limit: float = math.inf,
) -> list[_RoughFit]:
    """On each transform that could get a share. There are none if the first is hopeless."""
    size = len(next(iter(forms.values())).prior)
    mode, axes = np.zeros(size), _FIRST_SPREAD * np.eye(size)
    fits: dict[DataTransform, _RoughFit] = {}
    lengths, hopeless = {}, limit + _TRANSFORM_GAIN * history.observed.sum()
    for transform in middle_first(forms):
        series = StructuralSeries(transform.view(history), forms[transform])
        naming = cost + transform.cost + transform.length
        *laplace, lengths[transform] = minimise(
            series.energy, mode, axes, _SETTLED, hopeless - naming
        )
        if (score := naming + lengths[transform]) > hopeless and not fits:
            return []
        mode, axes = (mode, axes) if fits else laplace
        proposal = LatentProposal(laplace[0], laplace[1], seed)
        fits[transform] = _RoughFit(transform, series, proposal, cost, score)
    return [fits[one] for one in worth_trying(lengths, int(history.observed.sum()))]


def _best(fits: list[_RoughFit]) -> float:
    return min((fit.score for fit in fits), default=math.inf)

"""The structural family: one model on each transform, whose parts' sizes are its parameters."""

import math
from collections.abc import Iterator

import numpy as np

from mmlfit.core.score import Candidate
from mmlfit.forecasting.contract import ForecastModel, has_long_autoregression
from mmlfit.forecasting.history import History
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.forecasting.latent.proposal import LatentProposal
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
    mode, axes = np.zeros(len(form.prior)), _FIRST_SPREAD * np.eye(len(form.prior))
    found: dict[DataTransform, tuple[StructuralSeries, LatentProposal]] = {}
    lengths = {}
    for transform in middle_first(transforms):
        series = StructuralSeries(transform.view(history), forms[transform])
        *laplace, lengths[transform] = minimise(series.energy, mode, axes, _SETTLED)
        mode, axes = (mode, axes) if found else laplace
        found[transform] = series, LatentProposal(laplace[0], laplace[1], seed)
    for transform in worth_trying(lengths, seen):
        model, length = measure(*found[transform])
        if math.isfinite(length.total):
            details = {"family": "structural"}
            yield transform.charge(Candidate(model.form.name, 0.0, length, model, details))

"""A new segment type or noise type is one class, and one entry in `families`."""

from dataclasses import replace

import numpy as np
import pytest

from mmlfit import ChangePoints
from mmlfit.changes import detect, families
from mmlfit.changes.contract import NoiseType
from mmlfit.changes.data import StandardSeries, prepare
from mmlfit.changes.segments.normal import Lines, NormalSegments, first_track

TIME = np.arange(200)


class LogSeries(StandardSeries):
    @property
    def log_cell(self):
        return super().log_cell - np.log(self.restored(self.value)).sum()

    def restored(self, standard):
        return np.exp(super().restored(standard))


class Growth(Lines):
    name = "growth"

    def read(self, data, chosen):
        y = data.restored(data.value)
        return prepare(np.log(y), None, data.min_size).as_type(LogSeries) if y.min() > 0 else None


class KnownWave(NoiseType):
    clause, suits, size = "a wave", NormalSegments, 1

    def guess(self, setup):
        value = setup.data.value - self.shared_mean(setup.data, None)
        return setup.updated(self, None, first_track(setup.data, value))

    def complete(self, fit):
        return replace(fit, cost=fit.cost + 1)

    def shared_mean(self, data, state):
        return 5 * np.sign(np.sin(TIME / 7)) / data.unit[:, None]


def test_a_new_segment_type_competes(monkeypatch):
    curve = np.exp(TIME / 50)
    y = curve * np.random.default_rng(0).lognormal(0, 0.1, 200)
    monkeypatch.setattr(detect, "SEGMENT_TYPES", (*families.SEGMENT_TYPES, Growth()))
    model = ChangePoints().fit(y)
    assert model.candidates_[0].name == "no change, growth, white noise"
    assert model.fitted_values() == pytest.approx(curve, rel=0.05)
    assert ChangePoints().fit(np.log(y / curve)).segment_type_ == "level"


def test_a_new_noise_type_competes(monkeypatch):
    mean = 5 * np.sign(np.sin(TIME / 7)) + 4 * (TIME >= 100)
    monkeypatch.setattr(families, "NOISE_TYPES", ((KnownWave(),), *families.NOISE_TYPES))
    monkeypatch.setattr(detect, "family_costs", families.family_costs.__wrapped__)
    model = ChangePoints().fit(mean + np.random.default_rng(0).normal(size=200))
    assert model.candidates_[0].name == "1 change, level, white noise, a wave"
    assert model.fitted_values() == pytest.approx(mean, abs=0.4)

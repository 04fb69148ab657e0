"""Each family's lengths against slow ones, to the accuracy that the manual promises."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense_arima import DenseModel
from scipy.signal import lfilter
from slow_lengths import measured

from mmlfit import AutoARIMA, Forecaster
from mmlfit.forecasting import registry
from mmlfit.forecasting.arima.family import brief_arima_candidates
from mmlfit.forecasting.autoregression.family import autoregression_candidates
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.forecasting.structural.family import structural_candidates

R = np.random.default_rng
EXAMPLES = Path(__file__).parents[2] / "examples"
# The root mean square misses of docs/method.md, in nats.
PROMISED = {"structural": 0.8, "autoregression": 3.0, "arima": 0.3, "AutoARIMA": 0.25}


def column(name):
    return pd.read_csv(EXAMPLES / f"{name}.csv").iloc[:, -1].to_numpy(float)


def only(monkeypatch, family):
    monkeypatch.setattr(registry, "FAMILIES", [family])


def misses(cases, effort, kind=Forecaster, which=0):
    """(cases, 2) misses in MML08 and in the one-part length, and the errors stated for them."""
    found = []
    for seed, (y, season) in enumerate(cases):
        _, length, slow = measured(kind(season, shocks=False, seed=seed), y)[which]
        missed = np.subtract((length.total, length.one_part), slow(seed=seed, effort=effort))
        found.append([missed, (length.error, length.one_part_error)])
    return np.swapaxes(found, 0, 1)


def assert_promise_kept(family, missed, stated):
    size = np.sqrt(np.mean(missed**2, axis=0))
    assert (size < PROMISED[family]).all()
    assert (size < 2 * np.sqrt(np.mean(stated**2, axis=0))).all()


def wild_quarters(seed):
    """Their wild values put the ball far from the posterior."""
    rng = R(seed)
    return np.cumsum(rng.standard_t(1.5, 48)) + np.tile([9, -3, 0, -6], 12), 4


def test_structural_lengths(monkeypatch):
    only(monkeypatch, structural_candidates)
    real = (column("nile")[:60], None), (column("co2")[:48], 12)
    assert_promise_kept("structural", *misses([*real, *map(wild_quarters, range(4))], 0.7))


def test_steady_lengths(monkeypatch):
    only(monkeypatch, structural_candidates)
    cases = [(R(seed).standard_t(4, 40), None) for seed in range(3)]
    cases.append((np.tile([9, -3, 0, -6], 12) + R(0).normal(size=48), 4))
    for y, season in cases:
        names = [one.name for one in Forecaster(season, shocks=False).fit(y).candidates_]
        assert any(name.startswith("Steady") for name in names)  # They are measured last.
    assert_promise_kept("structural", *misses(cases, 0.7, which=-1))


def test_autoregression_lengths(monkeypatch):
    only(monkeypatch, autoregression_candidates)
    cases = (column("co2")[:260], 12), (column("sunspots")[:260], None)
    assert_promise_kept("autoregression", *misses(cases, 0.5))


def test_an_exact_pattern_has_a_one_part_length_near_its_two_part_one(monkeypatch):
    """The two differ by a few nats a coefficient at most, however exact the fit."""
    only(monkeypatch, autoregression_candidates)
    best = Forecaster(52).fit(np.tile(R(0).normal(50, 10, 52), 5)[:159]).candidates_[0]
    assert best.one_part == pytest.approx(best.mml08, abs=52)


def test_brief_arima_lengths_match_the_dense_definition(monkeypatch):
    only(monkeypatch, brief_arima_candidates)
    found = []
    for y, season in (column("nile")[:30], None), (column("co2")[:42:3], 4):
        model = Forecaster(season, shocks=False).fit(y)
        for one in model.candidates_[:2]:
            dense = DenseModel(model, one.model).lengths(size=256)
            found.append([np.subtract((one.mml08, one.one_part), dense), (one.error,) * 2])
    assert_promise_kept("arima", *np.swapaxes(found, 0, 1))


def test_lengths_on_long_series_match_those_from_large_samples():
    noise = lfilter([1, 0.4], [1, -0.9, 0.5], R(0).normal(size=3000))
    cases = (noise, None), (column("sunspots"), None), (column("births")[:700], 7)
    assert_promise_kept("AutoARIMA", *misses(cases, 0.5, AutoARIMA))


def test_a_seasonal_arima_competes_on_a_long_monthly_series():
    y = column("co2")
    airline = AutoARIMA(12, order=(0, 1, 1), seasonal_order=(0, 1, 1), transform="log").fit(y)
    best = Forecaster(12).fit(y).candidates_[0]
    assert best.name == airline.candidates_[0].name
    assert best.mml08 == pytest.approx(airline.candidates_[0].mml08, abs=PROMISED["arima"])


def test_newton_leaves_a_saddle_and_keeps_the_width_of_the_other_directions():
    def energy(points):
        wells = 30 * (points[:, :2] ** 2 - 1) ** 2
        return wells.sum(axis=1) + points[:, 2] ** 2 / 2

    point, axes, _ = minimise(energy, np.array([0.05, 0.05, 0.5]), 0.6 * np.eye(3), 0.4)
    assert np.abs(point) == pytest.approx([1, 1, 0], abs=0.05)
    assert np.linalg.norm(axes, axis=0) == pytest.approx([240**-0.5, 240**-0.5, 1], rel=0.2)

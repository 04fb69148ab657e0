"""The structural family against dense matrices, and on series whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from slow_lengths import structural_covariance

from mmlfit import Forecaster
from mmlfit.forecasting import registry
from mmlfit.forecasting.history import History
from mmlfit.forecasting.structural.family import structural_candidates
from mmlfit.forecasting.structural.form import StructuralForm
from mmlfit.forecasting.structural.model import StructuralSeries

R = np.random.default_rng


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", [structural_candidates])


def quarters(n=32, seed=3):
    rng = R(seed)
    season = np.cumsum(rng.normal(0, 0.3, (n // 4, 4)), axis=0) + np.array([3, -1, 0, -2])
    return np.cumsum(rng.normal(0.2, 0.6, n)) + season.ravel() + rng.normal(0, 0.4, n) - 20


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("seasons", [None, 4, (4, 6.5)])
def test_the_filter_gives_the_errors_of_the_dense_covariance(seasons, steady):
    y = quarters()
    y[[1, 9, 10, 31]] = np.nan
    history = History.read(y, R(0).normal(size=(32, 2)), seasons)
    form = replace(StructuralForm.of(history, compounds=False), steady=steady)
    series, points = StructuralSeries(history, form), R(1).normal(size=(1, len(form.prior), 8))
    errors, rows = series.filter(points)[1], np.flatnonzero(history.coded)
    for lane, own in enumerate(form.settings(points, 0)[0][0].T):
        root = np.linalg.cholesky(structural_covariance(series.design, own)[np.ix_(rows, rows)])
        expected = np.linalg.solve(root, y[rows] - y[0]) * root.diagonal()
        np.testing.assert_allclose(errors.values[0, rows, 0, lane], expected, atol=1e-4)
        np.testing.assert_allclose(errors.variances[0, rows, lane], root.diagonal() ** 2, rtol=1e-4)


def test_it_finds_the_season_the_drift_and_the_regressor():
    rng, pattern = R(0), np.array([3.0, -1, 0, -2])
    x = rng.normal(size=124)
    truth = 0.5 * np.arange(124) + np.tile(pattern, 31) + 2 * x - 100
    model = Forecaster(4).fit(truth[:120] + rng.normal(0, 0.3, 120), x[:120])
    found = model.params_
    assert (found["drift"], found["coef"][0]) == pytest.approx((0.5, 2), abs=0.1)
    assert found["season"] - found["season"].mean() == pytest.approx(pattern, abs=0.3)
    assert model.predict(4, x[120:])["mean"] == pytest.approx(truth[120:], abs=0.5)


def test_a_steady_level_states_its_intercept_and_season():
    rng, pattern, x = R(0), np.array([3.0, -1, 0, -2]), R(1).normal(5, 1, 80)
    model = Forecaster(4).fit(np.tile(pattern, 20) + 2 * x - 50 + rng.normal(0, 0.3, 80), x)
    found = model.params_
    assert model.candidates_[0].name == "Steady level and season"
    assert found["intercept"] + found["season"] == pytest.approx(pattern - 50, abs=0.5)
    assert "slope" not in found


def test_paths_agree_with_the_intervals():
    model = Forecaster(4).fit(quarters(60))
    found, paths = model.predict(8, level=80), model.simulate(8, 4000, seed=0)
    inside = (found["lo-80"] < paths) & (paths < found["hi-80"])
    assert inside.mean(axis=0) == pytest.approx(0.8, abs=0.04)
    assert np.corrcoef(paths[:, 5], paths[:, 6])[0, 1] > 0.5


def test_bounds_follow_a_drifting_size():
    noise = R(0).normal(size=200) * np.geomspace(10, 1, 200)
    found = [Forecaster(shocks=False).fit(y).predict(1, level=80) for y in (noise, noise[::-1])]
    calm, rough = ((one["hi-80"] - one["lo-80"]).item() for one in found)
    # The truth is 10, and noise of one size would give 1.
    assert 5 < rough / calm < 20


def test_heavy_tails_are_learnt_and_only_where_they_are():
    tails = [
        Forecaster(shocks=False).fit(noise).params_["tail"]
        for noise in (R(0).standard_t(3, 500), R(0).normal(size=500))
    ]
    assert tails[1] < 1 / 12 < 1 / 5 < tails[0]

"""Long autoregressions against slow recursions, and on series whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from mmlfit import Forecaster
from mmlfit.forecasting import registry
from mmlfit.forecasting.autoregression.family import autoregression_candidates
from mmlfit.forecasting.autoregression.recursion import error_variances, run_recursion

R = np.random.default_rng


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", [autoregression_candidates])


def hours(n):
    """The pattern, and the series: busy days, quiet weekends, and noise that lingers."""
    t = np.arange(n)
    pattern = 50 + np.where(t % 168 < 120, 20, 8) * np.sin(np.pi * (t % 24) / 24) ** 2
    return pattern, pattern + lfilter([1], [1, -0.7], R(0).normal(size=n))


@given(st.integers(1, 30), st.integers(1, 40))
def test_the_recursion_is_a_linear_filter_and_undoes_itself(reach, n):
    weights, series = np.append(0, R(reach).normal(0, 0.2, reach)), R(n).normal(size=n)
    errors = run_recursion(weights, series, np.ones(n, dtype=bool))
    np.testing.assert_allclose(errors, lfilter(np.r_[1, -weights[1:]], [1], series), atol=1e-12)
    run_recursion(weights, errors, np.zeros(n, dtype=bool))
    np.testing.assert_allclose(errors, series, atol=1e-9)


def test_a_value_after_gaps_holds_their_errors_too():
    variances = error_variances(np.array([0, 0.5]), np.array([1, 1, 0, 0, 1, 1], dtype=bool))
    assert variances == pytest.approx([1, 1, 1, 1.25, 1.3125, 1])


def test_a_year_of_hours_with_gaps():
    pattern, y = hours(8760 + 168)
    past = np.where(R(1).random(8760) < 0.01, np.nan, y[:8760])
    found = Forecaster((24, 168)).fit(past).predict(168, level=95)
    # The noise's own standard deviation is 1.4.
    assert np.abs(found["mean"] - pattern[8760:]).mean() < 0.7
    assert np.mean((found["lo-95"] < y[8760:]) & (y[8760:] < found["hi-95"])) > 0.88
    assert np.mean(found["hi-95"] - found["lo-95"]) == pytest.approx(2 * 1.96 * 1.4, rel=0.25)


def test_past_the_limit_the_latest_rows_are_fitted(monkeypatch):
    monkeypatch.setattr(Forecaster, "_most_rows", 480)
    y = hours(1201)[1]
    model, latest = Forecaster(24).fit(y[:1200]), Forecaster(24).fit(y[720:1200])
    assert model.predict(30)["mean"] == pytest.approx(latest.predict(30)["mean"])
    assert model.notes_ == ["The models were fitted to the latest 480 rows."]
    assert model.update(y[1200]).fitted_[720:] == pytest.approx(
        latest.update(y[1200]).fitted_, nan_ok=True
    )
    assert np.isfinite(model.applied_to(y[:600]).predict(2)["mean"]).all()


def test_a_regressor_and_a_season_of_no_whole_length():
    rng, t = R(0), np.arange(430)
    x = rng.normal(size=430)
    truth = 5 * np.sin(2 * np.pi * t / 52.1775) + 2 * x
    model = Forecaster(52.1775).fit(truth[:400] + rng.normal(0, 0.5, 400), x[:400])
    assert model.params_["coef"] == pytest.approx([2], abs=0.1)
    assert model.predict(30, x[400:])["mean"] == pytest.approx(truth[400:], abs=0.75)


def test_paths_updates_and_fitted_values_agree_with_the_forecast():
    y = hours(601)[1]
    model = Forecaster(24, shocks=False).fit(y[:600])
    found, paths = model.predict(30, level=80), model.simulate(30, 2000, seed=0)
    inside = (found["lo-80"] < paths) & (paths < found["hi-80"])
    assert inside.mean(axis=0) == pytest.approx(0.8, abs=0.05)
    assert model.update(y[600]).fitted_[600] == pytest.approx(found["mean"][0])

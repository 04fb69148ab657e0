import numpy as np
import pandas as pd
import pytest
from statsforecast import StatsForecast
from statsforecast.models import Naive

from mmlfit import AutoARIMA, Forecaster

DATES = pd.date_range("2001-01-01", periods=123, freq="MS")


@pytest.fixture
def frame(seasonal):
    parts = {"a": seasonal, "b": 3 * seasonal[::-1]}
    return pd.concat(
        pd.DataFrame({"unique_id": k, "ds": DATES[:120], "y": y}) for k, y in parts.items()
    )


@pytest.fixture
def engine():
    return StatsForecast(models=[AutoARIMA(season_length=12), Naive()], freq="MS")


def test_forecast_and_fit_predict_match_the_estimator(engine, frame, seasonal):
    model = AutoARIMA(12).fit(seasonal)
    expected = model.predict(3, level=[80, 95])
    direct = engine.forecast(df=frame, h=3, level=[80, 95], fitted=True)
    for table in (direct, engine.fit(frame).predict(3, level=[80, 95])):
        for key, values in expected.items():
            column = "MMLARIMA" if key == "mean" else f"MMLARIMA-{key}"
            np.testing.assert_allclose(table[column][:3], values)
    fitted = engine.forecast_fitted_values()
    np.testing.assert_allclose(fitted["MMLARIMA"][:120], model.fitted_)
    assert (fitted["MMLARIMA-lo-95"] < fitted["MMLARIMA-hi-80"])[1:120].all()


@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation_matches_the_backtest(engine, frame, seasonal, refit):
    table = engine.cross_validation(df=frame, h=3, n_windows=2, step_size=3, refit=refit)
    expected = AutoARIMA(12).backtest(seasonal, 3, n_windows=2, refit=refit).forecasts["mean"]
    np.testing.assert_allclose(table["MMLARIMA"][:6], expected.ravel())


def test_regressors_and_simulation(engine, seasonal):
    x = np.random.default_rng(0).normal(size=123)
    frame = pd.DataFrame(
        {"unique_id": "a", "ds": DATES[:120], "y": seasonal + x[:120], "x": x[:120]}
    )
    future = pd.DataFrame({"unique_id": "a", "ds": DATES[120:], "x": x[120:]})
    expected = AutoARIMA(12).fit(frame.y, x[:120]).predict(3, x[120:])["mean"]
    np.testing.assert_allclose(engine.forecast(df=frame, h=3, X_df=future)["MMLARIMA"], expected)
    paths = engine.simulate(df=frame, h=3, X_df=future, n_paths=400, seed=0)
    np.testing.assert_allclose(paths.groupby("ds")["MMLARIMA"].median(), expected, atol=0.15)


def fixed_season(n):
    rng = np.random.default_rng(0)
    y = 100 + np.resize(20 * rng.normal(size=24), n) + 2 * rng.normal(size=n)
    return pd.DataFrame({"unique_id": "a", "ds": np.arange(n), "y": y})


@pytest.mark.parametrize("kind", [AutoARIMA, Forecaster])
@pytest.mark.parametrize(("step", "fits"), [(7, 1), (101, 1), (245, 4)])
def test_a_window_that_slides_keeps_the_seasons_phase(kind, step, fits, monkeypatch):
    """The windows overlap the first, or only each other, or nothing and so are fitted afresh."""
    calls, fit = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda *a, **k: calls.append(1) or fit(*a, **k))
    engine = StatsForecast(models=[kind(24, alias="ours")], freq=1)
    options = {"n_windows": 4, "step_size": step, "refit": False, "input_size": 240}
    table = engine.cross_validation(df=fixed_season(1000), h=24, fitted=True, **options)
    fitted = engine.cross_validation_fitted_values()
    assert (fitted["y"] - fitted["ours"]).abs().median() < 3
    errors = (table["y"] - table["ours"]).abs().groupby(table["cutoff"]).mean()
    assert errors.max() < 3  # The noise alone gives 1.6, and a wrong phase over 20.
    # statsforecast fits the first window itself.
    assert len(calls) == fits


@pytest.mark.parametrize("model", [AutoARIMA(order=(0, 1, 0)), Forecaster()], ids=repr)
def test_series_are_simulated_independently_and_a_seed_repeats_them(model):
    y = 100 + np.random.default_rng(0).normal(size=40).cumsum()
    twins = pd.concat(pd.DataFrame({"unique_id": k, "ds": np.arange(40), "y": y}) for k in "ab")
    engine = StatsForecast(models=[model], freq=1)
    paths = engine.simulate(df=twins, h=1, n_paths=1000)[repr(model)].to_numpy().reshape(2, -1)
    assert abs(np.corrcoef(paths)[0, 1]) < 6 / np.sqrt(1000)
    seeded = [engine.simulate(df=twins[:40], h=1, n_paths=5, seed=3) for _ in range(2)]
    pd.testing.assert_frame_equal(*seeded)

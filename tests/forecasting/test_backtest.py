import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from mmlfit import AutoARIMA
from mmlfit.forecasting.backtest import Backtest
from mmlfit.forecasting.history import History

NAN = np.nan


def made(y, season, origins, **forecasts):
    arrays = {name.replace("_", "-"): np.array(rows, float) for name, rows in forecasts.items()}
    return Backtest(History.read(y, None, season), np.array(origins), arrays)


def test_scores_by_hand():
    bounds = {"lo_80": [[0, 0, 7]], "hi_80": [[9, 9, 9]]}
    result = made([1, 5, 3, 9, 4, NAN, 6], 2, [4], mean=[[5, 0, 3]], expected=[[6, 0, 8]], **bounds)
    assert result.naive.tolist() == [[3, 9, 3]]
    assert result.scores == pytest.approx(
        {
            "mae": 2,
            "rmse": 5**0.5,
            "smape": 100 * (1 / 9 + 3 / 9),
            "mase": 2 / 3,
            "bias": 2,
            "coverage-80": 0.5,
            "naive_mae": 2,
            "naive_rmse": 5**0.5,
            "naive_smape": 100 * (1 / 7 + 3 / 9),
            "naive_mase": 2 / 3,
        }
    )


def test_the_naive_forecast_steps_over_gaps_and_makes_do_with_part_of_a_season():
    result = made([1, 2, 3, 4, NAN, 6, 7, 8, 9], 3, [2, 6], mean=np.zeros((2, 3)))
    assert result.naive.tolist() == [[2, 1, 2], [4, 2, 6]]
    assert result.scores["mase"] == pytest.approx(result.scores["mae"] / 3)


def test_with_less_than_a_season_mase_is_scaled_by_one_step():
    assert made([1, 3, 5, 9], 12, [3], mean=[[6]]).scores["mase"] == 3 / 2


def test_a_missing_date_in_a_window_with_regressors_is_a_gap():
    days, rng = pd.date_range("2024-01-01", periods=40), np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.normal(size=40)}, days).drop(days[37])
    result = AutoARIMA(1).backtest(50 + 5 * x["x"] + rng.normal(0, 0.1, 39), 4, x, n_windows=1)
    assert np.isnan(result.forecasts["mean"]).tolist() == [[False, True, False, False]]
    assert result.scores["mae"] < 0.3


@pytest.mark.parametrize("h", [1, 3])
def test_the_plot_has_local_dates_and_a_band_for_each_window(h):
    hours = pd.date_range("2024-01-01", periods=30, freq="h", tz="Asia/Tokyo")
    flat = np.ones((2, h))
    y = pd.Series(np.arange(30.0), hours)
    ax = made(y, 1, [20, 25], mean=flat, lo_95=0 * flat, hi_95=2 * flat).plot()
    [band] = [part for part in ax.collections if part.get_label() == "95% interval"]
    spans = [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in band.get_paths()]
    start = mdates.date2num(np.datetime64("2024-01-01"))
    expected = [(19.5, 19.5 + h), (24.5, 24.5 + h)]
    np.testing.assert_allclose(24 * (np.array(spans) - start), expected, atol=1e-4)
    plt.close("all")

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsforecast import StatsForecast
from statsforecast.models import SeasonalNaive

import mmlfit
from mmlfit.tables.frames import SeriesWarning

QUARTERS = pd.date_range("2010-01-01", periods=32, freq="QS")


def panel(**sizes):
    rng, parts = np.random.default_rng(0), []
    for scale, (id, size) in enumerate(sizes.items(), 1):
        y = scale * (50 + np.resize([9, 0, -9, 3], size) + rng.normal(size=size))
        parts.append(pd.DataFrame({"unique_id": id, "ds": QUARTERS[:size], "y": y}))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def result():
    return mmlfit.backtest(panel(a=32, b=27), 5, 2, step=3)


def test_the_windows_and_scores_are_those_of_statsforecasts_cross_validation(result):
    engine = StatsForecast(models=[mmlfit.Forecaster(4), SeasonalNaive(4)], freq="QS")
    theirs = engine.cross_validation(5, panel(a=32, b=27), n_windows=2, step_size=3, level=[95])
    names = {"MML": "mean", "MML-lo-95": "lo-95", "MML-hi-95": "hi-95", "SeasonalNaive": "naive"}
    theirs = theirs.rename(columns=names)[["unique_id", "cutoff", "ds", "y", *names.values()]]
    pd.testing.assert_frame_equal(result.forecasts[theirs.columns], theirs, check_dtype=False)
    for prefix, column in ("", "mean"), ("naive_", "naive"):
        errors = theirs["y"] - theirs[column]
        each = errors.abs().groupby(theirs["unique_id"]).mean()
        np.testing.assert_allclose(result.scores[prefix + "mae"], each)
        assert result.overall[prefix + "mae"] == pytest.approx(errors.abs().mean())
        assert result.overall[prefix + "rmse"] == pytest.approx(np.sqrt((errors**2).mean()))


def test_it_prints_pickles_and_becomes_json(result):
    assert "Backtest of 2 series over 2 windows of 5 steps" in repr(result)
    assert pickle.loads(pickle.dumps(result)).overall == result.overall
    assert json.loads(json.dumps(result.to_dict()))["series"]["b"]["windows"] == 2


def test_later_values_change_no_earlier_window(result):
    frame = panel(a=32, b=27)
    frame.loc[frame["ds"] > QUARTERS[23], "y"] *= -5
    changed = mmlfit.backtest(frame[:32], 5, 2, step=3).forecasts
    columns = ["mean", "lo-95", "naive"]
    pd.testing.assert_frame_equal(changed[columns][:5], result.forecasts[columns][:5])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_short_series_have_fewer_windows_and_an_unchanging_one_no_mase(kind):
    frame = panel(long=20, new=10, tiny=5, dead=12, blank=16)
    frame.loc[frame["unique_id"] == "dead", "y"] = 0
    frame.loc[len(frame) - 5 :, "y"] = np.nan
    with pytest.warns(SeriesWarning, match="'tiny': with 5 values.*too short") as caught:
        result = mmlfit.backtest(kind(frame), 4, 3, refit=False)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert type(result.scores) is type(result.forecasts) is type(kind(frame))
    assert result.scores["windows"].to_list() == [3, 2, 2, 2]
    assert result.forecasts["ds"].to_list()[-1] == QUARTERS[10]
    assert "2 to 3 windows" in result.summary()
    mases = result.scores["mase"].to_numpy()
    assert np.isnan(mases).tolist() == [False, False, True, False]
    assert result.overall["mase"] == pytest.approx(np.nanmean(mases))


def test_the_plot_says_which_series_it_shows():
    frame = panel(**dict.fromkeys("abcdefghij", 8)).assign(store=3)
    model = mmlfit.AutoARIMA(1, order=(0, 1, 0))
    result = mmlfit.backtest(frame, 1, 1, id=["store", "unique_id"], model=model)
    assert "over 1 window of 1 step\n" in result.summary()
    for series, heading, shown in [
        (None, "Backtest: the 8 largest of 10 series", "jihgfedc"),
        ((3, "b"), "Backtest: 1 of 10 series", "b"),
        ([(3, "b"), (3, "a")], "Backtest: 2 of 10 series", "ba"),
    ]:
        figure = result.plot(series)
        assert figure.get_suptitle() == heading
        assert [ax.get_title("left") for ax in figure.axes] == [f"store 3 / {id}" for id in shown]
    plt.close("all")


@pytest.mark.parametrize("option", ["h", "n_windows", "step"])
def test_mistakes(option):
    with pytest.raises(ValueError, match=f"^{option} must be a whole number"):
        mmlfit.backtest(panel(a=9), **{"h": 1, option: 0})

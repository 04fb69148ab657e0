"""A panel's forecasts must be those of the estimator on each series alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mmlfit
from mmlfit.panels import fanout
from mmlfit.tables.frames import SeriesWarning

MONTHS = pd.date_range("2019-01-31", periods=43, freq="ME")


def values(seed):
    rng = np.random.default_rng(seed)
    return 50 + 6 * np.sin(np.arange(40) * np.pi / 6) + rng.normal(size=40).cumsum()


def panel(*ids):
    parts = [{"unique_id": id, "ds": MONTHS[:40], "y": values(n)} for n, id in enumerate(ids)]
    return pd.concat(map(pd.DataFrame, parts))


def alone(y, X=None, X_future=None, season=12):
    return mmlfit.Forecaster(season_length=season).fit(y, X).predict(3, X_future, level=[80])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_shuffled_rows_with_a_missing_date(kind):
    frame = kind(panel("a", "b").drop(index=20).sample(frac=1, random_state=0))
    result = mmlfit.forecast(frame, 3, level=[80])
    assert type(result) is type(frame)
    assert list(result.columns) == [
        "unique_id",
        "ds",
        "mean",
        "lo-80",
        "hi-80",
        "expected",
        "at_limit",
    ]
    assert result["ds"].dtype == frame["ds"].dtype
    for seed, id in enumerate("ab"):
        rows = result["unique_id"].to_numpy() == id
        np.testing.assert_array_equal(result["ds"].to_numpy()[rows], MONTHS[40:])
        for name, expected in alone(np.where(np.arange(40) == 20, np.nan, values(seed))).items():
            np.testing.assert_allclose(result[name].to_numpy()[rows], expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_days_stay_at_midnight_across_daylight_saving(kind):
    days = pd.date_range("2024-03-20", periods=14, tz="Europe/Berlin")
    result = mmlfit.forecast(kind(pd.DataFrame({"ds": days[:11], "y": values(0)[:11]})), 3)
    assert result["ds"].to_list() == list(days[11:])
    assert str(result["ds"].to_list()[0].tzinfo) == "Europe/Berlin"


@pytest.mark.parametrize(
    "times",
    [MONTHS.date, MONTHS.strftime("%Y-%m-%d"), MONTHS.to_period(), np.arange(43)],
    ids=["dates", "text", "periods", "numbers"],
)
def test_kinds_of_times_and_ids(times):
    frame = pd.DataFrame({"unique_id": pd.Categorical([7] * 40), "ds": times[:40], "y": values(0)})
    result = mmlfit.forecast(frame.set_index("unique_id"), 3, season_length=1)
    assert result["unique_id"].tolist() == [7] * 3
    assert [str(time)[:7] for time in result["ds"]] == [str(time)[:7] for time in times[40:]]
    np.testing.assert_allclose(result["mean"], alone(values(0), season=1)["mean"])


def test_a_short_series_takes_the_step_of_the_panel():
    short = pd.DataFrame({"unique_id": "new", "ds": MONTHS[[37, 39]], "y": [3.0, 5.0]})
    result = mmlfit.forecast(pd.concat([panel("a"), short]), 3)
    assert result["ds"].tolist() == list(MONTHS[40:]) * 2


def test_bad_series_are_named_and_lose_no_others():
    frame = (
        panel("inf", "good", "text", "twice", "blank").reset_index(drop=True).astype({"y": object})
    )
    frame.loc[[3, 85], "y"] = [np.inf, "oops"]
    frame.loc[121, "ds"] = MONTHS[0]
    frame.loc[160:, "y"] = None
    with pytest.warns(SeriesWarning, match="'text': .*'oops'") as caught:
        result = mmlfit.forecast(frame, 3)
    assert list(caught[0].message.failures) == ["inf", "text", "twice", "blank"]
    assert result["unique_id"].tolist() == ["good"] * 3
    np.testing.assert_allclose(result["mean"], alone(values(1))["mean"])


def test_regressors_are_matched_by_id_and_time():
    x = np.random.default_rng(5).normal(size=(2, 43))
    frame = panel("a", "b").assign(price=x[:, :40].ravel(), remark="unused")
    frame["y"] += 8 * frame["price"]
    future = {"unique_id": np.repeat(["a", "b"], 43), "ds": np.tile(MONTHS, 2), "price": x.ravel()}
    future = pd.DataFrame(future)[::-1]
    expected = alone(values(1) + 8 * x[1, :40], x[1, :40, None], x[1, 40:, None])
    np.testing.assert_allclose(
        mmlfit.forecast(frame, 3, X_future=future)["mean"][3:], expected["mean"]
    )
    with pytest.raises(ValueError, match=r"all 2 series failed.*future value.*2022-08-31"):
        mmlfit.forecast(frame, 4, X_future=future)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_several_ids_match_the_future_and_name_the_shocks(kind):
    x = np.random.default_rng(5).normal(size=(2, 43))
    ids = {"store": 7, "size": np.repeat(["S", "L"], 43)}
    whole = pd.DataFrame({**ids, "ds": np.tile(MONTHS, 2), "price": x.ravel()})
    past = whole[whole["ds"] < MONTHS[40]].assign(y=np.append(values(0), values(1)))
    past["y"] += 3 * past["price"] + 200 * (past.index == 43 + 20)
    options = {"X_future": kind(whole[::-1]), "id": ["store", "size"], "return_shocks": True}
    result, shocks = mmlfit.forecast(kind(past), 3, **options)
    assert list(result.columns[:3]) == ["store", "size", "ds"]
    assert result["store"].dtype == kind(past)["store"].dtype
    expected = alone(past["y"].to_numpy()[40:], x[1, :40], x[1, 40:])
    np.testing.assert_allclose(result["mean"][3:], expected["mean"])
    named = [shocks[name].to_list() for name in ("size (input)", "kind", "start")]
    assert ("L", "spike", MONTHS[20]) in zip(*named, strict=True)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_with_no_shock_their_frame_is_empty(kind):
    shocks = mmlfit.forecast(kind(panel("a")), 1, shocks=False, return_shocks=True)[1]
    assert list(shocks.columns) == ["unique_id", "kind", "start", "end", "size", "lasting"]
    assert (len(shocks), shocks["start"].dtype) == (0, kind(panel("a"))["ds"].dtype)


def test_the_estimator_and_its_options_are_the_callers():
    model = mmlfit.AutoARIMA(1, order=(0, 1, 0), drift=False, transform="none")
    result = mmlfit.forecast(panel("a", "b"), 2, model=model, upper=55)
    last = np.repeat([values(0)[-1], values(1)[-1]], 2)
    assert last.min() < 55 < last.max()
    np.testing.assert_allclose(result["mean"], np.minimum(last, 55))
    assert result["at_limit"].tolist() == (last > 55).tolist()
    assert (model.upper, hasattr(model, "candidates_")) == (None, False)


def test_cores_give_the_same_answer(monkeypatch):
    frame = panel(*range(40))
    serial = mmlfit.forecast(frame, 3, level=95, n_jobs=1)
    monkeypatch.setattr(fanout, "SHARING_SECONDS", 0.001)
    pd.testing.assert_frame_equal(mmlfit.forecast(frame, 3, level=95, n_jobs=2), serial)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ([1, 2, 3], {}, "pandas or Polars frame"),
        (panel("a").drop(columns="y"), {}, "no column 'y'"),
        (panel("a")[:0], {}, "empty"),
        (panel("a", None), {}, "no unique_id at row 40"),
        (panel("a").assign(ds="soon"), {}, "dates or numbers"),
        (panel("a"), {"h": 0}, "h must"),
        (panel("a"), {"level": 0.95}, "^level is a percentage"),
        (panel("a"), {"n_jobs": 0}, "number of jobs"),
        (panel("a"), {"lowest": 0}, "no option 'lowest'"),
        (panel("a"), {"model": "arima"}, "must be an estimator"),
        (panel("a"), {"id": "shop"}, "no column 'shop'"),
        (panel("a", "b"), {"lower": "x"}, "all 2 series failed; lower must"),
        (panel("a", "b").rename(columns={"unique_id": "shop"}), {}, "'shop' tell the series apart"),
    ],
)
def test_mistakes(frame, options, message):
    with pytest.raises(ValueError, match=message):
        mmlfit.forecast(frame, **{"h": 3, **options})

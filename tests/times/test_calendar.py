import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmlfit.tables.indexes import index_calendar
from mmlfit.times.calendar import IrregularTimes, infer_calendar

FREQUENCIES = {
    "s": ("every second", (60, 3600)),
    "min": ("every minute", (60, 1440)),
    "15min": ("every 15 minutes", (96, 672)),
    "h": ("hourly", (24, 168)),
    "D": ("daily", (7, 365)),
    "B": ("business days", (5, 261)),
    "bh": ("8 times a day, business days", (8, 40)),
    "W-SAT": ("weekly", (52,)),
    "4W": ("every 4 weeks", (13,)),
    "MS": ("monthly", (12,)),
    "ME": ("monthly", (12,)),
    "BME": ("monthly", (12,)),
    "BMS": ("monthly", (12,)),
    "QS": ("quarterly", (4,)),
    "QE-NOV": ("quarterly", (4,)),
    "YS": ("yearly", ()),
    "YE-FEB": ("yearly", ()),
}


def dates(*texts):
    return np.array(texts, dtype="datetime64")


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_grid_and_continuation_agree_with_pandas(frequency, zone):
    index = pd.date_range("1961-03-01" if "Y" in frequency else "2023-03-09", None, 72, frequency)
    if zone and frequency in ("s", "min", "15min", "h"):
        index = pd.date_range("2023-10-28 23:00", None, 72, frequency, tz=zone)
    elif zone:
        index = index.tz_localize(zone)
    kept = np.delete(np.arange(60), [3, 17, 18, 40])[::-1]
    calendar = index_calendar(pd.Series(0.0, index[kept]))
    assert (calendar.name, calendar.seasons) == FREQUENCIES[frequency]
    assert calendar.positions.tolist() == kept.tolist()
    np.testing.assert_array_equal(calendar.times(), index.values[:60])
    np.testing.assert_array_equal(calendar.future(12), index.values[60:])
    assert calendar.locate(index.values[60:]).tolist() == list(range(60, 72))


@given(st.sampled_from(["h", "D", "W", "MS", "ME", "QE", "YS"]), st.integers(0, 9000))
def test_three_dates_are_enough(frequency, day):
    index = pd.date_range(pd.Timestamp("1990") + pd.Timedelta(days=day), None, 6, frequency)
    np.testing.assert_array_equal(infer_calendar(index.values[:3]).future(3), index.values[3:])


def test_missing_dates_become_gaps():
    calendar = infer_calendar(dates("2024-04-30", "2024-01-30", "2024-02-29"))
    np.testing.assert_array_equal(calendar.spread(np.array([4.0, 1, 2])), [1, 2, np.nan, 4])
    np.testing.assert_array_equal(calendar.future(1), dates("2024-05-30"))


@pytest.mark.parametrize(
    ("times", "seasons", "future"),
    [
        ([1871, 1872, 1874], (), [1875, 1876]),
        ([10, 20, 30], (), [40, 50]),
        ([7], (), [8, 9]),
        ([0.1, 0.2, 0.3, 0.5], (), [0.6, 0.7]),
        ([202310, 202311, 202312], (12,), [202401, 202402]),
        ([20240226, 20240227, 20240228], (7, 365), [20240229, 20240301]),
        (np.round(1990 + np.arange(25) / 12, 2), (12,), [1992 + 1 / 12, 1992 + 2 / 12]),
    ],
)
def test_numbers(times, seasons, future):
    calendar = infer_calendar(times)
    assert calendar.seasons == seasons
    assert calendar.future(2).tolist() == pytest.approx(future, abs=1e-9, rel=0)


def test_stamps_that_wander_keep_their_step():
    exact = pd.date_range("2024-05-01", periods=101, freq="5min").values
    late = np.random.default_rng(0).integers(-4, 9, 100).astype("m8[s]")
    np.testing.assert_array_equal(infer_calendar(exact[:100] + late).future(1), exact[100:])

    fridays = pd.date_range("2024-01-05", periods=31, freq="W-FRI").values
    moved = fridays[:30] - np.isin(np.arange(30), [0, 12]).astype("m8[D]")
    np.testing.assert_array_equal(infer_calendar(moved).future(1), fridays[30:])


def test_a_sparse_daily_series_stays_daily():
    days = np.datetime64("2024-01-01") + np.flatnonzero(np.random.default_rng(0).random(120) < 0.4)
    assert infer_calendar(days[np.is_busday(days, "1011111")]).name == "daily"


def test_other_indexes():
    assert index_calendar(pd.Series(0.0, pd.period_range("2020Q1", periods=9, freq="Q"))).size == 9
    assert [index_calendar(y) for y in ([1, 2], np.ones(3), pd.Series([1, 2]))] == [None] * 3


def test_bad_times_are_named():
    with pytest.raises(ValueError, match="end in 2262"):
        infer_calendar(pd.date_range("2250", periods=9, freq="YS").values).future(9)
    with pytest.raises(ValueError, match="2024-01-02 is repeated, at positions 0 and 2"):
        infer_calendar(dates("2024-01-02", "2024-01-01", "2024-01-02"))
    with pytest.raises(ValueError, match="position 1 is missing"):
        infer_calendar(dates("2024-01-02", "NaT"))
    with pytest.raises(IrregularTimes, match="from 2024-01-03 to 2204-01-04"):
        infer_calendar(dates("2024-01-01", "2024-01-02", "2024-01-03", "2204-01-04"))
    with pytest.raises(IrregularTimes):
        infer_calendar(np.random.default_rng(0).integers(0, 10**8, 50).astype("M8[s]"))


@pytest.mark.parametrize("late", [(0, 4), (-3, 1)], ids=["slow", "fast"])
def test_a_clock_that_slips_by_minutes_keeps_every_row(late):
    minutes = 60 + np.random.default_rng(0).integers(*late, 300)
    minutes[100] += 120
    times = np.datetime64("2024-01-01", "us") + minutes.cumsum().astype("m8[m]")
    calendar = infer_calendar(times)
    assert (calendar.name, calendar.seasons) == ("hourly", (24, 168))
    assert calendar.positions.tolist() == [*range(100), *range(102, 302)]
    assert calendar.future(1) == times[-1] + np.timedelta64(1, "h")
    assert calendar.locate(calendar.future(2)).tolist() == [302, 303]


@pytest.mark.parametrize(
    ("minutes", "seasons"),
    [(62, (1440 / 62, 10080 / 62)), (300, (4.8, 33.6)), (960, (10.5,)), (14_400, (36.4,))],
)
def test_a_step_that_does_not_divide_a_season_keeps_it(minutes, seasons):
    times = np.datetime64("2024-01-01", "us") + (minutes * np.arange(99)).astype("m8[m]")
    assert infer_calendar(times).seasons == pytest.approx(seasons)


@pytest.mark.parametrize(
    ("zone", "day"), [("Europe/Paris", "2024-10-27"), ("America/Chicago", "2023-11-05")]
)
def test_the_hour_that_comes_twice(zone, day):
    index = pd.date_range(day, periods=20, freq="30min", tz=zone)
    wall, values = index.tz_localize(None), np.arange(20.0)
    np.testing.assert_array_equal(infer_calendar(index.values[:18], index.tz).wall_times(2), wall)
    expected = pd.Series(values, wall).groupby(level=0).mean()
    np.testing.assert_array_equal(infer_calendar(wall.values).spread(values), expected)
    with pytest.raises(ValueError, match="is repeated"):
        infer_calendar((wall + pd.Timedelta(days=7)).values)


def test_times_with_no_zone_are_local_to_those_that_have_one():
    hours = pd.date_range("2024-07-01", periods=9, freq="h", tz="America/Chicago")
    sides = [(hours.values, hours.tz), (hours.tz_localize(None).values, None)]
    for (times, zone), other in (sides, sides[::-1]):
        calendar = infer_calendar(times[:5], zone)
        assert calendar.locate(calendar.as_own(*other)).tolist() == list(range(9))


def test_durations_stay_durations():
    elapsed = pd.timedelta_range(0, periods=9, freq="h").values
    calendar = infer_calendar(elapsed[:7])
    assert (calendar.seasons, calendar.wall_times()) == ((24, 168), None)
    np.testing.assert_array_equal(calendar.future(2), elapsed[7:], strict=True)

"""Frames and indexes in Python: read as time, and given back in the type that came."""

from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

from mmlfit.tables.frames import read_frame
from mmlfit.tables.indexes import index_calendar
from mmlfit.tables.panel import Outcome
from mmlfit.times.calendar import infer_calendar

DAYS = pd.date_range("2024-03-25", periods=12)
HOURS = pd.date_range("2024-03-30 18:00", periods=12, freq="h", tz="UTC")
MONTHS = pd.date_range("2023-06", periods=12, freq="MS")
Y = np.arange(10.0) ** 2


def continued(frame, **options):
    """The frame of each series' next two times, with its last value."""
    source, results = read_frame(frame, **options), {}
    for index in range(len(source.panel)):
        series = source.panel[index]
        future = infer_calendar(series.times, series.zone).future(2)
        results[index] = {"ds": future, "last": np.repeat(series.values[-1], 2)}
    return source.to_frame(Outcome(results, {}))


TYPES = {
    "fixed offset": HOURS.tz_convert(timezone(timedelta(hours=5, minutes=30))),
    "dateutil": DAYS.tz_localize(tz.tzoffset("BRT", -3 * 3600)),
    "seconds": DAYS.as_unit("s"),
    "timedeltas": DAYS - DAYS[0],
    "int8": np.arange(12, dtype=np.int8),
    "nullable": pd.array(range(12), "Int16"),
    "float32": np.arange(12, dtype=np.float32) / 2,
    "dates": DAYS.date,
    "periods": pd.period_range("2020Q1", periods=12, freq="Q-MAR"),
    "arrow": pd.array(HOURS, pd.ArrowDtype(pa.timestamp("ms", "Europe/Paris"))),
    "arrow dates": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
    "arrow durations": pd.array(DAYS - DAYS[0], pd.ArrowDtype(pa.duration("s"))),
}


@pytest.mark.parametrize("name", TYPES)
def test_times_come_back_in_their_type_and_zone(name):
    times = pd.Series(TYPES[name], name="ds")
    frame = pd.DataFrame({"ds": times[:10], "y": Y})[::-1]
    for given in (frame, frame.set_index("ds")):
        result = continued(given)
        pd.testing.assert_series_equal(result["ds"], times[10:].reset_index(drop=True))
        assert result["last"][0] == Y[-1]


@pytest.mark.parametrize("name", ["timedeltas", "int8", "float32", "arrow", "arrow dates"])
def test_so_they_do_in_polars_and_arrow(name):
    times = pl.from_pandas(pd.Series(TYPES[name], name="ds"))
    frame = pl.DataFrame({"ds": times[:10], "y": Y})
    assert continued(frame)["ds"].equals(times[10:], check_dtypes=True)
    assert continued(frame.to_arrow())["ds"].to_pylist() == times[10:].to_list()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_type_too_small_for_the_future_is_widened(kind):
    frame = kind({"ds": np.arange(118, 128, dtype=np.int8), "y": Y})
    assert continued(frame)["ds"].to_list() == [128, 129]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_text_is_read_as_the_command_reads_it(kind):
    paris = HOURS.tz_convert("Europe/Paris")
    result = continued(kind({"ds": [*map(str, paris[:10])], "y": Y}))
    assert [*map(str, result["ds"])] == [*map(str, paris[10:])]
    result = continued(kind({"ds": [*MONTHS[:10].strftime("%m/%d/%Y")], "y": Y}))
    assert result["ds"].to_list() == [*MONTHS[10:]]


@pytest.mark.parametrize(
    "index",
    [
        MONTHS.date,
        MONTHS.strftime("%Y-%m-%d"),
        MONTHS.strftime("%b %Y").astype("string"),
        pd.CategoricalIndex(MONTHS),
        MONTHS.astype(object),
        pd.Index(MONTHS, pd.ArrowDtype(pa.timestamp("us"))),
        pd.MultiIndex.from_arrays([["shop"] * 12, MONTHS]),
        pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["year", "month"]),
        pd.Index(MONTHS.year * 100 + MONTHS.month),
    ],
    ids=range(9),
)
def test_an_index_that_holds_times_is_a_calendar(index):
    calendar = index_calendar(pd.Series(0.0, index).iloc[::-1])
    assert (calendar.seasons, calendar.positions.tolist()) == ((12,), [*range(11, -1, -1)])


def test_other_indexes_are_left_alone_unless_they_look_like_time():
    for index in ([3, 2, 1], [*"cba"], pd.Index([3, 2, 1], name="id"), pd.RangeIndex(1990, 1993)):
        assert index_calendar(pd.Series(0.0, index)) is None
    assert index_calendar(pd.Series(0.0, [1992, 1991, 1990])).positions.tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match=r"'3-Jan' in row 0, column 'index', [^-]*to_numpy"):
        index_calendar(pd.Series(0.0, ["3-Jan", "2-Jan", "1-Jan"]))
    with pytest.raises(ValueError, match="'day' holds times"):
        index_calendar(pl.DataFrame({"day": DAYS[:10], "y": Y}))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_several_id_columns(kind):
    shops, items = np.repeat([7, 7, 8], 10), np.repeat(["tea", "Tea", "tea"], 10)
    frame = kind({"shop": shops, "*": items, "ds": np.tile(np.arange(10), 3), "y": np.arange(30)})
    with pytest.warns(UserWarning, match="kept as two series"):
        result = continued(frame, ids=["shop", "*"])
    rows = [(7, "tea", 11, 9), (7, "Tea", 11, 19), (8, "tea", 11, 29)]
    assert [tuple(row) for row in result.to_numpy()[1::2]] == rows


def test_wide_frames_are_panels():
    wide = pd.DataFrame({3: Y, 5: -Y}, MONTHS[:10])
    texts = wide.rename(columns=str).reset_index(names="date")
    across = wide.T.rename(columns=lambda month: f"{month:%Y-%m}").reset_index(names="unique_id")
    for frame in (wide, wide.T, texts, across, pl.from_pandas(texts), pl.from_pandas(across)):
        result = continued(frame)
        assert list(map(int, result["unique_id"])) == [3, 3, 5, 5]
        assert result["ds"].to_list() == [*MONTHS[10:]] * 2
        assert result["last"].to_list() == [81, 81, -81, -81]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_quarters_across_and_years_down_are_one_series(kind):
    quarters = {"Q1": [1.0, 5], "Q2": [2.0, 6], "Q3": [3.0, None], "Q4": [4.0, None]}
    result = continued(kind({"year": [2023, 2024], **quarters}))
    assert ([*result.columns], result["last"][0]) == (["ds", "last"], 6)
    assert result["ds"].to_list() == [pd.Timestamp("2024-07"), pd.Timestamp("2024-10")]


def test_the_autumn_hour_is_averaged_with_a_warning():
    times = pd.date_range("2024-10-27", periods=10, freq="h", tz="Europe/Paris").tz_localize(None)
    with pytest.warns(UserWarning, match="2024-10-27 02:00 comes twice"):
        panel = read_frame(pd.DataFrame({"ds": times, "y": Y})).panel
    assert panel.values[:4, 0].tolist() == [0, 1, 6.5, 16]
    with pytest.warns(UserWarning, match="2024-10-27 02:00 comes twice.* 1 such pair"):
        calendar = index_calendar(pd.Series(Y, times)[::-1])
    assert calendar.spread(Y[::-1])[:4].tolist() == [0, 1, 6.5, 16]

"""What looks like time is read as time, or named in an error."""

import numpy as np
import pandas as pd
import pytest
from saved_tables import by_series, series

DAYS = pd.date_range("2023-01-01", "2023-03-30")
MONTHS = pd.date_range("2015-01", periods=30, freq="MS")


def lines(times, form, header="when,x"):
    """Newest first, with values that say where each row belongs."""
    rows = [f"{time:{form}},{n * n}.5" for n, time in enumerate(times)]
    return "\n".join([header, *rows[::-1]]).strip()


def values(times):
    return [n * n + 0.5 for n in range(len(times))]


@pytest.mark.parametrize(
    "form", ["%d-%b", "%d %b", "%b %d", "%b-%d", "%m-%d", "%d/%m", "%a", "Week %U of %Y", "FY%y/%j"]
)
def test_times_that_cannot_be_read_are_named(table, form):
    read = table(lines(DAYS[:40], form))
    with pytest.raises(ValueError, match=r"row 2, column 'when'.*--time none"):
        series(read)
    assert series(read, time="none")[1] == values(DAYS[:40])[::-1]


def test_a_whole_year_of_days_is_not_31_years_of_months(table):
    with pytest.raises(ValueError, match="could be a day"):
        series(table(lines(pd.date_range("2023", "2023-12-31"), "%b %d")))
    years = table("when,x\nDec 05,1\nDec 06,2", date_order="my")
    assert [time.year for time in series(years)[0]] == [2005, 2006]


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("%Y,%m", ""),
        ("%Y,%b", ""),
        ("%m,%Y", ""),
        ("%Y,%m,%d", "year,month,day,x"),
        ("%Y,M%m", "Year,Period,x"),
        ("%Y,%B", "Jahr,Monat,x"),
    ],
)
def test_months_in_parts_are_one_series(table, form, header):
    assert series(table(lines(MONTHS, form, header))) == ([*MONTHS.date], values(MONTHS))


def test_dates_as_numbers_are_found_in_any_column(table):
    assert series(table(lines(MONTHS, "a,%Y%m", "shop,Stichtag,x")))[1] == values(MONTHS)


def test_days_and_quarters_in_parts_with_no_header(table):
    assert series(table(lines(DAYS.shift(-40), "%Y,%m,%d", "")))[0] == [*DAYS.shift(-40).date]
    text = "\n".join(f"{2015 + n // 4};{n % 4 + 1};{n}.5" for n in range(12))
    assert series(table(text))[0] == [*pd.date_range("2015", periods=12, freq="QS").date]


def test_a_part_of_the_time_is_never_taken_for_an_id(table):
    text = "date,period,x\n" + "".join(f"{d:%F},{p},{d.day}\n" for d in DAYS[:9] for p in "123")
    with pytest.raises(ValueError, match="'period' looks like a part of the time"):
        series(table(text))
    assert [*by_series(table(text), id="period")] == [*"123"]
    with pytest.raises(ValueError, match="'when' looks like a part of the time"):
        series(table(lines(MONTHS, "%Y,%d-%b", "year,when,x")))


@pytest.mark.parametrize("form", ["%b", "%m"])
def test_months_with_no_year_must_run_forward(table, capsys, form):
    header, *rows = lines(MONTHS, form, "month,x").split()
    assert series(table("\n".join([header, *rows[::-1]])))[1] == values(MONTHS)
    assert "'month' gives no year" in capsys.readouterr().err
    with pytest.raises(ValueError, match="'month'"):
        series(table("\n".join([header, *rows])))


def test_weeks_that_pass_the_end_of_a_year_are_not_sorted(table):
    rows = [f"{week},{n}.5,a" for n, week in enumerate([50, 51, 52, 1, 2, 3, 4])]
    assert series(table("\n".join(["week,x,shop", *rows])))[1] == [n + 0.5 for n in range(7)]
    with pytest.raises(ValueError, match="'week' runs backwards"):
        series(table("\n".join(["week,x,shop", *rows[::-1]])))


def test_years_with_decimals(table):
    rows = [f"a,{2020 + n / 12:.2f},{n * n}.5" for n in range(30)]
    assert series(table("\n".join(["shop,when,x", *rows[::-1]])))[1] == values(MONTHS)


def test_labels_are_not_dates(table):
    read = table("shop,x\nMarket 12,1\nOutlet 10,5\nJunction 11,3")
    assert (read.kind("shop"), series(read)[1]) == ("text", [1, 5, 3])


@pytest.mark.parametrize("form", ["%F %R", "%F %R %Z", "%FT%R%z"])
def test_the_autumn_hour(table, capsys, form):
    hours = pd.date_range("2024-11-03", periods=6, freq="h", tz="America/New_York")
    times, read = series(table(lines(hours, form)))
    if form == "%F %R":
        assert read == [0.5, np.mean([1.5, 4.5]), 9.5, 16.5, 25.5]
        assert "2024-11-03 01:00 comes twice" in capsys.readouterr().err
    else:
        assert ([*map(str, times)], read) == ([*map(str, hours)], values(hours))

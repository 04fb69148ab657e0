import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_tables import series, workbook

from mmlfit.tables.reading import dates, splitting
from mmlfit.tables.reading.columns import read_values
from mmlfit.tables.reading.series import read_series

NAN = np.nan
DAYS = [date(2024, 1, 13), date(2024, 1, 14), date(2024, 1, 15)]
PLAIN = "date,sales\n2024-01-13,980.5\n2024-01-14,1020\n2024-01-15,-3.25\n"


FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "spaces": PLAIN.replace(",", "   "),
    "windows": PLAIN.replace("sales", "Umsätze €").replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "separator hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "no header": PLAIN.split("\n", 1)[1],
    "title": "Sales, by day\nExported 2024-02-01\n\n" + PLAIN,
    "key and value lines": "Shop,North\nRows,3\n\n" + PLAIN,
    "comments": "# made by a script\n# " + PLAIN,
    "units": PLAIN.replace("sales\n", "sales\n,[kg]\n"),
    "footnote": PLAIN + "\nSource: the tills\n",
    "empty rows": PLAIN.replace("\n", "\n\n,\n"),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "joined files": PLAIN.replace("1020\n", "1020\ndate,sales\n"),
    "pandas index": ",date,sales\n0,2024-01-13,980.5\n1,2024-01-14,1020\n2,2024-01-15,-3.25",
    "pandas series": PLAIN.replace("date,sales", ",0"),
    "newest first": "sales,date\n-3.25,2024-01-15\n1020,2024-01-14\n980.5,2024-01-13",
    "german": "Tag;Umsatz\n13.01.2024;980,5\n14.01.2024;1.020\n15.01.2024;-3,25",
    "french": "J;CA\n13 janv. 2024;980,50 €\n14 janv. 2024;1\u202f020,00 €\n15 janv. 2024;-3,25 €",
    "accounts": 'day,sales\n1/13/24,$980.50\n1/14/24,"$1,020.00"\n1/15/24,($3.25)',
    "parts": "year,month,day,sales\n2024,Jan,13,980.5\n2024,Jan,14,1020\n2024,Jan,15,\u22123.25",
    "serial days": "date,sales\n45304,980.5\n45305,1020\n45306,3.25-",
    "unix seconds": "timestamp,sales\n1705104000,980.5\n1705190400,1.02e3\n1705276800,-3.25",
    "excel": workbook(
        Cover=[["Sales report"]],
        Data=[["Sales"], [], ["day", "sales"], *zip(DAYS, [980.5, "1020", -3.25], strict=True)],
    ),
}
SLOW_FORMS = ("spaces", "old mac", "separator hint")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_series(table, form):
    assert series(table(FORMS[form])) == (DAYS, [980.5, 1020, -3.25])


@pytest.mark.parametrize("form", [form for form in FORMS if isinstance(FORMS[form], str)])
def test_large_files_split_as_small_ones_do(form):
    text = FORMS[form] + "\n" + "\n".join(FORMS[form].splitlines()[-2:] * 400)
    slow = splitting.split(text).cells
    quick = splitting.split_quickly(text, io.BytesIO(text.encode()), None)
    if quick is None:
        assert form in SLOW_FORMS
    else:
        assert quick.cells.equals(slow)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_whose_only_accent_comes_late(table, encoding):
    text = "Title\r\n\r\nplace,x\r\n" + f"{'a' * 99},1\r\n" * 11_000 + "Zürich, 2\r\n"
    read = table(text.encode(encoding))
    assert (read.rows[-1], read.text("place")[-1], read.numbers("x").sum()) == (
        11_004,
        "Zürich",
        11_002,
    )


def test_parquet(table):
    stream = io.BytesIO()
    pl.DataFrame({"day": DAYS, "sales": [1, None, 3], "tags": [[1]] * 3}).write_parquet(stream)
    times, values = series(table(stream.getvalue()))
    assert times == DAYS
    np.testing.assert_array_equal(values, [1, NAN, 3])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1\n\n3\n\n\n", [1, NAN, 3]),
        ("1\nNA\n#DIV/0!\n4", [1, NAN, NAN, 4]),
        ("t,x\n1,\n2,5\n3,-\n4,7", [NAN, 5, NAN, 7]),
        ("x\n1,5\n2,25\n3,5", [1.5, 2.25, 3.5]),
        ("1,5\n2\n3,25", [1.5, 2, 3.25]),
        ("t,x\n1,1.234\n2,5.678", [1.234, 5.678]),
        ('t,x\n1,"1,234"\n2,987', [1234, 987]),
        ("t;x\n1;1,234\n2;0,987", [1.234, 0.987]),
        ("t;x\n1;1.234\n2;987", [1234, 987]),
        ("t;x\n1;1.234\n2;1.234.567", [1234, 1234567]),
        ("x\n12.5%\n7%\n0", [12.5, 7, 0]),
        ("x\n1'200.5\n12,34,567", [1200.5, 1234567]),
        ("x\n\n1\n\n5\n\n2\n\n7\n", [1, 5, 2, 7]),
        pytest.param(
            "t;x\n" + "".join(f"{t};980\n" for t in range(1200)) + "1200;1.020",
            [980] * 1200 + [1020],
            id="late mark",
        ),
        pytest.param(
            "x\n" + "1.020\n" * 1200 + "1.020,5", [1020] * 1200 + [1020.5], id="late decimals"
        ),
        ("3 1 4 1.5", [3, 1, 4, 1.5]),
        ('x\n"1,234"\n"2,345"', [1234, 2345]),
        ('"x"\n"1" 5\n"2" 9\n"3" 4', [5, 9, 4]),
        ("t,x\n1,5\n# checked\n2,9\n3,4", [5, 9, 4]),
        ("a;b;x\np;q;1,5\nr;s;2,25", [1.5, 2.25]),
        ("a\tx\np\t1,234,567\nr\t2,000,000", [1234567, 2e6]),
        ("x\nTrue\nFalse", [1, 0]),
        ("site,x\nA,1\nB,5\nC,2", [1, 5, 2]),
    ],
)
def test_numbers_and_gaps(table, text, values):
    np.testing.assert_array_equal(series(table(text))[1], values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_floats_survive_exactly(table, values):
    text = "x\n" + "\n".join(map(repr, values))
    assert read_values(table(text, decimal="point"), None)[1].tolist() == values
    assert read_values(table(text.replace(".", ","), decimal="comma"), None)[1].tolist() == values


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("2024-Q1", "2024-Q2", date(2024, 4, 1)),
        ("Q4 2023", "Q1 2024", date(2024, 1, 1)),
        ("2024-02", "2024-03", date(2024, 3, 1)),
        ("2024M09", "2024M10", date(2024, 10, 1)),
        ("2024.09", "2024.10", date(2024, 10, 1)),
        ("Dec-49", "Jan-50", date(1950, 1, 1)),
        ("February 2024", "March 2024", date(2024, 3, 1)),
        ("2020-W53", "2021-W01", date(2021, 1, 4)),
        ("Mon, Jan 1st, 2024", "Tue, Jan 2nd, 2024", date(2024, 1, 2)),
        ("12/01/2024", "13/01/2024", date(2024, 1, 13)),
        ("01.02.2024", "02.02.2024", date(2024, 2, 2)),
        ("1/13/2024 12:30 AM", "1/13/2024 1:30 PM", datetime(2024, 1, 13, 13, 30)),
        ("2024-01-13", "2024-01-13 06:00:00.5", datetime(2024, 1, 13, 6, 0, 0, 500_000)),
        ("2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00", date(2024, 4, 1)),
        ("2024-10-27 02:00+02:00", "2024-10-27 02:00+01:00", "2024-10-27 02:00:00+01:00"),
        ("2024-01-13 01:00 +0530", "2024-01-13 02:00 +0530", "2024-01-13 02:00:00+05:30"),
        ("2024-01-13 01:00 UTC-3", "2024-01-13 02:00 UTC-3", "2024-01-13 02:00:00-03:00"),
        ("2024-11-03 01:30 EDT", "2024-11-03 01:00 EST", "2024-11-03 01:00:00-05:00"),
        ("2024-01-13 01:00 IST", "2024-01-13 02:00 IST", datetime(2024, 1, 13, 2)),
        ("2024-01-01 - 2024-01-07", "2024-01-08 - 2024-01-14", date(2024, 1, 8)),
        ("2024-01-01/2024-01-07", "2024-01-08/2024-01-14", date(2024, 1, 8)),
        ("Dec 01", "Jan 02", date(2002, 1, 1)),
        ("08:30", "1:45 PM", "13:45:00"),
        ("2010/11", "2011/12", 2011),
        ("1871", "1872", 1872),
        ("d_10", "d_9", 10),
        ("FY2024", "FY2023", 2024),
    ],
)
def test_spellings_of_dates(table, first, second, expected):
    assert str(series(table(f"when\tx\n{first}\t5\n{second}\t7"))[0][1]) == str(expected)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%m/%d/%Y %H:%M", "%d.%m.%Y %T", "%FT%T%.3fZ", "%F %T%:z", "%-d/%-m/%Y %H:%M"],
)
def test_long_columns_of_dates_read_as_short_ones_do(form):
    times = pl.datetime_range(date(2024, 3, 1), date(2024, 4, 9), "7h", eager=True)
    cells = (
        times.dt.replace_time_zone("UTC").dt.convert_time_zone("America/St_Johns").dt.strftime(form)
    )
    assert dates._parse_quickly(cells, None).equals(dates.parse_dates(cells, None, pytest.fail))


def test_even_spacing_settles_the_order_of_day_and_month(table):
    months = [date(year, month, 1) for year in (2022, 2023) for month in range(1, 13)]
    for form in ("%m/%d/%Y", "%d/%m/%Y"):
        assert series(table("\n".join(f"{month:{form}},1" for month in months)))[0] == months


@pytest.mark.parametrize(
    ("text", "message", "options", "choices", "values"),
    [
        (
            "d,x\n01/02/2024,1\n02/01/2024,2",
            "row 2.*--date-order",
            {"date_order": "dmy"},
            {},
            [2, 1],
        ),
        ("t;x\n1;1.234\n2;5.678", "row 2.*--decimal", {"decimal": "comma"}, {}, [1234, 5678]),
        (PLAIN + "Total,1997.25", "row 5.*--totals", {"totals": "drop"}, {}, [980.5, 1020, -3.25]),
        ("3\n1\n4\n1\n5\n14", "row 6.*sum.*--totals", {"totals": "drop"}, {}, [3, 1, 4, 1, 5]),
        ("1\n1\n2\n4\n8\n16", "row 6.*--totals", {"totals": "keep"}, {}, [1, 1, 2, 4, 8, 16]),
        (
            PLAIN + "2024-01-13,1",
            "rows 2 and 5.*--repeated",
            {},
            {"repeated": "sum"},
            [981.5, 1020, -3.25],
        ),
        ("a,b\n1,5\n7,2\n3,3", "--column: 'a', 'b'", {}, {"columns": ["B"]}, [5, 2, 3]),
        ("date,x\nterm 1,5\nterm 2,6", "row 2.*--time none", {}, {"time": "none"}, [5, 6]),
    ],
)
def test_doubt_names_the_row_and_the_flag_that_settles_it(
    table, text, message, options, choices, values
):
    with pytest.raises(ValueError, match=message):
        series(table(text))
    assert series(table(text, **options), **choices)[1] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("date,sales\n", "no rows"),
        ("x\n1\n2\nabc\n4", "'abc' in row 4, column 'x', is not a number"),
        ("x\nabout 5\n2\n4", "'about 5' in row 2"),
        ("site,x\na,about 1.5\nb,2\nc,4", "'about 1.5' in row 2"),
        ("site,x\np0,oops\np1,2\np2,4", "'oops' in row 2"),
        ("town,2001,2002,2003", "no rows"),
        ("site,x\na,oops\na,1\nb,3\nb,4", "'oops' in row 2"),
        ("site,x\na,1\nb,oops\nc,3\nd,4", "'oops' in row 3"),
        (PLAIN.replace("980.5", "oops"), "'oops' in row 2"),
        (PLAIN.replace("-3.25", "oops"), "'oops' in row 4"),
        (PLAIN.replace("1020", "inf"), "row 3.*infinite"),
        (PLAIN.replace("1020", "1k"), "'1k' in row 3"),
        (PLAIN.replace("1020", '"10,2"'), "'10,2' in row 3.*format"),
        (PLAIN.replace("1020", "1,020"), "row 3 has more cells"),
        (PLAIN.replace("1020", '"1020'), "row 3 opens a quotation"),
        (PLAIN.replace("01-14", "02-30"), "'2024-02-30' in row 3.*not a date"),
        (PLAIN.replace("2024-01-14", ""), "row 3.*no time"),
        ("year,x\n2001,\n2002,\n2003,", "no column holds the values|no numbers"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not CSV"),
        (b"PK\x03\x04broken", "not an archive or workbook"),
    ],
)
def test_bad_files_are_refused_with_the_cause(table, content, message):
    with pytest.raises(ValueError, match=message):
        series(table(content))


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_gets_one_message(table, content, caplog):
    with pytest.raises(ValueError, match="empty"):
        table(content)
    assert not caplog.records


def test_sheets(table, capsys):
    book = workbook(North=[["x"], [1], [2]], South=[["x"], [3], [4]])
    assert series(table(book))[1] == [1, 2]
    assert "--sheet" in capsys.readouterr().err
    assert series(table(book, sheet="south"))[1] == series(table(book, sheet="2"))[1] == [3, 4]
    with pytest.raises(ValueError, match="the sheets are 'North', 'South'"):
        table(book, sheet="East")


def test_a_panel_is_recognised_and_a_bad_cell_spoils_only_its_series(table):
    rows = ["007,2021,5", "NA,2021,1", "x,2020,oops", "007,2020,4", "NA,2020,2", "x,2021,9"]
    data = read_series(table("\n".join(["shop,year,sales", *rows])))
    assert (data.id, data.time, data.columns) == ("shop", "year", ["sales"])
    assert data.panel.ids == ["007", "NA", "x"]
    assert data.panel[0].values.tolist() == [[4], [5]]
    assert list(data.panel.faults) == [2]


def test_merging_repeats_keeps_series_apart_unless_told(table):
    text = "shop,year,x\na,2020,1\na,2021,2\nb,2020,10\nb,2021,20"
    assert series(table(text), repeated="sum")[1] == [1, 2, 10, 20]
    assert series(table(text), repeated="sum", id="none")[1] == [11, 22]


@pytest.mark.parametrize("clock", ["hour\n23\n0\n1", "time\n23:00\n00:00\n01:00"])
def test_a_date_is_joined_to_its_time_of_day(table, clock):
    days = ["date", "2024-01-13", "2024-01-14", "2024-01-14"]
    text = "\n".join(map(",".join, zip(days, clock.split(), "x537", strict=True)))
    assert series(table(text))[0][1:] == [datetime(2024, 1, 14, hour) for hour in (0, 1)]


def test_labels_that_look_alike_are_one(table):
    read = table("id,x\nZoë's bar,1\nZoe\u0308\u2019s\xa0bar,2\n'=1+1,3\nzoë's bar,4")
    assert read.text("id").to_list() == ["Zoë's bar", "Zoë's bar", "=1+1", "zoë's bar"]


def test_kinds_of_columns(table):
    read = table(
        "n,place,when,none,flag\n1,1st,2024-01,,yes\n2,2nd,2024-02,NA,no\n3,3rd,2024-03,,no"
    )
    assert list(map(read.kind, read.names)) == ["number", "text", "date", "gap", "text"]
    assert read.numbers("flag").tolist() == [1, 0, 0]

"""Names stay over their columns, every row is used or counted, and wide tables are panels."""

import io

import numpy as np
import pandas as pd
import pytest
from saved_tables import by_series, series

from mmlfit.tables.reading.series import read_series

WEATHER = np.array([[2003, 5.5, 11], [2002, 3.25, 14], [2001, 8, 12], [2000, 1, 19]])


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
@pytest.mark.parametrize("comments", ["# ", "% "])
@pytest.mark.parametrize(
    "header", ["year rain temp", "Made on 3 May, by a script\nyear rain temp", "year, rain, temp"]
)
def test_numpy_headers(table, delimiter, comments, header):
    stream = io.BytesIO()
    np.savetxt(stream, WEATHER, delimiter=delimiter, comments=comments, header=header, footer="end")
    read = table(stream.getvalue())
    assert series(read, columns=["rain"]) == ([2000, 2001, 2002, 2003], [1, 8, 3.25, 5.5])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# rain temp\n1 5 7\n2 3 9\n3 8 1", ["#", "rain", "temp"]),
        ("#rain temp\n5,7\n3,9\n8,1", ["rain", "temp"]),
        ("#rain temp\n5 7\n3 9\n8 1", ["rain", "temp"]),
        ("rain temp\na 5 7\nb 3 9\nc 8 1", ["column 1", "rain", "temp"]),
        ("rain\ttemp\na\t5\t7\nb\t3\t9\nc\t8\t1", ["column 1", "rain", "temp"]),
        ("# time (s)  rain (mm)\n5 7\n3 9\n8 1", ["time (s)", "rain (mm)"]),
        ("# rain temp\n# mm [C]\n5 7\n3 9\n8 1", ["rain", "temp"]),
        ("rain fall temp\n5 7\n3 9\n8 1", ["column 1", "column 2"]),
    ],
)
def test_names_never_stand_over_another_column(table, text, names):
    assert table(text).names == names


def test_spaces_do_not_show_which_cell_is_missing(table):
    with pytest.raises(ValueError, match="row 3 has fewer cells"):
        table("year rain temp\n2001 5 7\n2002   9\n2003 8 1")


@pytest.mark.parametrize("tickers", [["^GSPC"], ["^GSPC", "A"]])
@pytest.mark.parametrize("prices", [["Close"], ["Adj Close", "Close", "Open"]])
def test_a_column_answers_to_any_row_of_its_header(table, prices, tickers):
    columns = pd.MultiIndex.from_product([prices, tickers], names=["Price", "Ticker"])
    days = pd.date_range("2024-01-01", periods=5, name="Date")
    frame = pd.DataFrame(np.random.default_rng(0).random((5, len(columns))), days, columns)
    read = table(frame.to_csv())
    if len(tickers) == 1:
        assert series(read, columns=["close"]) == ([*days.date], [*frame["Close", "^GSPC"]])
    else:
        with pytest.raises(ValueError, match="'close' could be any of"):
            read.find("close")


def test_a_table_of_text_keeps_its_first_row_unless_that_names_the_columns(table):
    rows = ["red,small", "blue,large", "red,small", "red,large", "green,small"]
    assert len(table("\n".join(rows))) == len(table("\n".join(["colour,size", *rows]))) == 5
    assert len(table("yes\nno\nyes\nno")) == len(table("answer\nyes\nno\nyes\nno")) == 4


@pytest.mark.parametrize("rows", [60, 60_000], ids=["small", "large"])
@pytest.mark.parametrize("apart", [1, 50])
def test_stray_quotation_marks_take_no_rows(table, rows, apart):
    notes = ["an ordinary remark"] * rows
    notes[-55], notes[apart - 55] = '"big', 'pipe 12"'
    text = "n,note,x\n" + "".join(f"{n},{note},{n % 7}\n" for n, note in enumerate(notes))
    with pytest.raises(ValueError, match=f"row {rows - 53} opens a quotation.* {apart} line"):
        table(text)


def test_a_cell_may_still_have_several_lines(table):
    assert (
        len(table('x,home\n5,"12 High St\nLondon, UK"\n7,"Flat 1, 3 Low St\nLeeds"\n2,none')) == 3
    )


def test_rows_that_are_left_out_are_counted(table, capsys):
    text = "Sales\n\nt,x,y\n1,5,2\n# checked\n2,6,1\nt,x,y\n3,4,9\n,NA,\nTotal,15,12\nSource: tills"
    assert series(table(text, totals="drop"))[1] == [2, 1, 9]
    notes = capsys.readouterr().err
    for reason in (
        "of titles",
        "of comments",
        "with the header",
        "of notes",
        "of tot",
        "with no t",
    ):
        assert f"1 row {reason}" in notes


def test_average_is_a_total_only_if_it_is_the_average(table):
    text = "grade,x\ngood,1\npoor,5\ngood,4\naverage,"
    assert len(table(text + "7")) == len(table(text + "3.3\npoor,2\naverage,3")) - 2 == 4
    with pytest.raises(ValueError, match="looks like a total"):
        table(text + "3.3")


def test_stars_are_gaps_among_numbers_but_labels_among_words(table):
    read = table("x,stars\n1,*\n***,***\n4,None\n---,NA")
    np.testing.assert_array_equal(read.numbers("x"), [1, np.nan, 4, np.nan])
    assert read.text("stars", marks_are_gaps=True).to_list() == ["*", "***", "None", None]


BANK = """\ufeff"Data Source","World Development Indicators",

"Last Updated Date","2024-12-16",

"Country Name","Country Code","Indicator Name","1960","1961","1962","1963",
"Aruba","ABW","GDP (2015 US$)","","","7.5","",
"Korea, Rep.","KOR","GDP (2015 US$)","1","2","4","",
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BANK, {"Aruba": {"1962": 7.5}, "Korea, Rep.": {"1960": 1, "1961": 2, "1962": 4}}),
        (
            "Series,Country,1990 [YR1990],1991 [YR1991]\na,x,1,..\na,y,3,4\nb,x,5,6",
            {
                "a / x": {"1990": 1},
                "a / y": {"1990": 3, "1991": 4},
                "b / x": {"1990": 5, "1991": 6},
            },
        ),
        (
            "State,Country,Lat,1/31/20,2/1/20\n,Chad,15.4,1,\nBC,Canada,53.7,,4\nON,Canada,51.2,,6",
            {
                "Chad": {"2020-01-31": 1},
                "BC / Canada": {"2020-02-01": 4},
                "ON / Canada": {"2020-02-01": 6},
            },
        ),
        (
            "shop,Feb 2024,Jan 2024,Total\n7,1,2,3\n9,,4,4",
            {"7": {"2024-01-01": 2, "2024-02-01": 1}, "9": {"2024-01-01": 4}},
        ),
        ("id,2001,2002\n,[t],[t]\na,0,\nb,,1", {"a": {"2001": 0}, "b": {"2002": 1}}),
        ("id,d_1,d_2\na,0,3\nb,5,1", {"a": {"1": 0, "2": 3}, "b": {"1": 5, "2": 1}}),
        ("item,Nov,Dec,Jan\na,1,2,3\nb,5,,", {"a": {"1": 1, "2": 2, "3": 3}, "b": {"1": 5}}),
        ("2000,2005,2010\n1,,\n5,3,", {"2": {"2000": 1}, "3": {"2000": 5, "2005": 3}}),
        (
            "Year,Jan,Feb,Mar,J-D\n2023,1,2,.3,9\n2024,-.4,***,***,***",
            {None: {"2023-01-01": 1, "2023-02-01": 2, "2023-03-01": 0.3, "2024-01-01": -0.4}},
        ),
        (
            "quarter,2023,2024\nQ1,1,3\nQ2,2,",
            {None: {"2023-01-01": 1, "2023-04-01": 2, "2024-01-01": 3}},
        ),
        (
            "date,00:00,12:00\n2024-01-13,2,1\n2024-01-14,,",
            {None: {"2024-01-13 12:00:00": 1, "2024-01-13 00:00:00": 2}},
        ),
        ("year,tea,jam\n2002,1,5\n2001,3,", {"tea": {"2001": 3, "2002": 1}, "jam": {"2002": 5}}),
    ],
)
def test_wide_tables(table, text, expected):
    assert by_series(table(text)) == expected


def test_a_named_column_of_a_wide_table_is_read_alone(table):
    assert series(table("town,2001,2002\na,1,5\nb,3,4"), columns=["2002"])[1] == [5, 4]


def test_several_columns_can_name_a_series(table):
    rows = [
        f"{year},{shop},{item},{year % 7}"
        for year in (2001, 2002)
        for shop in "12"
        for item in "34"
    ]
    read = table("\n".join(["year,shop,item,sold", *rows]))
    for data in (read_series(read), read_series(read, id=["shop,item"])):
        assert data.panel.ids == ["1 / 3", "1 / 4", "2 / 3", "2 / 4"]
        assert [ids.to_list() for ids in data.id_columns(np.array([1]))] == [["1"], ["4"]]


@pytest.mark.parametrize("name", ["*", "^id$"])
def test_any_name_will_do_and_ids_that_are_alike_get_a_note(table, capsys, name):
    read = table(f"{name},year,x\nnorth,2001,1\nnorth,2002,5\nNorth,2001,3\nNorth,2002,2")
    assert [*by_series(read)] == [*by_series(read, id=name)] == ["north", "North"]
    assert "'north', 'North' are kept as two series" in capsys.readouterr().err

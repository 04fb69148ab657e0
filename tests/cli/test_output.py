import io
import json
import sys
from datetime import date

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from mmlfit.cli.options import Options
from mmlfit.cli.output import deliver
from mmlfit.cli.printing import table_text
from mmlfit.core import progress
from mmlfit.tables.reading.files import read_table

IDS = ["=1+1", "{=A1}", "@sum", "-2+3", "[red]$a$", "007", "-5"]
TABLE = pl.DataFrame({"=id": IDS, "day": date(2024, 1, 31), "x": [np.nan, *range(6)]}, strict=False)


def answer(plot=plt.figure, **options):
    data = {
        "x": np.array([1, np.nan, np.inf]),
        "n": np.int64(3),
        "day": np.datetime64("2024-01-31"),
    }
    deliver(Options(**options), text=table_text(TABLE), data=data, table=TABLE, plot=plot)


def test_json_is_strict_and_alone_on_standard_output(tmp_path, capsys):
    answer(json=True, out=tmp_path / "a.csv", plot=plt.figure)
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert printed == {"x": [1, None, None], "n": 3, "day": "2024-01-31"}


def test_text_stays_text_on_the_screen(capsys):
    answer()
    assert "[red]$a$" in capsys.readouterr().out
    assert "\x1b" not in table_text({"id": ["\x1b[31mred"]})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_saved_table_reads_back(tmp_path, suffix):
    answer(out=tmp_path / f"a{suffix}")
    table = read_table(str(tmp_path / f"a{suffix}"), Options())
    assert table.text(table.names[0]).to_list() == IDS
    assert table.times("day").dt.date().equals(TABLE["day"])
    np.testing.assert_array_equal(table.numbers("x"), TABLE["x"])


def test_spreadsheets_get_no_formulas(tmp_path):
    answer(out=tmp_path / "a.xlsx")
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=id", *IDS]
    answer(out=tmp_path / "a.csv")
    cells = [line.split(",")[0] for line in (tmp_path / "a.csv").read_text().splitlines()]
    assert cells == ["'=id", "'=1+1", "{=A1}", "'@sum", "'-2+3", "[red]$a$", "007", "-5"]


def test_an_interrupted_save_changes_nothing(tmp_path, monkeypatch):
    def interrupt(_, stream, **__):
        stream.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(plt.Figure, "savefig", interrupt)
    (tmp_path / "a.csv").write_text("old")
    options = Options(out=tmp_path / "a.csv", plot=tmp_path / "a.png")
    with pytest.raises(KeyboardInterrupt):
        deliver(options, text="", data={}, table=TABLE, plot=plt.figure)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("in.csv", "overwrite the input"),
        ("link.csv", "overwrite the input"),
        ("a.doc", "must end in"),
        ("nowhere/a.csv", "no folder"),
    ],
)
def test_bad_destinations_are_refused_before_the_work(tmp_path, name, message):
    (tmp_path / "in.csv").write_text("x\n1\n")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(ValueError, match=message):
        read_table(str(tmp_path / "in.csv"), Options(out=tmp_path / name))


def test_numbers_keep_the_digits_in_which_they_differ():
    assert table_text({"x": [1e9 + 1, 1e9 + 2]}).split() == ["x", "1000000001", "1000000002"]
    assert table_text({"x": [1.5e-9, 2.25e-9]}).split() == ["x", "1.5e-09", "2.25e-09"]
    assert "70 more rows" in table_text({"x": range(100)})


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_a_long_run_on_a_terminal_shows_a_bar(monkeypatch, terminal, delay, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setenv("TERM", "xterm")
    for _ in progress.track(range(2), "Outer"):
        assert list(progress.track(range(2), "Inner")) == [0, 1]
    assert ("Outer" in stream.getvalue()) == shown
    assert "Inner" not in stream.getvalue()

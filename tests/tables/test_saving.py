import errno
import io
from datetime import date, time, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.saving import save_all, write_table

IDS = ["=1+1", "{=A1}", "@sum", "-2+3", "[red]$a$", "007", "-5"]
TABLE = pl.DataFrame({"=id": IDS, "day": date(2024, 1, 31), "x": [np.nan, *range(6)]}, strict=False)


def saved(path):
    save_all({path: partial(write_table, TABLE)})
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_saved_table_reads_back(tmp_path, suffix):
    table = read_table(str(saved(tmp_path / f"a{suffix}")), ReadingOptions())
    assert table.text(table.names[0]).to_list() == IDS
    assert table.times("day").dt.date().equals(TABLE["day"])
    np.testing.assert_array_equal(table.numbers("x"), TABLE["x"])


def test_spreadsheets_get_no_formulas(tmp_path):
    book = CalamineWorkbook.from_path(saved(tmp_path / "a.XLSX"))
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=id", *IDS]
    cells = [line.split(",")[0] for line in saved(tmp_path / "a.csv").read_text().splitlines()]
    assert cells == ["'=id", "'=1+1", "{=A1}", "'@sum", "'-2+3", "[red]$a$", "007", "-5"]


def written(suffix, **columns):
    stream = io.BytesIO()
    write_table(pl.DataFrame(columns), suffix, stream)
    return stream.getvalue()


def test_excel_loses_nothing():
    ids, clock, wait = [2**62 + 1, 2**62 + 2], time(8, 30), timedelta(hours=36)
    book = written(".xlsx", id=ids, at=[clock] * 2, wait=[wait] * 2, n=[1, 2])
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(book))
    rows = sheet.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows[1:] == [[str(ids[0]), clock, wait, 1], [str(ids[1]), clock, wait, 2]]
    with pytest.raises(ValueError, match="row 2 of 'text' has more than the 32,767 characters"):
        written(".xlsx", text=["a", "b" * 32_768, "c"])


def test_csv_has_a_byte_order_mark_only_where_excel_needs_one():
    assert written(".csv", town=["Zürich"]) == "town\nZürich\n".encode("utf-8-sig")
    waits = [timedelta(hours=36), timedelta(seconds=-1.5), None]
    assert written(".csv", wait=waits).split() == [b"wait", b"36:00:00", b"-00:00:01.500"]
    assert written(".csv", id=pl.Series(["=1"], dtype=pl.Categorical)) == b"id\n'=1\n"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_full_disk_is_an_ordinary_error_that_names_the_file(tmp_path, suffix):
    class Full(io.RawIOBase):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=f"No space left.*a{suffix}"):
        save_all({tmp_path / f"a{suffix}": lambda suffix, _: write_table(TABLE, suffix, Full())})
    assert not list(tmp_path.iterdir())

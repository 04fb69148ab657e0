from datetime import date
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

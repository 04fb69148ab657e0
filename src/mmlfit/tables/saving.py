"""Write tables and plots whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from mmlfit.core.text import note

TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
EXCEL_ROWS = 1_048_575
DOTS_AN_INCH = 150  # Matplotlib's own 100 blurs small labels.
_WIDE_COLUMN, _NARROW_COLUMN = 20, 14  # Excel shows #### where a time or a number does not fit.

_FORMULA = r"^([=@\t\r]|[-+].*[^0-9.])"


def check_destination(path: Path, formats: tuple[str, ...], inputs: Iterable[str]) -> None:
    """Refuse what could not or must not be written. The input ``-`` is standard input."""
    for source in inputs:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.stat(0 if source == "-" else source)):
                raise ValueError(f"{path} would overwrite the input; choose another name")
    if path.suffix.lower() not in formats:
        raise ValueError(f"{path} must end in one of {', '.join(formats)}")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"{path}: there is no folder {folder}")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"{path}: no permission to write there")


def save_all(writers: Mapping[Path, Callable[[str, BinaryIO], None]]) -> None:
    """Call each ``write(suffix, stream)`` on a draft, and rename the drafts once all are whole."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            target = path.resolve()
            drafts[target] = target.with_name(f".mmlfit-{os.urandom(6).hex()}.part")
            with open(drafts[target], "xb") as stream:
                if target.exists():
                    shutil.copymode(target, drafts[target])
                write(path.suffix.lower(), stream)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_table(table: pl.DataFrame, suffix: str, stream: BinaryIO) -> None:
    table = table.with_columns(pl.selectors.float().fill_nan(None))
    if suffix == ".parquet":
        table.write_parquet(stream)
    elif suffix == ".xlsx":
        _write_excel(table, stream)
    else:
        separator = "\t" if suffix == ".tsv" else ","
        _without_formulas(times_as_text(table)).write_csv(stream, separator=separator)


def write_plot(drawing: Any, suffix: str, stream: BinaryIO) -> None:
    """Save a Figure, or the figure of one Axes or of an array of them."""
    import matplotlib.pyplot as plt

    figure = np.ravel(np.array(drawing, dtype=object))[0].figure
    figure.savefig(stream, format=suffix[1:], dpi=DOTS_AN_INCH)
    plt.close(figure)


def times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """ISO dates and times, with fractions of a second only where there are some."""
    return table.with_columns(
        table[name].dt.strftime("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
        for name, kind in table.schema.items()
        if isinstance(kind, pl.Datetime)
    )


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """CSV has no type for text, so an apostrophe keeps a spreadsheet from running =1+1."""
    names = pl.Series(table.columns).str.replace(_FORMULA, "'${1}")
    safe = table.with_columns(pl.selectors.string().str.replace(_FORMULA, "'${1}"))
    safe.columns = names.to_list()
    if not safe.equals(table):
        note("text that a spreadsheet would run as a formula begins with ' in the CSV")
    return safe


def _write_excel(table: pl.DataFrame, stream: BinaryIO) -> None:
    from xlsxwriter import Workbook

    if table.height > EXCEL_ROWS:
        raise ValueError(f"{table.height:,} rows are too many for Excel; use .csv or .parquet")
    with Workbook(stream, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        # By default, text that looks like a formula or a link would become one.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for number, column in enumerate(map(_for_excel, table.get_columns())):
            forms = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
            form = book.add_format({"num_format": forms.get(type(column.dtype), "General")})
            sheet.write_column(1, number, column.to_list(), form)
            width = _NARROW_COLUMN if column.dtype == pl.Float64 else _WIDE_COLUMN
            sheet.set_column(number, number, width)


def _for_excel(column: pl.Series) -> pl.Series:
    """Excel knows no time zones, and no dates before March 1900."""
    if column.dtype not in (pl.Date, pl.Datetime):
        return column
    if getattr(column.dtype, "time_zone", None) or (column.dt.date() < date(1900, 3, 1)).any():
        return times_as_text(column.to_frame()).to_series().cast(pl.String)
    return column

"""Write tables and plots whole or not at all, and never over an input."""

import codecs
import io
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from mmlfit.core.text import note, quoted

TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet")
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_575, 16_384, 32_767, 15
DOTS_AN_INCH = 150  # Matplotlib's own 100 blurs small labels.
_WIDE_COLUMN, _NARROW_COLUMN = 20, 14  # Excel shows #### where a time or a number does not fit.

_EXCEL_FORMS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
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
            try:
                with open(drafts[target], "xb") as stream:
                    if target.exists():
                        shutil.copymode(target, drafts[target])
                    write(path.suffix.lower(), stream)
            except OSError as error:
                raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_table(table: pl.DataFrame, suffix: str, stream: BinaryIO, for_excel: bool = True) -> None:
    """Excel reads the accents in a CSV file only after a byte-order mark, so it gets one."""
    table = table.with_columns(pl.selectors.float().fill_nan(None))
    # The libraries write to memory, since each hides a full disk or closed pipe in its own error.
    whole = io.BytesIO()
    if suffix == ".parquet":
        table.write_parquet(whole)
    elif suffix == ".xlsx":
        _write_excel(table, whole)
    else:
        separator = "\t" if suffix == ".tsv" else ","
        times_as_text(_without_formulas(table)).write_csv(whole, separator=separator)
        if for_excel and not whole.getvalue().isascii():
            stream.write(codecs.BOM_UTF8)
    stream.write(whole.getvalue())


def write_plot(drawing: Any, suffix: str, stream: BinaryIO) -> None:
    """Save a Figure, or the figure of one Axes or of an array of them."""
    import matplotlib.pyplot as plt

    figure = np.ravel(np.array(drawing, dtype=object))[0].figure
    figure.savefig(stream, format=suffix[1:], dpi=DOTS_AN_INCH)
    plt.close(figure)


def times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """ISO dates, times and durations, with fractions of a second only where there are some."""
    return table.with_columns(
        _as_text(column) for column in table if column.dtype in (pl.Datetime, pl.Time, pl.Duration)
    )


def _as_text(times: pl.Series) -> pl.Series:
    if times.dtype == pl.Duration:  # In hours, as a spreadsheet shows them: 36:00:00
        sign = pl.when(times.to_physical() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
        rest = times.abs().dt.total_microseconds().cast(pl.Datetime("us")).dt.strftime("%M:%S%.f")
        hours = times.abs().dt.total_hours().cast(pl.String).str.zfill(2)
        return pl.select(pl.format("{}{}:{}", sign, hours, rest)).to_series().alias(times.name)
    zone = "%:z" if getattr(times.dtype, "time_zone", None) else ""
    return times.dt.strftime("%Y-%m-%d " * (times.dtype == pl.Datetime) + "%H:%M:%S%.f" + zone)


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """CSV has no type for text, so an apostrophe keeps a spreadsheet from running =1+1."""
    names = pl.Series(table.columns).str.replace(_FORMULA, "'${1}")
    table = table.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String))
    safe = table.with_columns(pl.selectors.string().str.replace(_FORMULA, "'${1}"))
    safe.columns = names.to_list()
    if not safe.equals(table):
        note("text that a spreadsheet would run as a formula begins with ' in the CSV")
    return safe


def _write_excel(table: pl.DataFrame, stream: BinaryIO) -> None:
    from xlsxwriter import Workbook

    if table.height > EXCEL_ROWS or table.width > EXCEL_COLUMNS:
        size = f"{table.height:,} rows of {table.width:,} columns"
        raise ValueError(f"{size} are too many for Excel; use .csv or .parquet")
    columns = list(map(_for_excel, table))
    with Workbook(stream, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        # By default, text that looks like a formula or a link would become one.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for number, column in enumerate(columns):
            form = book.add_format({"num_format": _EXCEL_FORMS.get(type(column.dtype), "General")})
            sheet.write_column(1, number, column.to_list(), form)
            width = _NARROW_COLUMN if column.dtype == pl.Float64 else _WIDE_COLUMN
            sheet.set_column(number, number, width)


def _for_excel(column: pl.Series) -> pl.Series:
    """The column as it is, or as text if Excel would lose some of it."""
    kind = column.dtype
    if kind.is_temporal():
        # It knows no zones, no dates before March 1900, and no negative durations.
        dated = kind in (pl.Date, pl.Datetime)
        early = column.dt.date() < date(1900, 3, 1) if dated else column.to_physical() < 0
        lost = getattr(kind, "time_zone", None) or early.any()
        return times_as_text(column.to_frame()).to_series().cast(pl.String) if lost else column
    if kind.is_float() or kind == pl.Boolean:
        return column
    text = column.cast(pl.String)
    if kind.is_numeric():
        digits = text.str.replace_all("[^0-9]", "").str.strip_chars_start("0").str.len_chars()
        return text if (digits > EXCEL_DIGITS).any() else column
    if len(long := (text.str.len_chars() > EXCEL_CHARACTERS).arg_true()):
        raise ValueError(
            f"row {long[0] + 1} of {quoted(column.name)} has more than the {EXCEL_CHARACTERS:,} "
            "characters that a cell in Excel holds; use .csv or .parquet"
        )
    return text

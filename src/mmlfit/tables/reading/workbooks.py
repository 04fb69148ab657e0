"""The cells of one sheet of an Excel or OpenDocument workbook."""

import re
from typing import Any, BinaryIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mmlfit.core.text import listed, note, quoted
from mmlfit.tables.reading.cells import is_data
from mmlfit.tables.reading.grid import HEAD, TextGrid
from mmlfit.tables.reading.sources import check_size

_ROWS_OF_A_TABLE = 5  # A cover can hold a date and a number or two.
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FORMULA = rb'<c r="(\w+)"([^>]*)>\s*<f[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'


def read_sheet(stream: BinaryIO, wanted: str | None) -> TextGrid:
    try:
        archive = ZipFile(stream) if is_zipfile(stream) else None
        check_size(sum(part.file_size for part in archive.infolist()) if archive else 0)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        name = _first_with_data(book) if wanted is None else _find(book.sheet_names, wanted)
        rows = _rows(book, name)
        if archive and {_BOOK, _LINKS} <= set(archive.namelist()):
            _refuse_uncalculated(archive, name)
        return TextGrid.from_rows(rows)
    except (CalamineError, BadZipFile, ElementTree.ParseError) as error:
        raise ValueError(f"the file is not a workbook that can be read ({error})") from None


def _refuse_uncalculated(archive: ZipFile, name: str) -> None:
    """Programs that write formulas store no result, or a 0 and a request to calculate it."""
    book, links = (archive.read(part) for part in (_BOOK, _LINKS))
    sheet = next(node for node in ElementTree.fromstring(book).iter() if node.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    path = next(n.get("Target", "") for n in ElementTree.fromstring(links) if n.get("Id") == link)
    xml = archive.read(path[1:] if path.startswith("/") else f"xl/{path}")
    formulas = re.findall(_FORMULA, xml) if re.search(rb"<f[ >]", xml) else []
    asked = re.search(rb'fullCalcOnLoad="(1|true)"', book)
    zeros = asked and all(value in (b"", b"0") for _, _, value in formulas)
    if cells := [
        cell for cell, kind, value in formulas if zeros or not (value or b'"str"' in kind)
    ]:
        raise ValueError(
            f"the formulas in the sheet {quoted(name)}, from {cells[0].decode()} on, were never "
            "calculated; open the file in Excel or LibreOffice, and save it again"
        )


def _find(names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.strip().casefold(): name for name in names}
    if wanted.strip().casefold() not in known:
        raise ValueError(f"there is no sheet {quoted(wanted)}; the sheets are {listed(names)}")
    return known[wanted.strip().casefold()]


def _first_with_data(book: CalamineWorkbook) -> str:
    """Pass over covers and notes."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ] or book.sheet_names
    if len(names) == 1:
        return names[0]
    heads = {name: _rows(book, name, HEAD) for name in names}
    sizes = {name: sum(any(map(is_data, row)) for row in rows) for name, rows in heads.items()}
    tables = [name for name in names if sizes[name] >= min(_ROWS_OF_A_TABLE, max(sizes.values()))]
    if len(tables) > 1:
        note(f"reading the sheet {quoted(tables[0])}; --sheet chooses among {listed(tables)}")
    return tables[0]


def _rows(book: CalamineWorkbook, name: str, count: int | None = None) -> list[list[str]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=count)]
    # A label merged down several rows belongs to each of them.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row) and not is_data(rows[top][left]):
                row[left] = rows[top][left]
    return rows


def _text(value: Any) -> str:
    """Python writes floats without loss, and dates in ISO order."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    text = str(int(value) if whole else value)
    # A stored 1.234 is beyond doubt, unlike a typed one, and 1.2340 keeps it so.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text

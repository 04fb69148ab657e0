"""The bytes of a file, of standard input or of an archive, up to a limit."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import IO, Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from mmlfit.core.text import listed, note, quoted

LARGEST_FILE = 2 * 10**9
ZIP = b"PK\x03\x04"
_BLOCK = 2**20
_UNCOUNTED = 2**26  # Bytes. What expands further is measured first, and held only if it fits.
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_DAMAGED = (BadZipFile, EOFError, OSError, RuntimeError, lzma.LZMAError, zlib.error)


def open_file(file: str) -> BinaryIO:
    """Open a file. A pipe cannot be read twice, so it is copied into memory."""
    if os.path.isfile(file) and file != "-":
        check_size(os.path.getsize(file), "is over")
        return open(file, "rb")
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as pipe:
        data = b"".join(islice(iter(partial(pipe.read, _BLOCK), b""), LARGEST_FILE // _BLOCK + 1))
    check_size(len(data), "is over")
    return io.BytesIO(data)


def unpacked(stream: BinaryIO, wanted: str | None) -> tuple[BinaryIO, str | None]:
    """What an archive holds, else the stream itself; and ``wanted``, unless it chose a file."""
    start = stream.read(len("BZh91AY"))
    stream.seek(0)
    try:
        for magic, module in _COMPRESSED.items():
            if re.match(magic, start):
                return _expanded(module.open(stream)), wanted
        if start.startswith(ZIP):
            archive = ZipFile(stream)
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                name = _member(archive, wanted)
                check_size(archive.getinfo(name).file_size)
                return io.BytesIO(archive.read(name)), None if name == wanted else wanted
    except _DAMAGED as error:
        raise ValueError(
            f"the file is not an archive or workbook that can be read ({error})"
        ) from None
    stream.seek(0)
    return stream, wanted


def check_size(size: int, verb: str = "expands past") -> None:
    if size > LARGEST_FILE:
        raise ValueError(
            f"the file {verb} the limit of 2 GB; keep only the columns that are needed"
        )


def _expanded(stream: IO[bytes]) -> BinaryIO:
    data = stream.read(_UNCOUNTED)
    if len(data) < _UNCOUNTED:
        return io.BytesIO(data)
    size = len(data)
    while block := stream.read(_BLOCK):
        check_size(size := size + len(block))
    stream.seek(0)
    return io.BytesIO(stream.read(size))


def _member(archive: ZipFile, wanted: str | None) -> str:
    """The file that is asked for, else the largest: the others usually describe it."""
    files = sorted(archive.infolist(), key=lambda file: -file.file_size)
    names = [file.filename for file in files if not re.search(r"(^|/)\.[^/]*$|/$", file.filename)]
    if not names:
        raise ValueError("the archive is empty")
    if wanted in names:
        return str(wanted)
    if len(names) > 1:
        note(f"reading {quoted(names[0])} from the archive; --sheet chooses among {listed(names)}")
    return names[0]

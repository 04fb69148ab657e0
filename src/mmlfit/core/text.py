"""Notes on standard error, and the wording and alignment that all printed text shares."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_LONGEST_QUOTE = 60  # A cell can be a paragraph, and a message is one line.
_IN_PYTHON = ContextVar("in_python", default=False)


def note(message: str) -> None:
    """Say one line on standard error, where it cannot spoil ``--json``."""
    if _IN_PYTHON.get():
        warnings.warn(_without_flags(message), stacklevel=2)
    else:
        print(f"mmlfit: {one_line(message)}", file=sys.stderr, flush=True)


@contextmanager
def in_python() -> Iterator[None]:
    """Read for a caller in Python: notes are warnings, and no message advises a flag."""
    token = _IN_PYTHON.set(True)
    try:
        yield
    except ValueError as error:
        error.args = (_without_flags(str(error)),)
        raise
    finally:
        _IN_PYTHON.reset(token)


def _without_flags(message: str) -> str:
    """Advice on flags stands last in a message, after a semicolon."""
    return re.sub(r"; [^;]*(?<= )--[a-z].*|; --[a-z].*", "", message)


def one_line(text: str) -> str:
    """Users' text with no line breaks, and no codes that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def quoted(text: object) -> str:
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def listed(names: Sequence[object], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1 and not noun.endswith("s"))


def unique_names(names: Sequence[str], reserved: Sequence[str]) -> list[str]:
    """Users' column names, changed only where a column of results has the same name."""
    return [f"{name} (input)" if name in reserved else name for name in names]


def aligned(cells: Sequence[str], right: bool) -> list[str]:
    """A column of a table: its cells padded to one width on the screen."""
    from rich.cells import cell_len

    cells = list(map(one_line, cells))
    width = max(map(cell_len, cells))
    pads = (" " * (width - cell_len(cell)) for cell in cells)
    return [pad + cell if right else cell + pad for cell, pad in zip(cells, pads, strict=True)]

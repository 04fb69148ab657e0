"""What a user can say about a file. Whatever is left as None, the file itself decides."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    sheet: str | None = None
    """The Excel sheet, by name or number; or the file in a zip archive."""
    header: int | None = None
    """The row that holds the columns' names; 0 if there is none."""
    separator: str | None = None
    """The character between cells, or `tab`, `space` or `none`."""
    encoding: str | None = None
    """The text's encoding, such as shift-jis or windows-1251."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark."""
    date_order: Literal["dmy", "mdy", "ymd", "my"] | None = None
    """The order of day, month and year in dates such as 01/02/2024, or Jan 01."""
    totals: Literal["drop", "keep"] | None = None
    """What to do with rows that look like totals."""

"""The options that subcommands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from mmlfit.tables.reading.options import ReadingOptions

_OUTPUT = Parameter(group=Group("Output", sort_key=1))
_READING = Group("Reading the file (needed only when asked for)", sort_key=2)
_PANEL = Parameter(group=Group("Many series", sort_key=0))

Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]
File = Annotated[str, Parameter(help="A CSV, Excel, Parquet or JSON file; - for standard input.")]
Column = Annotated[str | None, Parameter(help="The column of values, by name or number.")]
Time = Annotated[
    str | None, Parameter(help="The column of dates or times; `none` takes the rows in order.")
]
Repeated = Annotated[
    Literal["sum", "mean", "first", "last"] | None,
    Parameter(help="How to merge rows that have the same time.", group=_READING),
]
Id = Annotated[
    Several,
    Parameter(
        help="The column, or columns, that name each row's series; `none` if there is one series."
    ),
    _PANEL,
]
Show = Annotated[
    Several,
    Parameter(help="The series for --plot to draw, by name; by default the 8 largest."),
    _PANEL,
]
Jobs = Annotated[int | None, Parameter(help="The number of cores to use; all by default."), _PANEL]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler."), _PANEL]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class Options(ReadingOptions):
    json: Annotated[bool, Parameter(show_default=False), _OUTPUT] = False
    """Print the answer as JSON."""
    out: Annotated[Path | None, _OUTPUT] = None
    """Write the table of results to a .csv, .tsv, .xlsx or .parquet file; - prints it as CSV."""
    plot: Annotated[Path | None, _OUTPUT] = None
    """Draw the answer in a .png, .svg, .pdf or .jpg file."""


DEFAULTS = Options()

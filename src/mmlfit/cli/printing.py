"""Tables as aligned plain text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from rich.cells import cell_len

from mmlfit.cli.messages import one_line
from mmlfit.cli.saving import times_as_text
from mmlfit.core.score import Candidate


def table_text(table: pl.DataFrame | Mapping[str, Any], most: int = 30) -> str:
    """Numbers to the right and text to the left. The middle of a long table is left out."""
    table = pl.DataFrame(table)
    hidden = table.height - most
    if hidden > 1:
        table = pl.concat([table.head(most - most // 3), table.tail(most // 3)])
    columns = [_column(column) for column in times_as_text(table)]
    lines = ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if hidden > 1:
        lines.insert(1 + most - most // 3, f"  ... {hidden:,} more rows; --out saves them all")
    return "\n".join(lines)


def candidates_text(candidates: Sequence[Candidate], most: int = 5) -> str:
    """The best model and its runners-up, with their lengths and weights."""
    shown = candidates[:most]
    table = {
        "model": [candidate.name for candidate in shown],
        "weight": [f"{candidate.weight:6.1%}" for candidate in shown],
        "score": [f"{candidate.score:.2f}" for candidate in shown],
        "MML08": [f"{candidate.mml08:.2f} ± {candidate.error:.2f}" for candidate in shown],
    }
    columns = [_aligned([name, *cells], name != "model") for name, cells in table.items()]
    lines = ["  " + "  ".join(row) for row in zip(*columns, strict=True)]
    among = f"The best {len(shown)} of {len(candidates)}" if candidates[most:] else "The"
    return "\n".join([f"{among} candidates (lengths in nats; shorter is better):", *lines])


def _column(column: pl.Series) -> list[str]:
    if column.dtype.is_float():
        cells = _numbers(column.fill_nan(None).to_list())
    else:
        cells = ["" if cell is None else str(cell) for cell in column]
    return _aligned([column.name, *cells], column.dtype.is_numeric())


def _numbers(values: list[float | None]) -> list[str]:
    """One number of decimals for a column: enough to show both its size and its spread."""
    finite = [value for value in values if value is not None and math.isfinite(value)]
    sizes = [abs(value) for value in finite if value]
    form = ".5g"
    if sizes and 1e-4 <= max(sizes) < 1e15 and min(sizes) > 1e-4 * max(sizes):
        spread = max(finite) - min(finite)
        digits = 4 - math.floor(math.log10(max(sizes)))
        if spread > 1e-11 * max(sizes):
            digits = max(digits, min(1 - math.floor(math.log10(spread)), digits + 2))
        whole = all(value.is_integer() for value in finite)
        form = f".{0 if whole else max(digits, 0)}f"
    return ["" if value is None else format(value, form) for value in values]


def _aligned(cells: list[str], right: bool) -> list[str]:
    cells = list(map(one_line, cells))
    width = max(map(cell_len, cells))
    pads = (" " * (width - cell_len(cell)) for cell in cells)
    return [pad + cell if right else cell + pad for cell, pad in zip(cells, pads, strict=True)]

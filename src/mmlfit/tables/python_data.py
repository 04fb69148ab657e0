"""Predictors from Python: any frame, array or list of rows as a `Table`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from mmlfit.tables.reading.table import Table


def as_table(X: Any, names: Sequence[str]) -> tuple[Table, list[str]]:
    """The columns under these names, and the names of those whose type makes them categories.

    ``X`` is a frame, or an array with two dimensions.
    """
    if isinstance(X, np.ndarray):
        columns = [_from_array(column) for column in X.T]
    elif hasattr(X, "iloc"):
        columns = [_from_pandas(column) for _, column in X.items()]
    else:
        columns = nw.from_native(X, eager_only=True).to_polars().get_columns()
    named = dict(zip(names, columns, strict=True))
    coded = [name for name, cells in named.items() if cells.dtype in (pl.Categorical, pl.Enum)]
    cells = pl.DataFrame({name: _plain(name, column) for name, column in named.items()})
    return Table.of_frame(cells), coded


def as_labels(cells: pl.Series) -> pl.Series:
    """As text. A code is the same whether a gap beside it has made it a float or not."""
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def _plain(name: str, cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise ValueError(f"the column {name!r} holds {cells.dtype}, not numbers, text or dates")
    if cells.dtype.is_float():
        return cells.fill_nan(None) if np.isnan(cells.to_numpy()).any() else cells
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum, pl.Boolean) else cells


def _from_pandas(column: Any) -> pl.Series:
    """Without PyArrow, which pandas does not require."""
    kind = str(column.dtype)
    if kind.startswith("period"):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None) if getattr(column.dtype, "tz", None) else column
        return _from_array(column.to_numpy("M8[us]", na_value=np.datetime64("NaT")))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_array(column.to_numpy())
    cells = _from_array(column.to_numpy(object, na_value=None))
    return as_labels(cells).cast(pl.Categorical) if kind == "category" else cells


def _from_array(values: Any) -> pl.Series:
    if np.ma.is_masked(values):
        return _from_array(values.data).scatter(np.flatnonzero(values.mask), None)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.dtype.kind in "mM":
        return pl.Series(np.asarray(values, f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(np.ascontiguousarray(values, float if values.dtype.kind == "f" else None))
    cells = values.tolist()
    with suppress(TypeError):
        return pl.Series(cells, dtype=pl.String)
    cells = [None if type(cell).__name__ == "NAType" or cell != cell else cell for cell in cells]
    with suppress(TypeError, ValueError):
        return pl.Series(cells, dtype=pl.Float64) if _are_numbers(cells) else _typed(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _are_numbers(cells: list[Any]) -> bool:
    numbers = (int, float, np.number, type(None))
    return all(isinstance(cell, numbers) and not isinstance(cell, bool) for cell in cells)


def _typed(cells: list[Any]) -> pl.Series:
    """Dates, truths, decimals or text, if all are of one type."""
    series = pl.Series(cells)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise TypeError
    return series

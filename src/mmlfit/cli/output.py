"""The one way out: a readable answer or JSON, a saved table, and a saved plot."""

import json
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mmlfit.cli.options import Options
from mmlfit.core.score import Candidate, candidates_table
from mmlfit.core.text import note, one_line, quoted
from mmlfit.tables import saving
from mmlfit.times.calendar import time_text

STANDARD_OUTPUT = Path("-")
_CANDIDATES_SHOWN = 5  # The answer should fit on a screen; --json has them all.


def check_destinations(options: Options, inputs: Sequence[str]) -> None:
    """Catch mistakes in ``--out`` and ``--plot`` before any work is done."""
    if options.out == STANDARD_OUTPUT and options.json:
        raise ValueError("--json and --out - both want standard output; choose one")
    if options.out and options.out != STANDARD_OUTPUT:
        saving.check_destination(options.out, saving.TABLE_FORMATS, inputs)
    if options.plot:
        saving.check_destination(options.plot, saving.PLOT_FORMATS, inputs)


def deliver(
    options: Options,
    *,
    text: str,
    data: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
    table: pl.DataFrame | Mapping[str, Any],
    plot: Callable[[], Any],
    candidates: Sequence[Candidate[Any]] = (),
    beside: tuple[Path | None, pl.DataFrame] | None = None,
) -> None:
    """Save ``table`` and ``plot()`` if asked, then print ``text`` or, under --json, ``data``.

    The candidates follow the text as a table, and join the JSON as ``candidates``. A second
    table is saved ``beside`` the first, if it has a path.
    """
    writers = {}
    if beside and beside[0]:
        writers[beside[0]] = partial(saving.write_table, beside[1])
    if options.out and options.out != STANDARD_OUTPUT:
        writers[options.out] = partial(saving.write_table, pl.DataFrame(table))
    if options.plot:
        writers[options.plot] = partial(saving.write_plot, plot())
    saving.save_all(writers)

    if options.out == STANDARD_OUTPUT:
        saving.write_table(pl.DataFrame(table), ".csv", sys.stdout.buffer, for_excel=False)
    elif options.json:
        ranked = {"candidates": candidates} if candidates else {}
        print(json.dumps(jsonable({**(data() if callable(data) else data), **ranked})))
    else:
        print("\n".join(map(one_line, text.rstrip().split("\n"))))
        if candidates:
            print("\n" + candidates_table(candidates, _CANDIDATES_SHOWN))
    for path in writers:
        note(f"wrote {path}")


def report_failures(failures: Mapping[Any, str], most: int = 20) -> None:
    """Name the series of a panel that gave no result."""
    for id, reason in list(failures.items())[:most]:
        note(f"series {quoted(id)} was left out: {reason}")
    if len(failures) > most:
        note(f"{len(failures) - most:,} more series were left out; --json lists them all")


def jsonable(value: Any) -> Any:
    """Plain lists, dicts, numbers and text. JSON has no NaN or infinity, so those are null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(jsonable(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, pl.Series):
        return jsonable(saving.times_as_text(value.to_frame()).to_series().to_list())
    if isinstance(value, np.datetime64):
        return time_text(value)
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(list(value) if value.dtype.kind == "M" else value.tolist())  # type: ignore[arg-type]
    if isinstance(value, list | tuple | range):
        return [jsonable(item) for item in value]
    if isinstance(value, date):
        return str(value)
    return jsonable(value.to_dict()) if hasattr(value, "to_dict") else str(value)

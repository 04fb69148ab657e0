"""What the commands that take many series say about them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from mmlfit.cli.options import Options
from mmlfit.cli.printing import table_text
from mmlfit.core.text import counted, unique_names
from mmlfit.panels.names import SeriesNames
from mmlfit.tables.panel import Outcome, Panel
from mmlfit.tables.reading.series import SeriesTable


def count_series(outcome: Outcome) -> str:
    done, failed = len(outcome.results), len(outcome.failures)
    return f"{done:,} of " * bool(failed) + counted(done + failed, "series")


def models_text(panel: Panel, outcome: Outcome) -> str:
    """Each series' ``best`` model and its ``weight``."""
    results = outcome.results
    models = {
        "series": [panel.ids[index] for index in results],
        "best model": [result["best"] for result in results.values()],
        "weight": [f"{result['weight']:6.1%}" for result in results.values()],
    }
    return table_text(models, most=10, where="--json")


def check_shown(show: Sequence[str] | None, options: Options) -> None:
    if show and not options.plot:
        raise ValueError("--show chooses the series to draw, so it needs --plot")


def series_names(data: SeriesTable) -> SeriesNames:
    return SeriesNames(data.panel.ids, data.keys.to_dict(as_series=False))


def stacked(
    data: SeriesTable, outcome: Outcome, columns_of: Callable[[Any], Any], times: Sequence[str]
) -> pl.DataFrame:
    """Each result's columns under its ids. ``ds`` takes the name of the file's own times."""
    series, columns = outcome.stack(columns_of)
    table = {name: pl.Series(name, values, nan_to_null=True) for name, values in columns.items()}
    if times:  # They are converted together, so that they have one type.
        joined = data.time_series(np.concatenate([columns[name] for name in times]))
        for place, name in enumerate(times):
            part = joined.slice(place * len(series), len(series))
            table[name] = part if name == "ds" else part.alias(name)
    ids = data.id_columns(series) if data.id else []
    own = [name for name in table if name != "ds"]
    if "ds" in table:
        table["ds"] = table["ds"].alias(*unique_names([table["ds"].name], own))
    ids = list(map(pl.Series.alias, ids, unique_names([id.name for id in ids], own)))
    return pl.DataFrame([*ids, *table.values()])

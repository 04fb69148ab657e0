"""The reader beside Polars' plain read, on large CSV files.

python benchmarks/files.py [ROWS]
"""

import sys
import tempfile
from pathlib import Path

from timing import print_table, timed

# isort: split
import numpy as np
import polars as pl

from mmlfit.cli.options import Options
from mmlfit.cli.reading.files import read_table
from mmlfit.cli.reading.series import read_series


def make_files(rows):
    """Yield each file's description, its frame, and the options that write and plainly read it."""
    rng = np.random.default_rng(0)
    walk = (1000 + rng.normal(size=rows).cumsum()).round(4)
    seconds = np.datetime64("2000-01-01", "us") + np.arange(rows).astype("m8[s]")
    yield "one column of numbers", pl.DataFrame({"value": walk}), {}
    yield "times and numbers", pl.DataFrame({"time": seconds, "value": walk}), {}
    series, step = np.divmod(np.arange(rows), 1000)
    panel = pl.DataFrame(
        {"shop": series, "date": np.datetime64("2020-01-01") + step, "value": walk}
    )
    yield "ids, dates and numbers", panel.with_columns(shop=pl.format("shop {}", "shop")), {}
    european = {"separator": ";", "decimal_comma": True}
    yield "semicolons, decimal commas", pl.DataFrame({"time": seconds, "value": walk}), european


def load(path):
    """All that a command does before it fits: split, find the columns, parse, check the times."""
    return read_series(read_table(str(path), Options()))


def measure(rows, path):
    for name, frame, options in make_files(rows):
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S", **options)
        plain = timed(pl.read_csv, path, repeats=2, **options)[1]
        dated = timed(pl.read_csv, path, repeats=2, try_parse_dates=True, **options)[1]
        data, ours = timed(load, path, repeats=2)
        assert np.array_equal(data.panel.values[:, 0], frame["value"].to_numpy())
        yield name, path.stat().st_size // 10**6, plain, dated, ours, ours / plain


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    header = [
        "File",
        "MB",
        "Polars (s)",
        "Polars, dates parsed (s)",
        "mmlfit (s)",
        "Ratio to plain",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measure(rows, Path(folder, "data.csv")))

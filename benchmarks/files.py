"""The reader beside Polars' plain read, on large CSV files.

python benchmarks/files.py [ROWS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import print_table, timed

# isort: split
import numpy as np
import polars as pl

from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.options import ReadingOptions
from mmlfit.tables.reading.series import read_series


def make_files(rows):
    """Yield each file's description, its frame, and the options that write it."""
    rng = np.random.default_rng(0)
    walk = (1000 + rng.normal(size=rows).cumsum()).round(4)
    minutes = np.datetime64("2000-01-01", "us") + np.arange(rows).astype("m8[m]")
    series = pl.DataFrame({"time": minutes, "value": walk})
    shop, day = np.divmod(np.arange(rows), 1000)
    panel = pl.DataFrame({"shop": shop, "date": np.datetime64("2020-01-01") + day, "value": walk})
    iso = {"datetime_format": "%Y-%m-%d %H:%M:%S"}
    european = {"datetime_format": "%d.%m.%Y %H:%M", "separator": ";", "decimal_comma": True}
    yield "one column of numbers", series.select("value"), {}
    yield "times and numbers", series, iso
    yield "the same, newest first", series.reverse(), iso
    yield "the same, with UTC offsets", series, {"datetime_format": "%Y-%m-%dT%H:%M:%S+01:00"}
    yield "semicolons, decimal commas, day first", series, european
    yield "ids, dates and numbers", panel.with_columns(shop=pl.format("shop {}", "shop")), {}


def load(path):
    """All that a command does before it fits: split, find the columns, parse, check the times."""
    return read_series(read_table(str(path), ReadingOptions()))


def peak_memory(path):
    """The peak resident memory, in MB, of a fresh process that loads the file (on Linux)."""
    code = f"import files; files.load({str(path)!r}); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return int(status.split(b"VmHWM:")[1].split()[0]) // 1000


def measure(rows, path):
    for name, frame, options in make_files(rows):
        frame.write_csv(path, **options)
        options = {key: value for key, value in options.items() if key != "datetime_format"}
        plain = timed(pl.read_csv, path, repeats=2, **options)[1]
        data, ours = timed(load, path, repeats=2)
        expected = frame.sort("time") if "time" in frame.columns else frame
        assert np.array_equal(data.panel.values[:, 0], expected["value"].to_numpy())
        yield name, path.stat().st_size // 10**6, plain, ours, ours / plain, peak_memory(path)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    header = ["File", "Size (MB)", "Polars (s)", "mmlfit (s)", "Ratio", "Peak memory (MB)"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measure(rows, Path(folder, "data.csv")))

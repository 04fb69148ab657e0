"""Panels: two cores against one by wall time, and the memory that many short series take.

python benchmarks/panels.py cores [SERIES]
python benchmarks/panels.py memory [SERIES]
"""

import sys
import threading
import time

from timing import cpu_time, print_table

# isort: split
import numpy as np
import polars as pl
import psutil

import mmlfit


def make_panel(count, length, months_apart):
    """Random walks with a drift, noise and, if there are several steps a year, a season."""
    rng = np.random.default_rng(0)
    months = months_apart * np.arange(length)
    season = rng.uniform(0, 8, (count, 1)) * np.sin(months * np.pi / 6)
    walk = rng.normal(rng.normal(0, 0.3, (count, 1)), 1, (count, length)).cumsum(axis=1)
    dates = (np.datetime64("2000-01") + months).astype("M8[D]")
    y = 100 + season + walk + rng.normal(size=(count, length))
    columns = {"unique_id": np.repeat(np.arange(count), length), "ds": np.tile(dates, count)}
    return pl.DataFrame({**columns, "y": y.ravel()})


def wall_time(frame, n_jobs):
    start = time.perf_counter()
    result = mmlfit.forecast(frame, 12, level=95, n_jobs=n_jobs)
    return result, time.perf_counter() - start


def cores(count=1000):
    """The time on two cores includes starting and stopping the second process."""
    frame = make_panel(count, 96, 1)
    wall_time(frame.head(96 * 5), 1)
    start = cpu_time()
    serial, one = wall_time(frame, 1)
    middle = cpu_time()
    parallel, two = wall_time(frame, 2)
    work = (cpu_time() - middle) / (middle - start)
    assert parallel.equals(serial)
    header = ["Monthly series of 96", "One core (s)", "Two cores (s)", "Speed-up", "CPU ratio"]
    print_table(header, [[count, one, two, one / two, work]])


def memory(count=100_000):
    """The peak of the resident memory summed over all processes, the frames included."""
    frame, done, peak = make_panel(count, 24, 12), threading.Event(), 0

    def watch():
        nonlocal peak
        while not done.wait(0.05):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            sizes = (process.as_dict(["memory_info"])["memory_info"] for process in family)
            try:
                peak = max(peak, sum(size.rss for size in sizes if size))
            except psutil.NoSuchProcess:
                continue

    threading.Thread(target=watch, daemon=True).start()
    result, seconds = wall_time(frame, None)
    done.set()
    assert result.height == 12 * count
    header = ["Yearly series of 24", "Wall time (s)", "Peak memory (MB)"]
    print_table(header, [[count, seconds, peak // 10**6]])


if __name__ == "__main__":
    {"cores": cores, "memory": memory}[sys.argv[1]](*map(int, sys.argv[2:]))

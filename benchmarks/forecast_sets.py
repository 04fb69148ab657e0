"""Forecasts of real panels, beside a classic peer that is timed in the same run.

python benchmarks/forecast_sets.py FOLDER
python benchmarks/forecast_sets.py FOLDER --origins 1 2 --no-peer

FOLDER has a long frame NAME.parquet (unique_id, ds, y) for each set in its sets.json, which gives
the horizon `h`, the `scale_lag`, the `season_length` where there are no dates, and Chronos-2's
scores at the last origin. Origin k holds out the h rows before the last k h.
"""

from timing import print_table, timed  # isort: skip

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mmlfit

LEVELS, DECILES = [20, 40, 60, 80, 95], np.arange(1, 10) / 10
COLUMNS = ["lo-80", "lo-60", "lo-40", "lo-20", "mean", "hi-20", "hi-40", "hi-60", "hi-80"]
COLUMNS += ["lo-95", "hi-95"]


def ours(past, spec):
    found = mmlfit.forecast(past, spec["h"], spec["season_length"], LEVELS, n_jobs=1)
    return found.sort_values(["unique_id", "ds"])[COLUMNS].to_numpy().reshape(-1, spec["h"], 11)


def classic(past, spec):
    """MSTL where there are several seasons; else the mean of AutoETS and AutoTheta."""
    from statsforecast.models import MSTL, AutoETS, AutoTheta

    seasons, lag = spec["season_length"], spec["scale_lag"]
    models = [MSTL(seasons)] if isinstance(seasons, list) else [AutoETS(lag), AutoTheta(lag)]
    tables = []
    for _, series in past.groupby("unique_id")["y"]:
        y = series.interpolate(limit_direction="both").to_numpy()
        each = [model.forecast(y, spec["h"], level=LEVELS) for model in models]
        table = np.mean([[np.asarray(one[name]) for name in COLUMNS] for one in each], axis=0).T
        tables.append(np.maximum(table, 0) if y.min() >= 0 else table)
    return np.array(tables)


def measure(method, past, future, spec):
    """Twice the scaled pinball loss over the deciles, the cover of 95% bounds, and ms a series."""
    method(past[past["unique_id"].isin(past["unique_id"].unique()[:2])], spec)
    table, seconds = timed(method, past, spec)
    lag = spec["scale_lag"]
    scale = past.groupby("unique_id")["y"].apply(lambda y: y.diff(lag).abs().mean()).to_numpy()
    scored = (scale > 0) & ~np.isnan(future).all(axis=1)
    error = (future[..., None] - table[..., :9])[scored] / scale[scored, None, None]
    loss = np.nanmean(2 * np.maximum(DECILES * error, (DECILES - 1) * error), axis=(1, 2))
    inside = (table[..., 9] <= future) & (future <= table[..., 10])
    return loss.mean(), inside[~np.isnan(future)].mean(), 1000 * seconds / len(future)


def run(folder, names, origin, peer, every):
    rows = []
    for name, spec in json.loads((folder / "sets.json").read_text()).items():
        if names and name not in names:
            continue
        frame, h = pd.read_parquet(folder / f"{name}.parquet"), spec["h"]
        frame = frame[frame["unique_id"].isin(frame["unique_id"].unique()[::every])]
        left = frame.groupby("unique_id").cumcount(ascending=False) // h
        past, future = frame[left > origin], frame["y"][left == origin].to_numpy().reshape(-1, h)
        loss, cover, ms = measure(ours, past, future, spec)
        chronos = spec["peers"]["chronos2"]["SQL"] if origin == 0 and every == 1 else np.nan
        theirs, _, their_ms = measure(classic, past, future, spec) if peer else [np.nan] * 3
        rows.append([name, loss, loss / chronos, loss / theirs, cover, ms, their_ms, their_ms / ms])
    rows.append(["geometric mean", *np.exp(np.log([row[1:] for row in rows]).mean(axis=0))])
    header = "SQL", "over Chronos-2", "over classic", "95% cover", "ms", "classic, ms", "Gain"
    print_table([f"Origin {origin}", *header], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", help="by default all")
    parser.add_argument("--origins", nargs="+", type=int, default=[0])
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    parser.add_argument("--every", type=int, default=1, help="take one series in this many")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for origin in arguments.origins:
        run(arguments.folder, arguments.sets, origin, arguments.peer, arguments.every)

"""False alarms, power and the intervals' coverage, in simulation.

Usage: python benchmarks/changes_simulated.py [alarms] [monitoring] [power] [kinds] [coverage]
"""

import sys

from timing import print_table  # isort: skip

import numpy as np
import pandas as pd
from changes_peers import OURS, PEERS, classic, skchange_fpop
from scipy.signal import lfilter

from mmlfit import ChangePoints

NOISES = {
    "white": lambda rng, n: rng.normal(size=n),
    "AR(1) 0.7": lambda rng, n: lfilter([1], [1, -0.7], rng.normal(size=n + 100))[100:],
    "t(3)": lambda rng, n: rng.standard_t(3, n),
    "trend of 3 sd": lambda rng, n: rng.normal(size=n) + np.linspace(0, 3, n),
}


def alarms(runs=200, n=500):
    rng = np.random.default_rng(1)
    samples = [[noise(rng, n) for _ in range(runs)] for noise in NOISES.values()]
    rows = [
        [name, *(f"{np.mean([len(method(y)) > 0 for y in group]):.1%}" for group in samples)]
        for name, method in {"mmlfit": OURS["mmlfit"], **PEERS}.items()
    ]
    print_table(["Series with any false alarm", *NOISES], rows)


def correlated(rng, columns, correlation):
    shared, own = rng.normal(size=(400, 1)), rng.normal(size=(400, columns))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own


def dated(y, step):
    return pd.Series(y, pd.date_range("2024-01-01", periods=len(y), freq=step))


def working_hours(days, per_hour):
    hour = np.arange(days * 24 * per_hour) // per_hour % 24
    return (hour >= 9) & (hour < 18)


MONITORED = {
    **{name: lambda rng, noise=noise: noise(rng, 500) for name, noise in NOISES.items()},
    "AR(1) 0.9": lambda rng: lfilter([1], [1, -0.9], rng.normal(size=600))[100:],
    "AR(1) 0.7 of t(3) innovations": lambda rng: lfilter([1], [1, -0.7], rng.standard_t(3, 500)),
    "A parabola 3 sd deep": lambda rng: rng.normal(3 * np.linspace(-1, 1, 500) ** 2),
    "Exponential growth, n = 200": lambda rng: np.exp(rng.normal(np.arange(200) / 50, 0.1)),
    "5 columns with correlation 0.9": lambda rng: correlated(rng, 5, 0.9),
    "20 columns with correlation 0.6": lambda rng: correlated(rng, 20, 0.6),
    "Hourly counts": lambda rng: dated(rng.poisson(0.2 + 7.8 * working_hours(21, 1)), "h"),
    "A square daily cycle": lambda rng: dated(rng.normal(60 * working_hours(14, 4), 2), "15min"),
    "A random walk": lambda rng: rng.normal(size=500).cumsum(),
    "A walk of correlated steps": lambda rng: np.convolve(rng.normal(size=500), [1] * 3).cumsum(),
    "A walk of t(3) steps": lambda rng: rng.standard_t(3, 500).cumsum(),
    "A walk of 40 t(3) steps": lambda rng: rng.standard_t(3, 40).cumsum(),
}


def shares_with_changes(draws, seed, runs):
    rows = []
    for name, draw in draws.items():
        rng = np.random.default_rng(seed)
        found = [len(ChangePoints().fit_predict(draw(rng))) > 0 for _ in range(runs)]
        rows.append([name, f"{np.mean(found):.1%}"])
    return rows


def monitoring(runs=200):
    rows = shares_with_changes(MONITORED, 4, runs)
    print_table(["No change", "Series with any false alarm"], rows)


def cut_or_slope(y):
    model = ChangePoints().fit(y)
    return [0] * (len(model.change_points_) + (model.segment_type_ == "line"))


def power(runs=500, n=300):
    rng = np.random.default_rng(2)
    null = rng.normal(size=(runs, n))
    places = rng.integers(n // 4, 3 * n // 4, size=(runs, 1))
    shifted = rng.normal(size=(runs, n)) + 0.5 * (np.arange(n) >= places)
    methods = {
        "mmlfit, level and white noise given": classic,
        "skchange FPOP, with BIC and the true sd": skchange_fpop,
        "mmlfit by default: a cut or a slope": cut_or_slope,
    }
    rows = [
        [
            name,
            *(f"{np.mean([len(method(y)) > 0 for y in group]):.1%}" for group in (shifted, null)),
        ]
        for name, method in methods.items()
    ]
    print_table(["One shift of 0.5 sd", "Found", "False alarms"], rows)


def pieces(*values):
    """300 rows, in equal stretches."""
    return np.repeat(values, 300 // len(values))


def many_steps(rng, shortest, longest):
    lengths = rng.integers(shortest, longest, 15)
    return np.repeat(np.arange(15) % 2 * 3, lengths) + NOISES["AR(1) 0.7"](rng, lengths.sum())


CHANGED = {
    "A step of 1 in t(3) noise": lambda rng: pieces(0, 1) + NOISES["t(3)"](rng, 300),
    "A step of 3 in AR(1) 0.7": lambda rng: pieces(0, 3) + NOISES["AR(1) 0.7"](rng, 300),
    "14 steps of 3 in AR(1) 0.7, 100 to 300 rows apart": lambda rng: many_steps(rng, 100, 300),
    "The same, 40 to 80 rows apart": lambda rng: many_steps(rng, 40, 80),
    "A bend at the top of a peak 5 sd high": lambda rng: rng.normal(-abs(np.linspace(-5, 5, 300))),
    "The sd grows by 70%": lambda rng: rng.normal(0, pieces(1, 1.7)),
    "A jump of 30 in a walk of 40 t(3) steps": lambda rng: (
        rng.standard_t(3, 40).cumsum() + 30 * (np.arange(40) >= 25)
    ),
    "Four changes of drift in a walk": lambda rng: rng.normal(pieces(1, -1, 1, 0, -2)).cumsum(),
    "Four changes of spread in a walk": lambda rng: rng.normal(0, pieces(1, 3, 1, 4, 1.5)).cumsum(),
}


def kinds(runs=200):
    rows = shares_with_changes(CHANGED, 5, runs)
    print_table(["Change", "Series with any change found"], rows)


def coverage():
    """Each true cut is checked against the nearest one found; a series with none is left out."""
    rng, rows = np.random.default_rng(3), []
    cases = [(1, 0.5, "white"), (1, 1, "white"), (1, 2, "white"), (100, 1, "white")]
    cases += [(100, 2, "white"), (1, 3, "AR(1) 0.7"), (1, 1.5, "t(3)"), (100, 2, "t(3)")]
    for cuts, shift, noise in cases:
        inside = []
        for _ in range(400 if cuts == 1 else 10):
            bounds = rng.integers(100, 300, cuts + 1).cumsum()
            means = np.repeat(np.arange(cuts + 1) % 2 * shift, np.diff(bounds, prepend=0))
            model = ChangePoints().fit(means + NOISES[noise](rng, len(means)))
            for cut in bounds[:-1] if len(model.change_points_) else ():
                low, high = model.intervals_[np.argmin(np.abs(model.change_points_ - cut))]
                inside.append(low <= cut <= high)
        rows.append([cuts, shift, noise, len(inside), f"{np.mean(inside):.1%}"])
    print_table(["Cuts", "Shift", "Noise", "Intervals", "Coverage"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alarms, monitoring, power, kinds, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()

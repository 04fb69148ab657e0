"""MLPRegressorMML against a cross-validated grid of scikit-learn's networks.

python benchmarks/networks.py [error] [wide] [outliers] [size] [large] [--runs N]
"""

import argparse
import resource
import warnings
from collections import Counter

import timing  # isort: skip
import numpy as np
import regression_cases as cases
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmlfit import MLPRegressorMML


def grid():
    search = GridSearchCV(
        MLPRegressor(activation="tanh", solver="lbfgs", random_state=0),
        {"hidden_layer_sizes": [(1,), (2,), (4,), (8,), (16,)], "alpha": [0.01, 0.1, 1, 10]},
        cv=KFold(5, shuffle=True, random_state=0),
    )
    pipeline = make_pipeline(StandardScaler(), search)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def measure(model, split):
    _, seconds = timing.timed(model.fit, split.X, split.y)
    return mean_squared_error(split.y_test, model.predict(split.X_test)), seconds


def error(runs):
    found = {}
    for name, case in (cases.TABLES | {"3-unit teacher": cases.teacher}).items():
        splits = map(case, range(runs))
        found[name] = gmean(
            [measure(MLPRegressorMML(), one) + measure(grid(), one) for one in splits]
        )
    found["**geometric mean**"] = gmean(list(found.values()))
    rows = [
        [
            name,
            f"{ours / theirs:.3f}",
            f"{time:.2f}",
            f"{grid_time:.1f}",
            f"{grid_time / time:.0f}x",
        ]
        for name, (ours, time, theirs, grid_time) in found.items()
    ]
    timing.print_table(["table", "error over the grid's", "seconds", "grid", "speed"], rows)


def wide(runs):
    """Real tables, cut to fewer rows than columns."""
    rows = []
    for name, count in [("meats", 50), ("permeability_qsar", 50), ("permeability_qsar", 120)]:
        covers = []
        for X, y, X_test, y_test, _ in map(cases.TABLES[name], range(10 * runs)):
            low, high = MLPRegressorMML().fit(X[:count], y[:count]).predict_interval(X_test).T
            covers.append(np.mean((low <= y_test) & (y_test <= high)))
        rows.append(
            [f"{name}, {count} x {X.shape[1]:,}", f"{np.mean(covers):.3f}", f"{min(covers):.3f}"]
        )
    timing.print_table(["table", "cover of 95% intervals", "least"], rows)


def outliers(runs):
    splits = [cases.TABLES[name](0) for name in ("concrete", "mcycle", "Auto")]
    clean, rows = [measure(MLPRegressorMML(), split)[0] for split in splits], []
    for fault in cases.FAULTS:
        errors = [
            [
                measure(MLPRegressorMML(robust=robust), cases.spoiled(one, fault))[0]
                for one in splits
            ]
            for robust in (True, False)
        ]
        rows.append([fault, *(f"{one:.3g}" for one in gmean(np.divide(errors, clean), axis=1))])
    timing.print_table(["error over the clean fit's", "MLPRegressorMML", "robust=False"], rows)


def size(runs):
    rows = []
    for units in (3, 0):
        fits = (MLPRegressorMML().fit(*cases.teacher(seed, units)[:2]) for seed in range(10 * runs))
        counts = Counter(model.hidden_layer_sizes_ for model in fits).most_common()
        rows.append([units, ", ".join(f"{sizes} in {count}" for sizes, count in counts)])
    timing.print_table(["teacher's units", f"chosen, of {10 * runs} runs"], rows)


def large(runs):
    split, model = cases.teacher(0, 8, 100_000, 50, noise=0.3), MLPRegressorMML()
    squares, seconds = measure(model, split)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    row = ["8 units, noise 0.3", model.hidden_layer_sizes_, np.sqrt(squares), seconds, peak]
    timing.print_table(["100,000 x 50", "chosen", "test RMSE", "seconds", "peak MB"], [row])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (error, wide, outliers, size, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peer's notes on convergence.
    MLPRegressorMML().fit(*cases.teacher(0, n=20)[:2])
    for name in arguments.parts:
        parts[name](arguments.runs)

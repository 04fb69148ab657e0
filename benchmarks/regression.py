"""The linear estimators against scikit-learn and abess.

    python benchmarks/regression.py [error logistic many outliers support large] [--runs N]

Ratios are geometric means over the runs; a run splits a table, or draws a simulation, afresh.
"""

import argparse
import resource
import warnings
from collections import defaultdict
from itertools import product

import timing  # isort: skip
import numpy as np
import regression_cases as cases
from scipy import sparse
from scipy.stats import gmean
from sklearn.linear_model import HuberRegressor, LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import f1_score, log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmlfit import LassoMML, LinearMML, LogisticMML, RidgeMML

LINEAR, MANY_TABLES = [LinearMML, LassoMML, RidgeMML], 250
PAIRS = [("LinearMML", "LassoCV"), ("LassoMML", "LassoCV"), ("LassoMML", "abess")]
PAIRS += [("RidgeMML", "RidgeCV"), ("RidgeMML", "scaled RidgeCV")]


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def abess():
    from abess.linear import LinearRegression

    return LinearRegression()


def seconds(model, split, repeats=1):
    return timing.timed(model.fit, split.X, split.y, repeats=repeats)[1]


def support(runs):
    def scores(split):
        models = LassoMML(), abess(), LassoCV()
        return [f1_score(split.support, one.fit(*split[:2]).coef_ != 0) for one in models]

    rows = []
    for (n, p), count in zip(cases.SIZES, (10 * runs, 2 * runs, runs // 2), strict=True):
        found = [scores(cases.linear(n, p, seed)) for seed in range(count)]
        rows.append([f"{n} x {p}", count, *(f"{value:.3f}" for value in np.mean(found, axis=0))])
    timing.print_table(["support F1", "runs", "LassoMML", "abess", "LassoCV"], rows)


def squared_error(model, split):
    return mean_squared_error(split.y_test, model.predict(split.X_test))


def compare(tables, ours, peer, error, runs):
    """For each table: our errors over the peer's, then the peer's time over our first model's."""
    ratios = {}
    for name, case in tables.items():
        found = []
        for seed in range(runs):
            split, models = case(seed), [*(kind() for kind in ours), peer()]
            times = [seconds(model, split) for model in models]
            *errors, theirs = (error(model, split) for model in models)
            found.append([*np.divide(errors, theirs), times[-1] / times[0]])
        ratios["{}, {:,} x {:,}".format(name, *split.X.shape)] = gmean(found)
    ratios["**geometric mean**"] = gmean(list(ratios.values()))
    rows = [
        [name, *(f"{one:.3f}" for one in row[:-1]), f"{row[-1]:.1f}x"]
        for name, row in ratios.items()
    ]
    timing.print_table(["table", *(kind.__name__ for kind in ours), "speed"], rows)


def error(runs):
    compare(cases.TABLES, LINEAR, lambda: scaled(LassoCV()), squared_error, runs)


def logistic(runs):
    compare(
        cases.CLASS_TABLES,
        [LogisticMML],
        lambda: scaled(LogisticRegressionCV(scoring="neg_log_loss")),
        lambda model, split: log_loss(split.y_test, model.predict_proba(split.X_test)),
        runs,
    )


def many(runs):
    """One split of each of some hundreds of tables. Exact fits make means useless."""
    found = defaultdict(list)
    for split in cases.random_tables(MANY_TABLES):
        models = {kind.__name__: kind() for kind in LINEAR}
        models |= {"LassoCV": scaled(LassoCV()), "RidgeCV": RidgeCV(), "abess": abess()}
        models |= {"scaled RidgeCV": scaled(RidgeCV()), "plain": LinearMML(robust=False)}
        times = {name: seconds(one, split, 1 + ("Ridge" in name)) for name, one in models.items()}
        errors = {name: squared_error(one, split) for name, one in models.items()}
        for ours, peer in PAIRS:
            found[f"{ours}, error over {peer}'s"].append(errors[ours] / errors[peer])
            found[f"{ours}, times as fast as {peer}"].append(times[peer] / times[ours])
        ratio, model = errors["LinearMML"] / errors["plain"], models["LinearMML"]
        if model.wild_rows_.size:
            found["With wild rows, error over that of robust=False"].append(ratio)
        if model.limits_:
            found["With held columns, error over that of robust=False"].append(ratio)
    rows = [
        [name, len(ratios), *(f"{one:.2f}" for one in np.quantile(ratios, [0.1, 0.5, 0.9]))]
        for name, ratios in found.items()
    ]
    timing.print_table(["ratio", "tables", "lowest tenth", "median", "highest tenth"], rows)


def outliers(runs):
    rows = []
    for fault in cases.FAULTS:
        ratios = []
        for case, seed in product(cases.TABLES.values(), range(runs)):
            clean = case(seed)
            split, best = cases.spoiled(clean, fault), LinearMML().fit(clean.X, clean.y)
            models = LinearMML(), LinearMML(robust=False), scaled(HuberRegressor())
            errors = [squared_error(one.fit(split.X, split.y), split) for one in models]
            ratios.append(np.divide(errors, squared_error(best, clean)))
        rows.append([fault, *(f"{one:.3g}" for one in gmean(ratios))])
    timing.print_table(["error over the clean fit's", "LinearMML", "robust=False", "Huber"], rows)


def large(runs):
    rng, rows = np.random.default_rng(0), []
    for n, p, density in [(200_000, 50, 1), (2000, 10_000, 1), (20_000, 100_000, 5e-4)]:
        if density == 1:
            X, kinds, used = rng.standard_normal((n, p)), [LassoMML, LinearMML, LogisticMML], 10
        else:
            X, kinds, used = sparse.random_array((n, p), density=density, rng=0), [LassoMML], 300
        y = X @ (3.0 * (np.arange(p) < used)) + rng.normal(0, 3 * density**0.3, n)
        for kind in kinds:
            model, time = timing.timed(kind().fit, X, y > 0 if kind is LogisticMML else y)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            size = f"{n:,} x {p:,}" + ", sparse" * (density < 1)
            rows.append([size, kind.__name__, used, model.support_.sum(), f"{time:.2f}", peak])
    timing.print_table(["table", "model", "true", "selected", "seconds", "peak MB so far"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (error, logistic, many, outliers, support, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' notes on convergence.
    LinearMML().fit(*cases.linear(100, 20, 0)[:2])
    for name in arguments.parts:
        parts[name](arguments.runs)

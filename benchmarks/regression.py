"""The linear estimators against scikit-learn and abess.

    python benchmarks/regression.py [support] [error] [logistic] [speed] [large] [--runs N]

Ratios are geometric means over the runs; a run draws a simulation, or splits a table, afresh.
"""

import argparse
import resource
import warnings

import timing  # isort: skip
import numpy as np
import regression_cases as cases
from scipy import sparse
from scipy.stats import gmean
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.metrics import f1_score, log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmlfit import LassoMML, LinearMML, LogisticMML, RidgeMML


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
        found = [scores(cases.linear(n, p, "sparse", "strong", seed)) for seed in range(count)]
        rows.append([f"{n} x {p}", count, *(f"{value:.3f}" for value in np.mean(found, axis=0))])
    timing.print_table(["support F1", "runs", "LassoMML", "abess", "LassoCV"], rows)


def compare(groups, ours, peer, error, runs):
    """For each case: our errors over the peer's, then the peer's time over our first model's."""
    for group, members in groups.items():
        ratios = {}
        for name, case in members.items():
            found = []
            for seed in range(runs // 2 if "2000" in name or name == "digits" else runs):
                split, models = case(seed), [*(kind() for kind in ours), peer()]
                times = [seconds(model, split) for model in models]
                *errors, theirs = (error(model, split) for model in models)
                found.append([*np.divide(errors, theirs), times[-1] / times[0]])
            ratios[name] = gmean(found)
        ratios["**geometric mean**"] = gmean(list(ratios.values()))
        rows = [
            [name, *(f"{one:.3f}" for one in row[:-1]), f"{row[-1]:.1f}x"]
            for name, row in ratios.items()
        ]
        timing.print_table([group, *(kind.__name__ for kind in ours), "speed"], rows)


def error(runs):
    compare(
        {"simulation": cases.simulations(cases.linear), "table": cases.TABLES},
        [LinearMML, LassoMML, RidgeMML],
        lambda: scaled(LassoCV()),
        lambda model, split: mean_squared_error(split.y_test, model.predict(split.X_test)),
        runs,
    )


def logistic(runs):
    simulations = cases.simulations(cases.logistic) | {"four classes": cases.four_classes}
    compare(
        {"simulation": simulations, "table": cases.CLASS_TABLES},
        [LogisticMML],
        lambda: scaled(LogisticRegressionCV(scoring="neg_log_loss")),
        lambda model, split: log_loss(split.y_test, model.predict_proba(split.X_test)),
        runs,
    )


def speed(runs):
    rows, ridge = [], RidgeCV(np.geomspace(1e-2, 1e5, 15))
    for n, p in cases.SIZES:
        for truth in ("sparse", "dense"):
            split = cases.linear(n, p, truth, "strong", 0)
            models = LassoMML(), LassoCV(), abess(), RidgeMML(), ridge
            times = [1000 * seconds(model, split, repeats=3) for model in models]
            gain = f"{times[1] / times[0]:.1f}x"
            rows.append([f"{n} x {p}, {truth}", gain, *(f"{time:.1f}" for time in times)])
    names = ["LassoMML", "LassoCV", "abess", "RidgeMML", "RidgeCV"]
    timing.print_table(["milliseconds", "LassoCV / LassoMML", *names], rows)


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
    parts = {part.__name__: part for part in (support, error, logistic, speed, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' notes on convergence.
    LinearMML().fit(*cases.linear(100, 20, "sparse", "strong", 0)[:2])
    for name in arguments.parts:
        parts[name](arguments.runs)

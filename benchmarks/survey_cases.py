"""Every public function, estimator and command, with inputs that nothing was tuned to.

A case is its sizes (small, usual, ten times), a maker of data, our call, and its fastest peer's.
Peers are imported when called, so that they do not count towards our memory.
"""

from typing import Any, NamedTuple

import numpy as np

import mmlfit
from mmlfit import models


class Case(NamedTuple):
    sizes: tuple[int, int, int]
    make: Any
    ours: Any
    peer_name: str = "none"
    peer: Any = None


def sales(n, rng, period=12):
    level = np.cumsum(rng.normal(0.002, 0.015, n))
    return 200 * np.exp(level + 0.1 * np.sin(np.arange(n) * 2 * np.pi / period) ** 3) + rng.normal(
        0, 4, n
    )


def sensor(n, rng):
    levels = np.repeat(rng.normal(0, 2, n // 400 + 2), rng.integers(300, 900, n // 400 + 2))
    return np.resize(levels, n) + (np.arange(n) > n // 2) * 2 + rng.normal(size=n)


def incomes(n, rng):
    return np.round(np.where(rng.random(n) < 0.7, rng.gamma(3, 9, n), rng.normal(70, 6, n)), 2)


def lifetimes(n, rng):
    return 40 * rng.weibull(1.7, n)


def table(n, rng):
    X = rng.normal(size=(n, 4)) @ rng.normal(size=(4, 20)) / 2 + rng.normal(size=(n, 20))
    return X, X[:, :4] @ [1, -1, 0.5, 0.3] + np.tanh(2 * X[:, 5]) + rng.normal(size=n)


def classes(n, rng):
    X, y = table(n, rng)
    return X, y > 0.5


def flips(n, rng):
    return (rng.random(n) < 0.23).astype(int)


def panel(make, length):
    def frame(count, rng):
        import polars as pl

        ids, times = np.divmod(np.arange(count * length), length)
        y = np.concatenate([make(length, rng) for _ in range(count)])
        return pl.DataFrame({"unique_id": ids, "ds": times, "y": y})

    return frame


def each_series(method):
    return lambda frame: [method(part["y"].to_numpy()) for part in frame.partition_by("unique_id")]


def weibull():
    from scipy import stats

    return models.Model(stats.weibull_min, c=stats.lognorm(1), scale=stats.loguniform(1, 1000))


def coin():
    from scipy import stats

    return models.Bernoulli(p=stats.beta(1, 1))


def rustima(y):
    import competitions

    return competitions.rustima(y, 12, 12)


def statsmodels_arma(y):
    from statsmodels.tsa.arima.model import ARIMA

    return ARIMA(y, order=(1, 0, 1), trend="n").fit()


def detector(name):
    def detect(y):
        import changes_peers

        return getattr(changes_peers, name)(y)

    return detect


def khisto(x):
    import histograms

    return histograms.khisto_edges(x)


def scipy_fits(x):
    """Maximum likelihood for eight families and four mixtures, as users rank them by AIC."""
    from scipy import stats
    from sklearn.mixture import GaussianMixture

    for name in ("norm", "t", "laplace", "logistic", "gumbel_r", "gamma", "lognorm", "weibull_min"):
        getattr(stats, name).fit(x)
    return [GaussianMixture(k, random_state=0).fit(x[:, None]) for k in range(2, 6)]


def dynesty(x):
    import dynesty
    from scipy.special import ndtri

    def log_likelihood(point):
        shape, scale = point
        return np.sum(
            np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape
        )

    def prior(unit):
        return np.array([np.exp(ndtri(unit[0])), 1000 ** unit[1]])

    dynesty.NestedSampler(log_likelihood, prior, 2).run_nested(print_progress=False)


def estimator(name):
    return lambda data: getattr(mmlfit, name)().fit(*data)


def cross_validated(name):
    def fit(data):
        from sklearn import linear_model

        return getattr(linear_model, name)().fit(*data)

    return fit


def network_grid(name):
    def fit(data):
        from sklearn import model_selection, neural_network

        grid = {"hidden_layer_sizes": [1, 2, 4, 8, 16], "alpha": [1e-3, 1e-2, 1e-1, 1]}
        network = getattr(neural_network, name)(activation="tanh", solver="lbfgs", random_state=0)
        return model_selection.GridSearchCV(network, grid).fit(*data)

    return fit


ROWS, NETWORK_ROWS, VALUES = (60, 2000, 20_000), (60, 500, 5000), (50, 1000, 10_000)

CASES = {
    "AutoARIMA": Case(
        (36, 144, 1440),
        sales,
        lambda y: mmlfit.AutoARIMA(12).fit(y).predict(12, level=95),
        "rustima",
        rustima,
    ),
    "forecast": Case(
        (3, 20, 200),
        panel(sales, 60),
        lambda f: mmlfit.forecast(f, 12, 12, 95, n_jobs=1),
        "rustima",
        each_series(rustima),
    ),
    "ChangePoints": Case(
        (100, 10_000, 100_000),
        sensor,
        lambda y: mmlfit.ChangePoints().fit(y),
        "skchange, trend cost",
        detector("skchange_trend"),
    ),
    "ChangePoints, classic": Case(
        (100, 10_000, 100_000),
        sensor,
        lambda y: mmlfit.ChangePoints("level", "white").fit(y),
        "fastcpd",
        detector("fastcpd_mean"),
    ),
    "find_changes": Case(
        (3, 20, 200),
        panel(sensor, 300),
        lambda f: mmlfit.find_changes(f, n_jobs=1),
        "skchange, trend cost",
        each_series(detector("skchange_trend")),
    ),
    "histogram": Case(
        (100, 10_000, 100_000), incomes, lambda x: mmlfit.histogram(x), "khisto", khisto
    ),
    "Histogram.pdf": Case(
        (100, 10_000, 100_000),
        incomes,
        lambda x: mmlfit.Histogram().fit(x).pdf(x),
        "khisto",
        khisto,
    ),
    "fit_distribution": Case(
        VALUES,
        incomes,
        lambda x: mmlfit.fit_distribution(x),
        "SciPy and GaussianMixture",
        scipy_fits,
    ),
    "codelength, Normal": Case(
        VALUES,
        lifetimes,
        lambda x: mmlfit.codelength(models.Normal(), x, at={"mean": 35, "sd": 20}),
    ),
    "compare, two families": Case(
        VALUES,
        lifetimes,
        lambda x: mmlfit.compare(
            {"normal": models.Normal(), "exponential": models.Exponential()}, x
        ),
    ),
    "fit, Model": Case(VALUES, lifetimes, lambda x: mmlfit.fit(weibull(), x), "dynesty", dynesty),
    "fit, Linear": Case(ROWS, table, lambda data: mmlfit.fit(models.Linear(data[0]), data[1])),
    "fit, ARMA": Case(
        VALUES,
        lambda n, rng: np.diff(sales(n + 1, rng)),
        lambda y: mmlfit.fit(models.ARMA(1, 1), y),
        "statsmodels",
        statsmodels_arma,
    ),
    "fit, Steps": Case(VALUES, sensor, lambda y: mmlfit.fit(models.Steps(2), y)),
    "fit, Bins": Case(
        VALUES,
        lambda n, rng: rng.binomial(63, 0.4, n),
        lambda y: mmlfit.fit(models.Bins(4, cells=64), y),
    ),
    "strict_mml": Case(
        (10, 1000, 10_000), lambda n, rng: n, lambda n: mmlfit.strict_mml(coin(), n)
    ),
    "encode and decode": Case(
        (100, 100_000, 1_000_000), flips, lambda y: mmlfit.decode(coin(), mmlfit.encode(coin(), y))
    ),
    "LassoMML": Case(ROWS, table, estimator("LassoMML"), "LassoCV", cross_validated("LassoCV")),
    "RidgeMML": Case(ROWS, table, estimator("RidgeMML"), "RidgeCV", cross_validated("RidgeCV")),
    "LinearMML": Case(ROWS, table, estimator("LinearMML"), "LassoCV", cross_validated("LassoCV")),
    "LogisticMML": Case(
        ROWS,
        classes,
        estimator("LogisticMML"),
        "LogisticRegressionCV",
        cross_validated("LogisticRegressionCV"),
    ),
    "MLPRegressorMML": Case(
        NETWORK_ROWS,
        table,
        estimator("MLPRegressorMML"),
        "grid search",
        network_grid("MLPRegressor"),
    ),
    "MLPClassifierMML": Case(
        NETWORK_ROWS,
        classes,
        estimator("MLPClassifierMML"),
        "grid search",
        network_grid("MLPClassifier"),
    ),
}


def dated(make):
    return lambda n, rng: {"day": np.datetime64("1990-01-01") + np.arange(n), "y": make(n, rng)}


def predictors(n, rng):
    X, y = table(n, rng)
    return {**{f"x{i}": column for i, column in enumerate(X.T[:8])}, "y": y}


COMMANDS = {
    "forecast": ((60, 1000, 10_000), dated(lambda n, rng: sales(n, rng, 7)), []),
    "changes": ((100, 10_000, 100_000), dated(sensor), []),
    "histogram": ((100, 10_000, 100_000), lambda n, rng: {"y": incomes(n, rng)}, []),
    "distribution": (VALUES, lambda n, rng: {"y": incomes(n, rng)}, []),
    "regress": (NETWORK_ROWS, predictors, ["--target", "y"]),
}

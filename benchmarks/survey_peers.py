"""The peers of the survey. Each is imported when called, so that it adds nothing to our memory.

python benchmarks/survey_peers.py COMMAND FILE

does a command's job by its peer, on the file's last column, as a user's own script would.
"""

import sys
import zlib

import numpy as np


def each_series(method):
    return lambda frame: [method(y.to_numpy(float)) for _, y in frame.groupby("unique_id")["y"]]


def statsforecast(name, seasons, h):
    def forecast(y):
        from statsforecast import models

        return getattr(models, name)(seasons).forecast(np.asarray(y), h, level=[95])

    return forecast


def ets_forward(y):
    from statsforecast.models import AutoETS

    model = AutoETS(12).fit(y[:-1])
    return lambda: model.forward(y, 12, level=[95])


def cross_validation(name):
    def backtest(frame):
        from statsforecast import StatsForecast, models

        engine = StatsForecast([getattr(models, name)(12)], freq=1)
        return engine.cross_validation(12, frame, n_windows=3, step_size=12, level=[95])

    return backtest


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


def two_steps(y):
    import ruptures

    return ruptures.KernelCPD("linear").fit(y).predict(n_bkps=2)


def deflate(y):
    return np.unpackbits(np.frombuffer(zlib.decompress(zlib.compress(np.packbits(y))), np.uint8))


def khisto(x):
    import khisto

    return khisto.histogram(x)


def scipy_fits(x):
    import distributions

    return distributions.by_aic(x), distributions.by_mixtures(x, logs=x.min() > 0)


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


def catboost(name):
    def fit(data):
        import catboost

        X, y = data
        text = list(X.select_dtypes(exclude="number"))
        options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        return getattr(catboost, name)(cat_features=text, **options).fit(X, y)

    return fit


def usual_fits(x):
    """Five families and three mixtures: `scipy_fits` would add the time to import mmlfit."""
    from scipy import stats
    from sklearn.mixture import GaussianMixture

    fits = [family.fit(x) for family in (stats.norm, stats.t)]
    fits += [family.fit(x, floc=0) for family in (stats.gamma, stats.lognorm, stats.weibull_min)]
    return fits + [GaussianMixture(count, random_state=0).fit(x[:, None]) for count in (2, 3, 4)]


def on_values(method):
    return lambda table: method(table.iloc[:, -1].to_numpy(float))


SCRIPTS = {
    "forecast": on_values(statsforecast("AutoTheta", 7, 14)),
    "changes": on_values(detector("skchange_trend")),
    "histogram": on_values(khisto),
    "distribution": on_values(usual_fits),
    "regress": lambda table: catboost("CatBoostRegressor")((table.iloc[:, :-1], table.iloc[:, -1])),
}

if __name__ == "__main__":
    import pandas as pd

    SCRIPTS[sys.argv[1]](pd.read_csv(sys.argv[2]))

"""Every public function, estimator and command, on real data.

A case is its sizes (small, usual, large), a source of data, our call, and its peers' by name.
Where a model is ``fitted`` first, each of those returns the call that is to be timed.
"""

import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import survey_data as real
import survey_peers as peers

import mmlfit
from mmlfit import models


class Case(NamedTuple):
    sizes: tuple[int, int, int]
    make: Any
    ours: Any
    peers: tuple[tuple[str, Any], ...] = ()
    fitted: bool = False


def weibull():
    from scipy import stats

    return models.Model(stats.weibull_min, c=stats.lognorm(1), scale=stats.loguniform(1, 1000))


def coin():
    from scipy import stats

    return models.Bernoulli(p=stats.beta(1, 1))


def forecaster(sizes, make, seasons, h, peer):
    return Case(
        sizes,
        make,
        lambda y: mmlfit.Forecaster(seasons).fit(y).predict(h, level=95),
        (
            (peer, peers.statsforecast(peer, seasons, h)),
            ("AutoTheta", peers.statsforecast("AutoTheta", int(np.min(seasons)), h)),
        ),
    )


def panel_forecast(sizes, make, season, h):
    return Case(
        sizes,
        make,
        lambda frame: mmlfit.forecast(frame, h, season, 95, n_jobs=1),
        tuple((name, peers.each_series(peers.statsforecast(name, season, h))) for name in CLASSIC),
    )


def updating(y):
    model = mmlfit.Forecaster(12).fit(y[:-1])
    return lambda: copy.copy(model).update(y[-1:]).predict(12, level=95)


def estimator(name, sizes, make, *peer):
    return {name: Case(sizes, make, lambda data: getattr(mmlfit, name)().fit(*data), (peer,))}


def linear(name, make, peer):
    return estimator(name, ROWS, make, peer, peers.cross_validated(peer))


def network(name, make):
    return estimator(f"{name}MML", NETWORK_ROWS, make, "grid search", peers.network_grid(name))


def any_table(name, make):
    return estimator(f"{name}MML", ROWS, make, "CatBoost", peers.catboost(f"CatBoost{name}"))


def predicting(fit, method):
    """Predict as many rows as the size, from a model of the first 2,000 at most."""
    return lambda data: partial(getattr(fit([part[:2000] for part in data]), method), data[0])


def regressor(data):
    return mmlfit.RegressorMML().fit(*data)


ROWS, NETWORK_ROWS, VALUES = (100, 2000, 20_000), (100, 500, 5000), (50, 1000, 10_000)
MONTHS, DAYS, SERIES, SAMPLES = (36, 144, 1440), (90, 730, 7300), (3, 10, 100), (100, 10**4, 10**5)
READINGS = (100, 3000, 30_000)
CLASSIC = "AutoETS", "AutoTheta"
TREND_PELT = "skchange, trend cost", peers.detector("skchange_trend")
KHISTO = (("khisto", peers.khisto),)

CASES = {
    "Forecaster, monthly": forecaster(MONTHS, real.monthly, 12, 12, "AutoETS"),
    "Forecaster, daily": forecaster(DAYS, real.daily, 7, 28, "MSTL"),
    "Forecaster, hourly": forecaster((336, 850, 8500), real.hourly, [24, 168], 48, "MSTL"),
    "Forecaster.update": Case(
        MONTHS, real.monthly, updating, (("AutoETS", peers.ets_forward),), fitted=True
    ),
    "AutoARIMA": Case(
        MONTHS,
        real.monthly,
        lambda y: mmlfit.AutoARIMA(12).fit(y).predict(12, level=95),
        (("rustima", peers.rustima),),
    ),
    "forecast, monthly": panel_forecast(SERIES, real.states, 12, 12),
    "forecast, yearly counts": panel_forecast((3, 20, 200), real.counties, 1, 4),
    "backtest": Case(
        SERIES,
        real.states,
        lambda frame: mmlfit.backtest(frame, 12, 3, 12, step=12, n_jobs=1),
        tuple((name, peers.cross_validation(name)) for name in CLASSIC),
    ),
    "ChangePoints, weather": Case(
        READINGS, real.warmth, lambda y: mmlfit.ChangePoints().fit(y), (TREND_PELT,)
    ),
    "ChangePoints, shares": Case(
        READINGS, real.shares, lambda y: mmlfit.ChangePoints().fit(y), (TREND_PELT,)
    ),
    "ChangePoints, levels in white noise": Case(
        READINGS,
        real.warmth,
        lambda y: mmlfit.ChangePoints("level", "white").fit(y),
        (("fastcpd", peers.detector("fastcpd_mean")),),
    ),
    "find_changes": Case(
        SERIES,
        real.states,
        lambda frame: mmlfit.find_changes(frame, n_jobs=1),
        ((TREND_PELT[0], peers.each_series(TREND_PELT[1])),),
    ),
    "histogram": Case(SAMPLES, real.laboratory, lambda x: mmlfit.histogram(x), KHISTO),
    "Histogram.pdf": Case(
        SAMPLES, real.laboratory, lambda x: mmlfit.Histogram().fit(x).pdf(x), KHISTO
    ),
    "fit_distribution": Case(
        VALUES,
        real.spending,
        lambda x: mmlfit.fit_distribution(x),
        (("SciPy and GaussianMixture", peers.scipy_fits),),
    ),
    "quantiles, after fit_distribution": Case(
        VALUES,
        real.spending,
        lambda x: partial(mmlfit.fit_distribution(x).quantiles, [0.99, 0.999]),
        fitted=True,
    ),
    "codelength, Normal": Case(
        VALUES,
        real.weights,
        lambda x: mmlfit.codelength(models.Normal(), x, at={"mean": 85, "sd": 20}),
    ),
    "compare, two families": Case(
        VALUES,
        real.weights,
        lambda x: mmlfit.compare(
            {"normal": models.Normal(), "exponential": models.Exponential()}, x
        ),
    ),
    "fit, Model": Case(
        VALUES, real.weights, lambda x: mmlfit.fit(weibull(), x), (("dynesty", peers.dynesty),)
    ),
    "fit, Linear": Case(
        ROWS, real.mothers, lambda data: mmlfit.fit(models.Linear(data[0]), data[1])
    ),
    "fit, ARMA": Case(
        VALUES,
        lambda n: np.diff(real.warmth(n + 1)),
        lambda y: mmlfit.fit(models.ARMA(1, 1), y),
        (("statsmodels", peers.statsmodels_arma),),
    ),
    "fit, Steps": Case(
        VALUES,
        real.warmth,
        lambda y: mmlfit.fit(models.Steps(2), y),
        (("ruptures", peers.two_steps),),
    ),
    "fit, Bins": Case(VALUES, real.vocabulary, lambda y: mmlfit.fit(models.Bins(4, cells=11), y)),
    "strict_mml": Case((10, 1000, 10_000), int, lambda n: mmlfit.strict_mml(coin(), n)),
    "encode and decode": Case(
        (100, 100_000, 1_000_000),
        real.outcomes,
        lambda y: mmlfit.decode(coin(), mmlfit.encode(coin(), y)),
        (("zlib", peers.deflate),),
    ),
    **any_table("Regressor", real.households),
    "RegressorMML.predict": Case(
        ROWS,
        real.households,
        predicting(regressor, "predict"),
        (("CatBoost", predicting(peers.catboost("CatBoostRegressor"), "predict")),),
        fitted=True,
    ),
    "RegressorMML.predict_interval": Case(
        ROWS, real.households, predicting(regressor, "predict_interval"), fitted=True
    ),
    **any_table("Classifier", real.insured),
    **linear("LassoMML", real.mothers, "LassoCV"),
    **linear("RidgeMML", real.mothers, "RidgeCV"),
    **linear("LinearMML", real.mothers, "LassoCV"),
    **linear("LogisticMML", real.working, "LogisticRegressionCV"),
    **network("MLPRegressor", real.mothers),
    **network("MLPClassifier", real.working),
}


def column(make):
    return lambda n: pd.DataFrame({"y": make(n)})


# A command's sizes, table and flags, and the peer that `survey_peers.SCRIPTS` runs on the file.
COMMANDS = {
    "forecast": (DAYS, lambda n: real.daily(n).reset_index(), [], "AutoTheta"),
    "changes": (READINGS, lambda n: real.table("stevedata", "DJIA").tail(n), [], TREND_PELT[0]),
    "histogram": (SAMPLES, column(real.laboratory), [], "khisto"),
    "distribution": (VALUES, column(real.spending), [], "SciPy, five families"),
    "regress": (
        ROWS,
        lambda n: pd.concat(real.households(n), axis=1),
        ["--target", "whrswk"],
        "CatBoost",
    ),
}

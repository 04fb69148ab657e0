"""The fast lengths and forecasts against dense matrices and statsmodels."""

import itertools

import numpy as np
import pytest
from dense_arima import DenseModel
from statsmodels.tsa.statespace.sarimax import SARIMAX

from mmlfit import AutoARIMA
from mmlfit.forecasting.arima.space import Space, cost
from mmlfit.forecasting.arima.structure import Structure

GAPS = [2, 3, 9, 20, 21, 30]


def quarterly(gaps=(), n=40):
    rng = np.random.default_rng(3)
    pattern = np.cumsum(rng.normal(0, 0.3, (n // 4, 4)), axis=0) + np.array([3, -1, 0, -2])
    y = 30 + np.cumsum(rng.normal(0.2, 0.6, n)) + pattern.ravel() + rng.normal(0, 0.4, n)
    y[list(gaps)] = np.nan
    return y


FITS = {
    "no season": lambda: AutoARIMA().fit(quarterly()[::2]),
    "season": lambda: AutoARIMA(4).fit(quarterly()),
    "pattern, regressor": lambda: AutoARIMA(4, seasonal_order=(0, 0, 0)).fit(
        quarterly() + np.arange(40) % 7, np.arange(40) % 7
    ),
    "gaps": lambda: AutoARIMA(order=(1, 0, 1)).fit(quarterly(GAPS)),
    "gaps in the start": lambda: AutoARIMA(order=(1, 1, 1), seasonal_order=(0, 1, 1, 4)).fit(
        quarterly(GAPS)
    ),
    "more values than probes": lambda: AutoARIMA(order=(0, 1, 1)).fit(
        quarterly(range(5, 85, 4), 96)
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_lengths_match_the_definitions(name):
    model = FITS[name]()
    for candidate, member in list(zip(model.candidates_, model._model.members, strict=True))[:2]:
        dense, length = DenseModel(model._model, member), candidate.codelength
        assert length.round_off - length.detail == pytest.approx(dense.stated_log_likelihood())
        assert (candidate.mml08, candidate.one_part) == pytest.approx(dense.lengths(), abs=0.1)
        assert candidate.score == candidate.model_cost + max(candidate.mml08, candidate.one_part)


@pytest.mark.parametrize("name", ["season", "gaps", "gaps in the start"])
def test_forecasts_and_fitted_values_are_conditional_means(name):
    model = FITS[name]()
    ensemble, member = model._model, model._model.members[0]
    longer = ensemble.with_data(np.r_[ensemble.y, [np.nan] * 5], np.empty((45, 0)))
    dense = DenseModel(longer, member)
    covariance = dense.full_covariance(member.points[0, :, 0])
    mean, seen = dense.columns[:, :-1] @ member.coefficients, np.flatnonzero(dense.coded)

    def expected(rows, given):
        own = covariance[np.ix_(given, given)]
        weights = np.linalg.solve(own, dense.columns[given, -1] - mean[given])
        working = mean[rows] + covariance[np.ix_(rows, given)] @ weights
        return ensemble.units[member.structure.log].from_working(working)

    found = model.predict(5, best_only=True)["mean"]
    np.testing.assert_allclose(found, expected(np.arange(40, 45), seen), rtol=1e-9)
    best = ensemble.one_step()[0]
    for t in (1, 3, 4, 21, 39):
        past = seen[seen < t]
        assert best.units.from_working(best.median[t]) == pytest.approx(expected([t], past)[0])


def test_a_given_order_agrees_with_statsmodels():
    y = quarterly([50, 51, 130], n=200)
    options = {"order": (1, 1, 1), "seasonal_order": (0, 1, 1, 4)}
    model = AutoARIMA(transform="none", **options).fit(y)
    params = model.params_
    stated = np.r_[params["ar"], params["ma"], params["seasonal_ma"], params["sd"] ** 2]
    outside = SARIMAX(y, use_exact_diffuse=True, **options).filter(stated)
    found = model.predict(8, level=95)
    assert (model.order_, model.seasonal_order_) == tuple(options.values())
    np.testing.assert_allclose(found["mean"], outside.forecast(8), rtol=1e-7)
    plug_in = np.diff(outside.get_forecast(8).conf_int()).ravel()
    assert np.all(np.abs((found["hi-95"] - found["lo-95"]) / plug_in - 1.05) < 0.07)


def test_the_stated_point_beats_its_neighbours():
    model = AutoARIMA(order=(1, 0, 0), drift=False, transform="none").fit(quarterly()[:16])
    member = model._model.members[0]

    def length(shift=0.0, factor=1.0):
        moved = member._replace(points=member.points + shift, variance=member.variance * factor)
        return DenseModel(model._model, moved).lengths(size=256)[0]

    others = length(0.25), length(-0.25), length(factor=1.3), length(factor=0.75)
    assert length() < min(others)


def test_model_costs_obey_kraft_with_equality():
    space = Space((True, False), (None,) * 3, (None,) * 3, None, 4, (4.0, 6.0), 1)
    total = 0.0
    for log in space.logs:
        for seasonal_d, d, drift in space.trends[log]:
            for (p, q), (sp, sq), harmonics, regressors in itertools.product(
                [(i, j) for i in range(6) for j in range(6 - i)],
                [(i, j) for i in range(3) for j in range(3 - i)],
                itertools.product(*space.ladders_under(seasonal_d)),
                [(), (0,)],
            ):
                s = Structure(log, p, d, q, sp, seasonal_d, sq, 4, drift, harmonics, regressors)
                total += np.exp(-cost(space, s))
    assert total == pytest.approx(1)

"""The fast lengths and forecasts against dense matrices and statsmodels."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from dense_arima import DenseModel
from scipy import special, stats
from statsmodels.tsa.statespace.sarimax import SARIMAX

from mmlfit import AutoARIMA
from mmlfit.forecasting.arima.columns import design_of
from mmlfit.forecasting.arima.design import gaps_as_columns
from mmlfit.forecasting.arima.posterior import evaluate
from mmlfit.forecasting.arima.priors import shape_of
from mmlfit.forecasting.arima.space import StructureSpace, cost, ladders, trends
from mmlfit.forecasting.arima.structure import Structure
from mmlfit.forecasting.history import History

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
    "gaps in a long series": lambda: AutoARIMA(order=(0, 1, 1)).fit(quarterly(range(5, 85, 4), 96)),
}


@pytest.mark.parametrize("name", FITS)
def test_lengths_match_the_definitions(name):
    """To a tenth of a nat, which is what moves a weight by a tenth of itself."""
    model = FITS[name]()
    for candidate in model.candidates_[:2]:
        dense, length = DenseModel(model, candidate.model), candidate.codelength
        assert length.round_off - length.detail == pytest.approx(dense.stated_log_likelihood())
        assert (candidate.mml08, candidate.one_part) == pytest.approx(dense.lengths(), abs=0.1)


@pytest.mark.parametrize("name", ["season", "gaps", "gaps in the start"])
def test_forecasts_and_fitted_values_are_conditional_means(name):
    model = FITS[name]()
    best = model.candidates_[0].model
    dense, member = DenseModel(model, best, h=5), best.model
    covariance = dense.full_covariance(member.stated)
    mean, seen = dense.columns[:, :-1] @ member.coefficients, np.flatnonzero(dense.coded)

    def expected(rows, given):
        own = covariance[np.ix_(given, given)]
        weights = np.linalg.solve(own, dense.columns[given, -1] - mean[given])
        working = mean[rows] + covariance[np.ix_(rows, given)] @ weights
        return dense.transform.from_working(working)

    found = model.predict(5, best_only=True)["mean"]
    np.testing.assert_allclose(found, expected(np.arange(40, 45), seen), rtol=1e-9)
    fitted = best.one_step(model._treated(model._past)).quantiles(np.array([0.5]))[0]
    for t in (1, 3, 4, 21, 39):
        past = seen[seen < t]
        assert fitted[t - 1] == pytest.approx(expected([t], past)[0])


def test_a_given_order_agrees_with_statsmodels():
    y = quarterly([50, 51, 130], n=200)
    options = {"order": (1, 1, 1), "seasonal_order": (0, 1, 1, 4)}
    model = AutoARIMA(transform="none", **options).fit(y)
    params = model.params_
    stated = np.r_[params["ar"], params["ma"], params["seasonal_ma"], params["sd"] ** 2]
    outside = SARIMAX(y, use_exact_diffuse=True, **options).filter(stated)
    assert (model.order_, model.seasonal_order_) == tuple(options.values())
    np.testing.assert_allclose(model.predict(8)["mean"], outside.forecast(8), rtol=1e-7)


def test_bounds_include_the_uncertainty_of_the_coefficients_and_the_noise():
    """For white noise about a level, the exact bounds are the textbook's, from Student's t."""
    y = quarterly()[:9]
    found = AutoARIMA(order=(0, 0, 0), drift=False, transform="none").fit(y).predict(1, level=95)
    exact = stats.t(8, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / 9)).interval(0.95)
    assert (*found["lo-95"], *found["hi-95"]) == pytest.approx(exact)


def test_bounds_include_the_uncertainty_of_the_arma_terms():
    """Far ahead, 95% of the exact posterior's futures lie inside: to the nearest percent."""
    model = AutoARIMA(order=(1, 1, 0), drift=False, transform="none").fit(quarterly()[::2])
    dense = DenseModel(model, model.candidates_[0].model, h=6)
    found, seen = model.predict(6, level=95), np.flatnonzero(dense.coded)
    bounds = dense.transform.to_working(np.r_[found["lo-95"][-1], found["hi-95"][-1]])
    weights, inside = [], []
    for latent in np.linspace(-3, 3, 121):
        covariance = dense.full_covariance(np.array([latent]))
        own, cross = covariance[np.ix_(seen, seen)], covariance[-1, seen]
        solved = np.linalg.solve(own, dense.z)
        squares, left = dense.z @ solved, covariance[-1, -1] - cross @ np.linalg.solve(own, cross)
        law = stats.t(seen.size, cross @ solved, np.sqrt(left * squares / seen.size))
        weights.append(-(latent**2 + np.linalg.slogdet(own)[1] + seen.size * np.log(squares)) / 2)
        inside.append(np.diff(law.cdf(bounds)).item())
    assert special.softmax(weights) @ inside == pytest.approx(0.95, abs=0.005)


def test_the_stated_point_beats_its_neighbours():
    model = AutoARIMA(order=(1, 0, 0), drift=False, transform="none").fit(quarterly()[:16])
    best = model.candidates_[0].model
    member = best.model

    def length(shift=0.0, factor=1.0):
        moved = replace(member, points=member.points + shift, variance=member.variance * factor)
        return DenseModel(model, replace(best, model=moved)).lengths(size=256)[0]

    others = length(0.25), length(-0.25), length(factor=1.3), length(factor=0.75)
    assert length() < min(others)


def test_model_costs_obey_kraft_with_equality():
    space = StructureSpace(("log", "none"), (None,) * 3, (None,) * 3, None, 4, (4.0, 6.0), 1)
    for transform in space.transforms:
        total = 0.0
        for seasonal_d, d, drift in trends(space, transform):
            for (p, q), (sp, sq), harmonics, regressors in itertools.product(
                [(i, j) for i in range(6) for j in range(6 - i)],
                [(i, j) for i in range(3) for j in range(3 - i)],
                itertools.product(*ladders(space, seasonal_d)),
                [(), (0,)],
            ):
                orders = p, d, q, sp, seasonal_d, sq, 4
                s = Structure(transform, *orders, drift, harmonics, regressors, space.seasons)
                total += np.exp(-cost(space, s))
        assert total == pytest.approx(1)


@pytest.mark.parametrize("orders", [(1, 0, 1, 1, 0, 0), (0, 1, 1, 0, 1, 1), (1, 0, 0, 0, 1, 2)])
@pytest.mark.parametrize("gaps", [[60, 61, 99], [3, 4, 20, 25, 70]])
def test_gaps_as_columns_give_what_the_filter_for_gaps_does(orders, gaps):
    history = History.read(quarterly(gaps, 120) - 30, np.arange(120) % 7, 24)
    structure = Structure("none", *orders, 24, False, (0,), (0,), (24.0,))
    design, shape = design_of(history, structure), shape_of(structure)
    points = np.random.default_rng(0).normal(size=(2, shape.centre.size, 8))
    assert not gaps_as_columns(design, shape.lags).gaps
    quick, filtered = evaluate(design, shape, points), evaluate(design, shape, points, kept=1)
    for name in ("energy", "log_det", "gram", "prior_precision", "factors"):
        np.testing.assert_allclose(getattr(quick, name), getattr(filtered, name), 1e-7, 1e-9)

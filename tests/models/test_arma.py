import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import check_penalty, penalty_cases
from scipy import linalg, stats
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.statespace.sarimax import SARIMAX

import mmlfit
from mmlfit.inference.fitting import fit_problem
from mmlfit.kernels.arma.polynomials import from_partial, to_partial
from mmlfit.models import ARMA
from mmlfit.models.prior_maps import log_uniform

partials = st.lists(st.floats(-0.95, 0.95), max_size=3)


def coefficients(partial):
    return from_partial(np.array([partial], dtype=float))[0]


def covariance(point, p, n):
    ar, ma, sd = point[:p], point[p:-1], point[-1]
    return linalg.toeplitz(arma_acovf(np.r_[1, -ar], np.r_[1, ma], n, sd**2))


def dense_divergence(stated, point, p, n):
    own, other = covariance(stated, p, n), covariance(point, p, n)
    log_ratio = np.linalg.slogdet(other)[1] - np.linalg.slogdet(own)[1]
    return (np.trace(np.linalg.solve(other, own)) - n + log_ratio) / 2


@pytest.mark.parametrize("case", penalty_cases("ARMA"))
def test_reference_penalties(case):
    check_penalty(case)


@given(partials, partials, st.sampled_from([5, 40, 700]))
def test_likelihood_matches_statsmodels(ar, ma, n):
    y = np.random.default_rng(n).normal(size=n)
    point = np.r_[coefficients(ar), -coefficients(ma), 1.3]
    outside = SARIMAX(y, order=(len(ar), 0, len(ma)), tolerance=0)
    expected = outside.loglike(np.r_[point[:-1], 1.3**2])
    found = ARMA(len(ar), len(ma)).given(y).log_likelihood(point[None])[0]
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-8)


@given(partials, partials, st.sampled_from([1, 2, 7, 60]), st.integers(0, 99))
def test_divergence_matches_dense_matrices(ar, ma, n, seed):
    p, q, rng = len(ar), len(ma), np.random.default_rng(seed)
    stated = np.r_[coefficients(ar), -coefficients(ma), 0.8]
    drawn = rng.uniform(-0.9, 0.9, (11, p + q))
    points = np.c_[from_partial(drawn[:, :p]), -from_partial(drawn[:, p:]), rng.uniform(0.5, 2, 11)]
    expected = [dense_divergence(stated, point, p, n) for point in points]
    found = ARMA(p, q).given(np.ones(n)).divergence(stated, points)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("ma", [0.3, -0.999, -1.0, 2.0])
def test_divergence_of_a_long_series(ma):
    stated, point = np.array([0.97, -0.5, 1.0]), np.array([0.9, ma, 1.1])
    found = ARMA(1, 1).given(np.ones(600)).divergence(stated, point[None])[0]
    assert found == pytest.approx(dense_divergence(stated, point, 1, 600), rel=1e-8)


@given(partials)
def test_partial_autocorrelations_round_trip(partial):
    np.testing.assert_allclose(to_partial(coefficients(partial)[None])[0], partial, atol=1e-10)


def test_near_cancelling_poles_keep_mml08_finite_as_mml87_diverges():
    y, model = np.random.default_rng(0).normal(size=50), ARMA(1, 1, sd=1)

    def penalty(gap, criterion):
        at = {"ar": [0.5], "ma": [gap - 0.5]}
        length = mmlfit.codelength(model, y, at=at, criterion=criterion)
        return length.assertion + length.round_off

    assert penalty(1e-2, "mml87") - penalty(1e-3, "mml87") == pytest.approx(np.log(10), abs=0.05)
    assert penalty(1e-3, "mml87") < 0
    assert [penalty(gap, "mml08") for gap in (1e-2, 1e-3, 0)] == pytest.approx(
        [2.134] * 3, abs=0.05
    )
    with pytest.raises(ValueError, match="singular"):
        penalty(0, "mml87")


def test_the_estimate_minimises_the_length_and_not_the_likelihood():
    model = ARMA(1, 0, sd=1)
    y = np.array([2.9, 3.1, 2.2, 2.8, 3.6, 3.0, 3.3, 2.5, 3.4, 3.2])
    result = mmlfit.fit(model, y)
    grid = np.linspace(0.8, 0.99, 39)
    lengths = [mmlfit.codelength(model, y, at={"ar": [value]}).total for value in grid]
    likeliest = grid[np.argmax(model.given(y).log_likelihood(grid[:, None]))]
    assert result.codelength.total == pytest.approx(min(lengths), abs=0.005)
    assert result.params["ar"][0] == pytest.approx(grid[np.argmin(lengths)], abs=0.008)
    assert result.params["ar"][0] < likeliest - 0.015


def test_simulation_and_prediction_follow_the_covariance():
    problem, stated = ARMA(1, 1).given([1.0, -2.0, 0.5, 3.0]), np.array([0.8, 0.4, 2.0])
    rng, expected = np.random.default_rng(0), covariance(stated, 1, 4)
    draws = [problem.simulate(stated, rng) for _ in range(3000)]
    np.testing.assert_allclose(np.cov(np.transpose(draws)), expected, rtol=0.1)
    last = expected[3, :3] @ np.linalg.solve(expected[:3, :3], problem.y[:3])
    assert problem.predict(stated[None], None)[0, 3] == pytest.approx(last)


def test_compare_finds_the_order_in_any_units():
    problem = ARMA(2, 0).given(np.ones(150))
    y = problem.simulate(np.array([0.9, -0.6, 1.0]), np.random.default_rng(1))
    models = {"AR(1)": ARMA(1, 0), "AR(2)": ARMA(2, 0), "MA(1)": ARMA(0, 1)}
    assert mmlfit.compare(models, y).best == mmlfit.compare(models, y * 1e9).best == "AR(2)"


def spelled_out(p, q, y):
    """The default priors, but given, so that sd is sampled like the rest."""
    unit = np.sqrt(np.mean(y**2))
    return ARMA(p, q, sd=stats.loguniform(1e-10 * unit, 1e2 * unit))


@pytest.mark.parametrize(
    ("p", "q", "n", "point"),
    [
        (2, 1, 100, [0.9, -0.4, 0.5]),
        (2, 1, 60, [0, 0, 0]),
        (0, 1, 9, [0.5]),
        (1, 2, 400, [0.99, 0, -0.5]),
    ],
)
def test_integrating_sd_out_gives_the_fit_that_sampling_it_does(p, q, n, point):
    y = ARMA(p, q).given(np.ones(n)).simulate(np.array([*point, 3.0]), np.random.default_rng(n))
    assert spelled_out(p, q, y).given(y).without_scale() is None
    quick, slow = (mmlfit.fit(model, y) for model in (ARMA(p, q), spelled_out(p, q, y)))
    stated = mmlfit.codelength(ARMA(p, q), y, at=quick.params)
    # Three times the error that each is promised to.
    assert quick.codelength.total == pytest.approx(stated.total, abs=0.06)
    assert quick.codelength.round_off == pytest.approx(stated.round_off, abs=0.3)
    assert quick.codelength.total == pytest.approx(slow.codelength.total, abs=0.08)
    assert quick.codelength.one_part == pytest.approx(slow.codelength.one_part, abs=0.06)
    for name, draws in slow.posterior.items():
        found, expected = (
            np.quantile(d, [0.1, 0.9], axis=0) for d in (quick.posterior[name], draws)
        )
        assert (np.abs(found - expected) < 0.3 * draws.std(axis=0)).all()
    assert quick.region.sample(5)["sd"].shape == (5,)


def test_a_tolerance_holds_with_sd_integrated_out():
    y = np.random.default_rng(0).normal(size=50)
    assert mmlfit.fit(ARMA(1, 1), y, tolerance=0.003).codelength.error < 0.003


def test_where_sd_nears_the_end_of_its_prior_it_is_sampled():
    y = np.random.default_rng(0).normal(size=30)
    whole = ARMA(1, 0).given(y)
    whole.layout.priors["sd"] = log_uniform(0.1, 0.5)
    assert fit_problem(whole, "", "mml08", False, None, 0).posterior["sd"].max() <= 0.5


def test_far_out_in_the_prior_a_long_autoregression_gains_nothing_from_rounding():
    rng = np.random.default_rng(0)
    problem = ARMA(9, 0, sd=1e-3).given(rng.normal(size=100))
    points = problem.layout.from_latent(rng.normal(0, 2.5, (4000, 9)))
    assert problem.log_likelihood(points).max() < -1e6


def test_models_that_are_not_stationary():
    with pytest.raises(ValueError, match="not stationary"):
        mmlfit.codelength(ARMA(1, 0, sd=1), np.ones(5), at={"ar": [1.2]})
    problem = ARMA(1, 0, ar=stats.norm(0, 2), sd=1).given(np.ones(5))
    assert problem.log_likelihood(np.array([[1.2]]))[0] == -np.inf


def test_prepared_points_of_a_long_series_keep_their_order_and_divergences():
    problem, stated = ARMA(1, 1, sd=1).given(np.ones(900)), np.array([0.7, 0.4])
    points = np.random.default_rng(0).uniform(-0.999, 0.999, (150, 2))
    prepared = problem.divergence_to(points, stated)(stated[None])[0]
    assert prepared == pytest.approx(problem.divergence(stated, points), rel=1e-8)

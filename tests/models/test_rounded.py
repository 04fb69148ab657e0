"""Series whose noise is smaller than the step to which they were recorded."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import linalg, signal
from scipy.special import rel_entr
from scipy.stats import loguniform, multivariate_normal, norm
from statsmodels.tsa.arima_process import arma_acovf

import mmlfit
from mmlfit.models import ARMA, Model, Normal, Steps

NOISE = np.random.default_rng(0).normal(size=400)
STEPPED = np.rint(np.repeat([3.2, 5, 4.1], 20) + 0.3 * NOISE[:60])


def cell_masses(point, values):
    """Of each value in each row, (values, rows)."""
    curve = np.repeat(point[2:5], np.diff([0, *point[:2], 60]).astype(int))
    return norm.cdf(values + 0.5, curve, point[5]) - norm.cdf(values - 0.5, curve, point[5])


@pytest.mark.parametrize("sd", [0.3, 1.2])
def test_steps_has_the_likelihood_and_divergence_of_its_cells(sd):
    points = np.array([[20, 40, 3.2, 5, 4.1, sd], [18, 43, 3.4, 4.8, 4, 1.4 * sd]])
    problem, cells = Steps(2).given(STEPPED, precision=1), np.arange(-3, 12)[:, None]
    expected = [np.log(cell_masses(point, STEPPED)).sum() for point in points]
    assert problem.log_likelihood(points) == pytest.approx(expected)
    own, other = (cell_masses(point, cells) + 1e-300 for point in points)
    found = problem.divergence(points[0], points)
    assert found == pytest.approx([0, rel_entr(own, other).sum()], rel=0.001, abs=1e-9)


def test_steps_without_noise_cost_only_their_assertion():
    result = mmlfit.fit(Steps(1), np.repeat([3.0, 5], 20), precision=1)
    assert result.params["cuts"] == [20]
    assert 0 <= result.codelength.detail < 0.5


def test_many_cuts_in_little_noise_must_be_given():
    y = np.repeat([1.0, 2, 4, 3], 10)
    with pytest.raises(ValueError, match="under half the precision"):
        mmlfit.fit(Steps(3), y, precision=1)
    assert Steps(3, cuts=[10, 20, 30]).given(y, precision=1).log_likelihood(
        np.array([[1, 2, 4, 3, 0.01]])
    ) == pytest.approx(0)


def test_rounded_arma_is_a_code_that_is_near_the_probability_of_the_box():
    model, point = ARMA(2, 1, sd=0.3), np.array([[0.9, -0.2, 0.3]])

    def probability(y):
        return np.exp(model.given(y, precision=1).log_likelihood(point)[0])

    assert sum(map(probability, itertools.product(range(-3, 4), repeat=3))) == pytest.approx(1)
    y = np.array([0, 0, 1, 1, 1, 0, 0, -1.0])
    covariance = linalg.toeplitz(arma_acovf([1, -0.9, 0.2], [1, 0.3], len(y), 0.09))
    law = multivariate_normal(cov=covariance, seed=0)
    assert probability(y) == pytest.approx(law.cdf(y + 0.5, lower_limit=y - 0.5), rel=0.05)


def test_rounded_arma_sees_through_the_rounding():
    y = np.rint(signal.lfilter([1], [1, -0.95], 0.25 * NOISE)[200:])
    result = pickle.loads(pickle.dumps(mmlfit.fit(ARMA(1, 0), y, precision=1)))
    (low, high), recorded = result.interval()["sd"], mmlfit.fit(ARMA(1, 0), y).params["sd"]
    assert low < 0.25 < high < recorded
    assert (result.simulate() % 1 == 0).all()


def test_rounded_white_noise_has_the_length_of_rounded_normal_values():
    y, prior = np.rint(0.4 * NOISE[:100]), loguniform(0.01, 10)
    found, expected = (
        mmlfit.codelength(model, y, {"sd": 0.4}, precision=1, tolerance=0.05)
        for model in (ARMA(0, 0, sd=prior), Normal(0, prior))
    )
    assert found.total == pytest.approx(expected.total, abs=0.15)


def test_a_density_that_is_narrower_than_the_precision_is_refused():
    model = Model.from_functions(
        lambda y, sd: norm.logpdf(y, 0, sd),
        simulate=lambda rng, n, sd: rng.normal(0, sd, n),
        sd=loguniform(0.01, 10),
    )
    with pytest.raises(ValueError, match="discrete=True"):
        mmlfit.fit(model, np.rint(0.3 * NOISE[:100]), precision=1)

"""The probability of an interval, against integrals of the density and SciPy's own tails."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

from mmlfit.core.intervals import Intervals, NormalTails, SciPyTails, is_censored

NORMAL = stats.norm(1, 2)
CASES = {
    "normal": (NormalTails(1.0, 2.0), NORMAL),
    "normal by SciPy": (SciPyTails(stats.norm, {"loc": 1.0, "scale": 2.0}), NORMAL),
    "t": (SciPyTails(stats.t, {"df": 3.0}), stats.t(3)),
}


@pytest.mark.parametrize("name", CASES)
@given(value=st.floats(-40, 40), log_width=st.floats(-14, 1))
def test_a_cell_of_any_width_has_the_integral_of_the_density(name, value, log_width):
    (tails, frozen), width = CASES[name], 10.0**log_width
    peak = frozen.logpdf(value)
    mean = quad(lambda u: np.exp(frozen.logpdf(value + u * width) - peak), -0.5, 0.5)[0]
    found = Intervals.of(np.array([value]), width).log_probabilities(tails)
    assert found == pytest.approx([peak + np.log(mean * width)], abs=1e-5)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("x", [-50.0, 0.3, 50.0])
def test_exact_open_and_counted_observations_mix(name, x):
    tails, frozen = CASES[name]
    below, above = np.array([[0, np.inf, 0, np.inf], [0, 0, np.inf, np.inf]])
    observed = Intervals(np.full(4, x), np.array([1.0, 2, 3, 4]), below, above)
    expected = [frozen.logpdf(x), frozen.logcdf(x), frozen.logsf(x), 0]
    assert observed.log_probabilities(tails) == pytest.approx(expected, abs=1e-9)
    assert observed.log_likelihood(tails) == pytest.approx(expected @ observed.counts)


def test_grouping_changes_no_likelihood():
    y, tails = NORMAL.rvs(200, random_state=0).round(), NormalTails(np.array([[0.0], [1.0]]), 2.0)
    grouped = Intervals.of(y, 1, grouped=True)
    assert len(grouped.values) < 20
    assert grouped.log_likelihood(tails) == pytest.approx(Intervals.of(y, 1).log_likelihood(tails))


def test_an_interval_outside_the_support_is_impossible():
    observed = Intervals(np.array([-2.0, 3.0]), np.ones(2), 0.0, np.array([1, np.inf]))
    assert (observed.log_probabilities(SciPyTails(stats.uniform, {})) == -np.inf).all()


def test_censored_data_have_scipys_likelihood():
    data = stats.CensoredData([1.0, 2.5], left=[0.5], right=[3, 9], interval=[[1, 2], [4, np.inf]])
    law = stats.gamma(2)
    expected = law.logpdf([1, 2.5]).sum() + law.logcdf(0.5) + law.logsf([3, 9, 4]).sum()
    expected += np.log(law.cdf(2) - law.cdf(1))
    observed, tails = Intervals.of_censored(data), SciPyTails(stats.gamma, {"a": 2.0})
    assert is_censored(data)
    assert not is_censored([1.0])
    assert observed.log_likelihood(tails) == pytest.approx(expected)
    assert observed.rounded(1e-3).log_likelihood(tails) == pytest.approx(
        expected + 2 * np.log(1e-3)
    )


def test_an_open_end_keeps_a_tail_that_underflows():
    observed = Intervals.of_censored(stats.CensoredData(left=[-50], right=[60]))
    for tails in (SciPyTails(stats.norm, {"loc": 0.0}), NormalTails(0.0, 1.0)):
        assert observed.log_probabilities(tails) == pytest.approx(stats.norm.logsf([50, 60]))

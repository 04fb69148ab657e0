import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from slow_lengths import noise_costs

from mmlfit.forecasting.noise import Errors, Noise, on_lanes

RNG = np.random.default_rng(0)
VALUES, VARIANCES = RNG.standard_t(3, 40), RNG.uniform(0.5, 2, 40)
CODED = RNG.random(40) < 0.9


def costs(tail, rate, floor=0.0, usual=0.0, coded=CODED):
    noise = Noise(on_lanes(np.array(tail)), on_lanes(np.array(rate)), floor, usual)
    errors = Errors(on_lanes(VALUES[:, None]), on_lanes(VARIANCES), coded)
    return noise.run(errors).costs[0, :, 0, 0]


@given(st.floats(0, 0.4), st.floats(0, 0.6), st.floats(0, 2), st.sampled_from([0.0, 0.5]))
def test_costs_are_those_of_the_plain_recursion(tail, rate, floor, usual):
    expected = noise_costs(VALUES, VARIANCES, CODED, tail, rate, floor, usual)[0]
    np.testing.assert_allclose(costs(tail, rate, floor, usual), expected, atol=1e-4)


def test_with_no_tail_and_no_rate_it_is_normal_noise_of_unknown_scale():
    """Given the first error, the rest are then jointly Student's with one degree of freedom."""
    first = VALUES[0] ** 2 / VARIANCES[0]
    expected = stats.multivariate_t(shape=first * np.diag(VARIANCES[1:]), df=1).logpdf(VALUES[1:])
    assert costs(0.0, 0.0, coded=np.ones(40, bool))[1:].sum() == pytest.approx(-expected, abs=1e-3)

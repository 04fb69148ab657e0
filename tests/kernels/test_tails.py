"""The heavy tails against SciPy."""

import numpy as np
import pytest
from scipy import integrate, stats

from mmlfit.kernels import tails


@pytest.mark.parametrize("tail", range(len(tails.INFORMATION)))
def test_each_tail_is_a_density(tail):
    area = integrate.quad(lambda r: np.exp(tails.log_density(r * r, tail)), -np.inf, np.inf)[0]
    assert area == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("freedom", [1, 2, 3, 5])
def test_the_best_tail_is_that_of_the_data(freedom):
    x = stats.t(freedom, scale=3).ppf((np.arange(2000) + 0.5) / 2000)
    best = tails.best_tail(x**2)
    gain = stats.t.logpdf(x, freedom, scale=3).sum() - stats.norm.logpdf(x, scale=x.std()).sum()
    assert tails.describe_tail(best.tail) == {"degrees_of_freedom": freedom}
    # The scale's own standard error under the heaviest tail.
    assert best.scale**0.5 == pytest.approx(3, rel=(2 / len(x)) ** 0.5)
    # The gain only says whether tails are worth a try, and is promised to 1%.
    assert best.gain == pytest.approx(gain, rel=0.01)

import numpy as np
import pytest
from scipy import stats

from mmlfit.models.general.densities import BROADCASTING, log_density


@pytest.mark.parametrize("name", BROADCASTING)
@pytest.mark.parametrize(("loc", "shape"), [(0.0, 0.7), (2.0, 0.7), (0.0, -1.0)])
def test_log_densities_match_scipy(name, loc, shape):
    family, x = getattr(stats, name), np.array([0.1, 1.0, 3.0, 40.0])
    arguments = {"loc": np.array([[loc]]), "scale": np.array([[0.5], [2.0], [9.0]])}
    if family.shapes:
        arguments[family.shapes] = np.array([[shape], [1.0], [4.0]])
    np.testing.assert_allclose(log_density(family, x, **arguments), family.logpdf(x, **arguments))

import numpy as np
import pytest
from scipy import stats

from mmlfit.core.intervals import Intervals
from mmlfit.models.general.densities import (
    BROADCASTING,
    LOG_SURVIVAL,
    STANDARD,
    log_density,
    log_masses,
)
from mmlfit.models.general.rising import log_rising

SHAPES = {"n": 7, "p": 0.3, "a": 1.5, "b": 0.7}


@pytest.mark.parametrize("name", [*BROADCASTING, *STANDARD])
@pytest.mark.parametrize(("loc", "sign"), [(0, 1), (2, 1), (0, -1)])
def test_log_densities_match_scipy(name, loc, sign):
    family, x = getattr(stats, name), np.array([[-1, 0, 0.1, 1, 2, 3, 9]])
    discrete, arguments = hasattr(family, "pmf"), {"loc": np.array([[loc]])}
    if not discrete:
        arguments["scale"] = np.array([[0.5], [2.0], [9.0]])
    for shape in (family.shapes or "").replace(",", " ").split():
        arguments[shape] = SHAPES.get(shape, 0.5) * np.array([[sign], [1], [2]])
    with np.errstate(all="ignore"):
        expected = (family.logpmf if discrete else family.logpdf)(x, **arguments)
    np.testing.assert_allclose(log_density(family, x, **arguments), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("laplace", {}), ("hypsecant", {}), ("moyal", {}), ("norminvgauss", {"a": 1.5, "b": 0.5})],
)
def test_an_outlier_has_a_density(name, shapes):
    """These tails are exponential, so the slope between near values carries far out."""
    family = getattr(stats, name)
    slope = np.diff(family.logpdf([300, 400], **shapes))[0] / 100
    far = log_density(family, np.array([3000.0]), loc=0, scale=1, **shapes)[0]
    assert far == pytest.approx(family.logpdf(400, **shapes) + 2600 * slope, rel=0.005)


@pytest.mark.parametrize("name", LOG_SURVIVAL)
def test_masses_of_intervals_match_scipy(name):
    family, column = getattr(stats, name), np.array([[0.5], [2.0], [-1.0]])
    low, high = np.array([-1, 0.5, -np.inf, 1, 6]), np.array([np.inf, np.inf, 2, 3, np.inf])
    arguments = {"loc": np.zeros((1, 1)), "scale": 3 * column}
    arguments |= {family.shapes: column} if family.shapes else {}
    expected = family.sf(low, **arguments) - family.sf(high, **arguments)
    found = log_masses(family, Intervals.between(low, high), arguments)
    np.testing.assert_allclose(np.exp(found), expected, rtol=1e-9)


@pytest.mark.parametrize("count", [0, 1, 7, 500])
def test_a_rising_factorial_is_its_product_at_any_base(count):
    bases = np.geomspace(1e-30, 1e30, 61)
    expected = np.log(bases[:, None] + np.arange(count)).sum(axis=1)
    assert log_rising(bases, count) == pytest.approx(expected, rel=1e-12, abs=1e-10)

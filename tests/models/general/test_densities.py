import numpy as np
import pytest
from scipy import stats

from mmlfit.models.general.densities import BROADCASTING, STANDARD, log_density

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

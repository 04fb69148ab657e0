"""Each fast likelihood and divergence of `Model`, against SciPy and plain integration."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import rel_entr

import mmlfit
from mmlfit.inference.analysis import Analysis
from mmlfit.models import Exponential, Linear, Model, Normal
from mmlfit.models.general.counts import count_quantiles, count_tail

# A family, its fixed arguments, and two values of its free ones.
CASES = [
    ("norm", {}, {"loc": (1e9, 1e9 + 0.3), "scale": (1, 1.3)}),
    ("lognorm", {}, {"s": (0.5, 0.6), "scale": (2, 2.5)}),
    ("expon", {"loc": -1}, {"scale": (2, 2.5)}),
    ("gamma", {}, {"a": (2, 2.6), "scale": (1, 0.9)}),
    ("beta", {"scale": 2}, {"a": (2, 2.6), "b": (3, 2.5)}),
    ("laplace", {}, {"loc": (0, 0.4), "scale": (1, 1.3)}),
    ("cauchy", {}, {"loc": (0, 0.4), "scale": (1, 1.3)}),
    ("gumbel_r", {}, {"loc": (0, 0.4), "scale": (1, 1.3)}),
    ("weibull_min", {}, {"c": (2, 1.6), "scale": (1, 1.3)}),
    ("uniform", {}, {"loc": (0, -0.1), "scale": (1, 1.3)}),
    ("t", {}, {"df": (3, 5), "loc": (0, 0.4), "scale": (1, 1.3)}),
    ("logistic", {}, {"loc": (0, 0.01), "scale": (1, 1.01)}),
    ("pareto", {}, {"b": (3, 2.5), "scale": (1, 0.9)}),
    ("gamma", {"a": 3}, {"loc": (0, -0.2)}),
    ("bernoulli", {}, {"p": (0.3, 0.5)}),
    ("binom", {"n": 7}, {"p": (0.3, 0.5)}),
    ("geom", {}, {"p": (0.3, 0.5)}),
    ("poisson", {}, {"mu": (3, 4.5)}),
    ("nbinom", {}, {"n": (3, 4.5), "p": (0.4, 0.45)}),
    ("nbinom", {}, {"n": (3, 4.5), "p": (0.004, 0.005)}),
    ("betabinom", {"n": 200}, {"a": (1.5, 2), "b": (20, 22)}),
    ("betanbinom", {"n": 3}, {"a": (9, 10), "b": (4, 6)}),
]


def plain_divergence(first, second):
    if hasattr(first, "pmf") and hasattr(first.dist, "pmf"):
        x = np.arange(first.support()[0], min(first.support()[1] + 1, 20_000))
        return first.pmf(x) @ (first.logpmf(x) - second.logpmf(x))
    return quad(lambda u: first.logpdf(x := first.ppf(u)) - second.logpdf(x), 0, 1, epsabs=1e-6)[0]


@pytest.mark.parametrize("varying", [False, True], ids=["identical", "with covariates"])
@pytest.mark.parametrize(("name", "fixed", "free"), CASES, ids=[case[0] for case in CASES])
def test_likelihood_and_divergence(name, fixed, free, varying):
    family, points = getattr(stats, name), np.array(list(free.values()), dtype=float).T
    frozen = [family(**fixed, **dict(zip(free, point, strict=True))) for point in points]
    y, last = frozen[0].rvs(5, random_state=0), list(free)[-1]
    spread = np.ones(5 if varying else 1)
    model = Model(
        lambda **values: family(**fixed, **values | {last: values[last] * spread}),
        **{key: stats.norm(values[0], 1e-4) for key, values in free.items()},
    )
    problem = model.given(y)
    log_density = "logpmf" if problem.discrete else "logpdf"
    plain = [getattr(one, log_density)(y).sum() for one in frozen]
    assert problem.log_likelihood(points) == pytest.approx(plain, abs=1e-6)

    expected = [0, 5 * plain_divergence(*frozen)]
    close = {"rel": 1e-4 if problem.rule.nodes == 1 else 1e-2, "abs": 1e-4}
    assert problem.divergence(points[0], points) == pytest.approx(expected, **close)
    assert problem.divergence_to(points, near=points[1])(points)[0] == pytest.approx(
        expected, **close
    )


def test_near_points_share_their_nodes_and_far_ones_do_not():
    problem = Model(stats.logistic, loc=stats.norm(0, 50)).given(np.zeros(20))
    stated = np.c_[[0.0, 0.3, 40, 40.2]]
    expected = [problem.divergence(row, stated) for row in stated]
    np.testing.assert_allclose(problem.divergence_to(stated)(stated), expected, 1e-3, 1e-3)


def test_a_support_that_does_not_cover_is_infinitely_far():
    problem = Model(stats.pareto, b=2, scale=stats.uniform(0.5, 1)).given([2.0, 3.0])
    assert problem.divergence(np.array([1.0]), np.array([[1.001]]))[0] == np.inf


def autoregression(y, phi):
    return -0.5 * (y - phi * np.append(0, y[:-1])) ** 2


def autoregressive_divergence(stated, other, n):
    variance = np.cumsum(stated["phi"] ** (2 * np.arange(n - 1))).sum()
    return (stated["phi"] - other["phi"])[:, 0] ** 2 * variance / 2


def simulate_autoregression(rng, n, phi):
    y = rng.normal(size=n)
    for t in range(1, n):
        y[t] += phi * y[t - 1]
    return y


@pytest.mark.parametrize("summed", [False, True], ids=["terms", "total"])
def test_a_simulator_gives_the_fit_that_the_exact_divergence_gives(summed):
    y, prior = simulate_autoregression(np.random.default_rng(0), 40, 0.6), stats.uniform(-1, 2)
    model = Model.from_functions(autoregression, autoregressive_divergence, phi=prior)
    exact = mmlfit.fit(model, y)
    likelihood = (lambda y, phi: autoregression(y, phi).sum(axis=1)) if summed else autoregression
    simulated = mmlfit.fit(
        Model.from_functions(likelihood, simulate=simulate_autoregression, phi=prior), y
    )
    # docs/custom-models.md promises a standard error of about 0.1 at most, as part of the length's.
    assert 3 * exact.codelength.error < simulated.codelength.error < 0.15
    assert simulated.codelength.total == pytest.approx(exact.codelength.total, abs=2 * 0.1)
    assert mmlfit.codelength(model, y, simulated.params).total < exact.codelength.total + 0.1


def test_a_tolerance_asks_for_more_simulation():
    model = Model.from_functions(
        lambda y, loc: -np.log1p((y - loc) ** 2),
        simulate=lambda rng, n, loc: loc + rng.standard_cauchy(n),
        loc=stats.norm(),
    )
    exact = Analysis(Model(stats.cauchy, loc=stats.norm()).given(np.ones(50))).ball(np.zeros(1))
    rough, fine = (
        Analysis(model.given(np.ones(50)), tolerance=wanted, points=512).ball(np.zeros(1))
        for wanted in (None, 0.008)
    )
    assert fine.error < 0.008 < rough.error
    assert fine.penalty == pytest.approx(exact.penalty, abs=0.02)


ROUNDED = [
    (Normal(), stats.norm, [[0.2, 0.3], [0.3, 0.36]]),
    (Normal(), stats.norm, [[0.2, 1.1], [0.5, 1.3]]),
    (Exponential(), lambda rate: stats.expon(0, 1 / rate), [[1.5], [2]]),
    (Model(stats.norm, loc=stats.norm(), scale=stats.expon()), stats.norm, [[0, 1.5], [0.4, 2]]),
    (Model(stats.gamma, a=stats.expon()), stats.gamma, [[0.3], [0.4]]),
    (Model(stats.logistic, loc=stats.norm()), stats.logistic, [[0.1], [0.6]]),
    (Model(stats.uniform, loc=stats.norm(), scale=3), lambda a: stats.uniform(a, 3), [[0], [0.1]]),
]


@pytest.mark.parametrize(("model", "frozen", "points"), ROUNDED)
def test_with_a_precision_the_divergence_is_that_of_the_cells(model, frozen, points):
    points, edges = np.array(points, dtype=float), np.arange(-25.5, 26)
    y = np.rint(frozen(*points[0]).ppf((np.arange(50) + 0.5) / 50))
    own, other = (np.diff(frozen(*point).cdf(edges)) for point in points)
    expected = 50 * rel_entr(own, other)[own > 1e-12].sum()
    found = model.given(y, precision=1).divergence(points[0], points)
    assert found == pytest.approx([0, expected], rel=0.002, abs=1e-6)


def test_a_regression_on_coarse_values_has_the_divergence_of_its_cells():
    x, edges = np.linspace(0, 3, 20), np.arange(-5.5, 10)[:, None]
    points = np.array([[1, 0.25], [1.05, 0.3]])
    own, other = (np.diff(stats.norm.cdf(edges, b * x, sd), axis=0) for b, sd in points)
    found = Linear(x).given(np.rint(x), precision=1).divergence(points[0], points[1:])
    assert found == pytest.approx([rel_entr(own, other)[own > 1e-12].sum()], rel=0.002)


@pytest.mark.parametrize("shapes", [(20, 0.5, 0.5), (200, 2, 30), (5000, 4000, 3000)])
def test_summed_quantiles_and_tails_are_near_scipys(shapes):
    spread = {name: np.array([[value]]) for name, value in zip("nab", shapes, strict=True)}
    frozen, levels = stats.betabinom(*shapes), np.array([1e-6, 0.7, 1 - 1e-6])
    spread["loc"], exact = np.zeros((1, 1)), frozen.ppf(levels)
    found = count_quantiles(stats.betabinom, levels, spread)[0]
    assert found == pytest.approx(exact, abs=frozen.std())
    flat, end = {name: value[0] for name, value in spread.items()}, frozen.ppf([0.7])
    tail = count_tail(stats.betabinom, end, 1, shapes[0] - end, flat)
    assert tail == pytest.approx(frozen.sf(end), rel=0.05)

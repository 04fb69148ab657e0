"""The formulas against SciPy's, and the summary against the whole sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mmlfit
from mmlfit.distributions.cells import Cells, Tally
from mmlfit.distributions.families import FAMILIES
from mmlfit.distributions.mixtures.law import MixtureLaw
from mmlfit.distributions.mixtures.priors import SortedMeans
from mmlfit.distributions.mixtures.sums import column_logs
from mmlfit.distributions.sample import read_sample
from mmlfit.distributions.scipy_extensions import lognormal_mixture, normal_mixture

CHANCES = np.array([1e-6, 0.01, 0.3, 0.6, 0.99, 1 - 1e-6])
SAMPLES = [[0.1, 0.3, 0.35, 0.4, 0.83], [0, 1, 3, 3, 4, 9], [0, 1, 1]]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_law_is_scipys(name):
    family = FAMILIES[name]
    values = next(x for x in SAMPLES if not family.obstacle(read_sample(x, None, None)))
    fit = mmlfit.fit_distribution(values, name)
    law, arguments = fit.fits[name].drawn_laws(1)
    frozen = family.scipy(**{key: np.ravel(value)[0] for key, value in arguments.items()})
    x, discrete = frozen.ppf(CHANCES), hasattr(frozen.dist, "pmf")
    with np.errstate(all="ignore"):
        assert law.quantiles(CHANCES, arguments)[0] == pytest.approx(x, rel=1e-6)
        expected = frozen.logpmf(x) if discrete else frozen.logpdf(x)
        assert np.ravel(law.log_density(x, arguments)) == pytest.approx(expected, abs=1e-7)
        for upper, tail in ((False, frozen.cdf), (True, frozen.sf)):
            edges = np.append(x, [-1e3, 1e3]) + discrete / 2
            assert np.ravel(law.tail(edges, arguments, upper)) == pytest.approx(
                tail(edges), rel=1e-6, abs=1e-14
            )


@given(st.floats(0.01, 0.99), st.floats(-4, 4), st.floats(0.05, 3), st.booleans())
def test_a_mixtures_kernels_match_the_plain_sums(share, mean, sd, of_logs):
    parts = np.array([[share, 1 - share], [0, mean], [1, sd]])
    frozen = (lognormal_mixture if of_logs else normal_mixture)(*parts)
    law, arguments = MixtureLaw(of_logs), dict(enumerate(parts[:, None]))
    x = law.back(np.linspace(-9, 9, 25))
    assert law.log_density(x, arguments)[0] == pytest.approx(frozen.logpdf(x), abs=1e-7)
    assert law.tail(x, arguments, False)[0] == pytest.approx(frozen.cdf(x), rel=1e-7)
    assert law.tail(x, arguments, True)[0] == pytest.approx(frozen.sf(x), rel=1e-7)
    edges = np.concatenate([[-np.inf], x, [np.inf]])
    cells = Cells.of(edges[:-1], edges[1:], 1.0, 1e-9)
    columns, log_units = law.columns(Tally(cells, np.ones(26), x, np.ones(25)), 0.0, 1.0)
    masses = np.where(
        edges[1:] < frozen.mean(), np.diff(frozen.cdf(edges)), -np.diff(frozen.sf(edges))
    )
    logs = column_logs(columns, parts[None])[0]
    assert logs[:25].sum() + log_units == pytest.approx(frozen.logpdf(x).sum(), abs=1e-6)
    assert np.exp(logs[25:]) == pytest.approx(masses, rel=1e-6, abs=1e-14)
    assert frozen.cdf(law.quantiles(CHANCES, arguments)[0]) == pytest.approx(CHANCES, abs=1e-5)


def test_the_summary_keeps_sums_of_smooth_functions():
    x = stats.gamma(0.7).rvs(100_000, random_state=0)
    values, counts, *_ = read_sample(x, None, None).summary
    assert len(values) < 1100
    for function in (np.log, np.sqrt, np.square):
        assert function(values) @ counts == pytest.approx(function(x).sum(), abs=0.02)


def test_sorted_means_are_order_statistics():
    prior, latent = SortedMeans(0, 1, 3), np.random.default_rng(0).normal(size=(20_000, 3))
    means = prior.from_latent(latent)
    assert means.mean(axis=0) == pytest.approx(np.sort(latent, axis=1).mean(axis=0), abs=0.02)
    assert prior.to_latent(means) == pytest.approx(latent, abs=1e-6)

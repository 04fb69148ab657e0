"""Each kind of segment against dense algebra or quadrature."""

import numpy as np
import pytest
from cutpoint_oracles import normal_marginal
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import gammaln, loggamma

from mmlfit.kernels.cutpoints import segments
from mmlfit.kernels.cutpoints.moments import Moments, summarise
from mmlfit.kernels.cutpoints.paths import segment_matrix
from mmlfit.kernels.cutpoints.priors import (
    ChancePrior,
    LevelPrior,
    RatePrior,
    VariancePrior,
    new_track,
)
from mmlfit.kernels.cutpoints.track import NO_PLACES, Filter, noise_filters

partials = st.floats(-0.95, 0.95)


def whole_weight(track):
    table = summarise(track, np.array([0, track.value.shape[1]]))
    return segments.table_weights(track, table).sum()


@given(st.integers(0, 999), st.lists(partials, max_size=2), st.booleans(), st.booleans())
def test_normal_segments_built_from_any_pieces_match_dense_algebra(seed, pacf, sloped, gaps):
    rng, n, sd = np.random.default_rng(seed), 14, 0.7
    y, time = rng.normal(1, 2, n), np.arange(n) * 1.0
    if gaps:
        y[[3, 4, 9]] = np.nan
    filters = noise_filters(np.array([pacf]))
    track = new_track(LevelPrior(sd**-2, 0.5, 3.0), y[None], gaps=gaps)
    track = track._replace(filters=filters, time=time if sloped else NO_PLACES)
    places = np.unique([0, 1, 2, 3, 4, n, *rng.integers(0, n, 4)])
    matrix = segment_matrix(track, places)
    for first, start in enumerate(places[:5]):
        seen = start + np.flatnonzero(~np.isnan(y[start:]))
        expected = normal_marginal(y[seen], sd, 0.5, 3.0, pacf, time[seen] if sloped else None)
        constant = np.log(Filter.of(filters).precision).sum() / 2
        constant -= len(seen) * np.log(2 * np.pi * sd**2) / 2
        assert matrix[first, -1] + constant == pytest.approx(expected, abs=1e-7)


def test_own_variance_matches_quadrature():
    y = np.random.default_rng(0).normal(1, 2, 9)

    def density(ratio):
        return np.exp(normal_marginal(y, 1.5 / ratio**0.5, 0.5, 3 / ratio**0.5) - ratio)

    weight = whole_weight(new_track(VariancePrior(1.5**-2, 0.5, 3.0), y[None]))
    expected = np.log(integrate.quad(density, 0, 20, epsabs=0)[0])
    assert weight - 9 * np.log(2 * np.pi * 1.5**2) / 2 == pytest.approx(expected, abs=1e-6)


COUNTS, FLAGS = np.array([3.0, 0, 1, 7, 2]), np.array([1.0, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("prior", "y", "constant", "density"),
    [
        (
            RatePrior.of(2.0, 0.5),
            COUNTS,
            -gammaln(COUNTS + 1).sum(),
            lambda t: (
                stats.poisson.pmf(COUNTS, 30 * t).prod() * 30 * stats.gamma.pdf(30 * t, 2, 0, 2)
            ),
        ),
        (
            ChancePrior.of(2.0, 3.0, 1, bounded=True),
            FLAGS,
            0,
            lambda t: stats.bernoulli.pmf(FLAGS, t).prod() * stats.beta.pdf(t, 2, 3),
        ),
        (
            ChancePrior.of(2.0, 3.0, 4.0, bounded=False),
            COUNTS,
            (gammaln(COUNTS + 4) - gammaln(4) - gammaln(COUNTS + 1)).sum(),
            lambda t: stats.nbinom.pmf(COUNTS, 4, 1 - t).prod() * stats.beta.pdf(t, 2, 3),
        ),
    ],
    ids=["Poisson", "Bernoulli", "negative binomial"],
)
def test_counts_match_quadrature(prior, y, constant, density):
    weight = whole_weight(new_track(prior, y[None]))
    assert weight + constant == pytest.approx(
        np.log(integrate.quad(density, 0, 1, epsabs=0)[0]), abs=1e-6
    )


@given(st.floats(0.01, 1e6), st.floats(-50, 50))
def test_log_gamma_matches_scipy(real, imaginary):
    z = complex(real, imaginary)
    assert np.exp(segments._log_gamma(z) - loggamma(z)) == pytest.approx(1, abs=1e-7)


def test_a_short_steep_segment_far_along_keeps_its_noise():
    time = 1e7 + np.arange(20.0)
    noise = np.random.default_rng(0).normal(size=20)
    track = new_track(LevelPrior(1.0, 0.0, 1.0), (1e3 * time + noise)[None], time=time)
    moments = Moments.of(summarise(track, np.array([0, 20])))
    (slope, _), (squares,), *_ = np.polyfit(np.arange(20), noise, 1, full=True)
    assert moments.squares.item() == pytest.approx(squares, rel=1e-5)
    assert moments.slope.item() == pytest.approx(1e3 + slope, abs=1e-5)

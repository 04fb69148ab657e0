"""Funnels and forests of peaks, on models whose one-part length is a small integral."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import loguniform, norm, uniform

import mmlfit
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.sampling.multipliers import find_multipliers
from mmlfit.inference.sampling.warp import Warp
from mmlfit.models import Model

# Three times the standard error that docs/custom-models.md promises.
WITHIN = 0.06


@pytest.mark.parametrize(("groups", "spread"), [(3, 100), (8, 1.5), (20, 5)])
def test_a_very_wide_prior_on_a_scale_that_multiplies_effects(groups, spread):
    y, prior = np.random.default_rng(groups).normal(0, spread, groups), loguniform(1e-6, 1e6)
    scales = prior.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    exact = np.log(4000) - logsumexp(norm.logpdf(y, 0, np.hypot(scales, 1)).sum(axis=1))
    model = Model(lambda tau, z: norm(tau * z, 1), tau=prior, z=norm(np.zeros(groups)))
    assert Analysis(model.given(y)).one_part[0] == pytest.approx(exact, abs=WITHIN)


@pytest.mark.parametrize(
    ("mean", "prior", "count"),
    [
        (lambda s, z: s * z, uniform(0, 5), 1),
        (lambda s, z: np.sqrt(s) * z, uniform(0, 5), 1),
        (lambda s, z: np.exp(s) * z, norm(1, 1), 1),
        (lambda s, z: s + z, uniform(0, 5), 0),
    ],
)
def test_a_multiplier_is_known_by_what_it_leaves_alone(mean, prior, count):
    problem = Model(lambda s, z: norm(mean(s, z)), s=prior, z=norm(np.zeros(3))).given([1, 2, 4])
    layout = problem.layout
    found = find_multipliers(lambda z: -problem.log_likelihood(layout.from_latent(z)), layout)
    assert len(found) == count


def test_a_funnel_is_opened_with_its_volumes():
    noise = np.random.default_rng(0).normal(size=(2000, 6))
    latent = np.column_stack([noise[:, 0], noise[:, 1:] * np.exp(noise[:, :1] / 2)])
    warp = Warp.of(latent, np.full(2000, 1 / 2000), 2000, ())
    straight, growth = warp.straight(latent)
    assert warp.hubs == [0]
    assert np.corrcoef(straight[:, 1], noise[:, 1])[0, 1] > 0.99
    assert warp.latent(straight) == pytest.approx(latent)
    slopes = (warp.straight(latent[0] + 1e-6 * np.eye(6))[0] - straight[0]) / 1e-6
    assert growth[0] == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-4)


def test_the_highest_of_a_forest_of_narrow_peaks_is_found():
    t = np.arange(400.0)
    y = 0.7 * np.sin(2 * np.pi * t / 5.3) + np.random.default_rng(0).normal(size=400)
    model = Model(
        lambda size, period: norm(size * np.sin(2 * np.pi * t / period), 1),
        size=norm(0, 2),
        period=uniform(2.5, 30),
    )
    # The peak at 5.3 is over 30 nats above all others. Given the period, the size is normal.
    waves = np.sin(2 * np.pi * t / np.linspace(5.2, 5.4, 1001)[:, None])
    precision = 1 + 4 * (waves**2).sum(axis=1)
    gains = 2 * (waves @ y) ** 2 / precision - np.log(precision) / 2
    exact = -norm.logpdf(y).sum() - logsumexp(gains) - np.log(0.2 / 1000 / 30)
    result = mmlfit.fit(model, y)
    assert result.codelength.one_part == pytest.approx(exact, abs=WITHIN)
    at_estimate = mmlfit.codelength(model, y, at=result.params)
    assert at_estimate.total == pytest.approx(result.codelength.total, abs=WITHIN)

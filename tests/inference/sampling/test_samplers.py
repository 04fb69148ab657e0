"""Each sampler on targets whose mass is known, and the honesty of its error."""

import numpy as np
import pytest
from scipy import stats

from mmlfit.core.ball import transform_ball
from mmlfit.core.transforms import gaussian_transform
from mmlfit.inference.sampling.importance import ImportanceSampler, Witnesses, doubted, trustworthy
from mmlfit.inference.sampling.proposal import GaussianProposal
from mmlfit.inference.sampling.sampler import EnergySampler
from mmlfit.inference.sampling.shears import Shear, bent, find_shears, straightened
from mmlfit.inference.sampling.tempering import POPULATIONS, tempered_sample

CURVATURE, OFFSET = np.array([400.0, 30.0, 0.5]), np.array([1.0, -2.0, 0.0])
EXACT = transform_ball(lambda b: gaussian_transform(b, CURVATURE, OFFSET))

# The standard errors that docs/custom-models.md promises. A result must come within three.
PROMISED = {"importance": 0.02, "tempering": 0.15}


def quadratic(z):
    return (z - OFFSET) ** 2 @ CURVATURE / 2


def sampler(energy, dimension, seed=0, **options):
    return EnergySampler(energy, dimension, np.random.default_rng(seed), **options)


def tempered(one):
    proposal = one.fitted_to(one.explore().latent)
    return tempered_sample(one.energy, proposal, one.points // 2 // POPULATIONS, one.rng)


@pytest.mark.parametrize("route", ["importance", "tempering"])
def test_the_stated_error_is_the_true_one(route):
    scores = []
    for seed in range(40):
        one = sampler(quadratic, 3, seed, points=1024)
        sample = one.sample(False) if route == "importance" else tempered(one)
        assert sample.route == route
        scores.append((sample.ball.penalty - EXACT.penalty) / sample.ball.error)
    assert abs(np.mean(scores)) < 0.6
    assert 0.7 < np.std(scores) < 1.5


def test_a_tolerance_is_met_or_warned_of():
    rough, fine = (sampler(quadratic, 3, tolerance=wanted).sample(True) for wanted in (None, 5e-4))
    assert fine.error < 5e-4 < rough.error
    assert fine.ball.penalty == pytest.approx(EXACT.penalty, abs=2e-3)
    with pytest.warns(UserWarning, match="was not reached"):
        sampler(quadratic, 1000, tolerance=1e-9).refined(rough, lambda size: rough, 4096)


def test_a_proposal_that_is_too_narrow_fails_its_checks():
    narrow = GaussianProposal(
        np.ones(1), OFFSET[None], 0.3 * np.diag((1 + CURVATURE) ** -0.5)[None]
    )
    assert not trustworthy(
        ImportanceSampler(quadratic, narrow, np.random.default_rng(0)).draw(4096)
    )


def test_chains_show_a_mode_that_the_proposal_lacks():
    """A tenth of the mass lies in a narrow mode at 15."""

    def energy(z):
        narrow = stats.norm.logpdf(z[:, 0], 15, 0.01) - stats.norm.logpdf(z[:, 0])
        return -np.logaddexp(np.log(0.9), np.log(0.1) + narrow)

    rng = np.random.default_rng(0)
    chains = np.append(rng.normal(size=900), rng.normal(15, 0.01, 100))[:, None]
    blind = GaussianProposal(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1))).guarded()
    witnesses = Witnesses(chains, energy(chains), blind)
    sample = ImportanceSampler(energy, blind, rng, witnesses).draw(512)
    assert sample.log_z_error == pytest.approx(0.1, abs=0.01)
    assert sampler(energy, 1).by_importance(blind, chains).log_z == pytest.approx(0, abs=0.02)


def test_many_equal_modes_are_all_counted():
    """The absolute values make 32 copies of one mode."""
    sample = sampler(lambda z: 50 * ((np.abs(z) - 1) ** 2).sum(axis=1), 5).sample(False)
    one = gaussian_transform(np.ones(1), np.full(5, 100.0), np.ones(5))[0]
    assert sample.log_z == pytest.approx(one + np.log(32), abs=3 * PROMISED[sample.route])


def test_a_thin_shell_falls_to_tempering():
    sample = sampler(lambda z: 5e5 * (np.linalg.norm(z, axis=1) - 2) ** 2, 6).sample(False)
    exact = stats.chi(6).logpdf(2) + np.log(2 * np.pi / 1e6) / 2
    assert sample.route == "tempering"
    assert sample.log_z == pytest.approx(exact, abs=3 * PROMISED["tempering"])


def test_a_banana_is_straightened():
    latent = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 1, 0.05]
    weights = np.full(1000, 1e-3)
    assert find_shears(latent, weights, 1000) == ()
    curved = bent(latent, (Shear(2, 0, 1, np.zeros(3), 0.7),))
    (shear,) = find_shears(curved, weights, 1000)
    assert shear.slope == pytest.approx(0.7, abs=0.01)
    assert bent(straightened(curved, (shear,)), (shear,)) == pytest.approx(curved)


@pytest.mark.parametrize("route", ["importance", "tempering"])
def test_heavy_tails_in_eight_dimensions_lose_no_mass(route):
    y, z = np.random.default_rng(0).standard_cauchy((8, 3)), np.linspace(-6, 6, 4001)

    def terms(latent):
        return np.log1p((y - 5 * latent[..., None]) ** 2).sum(axis=-1)

    exact = np.log(stats.norm.pdf(z) * 0.003 @ np.exp(-terms(z[:, None]))).sum()
    one = sampler(lambda latent: terms(latent).sum(axis=1), 8, seed=1)
    sample = one.sample(False) if route == "importance" else tempered(one)
    assert sample.log_z_error < PROMISED[route]
    assert sample.log_z == pytest.approx(exact, abs=3 * PROMISED[route])


def test_a_larger_sample_extends_the_last():
    proposal, counts = sampler(quadratic, 3).around_mode(np.zeros((1, 3))), []

    def counted(z):
        counts.append(len(z))
        return quadratic(z)

    growing = ImportanceSampler(counted, proposal, np.random.default_rng(0))
    growing.draw(512)
    sample = growing.draw(2048)
    assert sum(counts) == 2048
    np.testing.assert_allclose(sample.energy, quadratic(sample.latent))


def test_mass_that_tempering_misses_and_weights_show_is_in_its_error():
    """Half the mass lies in a far mode, which only the weighted points reach."""

    def energy(z):
        return -np.logaddexp(0, stats.norm.logpdf(z[:, 0], 40) - stats.norm.logpdf(z[:, 0]))

    near = GaussianProposal(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1))).guarded()
    both = GaussianProposal(np.full(2, 0.5), np.c_[[0.0, 40]], np.ones((2, 1, 1))).guarded()
    one = sampler(energy, 1)
    weighted = ImportanceSampler(energy, both, one.rng).draw(512)
    sample = doubted(tempered_sample(energy, near, 32, one.rng), weighted)
    assert sample.log_z_error == pytest.approx(np.log(2), abs=0.05)


def test_tempering_mends_a_proposal_that_is_far_too_narrow():
    factor = 0.2 * np.diag((1 + CURVATURE) ** -0.5)
    narrow = GaussianProposal(np.ones(1), OFFSET[None], factor[None]).guarded()
    one = sampler(quadratic, 3)
    sample = one.by_tempering(narrow, ImportanceSampler(quadratic, narrow, one.rng).draw(512))
    assert sample.ball.penalty == pytest.approx(EXACT.penalty, abs=3 * PROMISED[sample.route])

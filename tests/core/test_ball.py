import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from mmlfit.core.ball import best_ball, gamma_ball, transform_ball, transform_moments
from mmlfit.core.transforms import SCALE_LOG_WIDTH, gaussian_transform, scale_transform


def isotropic(k, curvature, offset):
    return lambda b: gaussian_transform(b, np.full(k, curvature), np.full(k, offset))


def points(divergence, log_mass):
    return lambda b: np.log(np.exp(log_mass - np.outer(b, divergence)).sum(axis=1))


@given(st.lists(st.tuples(st.floats(0, 8), st.floats(0.01, 1)), min_size=1, max_size=8))
def test_no_set_beats_the_ball(pairs):
    divergence, mass = map(np.array, zip(*pairs, strict=True))
    mass /= mass.sum()
    sets = (np.array(s) for s in itertools.product([False, True], repeat=mass.size) if any(s))
    best = min(-np.log(mass[s].sum()) + np.average(divergence[s], weights=mass[s]) for s in sets)
    assert best_ball(divergence, np.log(mass)).penalty == pytest.approx(best, abs=1e-12)


def test_tiny_masses_and_impossible_points():
    ball = best_ball(np.array([0.5, 0.0, np.inf, 0.1]), np.array([-1000.0, -1000, 0, -np.inf]))
    assert (ball.assertion, ball.round_off) == pytest.approx((1000 - np.log(2), 0.25))


@pytest.mark.parametrize(
    ("k", "curvature", "offset", "penalty"),
    [
        (1, 100.0, 0.0, 2.482062),
        (1, 1.0, 2.0, 1.593934),
        (1, 0.1, 2.0, 0.249798),
        (10, 49.0, 1.0, 25.288453),
        (30, 0.25, 1.0, 6.82869),
        (500, 4.0, 1.0, 604.987181),
    ],
)
def test_transform_matches_brute_force(k, curvature, offset, penalty):
    ball = transform_ball(isotropic(k, curvature, offset))
    assert ball.penalty == pytest.approx(penalty, abs=2e-6)
    assert ball.error < 1e-6


def test_transform_takes_the_global_minimum():
    divergence, log_mass = np.array([0.0, 6.0]), np.log([0.002, 0.998])
    ball = transform_ball(points(divergence, log_mass))
    assert ball.penalty == pytest.approx(best_ball(divergence, log_mass).penalty, abs=1e-6)
    assert ball.radius > 6


def test_transform_of_a_point_mass_far_away():
    assert transform_ball(lambda b: -5000.0 * b).penalty == pytest.approx(5000, abs=1e-6)


@pytest.mark.parametrize("k", [1, 2, 7])
def test_gamma_form_is_exact_for_a_power_law(k):
    def log_z(b):
        return -30 - k / 2 * np.log(b)

    def objective(d):
        return 30 + special.gammaln(k / 2 + 1) - k / 2 * np.log(d) + d * k / (k + 2)

    exact = optimize.minimize_scalar(objective, bounds=(0.1, 20)).fun
    assert gamma_ball(*transform_moments(log_z)).penalty == pytest.approx(exact, abs=1e-4)
    assert transform_ball(log_z).radius == pytest.approx(k / 2 + 1, abs=1e-4)


def test_the_gamma_form_owns_up_to_its_error_on_two_points():
    divergence, log_mass = np.array([0.0, 6.0]), np.log([0.002, 0.998])
    ball = gamma_ball(*transform_moments(points(divergence, log_mass)))
    assert 0.4 < ball.penalty - best_ball(divergence, log_mass).penalty <= ball.error


@pytest.mark.parametrize("basins", [1, 2, 5])
def test_the_gamma_form_keeps_the_manuals_promise(basins):
    """0.12 nats where D is quadratic, and with several basins no more than the stated error."""
    rng = np.random.default_rng(basins)
    for _ in range(60):
        k, rows = rng.integers(0, 5), rng.choice([0, 0, 1, 5, 50])
        curvature, offset = 10 ** rng.uniform(-2, 3, k), 10 ** rng.uniform(-1, 1.5, k)
        depths = rng.uniform(0, rng.choice([2, 6, 20]), basins)
        jumps = points(depths, depths + rng.normal(size=basins))

        def smooth(b, curvature=curvature, offset=offset, rows=rows):
            scale = scale_transform(b, rows) if rows else 0
            return gaussian_transform(b, curvature, offset) + scale

        def log_z(b, smooth=smooth, jumps=jumps):
            return smooth(b) + jumps(b)

        moments = transform_moments(log_z)
        ball = gamma_ball(*moments, quadratic=transform_moments(smooth)[2] / (moments[2] or 1))
        assert abs(ball.penalty - transform_ball(log_z, 1e-4).penalty) <= ball.error
        assert basins > 1 or ball.error == pytest.approx(0.12)


def test_points_and_transform_agree_on_the_noise_scale():
    u = np.linspace(-3, 6, 200_001)
    divergence = 4 * (np.exp(-2 * u) - 1 + 2 * u)
    log_mass = np.full(u.size, np.log((u[1] - u[0]) / SCALE_LOG_WIDTH))

    def log_z(b):
        return scale_transform(b, 8)

    assert best_ball(divergence, log_mass).penalty == pytest.approx(transform_ball(log_z).penalty)
    tilted = special.softmax(log_mass - divergence)
    mean = tilted @ divergence
    moments = special.logsumexp(log_mass - divergence), mean, tilted @ (divergence - mean) ** 2
    assert transform_moments(log_z) == pytest.approx(moments, rel=1e-3)


def test_stated_error_matches_the_scatter():
    draws = stats.norm.rvs(size=(200, 2000), random_state=0)
    balls = [best_ball(50 * z**2, np.full(z.size, -np.log(z.size)), replicates=8) for z in draws]
    scatter = np.std([ball.penalty for ball in balls])
    assert np.mean([ball.error for ball in balls]) == pytest.approx(scatter, rel=0.2)

"""The searches and sums against exhaustive enumeration, and each shortcut against the whole."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from cutpoint_oracles import all_cuts, log_mean, total
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, zeta

from mmlfit.kernels.cutpoints import masses, paths
from mmlfit.kernels.cutpoints.chains import chain_around, full_chain
from mmlfit.kernels.cutpoints.draws import draw_bounds
from mmlfit.kernels.cutpoints.moments import summarise
from mmlfit.kernels.cutpoints.priors import VARIANCE, LevelPrior, new_track
from mmlfit.kernels.cutpoints.ranking import real_moments
from mmlfit.kernels.cutpoints.search import find_count, find_cuts
from mmlfit.kernels.cutpoints.segments import table_weights
from mmlfit.kernels.cutpoints.track import noise_filters, white_filters
from mmlfit.kernels.cutpoints.windows import find_windows

KINDS = ["level", "line", "variance", "autocorrelated", "two columns", "bins"]
ONE = np.ones(1)


def levels(y, **options):
    return new_track(LevelPrior(1.0, 0.0, 2.0), y[None], **options)


def random_track(seed, kind, n, min_size=1):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n) + np.repeat(rng.normal(0, 2, 3), n)[::3]
    track = levels(y, min_size=min_size)
    if kind == "bins":
        return masses.bin_track(rng.poisson(np.exp(y)) * 1.0, rng.uniform(0.5, 2, n))
    if kind == "two columns":
        value, filters = np.array([y, y[::-1]]), white_filters(2)
        return track._replace(value=value, prior=np.tile(track.prior, (2, 1)), filters=filters)
    return {
        "level": track,
        "line": track._replace(time=np.arange(n) * 1.0),
        "variance": track._replace(kind=VARIANCE),
        "autocorrelated": track._replace(filters=noise_filters(np.array([[0.5, -0.3]]))),
    }[kind]


def weigher(track):
    """Weigh each segment on its own, with no joining of pieces."""

    @cache
    def segment(start, end):
        return table_weights(track, summarise(track, np.array([start, end]))).sum()

    return segment


cases = given(st.integers(0, 9999), st.sampled_from(KINDS), st.integers(1, 3))


@cases
def test_the_best_path_is_the_best_of_all_partitions(seed, kind, min_size):
    track, n, price = random_track(seed, kind, 11, min_size), 11, seed % 3
    segment, places = weigher(track), np.arange(n + 1)
    every = [cuts for k in range(n) for cuts in all_cuts(n, k, track.min_size)]
    best = max(total(segment, cuts, n) - price * len(cuts) for cuts in every)
    found = paths.best_path(track, places, summarise(track, places), np.full(n + 1, -1.0 * price))
    assert total(segment, found[1:-1], n) - price * (len(found) - 2) == pytest.approx(best)


@cases
def test_a_given_number_of_cuts_is_the_best_of_all_placings(seed, kind, min_size):
    track, count = random_track(seed, kind, 13, min_size), 1 + seed % 3
    segment = weigher(track)
    best = max(total(segment, cuts, 13) for cuts in all_cuts(13, count, track.min_size))
    assert total(segment, find_count(track, count, np.log).cuts, 13) == pytest.approx(best)


@cases
def test_the_full_sum_is_the_sum_over_all_placings(seed, kind, min_size):
    track, count = random_track(seed, kind, 12, min_size), 1 + seed % 3
    placings = list(all_cuts(12, count, track.min_size))
    found = full_chain(track, np.array(placings[0])).log_sum(ONE)[0] - np.log(len(placings))
    assert found == pytest.approx(log_mean(weigher(track), 12, count, track.min_size))


@cases
def test_a_window_is_the_posterior_of_its_cut(seed, kind, min_size):
    track = random_track(seed, kind, 30, min_size)
    segment, places = weigher(track), np.array(list(all_cuts(30, 1, track.min_size)))[:, 0]
    profile = np.array([total(segment, [cut], 30) - segment(0, 30) for cut in places])
    windows = find_windows(track, np.array([15]), move=True)
    assert profile[places == windows.cuts[0]] == pytest.approx([profile.max()])
    assert windows.evidence[0] == pytest.approx(logsumexp(profile))
    inside = (places >= windows.low[0]) & (places <= windows.high[0])
    assert np.exp(logsumexp(profile[inside]) - windows.evidence[0]) >= 0.95


@pytest.mark.parametrize("kind", KINDS[:4])
@pytest.mark.parametrize("seed", range(3))
def test_pruning_keeps_the_best_path(kind, seed):
    track = random_track(seed, kind, 400, min_size=1 + 9 * seed)
    track.value[0] += np.repeat(np.random.default_rng(seed).normal(0, 4, 10), 40)
    places = np.arange(401)
    matrix, best = paths.segment_matrix(track, places), np.zeros(401)
    for end in places[1:]:
        best[end] = (best[:end] + matrix[:end, end]).max() - 6
    path = paths.best_path(track, places, summarise(track, places), np.full(401, -6.0))
    assert (matrix[path[:-1], path[1:]] - 6).sum() == pytest.approx(best[-1])


@pytest.mark.parametrize("jump", [0.6, 1.5, 4])
@pytest.mark.parametrize("noise", [0, 1])
def test_windows_give_the_full_sum_within_their_stated_error(jump, noise):
    rng = np.random.default_rng(1)
    for _ in range(4):
        cuts = np.sort(rng.choice(np.arange(10, 390, 10), 4, replace=False))
        y = np.repeat(np.arange(5) % 2 * jump, np.diff([0, *cuts, 400])) + noise * rng.normal(
            size=400
        )
        cuts = find_count(levels(y), 4, np.log).cuts if noise else cuts
        short, exact = chain_around(levels(y), cuts, 400), full_chain(levels(y), cuts)
        assert short.links < exact.links / 100
        missed = abs(short.log_sum(ONE) - exact.log_sum(ONE))[0]
        # The manual's figures for each clear cut, and for each that could lie anywhere.
        assert missed <= short.error <= len(cuts) * (0.05 if jump == 4 else 3)


def test_a_cut_that_changes_nothing_may_lie_anywhere():
    track, cuts = levels(np.repeat([0.0, 2], 300)), np.array([100, 300])
    short, exact = chain_around(track, cuts, 400, reserve=20_000), full_chain(track, cuts)
    assert short.links < exact.links / 10
    assert short.log_sum(ONE) == pytest.approx(exact.log_sum(ONE), abs=0.1)


def test_the_short_list_keeps_what_the_exact_path_finds():
    rng = np.random.default_rng(2)
    lengths = np.ravel([(3000, size) for size in (2, 5, 12, 30, 100, 1000)] * 3)
    heights = np.where(np.arange(len(lengths)) % 2, 12 / np.sqrt(lengths), 0)
    y = np.append(np.repeat(heights, lengths), np.zeros(50_000))
    found = find_cuts(levels(y + rng.normal(size=len(y))), lambda k: 11.0).cuts
    assert len(found) == len(lengths)
    assert (np.abs(found - lengths.cumsum()) <= np.repeat(lengths[1::2], 2) / 3).all()


def test_a_held_chain_has_the_variance_of_the_masses_alone():
    widths, bounds, mass = np.ones(9), np.array([0, 2, 6, 9]), np.array([0.5, 0.1, 0.4])
    track = masses.bin_track(masses.expected_counts(widths, bounds, mass, 30), widths)
    held = full_chain(track, bounds[1:-1]).held()
    assert held.log_sum(ONE) == pytest.approx(total(weigher(track), [2, 6], 9))
    variance = real_moments(lambda b: masses.simplex_sum(held, 30, b)).variance
    exact = (30 * mass) ** 2 @ zeta(2, 1 + 30 * mass) - 30**2 * zeta(2, 3 + 30)
    assert variance == pytest.approx(exact, rel=1e-3)


def test_draws_follow_the_posterior():
    track = random_track(3, "level", 8)
    placings, segment = list(all_cuts(8, 2)), weigher(track)
    weights = np.exp([total(segment, cuts, 8) for cuts in placings])
    bounds = draw_bounds(full_chain(track, np.array([2, 4])), 20_000, np.random.default_rng(0))
    seen = Counter(map(tuple, bounds[:, 1:-1]))
    shares = [seen[cuts] / 20_000 for cuts in placings]
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=0.012)

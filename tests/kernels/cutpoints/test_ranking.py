"""Which messages get their transform inverted."""

import numpy as np
import pytest

from mmlfit.core.ball import best_ball
from mmlfit.core.score import Candidate
from mmlfit.kernels.cutpoints.ranking import CutMessage, rank_messages, real_moments, rough_ball


def entry(name, cost, divergence, mass):
    """A cut with a few places and no other parameter, and its exact score."""

    def log_z(b):
        return np.log(np.exp(-np.outer(b, divergence)) @ mass)

    message = CutMessage(log_z, rough_ball(real_moments(log_z), 0.0), 1, 0.0, 0.0, -10.0, 0.0)
    exact = cost + best_ball(np.array(divergence), np.log(mass)).penalty
    return (Candidate(name, cost, message.length(), name), message), exact


@pytest.mark.parametrize("depth", [6.0, 12.0, 30.0])
def test_a_winner_that_the_gamma_form_puts_behind_still_wins(depth):
    far, exact = entry("two places", 0.0, [0.0, depth], [np.exp(-depth), 1 - np.exp(-depth)])
    near, _ = entry("one place", exact + 0.1, [0.0], [1.0])
    assert far[0].score > near[0].score
    best = rank_messages([near, far])[0]
    assert (best.name, best.model) == ("two places", "two places")
    assert best.score == pytest.approx(exact, abs=0.05)


def test_a_rival_that_cannot_win_keeps_its_rough_length():
    far, exact = entry("two places", 0.0, [0.0, 6.0], [0.002, 0.998])
    near, _ = entry("one place", exact - 3, [0.0], [1.0])
    rival = rank_messages([near, far])[1]
    assert rival.codelength == far[0].codelength

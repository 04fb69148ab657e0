"""Mixtures whose components can be relabelled, against sums over every allocation of the data."""

import math
from itertools import permutations, product

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp
from scipy.stats import dirichlet, lognorm, norm

from mmlfit.core.ball import transform_ball
from mmlfit.core.transforms import gaussian_transform
from mmlfit.inference.analysis import Analysis
from mmlfit.inference.labelling import find_components
from mmlfit.inference.sampling.copies import Template
from mmlfit.models import Model

# Three times the standard error that docs/custom-models.md promises.
WITHIN = 0.06
WIDTH = 20


def log_likelihood(y, weight, mean):
    return logsumexp(norm.logpdf(y, mean[..., None]), 1, weight[..., None])


def simulate(rng, n, weight, mean):
    return rng.normal(rng.choice(mean, n, p=weight))


def mixture(count, centres=0):
    priors = {"weight": dirichlet(np.ones(count)), "mean": norm(centres + np.zeros(count), WIDTH)}
    return Model.from_functions(log_likelihood, simulate=simulate, **priors)


def over_allocations(y, count):
    members = np.array(list(product(range(count), repeat=len(y))))[:, None] == np.c_[:count]
    sizes, precision = members.sum(axis=2), members.sum(axis=2) + WIDTH**-2
    logs = gammaln(1 + sizes) + ((members @ y) ** 2 / precision - np.log(precision * WIDTH**2)) / 2
    shared = gammaln(count) - gammaln(count + len(y)) + norm.logpdf(y).sum()
    return -logsumexp(logs.sum(axis=1)) - shared


@pytest.mark.parametrize(
    ("count", "y"), [(3, [-9, -8, -8, -7, 6, 7, 8, 9]), (5, [-30, -15, 0, 1, 15, 30, 31])]
)
def test_the_one_part_length_counts_every_labelling(count, y):
    exact = over_allocations(np.array(y, dtype=float), count)
    assert Analysis(mixture(count).given(y)).one_part[0] == pytest.approx(exact, abs=WITHIN)


def test_the_ball_holds_every_labelling():
    """Sorted means have 120 copies, each far from the others."""
    means = np.linspace(-1, 1, 5)
    problem = Model(lambda w: norm(np.sort(w), 0.02), w=norm(np.zeros(5))).given(means)
    one = transform_ball(lambda b: gaussian_transform(b, np.full(5, 0.02**-2), means))
    found = Analysis(problem).ball(means).penalty
    assert found == pytest.approx(one.penalty - math.log(120), abs=WITHIN)


def test_just_one_copy_of_each_point_is_kept():
    components = find_components(mixture(4).given([0.0, 1, 5]))
    assert sorted(components.columns.tolist()) == [[0, 4], [1, 5], [2, 6], [3, 7]]
    latent = np.random.default_rng(0).normal(size=(30, 7))
    template = Template.of(components, latent)
    copies = [components.reordered(latent, np.tile(o, (30, 1))) for o in permutations(range(4))]
    assert np.exp([template.log_copies(copy) for copy in copies]).mean(axis=0) == pytest.approx(1)
    assert template.matched(copies[7]) == pytest.approx(template.matched(latent))


def test_components_under_other_priors_or_with_other_roles_are_not_relabelled():
    assert find_components(mixture(3, centres=np.arange(3)).given([0.0, 1, 5])) is None
    groups = Model(lambda w: norm(w), w=lognorm(np.ones(3)))
    assert find_components(groups.given([1.0, 1, 1])) is None


def test_a_symmetry_that_ends_far_out_in_the_prior_is_not_trusted_there():
    problem = Model(
        lambda w: norm(np.where(w.max(axis=1, keepdims=True) > 3, w, np.sort(w)), 0.1),
        w=norm(np.zeros(3)),
    ).given([4.0, 0, 1])
    assert find_components(problem) is not None
    exact = -norm.logpdf([4, 0, 1], 0, math.hypot(1, 0.1)).sum()
    assert Analysis(problem).one_part[0] == pytest.approx(exact, abs=WITHIN)

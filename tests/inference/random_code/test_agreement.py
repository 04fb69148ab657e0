"""Format 2: a `Model`'s message must not depend on the last digits of its distribution."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from mmlfit import decode, encode
from mmlfit.inference.random_code import codec, inspect_message
from mmlfit.inference.random_code.envelope import Header
from mmlfit.models import Model, Normal

RNG = np.random.default_rng(0)
X = RNG.normal(size=4000)
SLOPE = stats.uniform(0.4, 0.2)
PROMISED = 1e-11  # The manual promises a reading wherever the two sides agree this closely.

# Each has a family, its model, data and their precision.
CASES = {
    "fine": (
        stats.weibull_min,
        Model(stats.weibull_min, c=2, scale=stats.uniform(2.5, 1)),
        (3 * RNG.weibull(2, 4000)).round(8),
        1e-8,
    ),
    "a law for each row": (
        stats.logistic,
        Model(lambda a: stats.logistic(np.exp(a * X)), a=0.5),
        RNG.logistic(np.exp(X / 2)).round(4),
        1e-4,
    ),
    "counts": (
        stats.poisson,
        Model(lambda a: stats.poisson(np.exp(6 + a * X)), a=0.5),
        RNG.poisson(np.exp(6 + X / 2)),
        None,
    ),
    "outcomes": (
        stats.bernoulli,
        Model(lambda a: stats.bernoulli(expit(a * X)), a=SLOPE),
        RNG.binomial(1, expit(X / 2)),
        None,
    ),
}


def disturb(monkeypatch, family):
    """Make a family round as another processor might, at its worst."""
    rng = np.random.default_rng(1)
    for name in ["cdf", "sf"] + ["ppf"] * hasattr(family, "pdf"):

        def rough(self, *arguments, exact=getattr(type(family), name), **options):  # noqa: B008
            values = exact(self, *arguments, **options)
            return values * (1 + PROMISED * rng.uniform(-1, 1, np.shape(values)))

        monkeypatch.setattr(type(family), name, rough)


def in_format_1(monkeypatch, model, y, precision):
    with monkeypatch.context() as patch:
        patch.setattr(codec, "Header", lambda *a, **k: replace(Header(*a, **k), version=1))
        return encode(model, y, precision=precision)


@pytest.mark.parametrize("case", CASES)
def test_a_message_is_read_where_scipy_rounds_differently_and_is_no_longer(case, monkeypatch):
    family, model, y, precision = CASES[case]
    message = encode(model, y, precision=precision)
    assert len(message) <= 1.001 * len(in_format_1(monkeypatch, model, y, precision)) + 1
    disturb(monkeypatch, family)
    np.testing.assert_array_equal(decode(model, message), y)


def test_a_first_format_message_that_is_lost_so_blames_the_processor(monkeypatch):
    family, model, y, precision = CASES["fine"]
    message = in_format_1(monkeypatch, model, y, precision)
    np.testing.assert_array_equal(decode(model, message), y)
    disturb(monkeypatch, family)
    with pytest.raises(ValueError, match="processor or NumPy rounds differently"):
        decode(model, message)


def test_a_users_function_may_round_differently_too():
    def model(error):
        def log_likelihood(y, m):
            return -np.abs(y - m - X[:300]) + error * np.sin(1e6 * y)

        return Model.from_functions(log_likelihood, lambda a, b: (a["m"] - b["m"]) ** 2, m=SLOPE)

    y = np.random.default_rng(2).laplace(0.5 + X[:300]).round(2)
    message = encode(model(0), y, precision=0.01)
    np.testing.assert_array_equal(decode(model(PROMISED), message), y)


def test_a_distant_location_may_differ_in_its_last_place():
    def model(shift):
        return Model(lambda s: stats.norm(np.nextafter(1e7 + X, 1e7 + X + shift), s), s=1)

    y = (1e7 + np.random.default_rng(3).normal(X)).round(3)
    np.testing.assert_array_equal(decode(model(1), encode(model(0), y, precision=0.001)), y)


def test_a_location_too_distant_for_that_is_refused():
    with pytest.raises(ValueError, match="another processor"):
        encode(Model(stats.norm, loc=1e10, scale=1), [1e10], precision=0.001)


def test_wild_values_and_certain_ones_are_sent():
    y = [0.0, 1e9, -1e12, 0.25]
    for model in Model(stats.norm, loc=0, scale=1), Model(stats.cauchy, loc=0, scale=1e-9):
        assert decode(model, encode(model, y, precision=0.01)).tolist() == y
    certain = Model(stats.binom, n=3, p=1)
    assert decode(certain, encode(certain, [3, 3])).tolist() == [3, 3]


def test_only_a_model_needs_the_second_format():
    models = Normal(0, 1), Model(stats.norm, loc=0, scale=1)
    assert [inspect_message(encode(m, [1], precision=1)).version for m in models] == [1, 2]

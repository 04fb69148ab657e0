"""A fit holds plain state: it pickles, and lets go of the data that it does not need."""

import pickle

import numpy as np
import pytest
from scipy import stats

import mmlfit
from mmlfit.models import Bernoulli, Categorical, Exponential, Linear, Model, Normal, Poisson

WEIBULL = Model(stats.weibull_min, c=stats.lognorm(1), scale=stats.loguniform(0.1, 100))


def waits(n):
    return np.random.default_rng(0).exponential(2, n)


def squares(y, mean):
    return -((y - mean) ** 2) / 2


def noise(rng, n, mean):
    return rng.normal(mean, 1, n)


def distance(stated, other, n):
    return n * (stated["mean"] - other["mean"]) ** 2 / 2


def line(slope, X):
    return stats.norm(slope * X, 2)


# A model, what makes its data from waits, and the options of its fit.
INDEPENDENT = [
    (Normal(), np.array, {}),
    (Normal(), np.round, {"precision": 1}),
    (Exponential(), np.round, {"precision": 1}),
    (Poisson(), np.round, {}),
    (Bernoulli(), lambda y: y > 1, {}),
    (Categorical(2), lambda y: y > 1, {}),
    (WEIBULL, np.array, {}),
    (Model(stats.gamma, a=stats.lognorm(1)), np.array, {"criterion": "mml87"}),
    (Model.from_functions(squares, distance, noise, mean=stats.norm()), np.array, {}),
]
OTHERS = [
    (WEIBULL, np.array, {"criterion": "mmld"}),
    (Linear(), np.array, {"X": np.arange(50)}),
    (Model(line, slope=stats.norm()), np.array, {"X": np.arange(50)}),
    (Model.from_functions(squares, simulate=noise, mean=stats.norm()), np.array, {}),
]


@pytest.mark.parametrize(("model", "recorded", "options"), INDEPENDENT + OTHERS)
def test_a_fit_answers_alike_after_pickling(model, recorded, options):
    result = mmlfit.fit(model, recorded(waits(50)), **options)
    again = pickle.loads(pickle.dumps(result))
    assert (repr(again), again.to_dict()) == (repr(result), result.to_dict())
    np.testing.assert_equal(again.region.sample(20), result.region.sample(20))
    np.testing.assert_equal(again.simulate(), result.simulate())
    assert again.simulate().shape == (50,)
    if "from_functions" not in result.model:
        np.testing.assert_equal(again.predict(level=90), result.predict(level=90))


@pytest.mark.parametrize(("model", "recorded", "options"), INDEPENDENT)
def test_a_fit_to_independent_values_does_not_hold_them(model, recorded, options):
    y = recorded(waits(5000)).astype(float)
    assert y.tobytes() not in pickle.dumps(mmlfit.fit(model, y, **options))


@pytest.mark.parametrize("model", [Normal(), Model(stats.gamma, a=stats.lognorm(1))])
def test_its_size_does_not_grow_with_the_data(model):
    small, large = (len(pickle.dumps(mmlfit.fit(model, waits(n)))) for n in (100, 100_000))
    assert large - small < waits(100_000).nbytes / 20


def test_a_comparison_pickles_and_averages_its_fits():
    table = mmlfit.compare({"exponential": Exponential(), "weibull": WEIBULL}, waits(50))
    again = pickle.loads(pickle.dumps(table))
    assert again.to_dict() == table.to_dict()
    means = [table.weights[name] * fit.distribution.mean() for name, fit in table.fits.items()]
    assert again.ensemble.mean(lambda fit: fit.distribution.mean()) == pytest.approx(sum(means))

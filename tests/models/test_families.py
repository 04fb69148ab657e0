"""The standard families: against SciPy, against the samplers, and on awkward input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import logsumexp

import mmlfit
from mmlfit.models import Bernoulli, Categorical, Exponential, Linear, Model, Normal, Poisson

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=30)
X = np.column_stack([np.ones(30), RNG.normal(size=(30, 2))])
SD = stats.loguniform(0.1, 10)
WIDE = stats.multivariate_normal([0, 1, 0], [[4, 1, 0], [1, 4, 0], [0, 0, 1]])

# Each standard family, the same model written through Model, and data.
TWINS = {
    "bernoulli": (
        Bernoulli(stats.beta(2, 3)),
        Model(stats.bernoulli, p=stats.beta(2, 3)),
        NOISE > 0,
    ),
    "poisson": (
        Poisson(stats.gamma(2)),
        Model(lambda rate: stats.poisson(rate), rate=stats.gamma(2)),
        RNG.poisson(2, 30),
    ),
    "poisson by quadrature": (
        Poisson(stats.lognorm(1)),
        Model(lambda rate: stats.poisson(rate), rate=stats.lognorm(1)),
        RNG.poisson(2, 30),
    ),
    "exponential": (
        Exponential(stats.gamma(2)),
        Model(lambda rate: stats.expon(scale=1 / rate), rate=stats.gamma(2)),
        RNG.exponential(2, 30),
    ),
    "normal": (
        Normal(stats.norm(0, 5), SD),
        Model(lambda mean, sd: stats.norm(mean, sd), mean=stats.norm(0, 5), sd=SD),
        3 + NOISE[:8],
    ),
    "linear": (
        Linear(X, WIDE, SD),
        Model(lambda coef, sd: stats.norm(coef @ X.T, sd), coef=WIDE, sd=SD),
        X @ [1, 2, 0] + NOISE,
    ),
    "two categories": (
        Categorical(2),
        Model(lambda p: stats.bernoulli(p[:, 1:]), p=stats.dirichlet([1, 1])),
        NOISE > 0.5,
    ),
}


@pytest.mark.parametrize("criterion", ["mml08", "mml87", "mmld"])
@pytest.mark.parametrize("name", TWINS)
def test_a_family_written_through_model_agrees_with_its_closed_form(name, criterion):
    family, written, y = TWINS[name]
    exact, sampled = (mmlfit.fit(model, y, criterion) for model in (family, written))
    assert sampled.sampler == "importance" != exact.sampler
    assert sampled.codelength.total == pytest.approx(exact.codelength.total, abs=0.02)
    assert sampled.codelength.one_part == pytest.approx(exact.codelength.one_part, abs=0.02)
    for key, (low, high) in exact.interval().items():
        assert np.all(
            np.abs(np.subtract(sampled.interval()[key], (low, high))) < 0.05 * (high - low)
        )
        if criterion != "mmld":
            assert np.all(np.abs(sampled.params[key] - exact.params[key]) < 0.02 * (high - low))


def test_mml87_estimates_have_their_known_forms():
    counts = RNG.poisson(3, 12)
    result = mmlfit.fit(Poisson(stats.expon(scale=5)), counts, "mml87")
    assert result.params["rate"] == pytest.approx((counts.sum() + 0.5) / (12 + 1 / 5), rel=1e-5)
    result = mmlfit.fit(Categorical(3), np.repeat([0, 1, 2], [5, 0, 2]), "mml87")
    assert result.params["p"] == pytest.approx(np.array([5.5, 0.5, 2.5]) / 8.5, abs=1e-4)
    result = mmlfit.fit(Normal(stats.uniform(-50, 100), SD), NOISE[:6], "mml87")
    assert result.params["sd"] == pytest.approx(NOISE[:6].std(ddof=1), rel=1e-4)


def test_neyman_scott_is_consistent_where_maximum_likelihood_halves_the_variance():
    groups = np.repeat(np.eye(40), 2, axis=0)
    y = groups @ RNG.normal(0, 10, 40) + RNG.normal(size=80)
    within = np.diff(y.reshape(40, 2)) ** 2 / 2
    model = Linear(groups, stats.norm(0, 1000), SD)
    for criterion in ("mml87", "mml08"):
        assert mmlfit.fit(model, y, criterion).params["sd"] ** 2 == pytest.approx(
            within.mean(), rel=0.03
        )


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Categorical(3), RNG.integers(3, size=20)),
        (Categorical(12, "jeffreys"), RNG.integers(9, size=100)),
        (Normal(), NOISE),
        (Linear(X), X[:, 1] + NOISE),
        (Linear(X, stats.norm(0, 0.3), 1), X[:, 1] + NOISE),
        (Exponential(), np.abs(NOISE)),
    ],
    ids=repr,
)
def test_no_point_near_the_estimate_is_shorter(model, y):
    result = mmlfit.fit(model, y, estimate="free")
    for index in range(8):
        near = {k: 0.8 * result.params[k] + 0.2 * v[index] for k, v in result.posterior.items()}
        assert mmlfit.codelength(model, y, near).total > result.codelength.total - 2e-3


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e12, 0), (1, 1e9)])
def test_units_change_no_choice(scale, shift):
    y = X @ [1, 0.5, 0] + NOISE
    models = {"mean": Normal(), "line": Linear(X[:, :2] * [1, 1e-4]), "plane": Linear(X)}
    before, after = mmlfit.compare(models, y), mmlfit.compare(models, y * scale + shift)
    assert after.weights == pytest.approx(before.weights, abs=1e-3)
    assert after.fits["plane"].params["sd"] / scale == pytest.approx(
        before.fits["plane"].params["sd"], rel=1e-3
    )
    assert after.scores["line"] - 30 * np.log(scale) == pytest.approx(
        before.scores["line"], abs=1e-3
    )


@pytest.mark.parametrize(
    "convert",
    [list, np.float32, pd.Series, pl.Series, lambda y: np.repeat(y, 2)[::2], lambda y: y[:, None]],
)
def test_any_container_gives_the_same_fit(convert):
    y = np.array([3, 1, 4, 1, 5, 9, 2, 6])
    assert mmlfit.fit(Poisson(), convert(y)).params == mmlfit.fit(Poisson(), y * 1.0).params


@pytest.mark.parametrize(
    "design", [np.column_stack([X, X[:, 1], np.zeros(30)]), RNG.normal(size=(30, 50)), X[:, 1]]
)
def test_awkward_designs_give_a_finite_fit(design):
    result = mmlfit.fit(Linear(design), X[:, 1] + 0.1 * NOISE)
    assert np.isfinite(result.codelength.total)
    assert np.abs(result.predict() - X[:, 1]).mean() < 0.2


def test_a_duplicate_column_costs_nothing_but_has_no_mml87():
    twice, y = np.column_stack([X, X[:, 1]]), X[:, 1] + NOISE
    assert mmlfit.fit(Linear(twice), y).codelength.total == pytest.approx(
        mmlfit.fit(Linear(X), y).codelength.total, abs=1e-3
    )
    with pytest.raises(ValueError, match="Fisher matrix is singular"):
        mmlfit.fit(Linear(twice), y, "mml87")


@pytest.mark.parametrize("precision", [1e-4, 0.5, 4])
@pytest.mark.parametrize(
    ("model", "frozen"),
    [
        (Normal(1, 2), stats.norm(1, 2)),
        (Exponential(0.5), stats.expon(scale=2)),
        (Model(stats.gamma, a=0.5), stats.gamma(0.5)),
    ],
    ids=["normal", "exponential", "gamma"],
)
def test_a_precision_gives_each_value_the_probability_of_its_cell(model, frozen, precision):
    y = precision * np.rint(np.array([0, 0.3, 1, 2.5, 7, 19]) / precision)
    cells = frozen.sf(y - precision / 2) - frozen.sf(y + precision / 2)
    length = mmlfit.codelength(model, y, precision=precision)
    assert length.total == pytest.approx(-np.log(cells).sum(), abs=1e-5)


def test_the_one_part_length_matches_a_plain_average_over_the_prior():
    y, draws = NOISE[:4], np.random.default_rng(1)
    mean, sd = stats.laplace.rvs(size=(400_000, 1), random_state=draws), SD.rvs((400_000, 1), draws)
    plain = np.log(400_000) - logsumexp(stats.norm.logpdf(y, mean, sd).sum(axis=1))
    assert mmlfit.fit(Normal(stats.laplace(), SD), y).codelength.one_part == pytest.approx(
        plain, abs=0.02
    )


@pytest.mark.parametrize("name", TWINS)
def test_simulated_data_come_from_the_fit_and_results_pickle(name):
    family, _, y = TWINS[name]
    result = pickle.loads(pickle.dumps(mmlfit.fit(family, y)))
    simulated = np.array([result.simulate() for _ in range(400)])
    assert simulated.shape == (400, len(y))
    error = 4 * np.max(result.distribution.std()) / 20
    assert simulated.mean(axis=0) == pytest.approx(
        np.broadcast_to(result.distribution.mean(), len(y)), abs=error
    )
    assert (result.simulate(seed=3) == result.simulate(seed=3)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmlfit.fit(Normal(), []), "empty"),
        (lambda: mmlfit.fit(Normal(), [1, np.inf]), "infinite value at position 1"),
        (lambda: mmlfit.fit(Normal(), [1, "x"]), "text.*position 1"),
        (lambda: mmlfit.fit(Bernoulli(), [0, 1, 2]), "only 0 and 1, but has 2 at position 2"),
        (lambda: mmlfit.fit(Poisson(), [1, 0.5]), "counts, but has 0.5 at position 1"),
        (lambda: mmlfit.fit(Categorical(3), [3]), "from 0 to 2"),
        (lambda: mmlfit.fit(Exponential(), [1, -1]), "no negative number"),
        (lambda: mmlfit.fit(Linear(X), [1, 2]), "30 rows"),
        (lambda: mmlfit.fit(Normal(), NOISE, X=X), "no covariates"),
        (lambda: mmlfit.fit(Normal(), NOISE, "bic"), "criterion must be"),
        (lambda: mmlfit.fit(Normal(), NOISE, precision=0), "precision must be a positive"),
        (lambda: mmlfit.fit(Bernoulli(0), [1]), "impossible"),
        (lambda: mmlfit.fit(Poisson(stats.gamma(1)), [5000] * 9), "widen that prior"),
        (lambda: Normal(sd=stats.norm(1, 1)), "prior of sd must be positive"),
        (lambda: Normal(mean=stats.norm), "needs its arguments"),
        (lambda: Normal(mean=stats.norm(0, -1)), "invalid arguments"),
        (lambda: Poisson("jeffreys"), "no proper Jeffreys prior"),
        (lambda: Categorical(2, [0.5, 0.6]), "sum to 1"),
        (lambda: mmlfit.codelength(Bernoulli(), [1], {"p": 1.5}), "p must be from 0 to 1"),
        (lambda: mmlfit.codelength(Bernoulli(), [1], {"q": 0.5}), "no parameter 'q'"),
        (lambda: mmlfit.codelength(Normal(), NOISE, {"mean": 0}), "parameter sd"),
        (lambda: mmlfit.codelength(Normal(), NOISE), "at must be a dict"),
        (lambda: Normal().without_data(5), "follows the data"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

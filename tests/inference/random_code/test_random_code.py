import json
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, xlogy

import mmlfit
from mmlfit import decode, encode
from mmlfit.inference.random_code import codec, inspect_message, search
from mmlfit.inference.random_code.draws import Draws
from mmlfit.inference.random_code.envelope import Header
from mmlfit.inference.random_code.families import Scheme
from mmlfit.models import (
    ARMA,
    Bernoulli,
    Bins,
    Categorical,
    Exponential,
    Linear,
    Model,
    Normal,
    Poisson,
    Steps,
)

seeds = st.integers(0, 2**70)
COINS = np.random.default_rng(0).random(100) < 0.3
X = np.random.default_rng(1).normal(size=(60, 2))
BYTE = 8 * math.log(2)
# In bytes: the coder's first state wastes up to a bit, and the payload is rounded up.
ROUNDING = 1 + 1 / 8


def lists(low, high):
    return st.lists(st.integers(low, high), min_size=1, max_size=40)


def assert_round_trip(model, y, seed=0, X=None, **options):
    message = encode(model, y, seed, X=X, **options)
    np.testing.assert_array_equal(decode(model, message, seed, X=X), y, strict=False)
    return inspect_message(message)


def two_poissons(y, w):
    return np.log(w * stats.poisson.pmf(y, 2) + (1 - w) * stats.poisson.pmf(y, 12))


def draw_two_poissons(rng, w, n):
    return rng.poisson(np.where(rng.random(n) < w, 2, 12))


@given(lists(0, 1), seeds, st.sampled_from([None, "jeffreys", 0.0, 0.3]), st.booleans())
def test_bernoulli_round_trip(y, seed, p, mml08):
    y = [0] * len(y) if p == 0 else y
    assert_round_trip(Bernoulli(p), y, seed, criterion="mml08" if mml08 else "mmld")


@given(lists(0, 3), seeds)
def test_categorical_round_trip(y, seed):
    assert_round_trip(Categorical(4), y, seed)


@given(lists(0, 15), seeds, st.integers(1, 2))
def test_bins_round_trip(y, seed, bins):
    assert_round_trip(Bins(bins, cells=16), y, seed)


@given(lists(0, 10**15), seeds, st.sampled_from([0.01, 3, 5e5, 1e12]))
def test_counts_round_trip_however_unlikely(y, seed, rate):
    assert_round_trip(Poisson(rate), y, seed)


@given(lists(-(10**9), 10**9), seeds, st.integers(0, 6))
def test_decimals_round_trip_however_unlikely(cells, seed, places):
    y = [float(f"{cell}e-{places}") for cell in cells]
    assert_round_trip(Normal(0, 1), y, seed, precision=float(f"1e-{places}"))


@given(lists(0, 300), seeds, st.sampled_from([0.1, 0.05, 1 / 3, 250.0, 1e-30]))
def test_multiples_round_trip(cells, seed, step):
    model = Exponential(stats.loguniform(1e-3 / step, 10 / step))
    assert_round_trip(model, np.array(cells) * step, seed, precision=step)


@given(lists(0, 12), seeds)
def test_model_round_trip(y, seed):
    assert_round_trip(Model(stats.binom, n=12, p=stats.beta(2, 2)), y, seed)


def cases():
    rng, normal, scale = np.random.default_rng(2), stats.norm(0, 2), stats.loguniform(0.1, 10)
    line = X @ [1, -1]
    logistic = Model(lambda w, X: stats.bernoulli(expit(w @ X.T)), w=stats.norm(np.zeros(2), 1))
    decay = Model(lambda a: stats.t(4, a * np.exp(-np.arange(60) / 20), 0.1), a=normal)
    return [
        (Bernoulli(), rng.random(100_000) < 0.001, {}),
        (Categorical(3, "jeffreys"), rng.integers(0, 3, 500), {}),
        (Poisson(stats.weibull_min(2, scale=5)), rng.poisson(4, 70_000), {}),
        (Poisson(stats.gamma(2, scale=1e7)), rng.poisson(2e7, 50), {}),
        (Exponential(scale), rng.exponential(2, 300).round(0), {"precision": 1}),
        (Normal(normal, scale), rng.normal(1, 2, 200).round(2), {"precision": 0.01}),
        (Normal(normal, 1), rng.normal(1, 1, 200).round(13), {"precision": 1e-13}),
        (Linear(X, normal, 1), rng.normal(line).round(3), {"precision": 0.001}),
        (Linear(coef=normal, sd=1), rng.normal(line).round(3), {"precision": 0.001, "X": X}),
        (Steps(1, normal, 1), rng.normal([0] * 20 + [3] * 30).round(2), {"precision": 0.01}),
        (Bins(2, cells=16), rng.integers(0, [4, 16] * 50), {}),
        (logistic, rng.random(60) < expit(line), {"X": X}),
        (decay, rng.normal(np.exp(-np.arange(60) / 20), 0.1).round(2), {"precision": 0.01}),
        (Model(stats.poisson, mu=stats.expon(0, 3)), rng.poisson(3, (20, 3)), {}),
        (Model(stats.skellam, mu1=scale, mu2=3), rng.integers(-4, 4, 50), {}),
        (
            Model.from_functions(
                two_poissons, simulate=draw_two_poissons, discrete=True, w=stats.uniform()
            ),
            draw_two_poissons(rng, 0.3, 80),
            {},
        ),
    ]


@pytest.mark.parametrize(("model", "y", "options"), cases(), ids=[repr(c[0]) for c in cases()])
def test_every_family_is_coded_in_its_detail(model, y, options):
    """The draw lies in a region that runs from k / 2 nats below the detail to 1 nat above."""
    summary = assert_round_trip(model, y, **options)
    detail = mmlfit.codelength(model, y, criterion="mmld", **options).detail
    k = model.given(y, options.get("X")).layout.dimension
    sent = summary.payload_bytes - summary.index_bits / 8
    assert (detail - k / 2) / BYTE < sent < (detail + 1) / BYTE + ROUNDING


def test_round_trip_across_processes():
    model = "Normal(stats.norm(0, 5), stats.invgamma(3)), Model(stats.poisson, mu=stats.expon())"
    data = [(np.round(X[:, 0], 2), 0.01), (COINS * 3, None)]
    pairs = zip(eval(model), data, strict=True)
    messages = [encode(each, y, 7, precision=step) for each, (y, step) in pairs]
    script = (
        "from scipy import stats; from mmlfit import decode; from mmlfit.models import *\n"
        f"print([decode(m, b, 7).tolist() for m, b in zip([{model}], {messages})])"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert json.loads(output) == [y.tolist() for y, _ in data]


@pytest.mark.parametrize("criterion", ["mmld", "mml08"])
def test_draws_are_geometric_and_the_payload_is_as_predicted(criterion, monkeypatch):
    model = Bernoulli()
    region = search.uncertainty_region(model.given(COINS), criterion)
    monkeypatch.setattr(codec, "uncertainty_region", lambda *_: region)  # The same for every seed.
    sent = [inspect_message(encode(model, COINS, seed)) for seed in range(1000)]
    fitted = mmlfit.fit(model, COINS, criterion)
    law = stats.geom(fitted.region.mass)

    edges = np.array([0, 1, 2, 3, 4, 6, 8, 11, 15, 22, np.inf])
    seen = np.histogram([each.draws - 0.5 for each in sent], edges)[0]
    assert stats.chisquare(seen, 1000 * np.diff(law.cdf(edges))).pvalue > 0.01

    d = np.arange(1, 1000)
    bits = np.floor(np.log2(d)) + 2 * np.floor(np.log2(np.floor(np.log2(d)) + 1)) + 1
    predicted = law.pmf(d) @ bits / 8 + fitted.codelength.detail / BYTE
    assert 0 < np.mean([each.payload_bytes for each in sent]) - predicted < ROUNDING


def test_each_criterion_has_its_own_region():
    model, p = Bernoulli(), np.linspace(0.005, 0.995, 100)[:, None]
    y, ones = COINS[:12], COINS[:12].sum()
    mmld, mml08 = (mmlfit.fit(model, y, name) for name in ("mmld", "mml08"))
    stated = mml08.params["p"]
    energies = {
        mmld: -xlogy(ones, p) - xlogy(12 - ones, 1 - p),
        mml08: 12 * (xlogy(stated, stated / p) + xlogy(1 - stated, (1 - stated) / (1 - p))),
    }
    for fitted, energy in energies.items():
        region = search.uncertainty_region(model.given(y), fitted.region.criterion)
        assert np.array_equal(region.holds(p), energy[:, 0] <= fitted.region.radius)
    assert any(encode(model, y, s) != encode(model, y, s, criterion="mml08") for s in range(30))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Categorical(4), np.arange(2000) % 7 % 4),
        (Bins(3, cells=16), np.arange(600) % 16 // (np.arange(600) % 3 + 1)),
        (Model(lambda t: stats.poisson(t**2), t=stats.norm(0, 100)), np.arange(500) % 5),
    ],
    ids=repr,
)
def test_screening_by_a_box_finds_the_same_draw(model, y):
    problem = model.given(y)
    region, scheme = (
        search.uncertainty_region(problem, "mmld"),
        Scheme(model, Header(y.shape, None), None),
    )
    assert np.isfinite(region.box()).all()
    for seed in range(15):
        draws = Draws(problem.layout, scheme.samplers, seed)
        plain = search.first_inside(replace(region, posterior=None), draws, None)
        assert search.first_inside(region, draws, None)[0] == plain[0]


def test_a_million_symbols():
    y = np.random.default_rng(0).random(10**6) < 0.3
    entropy = 10**6 * stats.bernoulli(y.mean()).entropy() / BYTE
    summary = assert_round_trip(Bernoulli(), y)
    # With one parameter, the region's edge is 1.5 nats above the best fit.
    assert 0 < summary.payload_bytes - summary.index_bits / 8 - entropy < 1.5 / BYTE + ROUNDING


def test_values_off_the_grid_come_back_at_the_precision():
    model = Normal(stats.norm(0, 2), 1)
    received = decode(model, encode(model, X[:, 0], precision=0.01))
    assert np.array_equal(received, X[:, 0].round(2))


def test_containers_and_spellings_change_nothing():
    message = encode(Bernoulli(), COINS)
    for y in (COINS.tolist(), COINS.astype(np.float32), np.repeat(COINS, 2)[::2]):
        assert encode(Bernoulli(stats.beta(a=1, b=1)), y) == message
    assert decode(Bernoulli(stats.uniform()), bytearray(message)).dtype == np.int64
    n, p = stats.gamma(3), stats.beta(2, 2)
    message = encode(Model(stats.nbinom, n=n, p=p), [3, 0, 5])
    assert decode(Model(stats.nbinom, p=p, n=n), message).tolist() == [3, 0, 5]


@pytest.mark.parametrize("y", [[1], COINS], ids=["one", "many"])
def test_a_wrong_seed_or_model_is_an_error(y):
    message = encode(Bernoulli(), y)
    for seed in range(1, 60):
        with pytest.raises(ValueError, match="model, seed or X"):
            decode(Bernoulli(), message, seed)
    for model in (
        Bernoulli("jeffreys"),
        Bernoulli(0.3),
        Categorical(2),
        Poisson(stats.expon()),
        Normal(0, 1),
        Model(stats.bernoulli, p=stats.uniform()),
        Model(stats.zipf, a=1.5),
        Model.from_functions(two_poissons, simulate=draw_two_poissons, discrete=True, w=0.5),
    ):
        with pytest.raises(ValueError, match="model"):
            decode(model, message)


def test_wrong_covariates_are_an_error():
    model = Linear(coef=stats.norm(0, 2), sd=1)
    message = encode(model, X[:, 0], X=X, precision=0.01)
    with pytest.raises(ValueError, match="model, seed or X"):
        decode(model, message, X=X[::-1])


def test_every_damaged_byte_is_an_error():
    message = encode(Bernoulli(), COINS)
    damaged = [message[:end] for end in range(len(message))] + [message + b"\0", message * 2]
    for place, byte in enumerate(message):
        others = (bytes([other]) for other in range(256) if other != byte)
        damaged += [message[:place] + other + message[place + 1 :] for other in others]
    for each in damaged:
        with pytest.raises(ValueError, match="damaged"):
            decode(Bernoulli(), each)


def test_a_model_message_fails_sooner_than_decode_wrongly_under_another_scipy(monkeypatch):
    model, y = Model(stats.poisson, mu=stats.expon(0, 5)), np.arange(200) % 9
    message, version = encode(model, y), codec.scipy.__version__
    assert version.startswith(inspect_message(message).scipy_version)
    monkeypatch.setattr(codec.scipy, "__version__", "9.0.0")
    assert np.array_equal(decode(model, message), y)
    family = type(stats.poisson)
    exact = family._sf
    monkeypatch.setattr(family, "_sf", lambda self, k, mu: exact(self, k, mu * (1 + 1e-5)))
    with pytest.raises(ValueError, match=r"written with SciPy 1\..*this is 9\.0\.0"):
        decode(model, message)


def markov_chain(y, p):
    return np.log(np.where(y[1:] == y[:-1], p, 1 - p)).sum(axis=1)


CHAIN = Model.from_functions(markov_chain, lambda a, b: 0, discrete=True, p=stats.uniform())


@pytest.mark.parametrize(
    ("model", "y", "options", "cause"),
    [
        (Categorical(20), np.arange(1000) % 20, {}, r"out of reach.*10\^13"),
        (Bernoulli(), COINS, {"max_draws": 2}, "out of reach"),
        (Poisson(), [1, 2], {}, "follows the data"),
        (Normal(0, 1), [0.5], {}, "precision"),
        (Normal(0, 1), [0.5], {"precision": -1}, "positive"),
        (Normal(0, 1), [0, 1e9], {"precision": 1e-9}, "position 1"),
        (Bernoulli(), [0, 2], {}, "position 1"),
        (Bernoulli(), [], {}, "empty"),
        (Bernoulli(0), [1], {}, "impossible"),
        (Bernoulli(), [1], {"seed": -1}, "seed"),
        (Bernoulli(), [1], {"criterion": "mml87"}, "criterion"),
        (ARMA(1, 0, sd=1), [0.5, 1], {"precision": 0.5}, "independent"),
        (CHAIN, COINS, {}, "independent"),
        (CHAIN, [0, 10**6], {}, "past the limits"),
    ],
)
def test_refusals(model, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        encode(model, y, **options)


def test_a_search_that_would_take_too_long_is_refused(monkeypatch):
    clock = iter(range(1, 10**6, 60))
    monkeypatch.setattr(search.time, "thread_time", lambda: next(clock))
    with pytest.raises(ValueError, match="minutes"):
        encode(Bernoulli(), np.zeros(100_000))
    assert_round_trip(Bernoulli(), np.zeros(100_000), max_draws=1e6)


def test_the_wrong_kind_of_argument():
    with pytest.raises(TypeError, match=r"mmlfit\.models"):
        encode(Bernoulli, [1])
    with pytest.raises(TypeError, match="bytes"):
        decode(Bernoulli(), "0101")


def test_the_summary_accounts_for_every_byte():
    import matplotlib.pyplot as plt

    message = encode(Bernoulli(), COINS)
    summary = inspect_message(message)
    assert summary.to_dict()["overhead_bytes"] == 9
    assert "100 values" in repr(summary)
    assert sum(bar.get_width() for bar in summary.plot().patches) == pytest.approx(len(message))
    plt.close("all")


def test_the_summary_pickles_without_the_data():
    short, long = (inspect_message(encode(Bernoulli(), np.tile(COINS, k))) for k in (10, 500))
    assert pickle.loads(pickle.dumps(long)) == long
    assert len(pickle.dumps(long)) < len(pickle.dumps(short)) + 8  # Its numbers can be longer.

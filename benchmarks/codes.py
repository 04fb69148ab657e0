"""Strict MML and the random code: time, size, and how real messages follow the formulas.

python benchmarks/codes.py
"""

import bz2
import lzma
import math
import zlib

from timing import print_table, timed

# isort: split
import numpy as np
from scipy import stats
from scipy.special import entr

import mmlfit
from mmlfit.inference.random_code import inspect_message
from mmlfit.inference.random_code.entropy import elias_delta
from mmlfit.models import Bernoulli, Categorical, Exponential, Model, Normal, Poisson

BYTE = 8 * math.log(2)


def plain_programme(n):
    """The textbook dynamic programme for a uniform prior, which tries every cell."""
    best = np.zeros(n + 2)
    for end in range(1, n + 2):
        starts = np.arange(end)
        mass, p = (end - starts) / (n + 1), (starts + end - 1) / (2 * n)
        best[end] = np.min(best[:end] + entr(mass) + mass * n * (entr(p) + entr(1 - p)))
    return best[-1]


def strict_rows():
    for model, sizes in [
        (Bernoulli(), (10_000, 100_000)),
        (Poisson(stats.gamma(2, scale=5)), (100, 1000)),
        (Normal(stats.norm(0, 5), 1), (100, 10_000)),
        (Exponential(stats.gamma(2)), (100, 10_000)),
        (Categorical(3), (5, 30, 198)),
    ]:
        for n in sizes:
            code, seconds = timed(mmlfit.strict_mml, model, n)
            yield (
                f"`{model!r}`",
                f"{n:,}",
                code.exact,
                len(code.cells),
                f"{code.excess:.5f}",
                f"{seconds:.2f}",
            )


def message_rows():
    rng, million = np.random.default_rng(0), 10**6
    weibull = Model(stats.weibull_min, c=stats.uniform(1, 2), scale=stats.uniform(1, 4))
    for model, y, precision in [
        (Bernoulli(), rng.random(million) < 0.3, None),
        (Bernoulli(), rng.random(10 * million) < 0.3, None),
        (Poisson(stats.gamma(2, scale=5)), rng.poisson(7, million), None),
        (Normal(stats.norm(0, 5), 2), rng.normal(1, 2, million).round(2), 0.01),
        (Categorical(6), rng.integers(0, 6, 3000), None),
        (weibull, (3 * rng.weibull(2, 10_000)).round(2), 0.01),
    ]:
        message, writing = timed(mmlfit.encode, model, y, precision=precision)
        received, reading = timed(mmlfit.decode, model, message)
        assert np.array_equal(received, y)
        summary, raw = inspect_message(message), packed(y, precision)
        formula = mmlfit.codelength(model, y, criterion="mmld", precision=precision).total / BYTE
        others = [timed(library.compress, raw) for library in (zlib, bz2, lzma)]
        yield (
            f"`{type(model).__name__}`",
            *(f"{size:,.0f}" for size in (len(y), summary.draws, formula, len(message))),
            f"{writing:.2f}",
            f"{reading:.2f}",
            f"{min(len(result) for result, _ in others):,}",
            f"{min(seconds for _, seconds in others):.3f}",
        )


def packed(y, precision):
    """The data in the fewest whole bytes, or bits, for the general compressors."""
    if y.dtype == bool:
        return np.packbits(y).tobytes()
    cells = np.rint((y - y.min()) / (precision or 1)).astype(np.int64)
    return cells.astype(np.min_scalar_type(cells.max())).tobytes()


def seed_rows():
    rng = np.random.default_rng(1)
    for model, y, criterion in [
        (Bernoulli(), rng.random(100) < 0.3, "mmld"),
        (Bernoulli(), rng.random(100) < 0.3, "mml08"),
        (Poisson(stats.expon(scale=10)), rng.poisson(4, 200), "mmld"),
        (Categorical(4), rng.integers(0, 4, 200), "mmld"),
    ]:
        fitted = mmlfit.fit(model, y, criterion)
        law = stats.geom(fitted.region.mass)
        messages = (mmlfit.encode(model, y, seed, criterion=criterion) for seed in range(1000))
        draws, payloads = np.array(
            [(m.draws, m.payload_bytes) for m in map(inspect_message, messages)]
        ).T
        edges = np.append(np.unique(law.ppf(np.arange(10) / 10)), np.inf)
        seen = np.histogram(draws - 0.5, edges)[0]
        agreement = stats.chisquare(seen, 1000 * np.diff(law.cdf(edges))).pvalue
        index_bits = law.expect(np.vectorize(lambda d: len(elias_delta(int(d)))), maxcount=10**5)
        predicted = index_bits / 8 + fitted.codelength.detail / BYTE
        figures = law.mean(), draws.mean(), agreement, predicted, payloads.mean()
        yield f"`{type(model).__name__}`", len(y), criterion.upper(), *(f"{x:.2f}" for x in figures)


if __name__ == "__main__":
    mmlfit.strict_mml(Bernoulli(), 2)
    warming = Normal(stats.norm(), stats.expon())
    mmlfit.decode(warming, mmlfit.encode(warming, [0, 1], precision=1))
    print_table(["model", "n", "exact", "cells", "excess, nats", "seconds"], strict_rows())
    length, seconds = timed(plain_programme, 10_000)
    difference = length - mmlfit.strict_mml(Bernoulli(), 10_000).expected_length
    print(f"\nUnpruned, n = 10,000: {seconds:.2f} s; lengths differ by {difference:.1g}\n")
    header = (
        "model, n, draws, MMLD bytes, message bytes, encode s, decode s, others' bytes, others' s"
    )
    print_table(header.split(", "), message_rows())
    print()
    header = "model, n, region, 1 / mass, mean draws, geometric p, predicted bytes, mean payload"
    print_table(header.split(", "), seed_rows())

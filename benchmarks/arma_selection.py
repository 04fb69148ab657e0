"""Excess one-step error on simulated ARMA series, against AICc, BIC and MML87.

    python benchmarks/arma_selection.py [--series 1000] [--sizes 30 100 300]

Half the series come from the fixed textbook models below; half from the prior of `ARMA`, with
orders from 0 to 3. The excess error is the squared distance from the true model's own forecast, in
units of the noise variance. The rivals know that the series is stationary, estimate its mean, and
choose among the same orders as `AutoARIMA` at their exact maximum-likelihood estimates. A screened
rival, and MML87, pass over fits that have an MA root on the unit circle.
"""

from timing import print_table  # isort: skip

import argparse
from collections import defaultdict

import numpy as np
from scipy import linalg
from statsmodels.tsa.arima_process import arma_acovf

from mmlfit import AutoARIMA
from mmlfit.core.codes import lattice_cost
from mmlfit.forecasting.arima.design import FLAT, arrange
from mmlfit.forecasting.arima.model import arma_coefficients
from mmlfit.forecasting.arima.posterior import Shape, evaluate
from mmlfit.forecasting.latent.newton import minimise
from mmlfit.kernels.arma.polynomials import from_partial, to_partial
from mmlfit.kernels.lanes import to_blocks

TEXTBOOK = [
    ([], []),
    ([0.5], []),
    ([0.9], []),
    ([-0.6], []),
    ([0.75, -0.5], []),
    ([1.5, -0.75], []),
    ([], [0.5]),
    ([], [-0.8]),
    ([], [0.65, 0.24]),
    ([0.7], [0.4]),
    ([0.8], [-0.4]),
    ([0.9, -0.5], [-0.3]),
]
ORDERS = [(p, q) for p in range(6) for q in range(6 - p)]


def simulate(index, n, rng):
    """A series, and the true model's forecast of its next value."""
    if index % 2:
        ar, ma = (from_partial(rng.uniform(-1, 1, (1, k)))[0] for k in rng.integers(4, size=2))
        ma = -ma
    else:
        ar, ma = map(np.array, TEXTBOOK[index // 2 % len(TEXTBOOK)])
    root = np.linalg.cholesky(linalg.toeplitz(arma_acovf(np.r_[1, -ar], np.r_[1, ma], n + 1)))
    values = root[:, :n] @ rng.standard_normal(n)
    return values[:n], values[n]


def maximum_likelihood(y, p, q, starts):
    """The least negative log-likelihood, its latent point and shape, and the forecast."""
    columns, seen = np.c_[np.ones(y.size + 1), np.r_[y, 0]], np.arange(y.size + 1) < y.size
    past = arrange(columns[:-1], seen[:-1], np.zeros(0), np.array([FLAT]), 0.0)
    shape = Shape(p, q, 0, 0, 1, p + q, np.zeros(p + q), np.eye(p + q))

    def objective(points):
        found = evaluate(past, shape, points)
        return (found.log_det + y.size * np.log(found.factors[:, -1, -1])) / 2

    ends = [minimise(objective, x, np.eye(p + q) / y.size**0.5, 1e-3)[0] for x in starts]
    values = objective(to_blocks(np.array(ends)))[0, : len(ends)]
    best = ends[np.nanargmin(values)]
    whole = arrange(columns, seen, np.zeros(0), np.array([FLAT]), 0.0)
    found = evaluate(whole, shape, to_blocks(best[None]), 1)
    level, own = found.errors[0, 0, :, 0]
    return np.nanmin(values), best, shape, level * found.factors[0, 1, 0, 0] - own


def mml87_penalty(shape, latent, n):
    """With the large-sample Fisher matrix, and the prior uniform in partial autocorrelations."""
    k, factors = latent.size, arma_coefficients(shape, latent[None])
    nats = k / 2 * (np.log(n) + 1) + lattice_cost(k + 2) + k * np.log(2)
    roots = []
    for coefficients in (factors["ar"], -factors["ma"]):
        partial, lag = to_partial(coefficients)[0], 1 + np.arange(coefficients.size)
        nats += (lag // 2) @ np.log1p(-partial) + ((lag - 1) // 2) @ np.log1p(partial)
        roots.append(np.roots(np.r_[1, -coefficients[0]]))
        nats -= np.log(np.abs(1 - np.outer(roots[-1], roots[-1]))).sum() / 2
    apart = np.abs(np.subtract.outer(*roots) / (1 - np.outer(*roots)))
    of_mean = np.abs((1 - factors["ar"].sum()) / (1 + factors["ma"].sum()))
    return nats + np.log(apart).sum() + np.log(of_mean)


def rivals(y):
    n, fits, lengths = y.size, {}, defaultdict(list)
    for p, q in ORDERS:
        starts = [np.zeros(p + q)]
        starts += [np.insert(fits[p - 1, q][1], p - 1, 0)] if p else []
        starts += [np.append(fits[p, q - 1][1], 0)] if q else []
        value, latent, shape, _ = fits[p, q] = maximum_likelihood(y, p, q, starts)
        k = p + q + 2
        roots = np.r_[0, np.roots(np.r_[1, arma_coefficients(shape, latent[None])["ma"][0]])]
        on_circle = np.inf if np.abs(roots).max() > 1 / 1.01 else 0.0
        for name, penalty in (("AICc", k * n / (n - k - 1)), ("BIC", k * np.log(n) / 2)):
            lengths[name].append(value + penalty)
            lengths[f"{name}, screened"].append(value + penalty + on_circle)
        lengths["MML87"].append(value + (on_circle or mml87_penalty(shape, latent, n)))
    forecasts, answers = np.array([fit[3] for fit in fits.values()]), {}
    for name, values in lengths.items():
        weights = np.exp(np.min(values) - values)
        answers[name] = forecasts[np.argmin(values)], weights @ forecasts / weights.sum()
    return answers


def ours(y, **options):
    model = AutoARIMA(**options).fit(y)
    return model.predict(1, best_only=True)["mean"][0], model.predict(1)["mean"][0]


def run(n, count, seed):
    rng, errors = np.random.default_rng([seed, n]), defaultdict(list)
    for index in range(count):
        y, ideal = simulate(index, n, rng)
        answers = {
            "MML08, stationary": ours(y, order=(None, 0, None), drift=False),
            "MML08, defaults": ours(y),
        }
        for name, pair in (answers | rivals(y)).items():
            errors[name].append((np.array(pair) - ideal) ** 2)

    def cell(values):
        return f"{values.mean():.3f} ± {values.std() / values.size**0.5:.3f}"

    for name, values in errors.items():
        best, weighted = np.array(values).T
        yield [n, name, cell(best), cell(weighted), cell(weighted[::2]), cell(weighted[1::2])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 100, 300])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    header = ["n", "Criterion", "Best model", "Weighted", "Weighted: textbook", "Weighted: prior"]
    rows = [row for n in arguments.sizes for row in run(n, arguments.series, arguments.seed)]
    print_table(header, rows)

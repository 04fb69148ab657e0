"""`fit` beside dynesty and nautilus: CPU time, and the error of the one-part length.

python benchmarks/models_speed.py [--limit SECONDS] [--no-peers] [PROBLEM ...]
"""

import timing  # isort: skip

import argparse
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import Any

import dynesty
import nautilus
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, log_expit, logsumexp, ndtri
from scipy.stats import bernoulli, cauchy, multivariate_t, norm, poisson

import mmlfit
from mmlfit.models import Model


@dataclass
class Case:
    """One problem, as a `Model` and as the plain NumPy likelihood that the peers get."""

    function: Any
    log_likelihood: Any
    y: Any
    prior_sd: Any
    exact: float = np.nan

    def fit(self, seed):
        model = Model(self.function, w=norm(0, self.prior_sd))
        return mmlfit.fit(model, self.y, seed=seed).codelength


def by_grid(log_likelihood, prior_sd, nodes=1500):
    """The one-part length of a problem in one or two dimensions."""
    z = np.linspace(-6, 6, nodes)
    grid = np.stack(np.meshgrid(*[z] * len(prior_sd)), axis=-1).reshape(-1, len(prior_sd))
    values = np.concatenate([log_likelihood(part * prior_sd) for part in np.array_split(grid, 100)])
    return -logsumexp(values + (norm.logpdf(grid) + np.log(z[1] - z[0])).sum(axis=1))


def normal_case(mean, y, sd, prior_sd):
    constant = np.broadcast_to(np.log(sd * np.sqrt(2 * np.pi)), y.shape).sum()

    def log_likelihood(w):
        return -0.5 * (((y - mean(w)) / sd) ** 2).sum(axis=-1) - constant

    return Case(lambda w: norm(mean(w), sd), log_likelihood, y, np.array(prior_sd))


def curved(rng, pairs=1):
    """Bananas: each a is measured loosely, and b - a**2 closely."""

    def mean(w):
        a, b = w[..., 0::2], w[..., 1::2]
        return np.repeat(np.concatenate([a, b - a**2], axis=-1), 10, axis=-1)

    sd = np.repeat([3.0, 0.5], 10 * pairs)
    case = normal_case(mean, sd * rng.normal(size=20 * pairs), sd, [3.0, 5.0] * pairs)
    parts = case.y.reshape(2, pairs, 10).swapaxes(0, 1).reshape(pairs, 20)
    singles = [normal_case(mean, y, sd[::pairs], [3.0, 5.0]) for y in parts]
    case.exact = sum(by_grid(single.log_likelihood, single.prior_sd) for single in singles)
    return case


def two_modes(rng):
    t = np.linspace(-1, 1, 50)

    def mean(w):
        return (w[..., :1] - 0.5) ** 2 * t + w[..., 1:]

    case = normal_case(mean, 4 * t + 1 + rng.normal(size=50), 1.0, [2.0, 2.0])
    case.exact = by_grid(case.log_likelihood, case.prior_sd)
    return case


def sparse_counts(rng):
    """Eight log-rates, each with so few events that its posterior is skewed."""
    y = rng.poisson(0.4, (8, 5))

    def log_likelihood(w, y=y):
        return w @ y.sum(axis=1) - 5 * np.exp(w).sum(axis=-1) - gammaln(y + 1).sum()

    exact = sum(by_grid(lambda w, row=row: log_likelihood(w, row[None]), [3.0]) for row in y)
    return Case(
        lambda w: poisson(np.repeat(np.exp(w), 5, axis=1)),
        log_likelihood, y.ravel(), np.full(8, 3.0), exact,
    )  # fmt: skip


def heavy_tails(rng):
    """Eight locations, each with three Cauchy observations."""
    y = rng.standard_cauchy((8, 3))

    def log_likelihood(w, y=y):
        return -np.log(np.pi * (1 + (y - w[..., None]) ** 2)).sum(axis=(-1, -2))

    exact = sum(by_grid(lambda w, row=row: log_likelihood(w, row[None]), [5.0]) for row in y)
    return Case(
        lambda w: cauchy(np.repeat(w, 3, axis=1)), log_likelihood, y.ravel(), np.full(8, 5.0), exact
    )


def logistic(rng):
    """The exact value is from 400,000 plain importance draws; it errs by about 0.002."""
    X = rng.normal(size=(300, 20))
    y = rng.random(300) < expit(X @ rng.normal(0, 0.5, 20))
    signed = X * np.where(y, 1, -1)[:, None]

    def log_likelihood(w):
        return log_expit(w @ signed.T).sum(axis=-1)

    mode = minimize(lambda w: w @ w / 2 - log_likelihood(w), np.zeros(20)).x
    hessian = (X.T * (expit(X @ mode) * expit(-X @ mode))) @ X + np.eye(20)
    proposal = multivariate_t(1.06 * mode, np.linalg.inv(hessian), df=30, seed=rng)
    batches = (proposal.rvs(4000) for _ in range(100))
    logs = [log_likelihood(w) + norm.logpdf(w).sum(axis=1) - proposal.logpdf(w) for w in batches]
    exact = np.log(400_000) - logsumexp(logs)
    return Case(lambda w: bernoulli(expit(w @ X.T)), log_likelihood, y, np.ones(20), exact)


CASES = {
    "curved-2": curved,
    "two-modes-2": two_modes,
    "skewed-8": sparse_counts,
    "heavy-tails-8": heavy_tails,
    "curved-8": lambda rng: curved(rng, pairs=4),
    "logistic-20": logistic,
}


def run_dynesty(log_likelihood, sd):
    rng = np.random.default_rng(0)
    sampler = dynesty.NestedSampler(log_likelihood, lambda u: sd * ndtri(u), len(sd), rstate=rng)
    sampler.run_nested(print_progress=False)
    return -sampler.results.logz[-1], sampler.results.logzerr[-1]


def run_nautilus(log_likelihood, sd):
    sampler = nautilus.Sampler(
        lambda u: sd * ndtri(u), log_likelihood, len(sd), vectorized=True, seed=0
    )
    sampler.run()
    return -sampler.log_z, sampler.n_eff**-0.5


def peer_cells(run, case, limit):
    """A peer's time, and its error with the one that it states. It is stopped at the limit."""
    deadline, calls = time.process_time() + limit, 0

    def log_likelihood(w):
        nonlocal calls
        calls += len(w) if w.ndim > 1 else 1
        if calls % 100 == 0 and time.process_time() > deadline:
            raise TimeoutError
        return case.log_likelihood(w)

    try:
        with redirect_stdout(None), redirect_stderr(StringIO()):
            (length, stated), seconds = timing.timed(run, log_likelihood, case.prior_sd)
    except TimeoutError:
        return limit, [f"> {limit:g}", "stopped"]
    return seconds, [f"{seconds:.2f}", f"{abs(length - case.exact):.3f} ({stated:.3f})"]


def row(name, limit, peers):
    case = CASES[name](np.random.default_rng(0))
    case.fit(seed=0)
    lengths, times = zip(*(timing.timed(case.fit, seed) for seed in range(10)), strict=True)
    error = np.sqrt(np.mean([(length.one_part - case.exact) ** 2 for length in lengths]))
    stated = np.mean([length.one_part_error for length in lengths])
    cells = [name, f"{np.median(times):.3f}", f"{error:.3f} ({stated:.3f})"]
    if not peers:
        return cells
    seconds, more = zip(
        *(peer_cells(run, case, limit) for run in (run_dynesty, run_nautilus)), strict=True
    )
    gain = f"{'> ' * int(min(seconds) >= limit)}{min(seconds) / np.median(times):.0f}x"
    return [*cells, *more[0], *more[1], gain]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(CASES))
    parser.add_argument("--limit", type=float, default=15, help="CPU seconds for each peer")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    header = ["problem", "fit, s", "error", "dynesty, s", "error", "nautilus, s", "error", "gain"]
    timing.print_table(header, [])
    for problem in options.problems:
        print("|", " | ".join(row(problem, options.limit, not options.no_peers)), "|", flush=True)

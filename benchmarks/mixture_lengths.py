"""The lengths of mixtures beside those from two slow estimates of the same masses.

python benchmarks/mixture_lengths.py [SAMPLES SEED]

Annealing from the prior finds modes for itself, and loses narrow ones. Plain importance sampling
covers those that either it or the chains found. Each is unbiased and so can hardly be much too
large, but either can miss mass: the larger of the two is the reference.
"""

import timing  # isort: skip

import sys
import warnings

import numpy as np
from distributions import real_samples
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.distributions.mixtures.guide import Guide
from mmlfit.inference.sampling.points import next_rise, normalised, resample


def annealed(problem, target, rng, size=600, sweeps=4):
    """``ln E_prior exp(-energy)``, and draws from the prior times that factor."""
    landscape, count = problem.landscape(target), problem.layout.width // 3
    (low, high, _), (*_, counts, rates) = landscape.scales, landscape.columns
    logs, log_z = rng.normal(size=(4 * size, count)), 0.0
    logs += (rng.uniform(low, high, 4 * size) - logs.mean(axis=1))[:, None]
    weights = np.log(rng.exponential(size=logs.shape))
    means = np.sort(rng.normal(size=logs.shape))
    states = np.hstack([weights[:, 1:] - weights[:, :1], means, logs])
    energy, power = problem.measure(target, states)[1], 0.0
    while power < 1:
        rise = next_rise(energy, 1 - power, 0.75 * size)
        power += rise
        log_z += logsumexp(-rise * energy) - np.log(len(energy))
        states = states[resample(normalised(-rise * energy), size, rng)]
        # Each half is moved by the other's guide; copies of a particle stay in one half.
        halves = np.split(states, 2)
        columns = landscape.columns._replace(counts=power * counts, rates=power * rates)
        heated = landscape._replace(columns=columns)
        runs = [
            heated.sweeps(half, Guide.fitted(other, 3, rng), sweeps + 1, rng)
            for half, other in zip(halves, halves[::-1], strict=True)
        ]
        states = rng.permutation(np.vstack([run.coordinates[:, -1] for run in runs]))
        energy = problem.measure(target, states)[1]
    return log_z, states


def weighed(problem, target, states, rng, size=60_000, parts=12):
    """The energies and prior masses of draws from a mixture of Student's t around the states."""
    count, centre, unit = problem.layout.width // 3, states.mean(axis=0), states.std(axis=0)
    fitted = GaussianMixture(parts, reg_covar=1e-4, max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        fitted.fit((states - centre) / unit)
    laws = [
        stats.multivariate_t(mean, spread, df=8, seed=rng)
        for mean, spread in zip(fitted.means_, fitted.covariances_, strict=True)
    ]
    draws = np.vstack([law.rvs(size // parts) for law in laws])
    log_proposal = logsumexp([law.logpdf(draws) for law in laws], axis=0) - np.log(parts)
    draws = centre + unit * draws
    rising = (np.diff(draws[:, count - 1 : 2 * count - 1]) > 0).all(axis=1)
    log_prior, energy = problem.measure(target, draws[rising])
    return energy, log_prior - log_proposal[rising] + np.log(unit).sum() - np.log(len(draws))


def references(fit, rng):
    """The one-part length and MML08 at the fit's own stated point, by each of the two ways."""
    problem, stated, length = fit.region.problem, fit.region.stated, fit.codelength
    detail, lengths = length.detail - length.round_off, []
    ball = problem.around(stated, problem.expected(stated))
    own = np.hstack(list(fit.posterior.values())), problem.tilted(stated, 2048, rng)
    for target, points in zip((problem.observed, ball), own, strict=True):
        log_z, states = annealed(problem, target, rng)
        energy = problem.measure(target, states)[1]
        states = np.vstack([states, problem.to_coordinates(points, problem.anchor)])
        both = (energy, log_z + energy - np.log(len(energy))), weighed(problem, target, states, rng)
        if target is ball:
            lengths.append([detail + best_ball(*sample).penalty for sample in both])
        else:
            correction = detail + problem.log_likelihood(stated[None])[0]
            lengths.append([correction - logsumexp(mass - energy) for energy, mass in both])
    return np.array(lengths)


def simulated(count, seed):
    """Three to six components, which overlap more or less."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        size, n = 3 + index % 4, (300, 1000, 3000)[index % 3]
        parts = rng.choice(size, n, p=rng.dirichlet(np.full(size, 5)))
        means, sds = rng.uniform(2.5, 5, size).cumsum(), np.exp(rng.normal(0, 0.3, size))
        yield f"{size} normals", rng.normal(means[parts], sds[parts])


def rows(samples):
    """For the best mixture of three or more components in each sample that has one."""
    rng = np.random.default_rng(0)
    for label, x in samples:
        found = mmlfit.fit_distribution(x, ["normal mixture", "lognormal mixture"])
        if name := next((name for name in found.fits if not name.endswith(" 2")), None):
            length = found.fits[name].codelength
            excess = [[length.one_part], [length.total]] - references(found.fits[name], rng)
            yield label, len(x), name, excess, np.array([length.one_part_error, length.error])


if __name__ == "__main__":
    (count, seed), results = map(int, sys.argv[1:] or (10, 1963)), []
    real = [sample for n in (100, 1000) for sample in real_samples(n, count, seed)]
    samples = [*real, *simulated(8, seed)]
    for label, n, name, excess, errors in rows(samples):
        print(label, n, name, excess.round(2).tolist(), errors.round(2), file=sys.stderr)
        results.append((min(int(name.split()[-1]), 5), [excess.max(axis=1), errors]))
    table = []
    for size, title in {3: "3", 4: "4", 5: "5 or 6"}.items():
        excess, error = np.hstack([numbers for count, numbers in results if count == size])
        within = [(np.abs(excess) < times * error).sum() for times in (2, 3)]
        medians = (f"{np.median(column):.2f}" for column in (np.abs(excess), error))
        table.append([title, len(excess), *medians, f"{np.abs(excess).max():.2f}", *within])
    header = ["Components", "Lengths", "Difference", "Stated error", "Largest difference"]
    timing.print_table([*header, "Within 2 errors", "Within 3"], table)

"""The lengths of mixtures beside those from annealing the prior, which takes 40 times as long.

python benchmarks/mixture_lengths.py [SAMPLES SEED]

Annealing shares the chains' moves, but not their starts, their guide or their estimate of the mass.
"""

import timing  # isort: skip

import sys

import numpy as np
from distributions import real_samples
from scipy.special import logsumexp

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.distributions.mixtures.guide import Guide
from mmlfit.distributions.mixtures.walk import FADING
from mmlfit.inference.sampling.points import next_rise, normalised, resample


def annealed(problem, target, rng, size=600, sweeps=4):
    """``ln E_prior exp(-energy)``, and the energies of draws from the prior times that factor."""
    landscape, count = problem.landscape(target), problem.layout.width // 3
    (low, high, least), (*_, counts, rates) = landscape.scales, landscape.columns
    # Draws from the prior, with its common scale kept to where some are above the least.
    logs = rng.normal(size=(4 * size, count))
    logs += (rng.uniform(least - 1, high, 4 * size) - logs.mean(axis=1))[:, None]
    logs = logs[np.exp(FADING * (least - logs)).sum(axis=1) < rng.exponential(size=4 * size)]
    log_z = np.log(len(logs) / (4 * size) * (high - least + 1) / (high - low))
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
    return log_z, energy


def annealed_lengths(fit, rng):
    """The one-part length and MML08 at the fit's own stated point, once for each of two runs."""
    problem, stated, length = fit.region.problem, fit.region.stated, fit.codelength
    detail = length.detail - length.round_off
    correction = detail + problem.log_likelihood(stated[None])[0]
    ball = problem.around(stated, problem.expected(stated))
    for _ in range(2):
        one_part = correction - annealed(problem, problem.observed, rng)[0]
        log_z, energy = annealed(problem, ball, rng)
        yield one_part, detail + best_ball(energy, log_z + energy - np.log(len(energy))).penalty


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
            runs = np.array(list(annealed_lengths(found.fits[name], rng)))
            # Annealing estimates the mass, not its logarithm, without bias.
            excess = np.array([length.one_part, length.total]) + logsumexp(-runs, axis=0, b=0.5)
            errors = length.one_part_error, length.error
            yield label, len(x), name, excess, errors, np.ptp(runs, axis=0) / 2


if __name__ == "__main__":
    (count, seed), results = map(int, sys.argv[1:] or (10, 1963)), []
    real = [sample for n in (100, 1000) for sample in real_samples(n, count, seed)]
    samples = [*real, *simulated(8, seed)]
    for label, n, name, *numbers in rows(samples):
        cells = (f"{d:+.2f} ± {e:.2f} (annealing ± {a:.2f})" for d, e, a in np.transpose(numbers))
        print(label, n, name, *cells, sep="; ", file=sys.stderr, flush=True)
        results.append((min(int(name.split()[-1]), 5), numbers))
    table = []
    for size, title in {3: "3", 4: "4", 5: "5 or 6"}.items():
        excess, error, own = np.hstack([numbers for count, numbers in results if count == size])
        within = [(np.abs(excess) < times * np.hypot(error, own)).sum() for times in (2, 3)]
        medians = (f"{np.median(column):.2f}" for column in (np.abs(excess), error, own))
        table.append([title, len(excess), *medians, f"{np.abs(excess).max():.2f}", *within])
    header = ["Components", "Lengths", "Difference", "Stated error", "Annealing's error"]
    timing.print_table([*header, "Largest difference", "Within 2 errors", "Within 3"], table)

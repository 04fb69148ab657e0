"""The lengths of single families beside those from annealing, on values that span many decades.

python benchmarks/family_lengths.py [SAMPLES SEED]

Annealing shares the likelihood and the prior, but not the peak, the proposal or the estimate.
"""

import timing  # isort: skip

import sys

import numpy as np
from distributions import real_samples
from scipy.special import logsumexp

import mmlfit
from mmlfit.core.ball import best_ball
from mmlfit.distributions.sample import read_sample
from mmlfit.inference.sampling.points import next_rise, normalised, resample

# Those with an end of the support to place, whose posteriors are furthest from normal.
NAMES = [
    "gev",
    "pareto",
    "generalised pareto",
    "shifted gamma",
    "shifted lognormal",
    "shifted weibull",
]
# Annealing's own standard error, from repeated runs.
OWN_ERROR = 0.1


def annealed(problem, target, stated, rng, size=1200, moves=6):
    """``ln E_prior exp(-energy)``, and the energies of draws from the prior times that factor.

    The path starts from a normal around the peak, two units wide in each coordinate.
    """
    centre = problem.to_coordinates(stated[None], target.anchor)[0]
    centre = problem.peak(target, centre, np.diag(problem.first_spreads())).centre

    def measured(states):
        log_prior, energy = problem.measure(target, states)
        start = -((states - centre) ** 2 / 4 + np.log(8 * np.pi)).sum(axis=1) / 2
        return np.column_stack([states, start, start - log_prior + energy, energy])

    count, power, log_z = len(centre), 0.0, 0.0
    rows = measured(centre + 2 * rng.normal(size=(size, count)))
    while power < 1:
        rise = next_rise(rows[:, -2], 1 - power, 0.7 * size)
        power, log_z = power + rise, log_z + logsumexp(-rise * rows[:, -2]) - np.log(size)
        rows = rows[resample(normalised(-rise * rows[:, -2]), size, rng)]
        for _ in range(moves if power < 1 else 3 * moves):
            gaps = np.subtract(*rows[rng.integers(size, size=(2, size)), :count])
            trials = measured(rows[:, :count] + gaps * rng.uniform(0.1, 1.1, (size, 1)))
            change = trials[:, -3] - rows[:, -3] - power * (trials[:, -2] - rows[:, -2])
            rows = np.where(change[:, None] > -rng.exponential(size=(size, 1)), trials, rows)
    return log_z, rows[:, -1]


def excesses(fit, data, rng):
    """Those of the one-part length, and of MML08 at the same point, over annealing's."""
    problem, stated, length = fit.region.problem, fit.region.stated, fit.codelength
    log_z, energy = annealed(problem, problem.around(stated, problem.expected(stated)), stated, rng)
    penalty = best_ball(energy, log_z + energy - np.log(len(energy))).penalty
    whole = problem.observed._replace(tally=problem.whole_tally(data))
    one_part = -annealed(problem, whole, stated, rng)[0]
    return length.one_part - one_part, length.assertion + length.round_off - penalty


def simulated(seed):
    rng = np.random.default_rng(seed)
    yield "lognormal, 7 decades", rng.lognormal(0, 3, 200)
    yield "lognormal, 11 decades", rng.lognormal(0, 5, 100)
    yield "pareto of index 0.5", rng.pareto(0.5, 200)
    yield "cauchy", rng.standard_cauchy(200)


if __name__ == "__main__":
    (count, seed), rng = map(int, sys.argv[1:] or (6, 1963)), np.random.default_rng(0)
    real = [(name, x) for name, x in real_samples(200, 10 * count, seed) if x.min() > 0]
    real.sort(key=lambda sample: sample[1].min() / sample[1].max())
    results = {name: [] for name in NAMES}
    for label, x in [*real[:count], *simulated(seed)]:
        found, data = mmlfit.fit_distribution(x, NAMES), read_sample(x, None, None)
        for name, fit in found.fits.items():
            with np.errstate(all="ignore"):
                excess = excesses(fit, data.without(found.spike[0]) if found.spike else data, rng)
            errors = fit.codelength.one_part_error, fit.codelength.error
            print(label, name, np.round(excess, 2), np.round(errors, 2), file=sys.stderr)
            results[name] += zip(np.abs(excess), errors, strict=True)
    table = []
    for name, pairs in results.items():
        excess, error = np.transpose(pairs)
        figures = (f"{one:.2f}" for one in (np.median(excess), np.median(error), excess.max()))
        table.append([name, len(excess), *figures, (excess < 3 * np.hypot(error, OWN_ERROR)).sum()])
    header = ["Family", "Lengths", "Difference", "Stated error", "Largest difference"]
    timing.print_table([*header, "Within 3 errors"], table)

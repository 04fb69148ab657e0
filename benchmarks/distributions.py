"""`fit_distribution` beside SciPy's maximum likelihood with AIC, over the same families.

python benchmarks/distributions.py [SAMPLES]
"""

import timing  # isort: skip

import sys
import warnings

import numpy as np
from scipy import stats

import mmlfit
from mmlfit.distributions.families import FAMILIES, POSITIVE, REAL

TRUTHS = {
    "normal": stats.norm(1, 2),
    "laplace": stats.laplace(1, 2),
    "student t": stats.t(3, 1, 2),
    "gumbel": stats.gumbel_r(0, 2),
    "exponential": stats.expon(scale=3),
    "gamma": stats.gamma(2.5, scale=2),
    "lognormal": stats.lognorm(0.8, scale=5),
    "weibull": stats.weibull_min(3, scale=5),
}
SHARED = [name for name, row in FAMILIES.items() if row.support in (REAL, POSITIVE)]


def by_aic(x):
    """Positive families are fitted from zero, as ours are."""
    fits = {}
    for name in SHARED:
        family, positive = FAMILIES[name].scipy, FAMILIES[name].support is POSITIVE
        if not positive or x.min() > 0:
            with warnings.catch_warnings(action="ignore"):
                arguments = family.fit(x, **({"floc": 0} if positive else {}))
            fits[name] = len(arguments) - positive + family.nnlf(arguments, x), family(*arguments)
    best = min(fits, key=lambda name: fits[name][0])
    return best, fits[best][1]


def by_length(x):
    found = mmlfit.fit_distribution(x)
    return found.best, found.distribution


def hellinger(truth, fitted):
    """The squared Hellinger distance, over 400 cells of equal true mass."""
    shares = np.diff(fitted.cdf(truth.ppf(np.linspace(0, 1, 401))))
    return 1 - np.sqrt(shares / 400).sum()


def row(n, samples):
    results = {by_length: [], by_aic: []}
    for index in range(samples):
        name = list(TRUTHS)[index % len(TRUTHS)]
        x = TRUTHS[name].rvs(n, random_state=1000 + index)
        for method, found in results.items():
            (best, fitted), seconds = timing.timed(method, x)
            found.append((best == name, hellinger(TRUTHS[name], fitted), seconds))
    cells = [f"{n:,}", samples]
    for right, distance, seconds in (np.mean(found, axis=0) for found in results.values()):
        cells += [f"{right:.0%}", f"{distance:.2g}", f"{seconds:.2f}"]
    return cells


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 64
    by_length(np.arange(1.5, 30))
    header = ["n", "samples", "right", "distance", "s", "AIC right", "AIC distance", "AIC s"]
    timing.print_table(header, [row(100, samples), row(1000, samples // 2), row(100_000, 8)])

"""The lengths of the networks that lead a search, against annealing from the prior.

python benchmarks/network_lengths.py
"""

import sys
from pathlib import Path

import timing  # isort: skip
import numpy as np
from regression_cases import teacher
from scipy.special import logsumexp

from mmlfit.regression.layers import with_ones
from mmlfit.regression.likelihoods import NormalNoise, Softmax
from mmlfit.regression.networks.leaders import measure_leaders
from mmlfit.regression.networks.search import NetworkSearch
from mmlfit.regression.networks.training import NetworkInputs
from mmlfit.regression.rows import Rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from annealed_networks import Effort, excess

# Inputs, units, rows and noise of each teacher, and whether only the target's sign is kept.
TEACHERS = [(1, 2, 50, 0.2, False), (2, 1, 60, 0.3, False), (2, 3, 80, 0.2, False)]
TEACHERS += [(3, 2, 100, 0.3, False), (4, 4, 100, 0.2, False), (5, 1, 100, 0.3, False)]
TEACHERS += [(5, 3, 120, 0.3, False), (5, 8, 150, 0.25, False), (2, 4, 150, 0.2, True)]
FIRST_SEED, RUNS, EFFORT = 200, 3, Effort(160, 20, 0.2)
HEADER = ["inputs, teacher's units", "network", "MML08", "one-part", "stated ±", "slow way's ±"]


def rows():
    gaps = []
    for seed, (width, units, n, noise, classes) in enumerate(TEACHERS, FIRST_SEED):
        X, y, *_ = teacher(seed, units, n, width, noise)
        inputs = NetworkInputs(with_ones(((X - X.mean(0)) / X.std(0)).T), np.arange(width))
        kind, y = (Softmax, 1.0 * (y > np.median(y))) if classes else (NormalNoise, y)
        search = NetworkSearch(inputs, kind.of(Rows(X, y, np.ones(n))), 0, lambda: None)
        found = measure_leaders(search.run())
        for one in found[:3]:
            size = sum(one.model.sizes)
            if one.error >= size:  # It has no unit, or is too far behind to have been sampled.
                continue
            network = one.model.network().settle()
            runs = np.array([excess(one.codelength, network, EFFORT, run) for run in range(RUNS)])
            # It is the masses, and not their logarithms, that the slow way finds without bias.
            gaps.append(logsumexp(runs, axis=0, b=1 / RUNS) / size)
            doubt = runs.std(axis=0, ddof=1).max() / RUNS**0.5
            cells = *gaps[-1], one.error / size, doubt / size
            yield [
                f"{width}, {units}" + ", classes" * classes,
                one.name,
                *(f"{cell:.2f}" for cell in cells),
            ]
    summaries = {
        "mean": np.mean(gaps, axis=0),
        "root mean square": np.sqrt(np.mean(np.square(gaps), axis=0)),
        "largest": np.abs(gaps).max(axis=0),
        "share within 0.25": np.mean(np.abs(gaps) <= 0.25, axis=0),
    }
    for name, cells in summaries.items():
        yield [f"**{name}**", f"{len(gaps)} networks", *(f"{cell:.2f}" for cell in cells), "", ""]


if __name__ == "__main__":
    timing.print_table(HEADER, rows())

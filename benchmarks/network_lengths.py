"""The lengths of the networks that lead a search, against annealing from the prior.

python benchmarks/network_lengths.py
"""

import sys
from pathlib import Path

import timing  # isort: skip
import numpy as np
from regression_cases import teacher

from mmlfit.regression.layers import with_ones
from mmlfit.regression.likelihoods import NormalNoise
from mmlfit.regression.networks.search import NetworkSearch
from mmlfit.regression.networks.training import NetworkInputs
from mmlfit.regression.rows import Rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from annealed_networks import Effort, excess

# Inputs, units, rows and noise of each teacher. The bias was fitted on seeds under FIRST_SEED.
TEACHERS = [(1, 2, 50, 0.2), (2, 1, 60, 0.3), (2, 3, 80, 0.2), (3, 2, 100, 0.3), (4, 4, 100, 0.2)]
TEACHERS += [(5, 1, 100, 0.3), (5, 3, 120, 0.3), (5, 8, 150, 0.25)]
FIRST_SEED, RUNS = 200, 4
HEADER = ["inputs, teacher's units", "network", "MML08", "one-part", "annealing ±"]


def rows():
    gaps = []
    for seed, (width, units, n, noise) in enumerate(TEACHERS, FIRST_SEED):
        X, y, *_ = teacher(seed, units, n, width, noise)
        inputs = NetworkInputs(with_ones(((X - X.mean(0)) / X.std(0)).T), np.arange(width))
        found = NetworkSearch(inputs, NormalNoise.of(Rows(X, y, np.ones(n))), 0, lambda: None).run()
        for one in (one for one in found[:3] if one.model.sizes):
            network, size = one.model.network().settle(), sum(one.model.sizes)
            effort = Effort(max(256 // size, 48), 20, 0.25)
            runs = np.array([excess(network, effort, run) for run in range(RUNS)]) / size
            gaps.append(runs.mean(axis=0))
            cells = *gaps[-1], runs.std(axis=0, ddof=1).max() / RUNS**0.5
            yield [f"{width}, {units}", one.name, *(f"{cell:.2f}" for cell in cells)]
    summaries = {
        "mean": np.mean(gaps, axis=0),
        "root mean square": np.sqrt(np.mean(np.square(gaps), axis=0)),
        "largest": np.abs(gaps).max(axis=0),
        "share within 0.25": np.mean(np.abs(gaps) <= 0.25, axis=0),
    }
    for name, cells in summaries.items():
        yield [f"**{name}**", f"{len(gaps)} networks", *(f"{cell:.2f}" for cell in cells), ""]


if __name__ == "__main__":
    timing.print_table(HEADER, rows())

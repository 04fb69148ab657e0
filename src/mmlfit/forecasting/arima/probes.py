"""``tr(S^-1 S*)`` for a series with gaps, where the covariances are not Toeplitz.

The trace is the sum, over the innovations of the stated process, of each one's response filtered
by the other. Innovations `PROBES` apart share one series, with random signs: exact up to that many
values, and beyond it off only by what the two filters disagree on at such lags.
"""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled
from mmlfit.forecasting.arima.design import Design
from mmlfit.kernels.arma.filters import colour, general_filter, whiten
from mmlfit.kernels.lanes import LANES, exp, lanes, matrix

PROBES = 61
"""A prime, so that no season lines up with it."""

Processes = tuple[FloatArray, FloatArray, FloatArray]


def probe_traces(design: Design, stated: Processes, sampled: Processes, seed: int) -> FloatArray:
    """The trace for each sampled process, as (blocks, LANES). ``stated`` is one in every lane."""
    times = np.flatnonzero(design.observed)
    impulses = np.zeros((design.observed.size, min(PROBES, times.size)))
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], times.size)
    impulses[times, times % PROBES if times.size > PROBES else np.arange(times.size)] = signs
    probes = responses(design, stated, impulses)
    return np.concatenate([_squares(design, sampled, j, probes) for j in range(len(sampled[0]))])


@compiled
def responses(design: Design, process: Processes, innovations: FloatArray) -> FloatArray:
    """What the first lane's process makes of standardised innovations in the design's last rows."""
    ar, ma, variance = lanes(process[0])[0], lanes(process[1])[0], exp(lanes(process[2])[0])
    arma = general_filter(ar, ma, design.observed, design.differencing, design.unknown, variance)
    return colour(arma, innovations, design.observed.size - len(innovations))


@compiled
def _squares(design: Design, processes: Processes, block: int, probes: FloatArray) -> FloatArray:
    ar, ma = lanes(processes[0])[block], lanes(processes[1])[block]
    variance = exp(lanes(processes[2])[block])
    arma = general_filter(ar, ma, design.observed, design.differencing, design.unknown, variance)
    trace = np.zeros((1, 1, LANES))
    whiten(arma, probes, design.observed, lanes(trace), matrix(0, 0))
    return trace[0]

"""``tr(S^-1 S*)`` for a series with gaps, where the covariances are not Toeplitz.

The trace is the sum, over the innovations of the stated process, of each one's response filtered
by the other. Innovations `_SPACING` apart share one series, with random signs: exact up to that
many values, and beyond it off only by what the two filters disagree on at such lags.
"""

import numpy as np

from mmlfit.core.arrays import FloatArray
from mmlfit.core.compiled import compiled, inner
from mmlfit.forecasting.arima.design import ArimaDesign
from mmlfit.forecasting.arima.posterior import ArmaProcesses
from mmlfit.kernels.arma.filters import ArmaFilter, colour, general_filter, whiten
from mmlfit.kernels.lanes import LANES, exp, lanes, matrix

_SPACING = 61  # a prime, so that no season lines up with it


def traces_with_gaps(
    design: ArimaDesign, stated: ArmaProcesses, sampled: ArmaProcesses, seed: int
) -> FloatArray:
    """The trace for each sampled process, as (blocks, LANES). ``stated`` is one in every lane."""
    times = np.flatnonzero(design.observed)
    impulses = np.zeros((design.observed.size, min(_SPACING, times.size)))
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], times.size)
    impulses[times, times % _SPACING if times.size > _SPACING else np.arange(times.size)] = signs
    return _squares(design, sampled, responses(design, stated, impulses))[:, 0, 0]


@compiled
def responses(design: ArimaDesign, process: ArmaProcesses, innovations: FloatArray) -> FloatArray:
    """What the first lane's process makes of standardised innovations in the design's last rows."""
    arma = _filter(design, process, np.int64(0))
    return colour(arma, innovations, design.observed.size - len(innovations))


@compiled
def _squares(design: ArimaDesign, processes: ArmaProcesses, columns: FloatArray) -> FloatArray:
    traces = np.zeros((len(processes.ar), 1, 1, LANES))
    for block in range(len(traces)):
        arma = _filter(design, processes, block)
        whiten(arma, columns, design.observed, lanes(traces)[block], matrix(0, 0))
    return traces


@inner
def _filter(design: ArimaDesign, processes: ArmaProcesses, block: int | np.int64) -> ArmaFilter:
    ar, ma = lanes(processes.ar)[block], lanes(processes.ma)[block]
    variance = exp(lanes(processes.log_start_variance)[block])
    return general_filter(ar, ma, design.observed, design.differencing, design.unknown, variance)
